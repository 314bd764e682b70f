"""A rate of events for each group."""

from collections.abc import Mapping
from typing import Any

from arraybandits.backend.protocols import Array
from arraybandits.estimators.base import Regressor, State
from arraybandits.estimators.grouped import GroupedModel
from arraybandits.inputs.keys import Keys
from arraybandits.inputs.parameters import positive
from arraybandits.inputs.targets import as_vector, check_non_negative
from arraybandits.posteriors.marginals import Gamma


class GammaRegressor(Regressor, GroupedModel):
    """A gamma posterior over a Poisson rate, for each value of the first column of X.

    ``sample`` and ``sample_marginal`` draw rates, in shape ``(size, n_rows)``.

    Parameters
    ----------
    alpha, beta : float
        The shape and rate of the prior: as if ``alpha`` events had been seen in ``beta`` periods.
    learning_rate : float in (0, 1]
        The default rate of :meth:`decay`. Fitting never discounts.
    dtype : float64 or float32
        The type in which the posterior is kept.
    random_state : None, int, or a NumPy or torch generator
        The source of the draws.

    Examples
    --------
    >>> GammaRegressor(1, 1).fit([["shop"]] * 3, [2, 5, 4]).coef_["shop"]
    array([12.,  4.])
    """

    _family = Gamma

    def __init__(
        self,
        alpha: float,
        beta: float,
        *,
        learning_rate: float = 1.0,
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.learning_rate = learning_rate
        self.dtype = dtype
        self.random_state = random_state

    @property
    def coef_(self) -> Mapping[Any, Array]:
        """Each group's shape and rate, by key."""
        return self._groups()

    def _prior(self) -> tuple[list[float], None]:
        return [positive(self.alpha, "alpha"), positive(self.beta, "beta")], None

    def _statistics(self, state: State, keys: Keys, y: Any, weights: Array) -> Array:
        backend = state.backend
        counts = as_vector(y, len(keys.positions), backend, "y")
        check_non_negative(counts, backend, "y")
        groups, n_groups = backend.indices(keys.positions), len(keys.distinct)
        totals = backend.zeros(n_groups, 2)
        totals[:, 0] = backend.scatter_add(groups, weights * counts, n_groups)
        totals[:, 1] = backend.scatter_add(groups, weights, n_groups)
        return totals

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        tags.regressor_tags.poor_score = True  # It looks at one column only.
        return tags
