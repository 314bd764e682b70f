"""Shards of rows and summaries of models, in a form that can travel between processes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Backend
from arraybandits.backend.trees import to_host
from arraybandits.estimators.base import Estimator
from arraybandits.inputs.arrays import is_native, on_host
from arraybandits.inputs.tables import stack_rows
from arraybandits.workers.merging import check_alike


def portable(X: Any, y: Any, weights: Any, backend: Backend) -> tuple[Any, list[Any], Any]:
    for name, values in (("X", X), ("y", y), ("sample_weight", weights)):
        if getattr(getattr(values, "dtype", None), "kind", "f") not in "OUT":
            is_native(values, backend, name)
    targets = np.asarray(on_host(y), dtype=object).tolist()
    return on_host(X), targets, None if weights is None else np.ravel(on_host(weights)).tolist()


def joined(shards: Sequence[tuple[Any, list[Any], Any]], backend: Backend) -> tuple[Any, Any, Any]:
    """All shards' rows, targets and weights, in order."""
    tables = [X for X, _, _ in shards]
    # Text arrays differ in dtype by the length of their longest string, which is harmless.
    if len({(type(X), re.sub(r"U\d+", "U", str(getattr(X, "dtype", "")))) for X in tables}) > 1:
        raise ValueError("the ranks must hold X in the same kind of table, with the same dtype")
    X = stack_rows(tables)
    if isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
        X = backend.xp.asarray(X, device=backend.device)
    y = [target for _, targets, _ in shards for target in targets]
    if all(weights is None for _, _, weights in shards):
        return X, y, None
    return X, y, [w for _, targets, weights in shards for w in weights or [1.0] * len(targets)]


def fingerprint(model: Estimator) -> tuple[Estimator, list[float]]:
    """The model's settings, and a few numbers that change with what it has learned."""
    settings = type(model)(**to_host(model.get_params(deep=False) | {"random_state": None}))
    state = model._state
    if state is None:
        return settings, []
    with state.backend.scope():
        return settings, [state.age, *model._digest(state)]


def check_same_model(prints: Sequence[tuple[Estimator, list[float]]]) -> None:
    check_alike([settings for settings, _ in prints])
    first = prints[0][1]
    for rank, (_, numbers) in enumerate(prints):
        if len(numbers) != len(first) or not np.allclose(numbers, first, rtol=1e-5, atol=0):
            raise ValueError(f"the models on ranks 0 and {rank} have learned different things")
