"""Half-solves with a dense triangular tensor."""

import torch

from arraybandits.backend.protocols import Array

_STRIP = 512


class TriangularFactor:
    def __init__(self, lower: Array) -> None:
        self._lower, self._upper = lower, lower.T
        self._by_strips = lower.is_cpu and len(lower) > 4 * _STRIP
        self._diagonal_blocks: dict[int, Array] = {}

    def whiten(self, rows: Array) -> Array:
        if self._by_strips and rows.ndim == 1 and not rows.requires_grad:
            return self._whiten_by_strips(rows.clone())
        return _solve(self._lower, rows, upper=False)

    def unwhiten(self, rows: Array) -> Array:
        return _solve(self._upper, rows, upper=True)

    def _whiten_by_strips(self, out: Array) -> Array:
        # On the CPU, torch solves for one vector on one thread, but spreads a batched product.
        for start in range(0, len(out), _STRIP):
            strip, rest = slice(start, start + _STRIP), slice(start + _STRIP, None)
            if start not in self._diagonal_blocks:
                self._diagonal_blocks[start] = self._lower[strip, strip].contiguous()
            out[strip] = solved = _solve(self._diagonal_blocks[start], out[strip], upper=False)
            if rest.start < len(out):
                bands = self._upper[strip, rest].unflatten(0, (4, -1))
                out[rest] -= torch.bmm(solved.view(4, 1, -1), bands).sum((0, 1))
        return out


def _solve(triangle: Array, rows: Array, upper: bool) -> Array:
    if rows.ndim == 1:
        return torch.linalg.solve_triangular(triangle, rows.unsqueeze(1), upper=upper).squeeze(1)
    return torch.linalg.solve_triangular(triangle, rows.T, upper=upper).T
