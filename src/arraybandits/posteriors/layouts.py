"""Chooses how a linear model stores its rows and its precision."""

from arraybandits.backend.precision import Layout
from arraybandits.posteriors.dense import DENSE
from arraybandits.posteriors.sparse.layout import SparseLayout


def layout_for(sparse: bool, solver: str = "auto") -> Layout:
    if sparse:
        return SparseLayout(solver)
    if solver != "auto":
        raise ValueError(f"solver={solver!r} is for sparse models; pass sparse=True as well")
    return DENSE
