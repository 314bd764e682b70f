"""The methods that read an estimator. They change nothing but its random stream."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import backend_of
from arraybandits.estimators import answers
from arraybandits.estimators.state import Holder
from arraybandits.inference import comparison
from arraybandits.inference.predictive import Predictive
from arraybandits.inputs import parameters
from arraybandits.inputs.arrays import check_finite, on_host
from arraybandits.inputs.columns import no_rows, row_count


class Reader(Holder):
    #: The keyword of the offset or exposure, in the models that take one.
    _per_row = ""

    @abstractmethod
    def _predictive(self, backend: Backend, X: Any, per_row: Any = None) -> Predictive:
        """The posterior at these rows, or the prior. The values of X may not be checked yet."""

    def predict(self, X: Any, return_std: bool = False) -> Array:
        """The response at the posterior mean of the parameters, of shape ``(n_rows,)``.

        X may have more leading axes than one, and the results then have them too.
        Before any fit, this and the sampling methods use the prior.

        With ``return_std``, also return the posterior standard deviation of the mean response.
        """
        return self._read(X, answers.prediction(return_std))

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """The central posterior interval of each row's mean response, as ``(lower, upper)``.

        Like the draws, it holds no observation noise.
        """
        bounds: tuple[Array, Array] = self._read(X, answers.interval(level))
        return bounds

    def sample(self, X: Any, size: int = 1) -> Array:
        """Draw the mean response jointly over the rows, in shape ``(size, n_rows)``.

        One draw applies the same parameters to all rows, so rows of one group share their
        value. There is no observation noise.
        """
        return self._read(X, answers.jointly, parameters.count(size, "size"))

    def sample_marginal(self, X: Any, size: int = 1) -> Array:
        """Draw as :meth:`sample` does, but independently for each row."""
        return self._read(X, answers.apart, parameters.count(size, "size"))

    def probability_best(
        self, X: Any, *, samples: int = 10_000, reward_function: Any = None, **per_row: Any
    ) -> Array:
        """The posterior chance that each row of X has the highest mean reward.

        It is estimated from ``samples`` joint draws. ``reward_function`` maps draws to rewards
        of shape ``(size, n_rows)``, as an :class:`Arm`'s does, and has the same default.
        ``offset=`` or ``exposure=`` is as in ``predict``.
        """
        return self._compare(X, comparison.wins, samples, reward_function, per_row)

    def expected_loss(
        self, X: Any, *, samples: int = 10_000, reward_function: Any = None, **per_row: Any
    ) -> Array:
        """The mean reward that each row is expected to lose to the best, estimated likewise."""
        return self._compare(X, comparison.losses, samples, reward_function, per_row)

    def _compare(
        self,
        X: Any,
        measure: Callable[..., Array],
        samples: int,
        function: Any,
        per_row: dict[str, Any],
    ) -> Array:
        if unknown := set(per_row) - {self._per_row}:
            raise TypeError(f"{type(self).__name__} takes no argument {unknown.pop()!r}")
        samples, as_rewards = parameters.count(samples, "samples"), self._as_rewards(function)
        with self._lock, (backend := self._backend_for_reading(X)).scope():
            predictive = self._checked_predictive(backend, X, per_row.get(self._per_row))
            rng = self._rng(backend)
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
