"""Logistic and Poisson regression."""

from collections.abc import Hashable
from typing import Any

from arraybandits.backend.precision import Prior
from arraybandits.estimators.base import State
from arraybandits.estimators.batches import Batches, StreamPool
from arraybandits.estimators.linear import LinearModel
from arraybandits.inference.approximator import PosteriorApproximator, update_explicitly
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.laplace import LaplaceApproximator
from arraybandits.inference.links import LinkFunction, likelihood_of
from arraybandits.inference.predictive import Response
from arraybandits.inputs.parameters import positive
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.prior import gaussian_prior

_DEFAULT_APPROXIMATOR = LaplaceApproximator()


class BayesianGLM(LinearModel):
    """A generalised linear model with a Gaussian approximation to its posterior.

    Parameters
    ----------
    alpha : float
        The prior precision of each weight.
    link : "logit" or "log"
        Logistic regression, for targets in [0, 1], or Poisson regression, for counts and rates.
    learning_rate : float in (0, 1]
        The default rate of :meth:`decay`. Fitting never discounts.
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

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        link: LinkFunction = "logit",
        learning_rate: float = 1.0,
        approximator: PosteriorApproximator | None = None,
        sparse: bool = False,
        solver: str = "auto",
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.link = link
        self.learning_rate = learning_rate
        self.approximator = approximator
        self.sparse = sparse
        self.solver = solver
        self.dtype = dtype
        self.random_state = random_state

    @property
    def approximator_(self) -> PosteriorApproximator:
        """The approximator in use."""
        self._fitted()
        return self.approximator or _DEFAULT_APPROXIMATOR

    def _prior(self, n_features: int) -> tuple[Prior, LinkFunction]:
        # The weights mean nothing under another link, so it stays with them until the next fit.
        alpha = positive(self.alpha, "alpha")
        return gaussian_prior(n_features, 0.0, alpha, "", "alpha"), self.link

    def _update(self, gaussian: Gaussian, extra: Any, batch: Batch | Pool) -> tuple[Gaussian, Any]:
        approximator: Any = self.approximator or _DEFAULT_APPROXIMATOR
        if not isinstance(batch, Batch):
            return approximator._update_from_pool(gaussian, batch, likelihood_of(extra)), extra
        if _is_built_in(approximator):  # Skip the public method, and its p × p matrices.
            return approximator._update(gaussian, batch, likelihood_of(extra)), extra
        return update_explicitly(approximator, gaussian, batch, extra), extra

    def _can_pool(self) -> bool:
        return _is_built_in(self.approximator or _DEFAULT_APPROXIMATOR)

    def _learn_batches(self, batches: Batches) -> State:
        # The mode depends on all rows at once, so each Newton step is a pass over them.
        if not self._can_pool():
            raise ValueError(f"fit_batches needs a LaplaceApproximator, not {self.approximator!r}")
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
        return Response(likelihood_of(extra))

    def _kind(self) -> Hashable:
        return super()._kind(), self._state.extra if self._state else self.link

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        tags.regressor_tags.poor_score = True  # On targets that are linear in X.
        return tags


def _is_built_in(approximator: object) -> bool:
    return (
        getattr(type(approximator), "update_posterior", None)
        is LaplaceApproximator.update_posterior
    )
