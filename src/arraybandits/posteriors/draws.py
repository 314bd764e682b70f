"""Draws and moments of the linear predictor Xw under a Gaussian posterior."""

from collections.abc import Iterator
from typing import Any

from arraybandits.backend.precision import Rows
from arraybandits.backend.protocols import Array
from arraybandits.posteriors.gaussian import Gaussian


def slices(total: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    for start in range(0, max(total, 1), step):
        yield slice(start, min(start + step, total))


def moments(gaussian: Gaussian, rows: Rows) -> tuple[Array, Array]:
    """Each row's mean and standard deviation, in bounded memory."""
    backend = gaussian.backend
    if backend.tracks_gradient(rows) and not gaussian.base.is_canonical:
        return rows @ gaussian.mean, _tracked_deviations(gaussian, rows)
    if rows.shape[0] == 1:  # Solves for a vector are the quickest.
        mean, root = gaussian.project(rows[0, :])
        return mean[None], backend.row_norms(root[None, :]) * gaussian.scale**-0.5
    step = max(64, backend.workspace // 8 // max(gaussian.base.size, 1))
    means, deviations = [], []
    for part in slices(rows.shape[0], step):
        mean, root = gaussian.project(rows[part, :])
        means.append(mean)
        deviations.append(backend.row_norms(root))
    return backend.join(means), backend.join(deviations) * gaussian.scale**-0.5


def _tracked_deviations(gaussian: Gaussian, rows: Array) -> Array:
    """No gradient passes through a sparse solver. But √(xᵀΣx) is x times its own gradient."""
    backend = gaussian.backend
    root = gaussian.project(backend.detach(rows))[1]
    lengths = backend.at_least(backend.row_norms(root), backend.tiny)
    return backend.xp.vecdot(rows, gaussian.colour(root / lengths[:, None], centred=True))


def weight_draws(gaussian: Gaussian, rng: Any, size: int, spread: Array | None) -> Iterator[Array]:
    """Draws of the weights, in blocks. ``spread`` has a column of factors for their noise."""
    backend, width = gaussian.backend, gaussian.base.size
    for part in slices(size, backend.workspace // max(width, 1)):
        noise = backend.normal(rng, (part.stop - part.start, width))
        yield gaussian.colour(noise if spread is None else noise * spread[part, :])


def joint_draws(gaussian: Gaussian, rows: Rows, rng: Any, size: int, spread: Array | None) -> Array:
    """Draws of Xw, size × rows."""
    backend, n_rows = gaussian.backend, rows.shape[0]
    few_rows = n_rows == 1 or 0 < n_rows <= min(size, gaussian.base.size) // 2
    # A gradient moves the rows out of the space that they span, so it needs whole weights.
    if not few_rows or backend.tracks_gradient(rows):
        return backend.join([w @ rows.T for w in weight_draws(gaussian, rng, size, spread)])
    noise = backend.normal(rng, (size, n_rows))
    if spread is not None:
        noise = noise * spread
    if n_rows == 1:
        mean, root = gaussian.project(rows[0, :])
        return noise * (root @ root / gaussian.scale) ** 0.5 + mean
    mean, root = gaussian.project(rows)
    # QR, not Cholesky: repeated rows make the covariance singular.
    return noise @ (backend.triangularize(root.T) * gaussian.scale**-0.5) + mean
