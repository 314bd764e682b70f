"""What the models with a Gaussian posterior over weights share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from arraybandits.backend.precision import Prior, Rows
from arraybandits.backend.protocols import Array, Backend
from arraybandits.estimators import answers
from arraybandits.estimators.base import Estimator
from arraybandits.estimators.covariance import Covariance
from arraybandits.estimators.reading import Regressor
from arraybandits.estimators.state import State
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.conjugate import Update
from arraybandits.inference.decay import with_enough_prior
from arraybandits.inference.forgetting import UniformRule
from arraybandits.inference.merging import merge_gaussians
from arraybandits.inference.predictive import LinearPredictive, Response
from arraybandits.inference.snapshot import export_gaussian, restore_gaussian
from arraybandits.inputs import parameters
from arraybandits.inputs.arrays import check_finite
from arraybandits.inputs.columns import Columns, no_rows
from arraybandits.inputs.targets import as_optional, as_vector, as_weights
from arraybandits.posteriors.draws import weight_draws
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.layouts import layout_for
from arraybandits.posteriors.prior import check_prior_range, same_prior, with_intercept

_IDENTITY = Response()


class LinearModel(Regressor, Estimator):
    """The base class of the linear estimators."""

    sparse: bool
    solver: str
    fit_intercept: bool

    _needs_uniform_forgetting = False

    def _set_linear_options(
        self,
        learning_rate: float,
        forgetting: Any,
        sparse: bool,
        solver: str,
        dtype: Any,
        random_state: Any,
    ) -> None:
        self.sparse = sparse
        self.solver = solver
        self._set_options(learning_rate, forgetting, dtype, random_state)

    @abstractmethod
    def _intercept_precision(self) -> float: ...

    @abstractmethod
    def _prior(self, n_features: int) -> tuple[Prior, Any]:
        """The prior of the weights, and the state's ``extra`` before any data."""

    @abstractmethod
    def _update(
        self, gaussian: Gaussian, extra: Any, batch: Batch | Pool
    ) -> tuple[Gaussian, Any]: ...

    def _noise_precision(self) -> float | None:
        """If an update is nothing but ``condition``, with what noise precision."""
        return None

    def _extra_after(self, extra: Any, update: Update) -> Any:
        return extra

    def _response(self, extra: Any) -> Response:
        return _IDENTITY

    def sample_coef(self, size: int = 1) -> Array:
        """Draw the weights of a fitted model, in shape ``(size, n_features)``."""
        size = parameters.count(size, "size")
        with self._lock, (state := self._fitted()).backend.scope():
            backend, gaussian = state.backend, state.posterior.complete()
            backend.require_draws(size, gaussian.base.size)
            rng = self._rng(backend)
            blocks = weight_draws(
                gaussian, rng, size, self._response(state.extra).spread(backend, rng, size)
            )
            return backend.result(backend.join([gaussian.base.to_features(b) for b in blocks]))

    @property
    def coef_(self) -> Array:
        """The posterior mean of the weights, without the intercept."""
        with self._lock, (state := self._fitted()).backend.scope():
            return state.backend.result(state.posterior.coefficients()[: state.columns.width])

    @property
    def intercept_(self) -> float:
        """The posterior mean of the intercept; zero without ``fit_intercept``.

        ``cov_inv_``, ``cov_`` and ``sample_coef`` have it as one more feature, the last.
        """
        with self._lock, (state := self._fitted()).backend.scope():
            return float(state.posterior.coefficients()[-1]) if self._has_intercept() else 0.0

    @property
    def cov_inv_(self) -> Any:
        """The posterior precision matrix, assembled when asked for; sparse if the model is."""
        with self._lock, (state := self._fitted()).backend.scope():
            return state.backend.result(state.posterior.precision_matrix())

    @property
    def cov_(self) -> Covariance:
        """The inverse of ``cov_inv_``, as an operator. ``cov_.covariance`` is the matrix."""
        with self._lock, (state := self._fitted()).backend.scope():
            return Covariance(state.posterior)

    @property
    def solver_(self) -> str | None:
        """What factored the precision last. None if a sparse model has needed no factor yet."""
        gaussian: Gaussian = self._fitted().posterior
        return gaussian.base.solver

    def _weight_interval(self, features: Any, level: float) -> tuple[Array, Array]:
        with self._lock, (state := self._fitted()).backend.scope():
            base, count = state.posterior.base, len(features)
            units = csr_array(
                (np.ones(count), features, np.arange(count + 1)), (count, base.prior.n_features)
            )
            gaussian, rows = state.posterior.admit(base.layout.read(units, state.backend))
            predictive = LinearPredictive(
                gaussian, rows, self._response(state.extra)._replace(link=None)
            )
            bounds: tuple[Array, Array] = answers.interval(level)(predictive, None, 0)
            return bounds

    def _enter(self, state: State | None, backend: Backend, X: Any) -> tuple[State, Gaussian, Rows]:
        """Read X, and meet it with the state, or with the prior if there is none."""
        if state is not None:
            layout = state.posterior.base.layout
            design = layout.read(X, backend)
            state.columns.check(X, design.shape, self)
        else:
            layout = layout_for(self.sparse, self.solver)
            design = layout.read(X, backend)
            columns = Columns.of(X, design.shape)
            prior, extra = self._full_prior(columns.width)
            check_prior_range(prior, backend)
            state = State(backend, columns, Gaussian.of_prior(layout.start(prior, backend)), extra)
        if state.posterior.base.prior.intercept is not None:
            design = layout.with_ones(design, backend)
        gaussian, rows = state.posterior.admit(design)
        return state, gaussian, rows

    def _full_prior(self, n_features: int) -> tuple[Prior, Any]:
        prior, extra = self._prior(n_features)
        if self.fit_intercept:
            prior = with_intercept(prior, self._intercept_precision())
        return prior, extra

    def _predictive(self, backend: Backend, X: Any, per_row: Any = None) -> LinearPredictive:
        state, gaussian, rows = self._enter(self._state, backend, X)
        if per_row is not None:
            check_finite(
                per_row := as_optional(per_row, rows.shape[0], backend, "offset"), backend, "offset"
            )
        return LinearPredictive(gaussian, rows, self._response(state.extra), per_row)

    def _has_intercept(self) -> bool:
        return bool(self._meaning(self._state)["fit_intercept"])

    def _can_stack(self) -> bool:
        return self._state.posterior.base.layout.name == "dense" if self._state else not self.sparse

    def _read_batch(
        self,
        state: State | None,
        backend: Backend,
        X: Any,
        y: Any,
        weights: Any,
        offset: Any = None,
    ) -> tuple[State, Gaussian, Batch]:
        state, gaussian, rows = self._enter(state, backend, backend.detach(X))
        n_rows = rows.shape[0]
        if offset is not None:
            offset = as_vector(offset, n_rows, backend, "offset")
        targets = as_vector(y, n_rows, backend, "y")
        return state, gaussian, Batch(rows, targets, as_weights(weights, n_rows, backend), offset)

    def _learn(
        self, state: State | None, backend: Backend, X: Any, y: Any, weights: Any, per_row: Any
    ) -> State:
        start, gaussian, batch = self._read_batch(state, backend, X, y, weights, per_row)
        if not batch.rows.shape[0]:
            return state or no_rows()
        _, columns, _, extra, age, wear = start
        if (rule := self.forgetting) is None:
            gaussian, extra = with_enough_prior(self._update, gaussian, extra, batch)
            return State(backend, columns, gaussian, extra, age, wear)
        if isinstance(rule, UniformRule):
            gaussian, extra = self._learn_in_steps(rule, gaussian, extra, batch)
        else:
            batch.check(gaussian.base)
            gaussian, wear = with_enough_prior(rule._forget, gaussian, batch.rows, wear)
            gaussian, extra = with_enough_prior(self._update, gaussian, extra, batch)
        return State(backend, columns, gaussian, extra, age + (1.0 - rule.rate), wear)

    def _learn_in_steps(
        self, rule: UniformRule, gaussian: Gaussian, extra: Any, batch: Batch
    ) -> tuple[Gaussian, Any]:
        """A step of forgetting before each row: the later steps become weights on earlier rows."""
        n_rows, rate, backend = batch.rows.shape[0], float(rule.rate), gaussian.backend
        extra = self._decay_extra(extra, rate)
        if n_rows > 1:
            batch.check(gaussian.base)
            weights = backend.asarray(rate ** np.arange(n_rows - 1, -1, -1))
            batch = batch._replace(
                weights=weights if batch.weights is None else weights * batch.weights
            )
            extra = self._discount_extra(extra, rate ** (n_rows - 1))
        return with_enough_prior(self._update, rule._age(gaussian, rate**n_rows), extra, batch)

    def _can_pool(self) -> bool:
        """Whether ``_update`` also takes a ``Pool`` in place of a batch."""
        return self.forgetting is None

    def _decay(
        self, state: State, X: Any, rule: UniformRule, factor: float
    ) -> tuple[Gaussian, Any]:
        if X is not None:
            factor **= self._checked_predictive(state.backend, state.backend.detach(X)).width
        return rule._age(state.posterior, factor), self._decay_extra(state.extra, factor)

    def _discount_extra(self, extra: Any, factor: float) -> Any:
        """Decay with no floor, for steps that have rows between them."""
        return self._decay_extra(extra, factor)

    def _decay_extra(self, extra: Any, factor: float) -> Any:
        return extra

    def _merge(self, states: Sequence[State], start: State | None) -> tuple[Gaussian, Any]:
        first: Gaussian = states[0].posterior
        prior, extra = self._full_prior(states[0].columns.width)
        shared = Gaussian.of_prior(first.base.layout.start(prior, first.backend))
        if start is not None:
            shared, extra = start.posterior, start.extra
        parts = [state.posterior for state in states]
        if not all(same_prior(gaussian.base.prior, prior) for gaussian in (*parts, shared)):
            raise ValueError("the models were fitted with different priors")
        merged, distance = merge_gaussians(parts, shared)
        return merged, self._merge_extra([state.extra for state in states], extra, distance)

    def _merge_extra(self, extras: list[Any], shared: Any, distance: float) -> Any:
        if any(extra != shared for extra in extras):
            raise ValueError(f"the models were fitted with different settings: {extras}")
        return shared

    def _digest(self, state: State) -> list[float]:
        gaussian, backend = state.posterior, state.backend
        probe = backend.asarray(np.cos(np.arange(gaussian.base.size)))
        return [backend.dot(probe, gaussian.mean), backend.dot(probe, gaussian.times(probe))]

    def _meaning(self, state: State | None) -> dict[str, Any]:
        fitted = state and state.posterior.base.prior.intercept is not None
        return {"fit_intercept": bool(self.fit_intercept if state is None else fitted)}

    def _export_posterior(self, posterior: Gaussian) -> dict[str, Any]:
        return export_gaussian(posterior)

    def _restore_posterior(self, saved: dict[str, Any], backend: Backend) -> Gaussian:
        return restore_gaussian(saved, self.solver, backend)
