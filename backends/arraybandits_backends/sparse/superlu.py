"""SciPy's SuperLU, held to symmetric pivots so that its LU is a Cholesky factor."""

from typing import Any

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import splu

from arraybandits.backend.protocols import Backend
from arraybandits_backends.sparse.host import HostFactor


class SuperLU(HostFactor):
    name = "superlu"

    def __init__(self, matrix: Any, backend: Backend) -> None:
        super().__init__(backend)
        self.pivots = np.zeros(matrix.shape[0])
        try:
            self._lu = lu = splu(
                matrix.T,
                permc_spec="MMD_AT_PLUS_A",
                diag_pivot_thresh=0.0,
                options={"SymmetricMode": True, "Equil": False},
            )
        except RuntimeError:  # Exactly singular.
            return
        diagonal = lu.U.diagonal()
        if np.array_equal(lu.perm_r, lu.perm_c) and (diagonal > 0).all():
            self.pivots = diagonal[lu.perm_c]
            self._root = (lu.L @ diags_array(np.sqrt(diagonal))).tocsr()[lu.perm_c]

    # With R Rᵀ = Λ, R⁻¹ = RᵀΛ⁻¹. A full solve is much faster than SciPy's triangular one.

    def _whiten(self, columns: Any) -> Any:
        return self._root.T @ self._lu.solve(columns)

    def _unwhiten(self, columns: Any) -> Any:
        return self._lu.solve(self._root @ columns)
