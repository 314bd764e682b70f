"""Row and column operations on the tables that users hold: arrays, frames, lists, sparse."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from arraybandits.backend.registry import DEFAULT, backend_of, owner
from arraybandits.inputs.arrays import host_numbers
from arraybandits.inputs.columns import not_a_table


def take_rows(table: Any, rows: Any) -> Any:
    """Select by a slice or a NumPy array of row numbers. Sparse rows come as SciPy's CSR."""
    if table is None:
        return None
    if type(table) is np.ndarray:
        return table[rows]
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    if isinstance(table, list | tuple):
        return table[rows] if isinstance(rows, slice) else [table[row] for row in rows]
    if (sparse := _as_sparse(table)) is not None:
        return sparse.tocsr()[rows]
    if not _is_device_array(table):
        return table[rows]
    backend = backend_of(table, "float64")
    return (
        table[rows, ...] if isinstance(rows, slice) else backend.take(table, backend.indices(rows))
    )


def stack_rows(tables: Sequence[Any]) -> Any:
    first = tables[0]
    if len(tables) == 1:
        return first
    if hasattr(first, "columns"):  # Both pandas and polars have a concat.
        return sys.modules[type(first).__module__.partition(".")[0]].concat(tables)
    if isinstance(first, list | tuple):
        return [row for table in tables for row in table]
    if _as_sparse(first) is not None:
        return scipy.sparse.vstack([_as_sparse(table) for table in tables], format="csr")
    return backend_of(first, "float64").xp.concat(tables)


def repeat_with_column(table: Any, name: str, values: Sequence[Any]) -> Any:
    """A copy of the table for each value, with that value in a new last column."""
    if isinstance(table, list | tuple):
        return [[*row, value] for value in values for row in table]
    if len(table.shape) != 2:
        raise not_a_table(table.shape)
    n_rows = table.shape[0]
    rows = take_rows(table, np.tile(np.arange(n_rows), len(values)))
    column = exact_array(values).repeat(n_rows)
    if hasattr(table, "columns"):
        if name in table.columns:
            raise ValueError(f"X already has a column named {name!r}")
        if hasattr(table, "iloc"):
            return rows.reset_index(drop=True).assign(**{name: column})
        return rows.with_columns(type(table)({name: column.tolist()}))
    if isinstance(rows, np.ndarray):
        numbers = column.dtype.kind in "fiub" and rows.dtype.kind in "fiub"
        exact = numbers and abs(column.astype(float)).max(initial=0) < 2**53
        return np.concat([rows, column[:, None]], axis=1, dtype=None if exact else object)
    column = host_numbers(column, "a column of action tokens")[:, None]
    if scipy.sparse.issparse(rows):
        return scipy.sparse.hstack([rows, column], format="csr")
    backend = backend_of(rows, "float64")  # A narrower type could merge two tokens.
    return backend.xp.concat([backend.cast(rows), backend.asarray(column)], axis=1)


def exact_array(values: Sequence[Any]) -> Any:
    """A vector that gives the values back: NumPy alone would turn the 0 beside an "a" into "0"."""
    if all(map(np.isscalar, values)) and (array := np.array(values)).tolist() == list(values):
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
