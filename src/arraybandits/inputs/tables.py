"""Row and column operations on the tables that users hold: arrays, frames, lists, sparse."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse

from arraybandits.backend.registry import DEFAULT, backend_of, owner
from arraybandits.inputs.arrays import host_numbers
from arraybandits.inputs.columns import not_a_table


def take_rows(table: Any, rows: Any) -> Any:
    """Select by a slice or a NumPy array of row numbers. Sparse rows come as CSR."""
    if table is None:
        return None
    if type(table) is np.ndarray:
        if type(rows) is slice or not table.flags.c_contiguous:
            return table[rows]
        return table.take(rows, 0)
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    if isinstance(table, list | tuple):
        return table[rows] if isinstance(rows, slice) else [table[row] for row in rows]
    if (sparse := _as_sparse(table)) is not None:
        return _like(table, sparse.tocsr()[rows])
    if not _is_device_array(table):
        return table[rows]
    backend = backend_of(table, "float64")
    if isinstance(rows, slice):
        return table[rows, ...]
    return backend.take(table, backend.indices(rows))


def stack_rows(tables: Sequence[Any]) -> Any:
    first = tables[0]
    if len(tables) == 1:
        return first
    if hasattr(first, "columns"):  # Both pandas and polars have a concat.
        return sys.modules[type(first).__module__.partition(".")[0]].concat(tables)
    if isinstance(first, list | tuple):
        return [row for table in tables for row in table]
    if _as_sparse(first) is not None:
        return _like(first, scipy.sparse.vstack(list(map(_as_sparse, tables)), format="csr"))
    return backend_of(first, "float64").xp.concat(tables)


def with_column(table: Any, name: str, values: Sequence[Any], choices: Any) -> Any:
    """The table with a new last column, ``values[choices]``, whose type suits all the values."""
    if isinstance(table, list | tuple):
        return [_extended(row, name, values[i]) for row, i in zip(table, choices, strict=True)]
    if len(table.shape) != 2:
        raise not_a_table(table.shape)
    rows, column = table, exact_array(values)[choices]
    if hasattr(table, "columns"):
        if name in table.columns:
            raise ValueError(f"X already has a column named {name!r}")
        if hasattr(table, "iloc"):
            return rows.reset_index(drop=True).assign(**{name: column})
        return rows.with_columns(type(table)({name: list(values)}, strict=False)[choices])
    if isinstance(rows, np.ndarray):
        numbers = column.dtype.kind in "fiub" and rows.dtype.kind in "fiub"
        exact = numbers and abs(column.astype(float)).max(initial=0) < 2**53
        return np.concat([rows, column[:, None]], axis=1, dtype=None if exact else object)
    column = host_numbers(column, "a column of action tokens")[:, None]
    if (sparse := _as_sparse(rows)) is not None:
        return _like(rows, scipy.sparse.hstack([sparse, column], format="csr"))
    backend = backend_of(rows, "float64")  # A narrower type could merge two tokens.
    return backend.xp.concat([backend.cast(rows), backend.asarray(column)], axis=1)


def _extended(row: Any, name: str, value: Any) -> Any:
    if isinstance(row, str | bytes) or not isinstance(row, Iterable):
        raise ValueError(f"a context must be a sequence or a mapping to gain a column, not {row!r}")
    return {**row, name: value} if isinstance(row, Mapping) else [*row, value]


def exact_array(values: Sequence[Any]) -> Any:
    """A vector that gives the values back: NumPy alone would turn the 0 beside an "a" into "0"."""
    scalars = all(issubclass(kind, Number | str | np.generic) for kind in set(map(type, values)))
    if scalars and (array := np.array(values)).tolist() == list(values):
        return array
    return np.fromiter(values, object, len(values))


def _is_device_array(table: Any) -> bool:
    library = owner(table)
    return library is not None and library.name != DEFAULT


def _as_sparse(table: Any) -> Any:
    if scipy.sparse.issparse(table):
        return table
    if _is_device_array(table) and (backend := backend_of(table, "float64")).is_sparse(table):
        return backend.to_numpy(table)
    return None


def _like(table: Any, matrix: Any) -> Any:
    """A SciPy matrix, as a sparse array of the table's backend."""
    return backend_of(table, "float64").sparse(matrix) if _is_device_array(table) else matrix
