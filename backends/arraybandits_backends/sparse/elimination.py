"""Block elimination: a sparse Cholesky factor made of products and one dense triangle.

Features that never occur together form a diagonal block D of the precision:

    [D  Bᵀ]   [√D  0] [√D  Wᵀ]
    [B  C ] = [W   L] [0   Lᵀ],      W = B / √D,      L Lᵀ = C − W Wᵀ.

That step repeats on C − W Wᵀ while it pays, and the core that remains is factored densely.
The structure is found on the host, and the solves run on any device.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from arraybandits.backend.protocols import Array, Backend

_SMALL_CORE = 200
# How many dense floating-point operations take as long as one on a sparse entry.
_SPARSE_COST = 400


class Level(NamedTuple):
    #: The coordinates eliminated, their pivots, and those that remain.
    chosen: Any
    pivots: Any
    rest: Any
    coupling: Any


class Plan(NamedTuple):
    levels: list[Level]
    core: Any
    core_coordinates: Any

    def fits(self, backend: Backend) -> bool:
        return bool(4 * self.core.shape[0] ** 2 * backend.itemsize <= backend.memory)


def plan(matrix: Any) -> Plan:
    """Eliminate independent sets for as long as that is cheaper than a larger dense core."""
    levels, coordinates = [], np.arange(matrix.shape[0])
    while (size := matrix.shape[0]) > _SMALL_CORE and (diagonal := matrix.diagonal()).min() > 0:
        degree = np.diff(matrix.indptr).astype(np.int64)
        # Eliminating a coordinate costs degree² sparse operations, and saves size² dense ones.
        cheap = degree**2 * _SPARSE_COST <= size**2
        chosen = _independent_set(matrix, degree, cheap)
        rest = np.flatnonzero(~chosen)
        if size**3 - len(rest) ** 3 < 6 * _SPARSE_COST * matrix.nnz:
            break
        pivots = diagonal[chosen]
        coupling = matrix[chosen][:, rest]
        coupling.data /= np.repeat(np.sqrt(pivots), np.diff(coupling.indptr))
        matrix = matrix[rest][:, rest] - coupling.T.tocsr() @ coupling
        levels.append(Level(coordinates[chosen], pivots, coordinates[rest], coupling))
        coordinates = coordinates[rest]
    return Plan(levels, matrix, coordinates)


def _independent_set(matrix: Any, degree: Any, candidates: Any) -> Any:
    """Rounds of Luby's method: a candidate joins if it outranks all its neighbours."""
    size = len(degree)
    # Lowest degree first. Ties are scrambled, or a chain would yield one coordinate a round.
    rank = degree * 2**32 + np.arange(size, dtype=np.int64) * 2654435761 % 2**32
    chosen, never = np.zeros(size, dtype=bool), np.iinfo(np.int64).max
    for _ in range(3):
        running = np.flatnonzero(candidates)
        if not len(running):
            break
        rows = matrix[running]
        ranks = np.where(candidates, rank, never)[rows.indices]
        wins = np.minimum.reduceat(ranks, rows.indptr[:-1]) == rank[running]
        chosen[running[wins]] = True
        candidates[rows.indices[np.repeat(wins, np.diff(rows.indptr))]] = False
    return chosen


class Elimination:
    """The whitened coordinates are in the order of elimination."""

    name = "elimination"

    def __init__(self, matrix: Any, backend: Backend, planned: Plan | None = None) -> None:
        levels, core, core_coordinates = planned or plan(matrix)
        size = core.shape[0]
        backend.require_square(size, 4, "the dense core of block elimination")
        lower = backend.cholesky(backend.asarray(core.toarray()))
        core_pivots = backend.to_numpy(backend.diagonal(lower)) ** 2
        order = np.concatenate([*(level.chosen for level in levels), core_coordinates])
        positions = np.argsort(order)
        self.pivots = np.concatenate([*(level.pivots for level in levels), core_pivots])[positions]
        self._backend, self._core = backend, backend.factor(lower) if size else None
        self._order, self._positions = backend.indices(order), backend.indices(positions)
        self._steps, stop = [], 0
        for level in levels:
            start, stop = stop, stop + len(level.chosen)
            # Wᵀ, with its columns in the final order.
            data = level.coupling.data
            indices = level.coupling.indices
            pointers = level.coupling.indptr
            columns = (positions[level.rest] - stop).astype(indices.dtype)[indices]
            coupling = csr_array((data, columns, pointers), shape=level.coupling.shape)
            scale = backend.asarray(level.pivots[:, None] ** -0.5)
            self._steps.append(
                (start, stop, scale, backend.sparse(coupling.T), backend.sparse(coupling))
            )
        self._core_start = stop

    def whiten(self, rows: Array) -> Array:
        if rows.ndim == 1:
            return self.whiten(rows[None, :])[0, :]
        product, start = self._backend.sparse_product, self._core_start
        out = self._backend.take(rows.T, self._order)
        for first, stop, scale, forward, _ in self._steps:
            out[first:stop, :] *= scale
            out[stop:, :] -= product(forward, out[first:stop, :])
        if self._core is not None:
            out[start:, :] = _by_columns(self._core.whiten, out[start:, :])
        return out.T

    def unwhiten(self, rows: Array) -> Array:
        if rows.ndim == 1:
            return self.unwhiten(rows[None, :])[0, :]
        product, start = self._backend.sparse_product, self._core_start
        out = self._backend.zeros(rows.shape[1], rows.shape[0])
        if self._core is not None:
            out[start:, :] = _by_columns(self._core.unwhiten, rows[:, start:].T)
        for first, stop, scale, _, backward in reversed(self._steps):
            out[first:stop, :] = (rows[:, first:stop].T - product(backward, out[stop:, :])) * scale
        return self._backend.take(out, self._positions).T


def _by_columns(solve: Callable[[Array], Array], columns: Array) -> Array:
    return solve(columns[:, 0])[:, None] if columns.shape[1] == 1 else solve(columns.T).T
