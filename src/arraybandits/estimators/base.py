"""The methods that change an estimator, each as a whole or not at all."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Self

from arraybandits.backend.protocols import Backend
from arraybandits.estimators.batches import Batches
from arraybandits.estimators.reading import Reader
from arraybandits.estimators.state import State
from arraybandits.inference.forgetting import (
    ExponentialForgetting,
    ForgettingRule,
    UniformRule,
    check_rule,
)
from arraybandits.inputs import parameters
from arraybandits.inputs.columns import no_rows, row_count

_PLAIN_DECAY = ExponentialForgetting(1.0)


class Estimator(Reader):
    """The base class of all estimators."""

    _needs_uniform_forgetting = True

    @abstractmethod
    def _learn(
        self, state: State | None, backend: Backend, X: Any, y: Any, weights: Any, per_row: Any
    ) -> State:
        """The state after these rows, from the prior if ``state`` is None.

        ``per_row`` is the offset or exposure, in the models that take one.
        """

    @abstractmethod
    def _decay(self, state: State, X: Any, rule: UniformRule, factor: float) -> tuple[Any, Any]:
        """The posterior and extra after decay by ``factor`` for each row of X, or just once."""

    @abstractmethod
    def _merge(self, states: Sequence[State], start: State | None) -> tuple[Any, Any]:
        """The posterior and extra with the data of all, where ``start`` or the prior is shared."""

    @abstractmethod
    def _digest(self, state: State) -> list[float]:
        """A few numbers that differ between models that have seen different data."""

    def _kind(self) -> Hashable:
        """Equal for models whose posteriors have the same form."""
        dtype = self._state.backend.dtype_name if self._state else parameters.dtype_name(self.dtype)
        return type(self), dtype, self._can_stack(), *self._meaning(self._state).values()

    def _can_stack(self) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget all earlier data, and learn from these rows.

        A weight counts a row that many times. If the call raises, the old fit stays.
        """
        return self._fit(False, X, y, sample_weight, None)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Update the posterior with more rows: all of them or, on an error, none."""
        return self._fit(True, X, y, sample_weight, None)

    def _fit(self, partial: bool, X: Any, y: Any, weights: Any, per_row: Any) -> Self:
        with self._lock:
            self._state = self._proposal(
                self._state if partial else None, X, y, weights, None, per_row
            )
        return self

    def fit_batches(
        self,
        batches: Iterable[Any],
        *,
        transform: Callable[[Any], Any] | None = None,
        progress: bool = False,
    ) -> Self:
        """Give the posterior of one :meth:`fit` on all the batches, holding one at a time.

        Parameters
        ----------
        batches : iterable of (X, y) or (X, y, sample_weight)
            Such as a ``DataLoader``. A ``BayesianGLM`` reads it several times.
        transform : callable, optional
            Applied to each X; for example, a network that computes the features.
        progress : bool
            Show a progress bar. This needs tqdm.
        """
        with self._lock:
            self._state = self._learn_batches(Batches(batches, transform, progress))
        return self

    def _learn_batches(self, batches: Batches) -> State:
        state = None
        for X, y, weights in batches:
            if row_count(X):
                state = self._proposal(state, X, y, weights)
        return state or no_rows()

    def decay(
        self,
        X: Any = None,
        *,
        decay_rate: float | None = None,
        steps: float = 1,
        forgetting: UniformRule | None = None,
    ) -> None:
        """Widen the posterior without moving its mean.

        Parameters
        ----------
        X : array-like, optional
            Take ``steps`` steps for each row; in a grouped model, in the group that it names.
            Without X, everything ages.
        decay_rate : float in (0, 1], optional
            What one step multiplies the posterior's strength by; ``learning_rate`` by default.
        steps : float
            How many steps to take.
        forgetting : ExponentialForgetting or StabilizedForgetting, optional
            A rule to use in place of ``decay_rate``. It may also be given in place of X.
        """
        with self._lock:
            self._state = self._decayed(X, decay_rate, steps, forgetting)

    def _proposal(
        self,
        state: State | None,
        X: Any,
        y: Any,
        weights: Any,
        backend: Backend | None = None,
        per_row: Any = None,
    ) -> State:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if state is None:
            parameters.rate(self.learning_rate, "learning_rate")
        if self.forgetting is not None:
            check_rule(self.forgetting, type(self).__name__, self._needs_uniform_forgetting)
        backend = state.backend if state else backend or self._backend_for(X)
        with backend.scope():
            return self._learn(state, backend, X, y, weights, per_row)

    def _decayed(
        self, X: Any, decay_rate: float | None, steps: float, forgetting: Any
    ) -> State | None:
        if isinstance(X, ForgettingRule) and forgetting is None:
            X, forgetting = None, X
        if forgetting is not None:
            check_rule(forgetting, "decay, which has no data to learn from,", uniform=True)
            if decay_rate is not None:
                raise ValueError("decay takes a rule or a decay_rate, not both")
            rate = forgetting.rate
        elif decay_rate is None:
            rate = parameters.rate(self.learning_rate, "learning_rate")
        else:
            rate = parameters.rate(decay_rate, "decay_rate")
        factor = rate ** parameters.non_negative(steps, "steps")
        if X is not None:
            row_count(X)
        if self._state is None:
            return None
        with self._state.backend.scope():
            posterior, extra = self._decay(self._state, X, forgetting or _PLAIN_DECAY, factor)
        backend, columns, _, _, age, wear = self._state
        return State(backend, columns, posterior, extra, age + (1.0 - factor), wear)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.sparse = True
        return tags
