"""Linear regression that tunes its prior and its noise."""

import math
from typing import Any

from arraybandits.backend.precision import Prior
from arraybandits.estimators.batches import Batches
from arraybandits.estimators.normal import NormalRegressor
from arraybandits.estimators.state import State
from arraybandits.estimators.tuned_linear import TunedLinearModel, tally_of
from arraybandits.inference.conjugate import condition
from arraybandits.inference.evidence import Tally, log_evidence
from arraybandits.inference.forgetting import UniformRule
from arraybandits.posteriors.gaussian import Gaussian


class EmpiricalBayesNormalRegressor(TunedLinearModel, NormalRegressor):
    """A :class:`NormalRegressor` that moves ``alpha`` and ``beta`` to maximise the evidence.

    ``fit`` tunes them until they settle, and ``partial_fit`` keeps tuning now and then. While
    all targets are equal, nothing is tuned. Other parameters are those of the plain model.

    Parameters
    ----------
    alpha, beta : float
        Where tuning starts. An ``alpha`` for each feature is tuned by one common factor.
    hyperprior_strength : float
        The precision of a normal prior on their logarithms, about the start. It keeps them
        sane on little data; zero maximises the evidence alone.
    n_eb_iter : int
        The most rounds of tuning in ``fit``.
    eb_tol : float
        Stop when neither changes by more than this fraction.
    """

    _tunes_noise = True

    def __init__(
        self,
        alpha: Any = 1.0,
        beta: float = 1.0,
        *,
        hyperprior_strength: float = 0.1,
        n_eb_iter: int = 100,
        eb_tol: float = 1e-4,
        prior_mean: Any = 0.0,
        fit_intercept: bool = False,
        learning_rate: float = 1.0,
        forgetting: UniformRule | None = None,
        sparse: bool = False,
        solver: str = "auto",
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.hyperprior_strength = hyperprior_strength
        self.n_eb_iter = n_eb_iter
        self.eb_tol = eb_tol
        self.prior_mean = prior_mean
        self.fit_intercept = fit_intercept
        self._set_linear_options(learning_rate, forgetting, sparse, solver, dtype, random_state)

    @property
    def beta_(self) -> float:
        """The tuned noise precision."""
        return _beta(self._fitted().extra)

    @property
    def log_evidence_(self) -> float:
        """The log marginal likelihood of all the data so far, at ``alpha_`` and ``beta_``."""
        with self._lock, (state := self._fitted()).backend.scope():
            tally = tally_of(state.extra)
            constant = tally.weight / 2 * math.log(_beta(state.extra) / math.tau)
            return log_evidence(state.posterior, tally) + constant

    def _prior(self, n_features: int) -> tuple[Prior, Any]:
        return super()._prior(n_features)[0], (float(self.beta), *Tally())

    def _update(self, gaussian: Gaussian, extra: Any, batch: Any) -> tuple[Gaussian, Any]:
        gaussian, misfit, weight = condition(gaussian, batch, _beta(extra), with_misfit=True)
        return gaussian, self._tallied(extra, batch, gaussian.backend, misfit, weight)

    def _tuned_after_fit(self, state: State, *data: Any) -> State:
        return self._tuned(state, self.n_eb_iter)

    def _learn_batches(self, batches: Batches) -> State:
        state = super()._learn_batches(batches)
        with state.backend.scope():
            return self._tuned_after_fit(state)


def _beta(extra: Any) -> float:
    return float(extra[0] * math.exp(tally_of(extra).log_beta))
