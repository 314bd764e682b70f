"""Epsilon-greedy."""

from dataclasses import dataclass

from arraybandits.backend.protocols import Array
from arraybandits.inputs import parameters
from arraybandits.policies.choice import averaged, shares, uniform_shares
from arraybandits.policies.protocol import Beliefs


@dataclass(frozen=True)
class EpsilonGreedy:
    """Choose the arm with the highest posterior mean, or now and then any arm.

    Parameters
    ----------
    epsilon : float in [0, 1]
        The chance, in each context, of choosing uniformly.
    samples : int
        The number of draws, for arms whose mean has no closed form.
    """

    epsilon: float = 0.1
    samples: int = 1000

    def __post_init__(self) -> None:
        parameters.fraction(self.epsilon, "epsilon")
        parameters.count(self.samples, "samples")

    def scores(self, beliefs: Beliefs) -> Array:
        greedy = beliefs.uniform(beliefs.shape[0], 1) >= self.epsilon
        return beliefs.mean(self.samples) * beliefs.backend.cast(greedy)  # Else all arms tie.

    def probabilities(self, beliefs: Beliefs, samples: int) -> Array:
        greedy = averaged(beliefs, lambda: shares(beliefs, beliefs.mean(self.samples)))
        return (1.0 - self.epsilon) * greedy + self.epsilon * uniform_shares(beliefs)
