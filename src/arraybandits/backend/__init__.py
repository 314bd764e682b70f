"""What the library needs beyond the array API standard, and the registry of who provides it."""
