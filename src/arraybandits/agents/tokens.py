"""From users' action tokens to the positions of arms."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import owner
from arraybandits.errors import UnknownArmError
from arraybandits.inputs.arrays import is_native, on_host

Positions = Mapping[Hashable, int]


def position_of(token: Any, positions: Positions) -> int:
    try:
        return positions[on_host(token).item() if owner(token) else token]
    except (KeyError, TypeError):
        raise UnknownArmError(f"no arm has the token {token!r}") from None


def positions_of(tokens: Any, positions: Positions, name: str) -> list[int]:
    tokens = _listed(tokens, name)
    try:
        return list(map(positions.__getitem__, tokens))
    except (KeyError, TypeError):
        return [position_of(token, positions) for token in tokens]


def availability(
    available: Any, positions: Positions, n_contexts: int, backend: Backend, check: bool
) -> Array:
    """A mask of contexts × arms, from a mask, from tokens, or from tokens for each context."""
    shape, xp = (n_contexts, len(positions)), backend.xp
    if owner(available) is type(backend) and available.dtype == xp.bool:
        is_native(available, backend, "available")
        mask = xp.asarray(available, copy=True)
    else:
        mask = backend.indices(_host_mask(available, positions).astype(np.int64)) != 0
    if tuple(mask.shape) not in (shape, shape[1:]):
        raise ValueError(
            f"available must cover {shape[1]} arms, for all contexts or for each of the "
            f"{n_contexts}, but has shape {tuple(mask.shape)}"
        )
    mask = xp.broadcast_to(mask, shape)
    if check and not (any_arm := backend.to_numpy(xp.any(mask, axis=1))).all():
        raise ValueError(f"no arm is available in row {any_arm.argmin()}")
    return mask


def _host_mask(available: Any, positions: Positions) -> Any:
    if isinstance(available, np.ndarray) and available.dtype == bool:
        return available.copy()
    if (labelled := _by_label(available, positions)) is not None:
        return labelled
    items = _listed(
        available.to_numpy() if hasattr(available, "columns") else available, "available"
    )
    by_row = any(isinstance(item, Iterable) and not _is_token(item, positions) for item in items)
    rows = [_listed(row, "each row of available") for row in items] if by_row else [items]
    mask = np.zeros((len(rows), len(positions)), dtype=bool)
    for row, given in zip(mask, rows, strict=True):
        if given and all(isinstance(item, bool | np.bool_) for item in given):
            if len(given) != len(row):
                raise ValueError(
                    f"a mask in available must cover {len(row)} arms, not {len(given)}"
                )
            row[:] = given
        elif len(given) == len(row) > len(set(given)) and set(given) <= {0, 1}:
            raise ValueError(f"available has {given}, which looks like a mask; make it boolean")
        else:
            row[positions_of(given, positions, "available")] = True
    return mask if by_row else mask[0]


def _by_label(available: Any, positions: Positions) -> Any:
    """The mask of a mapping, series or frame of booleans that is labelled by token."""
    if hasattr(available, "columns"):
        labels, flags = list(available.columns), np.asarray(available)
    elif hasattr(available, "keys"):
        labels = list(available.keys())
        flags = np.array([available[label] for label in labels])
    else:
        return None
    if flags.dtype != bool:
        if isinstance(available, Mapping):
            raise ValueError("a mapping in available must give a boolean for each token")
        return None
    if labels == list(range(len(positions))) and not set(labels) <= set(positions):
        return flags  # The default labels of pandas, which are positions.
    mask = np.zeros((*flags.shape[:-1], len(positions)), dtype=bool)
    mask[..., positions_of(labels, positions, "available")] = flags
    return mask


def _is_token(item: Any, positions: Positions) -> bool:
    return isinstance(item, str) or (isinstance(item, tuple | frozenset) and item in positions)


def _listed(values: Any, name: str) -> list[Any]:
    values = on_host(values)
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a collection of tokens, not {values!r}")
    return list(values.tolist() if isinstance(values, np.ndarray) else values)


def by_token(table: Any, tokens: Sequence[Any] | None, name: str) -> Any:
    """A table with a column for each arm. A labelled frame is put in the order of the tokens."""
    if not hasattr(table, "columns"):
        return table
    labels = list(table.columns)
    if tokens is None:  # Then an arm is known by its number, and labels may be numbers too.
        numbers = list(range(len(labels)))
        return table[numbers] if set(labels) == set(numbers) else table
    for names in (list(tokens), list(map(str, tokens))):  # Polars has only text labels.
        if set(labels) == set(names) and len(labels) == len(names):
            return table[names]
    if labels != list(range(len(labels))):
        raise ValueError(f"the columns of {name}, {labels}, must be the tokens {list(tokens)}")
    return table
