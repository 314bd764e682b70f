"""An agent with no context."""

from typing import Any

from arraybandits.agents.base import BaseAgent
from arraybandits.backend.protocols import Array
from arraybandits.inference.comparison import losses, wins
from arraybandits.inputs.columns import row_count
from arraybandits.inputs.keys import CONSTANT


class Agent(BaseAgent):
    """Chooses among arms with no context. Each arm's learner sees the single feature 1.

    Its methods are those of :class:`ContextualAgent`, for one context and without X.

    Parameters
    ----------
    arms : sequence of Arm
    policy : Policy
    random_seed : None, int, or a NumPy or torch generator
        The source of all draws. It replaces the learners' own ``random_state``.
    """

    contextual = False

    def pull(self, top_k: int | None = None, *, available: Any = None) -> list[Any]:
        """A list that holds the chosen token, or a list of the ``top_k`` best."""
        return self._pull(CONSTANT, top_k, available)

    def pull_indices(self, top_k: int | None = None, *, available: Any = None) -> Array:
        """Like :meth:`pull`, but returns positions in ``arms``, on the learners' device."""
        return self._pull_indices(CONSTANT, top_k, available)

    def action_probabilities(self, *, available: Any = None, samples: int = 2000) -> Array:
        """The chance that :meth:`pull` chooses each arm, in shape ``(1, n_arms)``."""
        return self._action_probabilities(CONSTANT, available, samples)

    def probability_best(self, *, samples: int = 10_000) -> Array:
        """The posterior chance that each arm is the best, in shape ``(1, n_arms)``."""
        return self._compare(CONSTANT, wins, samples)

    def expected_loss(self, *, samples: int = 10_000) -> Array:
        """The mean reward that each arm is expected to lose to the best, in the same shape."""
        return self._compare(CONSTANT, losses, samples)

    def sample(self, size: int = 1) -> Array:
        """Draw the mean rewards jointly over the arms: draws × contexts × arms."""
        return self._sample(CONSTANT, size)

    def update(
        self, y: Any, sample_weight: Any = None, *, arms: Any = None, available: Any = None
    ) -> None:
        """Learn from outcomes: of the arms named, or all of the one last pulled or selected."""
        self._update(CONSTANT * row_count(y, "y"), y, sample_weight, arms, y, available)

    def decay(
        self, forgetting: Any = None, *, decay_rate: float | None = None, steps: float = 1
    ) -> None:
        """Decay every learner once, as an estimator's ``decay`` does."""
        self._decay(
            lambda arm: None, {"decay_rate": decay_rate, "steps": steps, "forgetting": forgetting}
        )
