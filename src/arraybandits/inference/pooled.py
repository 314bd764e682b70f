"""Newton's method over a pool of rows.

Each step is one pass that sums a gradient and a Hessian, so memory and traffic are O(p²).
"""

from typing import Any, NamedTuple

from arraybandits.backend.protocols import Array
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.links import Likelihood
from arraybandits.inference.newton import SAFE_MOVE
from arraybandits.posteriors.gaussian import Gaussian


class _Pass(NamedTuple):
    position: Array
    slope: Array
    gram: Any
    reaches_ceiling: bool


class PooledSpace:
    """Both the space and the likelihood of ``find_mode``.

    No pass may keep its predictors, so ``eta`` is instead each weight's offset from the prior
    mean, in units where it bounds that weight's effect on any predictor.
    """

    is_newton = True

    def __init__(self, gaussian: Gaussian, pool: Pool, family: type[Likelihood]) -> None:
        self.ops, self._prior, self._pool, self._family = gaussian.backend, gaussian, pool, family
        self._unit = pool.extent + self.ops.cast(pool.extent == 0.0)
        self.eta = self._move = self.ops.zeros(gaussian.base.size)
        self.safe_move = SAFE_MOVE / max(gaussian.base.size, 1)
        self._lifts: int | None = None
        self._last: _Pass | None = None

    def derivatives(self, eta: Array) -> tuple[Array, Any]:
        # The line search has often just been here.
        if self._last is None or not bool(self.ops.xp.all(self._last.position == eta)):
            weights = self._prior.mean + eta / self._unit
            slope, gram, above = self._pool.total(lambda batch: self._measure(batch, weights))
            self._last = _Pass(eta, slope / self._unit, gram, above > 0)
        return self._last.slope, self._last.gram

    def _measure(self, batch: Batch, weights: Array) -> list[Any]:
        likelihood = batch.bound_to(self._family, self.ops, self._pool.low, self._pool.high)
        if self._lifts is not None:
            likelihood.tame(self._lifts)
        eta = batch.rows @ weights
        slope, curvature = likelihood.derivatives(eta)
        gram = self._prior.base.gram(batch.rows, curvature)
        return [slope @ batch.rows, gram, float(likelihood.untame(eta))]

    def tame(self, lifts: int = 0) -> None:
        self._lifts, self._last = lifts, None

    def untame(self, eta: Array) -> bool:
        if self._lifts is None or self._last is None or not self._last.reaches_ceiling:
            return False
        self.tame(self._lifts + 1)
        return True

    def direction(self, slope: Array, curvature: Any) -> tuple[Array, float, float]:
        gradient = slope * self._unit - self._prior.times(self.eta / self._unit)
        hessian = self._prior.refactored(gram=curvature)
        white = hessian.whiten(gradient)
        step = hessian.unwhiten(white)
        self._move = step * self._unit
        return self._move, self.ops.dot(white, white), self.ops.dot(step, self._prior.times(step))

    def advance(self, length: float) -> None:
        self.eta = self.eta + length * self._move

    def posterior(self, curvature: Any) -> Gaussian:
        mean = self._prior.mean + self.eta / self._unit
        return Gaussian(self._prior.refactored(gram=curvature), mean)
