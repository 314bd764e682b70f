"""Triangular factors whose heavy work is all matrix products in NumPy.

NumPy and SciPy each bring an OpenBLAS with its own pool of spinning threads. A threaded
SciPy solve between two NumPy products stalls for milliseconds, so SciPy is given only
jobs that it runs on the calling thread: single vectors, and blocks of up to ``_LEAF`` rows.
"""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from arraybandits.backend.protocols import Array

_LEAF = 127
# Above this size, threaded matrix-vector products beat the one thread of trsv.
_LARGEST_TRSV = 1500


def cholesky(matrix: Array) -> Array:
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return np.full_like(matrix, np.nan)


class TriangularFactor:
    """Half-solves by recursive halving, with the inverses of the diagonal blocks at the leaves."""

    def __init__(self, lower: Array) -> None:
        self._lower = np.ascontiguousarray(lower)
        self._upper = self._lower.T  # The same memory in the Fortran order that BLAS wants.
        self._size = len(lower)
        self._trsv = get_blas_funcs("trsv", dtype=lower.dtype)
        self._inverses: dict[int, Array] = {}

    def whiten(self, rows: Array) -> Array:
        if rows.ndim == 1 and self._size <= _LARGEST_TRSV:
            return self._trsv(self._upper, rows, 1, 0, 0, 1)  # Positional: transposed.
        return self._forward(rows.copy(), 0, self._size)

    def unwhiten(self, rows: Array) -> Array:
        if rows.ndim == 1 and self._size <= _LARGEST_TRSV:
            return self._trsv(self._upper, rows)
        return self._backward(rows.copy(), 0, self._size)

    def _forward(self, out: Array, start: int, stop: int) -> Array:
        if stop - start <= _LEAF:
            out[..., start:stop] = out[..., start:stop] @ self._inverse(start, stop).T
            return out
        middle = (start + stop) // 2
        self._forward(out, start, middle)
        out[..., middle:stop] -= out[..., start:middle] @ self._upper[start:middle, middle:stop]
        return self._forward(out, middle, stop)

    def _backward(self, out: Array, start: int, stop: int) -> Array:
        if stop - start <= _LEAF:
            out[..., start:stop] = out[..., start:stop] @ self._inverse(start, stop)
            return out
        middle = (start + stop) // 2
        self._backward(out, middle, stop)
        out[..., start:middle] -= out[..., middle:stop] @ self._lower[middle:stop, start:middle]
        return self._backward(out, start, middle)

    def _inverse(self, start: int, stop: int) -> Array:
        if start not in self._inverses:
            block = self._upper[start:stop, start:stop]
            self._inverses[start] = get_lapack_funcs("trtri", dtype=block.dtype)(block)[0].T
        return self._inverses[start]
