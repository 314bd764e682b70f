"""An agent whose arms share one learner."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from arraybandits.agents.arm import Arm
from arraybandits.agents.contextual import ContextualAgent
from arraybandits.agents.featurizers import ArmColumnFeaturizer, ArmFeaturizer
from arraybandits.agents.pipelines import as_seen_by_innermost, innermost
from arraybandits.agents.roster import Roster
from arraybandits.backend.protocols import Array
from arraybandits.estimators.linear import LinearModel
from arraybandits.inputs.columns import row_count
from arraybandits.inputs.tables import stack_rows, take_rows, with_column
from arraybandits.policies.protocol import Policy
from arraybandits.posteriors.draws import slices


class LipschitzContextualAgent(ContextualAgent):
    """Chooses an arm for each context, with one learner over context and arm together.

    What it learns about one arm carries over to similar arms, and to new ones.

    Parameters
    ----------
    arms : sequence of Arm
        Their ``learner`` is set to the shared one.
    policy : Policy
    arm_featurizer : ArmFeaturizer
        Makes the learner's row for each context and arm.
    learner : estimator or LearnerPipeline
    batch_reward_function : callable, optional
        ``f(draws, tokens)`` turns draws of shape ``(arms, contexts, size, ...)`` into rewards
        of shape ``(arms, contexts, size)``, in place of the arms' own reward functions. If it
        has a parameter named ``X``, it also gets the contexts.
    random_seed : None, int, or a NumPy or torch generator
        The source of all draws. It replaces the learner's own ``random_state``.
    """

    _learners_see_contexts = False

    def __init__(
        self,
        arms: Sequence[Arm],
        policy: Policy,
        arm_featurizer: ArmFeaturizer,
        learner: Any,
        batch_reward_function: Callable[..., Array] | None = None,
        random_seed: Any = None,
    ) -> None:
        self.arm_featurizer = arm_featurizer
        self._learner = learner
        self.batch_reward_function = batch_reward_function
        super().__init__(arms, policy, random_seed)

    @property
    def learner(self) -> Any:
        """The shared learner."""
        return self._learner

    @learner.setter
    def learner(self, learner: Any) -> None:
        with self._lock:
            self._learner = learner
            self._welcome(self._arms)

    def _welcome(self, arms: Sequence[Arm]) -> None:
        if self._learner is None:
            raise ValueError("a LipschitzContextualAgent needs a learner")
        for arm in arms:
            arm.learner = self._learner

    def _rows_for(self, arms: Sequence[Arm], X: Any) -> Any:
        return as_seen_by_innermost(self._learner, self._featurized(arms, X))

    def _featurized(self, arms: Sequence[Arm], X: Any) -> Any:
        rows = self.arm_featurizer.transform(X, action_tokens=list(self._tokens))
        if row_count(rows) != len(arms) * row_count(X):
            raise ValueError(
                f"the arm featurizer must return {len(arms)} × {row_count(X)} rows, one for each "
                f"arm and context, not {row_count(rows)}"
            )
        return rows

    def _by_learner(
        self, roster: Roster, X: Any, y: Any, weights: Any, positions: Any
    ) -> tuple[list[Any], list[tuple[Any, Any, Any]]]:
        # The featurizer gets all the tokens, as at the pull, so that it gives the same rows.
        featurizer, tokens, chosen = self.arm_featurizer, list(self._positions), np.array(positions)
        if type(featurizer) is ArmColumnFeaturizer:
            rows = with_column(X, featurizer.column_name, tokens, chosen)
        else:
            blocks = []
            for part in slices(len(chosen), 2**16 // len(tokens)):
                count = part.stop - part.start
                every = self._featurized(self._arms, take_rows(X, part))
                blocks.append(take_rows(every, chosen[part] * count + np.arange(count)))
            rows = stack_rows(blocks)
        return roster.learners, [(as_seen_by_innermost(self._learner, rows), y, weights)]

    def _depth(self, X: Any) -> int:
        learner, n_arms = innermost(self._learner), len(self._arms)
        if not isinstance(learner, LinearModel):
            return 64
        size: int = learner._state.posterior.base.size if learner._state else 256
        if not learner.sparse:
            return 4 + size // 4  # Each row is as long as the weights.
        # Each context gets a draw of all the weights, and may bring new ones.
        return 4 + (4096 + size // 4) // n_arms
