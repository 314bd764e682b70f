"""``save`` and ``load``."""

import os
from typing import Any

from arraybandits.agents.pipelines import unwrapped
from arraybandits.backend.registry import destination
from arraybandits.backend.stateful import Stateful
from arraybandits.backend.trees import malformed_as_value_error, to_host
from arraybandits.storage import container
from arraybandits.storage.blueprints import Builder, Describer


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator, an agent or a pipeline to a file of arrays and plain values.

    If the write fails or is killed, an old file at ``path`` stays whole. Functions,
    transformers and classes of your own are not saved; :func:`load` asks for them.
    """
    if not isinstance(inner := unwrapped(obj), Stateful):
        raise TypeError(f"save takes an estimator, an agent or a pipeline, not {obj!r}")
    with inner._lock:
        blueprint, state = Describer().describe(obj, "obj"), inner._saved()
    container.write({"blueprint": blueprint, "state": to_host(state)}, path)


def load(
    path: str | os.PathLike[str], device: Any = None, *, solver: str | None = None, **supplied: Any
) -> Any:
    """Read what :func:`save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path
    device : optional
        Where to put the models, in any form that ``to`` takes. By default, where they were.
    solver : str, optional
        Use this sparse solver instead of the saved one.
    **supplied
        What the file could not hold, under the name of the parameter that held it:
        ``reward_function=f``, or a mapping by arm token, ``reward_function={"a": f}``.
        Pipeline steps go by their names, ``steps={"scale": scaler}``, or by (token, name).

    Raises
    ------
    ValueError
        If the file is cut, altered or from a newer version, or something must be supplied.
    """
    place = None if device is None else destination(device, None, "float64")
    with malformed_as_value_error():
        saved = container.read(path)
        builder = Builder(supplied, solver)
        obj = builder.build(saved["blueprint"])
        if builder.unused:
            raise ValueError(f"the file needs nothing for {', '.join(sorted(builder.unused))}")
        unwrapped(obj)._adopt(saved["state"], place, checked=False)
    return obj
