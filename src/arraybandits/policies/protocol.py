"""What a policy sees, and what it must provide."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from arraybandits.backend.protocols import Array, Backend


class Beliefs(Protocol):
    """The posterior of every arm's mean reward, in a batch of contexts."""

    backend: Backend
    #: The array API namespace of all the arrays here.
    xp: Any
    #: Contexts × arms.
    shape: tuple[int, int]
    #: Which arms may be chosen, in that shape; None if all may.
    available: Array | None
    #: Whether a mean or quantile has had to be estimated from draws.
    estimated: bool

    def draw(self) -> Array:
        """One draw, contexts × arms: independent for each context, and joint over the arms."""

    def sample(self, size: int) -> Array:
        """Draws × contexts × arms, joint over the arms. Contexts may share their randomness."""

    def mean(self, samples: int = 1000) -> Array:
        """Contexts × arms: in closed form where there is one, else from ``samples`` draws."""

    def quantile(self, level: float, samples: int = 1000) -> Array:
        """Contexts × arms: in closed form where there is one, else from ``samples`` draws."""

    def uniform(self, *shape: int) -> Array:
        """Uniform draws on [0, 1), from the agent's stream."""

    def in_parts(self, function: Callable[["Beliefs"], Array], depth: int) -> Array:
        """Apply a function that holds ``depth`` numbers for each context and arm, in parts."""


@runtime_checkable
class Policy(Protocol):
    """What an agent needs of a policy.

    Two more methods are optional. ``probabilities(beliefs, samples)`` returns the chance of
    each arm in each context; without it, the agent counts the winners of ``samples`` calls of
    ``scores``. ``update_weights(beliefs)`` returns, in the same shape, a factor for the weight
    of each reward.
    """

    def scores(self, beliefs: Beliefs) -> Array:
        """Contexts × arms. The available arm with the highest score wins; ties break at random."""
