"""Dense precisions: the prior's diagonal until the first fold, and a Cholesky factor after it."""

import copy
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy.sparse import issparse

from arraybandits.backend.precision import Layout, Precision, Prior, Rows, Term
from arraybandits.backend.protocols import Array, Backend
from arraybandits.errors import badly_scaled, not_positive_definite
from arraybandits.inputs.arrays import as_floats
from arraybandits.posteriors.roots import (
    are_rows,
    is_accurate,
    root_by_qr,
    smallest_pivot,
    weighted_blocks,
)

# A fold holds this many p × p matrices: the old and new precision and factor, and a product.
_FOLD_MATRICES = 5
_WIDE = 4096
# Below this size, refactoring costs less than replaying the recent rows.
_REPLAY_PAYS = 400


class DenseLayout:
    name = "dense"

    def read(self, X: Any, backend: Backend) -> Array:
        return as_floats(X, backend, "X")

    def with_ones(self, design: Array, backend: Backend) -> Array:
        return backend.xp.concat([design, backend.ones(design.shape[0], 1)], axis=1)

    def start(self, prior: Prior, backend: Backend) -> "DensePrecision":
        if prior.precision.ndim < 2:
            backend.require(4 * prior.n_features, f"a dense model of {prior.n_features:,} features")
            diagonal = backend.asarray(prior.diagonal(np.arange(prior.n_features)))
            return DiagonalPrecision(backend, prior, 1.0, diagonal)
        return self.explicit(prior, prior, 1.0, backend)[0]

    def explicit(
        self, given: Prior, prior: Prior, share: float, backend: Backend
    ) -> tuple["DensePrecision", Array]:
        matrix = given.precision
        backend.require_square(prior.n_features, 2, "factoring a precision matrix")
        matrix = backend.asarray(matrix.toarray() if issparse(matrix) else matrix)
        precision = FullPrecision(backend, prior, share, matrix, backend.cholesky(matrix))
        if not precision.pivot > 4 * backend.eps:
            raise not_positive_definite()
        return precision, backend.asarray(given.means(np.arange(prior.n_features)))

    def restore(
        self, saved: dict[str, Any], prior: Prior, backend: Backend
    ) -> tuple[Precision, Rows | None]:
        rows = None if saved["rows"] is None else backend.asarray(saved["rows"])
        if "diagonal" in saved:
            return DiagonalPrecision(
                backend, prior, saved["share"], backend.asarray(saved["diagonal"])
            ), rows
        if "axes" in saved:
            values, axes = backend.asarray(saved["values"]), backend.asarray(saved["axes"])
            return SpectralPrecision(backend, prior, saved["share"], values, axes), rows
        matrix, lower = backend.asarray(saved["matrix"]), backend.asarray(saved["lower"])
        return FullPrecision(backend, prior, saved["share"], matrix, lower), rows


DENSE = DenseLayout()


class DensePrecision(ABC):
    """Every feature is a coordinate, and rows are plain arrays."""

    layout: Layout = DENSE
    solver: str | None = "dense"
    is_canonical = True
    is_wide = is_shiftable = False

    def __init__(self, backend: Backend, prior: Prior, share: float) -> None:
        self.backend, self.prior, self.share = backend, prior, share
        self.size = prior.n_features
        self.pivot = 1.0
        # A fold costs about p³ and a waiting row p per step; these balance near 5.5 √p rows.
        self.row_budget = max(48, int(5.5 * math.sqrt(self.size)))

    @abstractmethod
    def whiten(self, rows: Array) -> Array: ...

    @abstractmethod
    def unwhiten(self, rows: Array) -> Array: ...

    @abstractmethod
    def times(self, vectors: Array) -> Array: ...

    @abstractmethod
    def log_det(self) -> float: ...

    @abstractmethod
    def _scaled_matrix(self, scale: float) -> Array: ...

    @abstractmethod
    def _root(self) -> Array:
        """Rows R with RᵀR equal to this precision."""

    def admit(self, design: Array) -> tuple[Precision, Rows]:
        return self, design

    def design(self, rows: Rows) -> Array:
        return rows * 1.0

    def complete(self) -> Precision:
        return self

    def to_features(self, vectors: Array) -> Array:
        return vectors

    from_features = entries = dense = as_rows = to_features

    def prior_mean(self, start: int) -> Array:
        return self.backend.asarray(self.prior.means(np.arange(start, self.size)))

    def prior_diagonal(self) -> Any:
        return self.prior.diagonal(np.arange(self.size))

    def with_prior(self, prior: Prior, share: float) -> Precision:
        twin = copy.copy(self)
        twin.prior, twin.share = prior, share
        return twin

    def scale_columns(self, rows: Rows, factors: Array) -> Rows:
        return rows * factors

    def occurrences(self, rows: Rows) -> Any:
        return self.backend.to_numpy(self.backend.xp.count_nonzero(rows, axis=0))

    def in_turn(self, rows: Rows, vectors: Array) -> Array:
        xp = self.backend.xp
        return xp.reshape(xp.vecdot(xp.reshape(rows, (-1, *vectors.shape)), vectors), (-1,))

    def stack(self, blocks: Sequence[Rows]) -> Rows:
        return self.backend.join(blocks)

    def export(self, rows: Rows | None) -> dict[str, Any]:
        return {"share": self.share, "rows": rows}

    def matrix(self, terms: Sequence[Term], scale: float) -> Array:
        self.backend.require_square(self.size, 2, "a precision matrix")
        total = self._scaled_matrix(scale)
        for rows, weights in terms:
            total += self.gram(rows, weights)
        return total

    def extent(self, rows: Rows) -> Array:
        xp = self.backend.xp
        return xp.maximum(xp.max(rows, axis=0), -xp.min(rows, axis=0))

    def gram(self, rows: Rows, weights: Array | float) -> Array:
        if isinstance(weights, float):
            gram = self.backend.gram(rows)
            if weights != 1.0:
                gram *= weights
            return gram
        return reduce(iadd, map(self.backend.gram, weighted_blocks(rows, weights)))

    def plus(
        self, terms: Sequence[Term], scale: float, top_up: Any = 0.0, gram: Any = None
    ) -> Precision:
        backend = self.backend
        backend.require_square(self.size, 4, "factoring a precision matrix")
        matrix = self.matrix(terms, scale)
        if gram is not None:
            matrix += gram
        if is_topped_up := np.any(top_up):
            matrix += self._prior_part(top_up)._scaled_matrix(1.0 if np.ndim(top_up) else top_up)
        share = self._share_after(scale, top_up)
        total = FullPrecision(backend, self.prior, share, matrix, backend.cholesky(matrix))
        if is_accurate(total.pivot, backend):
            return total
        if gram is not None or not are_rows(terms, top_up):
            raise badly_scaled(backend.to_numpy(backend.diagonal(matrix)))
        if is_topped_up:
            terms = [*terms, (self._prior_part(top_up)._root(), 1.0 if np.ndim(top_up) else top_up)]
        blocks = (block for term in terms for block in weighted_blocks(*term))
        lower = root_by_qr(self._root() * scale**0.5, blocks, backend.diagonal(matrix), backend)
        if lower is None:
            raise badly_scaled(backend.to_numpy(backend.diagonal(matrix)))
        return FullPrecision(backend, self.prior, share, matrix, lower)

    def _prior_part(self, top_up: Any) -> "DensePrecision":
        if not np.ndim(top_up):
            return DENSE.start(self.prior, self.backend)
        added = self.backend.asarray(top_up * self.prior_diagonal())
        return DiagonalPrecision(self.backend, self.prior, 0.0, added)

    def _share_after(self, scale: float, top_up: Any) -> float:
        return float(
            scale * self.share + np.min(top_up) if np.ndim(top_up) else scale * self.share + top_up
        )

    def stretched(self, factors: Array) -> Precision:
        matrix = self._scaled_matrix(1.0) * factors * factors[:, None]
        return FullPrecision(
            self.backend, self.prior, self.share, matrix, self._root().T * factors[:, None]
        )

    def shiftable(self) -> Precision:
        return self


class DiagonalPrecision(DensePrecision):
    """A diagonal, such as the prior's. With few rows beside it, no p × p matrix is ever formed."""

    def __init__(self, backend: Backend, prior: Prior, share: float, diagonal: Array) -> None:
        super().__init__(backend, prior, share)
        self._diagonal, self._deviations = diagonal, diagonal**-0.5
        self.is_wide, self.is_shiftable = self.size > _WIDE, self.size >= _REPLAY_PAYS
        fold_fits = _FOLD_MATRICES * self.size**2 * backend.itemsize <= backend.memory
        self.row_budget = max(self.row_budget, self.size // 4) if fold_fits else sys.maxsize

    def whiten(self, rows: Array) -> Array:
        return rows * self._deviations

    unwhiten = whiten

    def times(self, vectors: Array) -> Array:
        return vectors * self._diagonal

    def log_det(self) -> float:
        return float(self.backend.xp.sum(self.backend.xp.log(self._diagonal)))

    def plus(
        self, terms: Sequence[Term], scale: float, top_up: Any = 0.0, gram: Any = None
    ) -> Precision:
        if terms or gram is not None:
            return super().plus(terms, scale, top_up, gram)
        diagonal = self._diagonal * scale + self.backend.asarray(top_up * self.prior_diagonal())
        return DiagonalPrecision(
            self.backend, self.prior, self._share_after(scale, top_up), diagonal
        )

    def stretched(self, factors: Array) -> Precision:
        return DiagonalPrecision(self.backend, self.prior, self.share, self._diagonal * factors**2)

    def export(self, rows: Rows | None) -> dict[str, Any]:
        return super().export(rows) | {"diagonal": self._diagonal}

    def _scaled_matrix(self, scale: float) -> Array:
        matrix = self.backend.eye(self.size)
        matrix *= scale * self._diagonal
        return matrix

    def _root(self) -> Array:
        return self.backend.eye(self.size) * self._diagonal**0.5


class FullPrecision(DensePrecision):
    """A matrix and its factor. The matrix is the record, so rounding does not build up."""

    def __init__(
        self,
        backend: Backend,
        prior: Prior,
        share: float,
        matrix: Array,
        lower: Array,
        pivot: float | None = None,
    ) -> None:
        super().__init__(backend, prior, share)
        self._matrix, self._lower = matrix, lower
        self._factor = backend.factor(lower)
        self.pivot = pivot or smallest_pivot(lower, backend.diagonal(matrix), backend)

    def whiten(self, rows: Array) -> Array:
        return self._factor.whiten(rows)

    def unwhiten(self, rows: Array) -> Array:
        return self._factor.unwhiten(rows)

    def times(self, vectors: Array) -> Array:
        # Through the factor, which keeps small eigenvalues that the matrix rounds away.
        return (vectors @ self._lower) @ self._lower.T

    def log_det(self) -> float:
        xp = self.backend.xp
        return 2.0 * float(xp.sum(xp.log(self.backend.diagonal(self._lower))))

    def export(self, rows: Rows | None) -> dict[str, Any]:
        return super().export(rows) | {"matrix": self._matrix, "lower": self._lower}

    def _scaled_matrix(self, scale: float) -> Array:
        return self._matrix * scale

    def _root(self) -> Array:
        return self._lower.T

    def shiftable(self) -> Precision:
        backend, prior = self.backend, self.prior
        if self.size < _REPLAY_PAYS or prior.precision.ndim or prior.intercept is not None:
            return self
        # Small eigenvalues are only as accurate as the largest allows.
        largest = backend.largest(backend.xp.sum(abs(self._matrix), axis=1))
        if not is_accurate(self.share * float(prior.precision) / largest, backend):
            return self
        return SpectralPrecision(backend, prior, self.share, *backend.eigh(self._matrix))


class SpectralPrecision(DensePrecision):
    """V diag(λ) Vᵀ, to which a multiple of the identity can be added at every step."""

    solver, is_shiftable = "spectral", True

    def __init__(
        self, backend: Backend, prior: Prior, share: float, values: Array, axes: Array
    ) -> None:
        super().__init__(backend, prior, share)
        self._values, self._axes = values, axes

    def whiten(self, rows: Array) -> Array:
        return (rows @ self._axes) * self._values**-0.5

    def unwhiten(self, rows: Array) -> Array:
        return (rows * self._values**-0.5) @ self._axes.T

    def times(self, vectors: Array) -> Array:
        return ((vectors @ self._axes) * self._values) @ self._axes.T

    def log_det(self) -> float:
        return float(self.backend.xp.sum(self.backend.log(self._values)))

    def plus(
        self, terms: Sequence[Term], scale: float, top_up: Any = 0.0, gram: Any = None
    ) -> Precision:
        if terms or gram is not None or np.ndim(top_up):
            return super().plus(terms, scale, top_up, gram)
        values = self._values * scale + top_up * float(self.prior.precision)
        return SpectralPrecision(
            self.backend, self.prior, self._share_after(scale, top_up), values, self._axes
        )

    def stretched(self, factors: Array) -> Precision:
        matrix = self._scaled_matrix(1.0) * factors * factors[:, None]
        return FullPrecision(
            self.backend, self.prior, self.share, matrix, self.backend.cholesky(matrix)
        )

    def export(self, rows: Rows | None) -> dict[str, Any]:
        return super().export(rows) | {"values": self._values, "axes": self._axes}

    def _scaled_matrix(self, scale: float) -> Array:
        return self.backend.gram(self._root()) * scale

    def _root(self) -> Array:
        return (self._axes * self._values**0.5).T
