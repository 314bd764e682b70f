"""Independent conjugate posteriors, one row of parameters for each group."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, repeat
from operator import not_
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Array, Backend
from arraybandits.inputs.keys import Keys

_PRIOR = 0


class GroupTable:
    """A hash index on the host, and the parameters on the device. Row 0 is the prior.

    A change costs only the groups that it touches. It returns a table that shares this one's
    storage and carries the change as a patch, which ``settled`` writes. Until then this table
    is intact, and writing twice is harmless, so an interrupt can never leave half an update.
    """

    __slots__ = ("_patch", "_slots", "_values", "backend", "fraction_type", "size", "width")

    def __init__(
        self,
        backend: Backend,
        values: Array,
        width: int,
        slots: dict[Any, int],
        size: int,
        fraction_type: str | None = None,
        patch: tuple[dict[Any, int], Array, Array] | None = None,
    ) -> None:
        self.backend, self._values, self._slots, self.size = backend, values, slots, size
        #: The parameters come first in each row. Any later columns are the model's own business.
        self.width = width
        self.fraction_type, self._patch = fraction_type, patch

    @classmethod
    def of_prior(
        cls, prior: list[float], hidden: Sequence[float], backend: Backend
    ) -> "GroupTable":
        return cls(backend, backend.asarray([[*prior, *hidden]]), len(prior), {}, 1)

    @classmethod
    def restore(cls, saved: dict[str, Any], backend: Backend) -> "GroupTable":
        values = backend.xp.asarray(backend.asarray(saved["values"]), copy=True)
        keys = saved["keys"] if isinstance(saved["keys"], list) else saved["keys"].tolist()
        slots = dict(zip(keys, range(1, values.shape[0]), strict=True))
        return cls(backend, values, saved["width"], slots, values.shape[0], saved["fraction_type"])

    def export(self) -> dict[str, Any]:
        values = self.backend.xp.asarray(self.values, copy=True)
        keys: Any = self.keys()
        with suppress(OverflowError):  # An array is smaller and quicker, where it is exact.
            keys = np.array(keys, np.int64) if set(map(type, keys)) == {int} else keys
        return {
            "keys": keys,
            "values": values,
            "width": self.width,
            "fraction_type": self.fraction_type,
        }

    def settled(self) -> "GroupTable":
        if self._patch is not None:
            new_slots, index, rows = self._patch
            self._slots.update(new_slots)
            self.backend.write(self._values, index, rows)
            self._patch = None
        return self

    @property
    def values(self) -> Array:
        """The prior's row, then each group's in the order of ``keys``."""
        return self.settled()._values[: self.size, :]

    def snapshot(self) -> Array:
        """A copy of ``values`` that leaves the storage as it is, in case this table is dropped."""
        values = self.backend.xp.asarray(self._values[: self.size, :], copy=True)
        if self._patch is not None:
            self.backend.write(values, *self._patch[1:])
        return values

    def keys(self) -> list[Any]:
        return list(self.settled()._slots)

    def __contains__(self, key: object) -> bool:
        return key in self.settled()._slots

    def lookup(self, keys: Keys) -> Array:
        """A copy of each distinct key's parameters, or of the prior's."""
        rows = self.rows(keys)
        return rows if rows.shape[1] == self.width else rows[:, : self.width]

    def rows(self, keys: Keys) -> Array:
        return self.backend.take(self._values, self.backend.indices(self._find(keys)))

    def known(self, keys: Keys) -> tuple[Keys, Any]:
        """The distinct keys that have a row here, and how often each occurs."""
        slots = self._find(keys)
        counts = np.bincount(keys.positions, minlength=len(slots))[np.flatnonzero(slots)]
        return Keys(list(compress(keys.distinct, slots)), None, None), counts

    def _find(self, keys: Keys) -> list[int]:
        slots = list(map(self.settled()._slots.get, keys.distinct, repeat(_PRIOR)))
        ours, theirs = self.fraction_type, keys.fraction_type
        if ours and theirs and ours != theirs and _PRIOR in slots:
            raise ValueError(
                f"the model has {self.fraction_type} keys with fractions, which round differently "
                f"from these {keys.fraction_type} keys; cast X to {self.fraction_type}"
            )
        return slots

    def with_rows(self, keys: Keys, rows: Array) -> "GroupTable":
        """Set the parameters of each distinct key, adding the keys that are new."""
        backend, values, size = self.backend, self._values, self.size
        slots: Any = self._find(keys)
        new_slots = {}
        if _PRIOR in slots:
            new_keys = list(compress(keys.distinct, map(not_, slots)))
            size += len(new_keys)
            new_slots = dict(zip(new_keys, range(self.size, size), strict=True))
            slots = np.array(slots)
            slots[slots == _PRIOR] = np.arange(self.size, size)
        if size > values.shape[0]:
            room = backend.zeros(size + size // 2 - self.size, values.shape[1])
            values = backend.xp.concat([self.values, room])
        fraction_type = self.fraction_type or keys.fraction_type
        patch = new_slots, backend.indices(slots), rows
        return GroupTable(backend, values, self.width, self._slots, size, fraction_type, patch)

    def with_values(self, values: Array) -> "GroupTable":
        """Set the prior's row and every group's."""
        patch = self._patch and (
            self._patch[0],
            self.backend.indices([_PRIOR]),
            values[:1, :] * 1.0,
        )
        return GroupTable(
            self.backend, values, self.width, self._slots, self.size, self.fraction_type, patch
        )
