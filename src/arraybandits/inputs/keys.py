"""Group keys and class labels, read exactly: no key passes through a narrower type."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from arraybandits.backend.protocols import Array, Backend
from arraybandits.inputs.arrays import is_native, on_host
from arraybandits.inputs.columns import Columns

_SIGNIFICANT_BITS = {"bfloat16": 8, "float16": 11, "float32": 24}


class Keys(NamedTuple):
    """A column of keys, as its distinct values and each row's position among them."""

    distinct: list[Any]
    positions: Any
    #: The type of the keys that have a fractional part, if there are any.
    fraction_type: str | None

    def by_row(self, by_key: Array, backend: Backend, axis: int = 0) -> Array:
        if len(self.positions) == 1:
            return by_key
        return backend.take(by_key, backend.indices(self.positions), axis)


#: The context of an agent that has none. As a nested sequence, it follows any model.
CONSTANT = ((1,),)
_CONSTANT_KEYS = Keys([1], np.zeros(1, dtype=np.int64), None)


def host_values(value: Any, backend: Backend, name: str) -> Any:
    """A NumPy array of the values. Lists keep their elements' own types."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "OUT":
        return np.asarray(value)  # No other backend can hold text, so it follows the model.
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked (missing) values")
    if is_native(value, backend, name):
        return backend.to_numpy(value)
    return np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)


def read_keys(X: Any, backend: Backend) -> tuple[Keys, tuple[int, ...]]:
    """The keys in the first column of a table, and the table's shape."""
    if X is CONSTANT:
        return _CONSTANT_KEYS, (1, 1)
    column, shape = _first_column(X, backend)
    name = "the group keys in the first column of X"
    return factorize(column, name, getattr(X, "dtype", None)), shape


def _first_column(X: Any, backend: Backend) -> tuple[Any, tuple[int, ...]]:
    table = X if hasattr(X, "columns") or issparse(X) else host_values(X, backend, "X")
    Columns.of(None, table.shape)
    if issparse(table):
        return table.tocsr()[:, [0]].toarray()[:, 0], table.shape
    if isinstance(X, list | tuple):  # Rows that are arrays must keep their own precision.
        return np.fromiter((on_host(row)[0] for row in X), object, len(X)), table.shape
    # A frame is sliced first, as its other columns would turn integer keys into floats.
    return np.asarray(table.iloc[:, 0] if hasattr(table, "iloc") else table[:, 0]), table.shape


def factorize(column: Any, name: str, source_type: object = None) -> Keys:
    """``source_type`` is the dtype that the column had before it came to the host."""
    kind = column.dtype.kind
    if kind in "OUT":
        return _factorize_objects(column.tolist(), name)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {column.dtype}")
    if kind not in "fiub":
        raise ValueError(f"{name} must be integers, floats or strings, not {column.dtype}")
    if len(column) == 1:
        distinct, positions = column, np.zeros(1, dtype=np.int64)
    else:
        distinct, positions = np.unique(column, return_inverse=True)
    if kind != "f":
        return Keys(distinct.tolist(), positions, None)
    widened = column.itemsize == 4 and str(source_type).endswith("bfloat16")
    float_type = "bfloat16" if widened else f"float{8 * column.itemsize}"
    return Keys(distinct.tolist(), positions, _fraction_type(distinct, float_type, name))


def _factorize_objects(values: list[Any], name: str) -> Keys:
    try:
        distinct = list(dict.fromkeys(values))
    except TypeError as error:
        raise TypeError(f"{name}: each argument must be a string or a number ({error})") from error
    position = dict(zip(distinct, range(len(distinct)), strict=True))
    positions = np.fromiter(map(position.__getitem__, values), np.int64, len(values))
    if set(map(type, distinct)) <= {int, str}:
        return Keys(distinct, positions, None)
    for key in distinct:
        if not isinstance(key, Real | str | np.bool_):
            raise ValueError(f"{name} must be numbers or strings, and not missing; found {key!r}")
    fraction_types = set()
    for kind in set(map(type, distinct)):
        if issubclass(kind, float | np.floating):
            floats = np.array([key for key in distinct if type(key) is kind])
            fraction_types |= {_fraction_type(floats, floats.dtype.name, name)} - {None}
    if len(fraction_types) > 1:
        raise ValueError(f"{name} mix fractions of types that round differently: {fraction_types}")
    plain = [key.item() if isinstance(key, np.generic) else key for key in distinct]
    return Keys(plain, positions, next(iter(fraction_types), None))


def _fraction_type(floats: Any, float_type: str, name: str) -> str | None:
    largest = float(abs(floats).max(initial=0.0))
    if not np.isfinite(largest):
        raise ValueError(f"{name} must not be missing (NaN) or infinite")
    if largest >= 2.0 ** _SIGNIFICANT_BITS.get(float_type, 53):
        raise ValueError(
            f"{name} reach {largest:.0f}, where {float_type} merges neighbouring "
            "integers; pass them as integers or strings"
        )
    return float_type if (floats % 1).any() else None
