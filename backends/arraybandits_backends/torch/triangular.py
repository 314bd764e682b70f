"""Half-solves with a dense triangular tensor."""

import torch

from arraybandits.backend.protocols import Array


class TriangularFactor:
    def __init__(self, lower: Array) -> None:
        self._lower, self._upper = lower, lower.T

    def whiten(self, rows: Array) -> Array:
        return _solve(self._lower, rows, upper=False)

    def unwhiten(self, rows: Array) -> Array:
        return _solve(self._upper, rows, upper=True)


def _solve(triangle: Array, rows: Array, upper: bool) -> Array:
    if rows.ndim == 1:
        return torch.linalg.solve_triangular(triangle, rows[:, None], upper=upper)[:, 0]
    return torch.linalg.solve_triangular(triangle, rows.T, upper=upper).T
