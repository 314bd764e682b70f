"""The factored block of a sparse precision, and the factors that no solver made."""

from typing import Any

import numpy as np

from arraybandits.backend.precision import (
    Precision,
)
from arraybandits.backend.protocols import Array, Backend
from arraybandits.posteriors.sparse.rows import SparseRows


class Head:
    """The factored block. Its matrix is the record, in float64 on the host.

    An empty block has no factor.
    """

    def __init__(self, matrix: Any, factor: Any, backend: Backend) -> None:
        self.matrix, self.factor, self.size = matrix, factor, matrix.shape[0]
        self.rows = SparseRows(matrix, backend)
        self.pivot = 1.0 if factor is None else float(np.min(factor.pivots / matrix.diagonal()))


class DenseRoot:
    """The factor of a block that only QR could factor."""

    name = "dense"

    def __init__(self, lower: Array, backend: Backend) -> None:
        self.lower, factor = lower, backend.factor(lower)
        self.whiten, self.unwhiten = factor.whiten, factor.unwhiten
        self.pivots = backend.to_numpy(backend.diagonal(lower)) ** 2


class StretchedRoot:
    """D L, for a block that is about to be summed or saved."""

    def __init__(self, inner: Precision, pivots: Any, factors: Array) -> None:
        self._inner, self._factors, self.name = inner, factors, inner.solver
        self.pivots = pivots * inner.backend.to_numpy(factors) ** 2

    def whiten(self, rows: Array) -> Array:
        return self._inner.whiten(rows / self._factors)

    def unwhiten(self, rows: Array) -> Array:
        return self._inner.unwhiten(rows) / self._factors
