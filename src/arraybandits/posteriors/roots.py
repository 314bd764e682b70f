"""How accurate a Cholesky factor is, and a better way to one when it is not."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from arraybandits.backend.precision import Term
from arraybandits.backend.protocols import Array, Backend


def smallest_pivot(lower: Array, diagonal: Array, backend: Backend) -> float:
    """The least fraction of a diagonal entry that survived elimination; NaN after a failure."""
    return backend.smallest(backend.diagonal(lower) ** 2 / diagonal)


def is_accurate(pivot: float, backend: Backend) -> bool:
    """Whether three eighths of the digits of a Cholesky factor are right."""
    return bool(pivot > backend.eps**0.625)


def are_rows(terms: Sequence[Term], top_up: Any) -> bool:
    """Whether nothing is subtracted, so that a sum is the Gram matrix of some rows."""
    return bool(np.all(top_up >= 0)) and not any(
        isinstance(weight, float) and weight < 0 for _, weight in terms
    )


def weighted_blocks(rows: Array, weights: Array | float) -> Iterator[Array]:
    """√w x in blocks that stay in cache, so that no weighted copy of all rows is made."""
    n_rows, width = rows.shape
    step = max(2048, 2**18 // width)
    for start in range(0, n_rows, step):
        part = slice(start, min(start + step, n_rows))
        roots = weights**0.5 if isinstance(weights, float) else weights[part, None] ** 0.5
        yield rows[part, :] * roots


def root_by_qr(upper: Array, blocks: Iterable[Array], diagonal: Array, backend: Backend) -> Array:
    """The Cholesky factor of RᵀR + Σ BᵀB, or None if even this way loses its digits.

    Forming the sum would square the condition number.
    """
    xp = backend.xp
    for block in blocks:
        stacked = xp.concat([upper, block])
        # Householder QR keeps the light rows' digits only if the heavy rows come first.
        order = xp.argsort(-xp.max(abs(stacked), axis=1))
        upper = backend.triangularize(backend.take(stacked, order))
    lower = upper.T * xp.sign(backend.diagonal(upper))
    return lower if smallest_pivot(lower, diagonal, backend) > (256 * backend.eps) ** 2 else None
