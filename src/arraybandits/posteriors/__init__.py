"""What a model knows: a Gaussian over weights, or a table of groups."""
