"""Rules that forget only what the next rows are about to teach again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arraybandits.backend.precision import Rows
from arraybandits.backend.protocols import Array
from arraybandits.inference.decay import FLOOR, SAG, reweighted
from arraybandits.inference.forgetting import ForgettingRule
from arraybandits.inputs import parameters
from arraybandits.posteriors.gaussian import Gaussian

_MOST_LINKED = 4096


@dataclass(frozen=True)
class FeatureWiseForgetting(ForgettingRule):
    """Forget each feature only when it occurs: Λ ← DΛD, with Dᵢᵢ = rate^(mᵢ/2).

    mᵢ counts the batch's rows in which feature i is not zero, so rare features are remembered.

    Parameters
    ----------
    rate : float in (0, 1]
    """

    def _forget(self, gaussian: Gaussian, rows: Rows, wear: Any) -> tuple[Gaussian, Any]:
        """``wear`` is what this rule has left of each coordinate's prior, on the host."""
        backend, base = gaussian.backend, gaussian.base
        # Far below the floor, the exact factor no longer matters, but zero could not be undone.
        factors = np.maximum(self.rate ** base.occurrences(rows), backend.tiny**0.25)
        gaussian = gaussian.stretched(backend.asarray(factors**0.5))
        if wear is not None:
            factors[: len(wear)] *= wear
        if (shares := factors * gaussian.prior_share).min(initial=1.0) >= SAG * FLOOR:
            return gaussian, factors
        top_up = np.maximum(FLOOR - shares, 0.0)
        return reweighted(gaussian, 1.0, top_up), (shares + top_up) / gaussian.prior_share


@dataclass(frozen=True)
class SiftForgetting(ForgettingRule):
    """Forget only along the directions that a batch excites (Lai and Bernstein 2024).

    With the rows of B spanning those directions, Λ ← Λ − (1 − rate)·ΛBᵀ(BΛBᵀ)⁻¹BΛ, once for
    each batch. This links all columns that are linked to the batch's, so a sparse model is
    refused once those number more than 4,096.

    Parameters
    ----------
    rate : float in (0, 1]
    eps : float
        A direction is excited if the batch's squared singular value along it exceeds this.
    """

    eps: float = 1e-10

    def __post_init__(self) -> None:
        super().__post_init__()
        parameters.non_negative(self.eps, "eps")

    def _forget(self, gaussian: Gaussian, rows: Rows, wear: Any) -> tuple[Gaussian, Any]:
        backend, base = gaussian.backend, gaussian.base
        backend.require(3 * rows.shape[0] * base.size, "SiftForgetting on this batch")
        if not base.size or (basis := self._excited(gaussian, base.dense(rows))) is None:
            return gaussian, wear
        pulled = gaussian.times(basis)
        strengths, axes = backend.eigh(pulled @ basis.T)
        # Each direction is forgotten down to the floor of decay, and no further.
        floor = FLOOR * float(base.prior_diagonal().min())
        strengths = backend.at_least(strengths, floor)
        lost = 1.0 - backend.at_least(floor / strengths, max(self.rate, FLOOR))
        removed = (axes.T @ pulled) * (lost / strengths)[:, None] ** 0.5
        if (
            not base.is_canonical
            and np.count_nonzero(backend.to_numpy(removed), 1).max() > _MOST_LINKED
        ):
            raise ValueError(
                "SiftForgetting would fill in this sparse precision; use FeatureWiseForgetting"
            )
        return gaussian.without(base.as_rows(removed)), wear

    def _excited(self, gaussian: Gaussian, rows: Array) -> Array | None:
        """Orthonormal rows that span the excited directions."""
        backend, tall = gaussian.backend, rows.shape[0] > rows.shape[1]
        values, vectors = backend.eigh(backend.gram(rows if tall else rows.T))
        on_host = backend.to_numpy(values)
        first = int(np.sum(on_host <= max(self.eps, on_host[-1] * len(on_host) * backend.eps)))
        if first == len(on_host):
            return None
        if tall:
            return vectors[:, first:].T
        return (vectors[:, first:] / values[first:] ** 0.5).T @ rows


DirectionalRule = FeatureWiseForgetting | SiftForgetting
