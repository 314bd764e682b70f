"""A Gaussian prior, checked."""

from typing import Any

import numpy as np
from scipy.sparse import block_diag, csc_array, issparse

from arraybandits.backend.precision import Prior
from arraybandits.backend.protocols import Backend
from arraybandits.inputs.arrays import host_numbers, not_finite, on_host


def gaussian_prior(
    n_features: int, mean: Any, precision: Any, mean_name: str, precision_name: str
) -> Prior:
    """Copies of a scalar or vector mean, and of a scalar, vector or matrix precision."""
    mean = _numbers(mean, mean_name, [(), (n_features,)])
    precision = _numbers(precision, precision_name, [(), (n_features,), (n_features, n_features)])
    diagonal = precision.diagonal() if precision.ndim == 2 else precision
    if not (diagonal > 0).all():
        raise ValueError(f"{precision_name} must be positive, but has {diagonal.min():g}")
    if precision.ndim == 2:
        precision = _symmetrised(precision, precision_name)
    return Prior(n_features, mean, precision)


def with_intercept(prior: Prior, precision: float) -> Prior:
    """The prior with one more feature, independent of the others."""
    mean, given = np.append(prior.mean, 0.0) if prior.mean.ndim else prior.mean, prior.precision
    if given.ndim == 1:
        given = np.append(given, precision)
    elif given.ndim == 2:
        blocks = block_diag([csc_array(given), csc_array([[precision]])], "csc")
        given = blocks if issparse(given) else blocks.toarray()
    return Prior(prior.n_features + 1, mean, given, precision)


def diagonal_prior(n_features: int, mean: Any, alpha: Any) -> Prior:
    if np.ndim(on_host(alpha)) > 1:
        raise ValueError("alpha must be a number, or one for each feature")
    return gaussian_prior(n_features, mean, alpha, "prior_mean", "alpha")


def same_prior(first: Prior, second: Prior) -> bool:
    pairs: Any = zip(first, second, strict=True)
    return all(np.shape(a) == np.shape(b) and not np.sum(a != b) for a, b in pairs)


def check_prior_range(prior: Prior, backend: Backend) -> None:
    precision = prior.precision.diagonal() if prior.precision.ndim == 2 else prior.precision
    check_strengths(precision, backend)
    if abs(prior.mean).max() > backend.largest_input:
        raise not_finite(abs(prior.mean).max(), backend, "the prior mean")


def check_strengths(values: Any, backend: Backend) -> None:
    limit = backend.largest_input
    if not 1 / limit <= np.min(values) <= np.max(values) <= limit:
        raise ValueError(
            f"in {backend.dtype_name}, a prior's parameters must lie in [{1 / limit:g}, {limit:g}]"
        )


def _numbers(value: Any, name: str, shapes: list[tuple[int, ...]]) -> Any:
    value = on_host(value)
    if issparse(value):
        array = csc_array(value, dtype=np.float64, copy=True)
    else:
        array = np.array(host_numbers(value, name), dtype=np.float64)
    if array.shape not in shapes:
        choices = " or ".join(map(str, shapes[1:]))
        raise ValueError(f"{name} must be a number or have shape {choices}, not {array.shape}")
    if not np.isfinite(array.data if issparse(array) else array).all():
        raise ValueError(f"{name} must be finite")
    return array


def _symmetrised(matrix: Any, name: str) -> Any:
    # The inverse of a covariance is symmetric only to rounding, perhaps that of float32.
    deviations = matrix.diagonal() ** -0.5
    if (abs(matrix - matrix.T) * deviations * deviations[:, None]).max() > 1e-5:
        raise ValueError(f"{name} must be symmetric")
    return (matrix + matrix.T) / 2
