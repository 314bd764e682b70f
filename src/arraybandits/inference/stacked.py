"""The conjugate update of many small dense Gaussians, in one set of array operations."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from arraybandits.inference.batch import Batch
from arraybandits.inference.conjugate import Update
from arraybandits.posteriors.dense import FullPrecision
from arraybandits.posteriors.gaussian import Gaussian


def condition_each(
    gaussians: Sequence[Gaussian], batch: Batch, counts: Any, noise_precisions: Sequence[float]
) -> list[Update] | None:
    """The first ``counts[0]`` rows go to the first Gaussian, and so on.

    Returns None if any would need the care that ``condition`` takes.
    """
    backend, xp, (rows, targets, weights, _) = gaussians[0].backend, gaussians[0].backend.xp, batch
    batch.check(gaussians[0].base)
    owners = backend.indices(np.repeat(np.arange(len(counts)), counts))
    weights = backend.ones(rows.shape[0]) if weights is None else weights
    roots = (weights * backend.take(backend.asarray(noise_precisions), owners)) ** 0.5
    means = xp.stack([gaussian.mean for gaussian in gaussians])
    errors = (targets - xp.vecdot(rows, backend.take(means, owners))) * roots
    rows = rows * roots[:, None]
    # With the errors as a last column, one product gives both XᵀX and Xᵀe.
    both = xp.concat([rows, errors[:, None]], axis=1)
    bounds = pairwise([0, *np.cumsum(counts).tolist()])
    grams = xp.stack([both[start:stop, :-1].T @ both[start:stop, :] for start, stop in bounds])
    before = xp.stack([gaussian.precision_matrix() for gaussian in gaussians])
    matrices = before + grams[:, :, :-1]
    lowers = backend.cholesky(matrices)
    pivots = backend.to_numpy(
        xp.min(xp.linalg.diagonal(lowers) ** 2 / xp.linalg.diagonal(matrices), axis=1)
    )
    if not pivots.min() > backend.eps**0.25:
        return None
    steps = backend.solve(matrices, grams[:, :, -1:])
    errors = errors - xp.vecdot(rows, backend.take(steps[:, :, 0], owners))
    misfits = (
        backend.scatter_add(owners, errors**2, len(counts)) + (steps.mT @ before @ steps)[:, 0, 0]
    )
    totals = backend.scatter_add(owners, weights, len(counts))
    means, updates = means + steps[:, :, 0], []
    scalars = zip(
        pivots.tolist(), *(backend.to_numpy(x).tolist() for x in (misfits, totals)), strict=True
    )
    for index, (old, (pivot, misfit, total)) in enumerate(zip(gaussians, scalars, strict=True)):
        # Copies, or one idle model would keep the whole stack alive.
        matrix, lower, mean = (
            xp.asarray(x[index, ...], copy=True) for x in (matrices, lowers, means)
        )
        base = FullPrecision(backend, old.base.prior, old.prior_share, matrix, lower, pivot)
        updates.append(Update(Gaussian(base, mean), misfit, total))
    return updates
