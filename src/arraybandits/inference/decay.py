"""Decay, with a floor that keeps a posterior proper however long it runs."""

from collections.abc import Callable
from typing import Any, TypeVar

from arraybandits.backend.protocols import Array
from arraybandits.errors import AccuracyError
from arraybandits.inference.conjugate import add_precision
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.groups import GroupTable

#: Decay stops at this fraction of the prior's strength.
FLOOR = 1e-6
# A top-up costs a factorisation, so the share may sag this far below the floor before one.
SAG = 0.25

Result = TypeVar("Result")


def decay_gaussian(gaussian: Gaussian, factor: float) -> Gaussian:
    if gaussian.prior_share * factor >= SAG * FLOOR:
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
    try:
        return reweighted(gaussian, factor, share - gaussian.prior_share * factor)
    except AccuracyError:
        if share >= 1.0:
            raise
    return _topped_up(gaussian, factor, _raised(share))


def reweighted(gaussian: Gaussian, factor: float, top_up: Any, often: bool = False) -> Gaussian:
    """``factor`` times the precision, plus ``top_up`` times the prior's, about the same mean."""
    base, scale = gaussian.base, gaussian.scale * factor
    if often and 0 < gaussian.correction.rank <= base.row_budget // 16:
        base = base.shiftable()  # Between small updates, a costly change of form pays.
    if not (gaussian.recent and (base.is_shiftable or base.is_wide)) or gaussian.removed:
        return Gaussian(base.plus(gaussian.terms(scale), scale, top_up), gaussian.mean)
    shifted = Gaussian(base.plus([], scale, top_up), gaussian.mean)
    return add_precision(shifted, gaussian.recent_rows() * scale**0.5)


def decay_groups(rows: Array, factor: Array | float, table: GroupTable) -> Array:
    """Scale each row of parameters, keeping its total above the floor of the prior's."""
    backend, xp = table.backend, table.backend.xp
    totals = xp.sum(rows[:, : table.width], axis=1, keepdims=True)
    least = backend.at_most(FLOOR * xp.sum(table.values[0, : table.width]) / totals, 1.0)
    # A parameter that data never renews would underflow to zero, which no sampler accepts.
    return backend.at_least(xp.maximum(rows * factor, rows * least), backend.tiny)
