"""Like estimators stacked, so that one array operation scores them all.

A bank is a cache. The roster tells it which learners have changed, whoever changed them.
"""

import math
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
from arraybandits.posteriors.dense import DENSE
from arraybandits.posteriors.draws import moments, slices
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.marginals import Marginals

# Wider learners are only ever asked directly: an explicit root is slower than their factor.
_WIDEST_STACK = 256


class LinearBank:
    """Each learner's mean, and an explicit root U of its covariance U Uᵀ.

    Renewing a root costs O(p³). A learner that has changed is asked directly instead, until
    the asking has cost as much, so one that changes at every step is never stacked.
    """

    def __init__(self, learners: Sequence[LinearModel]) -> None:
        self.learners = learners
        #: For each learner that has changed, how many rows it has since been asked about.
        self.stale = dict.fromkeys(range(len(learners)), 0)
        self._a = np.ones(len(learners))
        self._columns: list[Any] = [None] * len(learners)
        self._layout: tuple[Backend, int] | None = None
        self._means: Array = None
        self._roots: Array = None
        self._identity: Array = None

    def marginals(self, X: Any, backend: Backend) -> tuple[Marginals, Array]:
        """Contexts × learners, and X as an array."""
        design = as_floats(X, backend, "X")
        shape, n_learners = design.shape, len(self.learners)
        if len(shape) != 2 or self._layout != (backend, shape[1]):
            self._start_again(backend, Columns.of(X, shape).width)
        if self._has_intercept:
            design = DENSE.with_ones(design, backend)
        n_contexts, width = design.shape
        worth_stacking = (width // 32) ** 2 if width <= _WIDEST_STACK else math.inf
        direct = []
        for column in tuple(self.stale):
            self.stale[column] += n_contexts
            gaussian, scale = self._posterior(column, X, backend)
            if self.stale[column] > worth_stacking:
                self._stack(column, gaussian, scale)
            else:
                direct.append((column, gaussian, scale))
        if hasattr(X, "columns"):
            for columns in set(self._columns) - {None}:
                columns.check(X, (n_contexts, columns.width), self.learners[0])
        if len(direct) < n_learners:
            means, deviations = self._stacked_moments(design, backend)
        else:
            means, deviations = (backend.zeros(n_contexts, n_learners) for _ in range(2))
        for column, gaussian, scale in direct:
            if n_contexts == 1:
                means[0, column], root = gaussian.project(design[0, :])
                deviations[0, column] = (root @ root / gaussian.scale) ** 0.5 * scale
            else:
                means[:, column], deviation = moments(gaussian, design)
                deviations[:, column] = deviation * scale
        return self._response.marginals(backend, means, deviations), design

    def _start_again(self, backend: Backend, width: int) -> None:
        self.stale = dict.fromkeys(range(len(self.learners)), 0)
        self._means = self._roots = self._identity = None
        self._response: Any = None
        self._has_intercept, self._layout = self.learners[0]._has_intercept(), (backend, width)

    def _posterior(self, column: int, X: Any, backend: Backend) -> tuple[Gaussian, float]:
        learner = self.learners[column]
        state = learner._state or learner._enter(None, backend, X)[0]
        response, gaussian = learner._response(state.extra), state.posterior
        if (backend, state.columns.width) != self._layout:
            learner._enter(state, backend, X)  # Raises, and names the difference.
        if self._response is None:
            self._response = Response(response.link, 1.0, None if response.a is None else self._a)
        self._columns[column], self._a[column] = learner._state and state.columns, response.a or 1
        return gaussian, response.scale

    def _stack(self, column: int, gaussian: Gaussian, scale: float) -> None:
        backend, width = gaussian.backend, gaussian.base.size
        if self._roots is None:
            self._means = backend.zeros(len(self.learners), width)
            self._identity = backend.eye(width)
            self._roots = backend.zeros(len(self.learners) * width, width)
        self._means[column, :], root = gaussian.project(self._identity)
        scale *= gaussian.scale**-0.5
        self._roots[column * width : (column + 1) * width, :] = root.T * scale
        del self.stale[column]

    def _stacked_moments(self, design: Array, backend: Backend) -> tuple[Array, Array]:
        shape, blocks = (*self._means.shape, -1), []
        in_cache = max(64, backend.workspace // 64 // self._roots.shape[0])
        for part in slices(design.shape[0], in_cache):
            # With the contexts along the last axis, the sums of squares run in long strides.
            roots = backend.xp.reshape(self._roots @ design[part, :].T, shape)
            blocks.append(backend.row_norms(roots.mT))
        deviations = blocks[0] if len(blocks) == 1 else backend.xp.concat(blocks, axis=1)
        return (self._means @ design.T).T, deviations.T


class GroupBank:
    """Each learner's parameters for the groups of the latest call."""

    def __init__(self, learners: Sequence[GroupedModel]) -> None:
        self.learners, self.stale = learners, dict.fromkeys(range(len(learners)), 0)
        self._asked: tuple[Backend, Columns, list[Any], str | None] | None = None
        self._parameters: Array = None

    def marginals(self, X: Any, backend: Backend) -> tuple[Marginals, None]:
        keys, shape = read_keys(X, backend)
        asked = backend, Columns.of(X, shape), keys.distinct, keys.fraction_type
        if asked != self._asked:
            self.stale = dict.fromkeys(range(len(self.learners)), 0)
            self._asked, self._parameters = asked, None
        for column in tuple(self.stale):
            with (learner := self.learners[column])._lock:
                rows = learner._meet(learner._state, backend, X, shape).posterior.lookup(keys)
            if self._parameters is None:
                self._parameters = backend.zeros(rows.shape[0], len(self.learners), rows.shape[1])
            self._parameters[:, column, :] = rows
            del self.stale[column]
        return self.learners[0]._family(backend, keys.by_row(self._parameters, backend)), None
