"""Updates from rows that are spread over the ranks of a ``torch.distributed`` group."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist

from arraybandits.agents.views import to_backend
from arraybandits.backend.protocols import Backend
from arraybandits.estimators.base import Estimator
from arraybandits.estimators.linear import LinearModel
from arraybandits.estimators.state import State
from arraybandits.inference.batch import Batch
from arraybandits.inference.decay import with_enough_prior
from arraybandits.inputs.arrays import on_host
from arraybandits.inputs.columns import Columns, row_count
from arraybandits.inputs.targets import value_range
from arraybandits.workers.shards import check_same_model, fingerprint, joined, portable

Model = TypeVar("Model", bound=Estimator)


def partial_fit(
    model: Model, X: Any, y: Any, sample_weight: Any = None, group: Any = None
) -> Model:
    """Update every rank's model as one process would from all ranks' rows, in rank order.

    Every rank of the group must call this, with equal models and its own rows, which may be
    none. If any rank fails, all raise, and no model changes.

    A dense linear model sends O(p²) numbers for each Newton step, however many rows there
    are. With fewer rows than features, and for other models, the rows themselves are sent.
    """
    if not isinstance(model, Estimator):
        raise TypeError(
            f"partial_fit takes an estimator (a head's is head.estimator), not {model!r}"
        )
    ranks = _Ranks(group)
    with model._lock:
        try:
            state = _proposal(model, ranks, X, y, sample_weight)
            ranks.meet("done")
        except _ElsewhereError as failure:
            raise failure.error from None
        except Exception as error:
            with suppress(_ElsewhereError):
                ranks.meet(error)
            raise
        model._state = state
    return model


class _ElsewhereError(Exception):
    def __init__(self, error: Exception) -> None:
        self.error = error


class _Ranks:
    """Every exchange begins with a meeting, at which a rank that has failed tells the others."""

    def __init__(self, group: Any) -> None:
        self._group = group
        on_gpu = dist.get_backend(group) == "nccl"
        self._device = torch.device("cuda", torch.cuda.current_device()) if on_gpu else "cpu"

    def meet(self, purpose: str | Exception, message: Any = None) -> list[Any]:
        failed = isinstance(purpose, Exception)
        said: list[Any] = [None] * dist.get_world_size(self._group)
        kind = (
            next((k for k in _ERRORS if isinstance(purpose, k)), RuntimeError) if failed else None
        )
        with torch.device("cpu"):
            dist.all_gather_object(said, (kind, str(purpose), message), self._group)
        for rank, (kind, words, _) in enumerate(said):
            if kind is not None:
                raise _ElsewhereError(kind(f"rank {rank} failed: {words}"))
        if len({words for _, words, _ in said}) > 1:
            raise _ElsewhereError(
                RuntimeError("the ranks' arithmetic differs, and they are out of step")
            )
        return [message for _, _, message in said]

    def total(self, parts: list[Any], backend: Backend) -> list[Any]:
        tensors = [
            torch.as_tensor(part, dtype=torch.float64, device=self._device) for part in parts
        ]
        flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
        self.meet("sum")
        dist.all_reduce(flat, group=self._group)
        sums = torch.split(flat, [tensor.numel() for tensor in tensors])
        return [
            float(total)
            if isinstance(part, float)
            else to_backend(total.reshape(part.shape), backend)
            for part, total in zip(parts, sums, strict=True)
        ]


_ERRORS = (ValueError, TypeError, MemoryError)


class _ShardPool:
    """A ``Pool`` with one batch on each rank."""

    def __init__(self, ranks: _Ranks, batch: Batch, state: State) -> None:
        self._ranks, self._backend, base = ranks, state.backend, state.posterior.base
        survey = None
        if batch.rows.shape[0]:
            batch.check(base)
            survey = (
                *value_range(batch.targets, self._backend, "y"),
                on_host(base.extent(batch.rows)),
            )
        lows, highs, extents = zip(*filter(None, ranks.meet("survey", survey)), strict=True)
        self.low, self.high = min(lows), max(highs)
        self.extent = self._backend.asarray(np.max(extents, axis=0))
        if survey is None:  # A row of no weight adds nothing, and gives the sums their shapes.
            zeros = self._backend.zeros
            batch = Batch(zeros(1, base.size), zeros(1) + self.low, zeros(1))
        self._batch = batch

    def total(self, measure: Callable[[Batch], list[Any]]) -> list[Any]:
        return self._ranks.total(measure(self._batch), self._backend)


def _proposal(model: Estimator, ranks: _Ranks, X: Any, y: Any, weights: Any) -> State | None:
    n_rows, backend = row_count(X), model._backend_for_reading(X)
    for name, values in (("y", y), ("sample_weight", weights)):
        if (values is not None or name == "y") and row_count(values, name) != n_rows:
            raise ValueError(f"{name} has {row_count(values)} values, but X has {n_rows} rows")
    columns = Columns.of(X, X.shape if hasattr(X, "shape") else np.shape(X)) if n_rows else None
    counts, tables, prints = zip(
        *ranks.meet("start", (n_rows, columns, fingerprint(model))), strict=True
    )
    check_same_model(prints)
    if len(kinds := set(tables) - {None}) > 1:
        raise ValueError(f"the ranks' rows differ in their columns: {kinds}")
    if not kinds:
        return model._state
    columns = kinds.pop()
    width = columns.width
    many_dense_rows = sum(counts) > width and model._can_stack()
    if not (many_dense_rows and isinstance(model, LinearModel) and model._can_pool()):
        shards = ranks.meet("rows", portable(X, y, weights, backend) if n_rows else None)
        return model._proposal(model._state, *joined(list(filter(None, shards)), backend), backend)
    if not n_rows:
        X, y, weights = backend.zeros(0, width), backend.zeros(0), None
    with backend.scope():
        start, gaussian, batch = model._read_batch(model._state, backend, X, y, weights)
        pool = _ShardPool(ranks, batch, start)
        gaussian, extra = with_enough_prior(model._update, gaussian, start.extra, pool)
    return start._replace(
        posterior=gaussian, extra=extra, columns=start.columns if model._state else columns
    )
