"""Sparse Cholesky solvers."""
