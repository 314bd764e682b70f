"""Checks the features and rewards behind a decision, on the host at once, on a GPU later."""

from collections.abc import Sequence

import numpy as np

from arraybandits.agents.arm import Arm
from arraybandits.backend.protocols import Array, Backend
from arraybandits.inputs.arrays import check_finite


class Audit:
    """With ``defer``, nothing waits for the device: ``passed`` holds the verdict there."""

    def __init__(self, arms: Sequence[Arm], backend: Backend, defer: bool) -> None:
        self._arms, self._backend, self._defer = arms, backend, defer
        self.passed: Array = True
        self._last: Array = None

    def features(self, entries: Array | None, backend: Backend) -> None:
        if entries is None:
            return
        if self._defer and backend.device_name == self._backend.device_name:
            self.passed = self.passed & backend.xp.all(abs(entries) <= backend.largest_input)
        else:
            check_finite(entries, backend, "X")

    def rewards(self, values: Array, what: str = "reward") -> None:
        backend = self._backend
        if values is self._last:
            return
        self._last = values
        if self._defer:
            self.passed = self.passed & backend.xp.all(backend.xp.isfinite(values))
        elif not backend.squared_norm(values) < np.inf:
            finite = np.isfinite(backend.to_numpy(values)).reshape(-1, len(self._arms)).all(axis=0)
            if not finite.all():
                token = self._arms[finite.argmin()].action_token
                raise ValueError(f"arm {token!r} has a {what} that is not finite")
