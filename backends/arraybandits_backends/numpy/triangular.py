"""Triangular factors whose heavy work is all matrix products in NumPy.

NumPy and SciPy each bring an OpenBLAS with its own pool of spinning threads. A threaded
SciPy solve between two NumPy products stalls for milliseconds, so SciPy is given only
jobs that it runs on the calling thread: single vectors, and blocks of up to ``_LEAF`` rows.
"""

import numpy as np
from scipy.linalg import blas, lapack

from arraybandits.backend.protocols import Array

# By the size of a float in bytes.
_POTRF = {4: lapack.spotrf, 8: lapack.dpotrf}
_TRTRI = {4: lapack.strtri, 8: lapack.dtrtri}
_TRSV = {4: blas.strsv, 8: blas.dtrsv}

_LEAF = 127
# Above this size, threaded matrix-vector products beat the one thread of trsv.
_LARGEST_TRSV = 1500


def cholesky(matrix: Array) -> Array:
    """By block columns, which is twice as fast as NumPy's own routine with its strided copies."""
    size, potrf = len(matrix), _POTRF[matrix.itemsize]
    if 0 < size <= _LEAF:
        upper, failed = potrf(matrix.T)
        return upper.T * np.nan if failed else upper.T
    lower = np.zeros(matrix.shape, matrix.dtype)
    for start in range(0, size, _LEAF):
        stop = start + _LEAF
        # The transpose of the block column, less what earlier columns explain.
        panel = matrix[start:stop, start:] - lower[start:stop, :start] @ lower[start:, :start].T
        upper, failed = potrf(panel[:, :_LEAF])
        if failed:
            np.fill_diagonal(lower, np.nan)
            break
        lower[start:stop, start:stop] = upper.T
        if stop < size:
            inverse, rest = _invert(upper).T, panel[:, _LEAF:]
            solved = inverse @ rest
            # An explicit inverse is not backward stable without a step of refinement.
            if np.min(upper.diagonal() ** 2 / panel.diagonal()) < 1e-2:
                solved += inverse @ (rest - upper.T @ solved)
            lower[stop:, start:stop] = solved.T
    return lower


def _invert(upper: Array) -> Array:
    return _TRTRI[upper.itemsize](upper)[0]


class TriangularFactor:
    """Half-solves by recursive halving, with the inverses of the diagonal blocks at the leaves."""

    def __init__(self, lower: Array) -> None:
        self._lower = np.ascontiguousarray(lower)
        self._upper = self._lower.T  # The same memory in the Fortran order that BLAS wants.
        self._size = len(lower)
        self._trsv = _TRSV[lower.itemsize]
        self._inverses: dict[int, Array] = {}

    def whiten(self, rows: Array) -> Array:
        if rows.ndim == 1 and self._size <= _LARGEST_TRSV:
            return self._trsv(self._upper, rows, 1, 0, 0, 1)  # Positional: transposed.
        if self._size <= _LEAF:
            return rows @ self._inverse(0, self._size).T
        return self._forward(rows.copy(), 0, self._size)

    def unwhiten(self, rows: Array) -> Array:
        if rows.ndim == 1 and self._size <= _LARGEST_TRSV:
            return self._trsv(self._upper, rows)
        if self._size <= _LEAF:
            return rows @ self._inverse(0, self._size)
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
            self._inverses[start] = _invert(self._upper[start:stop, start:stop]).T
        return self._inverses[start]
