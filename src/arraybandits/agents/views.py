"""The outcomes of some arms in a batch of contexts, before any reward function.

Arrays are contexts × arms, with draws before and classes, if any, after.
"""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import owner
from arraybandits.backend.stream import Stream
from arraybandits.inference.predictive import Predictive
from arraybandits.inputs.arrays import on_host
from arraybandits.inputs.columns import row_count
from arraybandits.inputs.tables import take_rows
from arraybandits.posteriors.marginals import Marginals


class View(Protocol):
    backend: Backend

    @property
    def marginals(self) -> Marginals | None:
        """Closed forms, if there are any. ``arranged`` gives their results the right shape."""

    def arranged(self, values: Array) -> Array: ...

    def sample(self, stream: Stream, size: int) -> Array:
        """Draws that are joint over the arms."""

    def draw(self, stream: Stream) -> Array:
        """One such draw, still on an axis of its own, that is independent for each context."""


class BankView:
    """Arms that each have a learner of their own."""

    def __init__(self, backend: Backend, marginals: Marginals) -> None:
        self.backend, self.marginals = backend, marginals

    def arranged(self, values: Array) -> Array:
        return values

    def sample(self, stream: Stream, size: int) -> Array:
        return self.marginals.sample(stream.on(self.backend), size)

    def draw(self, stream: Stream) -> Array:
        return self.sample(stream, 1)


class _ArmMajorView:
    """Arms that share a learner, whose rows are all contexts for one arm, then the next."""

    def __init__(self, backend: Backend, n_contexts: int, n_arms: int) -> None:
        self.backend, self._n_contexts, self._n_arms = backend, n_contexts, n_arms

    def arranged(self, values: Array) -> Array:
        return self._arranged_draws(values[None, ...])[0, ...]

    def _arranged_draws(self, draws: Array) -> Array:
        xp, (size, _, *classes) = self.backend.xp, draws.shape
        draws = xp.reshape(draws, (size, self._n_arms, self._n_contexts, *classes))
        return xp.permute_dims(draws, (0, 2, 1, 3)[: draws.ndim])


class EstimatorView(_ArmMajorView):
    def __init__(
        self, predictive: Predictive, backend: Backend, n_contexts: int, n_arms: int
    ) -> None:
        super().__init__(backend, n_contexts, n_arms)
        self._predictive = predictive

    @cached_property
    def marginals(self) -> Marginals:
        return self._predictive.marginals()

    def sample(self, stream: Stream, size: int) -> Array:
        source = self.marginals if self._n_arms == 1 else self._predictive
        return self._arranged_draws(source.sample(stream.on(self.backend), size))

    def draw(self, stream: Stream) -> Array:
        if 1 in (self._n_contexts, self._n_arms):
            return self.sample(stream, 1)
        draw = self._predictive.sample_apart(stream.on(self.backend), self._n_contexts)
        return self._arranged_draws(draw[None, ...])


class ForeignView(_ArmMajorView):
    """A learner of the user's own, known only through its ``sample``."""

    marginals = None

    def __init__(
        self, learner: Any, rows: Any, backend: Backend, n_contexts: int, n_arms: int
    ) -> None:
        super().__init__(backend, n_contexts, n_arms)
        self._learner, self._rows = learner, rows

    def sample(self, stream: Stream, size: int) -> Array:
        return self._arranged_draws(self._call(self._learner.sample, self._rows, stream, size))

    def draw(self, stream: Stream) -> Array:
        if self._n_arms == 1 and hasattr(self._learner, "sample_marginal"):
            return self._arranged_draws(
                self._call(self._learner.sample_marginal, self._rows, stream, 1)
            )
        first = np.arange(self._n_arms) * self._n_contexts
        contexts = (take_rows(self._rows, first + i) for i in range(self._n_contexts))
        draws = [self._call(self._learner.sample, rows, stream, 1) for rows in contexts]
        return self.backend.xp.stack(draws, axis=1)

    def _call(self, method: Any, rows: Any, stream: Stream, size: int) -> Array:
        self._learner.random_state = stream.on_host()
        draws = to_backend(method(rows, size), self.backend)
        if tuple(draws.shape[:2]) != (size, row_count(rows)):
            raise ValueError(
                f"{type(self._learner).__name__}.sample must return shape "
                f"({size}, {row_count(rows)}, ...), not {tuple(draws.shape)}"
            )
        return draws


def to_backend(values: Any, backend: Backend) -> Array:
    """Numbers from anywhere, as an array of the backend."""
    if backend.is_ready(values):
        return values
    library = owner(values)
    return backend.asarray(values if library is type(backend) else on_host(values))
