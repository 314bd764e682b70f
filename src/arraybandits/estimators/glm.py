"""Logistic and Poisson regression."""

from typing import Any, Self

from arraybandits.backend.precision import Prior
from arraybandits.backend.protocols import Array
from arraybandits.estimators import answers
from arraybandits.estimators.batches import Batches, StreamPool
from arraybandits.estimators.linear import LinearModel
from arraybandits.estimators.state import State
from arraybandits.inference.approximator import PosteriorApproximator, update_explicitly
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.forgetting import ForgettingRule
from arraybandits.inference.laplace import LaplaceApproximator
from arraybandits.inference.links import LinkFunction, likelihood_of
from arraybandits.inference.predictive import Response
from arraybandits.inference.searching import NewtonApproximator
from arraybandits.inputs.parameters import count
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.prior import diagonal_prior

_DEFAULT_APPROXIMATOR = LaplaceApproximator()


class BayesianGLM(LinearModel):
    """A generalised linear model with a Gaussian approximation to its posterior.

    Parameters
    ----------
    alpha : float or vector
        The prior precision of each weight.
    link : "logit" or "log"
        Logistic regression, for targets in [0, 1], or Poisson regression, for counts and rates.
    prior_mean : float or vector
        The prior mean of the weights.
    fit_intercept : bool
        Add an intercept, with a weak prior of its own.
    learning_rate : float in (0, 1]
        The default rate of :meth:`decay`.
    forgetting : forgetting rule, optional
        Applied as part of each update.
    approximator : PosteriorApproximator, optional
        How each update is approximated; ``LaplaceApproximator()`` by default.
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
    >>> model = BayesianGLM(link="log").fit([[1]] * 10, [50] * 10)
    >>> model.predict([[1]]).round(4)
    array([49.6096])
    """

    _per_row = "offset"

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        link: LinkFunction = "logit",
        prior_mean: Any = 0.0,
        fit_intercept: bool = False,
        learning_rate: float = 1.0,
        forgetting: ForgettingRule | None = None,
        approximator: PosteriorApproximator | None = None,
        sparse: bool = False,
        solver: str = "auto",
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.link = link
        self.approximator = approximator
        self.prior_mean = prior_mean
        self.fit_intercept = fit_intercept
        self._set_linear_options(learning_rate, forgetting, sparse, solver, dtype, random_state)

    @property
    def approximator_(self) -> PosteriorApproximator:
        """The approximator in use."""
        self._fitted()
        return self.approximator or _DEFAULT_APPROXIMATOR

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Forget all earlier data, and learn from these rows.

        A weight counts a row that many times. ``offset`` is added to each row's linear predictor,
        here and in the other methods; for counts it is the logarithm of the exposure.
        """
        return self._fit(False, X, y, sample_weight, offset)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Update the posterior with more rows: all of them or, on an error, none."""
        return self._fit(True, X, y, sample_weight, offset)

    def predict(self, X: Any, return_std: bool = False, *, offset: Any = None) -> Array:
        """The response at the posterior mean of the weights, of shape ``(n_rows,)``."""
        return self._read(X, answers.prediction(return_std), 0, offset)

    def predict_interval(
        self, X: Any, level: float = 0.95, *, offset: Any = None
    ) -> tuple[Array, Array]:
        """The central posterior interval of each row's mean response, as ``(lower, upper)``."""
        bounds: tuple[Array, Array] = self._read(X, answers.interval(level), 0, offset)
        return bounds

    def sample(self, X: Any, size: int = 1, *, offset: Any = None) -> Array:
        """Draw the mean response jointly over the rows, in shape ``(size, n_rows)``."""
        return self._read(X, answers.jointly, count(size, "size"), offset)

    def sample_marginal(self, X: Any, size: int = 1, *, offset: Any = None) -> Array:
        """Draw as :meth:`sample` does, but independently for each row."""
        return self._read(X, answers.apart, count(size, "size"), offset)

    def _prior(self, n_features: int) -> tuple[Prior, Any]:
        # The weights mean nothing under another link, so it stays with them until the next fit.
        return diagonal_prior(n_features, self.prior_mean, self.alpha), (self.link,)

    def _intercept_precision(self) -> float:
        return 0.01  # A standard deviation of 10 spans any plausible log odds or log rate.

    def _update(self, gaussian: Gaussian, extra: Any, batch: Batch | Pool) -> tuple[Gaussian, Any]:
        approximator: Any = self.approximator or _DEFAULT_APPROXIMATOR
        if not isinstance(batch, Batch):
            return approximator._update_from_pool(gaussian, batch, likelihood_of(extra[0])), extra
        if self._is_built_in():  # Skip the public method, and its p × p matrices.
            return approximator._update(gaussian, batch, likelihood_of(extra[0])), extra
        return update_explicitly(approximator, gaussian, batch, extra[0]), extra

    def _can_pool(self) -> bool:
        laplace = isinstance(self.approximator or _DEFAULT_APPROXIMATOR, LaplaceApproximator)
        return laplace and self._is_built_in() and super()._can_pool()

    def _is_built_in(self) -> bool:
        kind = type(self.approximator or _DEFAULT_APPROXIMATOR)
        return getattr(kind, "update_posterior", None) is NewtonApproximator.update_posterior

    def _learn_batches(self, batches: Batches) -> State:
        # The mode depends on all rows at once, so each Newton step is a pass over them.
        if not self._can_pool():
            raise ValueError(
                "fit_batches takes a plain BayesianGLM with a LaplaceApproximator and no "
                "forgetting; call partial_fit for each batch instead"
            )
        if not batches.is_repeatable:
            raise ValueError("a BayesianGLM reads its batches several times; an iterator runs out")

        def read(state: State | None, X: Any, y: Any, weights: Any) -> tuple[State, Batch]:
            with (backend := state.backend if state else self._backend_for(X)).scope():
                state, gaussian, batch = self._read_batch(state, backend, X, y, weights)
            return state._replace(posterior=gaussian), batch

        pool = StreamPool(batches, read)
        start: State = pool.start
        with start.backend.scope():
            gaussian, extra = self._update(start.posterior, start.extra, pool)
        return start._replace(posterior=gaussian, extra=extra)

    def _response(self, extra: Any) -> Response:
        return Response(likelihood_of(extra[0]))

    def _meaning(self, state: State | None) -> dict[str, Any]:
        return super()._meaning(state) | {"link": state.extra[0] if state else self.link}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        tags.regressor_tags.poor_score = True  # On targets that are linear in X.
        return tags
