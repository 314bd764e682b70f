"""What all estimators share: binding to a device, atomic updates, randomness and copying."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import backend_of, destination, get_backend
from arraybandits.backend.stateful import Stateful
from arraybandits.backend.stream import Stream
from arraybandits.backend.trees import check_header, header, to_host
from arraybandits.estimators import answers
from arraybandits.estimators.batches import Batches
from arraybandits.inference import comparison
from arraybandits.inference.forgetting import (
    ExponentialForgetting,
    ForgettingRule,
    UniformRule,
    check_rule,
)
from arraybandits.inference.predictive import Predictive
from arraybandits.inputs import parameters
from arraybandits.inputs.arrays import check_finite, on_host
from arraybandits.inputs.columns import Columns, no_rows, row_count

_PLAIN_DECAY = ExponentialForgetting(1.0)


class State(NamedTuple):
    """All that a model has learned. An update builds a new one and swaps it in."""

    backend: Backend
    columns: Columns
    posterior: Any
    #: Plain values that belong to one kind of model.
    extra: Any = None
    #: Grows with every decay. Models can be merged only at the same age.
    age: float = 0.0
    #: What feature-wise forgetting has left of each coordinate's prior.
    wear: Any = None


class Estimator(Stateful, BaseEstimator):  # type: ignore[misc]
    """The base class of all estimators."""

    learning_rate: float
    forgetting: Any
    dtype: Any
    random_state: Any

    _state: State | None = None
    # Where `to` has put a model that is not yet fitted.
    _home: Backend | None = None
    _stream: Stream | None = None
    _revision: object = None
    _needs_uniform_forgetting = True

    def _set_options(
        self, learning_rate: float, forgetting: Any, dtype: Any, random_state: Any
    ) -> None:
        self.learning_rate = learning_rate
        self.forgetting = forgetting
        self.dtype = dtype
        self.random_state = random_state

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

    @abstractmethod
    def _export_posterior(self, posterior: Any) -> dict[str, Any]: ...

    @abstractmethod
    def _restore_posterior(self, saved: dict[str, Any], backend: Backend) -> Any: ...

    @abstractmethod
    def _predictive(self, backend: Backend, X: Any, per_row: Any = None) -> Predictive:
        """The posterior at these rows, or the prior. The values of X may not be checked yet."""

    def _kind(self) -> Hashable:
        """Equal for models whose posteriors have the same form."""
        dtype = self._state.backend.dtype_name if self._state else parameters.dtype_name(self.dtype)
        return type(self), dtype, self._can_stack()

    def _can_stack(self) -> bool:
        return True

    def __setattr__(self, name: str, value: Any) -> None:
        # Agents cache what they know of a model for as long as its revision is the same.
        object.__setattr__(self, name, value)
        self.__dict__["_revision"] = object()

    def predict(self, X: Any, return_std: bool = False) -> Array:
        """The response at the posterior mean of the parameters, of shape ``(n_rows,)``.

        X may have more leading axes than one, and the results then have them too.
        Before any fit, this and the sampling methods use the prior.

        With ``return_std``, also return the posterior standard deviation of the mean response.
        """
        return self._read(X, answers.point_and_deviation if return_std else answers.point)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """The central posterior interval of each row's mean response, as ``(lower, upper)``.

        Like the draws, it holds no observation noise.
        """
        bounds: tuple[Array, Array] = self._read(X, answers.interval(level))
        return bounds

    def probability_best(
        self, X: Any, *, samples: int = 10_000, reward_function: Any = None
    ) -> Array:
        """The posterior chance that each row of X has the highest mean reward.

        It is estimated from ``samples`` joint draws. ``reward_function`` maps draws to rewards
        of shape ``(size, n_rows)``, as an :class:`Arm`'s does, and has the same default.
        """
        return self._compare(X, comparison.wins, samples, reward_function)

    def expected_loss(self, X: Any, *, samples: int = 10_000, reward_function: Any = None) -> Array:
        """The mean reward that each row is expected to lose to the best, estimated likewise."""
        return self._compare(X, comparison.losses, samples, reward_function)

    def _compare(self, X: Any, measure: Callable[..., Array], samples: int, function: Any) -> Array:
        samples, as_rewards = parameters.count(samples, "samples"), self._as_rewards(function)
        with self._lock, (backend := self._backend_for_reading(X)).scope():
            predictive, rng = self._checked_predictive(backend, X), self._rng(backend)
            n_rows = row_count(X) or no_rows()

            def draw(size: int) -> Array:
                rewards = backend.asarray(as_rewards(predictive.sample(rng, size)))
                if tuple(rewards.shape) != (size, n_rows) or not bool(
                    backend.xp.all(backend.xp.isfinite(rewards))
                ):
                    raise ValueError(f"reward_function must return {size} × {n_rows} finite values")
                return rewards

            at_once = max(1, backend.workspace // 4 // predictive.width)
            return backend.result(comparison.average(measure, draw, samples, at_once, backend), X)

    def _as_rewards(self, function: Any) -> Callable[[Array], Array]:
        return function or (lambda draws: draws)

    def sample(self, X: Any, size: int = 1) -> Array:
        """Draw the mean response jointly over the rows, in shape ``(size, n_rows)``.

        One draw applies the same parameters to all rows, so rows of one group share their
        value. There is no observation noise.
        """
        return self._read(X, answers.jointly, parameters.count(size, "size"))

    def sample_marginal(self, X: Any, size: int = 1) -> Array:
        """Draw as :meth:`sample` does, but independently for each row."""
        return self._read(X, answers.apart, parameters.count(size, "size"))

    def _read(
        self,
        X: Any,
        answer: answers.Answer,
        size: int = 0,
        per_row: Any = None,
    ) -> Array:
        with self._lock, (backend := self._backend_for_reading(X)).scope():
            leading = X.shape[:-1] if getattr(X, "ndim", 2) > 2 else None
            rows = X if leading is None else _flattened(X, backend)
            if leading is not None and getattr(per_row, "shape", None) == leading:
                per_row = backend.xp.reshape(per_row, (-1,))
            predictive = self._checked_predictive(backend, rows, per_row)
            backend.require_draws(size, predictive.width)
            values = answer(predictive, size and self._rng(backend), size)
            if type(values) is tuple:
                return tuple(_shaped(part, leading, 0, backend, X) for part in values)
            return _shaped(values, leading, int(size > 0), backend, X)

    def _checked_predictive(self, backend: Backend, X: Any, per_row: Any = None) -> Predictive:
        predictive = self._predictive(backend, X, per_row)
        if (entries := predictive.unchecked()) is not None:
            check_finite(entries, backend, "X")
        return predictive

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

    def to(self, target: Any, device: Any = None) -> Self:
        """Move the model in place, and return it.

        Parameters
        ----------
        target
            A backend's name (``"numpy"``, ``"torch"``), a torch device (``"cuda:0"``), or an
            array whose backend and device to take.
        device : optional
            The device, when ``target`` names a backend.
        """
        with self._lock:
            state = self._state
            dtype = state.backend.dtype_name if state else parameters.dtype_name(self.dtype)
            backend = destination(target, device, dtype)
            if state is None:
                self._home = backend
            else:
                self._state = self._moved(backend)
        return self

    def _moved(self, backend: Backend) -> State:
        with self._lock:
            state = self._fitted()
            if backend is state.backend:
                return state
            return self._restore(to_host(self._export(state)), backend)

    @property
    def n_features_(self) -> int:
        """The number of columns of X."""
        return self._fitted().columns.width

    n_features_in_ = n_features_

    @property
    def feature_names_in_(self) -> Any:
        """The column names, if the model was fitted with a data frame that has text names."""
        names = self._fitted().columns.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the model was not fitted with named columns")
        return np.array(names, dtype=object)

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

    def _backend_for(self, X: Any) -> Backend:
        """Where a posterior that starts from the prior belongs."""
        dtype = parameters.dtype_name(self.dtype)
        home = self._bound()
        return get_backend(home.name, home.device_name, dtype) if home else backend_of(X, dtype)

    def _bound(self) -> Backend | None:
        return self._state.backend if self._state else self._home

    def _backend_for_reading(self, X: Any) -> Backend:
        return self._state.backend if self._state else self._backend_for(X)

    def _fitted(self) -> State:
        if self._state is None:
            raise NotFittedError(f"this {type(self).__name__} has not been fitted yet")
        return self._state

    def _rng(self, backend: Backend) -> Any:
        source = self.random_state
        return (source if isinstance(source, Stream) else self._own_stream()).on(backend)

    def _own_stream(self) -> Stream:
        source, stream = self.random_state, self._stream
        if stream is None or (stream.seed is not source and stream.seed != source):
            stream = self._stream = Stream(source)
        return stream

    def _export(self, state: State) -> dict[str, Any]:
        with state.backend.scope():
            posterior = self._export_posterior(state.posterior)
        plain = {"columns": state.columns._asdict(), "extra": state.extra, "age": state.age}
        return plain | {"posterior": posterior, "wear": state.wear}

    def _restore(self, saved: dict[str, Any], backend: Backend) -> State:
        with backend.scope():
            posterior = self._restore_posterior(saved["posterior"], backend)
        return State(
            backend,
            Columns(**saved["columns"]),
            posterior,
            saved["extra"],
            saved["age"],
            saved["wear"],
        )

    def _saved(self) -> dict[str, Any]:
        stream = self.random_state if isinstance(self.random_state, Stream) else self._own_stream()
        return self._saved_without_stream() | {"stream": stream.export()}

    def _saved_without_stream(self) -> dict[str, Any]:
        home = self._bound()
        place = home and (home.name, home.device_name, home.dtype_name)
        return header(self) | {"place": place, "state": self._state and self._export(self._state)}

    def _adopt(self, saved: dict[str, Any], place: Backend | None) -> None:
        stream, (home, state) = Stream.restore(saved["stream"]), self._revived(saved, place)
        seeded = {} if stream.seed is None else {"random_state": stream.seed, "_stream": stream}
        self.__dict__.update(seeded, _home=home, _state=state, _revision=object())

    def _revived(
        self, saved: dict[str, Any], place: Backend | None
    ) -> tuple[Backend | None, State | None]:
        check_header(saved, self)
        if saved["place"] is not None:
            name, device, dtype = saved["place"]
            place = get_backend(
                *((place.name, place.device_name) if place else (name, device)),
                parameters.dtype_name(dtype),
            )
        return place, self._restore(saved["state"], place) if place and saved["state"] else None

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            contents = super().__getstate__()
            contents.pop("_revision", None)
            home = self._bound()
            contents["_home"] = home and (home.name, home.device_name, home.dtype_name)
            contents["_state"] = self._state and self._export(self._state)
            return contents

    def __setstate__(self, contents: dict[str, Any]) -> None:
        self.__dict__.update(contents)
        self._home = contents["_home"] and get_backend(*contents["_home"])
        if self._home is not None and contents["_state"] is not None:
            self._state = self._restore(contents["_state"], self._home)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.sparse = True
        return tags


def _shaped(values: Array, leading: Any, axis: int, backend: Backend, like: Any) -> Array:
    """A result with the leading axes of X in place of its axis of rows."""
    if leading is not None:
        shape = *values.shape[:axis], *leading, *values.shape[axis + 1 :]
        values = backend.xp.reshape(values, shape)
    return backend.result(values, like)


def _flattened(X: Array, backend: Backend) -> Array:
    return backend_of(X, backend.dtype_name).xp.reshape(X, (-1, X.shape[-1]))


class Regressor(RegressorMixin):  # type: ignore[misc]
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination R² of ``predict``."""
        predicted = on_host(self.predict(X))
        return float(r2_score(on_host(y), predicted, sample_weight=on_host(sample_weight)))
