"""Sorts an agent's arms into teams that can be scored together."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import chain, compress
from operator import attrgetter, is_not
from typing import Any

import numpy as np

from arraybandits.agents.arm import Arm, class_values
from arraybandits.agents.banks import GroupBank, LinearBank
from arraybandits.agents.learners import is_native
from arraybandits.agents.pipelines import innermost, transformers
from arraybandits.backend.protocols import Backend
from arraybandits.backend.registry import get_backend, owner
from arraybandits.estimators.base import Estimator
from arraybandits.estimators.grouped import GroupedModel

_PARTS = attrgetter("learner", "reward_function")
_REVISION = attrgetter("_revision")


class Team:
    """Arms that share one learner, or that each have their own in one bank."""

    def __init__(
        self, positions: list[int], arms: Sequence[Arm], bank: LinearBank | GroupBank | None = None
    ) -> None:
        self.positions, self.bank = positions, bank
        self.arms = [arms[position] for position in positions]
        self.has_reward_functions = any(arm.reward_function is not None for arm in self.arms)

    @cached_property
    def class_values(self) -> list[float]:
        return class_values(self.arms[0])


class Roster:
    """Valid for as long as ``has_same_arms`` and ``refresh`` say so."""

    def __init__(self, arms: Sequence[Arm]) -> None:
        self.arms, self._arm_revision = arms, Arm._revision
        self._parts = list(chain.from_iterable(map(_PARTS, arms)))
        sharing: dict[int, list[int]] = defaultdict(list)
        for position, arm in enumerate(arms):
            sharing[id(innermost(arm.learner))].append(position)
        #: The distinct learners, and the number of each arm's among them.
        self.learners = [innermost(arms[positions[0]].learner) for positions in sharing.values()]
        self.learner_numbers = [0] * len(arms)
        for number, positions in enumerate(sharing.values()):
            for position in positions:
                self.learner_numbers[position] = number
        self._native = list(filter(is_native, self.learners))
        self._revisions = list(map(_REVISION, self._native))
        #: Where the first learner that is bound to a device lives.
        self.home: Backend | None = next(filter(None, (x._bound() for x in self._native)), None)
        self._kinds = list(map(self._kind, self._native))
        self._places: dict[int, tuple[LinearBank | GroupBank, int]] = {}
        self.teams = self._form_teams(list(sharing.values()))

    def backend_for(self, learner: Estimator, rows: Any, caller: Backend) -> Backend:
        """A learner that is not bound follows the others, or else its rows, or the caller."""
        if learner._state is not None:
            return learner._state.backend
        own = learner._backend_for(rows)
        if learner._home or (self.home is None and owner(rows)):
            return own
        return get_backend(caller.name, caller.device_name, own.dtype_name)

    def check_columns(self, learners: Sequence[Any], X: Any) -> None:
        """A first fit must not take other columns than the arms that see the same contexts."""
        if all(getattr(learner, "_state", True) for learner in learners):
            return
        direct = [arm.learner for arm in self.arms if is_native(arm.learner)]
        fitted = next((learner for learner in direct if learner._state), None)
        if fitted is not None and not set(map(id, direct)).isdisjoint(map(id, learners)):
            fitted._state.columns.check(
                X, X.shape if hasattr(X, "shape") else np.shape(np.asarray(X, object)), fitted
            )

    def _kind(self, learner: Estimator) -> Hashable:
        # A first fit changes nothing here, as long as it is where the others are.
        place = learner._bound() or self.home
        return learner._kind(), place and (place.name, place.device_name)

    def _form_teams(self, sharing: list[list[int]]) -> list[Team]:
        teams: list[Team] = []
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for positions in sharing:
            learner = innermost((arm := self.arms[positions[0]]).learner)
            if len(positions) == 1 and is_native(learner) and learner._can_stack():
                steps = tuple(map(id, transformers(arm.learner)))
                alike[self._kind(learner), steps, arm.reward_function is None].append(positions[0])
            else:
                teams.append(Team(positions, self.arms))
        for positions in alike.values():
            learners = [innermost(self.arms[position].learner) for position in positions]
            bank = (GroupBank if isinstance(learners[0], GroupedModel) else LinearBank)(learners)
            self._places.update({id(learner): (bank, i) for i, learner in enumerate(learners)})
            teams.append(Team(positions, self.arms, bank))
        return teams

    def has_same_arms(self) -> bool:
        """Whether each arm still has the same learner and reward function."""
        if (revision := Arm._revision) is not self._arm_revision:
            if any(map(is_not, chain.from_iterable(map(_PARTS, self.arms)), self._parts)):
                return False
            self._arm_revision = revision
        return True

    def refresh(self) -> bool:
        """Mark the learners that have changed. False if the teams themselves are out of date."""
        revisions = list(map(_REVISION, self._native))
        for index in compress(range(len(revisions)), map(is_not, revisions, self._revisions)):
            learner = self._native[index]
            if self._kind(learner) != self._kinds[index]:
                return False
            if place := self._places.get(id(learner)):
                place[0].stale[place[1]] = 0
        self._revisions = revisions
        return True
