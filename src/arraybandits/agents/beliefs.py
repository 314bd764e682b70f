"""What an agent shows its policy: all arms' rewards, gathered from their teams."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from arraybandits.agents.arm import Arm, call_with_contexts
from arraybandits.agents.audit import Audit
from arraybandits.agents.learners import is_native
from arraybandits.agents.pipelines import innermost
from arraybandits.agents.rewards import exact_mean, exact_quantile, rewards
from arraybandits.agents.roster import Roster, Team
from arraybandits.agents.views import BankView, EstimatorView, ForeignView, View, to_backend
from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.stream import Stream
from arraybandits.inputs.tables import take_rows
from arraybandits.posteriors.draws import slices


class Scene(NamedTuple):
    """What stays the same over all the contexts of one call."""

    roster: Roster
    backend: Backend
    stream: Stream
    #: The rows that the arms' one learner gets for some contexts, arm by arm.
    rows_for: Callable[[Sequence[Arm], Any], Any]
    batch_reward_function: Callable[..., Array] | None
    audit: Audit


class AgentBeliefs:
    """Implements :class:`Beliefs`. Learners are consulted when first needed."""

    def __init__(self, scene: Scene, X: Any, n_contexts: int, available: Array | None) -> None:
        self._scene, self._X, self.available = scene, X, available
        self.backend, self.xp = scene.backend, scene.backend.xp
        self.shape, self.estimated = (n_contexts, len(scene.roster.arms)), False
        self._known_views: list[tuple[Team, View]] = []

    def draw(self) -> Array:
        return self._rewards(lambda view: view.draw(self._scene.stream))[0, ...]

    def sample(self, size: int) -> Array:
        self.backend.require_draws(size, self.shape[0] * self.shape[1])
        return self._rewards(lambda view: view.sample(self._scene.stream, size))

    def mean(self, samples: int = 1000) -> Array:
        return self._statistic(exact_mean, lambda draws: self.xp.mean(draws, axis=0), samples)

    def quantile(self, level: float, samples: int = 1000) -> Array:
        return self._statistic(
            lambda team, view: exact_quantile(team, view, level),
            lambda draws: self.backend.quantile(draws, level),
            samples,
        )

    def uniform(self, *shape: int) -> Array:
        return self.backend.uniform(self._scene.stream.on(self.backend), shape)

    def in_parts(self, function: Callable[[Any], Array], depth: int) -> Array:
        n_contexts, n_arms = self.shape
        step = self.backend.workspace // (4 * n_arms * depth)
        if n_contexts <= max(step, 1):
            return function(self)
        results = []
        for rows in slices(n_contexts, step):
            available = None if self.available is None else self.available[rows, :]
            part = AgentBeliefs(
                self._scene, take_rows(self._X, rows), rows.stop - rows.start, available
            )
            results.append(function(part))
            self.estimated |= part.estimated
        return self.backend.join(results)

    def _statistic(
        self,
        exact: Callable[[Team, View], Array | None],
        estimate: Callable[[Array], Array],
        samples: int,
    ) -> Array:
        if self._scene.batch_reward_function is not None:
            self.estimated = True
            return self.in_parts(lambda part: estimate(part.sample(samples)), samples)
        columns = [exact(team, view) for team, view in self._views()]
        for index in [index for index, column in enumerate(columns) if column is None]:
            self.estimated = True
            columns[index] = self.in_parts(partial(_estimate, index, estimate, samples), samples)
        return self._gathered(columns)

    def _rewards(self, outcomes: Callable[[View], Array]) -> Array:
        function, views = self._scene.batch_reward_function, self._views()
        if function is None:
            return self._gathered([rewards(t, outcomes(v), self._X, v.backend) for t, v in views])
        draws = outcomes(views[0][1])
        by_arm = self.xp.permute_dims(draws, (2, 1, 0, 3)[: draws.ndim])
        tokens = [arm.action_token for arm in self._scene.roster.arms]
        values = to_backend(call_with_contexts(function, self._X, by_arm, tokens), self.backend)
        if values.shape != by_arm.shape[:3]:
            raise ValueError(
                f"batch_reward_function must return shape {tuple(by_arm.shape[:3])} "
                f"(arms, contexts, draws), not {tuple(values.shape)}"
            )
        return self._gathered([self.xp.permute_dims(values, (2, 1, 0))])

    def _gathered(self, columns: list[Array]) -> Array:
        """The teams' results side by side, in the order of the arms."""
        backend = self.backend
        if len(columns) == 1:
            values = to_backend(columns[0], backend)
        else:
            order = np.argsort(
                [position for team, _ in self._views() for position in team.positions]
            )
            values = self.xp.concat([to_backend(column, backend) for column in columns], axis=-1)
            values = backend.take(values, backend.indices(order), axis=-1)
        self._scene.audit.rewards(values)
        return values

    def _views(self) -> list[tuple[Team, View]]:
        if not self._known_views:
            self._known_views = [(team, self._view(team)) for team in self._scene.roster.teams]
        return self._known_views

    def _view(self, team: Team) -> View:
        scene, learner = self._scene, innermost(team.arms[0].learner)
        if team.bank is not None:
            rows = scene.rows_for(team.arms[:1], self._X)
            backend = scene.roster.backend_for(learner, rows, self.backend)
            marginals, features = team.bank.marginals(rows, backend)
            scene.audit.features(features, backend)
            return BankView(backend, marginals)
        rows, shape = scene.rows_for(team.arms, self._X), (self.shape[0], len(team.arms))
        if not is_native(learner):
            return ForeignView(learner, rows, self.backend, *shape)
        with learner._lock:
            backend = scene.roster.backend_for(learner, rows, self.backend)
            predictive = learner._predictive(backend, rows)
        scene.audit.features(predictive.unchecked(), backend)
        return EstimatorView(predictive, backend, *shape)


def _estimate(
    index: int, estimate: Callable[[Array], Array], samples: int, beliefs: AgentBeliefs
) -> Array:
    team, view = beliefs._views()[index]
    draws = rewards(team, view.sample(beliefs._scene.stream, samples), beliefs._X, view.backend)
    draws = to_backend(draws, beliefs.backend)
    # An order statistic could hide a draw that is not finite.
    return estimate(draws) + 0.0 * beliefs.xp.sum(0.0 * draws, axis=0)
