"""The random stream behind a ``random_state`` parameter."""

import os
from numbers import Integral
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Backend
from arraybandits.backend.registry import owner

_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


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
        self._resume: dict[str, Any] | None = None
        self._process = os.getpid()

    def on_host(self) -> np.random.Generator:
        if self.seed is None and self._process != os.getpid():
            self._restart()
        return self.entropy

    def on(self, backend: Backend) -> Any:
        """The generator for the backend's device."""
        entropy, place = self.on_host(), (backend.name, backend.device_name)
        if place != self.place:
            if self._resume and self._resume["place"] == place:
                self.native = backend.resume_generator(self._resume["state"])
            else:
                self.native = backend.generator(entropy, self.seed)
            self.place, self._resume = place, None
        return self.native

    def export(self) -> dict[str, Any] | None:
        if self.seed is None:
            return None
        native = self._resume
        if library := owner(self.native):
            native = {"place": self.place, "state": library.generator_state(self.native)}
        seed = int(self.seed) if isinstance(self.seed, Integral) else None
        return {"seed": seed, "entropy": self.entropy.bit_generator.state, "native": native}

    @classmethod
    def restore(cls, saved: dict[str, Any] | None) -> "Stream":
        if saved is None:
            return cls(None)
        bits = _BIT_GENERATORS[saved["entropy"]["bit_generator"]]()
        bits.state = saved["entropy"]
        stream = cls(np.random.Generator(bits))
        stream._resume = saved["native"]
        if saved["seed"] is not None:
            stream.seed = saved["seed"]
        return stream

    def __repr__(self) -> str:
        return f"Stream({self.seed!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"seed": None} if self.seed is None else vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.seed is None:
            self._restart()
