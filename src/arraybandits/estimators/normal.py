"""Linear regression with known noise."""

from typing import Any

from arraybandits.backend.precision import Prior
from arraybandits.estimators.linear import LinearModel
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.conjugate import condition
from arraybandits.inputs.parameters import positive
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.prior import gaussian_prior


class NormalRegressor(LinearModel):
    """Bayesian linear regression with known noise precision.

    Parameters
    ----------
    alpha : float
        The prior precision of each weight.
    beta : float
        The precision of the noise: one over its variance.
    learning_rate : float in (0, 1]
        The default rate of :meth:`decay`. Fitting never discounts.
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
        alpha: float = 1.0,
        beta: float = 1.0,
        *,
        learning_rate: float = 1.0,
        sparse: bool = False,
        solver: str = "auto",
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.learning_rate = learning_rate
        self.sparse = sparse
        self.solver = solver
        self.dtype = dtype
        self.random_state = random_state

    def _prior(self, n_features: int) -> tuple[Prior, None]:
        positive(self.beta, "beta")
        return gaussian_prior(n_features, 0.0, positive(self.alpha, "alpha"), "", "alpha"), None

    def _update(
        self, gaussian: Gaussian, extra: None, batch: Batch | Pool
    ) -> tuple[Gaussian, None]:
        return condition(gaussian, batch, positive(self.beta, "beta")).gaussian, None
