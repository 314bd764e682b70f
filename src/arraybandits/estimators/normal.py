"""Linear regression with known noise."""

from typing import Any

from arraybandits.backend.precision import Prior
from arraybandits.estimators.linear import LinearModel
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.conjugate import condition
from arraybandits.inference.forgetting import ForgettingRule
from arraybandits.inputs.parameters import positive
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.prior import diagonal_prior


class NormalRegressor(LinearModel):
    """Bayesian linear regression with known noise precision.

    Parameters
    ----------
    alpha : float or vector
        The prior precision of each weight.
    beta : float
        The precision of the noise: one over its variance.
    prior_mean : float or vector
        The prior mean of the weights.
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
    >>> model = NormalRegressor().fit([[1, 2], [3, 4], [5, 7]], [1, 2, 3])
    >>> model.cov_inv_
    array([[36., 49.],
           [49., 70.]])
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        beta: float = 1.0,
        *,
        prior_mean: Any = 0.0,
        fit_intercept: bool = False,
        learning_rate: float = 1.0,
        forgetting: ForgettingRule | None = None,
        sparse: bool = False,
        solver: str = "auto",
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.prior_mean = prior_mean
        self.fit_intercept = fit_intercept
        self._set_linear_options(learning_rate, forgetting, sparse, solver, dtype, random_state)

    def _prior(self, n_features: int) -> tuple[Prior, Any]:
        positive(self.beta, "beta")
        return diagonal_prior(n_features, self.prior_mean, self.alpha), None

    def _intercept_precision(self) -> float:
        # A standard deviation of 10,000 times the noise's.
        return 1e-8 * positive(self.beta, "beta")

    def _noise_precision(self) -> float | None:
        return None if self.forgetting else positive(self.beta, "beta")

    def _update(self, gaussian: Gaussian, extra: Any, batch: Batch | Pool) -> tuple[Gaussian, Any]:
        return condition(gaussian, batch, positive(self.beta, "beta")).gaussian, None
