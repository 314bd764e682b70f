"""An agent with a learner for each arm."""

from typing import Any

from arraybandits.agents.base import BaseAgent
from arraybandits.agents.pipelines import as_seen_by_innermost
from arraybandits.backend.protocols import Array
from arraybandits.inference.comparison import losses, wins
from arraybandits.inference.forgetting import ForgettingRule
from arraybandits.inputs.columns import row_count


class ContextualAgent(BaseAgent):
    """Chooses an arm for each context. Each arm has its own learner.

    Parameters
    ----------
    arms : sequence of Arm
    policy : Policy
    random_seed : None, int, or a NumPy or torch generator
        The source of all draws. It replaces the learners' own ``random_state``.
    """

    _learners_see_contexts = True

    def pull(self, X: Any, top_k: int | None = None, *, available: Any = None) -> list[Any]:
        """The token of the arm chosen for each row of X.

        Parameters
        ----------
        X : array, frame, sparse matrix or list
            One context in each row.
        top_k : int, optional
            Return, for each row, a list of up to this many tokens, best first.
        available : optional
            The arms that may be chosen: tokens, or a boolean mask over ``arms``; either one
            for all rows, or one for each row.
        """
        return self._pull(X, top_k, available)

    def pull_indices(self, X: Any, top_k: int | None = None, *, available: Any = None) -> Array:
        """Like :meth:`pull`, but returns positions in ``arms``, as an array on the device of X.

        The position ``len(arms)`` means no arm. It pads ``top_k`` where too few are available.
        On a GPU, where this method never waits, it also stands in for an error about values.
        """
        return self._pull_indices(X, top_k, available)

    def action_probabilities(self, X: Any, *, available: Any = None, samples: int = 2000) -> Array:
        """The chance that :meth:`pull` chooses each arm, contexts × arms.

        Where there is no closed form, it is estimated from ``samples`` draws, and is never
        zero for an available arm.
        """
        return self._action_probabilities(X, available, samples)

    def probability_best(self, X: Any, *, samples: int = 10_000) -> Array:
        """The posterior chance that each arm has the highest mean reward, contexts × arms."""
        return self._compare(X, wins, samples)

    def expected_loss(self, X: Any, *, samples: int = 10_000) -> Array:
        """The mean reward that each arm is expected to lose to the best, contexts × arms."""
        return self._compare(X, losses, samples)

    def sample(self, X: Any, size: int = 1) -> Array:
        """Draw the mean rewards jointly over the arms: draws × contexts × arms."""
        return self._sample(X, size)

    def update(
        self, X: Any, y: Any, sample_weight: Any = None, *, arms: Any = None, available: Any = None
    ) -> None:
        """Learn from the outcomes y: all of them or, on an error, none.

        ``arms`` gives each row's token. Without it, the rows go to the arm of this thread's
        :meth:`select_for_update`, or row by row to the arms of its last pull, whichever came
        later. If that is ambiguous, this raises.

        With ``arms``, ``available`` is what it was at the pull. Only ``EXP3A`` needs it.
        """
        self._update(X, y, sample_weight, arms, X, available)

    def decay(
        self,
        X: Any = None,
        *,
        decay_rate: float | None = None,
        steps: float = 1,
        forgetting: Any = None,
    ) -> None:
        """Decay every learner once, as an estimator's ``decay`` does.

        A learner that all arms share through a featurizer takes only the number of rows from X.
        """
        if isinstance(X, ForgettingRule):
            X, forgetting = None, X
        if X is not None and not self._learners_see_contexts:
            X, steps = None, steps * row_count(X)
        self._decay(
            lambda arm: None if X is None else as_seen_by_innermost(arm.learner, X),
            {"decay_rate": decay_rate, "steps": steps, "forgetting": forgetting},
        )
