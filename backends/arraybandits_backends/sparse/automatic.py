"""Picks a solver for a matrix's structure."""

from typing import Any

import numpy as np

from arraybandits.backend.precision import Solver, SparseFactor
from arraybandits.backend.protocols import Backend
from arraybandits_backends.sparse.elimination import Elimination, plan


def choose(matrix: Any, backend: Backend, direct: Solver) -> SparseFactor:
    """Block elimination where it wins or keeps the solves on a GPU; else the ``direct`` solver.

    Hashed fields and text have hubs, which leave a core that is dense under any ordering.
    Chains and grids have none, and a fill-reducing order keeps their whole factor sparse.
    """
    degree = np.diff(matrix.indptr)
    has_hubs = degree.max() ** 2 > 4 * len(degree)
    if has_hubs or backend.is_accelerator:
        planned = plan(matrix)
        if planned.fits(backend):
            return Elimination(matrix, backend, planned)
    return direct(matrix, backend)
