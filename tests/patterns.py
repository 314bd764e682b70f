"""Sparse design matrices with the structures that real data has."""

import numpy as np
from scipy.sparse import csr_array


def from_columns(columns, values, width):
    n_rows, per_row = columns.shape
    rows = np.repeat(np.arange(n_rows), per_row)
    return csr_array((values.ravel(), (rows, columns.ravel())), shape=(n_rows, width))


def one_hot(rng, n_rows, width):
    field = width // 4
    columns = rng.zipf(1.3, (n_rows, 4)) % field + field * np.arange(4)
    return from_columns(columns, np.ones(columns.shape), width)


def chain(rng, n_rows, width):
    columns = rng.integers(width - 1, size=(n_rows, 1)) + np.arange(2)
    return from_columns(columns, rng.normal(size=columns.shape), width)


def grid(rng, n_rows, width):
    side = int(np.sqrt(width))
    corner = rng.integers(side - 1, size=(n_rows, 2)) @ [[side], [1]]
    return from_columns(corner + np.array([0, 1, side]), rng.normal(size=(n_rows, 3)), width)


def words(rng, n_rows, width):
    columns = rng.zipf(1.2, (n_rows, 12)) % width
    return from_columns(columns, rng.random(columns.shape), width)


PATTERNS = {pattern.__name__: pattern for pattern in (one_hot, chain, grid, words)}
