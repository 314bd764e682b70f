"""CHOLMOD, through scikit-sparse 0.4 or 0.5.

Every matrix gets a fresh factor. Refactoring a supernodal factor with a wider pattern gives
wrong results silently, and an update in place can turn it into LDLᵀ or corrupt its indices.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csc_matrix
from sksparse import cholmod

from arraybandits.backend.protocols import Backend
from arraybandits_backends.sparse.host import HostFactor


class Cholmod(HostFactor):
    name = "cholmod"

    def __init__(self, matrix: Any, backend: Backend) -> None:
        super().__init__(backend)
        factor = self._factor if hasattr(cholmod, "cho_factor") else self._factor_with_0_4
        # With a unit diagonal, CHOLMOD does not mistake unlike scales for a near singularity.
        diagonal = matrix.diagonal()
        self._scales = diagonal**-0.5
        scaled = matrix.copy()
        scaled.data *= self._scales[matrix.indices] * self._scales.repeat(np.diff(matrix.indptr))
        try:
            self._order, pivots = factor(scaled.T)  # Symmetric, so this is its CSC form.
        except cholmod.CholmodNotPositiveDefiniteError:
            self.pivots = np.zeros(matrix.shape[0])
            return
        self._positions = np.argsort(self._order)
        self.pivots = pivots[self._positions] * diagonal

    def _factor(self, matrix: Any) -> tuple[Any, Any]:
        factor = cholmod.cho_factor(csc_array(matrix), lower=True, order="amd")
        self._forward = partial(factor.solve, system="L")
        self._backward = partial(factor.solve, system="Lt")
        return np.array(factor.perm), factor.L.diagonal() ** 2

    def _factor_with_0_4(self, matrix: Any) -> tuple[Any, Any]:
        # Its simplicial mode accepts an indefinite matrix, which the pivots then show.
        factor = cholmod.cholesky(csc_matrix(matrix), ordering_method="amd")
        self._forward = partial(factor.solve_L, use_LDLt_decomposition=False)
        self._backward = partial(factor.solve_Lt, use_LDLt_decomposition=False)
        return np.array(factor.P()), np.array(factor.D())

    def _whiten(self, columns: Any) -> Any:
        return self._forward(np.asfortranarray((columns.T * self._scales).T[self._order]))

    def _unwhiten(self, columns: Any) -> Any:
        return (self._backward(np.asfortranarray(columns))[self._positions].T * self._scales).T
