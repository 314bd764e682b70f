"""Reads sparse rows, and builds the first precision of a sparse model."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, issparse

from arraybandits.backend.precision import Precision, Prior, Rows
from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import get_solver
from arraybandits.errors import not_positive_definite
from arraybandits.inputs.arrays import as_csr, as_floats
from arraybandits.posteriors.dense import DENSE
from arraybandits.posteriors.sparse.coordinates import Coordinates
from arraybandits.posteriors.sparse.head import DenseRoot, Head
from arraybandits.posteriors.sparse.precision import Setting, SparsePrecision
from arraybandits.posteriors.sparse.rows import SparseRows, as_narrow_csr, from_csr_parts


class SparseLayout:
    name = "sparse"

    def __init__(self, solver: str) -> None:
        self._solve = get_solver(solver)

    def read(self, X: Any, backend: Backend) -> Any:
        return as_floats(X, backend, "X") if backend.tracks_gradient(X) else as_csr(X, backend)

    def with_ones(self, design: Any, backend: Backend) -> Any:
        if not issparse(design):
            return DENSE.with_ones(design, backend)
        (n_rows, width), ends = design.shape, design.indptr[1:]
        columns = np.insert(design.indices.astype(np.int64), ends, width)
        parts = (
            np.insert(design.data[: design.nnz], ends, 1.0),
            columns,
            design.indptr + np.arange(n_rows + 1),
        )
        return csr_array(parts, shape=(n_rows, width + 1))

    def start(self, prior: Prior, backend: Backend) -> Precision:
        setting, features = self._setting(prior, backend)
        diagonal = setting.diagonal_prior.diagonal(features)
        matrix = setting.prior_coupling + diags_array(diagonal, format="csr")
        return self._factored(setting, 1.0, features, matrix)

    def explicit(
        self, given: Prior, prior: Prior, share: float, backend: Backend
    ) -> tuple[Precision, Array]:
        setting, features = self._setting(prior, backend)
        everything = np.arange(prior.n_features)
        matrix, mean = csr_array(given.precision), given.means(everything)
        untouched = np.isclose(matrix.diagonal(), share * prior.diagonal(everything), 1e-12, 0.0)
        untouched &= (mean == prior.means(everything)) & (np.diff(matrix.indptr) == 1)
        features = (
            Coordinates(features).admit(np.flatnonzero(~untouched), prior.n_features)[0].features
        )
        precision = self._factored(setting, share, features, matrix[features][:, features])
        return precision, backend.asarray(mean[features])

    def restore(
        self, saved: dict[str, Any], prior: Prior, backend: Backend
    ) -> tuple[Precision, Rows | None]:
        setting, matrix = self._setting(prior, backend)[0], from_csr_parts(saved["matrix"])
        rows = saved["rows"] and SparseRows(from_csr_parts(saved["rows"]), backend)
        if saved["lower"] is None:
            return self._factored(setting, saved["share"], saved["features"], matrix), rows
        head = Head(matrix, DenseRoot(backend.asarray(saved["lower"]), backend), backend)
        return SparsePrecision(setting, saved["share"], Coordinates(saved["features"]), head), rows

    def _setting(self, prior: Prior, backend: Backend) -> tuple[Setting, Any]:
        """The prior taken apart, and the features that it couples, which come first."""
        diagonal, coupling, features = prior.precision, csr_array((0, 0)), np.zeros(0, np.int64)
        if prior.precision.ndim == 2:
            diagonal = prior.precision.diagonal()
            coupling = csr_array(prior.precision) - diags_array(diagonal, format="csr")
            features = np.flatnonzero(np.diff(coupling.indptr))
            coupling = coupling[features][:, features]
        return Setting(
            backend, self, self._solve, prior, prior._replace(precision=diagonal), coupling
        ), features

    def _factored(self, setting: Setting, share: float, features: Any, matrix: Any) -> Precision:
        backend = setting.backend
        matrix = as_narrow_csr(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])
        head = Head(matrix, self._solve(matrix, backend) if matrix.shape[0] else None, backend)
        if not head.pivot > 4 * backend.eps:
            raise not_positive_definite()
        return SparsePrecision(setting, share, Coordinates(features), head)
