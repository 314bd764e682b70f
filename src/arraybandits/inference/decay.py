"""Decay, with a floor that keeps a posterior proper however long it runs."""

from collections.abc import Callable
from typing import Any, TypeVar

from arraybandits.backend.protocols import Array, Backend
from arraybandits.errors import AccuracyError
from arraybandits.inference.conjugate import add_precision
from arraybandits.posteriors.gaussian import Gaussian

#: Decay stops at this fraction of the prior's strength.
FLOOR = 1e-6
# A top-up costs a factorisation, so the share may sag this far below the floor before one.
_SAG = 0.25

Result = TypeVar("Result")


def decay_gaussian(gaussian: Gaussian, factor: float) -> Gaussian:
    if gaussian.prior_share * factor >= _SAG * FLOOR:
        return gaussian.scaled(factor)
    return _topped_up(gaussian, factor, FLOOR)


def with_enough_prior(update: Callable[..., Result], gaussian: Gaussian, *args: Any) -> Result:
    """Run an update. If decay has left too little prior to factor it, give some back."""
    try:
        return update(gaussian, *args)
    except AccuracyError:
        if gaussian.prior_share > 0.5:
            raise
    return with_enough_prior(
        update, _topped_up(gaussian, 1.0, _raised(gaussian.prior_share)), *args
    )


def _raised(share: float) -> float:
    return min(1.0, 100.0 * share)


def _topped_up(gaussian: Gaussian, factor: float, share: float) -> Gaussian:
    """Decay by ``factor``, then bring the prior's share up to ``share``, about the same mean."""
    scale, top_up = gaussian.scale * factor, share - gaussian.prior_share * factor
    try:
        if gaussian.base.is_wide and gaussian.recent:
            diagonal = Gaussian(gaussian.base.plus([], scale, top_up), gaussian.mean)
            return add_precision(diagonal, gaussian.recent_rows() * scale**0.5)
        terms = [(gaussian.recent_rows(), scale)] if gaussian.recent else []
        return Gaussian(gaussian.base.plus(terms, scale, top_up), gaussian.mean)
    except AccuracyError:
        if share >= 1.0:
            raise
    return _topped_up(gaussian, factor, _raised(share))


def decay_groups(rows: Array, factor: Array | float, strength: Array, backend: Backend) -> Array:
    """Scale each row of parameters, keeping its total above the floor of the prior's."""
    xp = backend.xp
    least = backend.at_most(FLOOR * strength / xp.sum(rows, axis=1, keepdims=True), 1.0)
    # A parameter that data never renews would underflow to zero, which no sampler accepts.
    return backend.at_least(xp.maximum(rows * factor, rows * least), backend.tiny)
