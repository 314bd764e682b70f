"""Picks a solver for a matrix's structure."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from arraybandits.backend.precision import Solver, SparseFactor
from arraybandits.backend.protocols import Backend
from arraybandits_backends.sparse.elimination import Elimination, plan

_MESH_DEPTH = 20
_FEW_HUBS = 32


def choose(matrix: Any, backend: Backend, direct: Solver) -> SparseFactor:
    """Block elimination where it wins or keeps the solves on a GPU; else the ``direct`` solver.

    Hashed fields and text leave a core that is dense under any ordering. On chains and
    grids, a fill-reducing order keeps the whole factor sparse.
    """
    if backend.is_accelerator or not _is_mesh(matrix):
        planned = plan(matrix)
        if planned.fits(backend):
            return Elimination(matrix, backend, planned)
    return direct(matrix, backend)


def _is_mesh(matrix: Any) -> bool:
    """Whether some columns are many steps apart, leaving aside a few such as an intercept."""
    degree = np.diff(matrix.indptr)
    ordinary = degree <= max(16, 4 * np.sqrt(len(degree)))
    n_hubs = len(degree) - np.count_nonzero(ordinary)
    if n_hubs > _FEW_HUBS or n_hubs == len(degree):
        return False
    if n_hubs:
        matrix = matrix[ordinary][:, ordinary]
    order, parents = breadth_first_order(matrix, np.diff(matrix.indptr).argmax())
    column = order[-1]
    return all((column := parents[column]) >= 0 for _ in range(_MESH_DEPTH))
