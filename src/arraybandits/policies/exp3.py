"""EXP3 with implicit exploration, on posterior means."""

from dataclasses import dataclass

from arraybandits.backend.protocols import Array
from arraybandits.inputs import parameters
from arraybandits.policies.choice import averaged, gumbel_scores, masked, uniform_shares
from arraybandits.policies.protocol import Beliefs


@dataclass(frozen=True)
class EXP3A:
    """Choose by a softmax of the posterior means, and weight rewards by their rarity (Neu 2015).

    An arm's chance is ``p = (1 - gamma) * softmax(eta * mean) + gamma / n_arms``, and its
    rewards get the weight ``1 / (p + ix_gamma)``.

    Parameters
    ----------
    gamma : float in [0, 1]
        The share of uniform exploration.
    eta : float
        The softmax's inverse temperature.
    ix_gamma : float, optional
        Bounds the weights; ``eta / 2`` by default.
    samples : int
        The number of draws, for arms whose mean has no closed form.
    """

    gamma: float = 0.0
    eta: float = 1.0
    ix_gamma: float | None = None
    samples: int = 100

    def __post_init__(self) -> None:
        parameters.fraction(self.gamma, "gamma")
        parameters.positive(self.eta, "eta")
        parameters.non_negative(self.ix_gamma or 0.0, "ix_gamma")
        parameters.count(self.samples, "samples")

    def scores(self, beliefs: Beliefs) -> Array:
        if self.gamma:
            chances = beliefs.backend.at_least(self._chances(beliefs), beliefs.backend.tiny)
            return gumbel_scores(beliefs, beliefs.xp.log(chances))
        return gumbel_scores(beliefs, self._logits(beliefs))

    def probabilities(self, beliefs: Beliefs, samples: int) -> Array:
        return averaged(beliefs, lambda: self._chances(beliefs))

    def update_weights(self, beliefs: Beliefs) -> Array:
        bound = self.eta / 2 if self.ix_gamma is None else self.ix_gamma
        return 1.0 / (self._chances(beliefs) + bound)

    def _logits(self, beliefs: Beliefs) -> Array:
        means = beliefs.mean(self.samples)
        gaps = means - beliefs.backend.row_maxima(masked(beliefs, means))
        return beliefs.backend.at_least(gaps * self.eta, -beliefs.backend.huge / 2)

    def _chances(self, beliefs: Beliefs) -> Array:
        softmax = beliefs.backend.softmax(masked(beliefs, self._logits(beliefs)))
        return (1.0 - self.gamma) * softmax + self.gamma * uniform_shares(beliefs)
