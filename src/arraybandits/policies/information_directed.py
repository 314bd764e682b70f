"""Information-directed sampling."""

import math
from dataclasses import dataclass

from arraybandits.backend.protocols import Array
from arraybandits.inputs import parameters
from arraybandits.policies.choice import averaged, leaders, masked, shares
from arraybandits.policies.protocol import Beliefs


@dataclass(frozen=True)
class InformationDirectedSampling:
    """Variance-based information-directed sampling (Russo and Van Roy 2018).

    Each arm has an expected regret, and a gain: how much its mean reward varies with the
    identity of the best arm. The policy mixes the two arms that minimise regret² / gain.
    Under ``top_k``, the other arms follow by expected regret.

    Parameters
    ----------
    samples : int
        The number of draws from which regret and gain are estimated.
    """

    samples: int = 1000

    def __post_init__(self) -> None:
        parameters.count(self.samples, "samples")

    def scores(self, beliefs: Beliefs) -> Array:
        return beliefs.in_parts(self._scores, self._depth(beliefs))

    def probabilities(self, beliefs: Beliefs, samples: int) -> Array:
        def chances(part: Beliefs) -> Array:
            part.estimated = True
            return averaged(part, lambda: _best_mixture(part, *self._regret_and_gain(part)))

        return beliefs.in_parts(chances, self._depth(beliefs))

    def _depth(self, beliefs: Beliefs) -> int:
        return self.samples + 2 * beliefs.shape[1]

    def _scores(self, beliefs: Beliefs) -> Array:
        regret, gain = self._regret_and_gain(beliefs)
        mixture = _best_mixture(beliefs, regret, gain)
        # An exponential race: each arm comes first with its share of the mixture.
        times = -beliefs.xp.log1p(-beliefs.uniform(*beliefs.shape)) + beliefs.backend.eps
        return 2.0 * beliefs.backend.cast(leaders(beliefs, mixture / times)) - regret

    def _regret_and_gain(self, beliefs: Beliefs) -> tuple[Array, Array]:
        """Both in units of the largest regret in each context."""
        xp, backend = beliefs.xp, beliefs.backend
        draws = masked(beliefs, beliefs.sample(self.samples), 0.0)
        draws = draws / (backend.row_maxima(xp.max(abs(draws), axis=0)) + backend.tiny)
        means = xp.mean(draws, axis=0)
        regret = masked(
            beliefs, xp.mean(backend.row_maxima(masked(beliefs, draws)), axis=0) - means, 0.0
        )
        regret = backend.at_least(regret, 0.0)
        unit = backend.row_maxima(regret) + backend.eps
        is_best = xp.permute_dims(shares(beliefs, draws), (1, 2, 0))
        counts = xp.sum(is_best, axis=2, keepdims=True)
        shifts = is_best @ xp.permute_dims((draws - means) / unit, (1, 0, 2))
        gain = xp.sum(shifts**2 / (counts + backend.eps), axis=1) / self.samples
        return regret / unit, gain


def _best_mixture(beliefs: Beliefs, regret: Array, gain: Array) -> Array:
    """The distribution over arms with the least information ratio. It needs two at most."""
    xp, backend = beliefs.xp, beliefs.backend
    (n_contexts, n_arms), tiny = beliefs.shape, backend.tiny**0.25
    # For each pair, weight q on the first arm. The ratio is convex in q, with this minimum.
    regret_step = regret[:, :, None] - regret[:, None, :]
    gain_step = gain[:, :, None] - gain[:, None, :]
    weight = regret[:, None, :] / regret_step - 2.0 * gain[:, None, :] / gain_step
    weight = xp.clip(xp.where(xp.isfinite(weight), weight, backend.zeros()), 0.0, 1.0)
    ratio = (regret[:, None, :] + weight * regret_step) ** 2
    ratio /= backend.at_least(gain[:, None, :] + weight * gain_step, tiny)
    barred = masked(beliefs, backend.zeros(*beliefs.shape), math.inf)
    ratio = xp.reshape(ratio + barred[:, :, None] + barred[:, None, :], (n_contexts, n_arms**2))
    # Equally good pairs share the chance.
    best = backend.cast(ratio <= -backend.row_maxima(-ratio))
    best = xp.reshape(best / xp.sum(best, axis=1, keepdims=True), weight.shape)
    return xp.sum(best * weight, axis=2) + xp.sum(best * (1.0 - weight), axis=1)
