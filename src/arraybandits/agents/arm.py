"""An action, what learns about it, and how its outcome turns into a reward."""

import inspect
from collections.abc import Callable, Hashable
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar, Protocol

import numpy as np

from arraybandits.agents.pipelines import innermost
from arraybandits.backend.protocols import Array
from arraybandits.backend.registry import backend_of


class Learner(Protocol):
    """What an agent needs of a learner that is not one of this library's estimators."""

    random_state: Any

    def sample(self, X: Any, size: int = 1) -> Array:
        """Draws of the mean outcome, in shape ``(size, n_rows, ...)``."""

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Learn from more rows."""


class Arm:
    """One of an agent's actions.

    Parameters
    ----------
    action_token : hashable
        What ``pull`` returns for this arm. It must be unique within an agent.
    reward_function : callable, optional
        Turns the learner's draws, of shape ``(size, n_contexts, ...)``, into rewards of shape
        ``(size, n_contexts)``. If it has a parameter named ``X``, it also gets the contexts.
        By default the draw is the reward; for a ``DirichletClassifier`` with numeric classes,
        the expected class value is.
    learner : estimator or LearnerPipeline, optional
        A ``LipschitzContextualAgent`` sets this to its shared learner.
    """

    # Changes when any arm does, so that an agent need not look at each of its own every time.
    _revision: ClassVar[object] = None

    def __init__(
        self,
        action_token: Hashable,
        reward_function: Callable[..., Array] | None = None,
        learner: Any = None,
    ) -> None:
        self.action_token = action_token
        self.reward_function = reward_function
        self.learner = learner

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        Arm._revision = object()

    def __repr__(self) -> str:
        return f"Arm({self.action_token!r}, learner={self.learner!r})"

    def pull(self) -> Any:
        """The action token."""
        return self.action_token

    def sample(self, X: Any, size: int = 1) -> Array:
        """Draw the mean reward jointly over the rows, in shape ``(size, n_rows)``."""
        return self._reward(self.learner.sample(X, size), X)

    def sample_marginal(self, X: Any, size: int = 1) -> Array:
        """Draw the mean reward independently for each row."""
        return self._reward(self.learner.sample_marginal(X, size), X)

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        """Update the learner."""
        self.learner.partial_fit(X, y, sample_weight=sample_weight)

    def decay(self, *args: Any, **kwargs: Any) -> None:
        """Decay the learner."""
        self.learner.decay(*args, **kwargs)

    def _reward(self, draws: Array, X: Any) -> Array:
        if self.reward_function is not None:
            return call_with_contexts(self.reward_function, X, draws)
        if draws.ndim == 2:
            return draws
        backend = backend_of(draws, "float64")
        return backend.result(backend.cast(draws) @ backend.asarray(class_values(self)), draws)


def call_with_contexts(function: Callable[..., Array], X: Any, *args: Any) -> Array:
    hashable = isinstance(function, Hashable)
    wants_contexts = (_takes_contexts if hashable else _takes_contexts.__wrapped__)(function)
    return function(*args, X=X) if wants_contexts else function(*args)


@lru_cache(maxsize=8192)
def _takes_contexts(function: Any) -> bool:
    try:
        return "X" in inspect.signature(function).parameters
    except ValueError:  # A built-in with no signature.
        return False


def class_values(arm: Arm) -> list[float]:
    """The reward of each class, for an arm that has no reward function."""
    learner = innermost(arm.learner)
    classes = list(getattr(learner, "classes_", getattr(learner, "alphas", [None])))
    if not all(isinstance(label, Real | np.bool_) for label in classes):
        raise ValueError(
            f"arm {arm.action_token!r} needs a reward_function, since its learner draws "
            "probabilities of classes that are not numbers"
        )
    return [float(label) for label in classes]
