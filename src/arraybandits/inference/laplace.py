"""The Laplace approximation: a Gaussian at the posterior's mode, with the curvature there."""

from dataclasses import dataclass

from arraybandits.backend.protocols import Array
from arraybandits.inference.batch import Pool
from arraybandits.inference.links import Likelihood
from arraybandits.inference.newton import find_mode
from arraybandits.inference.pooled import PooledSpace
from arraybandits.inference.searching import NewtonApproximator
from arraybandits.inference.spaces import (
    AnySpace,
)
from arraybandits.posteriors.gaussian import Gaussian


@dataclass(frozen=True)
class LaplaceApproximator(NewtonApproximator):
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

    line_search: bool = True

    def _search(self, space: AnySpace, likelihood: Likelihood) -> Array:
        return find_mode(space, likelihood, self.n_iter, self.tol, self.line_search)

    def _may_take_any_path(self) -> bool:
        return self.n_iter is None and self.line_search

    def _update_from_pool(
        self, gaussian: Gaussian, pool: Pool, family: type[Likelihood]
    ) -> Gaussian:
        space = PooledSpace(gaussian, pool, family)
        return space.posterior(find_mode(space, space, self.n_iter, self.tol, self.line_search))
