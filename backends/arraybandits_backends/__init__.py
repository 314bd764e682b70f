"""All that the array API standard lacks, for each library that arraybandits supports."""
