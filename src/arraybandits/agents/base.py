"""The part of an agent that takes outcomes to the right learners."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, cast

import numpy as np

from arraybandits.agents.arm import Arm
from arraybandits.agents.banks import LinearBank
from arraybandits.agents.credit import credited, still_available
from arraybandits.agents.deciding import Decider
from arraybandits.agents.learners import change_all, locked
from arraybandits.agents.roster import Roster
from arraybandits.agents.together import FEWEST, proposals
from arraybandits.agents.tokens import positions_of
from arraybandits.agents.views import to_backend
from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import backend_of
from arraybandits.inputs.columns import row_count
from arraybandits.inputs.tables import stack_rows, take_rows
from arraybandits.inputs.targets import as_weights

_DECAY_DEFAULTS = {"decay_rate": None, "steps": 1, "forgetting": None}


class BaseAgent(Decider):
    def _update(self, X: Any, y: Any, weights: Any, tokens: Any, like: Any, available: Any) -> None:
        with self._lock:
            roster, n_rows = self._roster_for_learning(), row_count(X)
            decision = self._decision if tokens is None else None
            if tokens is None:
                positions = credited(decision, self._arms, n_rows)
            else:
                positions = positions_of(tokens, self._positions, "arms")
            for name, values in (("y", y), ("sample_weight", weights), ("arms", positions)):
                if values is not None and (count := row_count(values, name)) != n_rows:
                    raise ValueError(f"{name} has {count} values, but there are {n_rows} rows")
            if not n_rows:
                return
            home = roster.home or backend_of(like, "float64")
            if hasattr(self.policy, "update_weights"):
                if available is None and decision is not None:
                    available = still_available(decision, self._arms, self.contextual)
                weights = self._importance(X, weights, positions, available, home)
            if n_rows >= FEWEST and self._update_together(X, y, weights, positions):
                return
            learners, batches = self._by_learner(roster, X, y, weights, positions)
            if len(roster.learners) > 1:
                roster.check_columns(learners, X)
            change_all(
                learners,
                lambda i: learners[i]._proposal(
                    learners[i]._state,
                    *batches[i],
                    roster.backend_for(learners[i], batches[i][0], home),
                ),
                lambda i: learners[i].partial_fit(*batches[i][:2], sample_weight=batches[i][2]),
            )

    def _update_together(self, X: Any, y: Any, weights: Any, positions: list[int]) -> bool:
        """Update the arms in one operation, if they are all alike and allow it."""
        team, *others = self._current_roster().teams
        if others or not isinstance(team.bank, LinearBank) or len(team.arms) < FEWEST:
            return False
        order, distinct, counts = _sorted_by_arm(positions, len(self._arms))
        learners = [team.bank.learners[position] for position in distinct]
        with locked(learners):
            rows = (self._rows_for(team.arms[:1], X), y, weights)
            if states := proposals(learners, rows, order, counts):
                change_all(learners, states.__getitem__, states.__getitem__)
        return bool(states)

    def _by_learner(
        self, roster: Roster, X: Any, y: Any, weights: Any, positions: Any
    ) -> tuple[list[Any], list[tuple[Any, Any, Any]]]:
        """The learners concerned, and for each its rows, targets and weights in their order."""
        if positions.count(positions[0]) == len(positions):
            learner = roster.learners[roster.learner_numbers[positions[0]]]
            return [learner], [(self._rows_for([self._arms[positions[0]]], X), y, weights)]
        order, distinct, counts = _sorted_by_arm(positions, len(self._arms))
        pieces: dict[int, list[tuple[Any, Any]]] = {}
        for position, bounds in zip(
            distinct, pairwise([0, *counts.cumsum().tolist()]), strict=True
        ):
            index = order[slice(*bounds)]
            rows = self._rows_for([self._arms[position]], take_rows(X, index))
            pieces.setdefault(roster.learner_numbers[position], []).append((index, rows))
        batches = []
        for parts in pieces.values():
            index, rows = parts[0]
            if len(parts) > 1:
                index = np.concatenate([index for index, _ in parts])
                rows = take_rows(stack_rows([rows for _, rows in parts]), np.argsort(index))
                index = np.sort(index)
            batches.append((rows, take_rows(y, index), take_rows(weights, index)))
        return [roster.learners[number] for number in pieces], batches

    def _importance(
        self, X: Any, weights: Any, positions: Any, available: Any, home: Backend
    ) -> Array:
        """The weights, times the policy's factor for each row's arm."""
        beliefs = self._beliefs(X, available)[0]
        backend, policy = beliefs.backend, cast(Any, self.policy)
        with backend.scope():
            factors = beliefs.in_parts(policy.update_weights, self._depth(X))
            factors = backend.xp.take_along_axis(
                factors, backend.indices(positions)[:, None], axis=1
            )
            factors = to_backend(factors[:, 0], home)
            if weights is None:
                return factors
            return factors * as_weights(weights, len(positions), home)

    def _decay(self, contexts_for: Callable[[Arm], Any], options: dict[str, Any]) -> None:
        with self._lock:
            roster = self._current_roster()
            learners, first_arms = roster.learners, np.unique(roster.learner_numbers, True)[1]
            if (cannot := next((x for x in learners if not hasattr(x, "decay")), None)) is not None:
                raise ValueError(f"the learner {cannot!r} has no decay method")
            rows = [contexts_for(self._arms[position]) for position in first_arms]
            given = {
                name: value for name, value in options.items() if value != _DECAY_DEFAULTS[name]
            }
            change_all(
                learners,
                lambda i: learners[i]._decayed(rows[i], **options),
                lambda i: learners[i].decay(*([] if rows[i] is None else [rows[i]]), **given),
            )


def _sorted_by_arm(positions: list[int], n_arms: int) -> tuple[Any, list[int], Any]:
    """A stable order of the rows, the arms that have any, and how many each has."""
    narrow = np.fromiter(positions, np.min_scalar_type(n_arms), len(positions))  # For a radix sort.
    counts = np.bincount(narrow)
    return np.argsort(narrow, kind="stable"), np.flatnonzero(counts).tolist(), counts[counts > 0]
