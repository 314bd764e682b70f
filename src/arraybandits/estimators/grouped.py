"""What the models with an independent posterior for each group share."""

import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.trees import to_host
from arraybandits.estimators.base import Estimator
from arraybandits.estimators.state import State
from arraybandits.inference.forgetting import UniformRule, steps_left
from arraybandits.inference.predictive import GroupPredictive
from arraybandits.inputs.arrays import on_host
from arraybandits.inputs.columns import Columns, no_rows
from arraybandits.inputs.keys import Keys, factorize, read_keys
from arraybandits.inputs.targets import as_optional, as_weights, check_non_negative
from arraybandits.posteriors.groups import GroupTable
from arraybandits.posteriors.marginals import Dirichlet, Gamma
from arraybandits.posteriors.prior import check_strengths


class GroupedModel(Estimator):
    """The base class of the grouped estimators."""

    _family: type[Dirichlet] | type[Gamma]
    #: The start of any columns that the table keeps after the parameters.
    _hidden: tuple[float, ...] = ()

    @abstractmethod
    def _prior(self) -> tuple[list[float], Any]:
        """A group's parameters, and the state's ``extra``, before any data."""

    @abstractmethod
    def _statistics(
        self, state: State, keys: Keys, y: Any, weights: Array, exposure: Array | None
    ) -> Array:
        """What the rows add to the parameters of each distinct key."""

    def _predictive(self, backend: Backend, X: Any, per_row: Any = None) -> GroupPredictive:
        keys, shape = read_keys(X, backend)
        table = self._meet(self._state, backend, X, shape).posterior
        return GroupPredictive(
            backend,
            self._family,
            keys,
            table.lookup(keys),
            _as_exposure(per_row, shape[0], backend),
        )

    def _meet(self, state: State | None, backend: Backend, X: Any, shape: tuple[int, ...]) -> State:
        """Check X against the state, or start one from the prior if there is none."""
        if state is not None:
            state.columns.check(X, shape, self)
            return state
        prior, extra = self._prior()
        check_strengths(prior, backend)
        return State(
            backend, Columns.of(X, shape), GroupTable.of_prior(prior, self._hidden, backend), extra
        )

    def _learn(
        self, state: State | None, backend: Backend, X: Any, y: Any, weights: Any, per_row: Any
    ) -> State:
        keys, shape = read_keys(X, backend)
        start = self._meet(state, backend, X, shape)
        n_rows, table = len(keys.positions), start.posterior
        if not n_rows:
            return state or no_rows()
        weights = as_weights(weights, n_rows, backend)
        check_non_negative(weights, backend, "sample_weight")
        weights = backend.ones(n_rows) if weights is None else weights
        rows = table.rows(keys)
        age = start.age
        if (rule := self.forgetting) is not None:
            left, sizes = steps_left(keys.positions)
            weights = weights * backend.asarray(float(rule.rate) ** left)
            age = age + (1.0 - rule.rate)
            rows = rule._age_groups(
                rows, backend.asarray(float(rule.rate) ** sizes[:, None]), table
            )
        exposure = _as_exposure(per_row, n_rows, backend)
        rows[:, : table.width] += self._statistics(
            start, keys, y, weights, backend.detach(exposure)
        )
        return State(backend, start.columns, table.with_rows(keys, rows), start.extra, age)

    def _decay(
        self, state: State, X: Any, rule: UniformRule, factor: float
    ) -> tuple[GroupTable, Any]:
        backend, table = state.backend, state.posterior
        if X is None:
            aged = rule._age_groups(table.values[1:, :], factor, table)
            return table.with_values(backend.xp.concat([table.values[:1, :], aged])), state.extra
        keys, shape = read_keys(X, backend)
        state.columns.check(X, shape, self)
        known, counts = table.known(keys)
        aged = rule._age_groups(
            table.rows(known), backend.asarray(factor ** counts[:, None]), table
        )
        return table.with_rows(known, aged), state.extra

    def _merge(self, states: Sequence[State], start: State | None) -> tuple[GroupTable, Any]:
        backend, (prior, extra) = states[0].backend, self._prior()
        shared = start.posterior if start else GroupTable.of_prior(prior, self._hidden, backend)
        merged = GroupTable.restore(to_host(shared.export()), backend)
        for state in states:
            table = state.posterior
            if state.extra != extra or not bool(
                backend.xp.all(table.values[0, :] == shared.values[0, :])
            ):
                raise ValueError("the models were fitted with different priors")
            keys = Keys(table.keys(), None, table.fraction_type)
            added = table.values[1:, :] - shared.lookup(keys)
            if backend.smallest(added) < 0 or not set(shared.keys()) <= set(keys.distinct):
                raise ValueError(
                    "a model knows less than the base, so it cannot have started from it"
                )
            merged = merged.with_rows(keys, merged.lookup(keys) + added)
        return merged, extra

    def _digest(self, state: State) -> list[float]:
        values = state.backend.to_numpy(state.posterior.values).ravel()
        keys = zlib.crc32(repr(state.posterior.keys()).encode())
        return [*divmod(keys, 2**16), float(np.sum(np.cos(np.arange(len(values))) * values))]

    def _export_posterior(self, posterior: GroupTable) -> dict[str, Any]:
        return posterior.export()

    def _restore_posterior(self, saved: dict[str, Any], backend: Backend) -> GroupTable:
        return GroupTable.restore(saved, backend)

    def _groups(self) -> "Groups":
        self._fitted()
        return Groups(self)

    @property
    def prior_(self) -> Array:
        """The parameters of a group that has no data."""
        with self._lock:
            state = self._fitted()
            return state.backend.result(state.posterior.values[0, : state.posterior.width] * 1.0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


def _as_exposure(value: Any, n_rows: int, backend: Backend) -> Array | None:
    exposure = as_optional(value, n_rows, backend, "exposure")
    if n_rows:
        check_non_negative(exposure, backend, "exposure")
    return exposure


class Groups(Mapping[Any, Array]):
    """A read-only view of each group's parameters. An unseen key gives the prior's."""

    def __init__(self, model: GroupedModel) -> None:
        self._model = model

    def __getitem__(self, key: Any) -> Array:
        column = np.empty(1, dtype=object)
        column[0] = np.asarray(on_host(key))[()] if hasattr(key, "shape") else key
        with self._model._lock:
            state = self._model._fitted()
            return state.backend.result(state.posterior.lookup(factorize(column, "keys"))[0, :])

    def __contains__(self, key: object) -> bool:
        with self._model._lock:
            return key in self._model._fitted().posterior

    def __iter__(self) -> Iterator[Any]:
        with self._model._lock:
            table: GroupTable = self._model._fitted().posterior
            return iter(table.keys())

    def __len__(self) -> int:
        return int(self._model._fitted().posterior.size) - 1

    def __repr__(self) -> str:
        return repr(dict(self))
