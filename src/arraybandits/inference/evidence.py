"""Tunes a linear model's prior and noise to the evidence, by MacKay's (1992) fixed point.

No rows are kept. With P the prior's part of the precision Λ, and E the least value of
deviance plus penalty, multiplying the data's precision by r and the prior's by a gives

    Λ' = rΛ + (a − r)P,     m' = m − (a − r) Λ'⁻¹ P (m − m₀),
    E' = rE + (a − r)(m' − m₀)ᵀP(m − m₀).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from arraybandits.backend.protocols import Array
from arraybandits.errors import AccuracyError
from arraybandits.inference.decay import reweighted
from arraybandits.posteriors.gaussian import Gaussian

# Up to this many coordinates the trace is exact; above, fixed random probes estimate it.
_EXACT_TRACE, _PROBES = 1500, 64
# Bounds on the logarithm of one step, and of the whole change in prior over noise precision.
_LONGEST_STEP, _WIDEST_RATIO = 5.0, 23.0
_SCOUTING_STEPS = 5


class Tally(NamedTuple):
    """What the evidence needs beside the Gaussian."""

    #: E, and the total weight of the rows; both decay.
    misfit: float = 0.0
    weight: float = 0.0
    #: What decay alone has left of the prior since the last tuning.
    prior_left: float = 1.0
    #: The logarithms of the tuned over the given precisions.
    log_alpha: float = 0.0
    log_beta: float = 0.0
    #: The rows seen in all, and at the last tuning; and the range of the targets.
    n_rows: int = 0
    n_tuned: int = 0
    low: float = math.inf
    high: float = -math.inf

    def decayed(self, factor: float) -> "Tally":
        return Tally(
            self.misfit * factor, self.weight * factor, self.prior_left * factor, *self[3:]
        )


def penalty(gaussian: Gaussian) -> tuple[Array, Array]:
    """The mean's distance from the prior's, and the diagonal of P."""
    prior = gaussian.backend.asarray(gaussian.base.prior_diagonal() * gaussian.prior_share)
    return gaussian.mean - gaussian.base.prior_mean(0), prior


def misfit(gaussian: Gaussian, tally: Tally) -> tuple[float, float]:
    """The data's and the prior's parts of E. Top-ups of the prior count only in the latter."""
    gap, prior = penalty(gaussian)
    from_prior = gaussian.backend.dot(gap * prior, gap)
    return tally.misfit - from_prior * tally.prior_left / gaussian.prior_share, from_prior


def log_evidence(gaussian: Gaussian, tally: Tally) -> float:
    """Without the normal likelihood's constant."""
    prior = np.log(gaussian.base.prior_diagonal() * gaussian.prior_share).sum()
    return float(prior - gaussian.log_det() - sum(misfit(gaussian, tally))) / 2


def tuned(
    gaussian: Gaussian, tally: Tally, with_noise: bool, strength: float, n_iter: int, tol: float
) -> tuple[Gaussian, Tally]:
    best = _climbed(gaussian, tally, with_noise, strength, n_iter, tol)
    # Where the evidence is flat, as with features in tiny units, the hyperprior makes a peak of
    # its own. So each time the rows double, also set out without it.
    if strength and tally.n_rows.bit_length() > tally.n_tuned.bit_length():
        scouted = _climbed(gaussian, tally, with_noise, 0.0, _SCOUTING_STEPS, tol)
        if scouted[1].log_alpha < best[1].log_alpha - 1.0:
            other = _climbed(*scouted, with_noise, strength, n_iter, tol)
            best = max(best, other, key=lambda found: _log_posterior(found[0], found[1], strength))
    return best[0], best[1]._replace(n_tuned=tally.n_rows)


def _log_posterior(gaussian: Gaussian, tally: Tally, strength: float) -> float:
    distance = tally.log_alpha**2 + tally.log_beta**2
    return log_evidence(gaussian, tally) + (tally.weight * tally.log_beta - strength * distance) / 2


def _climbed(
    gaussian: Gaussian, tally: Tally, with_noise: bool, strength: float, n_iter: int, tol: float
) -> tuple[Gaussian, Tally]:
    for _ in range(n_iter):
        try:
            gaussian, tally, change = _step(gaussian, tally, with_noise, strength)
        except AccuracyError:
            break  # A weaker prior could not be factored, so this one stays.
        if change <= tol:
            break
    return gaussian, tally


def _step(
    gaussian: Gaussian, tally: Tally, with_noise: bool, strength: float
) -> tuple[Gaussian, Tally, float]:
    backend, share = gaussian.backend, gaussian.prior_share
    (gap, prior), (from_data, from_prior) = penalty(gaussian), misfit(gaussian, tally)
    determined = max(gaussian.base.size - _trace(gaussian, prior), 0.0)
    # An intercept's prior is too weak to have a say in the others'.
    voters = max(determined - (gaussian.base.prior.intercept is not None), 0.0)
    log_alpha = tally.log_alpha + math.log(share)
    up, noise_up = _log_factor(voters, from_prior, log_alpha, strength), 0.0
    if with_noise:
        from_data = max(from_data, 1e-12 * from_prior)
        noise_up = _log_factor(
            max(tally.weight - determined, 0.0), from_data, tally.log_beta, strength
        )
    excess = tally.log_beta + noise_up - (log_alpha + up) - _WIDEST_RATIO
    if with_noise and excess > 0:
        noise_up -= excess
    a, r = math.exp(up), math.exp(noise_up)
    changed = reweighted(gaussian, r, (a - r) * share)
    root = changed.project(prior * gap)[1] * changed.scale**-0.5
    shift = changed.colour(root, centred=True) * (a - r)
    total = r * (from_data + from_prior) + (a - r) * backend.dot((gap - shift) * prior, gap)
    tally = tally._replace(misfit=total, prior_left=1.0, log_alpha=log_alpha + up)
    changed = changed.centred_at(gaussian.mean - shift).with_share_as_prior()
    return changed, tally._replace(log_beta=tally.log_beta + noise_up), max(abs(up), abs(noise_up))


def _trace(gaussian: Gaussian, prior: Array) -> float:
    """tr(P Λ⁻¹)."""
    backend, size = gaussian.backend, gaussian.base.size
    if size <= _EXACT_TRACE:
        probes = backend.eye(size)
    else:
        signs = np.random.default_rng(0).integers(2, size=(size, _PROBES), dtype=np.int8).T * 2 - 1
        probes = backend.asarray(signs) * _PROBES**-0.5
    return backend.squared_norm(gaussian.project(probes * prior**0.5)[1]) / gaussian.scale


def _log_factor(count: float, squares: float, so_far: float, strength: float) -> float:
    """Solve count = factor·squares, with a normal prior on the log of the precision."""

    def slope(step: float) -> float:
        return count - math.exp(step) * squares - 2.0 * strength * (so_far + step)

    low, high = -_LONGEST_STEP, min(_LONGEST_STEP, 2 * _WIDEST_RATIO - so_far)
    if slope(high) >= 0.0 or slope(low) <= 0.0:
        return high if slope(high) >= 0.0 else low
    return float(brentq(slope, low, high))
