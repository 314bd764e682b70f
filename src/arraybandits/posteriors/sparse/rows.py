"""Sparse rows that multiply with a backend's dense arrays."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from arraybandits.backend.protocols import Array, Backend


class SparseRows:
    """The ``Rows`` of a sparse precision: structure on the host, and products on the device."""

    __array_ufunc__ = None  # So that ``ndarray @ rows`` comes here.

    def __init__(self, host: Any, backend: Backend) -> None:
        self.host, self.backend, self.shape = host, backend, host.shape

    @cached_property
    def T(self) -> "SparseRows":
        return SparseRows(self.host.T, self.backend)

    @cached_property
    def _on_device(self) -> Any:
        return self.backend.sparse(self.host)

    def __matmul__(self, dense: Array) -> Array:
        return self.backend.sparse_product(self._on_device, dense)

    def __rmatmul__(self, dense: Array) -> Array:
        return self.T @ dense if dense.ndim == 1 else (self.T @ dense.T).T

    def __mul__(self, factors: Array | float) -> "SparseRows":
        host = self.host
        if not isinstance(factors, float):
            factors = np.repeat(self.backend.to_numpy(factors)[:, 0], np.diff(host.indptr))
        scaled = csr_array((host.data * factors, host.indices, host.indptr), shape=self.shape)
        return SparseRows(scaled, self.backend)

    def __getitem__(self, index: tuple[int | slice, slice]) -> Any:
        rows, host = index[0], self.host
        if isinstance(rows, slice):
            return SparseRows(host[rows], self.backend)
        entries = slice(host.indptr[rows], host.indptr[rows + 1])
        row = np.bincount(host.indices[entries], host.data[entries], self.shape[1])
        return self.backend.asarray(row)

    def dense(self) -> Array:
        return self.backend.densify(self._on_device)


def widened(matrix: Any, n_rows: int, n_columns: int) -> Any:
    """A CSR matrix padded with empty rows and columns. It shares the entries."""
    pointers = np.pad(matrix.indptr, (0, n_rows - matrix.shape[0]), mode="edge")
    return csr_array((matrix.data, matrix.indices, pointers), shape=(n_rows, n_columns))


def csr_parts(matrix: Any) -> dict[str, Any]:
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
    return parts | {"width": int(matrix.shape[1])}


def from_csr_parts(parts: dict[str, Any]) -> Any:
    shape = len(parts["indptr"]) - 1, parts["width"]
    matrix = csr_array((parts["data"], parts["indices"], parts["indptr"]), shape=shape)
    matrix.check_format()
    return matrix


def as_narrow_csr(data: Any, columns: Any, pointers: Any, width: int) -> Any:
    # SuperLU takes only 32-bit indices, and sums and products keep the width that they get.
    kind = np.int32 if max(width, len(data)) < 2**31 else np.int64
    parts = data, columns.astype(kind, copy=False), pointers.astype(kind, copy=False)
    return csr_array(parts, shape=(len(pointers) - 1, width))
