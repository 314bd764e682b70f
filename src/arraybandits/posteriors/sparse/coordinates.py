"""Numbers the features in the order in which they are met."""

from typing import Any

import numpy as np


class Coordinates:
    """Immutable. Its size and every operation follow the features met, not all that exist."""

    def __init__(self, features: Any, order: Any = None) -> None:
        #: The feature of each coordinate, and the coordinates by increasing feature.
        self.features = features
        self.order = np.argsort(features) if order is None else order
        self._sorted = features[self.order]

    def __len__(self) -> int:
        return len(self.features)

    def admit(self, features: Any, n_features: int) -> tuple["Coordinates", Any]:
        """Coordinates that include these features, and the coordinate of each."""
        if len(features) > max(4096, n_features // 32):  # A table over all features now pays.
            table = np.full(n_features, -1, np.int32 if n_features < 2**31 else np.int64)
            table[self.features] = np.arange(len(self))
            coordinates = table.take(features)
            missing = np.flatnonzero(coordinates < 0)
            new = np.sort(features.take(missing))
            new = new[np.diff(new, prepend=-1) > 0]
            admitted, table[new] = self._admit(new)
            coordinates[missing] = table.take(features.take(missing))
            return admitted, coordinates
        if len(features) > 4096:  # Sorted queries are kinder to the cache.
            distinct, positions = np.unique(features, return_inverse=True)
            admitted, coordinates = self._admit(distinct)
            return admitted, coordinates[positions]
        return self._admit(features)

    def _admit(self, features: Any) -> tuple["Coordinates", Any]:
        places = self._sorted.searchsorted(features)
        new = (
            features[self._sorted.take(places, mode="clip") != features] if len(self) else features
        )
        if not len(new):
            return self, self.order[places]
        new = np.unique(new)
        numbers = np.arange(len(self), len(self) + len(new))
        order = np.insert(self.order, self._sorted.searchsorted(new), numbers)
        return Coordinates(np.concatenate([self.features, new]), order)._admit(features)

    def completed(self, n_features: int) -> "Coordinates":
        order = np.full(n_features, -1)
        order[self.features] = np.arange(len(self))
        new = np.flatnonzero(order < 0)
        order[new] = np.arange(len(self), n_features)
        return Coordinates(np.concatenate([self.features, new]), order)
