"""The part of an agent that turns contexts into choices."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from arraybandits.agents.arm import Arm
from arraybandits.agents.audit import Audit
from arraybandits.agents.beliefs import AgentBeliefs, Scene
from arraybandits.agents.credit import Decision
from arraybandits.agents.lineup import Lineup
from arraybandits.agents.pipelines import as_seen_by_innermost
from arraybandits.agents.tokens import availability
from arraybandits.agents.views import to_backend
from arraybandits.backend.protocols import Array, Backend
from arraybandits.backend.registry import backend_of
from arraybandits.inputs import parameters
from arraybandits.inputs.columns import row_count
from arraybandits.inputs.tables import stack_rows
from arraybandits.policies import choice
from arraybandits.policies.protocol import Policy


class Decider(Lineup):
    contextual = True
    batch_reward_function: Callable[..., Array] | None = None

    def __init__(self, arms: Sequence[Arm], policy: Policy, random_seed: Any = None) -> None:
        if isinstance(policy, type) or not isinstance(policy, Policy):
            raise ValueError(f"policy must be an object with a scores method, not {policy!r}")
        self.policy = policy
        super().__init__(arms, random_seed)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self._arms)} arms, policy={self.policy!r})"

    def _rows_for(self, arms: Sequence[Arm], X: Any) -> Any:
        """What the one learner of these arms gets for these contexts, arm by arm."""
        if len(arms) == 1:
            return as_seen_by_innermost(arms[0].learner, X)
        return stack_rows([as_seen_by_innermost(arm.learner, X) for arm in arms])

    def _depth(self, X: Any) -> int:
        """About how many numbers a decision holds for each context and arm."""
        return 4

    def _pull(self, X: Any, top_k: int | None, available: Any) -> list[Any]:
        with self._lock:
            tokens = self._tokens
            indices, backend = self._choose(X, top_k, available, may_defer=False)
        positions = backend.to_numpy(indices).tolist()
        if top_k is None:
            return list(map(tokens.__getitem__, positions))
        return [[tokens[i] for i in row if i < len(tokens)] for row in positions]

    def _pull_indices(self, X: Any, top_k: int | None, available: Any) -> Array:
        with self._lock:
            indices, backend = self._choose(X, top_k, available, may_defer=True)
            return backend.xp.asarray(indices, copy=True)  # The agent remembers the original.

    def _choose(
        self, X: Any, top_k: int | None, available: Any, may_defer: bool
    ) -> tuple[Array, Backend]:
        self._thread.decision = None  # After a refused pull, no update may reach an earlier one.
        top_k = top_k if top_k is None else parameters.count(top_k, "top_k")
        beliefs, audit = self._beliefs(X, available, may_defer)
        backend, (n_contexts, n_arms) = beliefs.backend, beliefs.shape

        available = beliefs.available
        if available is not None and may_defer and backend.is_accelerator:
            # A row with no arm is marked below, and must not spoil the others with NaN.
            beliefs.available = available | ~backend.xp.any(available, axis=1, keepdims=True)

        def choose(part: AgentBeliefs) -> Array:
            scores = self._scores(part, audit)
            if top_k is None:
                return choice.winners(part, scores)
            return choice.ranking(part, scores, top_k)

        with backend.scope():
            if n_contexts:
                indices = beliefs.in_parts(choose, self._depth(X))
            else:
                indices = backend.indices(np.zeros(0 if top_k is None else (0, min(top_k, n_arms))))
            valid = audit.passed
            if available is not None:
                columns = indices[:, None] if top_k is None else indices
                chosen = backend.xp.take_along_axis(available, columns, axis=1)
                valid = valid & (chosen[:, 0] if top_k is None else chosen)
            if valid is not True:
                indices = backend.xp.where(valid, indices, backend.xp.full_like(indices, n_arms))
        self._thread.decision = Decision(self._arms, indices, not self.contextual, available)
        return indices, backend

    def _scores(self, beliefs: AgentBeliefs, audit: Audit) -> Array:
        scores = to_backend(self.policy.scores(beliefs), beliefs.backend)
        if tuple(scores.shape) != beliefs.shape:
            raise ValueError(
                f"the policy's scores must have shape {beliefs.shape}, not {tuple(scores.shape)}"
            )
        audit.rewards(scores, "score")
        return scores

    def _action_probabilities(self, X: Any, available: Any, samples: int) -> Array:
        samples = parameters.count(samples, "samples")

        def chances(part: AgentBeliefs) -> Array:
            if hasattr(self.policy, "probabilities"):
                return self.policy.probabilities(part, samples)
            wins = sum(choice.shares(part, self._scores(part, audit)) for _ in range(samples))
            return choice.counted(part, wins, samples)

        with self._lock:
            beliefs, audit = self._beliefs(X, available)
            return self._for_each_context(X, beliefs, chances)

    def _compare(self, X: Any, measure: Callable[[Array, Backend], Array], samples: int) -> Array:
        samples = parameters.count(samples, "samples")
        with self._lock:
            beliefs = self._beliefs(X, None)[0]
            return self._for_each_context(
                X, beliefs, lambda part: choice.over_draws(part, measure, samples)
            )

    def _sample(self, X: Any, size: int) -> Array:
        with self._lock, (beliefs := self._beliefs(X, None)[0]).backend.scope():
            return beliefs.backend.result(beliefs.sample(parameters.count(size, "size")), X)

    def _for_each_context(
        self, X: Any, beliefs: AgentBeliefs, answer: Callable[[AgentBeliefs], Array]
    ) -> Array:
        with (backend := beliefs.backend).scope():
            if not beliefs.shape[0]:
                return backend.zeros(*beliefs.shape)
            return backend.result(beliefs.in_parts(answer, self._depth(X)), X)

    def _beliefs(
        self, X: Any, available: Any, may_defer: bool = False
    ) -> tuple[AgentBeliefs, Audit]:
        roster, n_contexts = self._current_roster(), row_count(X)
        backend = roster.home or backend_of(X, "float64")
        defer = may_defer and backend.is_accelerator
        if available is not None:
            available = availability(available, self._positions, n_contexts, backend, not defer)
        audit = Audit(self._arms, backend, defer)
        scene = Scene(
            roster, backend, self._stream, self._rows_for, self.batch_reward_function, audit
        )
        return AgentBeliefs(scene, X, n_contexts, available), audit
