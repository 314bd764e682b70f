"""Like estimators stacked, so that one array operation scores them all.

A bank is a cache. The roster tells it which learners have changed, whoever changed them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Array, Backend
from arraybandits.estimators.grouped import GroupedModel
from arraybandits.estimators.linear import LinearModel
from arraybandits.inference.predictive import Response
from arraybandits.inputs.arrays import as_floats
from arraybandits.inputs.columns import Columns
from arraybandits.inputs.keys import read_keys
from arraybandits.posteriors.draws import slices
from arraybandits.posteriors.marginals import Marginals

# Above this many features, renewing an explicit root after each update costs more than it saves.
_WIDEST_STACK = 128


class LinearBank:
    """Each learner's mean, and an explicit root U of its covariance U Uᵀ."""

    def __init__(self, learners: Sequence[LinearModel]) -> None:
        self.learners, self.stale = learners, set(range(len(learners)))
        self._layout: tuple[Backend, int] | None = None

    def marginals(self, X: Any, backend: Backend) -> tuple[Marginals, Array] | None:
        """Contexts × learners, and X as an array; or None if the learners are too wide."""
        shape = X.shape if hasattr(X, "shape") else np.shape(X[:1])
        if len(shape) != 2 or not 0 < shape[1] <= _WIDEST_STACK:
            return None
        design = as_floats(X, backend, "X")
        (n_contexts, width), n_learners = design.shape, len(self.learners)
        if self._layout != (backend, width):
            self._allocate(backend, width)
        for column in tuple(self.stale):
            self._renew(column, X, backend)
        if hasattr(X, "columns"):
            for columns in set(self._columns) - {None}:
                columns.check(X, design.shape, self.learners[0])
        blocks = []
        for part in slices(n_contexts, max(128, backend.workspace // 32 // (n_learners * width))):
            # With the contexts along the last axis, the sums of squares run in long strides.
            roots = backend.xp.reshape(self._roots @ design[part, :].T, (n_learners, width, -1))
            blocks.append(backend.row_norms(roots.mT).T)
        response = Response(self._link, 1.0, self._a if self._student else None)
        return response.marginals(backend, design @ self._means.T, backend.join(blocks)), design

    def _allocate(self, backend: Backend, width: int) -> None:
        n_learners = len(self.learners)
        self.stale, self._layout = set(range(n_learners)), None
        self._means = backend.zeros(n_learners, width)
        self._roots = backend.zeros(n_learners * width, width)
        self._identity, self._a = backend.eye(width), np.ones(n_learners)
        self._columns: list[Any] = [None] * n_learners
        self._layout = backend, width

    def _renew(self, column: int, X: Any, backend: Backend) -> None:
        learner, width = self.learners[column], self._identity.shape[0]
        with learner._lock:
            state = learner._state or learner._enter(None, backend, X)[0]
            state.columns.check(X, (1, width), learner)
            gaussian, response = state.posterior, learner._response(state.extra)
            self._columns[column] = learner._state and state.columns
        mean, root = gaussian.project(self._identity)
        self._means[column, :] = mean
        scale = response.scale * gaussian.scale**-0.5
        self._roots[column * width : (column + 1) * width, :] = root.T * scale
        self._link, self._student = response.link, response.a is not None
        self._a[column] = response.a or 1.0
        self.stale.discard(column)


class GroupBank:
    """Each learner's parameters for the groups of the latest call."""

    def __init__(self, learners: Sequence[GroupedModel]) -> None:
        self.learners, self.stale = learners, set(range(len(learners)))
        self._asked: tuple[Backend, Columns, list[Any], str | None] | None = None
        self._parameters: Array = None

    def marginals(self, X: Any, backend: Backend) -> tuple[Marginals, None]:
        keys, shape = read_keys(X, backend)
        asked = backend, Columns.of(X, shape), keys.distinct, keys.fraction_type
        if asked != self._asked:
            self.stale, self._asked, self._parameters = set(range(len(self.learners))), asked, None
        for column in tuple(self.stale):
            with (learner := self.learners[column])._lock:
                rows = learner._meet(learner._state, backend, X, shape).posterior.lookup(keys)
            if self._parameters is None:
                self._parameters = backend.zeros(rows.shape[0], len(self.learners), rows.shape[1])
            self._parameters[:, column, :] = rows
            self.stale.discard(column)
        return self.learners[0]._family(backend, keys.by_row(self._parameters, backend)), None
