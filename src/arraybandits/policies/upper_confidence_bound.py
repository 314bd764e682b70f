"""Bayes-UCB."""

from dataclasses import dataclass

from arraybandits.backend.protocols import Array
from arraybandits.inputs import parameters
from arraybandits.policies.choice import averaged, shares
from arraybandits.policies.protocol import Beliefs


@dataclass(frozen=True)
class UpperConfidenceBound:
    """Choose the arm with the highest posterior quantile.

    Parameters
    ----------
    alpha : float in (0, 1)
        The level of the quantile. Higher levels explore more.
    samples : int
        The number of draws, for arms whose quantile has no closed form.
    """

    alpha: float = 0.68
    samples: int = 1000

    def __post_init__(self) -> None:
        parameters.level(self.alpha, "alpha")
        parameters.count(self.samples, "samples")

    def scores(self, beliefs: Beliefs) -> Array:
        return beliefs.quantile(self.alpha, self.samples)

    def probabilities(self, beliefs: Beliefs, samples: int) -> Array:
        return averaged(beliefs, lambda: shares(beliefs, self.scores(beliefs)))
