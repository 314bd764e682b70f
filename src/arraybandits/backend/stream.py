"""The random stream behind a ``random_state`` parameter."""

import os
from numbers import Integral
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Backend
from arraybandits.backend.registry import owner


class Stream:
    """Hands out one generator per device, all descended from one ``random_state``.

    A seeded stream continues where it was after a copy. An unseeded one starts afresh
    after a copy or a fork, so that workers do not explore in lockstep.
    """

    def __init__(self, seed: Any) -> None:
        self.seed = seed
        self._restart()

    def _restart(self) -> None:
        seed = self.seed
        if isinstance(seed, Integral):
            seed = int(seed) if int(seed) >= 0 else int(seed) % 2**128
        elif not (seed is None or isinstance(seed, np.random.Generator | np.random.RandomState)):
            library = owner(seed)
            if library is None:
                raise ValueError(
                    f"random_state must be None, an integer or a generator, not {seed!r}"
                )
            seed = library.seed_from(seed)
        self.entropy = np.random.default_rng(seed)
        self.place = ("", "")
        self.native: Any = None
        self._process = os.getpid()

    def on_host(self) -> np.random.Generator:
        if self.seed is None and self._process != os.getpid():
            self._restart()
        return self.entropy

    def on(self, backend: Backend) -> Any:
        """The generator for the backend's device."""
        entropy, place = self.on_host(), (backend.name, backend.device_name)
        if place != self.place:
            self.native, self.place = backend.generator(entropy, self.seed), place
        return self.native

    def __repr__(self) -> str:
        return f"Stream({self.seed!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"seed": None} if self.seed is None else vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.seed is None:
            self._restart()
