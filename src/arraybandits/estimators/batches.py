"""Reads a re-iterable of batches, such as a DataLoader."""

import importlib
import math
from collections.abc import Callable, Iterable, Iterator
from operator import add
from typing import Any, TypeAlias

import numpy as np

from arraybandits.backend.protocols import Array
from arraybandits.inference.batch import Batch
from arraybandits.inputs.columns import no_rows
from arraybandits.inputs.targets import value_range

#: From a state or None, and X, y and weights, to a state that admits them, and their batch.
Reader: TypeAlias = Callable[[Any, Any, Any, Any], tuple[Any, Batch]]


class Batches:
    """Yields X, y and the weights, once for each pass."""

    def __init__(
        self, source: Iterable[Any], transform: Callable[[Any], Any] | None, progress: bool
    ) -> None:
        self._source, self._transform, self._progress = source, transform, progress
        self._passes = 0

    @property
    def is_repeatable(self) -> bool:
        return not isinstance(self._source, Iterator)

    def __iter__(self) -> Iterator[tuple[Any, Any, Any]]:
        self._passes += 1
        source = self._source
        if self._progress:
            source = importlib.import_module("tqdm.auto").tqdm(source, f"pass {self._passes}")
        for batch in source:
            if not (isinstance(batch, list | tuple) and len(batch) in (2, 3)):
                raise ValueError("each batch must be (X, y) or (X, y, sample_weight)")
            X, y, *weights = batch
            yield self._transform(X) if self._transform else X, y, weights[0] if weights else None


class StreamPool:
    """A ``Pool`` of batches that are read again for each pass.

    A first pass checks every value, and finds the columns in use.
    """

    def __init__(self, batches: Batches, read: Reader) -> None:
        self._batches, self._read = batches, read
        self.low, self.high, self._fingerprint = math.inf, -math.inf, np.zeros(2)
        self.start: Any = None
        self.extent: Array = None
        for X, y, weights in batches:
            self.start, batch = read(self.start, X, y, weights)
            if batch.rows.shape[0]:
                self._survey(batch)
        if not self._fingerprint[0]:
            no_rows()

    def _survey(self, batch: Batch) -> None:
        backend, base = self.start.backend, self.start.posterior.base
        batch.check(base)
        low, high = value_range(batch.targets, backend, "y")
        self.low, self.high = min(self.low, low), max(self.high, high)
        extent = base.extent(batch.rows)
        if self.extent is not None:
            known = self.extent.shape[0]
            extent[:known] = backend.xp.maximum(extent[:known], self.extent)
        self.extent = extent
        self._fingerprint += self._measure_of(batch)

    def _measure_of(self, batch: Batch) -> tuple[int, float]:
        entries = self.start.posterior.base.entries(batch.rows)
        return batch.rows.shape[0], self.start.backend.squared_norm(entries)

    def total(self, measure: Callable[[Batch], list[Any]]) -> list[Any]:
        sums: list[Any] = []
        fingerprint = np.zeros(2)
        for X, y, weights in self._batches:
            state, batch = self._read(self.start, X, y, weights)
            if state.posterior.base.size != self.start.posterior.base.size:
                break
            if batch.rows.shape[0]:
                sums = list(map(add, sums, measure(batch))) if sums else measure(batch)
                fingerprint += self._measure_of(batch)
        rows, size = self._fingerprint
        if fingerprint[0] != rows or not abs(fingerprint[1] - size) <= 1e-4 * size:
            raise ValueError(
                "the batches must hold the same rows on every pass, in any order; "
                "turn off dropout, augmentation, and drop_last with shuffling"
            )
        return sums
