"""From scores to choices. Scores that differ only by rounding count as tied."""

import math
from collections.abc import Callable

import numpy as np

from arraybandits.backend.protocols import Array
from arraybandits.policies.protocol import Beliefs

_TIE = 16  # In units of the last place.
_REPEATS = 32


def masked(beliefs: Beliefs, scores: Array, fill: float = -math.inf) -> Array:
    """The scores of the available arms, and ``fill`` for the others."""
    if beliefs.available is None:
        return scores
    return beliefs.xp.where(beliefs.available, scores, beliefs.backend.zeros() + fill)


def leaders(beliefs: Beliefs, scores: Array) -> Array:
    """Which arms share the best score, along the last axis."""
    scores = masked(beliefs, scores)
    best = beliefs.backend.row_maxima(scores)
    return scores >= best - abs(best) * (_TIE * beliefs.backend.eps)


def shares(beliefs: Beliefs, scores: Array) -> Array:
    """Each arm's chance to win with these scores."""
    tied = beliefs.backend.cast(leaders(beliefs, scores))
    return tied / beliefs.xp.sum(tied, axis=-1, keepdims=True)


def uniform_shares(beliefs: Beliefs) -> Array:
    return shares(beliefs, beliefs.backend.zeros(*beliefs.shape))


def winners(beliefs: Beliefs, scores: Array) -> Array:
    backend = beliefs.backend
    if beliefs.shape[0] == 1 and not backend.is_accelerator:  # Usually one arm is clearly ahead.
        row = backend.to_numpy(masked(beliefs, scores))[0]
        best = float(row[winner := row.argmax()])
        if np.count_nonzero(row >= best - abs(best) * _TIE * backend.eps) == 1:
            return backend.indices([winner])
    lots = backend.cast(leaders(beliefs, scores)) + beliefs.uniform(*beliefs.shape) * 0.5
    return beliefs.xp.argmax(lots, axis=-1)


def ranking(beliefs: Beliefs, scores: Array, top_k: int) -> Array:
    """The best arms of each context, best first. Unavailable arms come last."""
    xp, backend = beliefs.xp, beliefs.backend
    scores = masked(beliefs, scores, -backend.huge)
    order = xp.argsort(-scores, axis=1)
    ordered = xp.take_along_axis(scores, order, axis=1)
    drops = ordered[:, :-1] - ordered[:, 1:] > abs(ordered[:, :-1]) * (_TIE * backend.eps)
    tiers = xp.cumulative_sum(backend.cast(drops), axis=1, include_initial=True)
    shuffled = xp.argsort(tiers + beliefs.uniform(*beliefs.shape) * 0.5, axis=1)
    return xp.take_along_axis(order, shuffled[:, : min(top_k, beliefs.shape[1])], axis=1)


def gumbel_scores(beliefs: Beliefs, log_probabilities: Array) -> Array:
    """Scores whose order is a draw, without replacement, from these probabilities."""
    uniform = beliefs.backend.at_least(beliefs.uniform(*beliefs.shape), beliefs.backend.tiny)
    return log_probabilities - beliefs.xp.log(-beliefs.xp.log(uniform))


def counted(beliefs: Beliefs, wins: Array, trials: int) -> Array:
    """Chances from counts. One more trial is spread evenly, so that no possible arm gets zero."""
    return (wins + uniform_shares(beliefs)) / (trials + 1)


def averaged(beliefs: Beliefs, chances: Callable[[], Array]) -> Array:
    """Chances given the estimated means or quantiles, averaged over the noise of estimation."""
    total = chances()
    if not beliefs.estimated:
        return total
    for _ in range(_REPEATS - 1):
        total = total + chances()
    return counted(beliefs, total, _REPEATS)
