"""A rate of events for each group."""

from collections.abc import Mapping
from typing import Any, Self

from arraybandits.backend.protocols import Array
from arraybandits.estimators import answers
from arraybandits.estimators.grouped import GroupedModel
from arraybandits.estimators.reading import Regressor
from arraybandits.estimators.state import State
from arraybandits.inference.forgetting import UniformRule
from arraybandits.inputs.keys import Keys
from arraybandits.inputs.parameters import count, positive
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
        The default rate of :meth:`decay`.
    forgetting : forgetting rule, optional
        Applied as part of each update.
    dtype : float64 or float32
        The type in which the posterior is kept.
    random_state : None, int, or a NumPy or torch generator
        The source of the draws.

    Examples
    --------
    >>> GammaRegressor(1, 1).fit([["shop"]] * 3, [2, 5, 4]).coef_["shop"]
    array([12.,  4.])
    """

    _family, _per_row = Gamma, "exposure"

    def __init__(
        self,
        alpha: float,
        beta: float,
        *,
        learning_rate: float = 1.0,
        forgetting: UniformRule | None = None,
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self._set_options(learning_rate, forgetting, dtype, random_state)

    @property
    def coef_(self) -> Mapping[Any, Array]:
        """Each group's shape and rate, by key."""
        return self._groups()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> Self:
        """Forget all earlier data, and learn from these rows.

        A weight counts a row that many times. ``exposure`` is the length of the period in which
        each count was seen, or for which it is predicted or drawn; one by default.
        """
        return self._fit(False, X, y, sample_weight, exposure)

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None
    ) -> Self:
        """Update the posterior with more rows: all of them or, on an error, none."""
        return self._fit(True, X, y, sample_weight, exposure)

    def predict(self, X: Any, return_std: bool = False, *, exposure: Any = None) -> Array:
        """The posterior mean of each row's rate, times its exposure."""
        return self._read(X, answers.prediction(return_std), 0, exposure)

    def predict_interval(
        self, X: Any, level: float = 0.95, *, exposure: Any = None
    ) -> tuple[Array, Array]:
        """The central posterior interval of each row's mean response, as ``(lower, upper)``."""
        bounds: tuple[Array, Array] = self._read(X, answers.interval(level), 0, exposure)
        return bounds

    def sample(self, X: Any, size: int = 1, *, exposure: Any = None) -> Array:
        """Draw the mean response jointly over the rows, in shape ``(size, n_rows)``."""
        return self._read(X, answers.jointly, count(size, "size"), exposure)

    def sample_marginal(self, X: Any, size: int = 1, *, exposure: Any = None) -> Array:
        """Draw as :meth:`sample` does, but independently for each row."""
        return self._read(X, answers.apart, count(size, "size"), exposure)

    def _prior(self) -> tuple[list[float], Any]:
        return [positive(self.alpha, "alpha"), positive(self.beta, "beta")], ()

    def _statistics(
        self, state: State, keys: Keys, y: Any, weights: Array, exposure: Array | None
    ) -> Array:
        backend = state.backend
        counts = as_vector(y, len(keys.positions), backend, "y")
        check_non_negative(counts, backend, "y")
        if exposure is not None and backend.largest(counts * backend.cast(exposure == 0.0)) > 0:
            raise ValueError("a row has a positive count, but an exposure of zero")
        groups, n_groups = backend.indices(keys.positions), len(keys.distinct)
        totals = backend.zeros(n_groups, 2)
        totals[:, 0] = backend.scatter_add(groups, weights * counts, n_groups)
        totals[:, 1] = backend.scatter_add(
            groups, weights if exposure is None else weights * exposure, n_groups
        )
        return totals

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        tags.regressor_tags.poor_score = True  # It looks at one column only.
        return tags
