"""Synthetic click logs, hashed into 2²⁰ columns."""

import numpy as np
from scipy.sparse import csr_array

COLUMNS = 2**20
FIELDS = (10, 50, 300, 3000, 30_000, 300_000)


def zipf(rng, levels, exponent, shape):
    weights = np.arange(1, levels + 1) ** -exponent
    return rng.choice(levels, shape, p=weights / weights.sum())


def hashed_rows(kind, n_rows):
    """Six Zipf-distributed one-hot fields, or 20 words from a Zipf vocabulary; and clicks."""
    rng = np.random.default_rng(0)
    if kind == "one-hot":
        starts = np.cumsum((0, *FIELDS[:-1]))
        values = np.column_stack([zipf(rng, levels, 1.25, n_rows) for levels in FIELDS]) + starts
    else:
        values = zipf(rng, 50_000, 1.2, (n_rows, 20))
    columns = rng.integers(COLUMNS, size=sum(FIELDS))[values].astype(np.int32)
    pointers = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    X = csr_array((np.ones(columns.size), columns.ravel(), pointers), shape=(n_rows, COLUMNS))
    X.sum_duplicates()
    eta = X @ rng.normal(size=COLUMNS) / np.sqrt(columns.shape[1])
    return X, (rng.logistic(size=n_rows) < eta - eta.mean() - 1).astype(float)
