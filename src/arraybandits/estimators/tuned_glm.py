"""Logistic and Poisson regression that tune their prior."""

from typing import Any

import numpy as np

from arraybandits.backend.precision import Prior
from arraybandits.estimators.glm import BayesianGLM
from arraybandits.estimators.linear import LinearModel
from arraybandits.estimators.state import State
from arraybandits.estimators.tuned_linear import TunedLinearModel, tally_of
from arraybandits.inference.approximator import PosteriorApproximator
from arraybandits.inference.evidence import Tally, log_evidence
from arraybandits.inference.forgetting import UniformRule
from arraybandits.inference.links import LinkFunction, likelihood_of
from arraybandits.posteriors.gaussian import Gaussian


class EmpiricalBayesGLM(TunedLinearModel, BayesianGLM):
    """A :class:`BayesianGLM` that moves ``alpha`` towards the maximum of the Laplace evidence.

    ``fit`` tunes it until it settles, and ``partial_fit`` keeps tuning now and then, treating
    earlier rows by their Gaussian approximation. While all targets are equal, nothing is tuned.
    The parameters are those of :class:`BayesianGLM` and :class:`EmpiricalBayesNormalRegressor`.
    """

    _tunes_noise = False

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        link: LinkFunction = "logit",
        hyperprior_strength: float = 0.1,
        n_eb_iter: int = 100,
        eb_tol: float = 1e-4,
        prior_mean: Any = 0.0,
        fit_intercept: bool = False,
        approximator: PosteriorApproximator | None = None,
        learning_rate: float = 1.0,
        forgetting: UniformRule | None = None,
        sparse: bool = False,
        solver: str = "auto",
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.link = link
        self.hyperprior_strength = hyperprior_strength
        self.n_eb_iter = n_eb_iter
        self.eb_tol = eb_tol
        self.prior_mean = prior_mean
        self.fit_intercept = fit_intercept
        self.approximator = approximator
        self._set_linear_options(learning_rate, forgetting, sparse, solver, dtype, random_state)

    @property
    def log_evidence_(self) -> float:
        """The Laplace approximation to the log marginal likelihood of all the data so far."""
        with self._lock, (state := self._fitted()).backend.scope():
            return log_evidence(state.posterior, tally_of(state.extra))

    def _prior(self, n_features: int) -> tuple[Prior, Any]:
        return super()._prior(n_features)[0], (self.link, *Tally())

    def _update(self, gaussian: Gaussian, extra: Any, batch: Any) -> tuple[Gaussian, Any]:
        backend, updated = gaussian.backend, super()._update(gaussian, extra, batch)[0]
        # A user's approximator may have numbered the coordinates anew.
        before, after = gaussian, updated
        if updated.base.size != gaussian.base.size or not self._is_built_in():
            before, after = gaussian.complete(), updated.complete()
            mean = before.base.from_features(after.coefficients())
        else:
            mean = after.mean
        eta, step = batch.rows @ mean[: gaussian.base.size], mean - before.mean
        eta = backend.to_numpy(eta if batch.offset is None else eta + batch.offset)
        weights = np.ones(len(eta)) if batch.weights is None else backend.to_numpy(batch.weights)
        deviances = likelihood_of(extra[0]).deviance(
            eta.astype(float), backend.to_numpy(batch.targets)
        )
        misfit = float((weights * deviances).sum(where=weights > 0)) + backend.dot(
            before.times(step), step
        )
        return updated, self._tallied(extra, batch, backend, misfit, float(weights.sum()))

    def _tuned_after_fit(self, state: State, *data: Any) -> State:
        # The curvature depends on the mode, so each tuning is followed by a fresh fit.
        backend, layout = state.backend, state.posterior.base.layout
        for _ in range(self.n_eb_iter):
            tuned = self._tuned(state, 3)
            before, after = (tally_of(each.extra) for each in (state, tuned))
            if abs(after.log_alpha - before.log_alpha) <= self.eb_tol:
                break
            prior = Gaussian.of_prior(layout.start(tuned.posterior.base.prior, backend))
            tally = Tally(log_alpha=after.log_alpha, n_tuned=after.n_rows)
            start = State(backend, state.columns, prior, (state.extra[0], *tally))
            state = LinearModel._learn(self, start, backend, *data)
        return state
