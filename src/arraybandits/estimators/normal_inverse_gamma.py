"""Linear regression with unknown noise."""

from typing import Any, TypeAlias

import numpy as np
from scipy.signal import lfilter

from arraybandits.backend.precision import Prior
from arraybandits.estimators.covariance import Covariance
from arraybandits.estimators.linear import LinearModel
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.conjugate import Update, condition
from arraybandits.inference.forgetting import ForgettingRule, UniformRule
from arraybandits.inference.predictive import Response
from arraybandits.inputs.parameters import dtype_name, positive
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.prior import gaussian_prior

#: The inverse gamma's a and b, and the prior's a, at which decay stops.
Noise: TypeAlias = tuple[float, float, float]


class NormalInverseGammaRegressor(LinearModel):
    """Bayesian linear regression that also learns the noise variance σ².

    The prior is σ² ~ InverseGamma(a, b) and w | σ² ~ N(mu, σ² lam⁻¹). Draws follow
    Student's t with ``2 * a_`` degrees of freedom.

    Parameters
    ----------
    mu : float or vector
        The prior mean of the weights.
    lam : float, vector or matrix
        Their prior precision, relative to the noise's. A vector is its diagonal.
    a, b : float
        The shape and scale of the prior of σ².
    fit_intercept : bool
        Add an intercept, with a weak prior of its own.
    learning_rate : float in (0, 1]
        The default rate of :meth:`decay`.
    forgetting : forgetting rule, optional
        Applied as part of each update.
    sparse : bool
        Keep a sparse precision, over only the columns that rows have used.
    solver : "auto", "cholmod", "superlu" or "elimination"
        What factors a sparse precision.
    dtype : float64 or float32
        The type in which the posterior is kept.
    random_state : None, int, or a NumPy or torch generator
        The source of the draws.

    Examples
    --------
    >>> model = NormalInverseGammaRegressor(a=1, b=1).fit([[1]] * 4, [-1, 0, 1, 2])
    >>> model.a_, round(model.b_, 9)
    (3.0, 3.6)
    """

    def __init__(
        self,
        mu: Any = 0.0,
        lam: Any = 1.0,
        a: float = 0.1,
        b: float = 0.1,
        *,
        fit_intercept: bool = False,
        learning_rate: float = 1.0,
        forgetting: ForgettingRule | None = None,
        sparse: bool = False,
        solver: str = "auto",
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.mu = mu
        self.lam = lam
        self.a = a
        self.b = b
        self.fit_intercept = fit_intercept
        self._set_linear_options(learning_rate, forgetting, sparse, solver, dtype, random_state)

    @property
    def a_(self) -> float:
        """The shape of the posterior of σ²."""
        return float(self._fitted().extra[0])

    @property
    def b_(self) -> float:
        """The scale of the posterior of σ²."""
        return float(self._fitted().extra[1])

    @property
    def shape_(self) -> Covariance:
        """The shape matrix of the weights' multivariate t: ``b_ / a_`` times ``cov_``."""
        with (state := self._fitted()).backend.scope():
            return Covariance(state.posterior.scaled(state.extra[0] / state.extra[1]))

    def _prior(self, n_features: int) -> tuple[Prior, Noise]:
        a, b = positive(self.a, "a"), positive(self.b, "b")
        return gaussian_prior(n_features, self.mu, self.lam, "mu", "lam"), (a, b, a)

    def _intercept_precision(self) -> float:
        # Its penalty counts as noise, so it must be negligible for any target that the type holds.
        return 1e-16 if dtype_name(self.dtype) == "float64" else 1e-8

    def _update(
        self, gaussian: Gaussian, extra: Noise, batch: Batch | Pool
    ) -> tuple[Gaussian, Noise]:
        update = condition(gaussian, batch, 1.0, with_misfit=True)
        return update.gaussian, self._extra_after(extra, update)

    def _noise_precision(self) -> float | None:
        return None if self.forgetting else 1.0

    def _extra_after(self, extra: Noise, update: Update) -> Noise:
        a, b, prior_a = extra
        return a + update.total_weight / 2, b + update.misfit / 2, prior_a

    def _decay_extra(self, extra: Noise, factor: float) -> Noise:
        a, b, prior_a = extra
        factor = max(factor, prior_a / a)
        # Constant targets never renew b, and it must not reach zero.
        return max(a * factor, prior_a), max(b * factor, 1e-200), prior_a

    def _discount_extra(self, extra: Noise, factor: float) -> Noise:
        return extra[0] * factor, max(extra[1] * factor, 1e-200), extra[2]

    def _learn_in_steps(
        self, rule: UniformRule, gaussian: Gaussian, extra: Noise, batch: Batch
    ) -> tuple[Gaussian, Any]:
        n_rows, (a, _, prior_a) = batch.rows.shape[0], self._decay_extra(extra, rule.rate)
        if n_rows > 1:
            weights = (
                np.ones(n_rows)
                if batch.weights is None
                else gaussian.backend.to_numpy(batch.weights)
            )
            before_rows = lfilter(
                [rule.rate], [1, -rule.rate], weights[:-1] / 2, zi=[a * rule.rate]
            )[0]
            if before_rows.min() < prior_a:
                # Where a meets its floor, b decays less than Λ does, which no weights can express.
                for row in range(n_rows):
                    gaussian, extra = super()._learn_in_steps(
                        rule, gaussian, extra, batch.part(slice(row, row + 1))
                    )
                return gaussian, extra
        return super()._learn_in_steps(rule, gaussian, extra, batch)

    def _merge_extra(self, extras: list[Noise], shared: Noise, distance: float) -> Noise:
        a, b, prior_a = shared
        a += sum(extra[0] - shared[0] for extra in extras)
        b += sum(extra[1] - shared[1] for extra in extras) + distance / 2
        return a, max(b, shared[1]), prior_a

    def _response(self, extra: Noise) -> Response:
        a, b, _ = extra
        return Response(None, (b / a) ** 0.5, a)
