"""The exact update of a Gaussian by rows with Gaussian noise."""

import math
from typing import Any, NamedTuple

from arraybandits.backend.precision import Rows
from arraybandits.backend.protocols import Array
from arraybandits.errors import badly_scaled
from arraybandits.inference.batch import Batch, Pool
from arraybandits.inference.row_space import Block
from arraybandits.posteriors.gaussian import Gaussian


class Update(NamedTuple):
    gaussian: Gaussian
    #: The squared error of the targets under the predictive distribution before the update.
    misfit: float
    total_weight: float


def condition(
    gaussian: Gaussian, batch: Batch | Pool, noise_precision: float, with_misfit: bool = False
) -> Update:
    """Take the cheapest route that keeps the result accurate. The misfit may cost a pass more."""
    if not isinstance(batch, Batch):
        return _pooled(gaussian, batch, noise_precision)
    n_rows = batch.rows.shape[0]
    small = gaussian.has_room_for(n_rows)
    if small and (update := (_row if n_rows == 1 else _block)(gaussian, batch, noise_precision)):
        return update
    batch.check(gaussian.base)
    if not (small and gaussian.base.is_wide):
        return _fold(gaussian, batch, noise_precision, with_misfit)
    if n_rows == 1:
        raise badly_scaled(gaussian.backend.to_numpy(batch.rows[0, :] ** 2))
    first = condition(gaussian, batch.part(slice(n_rows // 2)), noise_precision)
    second = condition(first.gaussian, batch.part(slice(n_rows // 2, n_rows)), noise_precision)
    return Update(
        second.gaussian, first.misfit + second.misfit, first.total_weight + second.total_weight
    )


def add_precision(gaussian: Gaussian, rows: Rows) -> Gaussian:
    """Add XᵀX to the precision, and leave the mean where it is."""
    batch = Batch(rows, rows @ gaussian.mean, None)
    return condition(gaussian, batch, 1.0).gaussian.centred_at(gaussian.mean)


def _row(gaussian: Gaussian, batch: Batch, noise_precision: float) -> Update | None:
    row = gaussian.inspect(batch.rows, batch.targets, batch.weights)
    curvature = row.weight * noise_precision
    if not (row.is_valid(gaussian.backend) and curvature * row.reach <= gaussian.headroom**2):
        return None
    residual = row.target - row.mean
    step = curvature * residual / (1.0 + curvature * row.variance)
    return Update(gaussian.with_row(row, curvature, step), step * residual, row.weight)


def _block(gaussian: Gaussian, batch: Batch, noise_precision: float) -> Update | None:
    backend, xp = gaussian.backend, gaussian.backend.xp
    block = Block(gaussian, batch.rows)
    weights = backend.ones(batch.rows.shape[0]) if batch.weights is None else batch.weights
    roots = (weights * noise_precision) ** 0.5  # NaN for a negative weight.
    lower, magnification = block.innovation(roots)
    factor = backend.factor(lower)
    surprise = factor.whiten(roots * (batch.targets - block.mean))
    magnification, largest, misfit, total_weight = backend.read(
        magnification, xp.max(abs(batch.targets) + weights), surprise @ surprise, xp.sum(weights)
    )
    if not (magnification <= gaussian.headroom and largest <= backend.largest_input):
        return None
    steps = roots * factor.unwhiten(surprise)
    updated = gaussian.with_block(batch.rows, block.root, roots, lower, steps)
    return Update(updated, misfit, total_weight)


def _fold(gaussian: Gaussian, batch: Batch, noise_precision: float, with_misfit: bool) -> Update:
    backend, (rows, targets, weights, _) = gaussian.backend, batch
    curvature = noise_precision if weights is None else weights * noise_precision
    base = gaussian.refactored([(rows, curvature)])
    # Solve for the change of the mean: residuals keep their digits when the targets are large.
    pulls = (targets - rows @ gaussian.mean) * curvature
    step = base.unwhiten(base.whiten(pulls @ rows))
    # The normal equations lose as many digits as the pivots did; refinement wins them back.
    for _ in range(0 if base.pivot > backend.eps**0.25 else 3):
        gradient = (pulls - (rows @ step) * curvature) @ rows - gaussian.times(step)
        step = step + base.unwhiten(base.whiten(gradient))
    mean = gaussian.mean + step
    if not with_misfit:
        return Update(Gaussian(base, mean), math.nan, math.nan)
    errors = targets - rows @ mean
    misfit = float((curvature * errors) @ errors + gaussian.times(step) @ step)
    total_weight = float(rows.shape[0] if weights is None else backend.xp.sum(weights))
    return Update(Gaussian(base, mean), misfit, total_weight)


def _pooled(gaussian: Gaussian, pool: Pool, noise_precision: float) -> Update:
    backend, base = gaussian.backend, gaussian.base

    def measure(batch: Batch, mean: Array, with_gram: bool) -> list[Any]:
        weights = backend.ones(batch.rows.shape[0]) if batch.weights is None else batch.weights
        curvature, errors = weights * noise_precision, batch.targets - batch.rows @ mean
        sums = [(curvature * errors) @ batch.rows, backend.dot(curvature * errors, errors)]
        gram = [base.gram(batch.rows, curvature)] if with_gram else []
        return [*sums, float(backend.xp.sum(weights)), *gram]

    pull, _, total_weight, gram = pool.total(lambda batch: measure(batch, gaussian.mean, True))
    posterior = gaussian.refactored(gram=gram)
    step = posterior.unwhiten(posterior.whiten(pull))
    # A second pass refines the mean, and measures the errors where they are small.
    pull, misfit, _ = pool.total(lambda batch: measure(batch, gaussian.mean + step, False))
    white = posterior.whiten(pull - gaussian.times(step))
    misfit += backend.dot(gaussian.times(step), step) - backend.dot(white, white)
    mean = gaussian.mean + step + posterior.unwhiten(white)
    return Update(Gaussian(posterior, mean), max(misfit, 0.0), total_weight)
