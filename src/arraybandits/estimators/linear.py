"""What the models with a Gaussian posterior over weights share."""

from abc import abstractmethod
from typing import Any

from arraybandits.backend.precision import Prior, Rows
from arraybandits.backend.protocols import Array, Backend
from arraybandits.estimators.base import Estimator, Regressor, State
from arraybandits.estimators.covariance import Covariance
from arraybandits.inference.batch import Batch
from arraybandits.inference.decay import decay_gaussian, with_enough_prior
from arraybandits.inference.predictive import LinearPredictive, Response
from arraybandits.inference.snapshot import export_gaussian, restore_gaussian
from arraybandits.inputs import parameters
from arraybandits.inputs.columns import Columns, no_rows
from arraybandits.inputs.targets import as_vector, as_weights
from arraybandits.posteriors.draws import weight_draws
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.layouts import layout_for
from arraybandits.posteriors.prior import check_prior_range

_IDENTITY = Response()


class LinearModel(Regressor, Estimator):
    """The base class of the linear estimators."""

    sparse: bool
    solver: str

    @abstractmethod
    def _prior(self, n_features: int) -> tuple[Prior, Any]:
        """The prior of the weights, and the state's ``extra`` before any data."""

    @abstractmethod
    def _update(self, gaussian: Gaussian, extra: Any, batch: Batch) -> tuple[Gaussian, Any]: ...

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
        """The posterior mean of the weights."""
        with self._lock, (state := self._fitted()).backend.scope():
            return state.backend.result(state.posterior.coefficients())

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

    def _enter(self, state: State | None, backend: Backend, X: Any) -> tuple[State, Gaussian, Rows]:
        """Read X, and meet it with the state, or with the prior if there is none."""
        if state is not None:
            design = state.posterior.base.layout.read(X, backend)
            state.columns.check(X, design.shape, self)
        else:
            layout = layout_for(self.sparse, self.solver)
            design = layout.read(X, backend)
            columns = Columns.of(X, design.shape)
            prior, extra = self._prior(columns.width)
            check_prior_range(prior, backend)
            state = State(backend, columns, Gaussian.of_prior(layout.start(prior, backend)), extra)
        gaussian, rows = state.posterior.admit(design)
        return state, gaussian, rows

    def _predictive(self, backend: Backend, X: Any) -> LinearPredictive:
        state, gaussian, rows = self._enter(self._state, backend, X)
        return LinearPredictive(gaussian, rows, self._response(state.extra))

    def _can_stack(self) -> bool:
        return self._state.posterior.base.is_canonical if self._state else not self.sparse

    def _learn(self, state: State | None, backend: Backend, X: Any, y: Any, weights: Any) -> State:
        start, gaussian, rows = self._enter(state, backend, X)
        n_rows = rows.shape[0]
        targets = as_vector(y, n_rows, backend, "y")
        batch = Batch(backend.detach(rows), targets, as_weights(weights, n_rows, backend))
        if not n_rows:
            return state or no_rows()
        gaussian, extra = with_enough_prior(self._update, gaussian, start.extra, batch)
        return State(backend, start.columns, gaussian, extra)

    def _decay(self, state: State, X: Any, factor: float) -> State:
        if X is not None:
            factor **= self._checked_predictive(state.backend, X).width
        gaussian = decay_gaussian(state.posterior, factor)
        return State(state.backend, state.columns, gaussian, self._decay_extra(state.extra, factor))

    def _decay_extra(self, extra: Any, factor: float) -> Any:
        return extra

    def _export_posterior(self, posterior: Gaussian) -> dict[str, Any]:
        return export_gaussian(posterior)

    def _restore_posterior(self, saved: dict[str, Any], backend: Backend) -> Gaussian:
        return restore_gaussian(saved, self.solver, backend)
