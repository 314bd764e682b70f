"""Thompson sampling."""

from dataclasses import dataclass

from arraybandits.backend.protocols import Array
from arraybandits.inference.comparison import wins
from arraybandits.policies.choice import counted, over_draws
from arraybandits.policies.protocol import Beliefs


@dataclass(frozen=True)
class ThompsonSampling:
    """Choose the best arm of one posterior draw, made afresh for each context."""

    def scores(self, beliefs: Beliefs) -> Array:
        return beliefs.draw()

    def probabilities(self, beliefs: Beliefs, samples: int) -> Array:
        return counted(beliefs, over_draws(beliefs, wins, samples) * samples, samples)
