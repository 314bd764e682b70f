"""Nested dictionaries and lists of arrays and plain values: the form of all saved state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import backend_of, owner

#: The version of the saved form. Raise it, and add a migration, whenever that form changes.
FORMAT = 1


def map_arrays(function: Callable[[Array], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: map_arrays(function, value) for key, value in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(map_arrays(function, value) for value in tree)
    if isinstance(tree, np.generic):
        return tree.item()
    return function(tree) if owner(tree) else tree


def to_host(tree: Any) -> Any:
    return map_arrays(lambda array: backend_of(array, "float64").to_numpy(array), tree)


def copied_to(backend: Backend, tree: Any) -> Any:
    """Copies of all arrays, with their own dtypes, on the backend's device."""

    def copy(array: Array) -> Array:
        native = array if owner(array) is type(backend) else np.array(to_host(array))
        return backend.xp.asarray(native, device=backend.device, copy=native is array or None)

    with backend.scope():
        return map_arrays(copy, tree)


def header(owner: object) -> dict[str, Any]:
    return {"format": FORMAT, "class": type(owner).__name__}


def check_header(saved: Any, owner: object) -> None:
    if not isinstance(saved, dict) or not isinstance(saved.get("format"), int):
        raise ValueError("this is not a state_dict of arraybandits")
    if saved["format"] > FORMAT:
        raise ValueError(
            f"this state has format {saved['format']}; upgrade arraybandits to load it"
        )
    if saved["class"] != type(owner).__name__:
        raise ValueError(f"this is the state of a {saved['class']}, not a {type(owner).__name__}")


@contextmanager
def malformed_as_value_error() -> Iterator[None]:
    try:
        yield
    except (
        AttributeError,
        LookupError,
        OverflowError,
        RecursionError,
        RuntimeError,
        TypeError,
    ) as error:
        if isinstance(error, ValueError):
            raise
        raise ValueError(f"the saved state is malformed: {error!r}") from error
