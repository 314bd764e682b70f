"""Thompson sampling."""

from dataclasses import dataclass

from arraybandits.backend.protocols import Array
from arraybandits.policies.choice import counted, shares
from arraybandits.policies.protocol import Beliefs

_DRAWS_AT_ONCE = 500


@dataclass(frozen=True)
class ThompsonSampling:
    """Choose the best arm of one posterior draw, made afresh for each context."""

    def scores(self, beliefs: Beliefs) -> Array:
        return beliefs.draw()

    def probabilities(self, beliefs: Beliefs, samples: int) -> Array:
        def chances(part: Beliefs) -> Array:
            wins = part.backend.zeros(*part.shape)
            for done in range(0, samples, _DRAWS_AT_ONCE):
                draws = part.sample(min(_DRAWS_AT_ONCE, samples - done))
                wins += part.xp.sum(shares(part, draws), axis=0)
            return counted(part, wins, samples)

        return beliefs.in_parts(chances, min(samples, _DRAWS_AT_ONCE))
