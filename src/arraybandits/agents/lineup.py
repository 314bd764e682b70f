"""The part of an agent that keeps its arms, its random stream, and each thread's last choice."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from arraybandits.agents.arm import Arm
from arraybandits.agents.credit import Decision, credited
from arraybandits.agents.learners import change_all, is_native
from arraybandits.agents.pipelines import innermost
from arraybandits.agents.roster import Roster
from arraybandits.agents.tokens import position_of
from arraybandits.backend.protocols import Backend
from arraybandits.backend.stateful import Stateful
from arraybandits.backend.stream import Stream
from arraybandits.backend.trees import check_header, header
from arraybandits.inputs.arrays import on_host

_NEVER_CALLED = ("sample", "sample_marginal", "update")


class Lineup(Stateful):
    _roster: Roster | None

    def __init__(self, arms: Sequence[Arm], random_seed: Any) -> None:
        self._stream = Stream(random_seed)
        self._thread = threading.local()
        self._arms: tuple[Arm, ...] = ()
        self._set_arms(tuple(arms))

    @property
    def arms(self) -> list[Arm]:
        """The arms, in the order of ``pull_indices`` and ``action_probabilities``."""
        return list(self._arms)

    def arm(self, token: Any) -> Arm:
        """The arm with this token."""
        with self._lock:
            return self._arms[position_of(token, self._positions)]

    def add_arm(self, arm: Arm) -> None:
        """Add an arm after the others."""
        with self._lock:
            self._set_arms((*self._arms, arm))

    def remove_arm(self, token: Any) -> None:
        """Remove the arm with this token."""
        with self._lock:
            removed = self.arm(token)
            self._set_arms(tuple(arm for arm in self._arms if arm is not removed))

    def select_for_update(self, token: Any) -> Self:
        """Send this thread's updates to one arm, until its next pull or selection."""
        with self._lock:
            self._thread.decision = None  # In case the token is unknown.
            positions = [position_of(token, self._positions)]
            self._thread.decision = Decision(self._arms, positions, for_any_rows=True)
        return self

    @property
    def arm_to_update(self) -> Arm:
        """The arm that an update of one row would reach."""
        with self._lock:
            return self._arms[credited(self._decision, self._arms, 1)[0]]

    @property
    def rng(self) -> np.random.Generator:
        """The source of all draws, the learners' too. Assign a seed or a generator to change it."""
        return self._stream.on_host()

    @rng.setter
    def rng(self, seed: Any) -> None:
        with self._lock:
            self._stream = Stream(seed)
            self._govern(self._arms)

    def to(self, target: Any, device: Any = None) -> Self:
        """Move every learner, as an estimator's ``to`` does."""
        with self._lock:
            for learner in self._current_roster().learners:
                learner.to(target, device)
            self._roster = None
        return self

    @property
    def _decision(self) -> Decision | None:
        return getattr(self._thread, "decision", None)

    def _set_arms(self, arms: tuple[Arm, ...]) -> None:
        positions: dict[Hashable, int] = {}
        for position, arm in enumerate(arms):
            if not isinstance(arm, Arm):
                raise ValueError(f"an agent's arms must be Arm objects, not {arm!r}")
            if any(getattr(type(arm), name) is not getattr(Arm, name) for name in _NEVER_CALLED):
                raise ValueError(
                    f"agents do not call {type(arm).__name__}'s own sample or update; "
                    "put that code in a reward function or a learner"
                )
            if positions.setdefault(arm.action_token, position) != position:
                raise ValueError(f"two arms have the token {arm.action_token!r}")
        known = set(map(id, self._arms))
        new = [arm for arm in arms if id(arm) not in known]
        self._welcome(new)
        self._govern(new)
        self._arms = arms
        self._positions = positions
        self._tokens = (*positions,)
        self._roster = None

    def _welcome(self, arms: Sequence[Arm]) -> None:
        for arm in arms:
            if arm.learner is None:
                raise ValueError(f"arm {arm.action_token!r} has no learner")

    def _govern(self, arms: Sequence[Arm]) -> None:
        for arm in arms:
            learner = innermost(arm.learner)
            source = self._stream if is_native(learner) else self._stream.on_host()
            if getattr(learner, "random_state", None) is not source:
                learner.random_state = source

    def _roster_for_learning(self) -> Roster:
        """Its banks may be stale, which only a decision would notice."""
        roster = self._roster
        if roster and roster.home and roster.has_same_arms():
            return roster
        return self._current_roster()

    def _current_roster(self) -> Roster:
        if self._roster is None or not (self._roster.has_same_arms() and self._roster.refresh()):
            if not self._arms:
                raise ValueError("no arm is available: the agent has none")
            self._welcome(self._arms)
            self._govern(self._arms)
            self._roster = Roster(self._arms)
        return self._roster

    def _bound(self) -> Backend | None:
        return self._current_roster().home if self._arms else None

    def _saved(self) -> dict[str, Any]:
        roster, decision = self._current_roster(), self._decision
        saved = header(self) | {"tokens": list(self._positions), "sharing": roster.learner_numbers}
        if decision is not None and decision.arms is self._arms:
            positions = np.asarray(on_host(decision.positions)).tolist()
            available = (
                None if decision.available is None else np.array(on_host(decision.available))
            )
            saved["decision"] = positions, decision.for_any_rows, available
        return saved | {
            "stream": self._stream.export(),
            "learners": list(map(_saved, roster.learners)),
        }

    def _adopt(self, saved: dict[str, Any], place: Backend | None, checked: bool) -> None:
        check_header(saved, self)
        roster, stream = self._current_roster(), Stream.restore(saved["stream"])
        if saved["tokens"] != list(self._positions):
            raise ValueError(f"the state has arms {saved['tokens']}, not {list(self._positions)}")
        if saved["sharing"] != roster.learner_numbers:
            raise ValueError("the state's arms share their learners in another way than these do")
        learners, states, homes = roster.learners, saved["learners"], {}

        def revived(i: int) -> Any:
            homes[i], state = learners[i]._revived(states[i], place, checked)
            return state

        decision = Decision(self._arms, *saved["decision"]) if "decision" in saved else None
        change_all(learners, revived, lambda i: learners[i].load_state_dict(states[i]))
        for i, home in homes.items():
            learners[i]._home = home
        self._thread = threading.local()
        self._thread.decision = decision
        if stream.seed is not None:
            self._stream = stream
        self._govern(self._arms)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return super().__getstate__() | {"_roster": None, "_thread": self._decision}

    def __setstate__(self, contents: dict[str, Any]) -> None:
        self.__dict__.update(contents, _thread=threading.local())
        self._thread.decision = contents["_thread"]


def _saved(learner: Any) -> Any:
    if is_native(learner):
        with learner._lock:
            return learner._saved_without_stream()
    if not hasattr(learner, "state_dict"):
        raise ValueError(
            f"{learner!r} has no state_dict method, so what it has learned would be lost"
        )
    return learner.state_dict()
