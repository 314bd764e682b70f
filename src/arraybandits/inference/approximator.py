"""The strategy by which a generalised linear model approximates its posterior."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from arraybandits.backend.protocols import Array
from arraybandits.inference.batch import Batch
from arraybandits.inference.links import LinkFunction, likelihood_of
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.prior import gaussian_prior


class GaussianPosterior(NamedTuple):
    """The mean and the precision matrix of a Gaussian over the weights."""

    mean: Array
    precision: Any


@runtime_checkable
class PosteriorApproximator(Protocol):
    """What ``BayesianGLM(approximator=...)`` needs of a strategy."""

    def update_posterior(
        self,
        X: Array,
        y: Array,
        prior_mean: Array,
        prior_precision: Any,
        link: LinkFunction,
        sample_weight: Array | None,
    ) -> GaussianPosterior:
        """Approximate a Gaussian prior times the likelihood of the rows by a new Gaussian.

        The arguments have been checked, are copies, and are arrays of the model's backend.
        Any pair of a mean and a positive definite precision may be returned. If the user
        gives an ``offset``, it comes as one more argument, by keyword.
        """


def update_explicitly(
    approximator: PosteriorApproximator, gaussian: Gaussian, batch: Batch, link: LinkFunction
) -> Gaussian:
    """Hand a user's strategy the posterior as arrays, and check and factor what it returns."""
    if isinstance(approximator, type) or not isinstance(approximator, PosteriorApproximator):
        raise ValueError(f"approximator must be an object with update_posterior: {approximator!r}")
    backend, base = gaussian.backend, gaussian.base
    batch.likelihood(likelihood_of(link), base)
    mean, precision = approximator.update_posterior(
        base.design(batch.rows),
        batch.targets * 1.0,
        gaussian.coefficients(),
        gaussian.precision_matrix(),
        link,
        None if batch.weights is None else batch.weights * 1.0,
        **({} if batch.offset is None else {"offset": batch.offset * 1.0}),
    )
    names = "the approximator's mean", "the approximator's precision"
    checked = gaussian_prior(base.prior.n_features, mean, precision, *names)
    if checked.precision.ndim != 2:
        raise ValueError(f"{names[1]} must be a matrix")
    return Gaussian(*base.layout.explicit(checked, base.prior, gaussian.prior_share, backend))
