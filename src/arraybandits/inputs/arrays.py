"""Turns arrays, lists and data frames into floats on a model's device."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import DEFAULT, backend_of, owner
from arraybandits.errors import BackendError
from arraybandits.inputs.columns import not_a_table


def is_native(value: Any, backend: Backend, name: str) -> bool:
    """Whether ``value`` is an array of the backend, and not a list or frame that follows it."""
    library = owner(value)
    if library is None:
        return False
    place = library.name, library.device_of(value)
    if place != (backend.name, backend.device_name):
        raise BackendError(
            f"{name} is an array of {place[0]} ({place[1]}), but the model is on {backend}; "
            "convert the array, or move the model with .to()"
        )
    return True


def as_floats(value: Any, backend: Backend, name: str) -> Array:
    """A dense array in the backend's dtype. It may share memory with ``value``."""
    if backend.is_ready(value):
        return value
    if is_native(value, backend, name) and backend.name != DEFAULT:
        return backend.cast(value)
    if issparse(value):
        backend.require(int(np.prod(value.shape)), f"{name} of shape {value.shape}, made dense,")
        value = value.astype(np.result_type(value.dtype, np.float64)).toarray()
    return backend.asarray(host_numbers(value, name))


def as_csr(X: Any, backend: Backend) -> Any:
    """X as a float64 CSR matrix on the host. It may share memory with X, and hold duplicates."""
    kinds = X.dtypes if hasattr(X, "iloc") and X.ndim == 2 else ()
    if {getattr(kind, "fill_value", None) for kind in kinds} == {0}:
        X = X.sparse.to_coo()  # A pandas frame of sparse columns.
    if not issparse(X):
        X = backend.to_numpy(X) if is_native(X, backend, "X") else X
    if not issparse(X):
        X = host_numbers(X, "X").astype(np.float64, copy=False)
    if X.ndim != 2:
        raise not_a_table(X.shape)
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: X has dtype {X.dtype}")
    # Before any conversion, which would sum duplicate entries in a type that overflows.
    X = X.astype(np.float64, copy=False)
    X = X.tocsr() if issparse(X) else csr_array(X)
    if X.nnz and not 0 <= X.indices.min() <= X.indices.max() < X.shape[1]:
        raise ValueError(f"X has a column index outside its {X.shape[1]:,} columns")
    return X


def on_host(value: Any) -> Any:
    """An array of any backend as a NumPy array. Anything else is returned as it is."""
    library = owner(value)
    if library is None or library.name == DEFAULT:
        return value
    return backend_of(value, "float64").to_numpy(value)


def host_numbers(value: Any, name: str) -> Any:
    """A real NumPy array, with NaN for missing values. Text is never parsed."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked (missing) values")
    # Polars hands over dates as bare integers, in whatever unit they happen to have.
    if hasattr(type(value), "schema") and any(kind.is_temporal() for kind in value.dtypes):
        raise ValueError(f"{name} must hold numbers, not dates or times")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows differ in length") from error
    kind = array.dtype.kind
    if kind in "fiub":
        return array
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}")
    if kind != "O":
        raise ValueError(f"{name} must hold numbers, not text or dates (dtype {array.dtype})")
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        text = next(item for item in array.flat if isinstance(item, str | bytes))
        raise ValueError(f"{name} must hold numbers, but has the text {text!r}; encode it first")
    if kinds & {np.datetime64, np.timedelta64}:
        raise ValueError(f"{name} must hold numbers, not dates or times")
    if any(kind.__name__ in ("NAType", "NaTType") for kind in kinds):
        raise ValueError(f"{name} has missing values (NA or NaN)")
    try:
        return array.astype(np.float64)
    except OverflowError as error:
        raise ValueError(f"{name} has an integer too large for a float") from error
    except TypeError as error:
        raise TypeError(f"{name} must hold numbers: {error}") from error


def check_finite(array: Array, backend: Backend, name: str) -> None:
    """Refuse NaN, infinity, and values whose squares would overflow."""
    limit = backend.largest_input
    if backend.squared_norm(array) <= limit * limit:
        return
    largest = backend.largest(abs(backend.detach(array)))
    if not largest <= limit:
        raise not_finite(largest, backend, name)


def not_finite(value: float, backend: Backend, name: str) -> ValueError:
    if np.isnan(value):
        return ValueError(f"{name} contains NaN (a missing value)")
    if np.isinf(value):
        return ValueError(f"{name} contains infinity, or overflows {backend.dtype_name}")
    return ValueError(
        f"{name} contains a value of size {abs(value):g}, which would overflow; "
        f"the limit for {backend.dtype_name} is {backend.largest_input:g}"
    )
