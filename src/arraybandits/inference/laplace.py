"""The Laplace approximation: a Gaussian at the posterior's mode, with the curvature there."""

from dataclasses import dataclass
from typing import Any

from scipy.sparse import issparse

from arraybandits.backend.protocols import Array
from arraybandits.backend.registry import backend_of
from arraybandits.errors import ConvergenceError, badly_scaled
from arraybandits.inference.approximator import GaussianPosterior
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.links import Likelihood, LinkFunction, Scalars, likelihood_of
from arraybandits.inference.newton import find_mode
from arraybandits.inference.pooled import PooledSpace
from arraybandits.inference.spaces import PreconditionedSpace, RowSpace, ScalarSpace, WeightSpace
from arraybandits.inputs import parameters
from arraybandits.inputs.arrays import on_host
from arraybandits.inputs.targets import as_vector, as_weights
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.layouts import layout_for
from arraybandits.posteriors.prior import gaussian_prior


@dataclass(frozen=True)
class LaplaceApproximator:
    """Find the posterior mode by Newton's method, and take the curvature there.

    Parameters
    ----------
    n_iter : int or None
        The most Newton steps in one update. An update that runs out of steps keeps the
        curvature of its last one. None iterates until the mode is reached, and raises
        :class:`ConvergenceError` if it cannot be.
    tol : float
        Stop when the Newton decrement is below this. The decrement is the distance to the
        mode in posterior standard deviations, so it does not depend on the features' units.
    line_search : bool
        Shorten steps that overshoot. Without it, this is plain iteratively reweighted
        least squares.
    """

    n_iter: int | None = None
    tol: float = 1e-6
    line_search: bool = True

    def __post_init__(self) -> None:
        if self.n_iter is not None:
            parameters.count(self.n_iter, "n_iter")
        parameters.non_negative(self.tol, "tol")

    def update_posterior(
        self,
        X: Array,
        y: Array,
        prior_mean: Array,
        prior_precision: Any,
        link: LinkFunction,
        sample_weight: Array | None = None,
    ) -> GaussianPosterior:
        """One update on explicit arrays, for strategies that build on this one."""
        backend, layout = (
            backend_of(prior_mean, "float64"),
            layout_for(issparse(on_host(prior_precision))),
        )
        with backend.scope():
            design = layout.read(X, backend)
            n_rows, width = design.shape
            prior = gaussian_prior(
                width, prior_mean, prior_precision, "prior_mean", "prior_precision"
            )
            gaussian, rows = Gaussian.of_prior(layout.start(prior, backend)).admit(design)
            weights = as_weights(sample_weight, n_rows, backend)
            batch = Batch(rows, as_vector(y, n_rows, backend, "y"), weights)
            gaussian = self._update(gaussian, batch, likelihood_of(link))
            return GaussianPosterior(gaussian.coefficients(), gaussian.precision_matrix())

    def _update(self, gaussian: Gaussian, batch: Batch, family: type[Likelihood]) -> Gaussian:
        """Search in the smallest space that keeps the result accurate."""
        backend, n_rows = gaussian.backend, batch.rows.shape[0]
        if n_rows == 1 and (row := gaussian.inspect(*batch)).is_valid(backend):
            scalar = family(Scalars, row.target, row.weight, row.target, row.target)
            if posterior := self._attempt(ScalarSpace(gaussian, row), scalar):
                return posterior
        likelihood = batch.likelihood(family, gaussian.base)
        if gaussian.has_room_for(n_rows):
            if n_rows > 1 and (
                posterior := self._attempt(RowSpace(gaussian, batch.rows), likelihood)
            ):
                return posterior
            if gaussian.base.is_wide:
                raise badly_scaled(backend.to_numpy(backend.row_norms(batch.rows.T)) ** 2)
        # A capped or undamped search is defined by its steps, so these must be Newton's own.
        any_path = self.n_iter is None and self.line_search and PreconditionedSpace.pays(batch.rows)
        space = (PreconditionedSpace if any_path else WeightSpace)(gaussian, batch.rows)
        return space.posterior(self._search(space, likelihood))

    def _update_from_pool(
        self, gaussian: Gaussian, pool: Pool, family: type[Likelihood]
    ) -> Gaussian:
        space = PooledSpace(gaussian, pool, family)
        return space.posterior(find_mode(space, space, self.n_iter, self.tol, self.line_search))

    def _attempt(self, space: ScalarSpace | RowSpace, likelihood: Likelihood) -> Gaussian | None:
        try:
            return space.posterior(self._search(space, likelihood))
        except ConvergenceError:
            return None

    def _search(self, space: ScalarSpace | RowSpace | WeightSpace, likelihood: Likelihood) -> Array:
        return find_mode(space, likelihood, self.n_iter, self.tol, self.line_search)
