"""The product of several Gaussian posteriors, divided by the start that they share."""

from collections.abc import Sequence
from typing import Any

from arraybandits.backend.precision import Prior
from arraybandits.errors import badly_scaled
from arraybandits.inference.conjugate import add_precision
from arraybandits.inputs.arrays import on_host
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.roots import is_accurate


def merge_gaussians(parts: Sequence[Gaussian], start: Gaussian) -> tuple[Gaussian, float]:
    """The merged posterior, and the misfit that it adds to the parts' (often negative)."""
    backend, merged = start.backend, _summed_precision(parts, start)
    everyone = [gaussian.complete() for gaussian in (*parts, start)]
    signs = [1.0] * len(parts) + [1.0 - len(parts)]

    def pulls(mean: Any) -> tuple[Any, float]:
        total, distance = 0.0, 0.0
        for gaussian, sign in zip(everyone, signs, strict=True):
            gap = gaussian.mean - gaussian.base.from_features(mean)
            pull = gaussian.times(gap) * sign
            total = gaussian.base.to_features(pull) + total
            distance = distance + backend.dot(gap, pull)
        return total, distance

    complete, mean = merged.complete(), everyone[0].coefficients()
    for _ in range(2):  # The second round refines.
        root = complete.project(complete.base.from_features(pulls(mean)[0]))[1]
        mean = mean + complete.base.to_features(complete.colour(root / complete.scale**0.5, True))
    own = complete.base.from_features(mean)[: merged.base.size]
    return merged.centred_at(backend.xp.asarray(own, copy=True)), pulls(mean)[1]


def _summed_precision(parts: Sequence[Gaussian], start: Gaussian) -> Gaussian:
    base, backend, shared = start.base, start.backend, start.correction.rank
    if all(gaussian.base.is_wide and not gaussian.removed for gaussian in (*parts, start)):
        # These are the prior and rows, and the start's rows come first.
        merged = start
        for part in parts:
            if part.correction.rank < shared:
                raise _not_descended()
            if part.correction.rank > shared:
                merged = add_precision(merged, part.recent_rows()[shared:, :] * part.scale**0.5)
        return merged
    total = common = on_host(start.precision_matrix())
    for part in parts:
        added = on_host(part.precision_matrix()) - common
        if (added.diagonal() < -(backend.eps**0.5) * common.diagonal()).any():
            raise _not_descended()
        total = total + added
    given = Prior(base.prior.n_features, on_host(start.coefficients()), total)
    merged = Gaussian(*base.layout.explicit(given, base.prior, start.prior_share, backend))
    if not is_accurate(merged.base.pivot, backend):
        raise badly_scaled(total.diagonal())
    return merged


def _not_descended() -> ValueError:
    return ValueError("a model knows less than the base, so it cannot have started from it")
