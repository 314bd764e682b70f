"""Chooses how a linear model stores its rows and its precision."""

from arraybandits.backend.precision import Layout
from arraybandits.posteriors.dense import DENSE


def layout_for(sparse: bool) -> Layout:
    return DENSE
