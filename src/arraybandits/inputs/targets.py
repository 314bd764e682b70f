"""The vectors that come with the rows of an update: targets and weights."""

import warnings
from typing import Any

from sklearn.exceptions import DataConversionWarning

from arraybandits.backend.protocols import Array, Backend
from arraybandits.inputs.arrays import as_floats, not_finite


def one_per_row(vector: Array, n_rows: int, name: str) -> Array:
    """Check the length of a vector, which may come as a single column."""
    shape = vector.shape
    if shape == (n_rows,):
        return vector
    if shape == (n_rows, 1):
        warnings.warn(
            f"A column-vector {name} was passed when a 1d array was expected; it was flattened.",
            DataConversionWarning,
            stacklevel=2,
        )
        return vector[:, 0]
    raise ValueError(
        f"{name} must have one value for each of the {n_rows} rows of X, "
        f"but has shape {tuple(shape)}"
    )


def as_vector(value: Any, n_rows: int, backend: Backend, name: str) -> Array:
    return one_per_row(backend.detach(as_floats(value, backend, name)), n_rows, name)


def as_weights(value: Any, n_rows: int, backend: Backend) -> Array | None:
    return None if value is None else as_vector(value, n_rows, backend, "sample_weight")


def as_optional(value: Any, n_rows: int, backend: Backend, name: str) -> Array | None:
    """An offset or exposure. Its gradient, if any, is kept."""
    return None if value is None else one_per_row(as_floats(value, backend, name), n_rows, name)


def value_range(vector: Array, backend: Backend, name: str) -> tuple[float, float]:
    """The smallest and largest value of a vector, all of which must be finite."""
    if vector.shape[0] == 1:
        low = high = backend.read(vector[0])[0]
    else:
        low, high = backend.read(backend.xp.min(vector), backend.xp.max(vector))
    for value in (low, high):
        if not abs(value) <= backend.largest_input:
            raise not_finite(value, backend, name)
    return low, high


def check_non_negative(vector: Array | None, backend: Backend, name: str) -> None:
    if vector is not None and (low := value_range(vector, backend, name)[0]) < 0:
        raise ValueError(f"{name} must not be negative, but contains {low:g}")
