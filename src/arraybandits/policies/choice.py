"""From scores to choices. Scores that differ only by rounding count as tied."""

import math
from collections.abc import Callable

import numpy as np

from arraybandits.backend.protocols import Array, Backend
from arraybandits.inference.comparison import average, near_best, tie, wins
from arraybandits.policies.protocol import Beliefs

_REPEATS = 32


def masked(beliefs: Beliefs, scores: Array, fill: float = -math.inf) -> Array:
    """The scores of the available arms, and ``fill`` for the others."""
    if beliefs.available is None:
        return scores
    return beliefs.xp.where(beliefs.available, scores, beliefs.backend.zeros() + fill)


def leaders(beliefs: Beliefs, scores: Array) -> Array:
    """Which available arms share the best score, along the last axis."""
    return near_best(masked(beliefs, scores), beliefs.backend)


def shares(beliefs: Beliefs, scores: Array) -> Array:
    """Each arm's chance to win with these scores."""
    return wins(masked(beliefs, scores), beliefs.backend)


def over_draws(beliefs: Beliefs, measure: Callable[[Array, Backend], Array], samples: int) -> Array:
    """The posterior mean of a comparison of the available arms, in bounded memory."""

    def of(part: Beliefs) -> Array:
        return average(
            measure, lambda size: masked(part, part.sample(size)), samples, at_once, part.backend
        )

    at_once = min(samples, max(1, min(500, beliefs.backend.workspace // 4 // beliefs.shape[1])))
    return beliefs.in_parts(of, at_once)


def uniform_shares(beliefs: Beliefs) -> Array:
    return shares(beliefs, beliefs.backend.zeros(*beliefs.shape))


def winners(beliefs: Beliefs, scores: Array) -> Array:
    backend = beliefs.backend
    on_host = not backend.is_accelerator  # There, it is cheap to see that there are no ties.
    if on_host and beliefs.shape[0] == 1:
        row = backend.to_numpy(masked(beliefs, scores))[0]
        best = float(row[winner := row.argmax()])
        if np.count_nonzero(row >= best - abs(best) * tie(backend)) == 1:
            return backend.indices([winner])
    tied = leaders(beliefs, scores)
    if on_host and np.count_nonzero(flags := backend.to_numpy(tied)) == beliefs.shape[0]:
        return backend.indices(flags.argmax(axis=1))
    lots = backend.cast(tied) + beliefs.uniform(*beliefs.shape) * 0.5
    return beliefs.xp.argmax(lots, axis=-1)


def ranking(beliefs: Beliefs, scores: Array, top_k: int) -> Array:
    """The best arms of each context, best first. Unavailable arms come last."""
    xp, backend = beliefs.xp, beliefs.backend
    scores = masked(beliefs, scores, -backend.huge)
    order = xp.argsort(-scores, axis=1)
    ordered = xp.take_along_axis(scores, order, axis=1)
    drops = ordered[:, :-1] - ordered[:, 1:] > abs(ordered[:, :-1]) * tie(backend)
    tiers = xp.cumulative_sum(backend.cast(drops), axis=1, include_initial=True)
    shuffled = xp.argsort(tiers + beliefs.uniform(*beliefs.shape) * 0.5, axis=1)
    return xp.take_along_axis(order, shuffled[:, : min(top_k, beliefs.shape[1])], axis=1)


def gumbel_scores(beliefs: Beliefs, log_probabilities: Array) -> Array:
    """Scores whose order is a draw, without replacement, from these probabilities."""
    uniform = beliefs.backend.at_least(beliefs.uniform(*beliefs.shape), beliefs.backend.tiny)
    return log_probabilities - beliefs.xp.log(-beliefs.xp.log(uniform))


def counted(beliefs: Beliefs, won: Array, trials: int) -> Array:
    """Chances from counts. One more trial is spread evenly, so that no possible arm gets zero."""
    return (won + uniform_shares(beliefs)) / (trials + 1)


def averaged(beliefs: Beliefs, chances: Callable[[], Array]) -> Array:
    """Chances given the estimated means or quantiles, averaged over the noise of estimation."""
    total = chances()
    if not beliefs.estimated:
        return total
    for _ in range(_REPEATS - 1):
        total = total + chances()
    return counted(beliefs, total, _REPEATS)
