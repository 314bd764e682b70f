"""The rows seen since the last factorisation, as a low-rank correction to the factor.

In the coordinates that whiten the factored precision, the covariance is TᵀT and the mean has
moved by Aᵀc, where

    T = I − Aᵀ M A,    A is k × p,  M is k × k.

This is Potter's square-root update, with the product of its k steps kept in the compact form
used for Householder reflections. A variance is a sum of squares, never a difference.
"""

from functools import cache
from typing import Any

from arraybandits.backend.protocols import Array, Backend


class _Store:
    """Zeroed room for A and M. Rows are only appended, so earlier corrections stay valid."""

    __slots__ = ("capacity", "directions", "mixing", "used", "width")

    def __init__(self, directions: Array, mixing: Array, used: int) -> None:
        self.directions, self.mixing, self.used = directions, mixing, used
        self.capacity, self.width = directions.shape


class Correction:
    """Immutable. Vectors may be wider than A, whose missing columns count as zero."""

    __slots__ = ("_directions", "_mixing", "_shift", "_store", "_width", "backend", "rank")

    def __init__(
        self, backend: Backend, store: _Store, shift: Array, rank: int, width: int
    ) -> None:
        self.backend, self.rank, self._width = backend, rank, width
        self._store, self._shift = store, shift  # c is padded to the store's capacity.
        self._directions = store.directions[:rank, :width]
        self._mixing = store.mixing[:rank, :rank]

    @staticmethod
    @cache
    def empty(backend: Backend) -> "Correction":
        nothing = backend.zeros(0, 0)
        return Correction(backend, _Store(nothing, nothing, 0), backend.zeros(0), 0, 0)

    @classmethod
    def restore(cls, saved: dict[str, Any], backend: Backend) -> "Correction":
        directions, mixing, shift = (
            backend.asarray(saved[name]) for name in ("directions", "mixing", "shift")
        )
        rank, width = directions.shape
        return cls(backend, _Store(directions, mixing, rank), shift, rank, width)

    def export(self) -> dict[str, Any]:
        arrays = {
            "directions": self._directions,
            "mixing": self._mixing,
            "shift": self._shift[: self.rank],
        }
        return {name: self.backend.xp.asarray(part, copy=True) for name, part in arrays.items()}

    def without_shift(self) -> "Correction":
        shift = self.backend.zeros(self._store.capacity)
        return Correction(self.backend, self._store, shift, self.rank, self._width)

    def apply(self, white: Array) -> tuple[Array, Array]:
        """Tℓ, and the mean's shift along ℓ, for each row ℓ."""
        if white.shape[-1] > self._width:
            head, shift = self.apply(white[..., : self._width])
            return self.backend.xp.concat([head, white[..., self._width :]], axis=-1), shift
        if white.ndim == 1:
            along = self._directions @ white
            mixed = self._mixing @ along
        else:
            along = white @ self._directions.T
            mixed = along @ self._mixing.T
        return white - mixed @ self._directions, along @ self._shift[: self.rank]

    def apply_transposed(self, noise: Array, shifted: bool) -> Array:
        """Tᵀz for each row z, plus the mean's shift if asked."""
        if noise.shape[-1] > self._width:
            head = self.apply_transposed(noise[..., : self._width], shifted)
            return self.backend.xp.concat([head, noise[..., self._width :]], axis=-1)
        weights = (noise @ self._directions.T) @ self._mixing
        if shifted:
            weights = weights - self._shift[: self.rank]
        return noise - weights @ self._directions

    def with_row(self, root: Array, gain: float, step: float) -> "Correction":
        """Multiply T by I − gain·ggᵀ, and shift the mean by step·Tᵀg, where g is ``root``."""
        rank, width, write = self.rank, root.shape[0], self.backend.write
        store, shift = self._room(1, width)
        # Tᵀg = −Aᵀb, once g is a row of A.
        back = (store.directions[:rank, :width] @ root) @ store.mixing[:rank, :]
        back[rank] = -1.0
        write(store.directions, (rank, slice(width)), root)
        write(store.mixing, (rank, ...), back * -gain)
        return Correction(self.backend, store, shift - back * step, rank + 1, width)

    def with_block(self, roots: Array, gain: Array, steps: Array) -> "Correction":
        """The same for rows G: multiply T by I − Gᵀ gain G, and shift by TᵀGᵀ steps."""
        backend, rank = self.backend, self.rank
        count, width = roots.shape
        store, shift = self._room(count, width)
        new = slice(rank, rank + count)
        back = (roots @ store.directions[:rank, :width].T) @ store.mixing[:rank, :]
        back[:, new] = -backend.eye(count)
        backend.write(store.directions, (new, slice(width)), roots)
        backend.write(store.mixing, (new, ...), -gain @ back)
        return Correction(backend, store, shift - steps @ back, rank + count, width)

    def log_det(self) -> float:
        """log |det T|, by Sylvester's identity."""
        small = self.backend.eye(self.rank) - self._mixing @ (self._directions @ self._directions.T)
        return float(self.backend.xp.linalg.slogdet(small)[1])

    def _room(self, count: int, width: int) -> tuple[_Store, Array]:
        """A store with ``count`` more rows reserved, and c padded to match."""
        store, rank = self._store, self.rank
        # Another descendant of this correction may have taken the next rows.
        if store.used == rank and rank + count <= store.capacity and width <= store.width:
            store.used += count
            return store, self._shift
        capacity = rank + count + max(48, (rank + count) // 4)
        # Rows that grew wider will grow again.
        room = width if width == self._width or not rank else width + 256 + width // 16
        backend = self.backend
        backend.require(
            capacity * (2 * room + capacity), f"holding {rank + count:,} rows of {width:,} features"
        )
        store = _Store(backend.zeros(capacity, room), backend.zeros(capacity, capacity), 0)
        shift = backend.zeros(capacity)
        store.directions[:rank, : self._width] = self._directions
        store.mixing[:rank, :rank] = self._mixing
        shift[:rank] = self._shift[:rank]
        store.used = rank + count
        return store, shift
