"""A sparse precision: a factored block over the columns of the last fold, then a diagonal."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, issparse

from arraybandits.backend.precision import (
    Layout,
    Precision,
    Prior,
    Rows,
    Solver,
    Term,
)
from arraybandits.backend.protocols import Array, Backend
from arraybandits.errors import badly_scaled
from arraybandits.posteriors.roots import are_rows, is_accurate, root_by_qr, weighted_blocks
from arraybandits.posteriors.sparse.coordinates import Coordinates
from arraybandits.posteriors.sparse.head import DenseRoot, Head, StretchedRoot
from arraybandits.posteriors.sparse.rows import SparseRows, as_narrow_csr, csr_parts, widened

_LARGEST_DENSE_RESCUE = 4096


class Setting(NamedTuple):
    """What all of one model's precisions share."""

    backend: Backend
    layout: Layout
    solve: Solver
    prior: Prior
    #: The prior with only its diagonal, and the rest of it over the first coordinates.
    diagonal_prior: Prior
    prior_coupling: Any


class SparsePrecision:
    is_canonical = False
    is_wide = is_shiftable = False

    def __init__(
        self, setting: Setting, share: float, coordinates: Coordinates, head: Head
    ) -> None:
        self.backend, self.layout, self.prior = setting.backend, setting.layout, setting.prior
        self._setting, self._coordinates, self._head = setting, coordinates, head
        self.share, self.size, self.pivot = share, len(coordinates), head.pivot
        self._tail = self.backend.asarray(share * self.prior_diagonal(head.size))
        self._deviations = self._tail**-0.5
        # A fold costs in proportion to the entries, and a waiting row to the coordinates.
        self.row_budget = max(48, int(math.sqrt(200 * head.matrix.nnz / max(head.size, 1))))

    @property
    def solver(self) -> str | None:
        return None if self._head.factor is None else self._head.factor.name

    # Coordinates

    def admit(self, design: Any) -> tuple[Precision, Rows]:
        if not issparse(design):  # A gradient reaches every feature, so its rows are dense.
            complete = self.complete()
            return complete, complete.from_features(design)
        coordinates, columns = self._coordinates.admit(design.indices, self.prior.n_features)
        rows = as_narrow_csr(design.data, columns, design.indptr, len(coordinates))
        return self._over(coordinates), SparseRows(rows, self.backend)

    def design(self, rows: Rows) -> Any:
        host, features = rows.host, self._coordinates.features
        design = as_narrow_csr(
            host.data, features[host.indices], host.indptr, self.prior.n_features
        )
        return self.backend.sparse(design.copy())

    def complete(self) -> Precision:
        self.backend.require(8 * self.prior.n_features, f"{self.prior.n_features:,} weights")
        return self._over(self._coordinates.completed(self.prior.n_features))

    def _over(self, coordinates: Coordinates) -> "SparsePrecision":
        if coordinates is self._coordinates:
            return self
        return SparsePrecision(self._setting, self.share, coordinates, self._head)

    def to_features(self, vectors: Array) -> Array:
        return self.backend.take(vectors, self.backend.indices(self._coordinates.order), axis=-1)

    def from_features(self, vectors: Array) -> Array:
        return self.backend.take(vectors, self.backend.indices(self._coordinates.features), axis=-1)

    def prior_mean(self, start: int) -> Array:
        return self.backend.asarray(self.prior.means(self._coordinates.features[start:]))

    def prior_diagonal(self, start: int = 0) -> Any:
        return self._setting.diagonal_prior.diagonal(self._coordinates.features[start:])

    def with_prior(self, prior: Prior, share: float) -> Precision:
        setting = self._setting._replace(prior=prior, diagonal_prior=prior)
        return SparsePrecision(setting, share, self._coordinates, self._head)

    # Rows

    def entries(self, rows: Rows) -> Array:
        return self.backend.asarray(rows.host.data) if isinstance(rows, SparseRows) else rows

    def dense(self, rows: Rows) -> Array:
        return rows.dense() if isinstance(rows, SparseRows) else rows

    def as_rows(self, dense: Array) -> Rows:
        host = csr_array(self.backend.to_numpy(dense), dtype=np.float64)
        return SparseRows(
            as_narrow_csr(host.data, host.indices, host.indptr, self.size), self.backend
        )

    def scale_columns(self, rows: Rows, factors: Array) -> Rows:
        host = rows.host
        data = host.data * self.backend.to_numpy(factors)[host.indices]
        return SparseRows(as_narrow_csr(data, host.indices, host.indptr, self.size), self.backend)

    def occurrences(self, rows: Rows) -> Any:
        host = rows.host.copy()
        host.sum_duplicates()
        return np.bincount(host.indices[host.data != 0], minlength=self.size)

    def extent(self, rows: Rows) -> Array:
        extent = np.zeros(self.size)
        np.maximum.at(extent, rows.host.indices, abs(rows.host.data))
        return self.backend.asarray(extent)

    def in_turn(self, rows: Rows, vectors: Array) -> Array:
        backend, host = self.backend, rows.host
        numbers = np.repeat(np.arange(host.shape[0]), np.diff(host.indptr))
        places = backend.indices(numbers % vectors.shape[0] * self.size + host.indices)
        products = backend.take(backend.xp.reshape(vectors, (-1,)), places) * self.entries(rows)
        return backend.scatter_add(backend.indices(numbers), products, host.shape[0])

    def stack(self, blocks: Sequence[Rows]) -> Rows:
        hosts = [block.host for block in blocks]
        lengths = np.concatenate([[0], *(host.indptr[1:] - host.indptr[:-1] for host in hosts)])
        data = np.concatenate([host.data for host in hosts])
        columns = np.concatenate([host.indices for host in hosts])
        return SparseRows(as_narrow_csr(data, columns, lengths.cumsum(), self.size), self.backend)

    # Algebra

    def whiten(self, rows: Rows) -> Array:
        return self._blockwise(
            self.dense(rows), lambda x: self._head.factor.whiten(x), self._deviations
        )

    def unwhiten(self, rows: Array) -> Array:
        return self._blockwise(rows, lambda x: self._head.factor.unwhiten(x), self._deviations)

    def times(self, vectors: Array) -> Array:
        factor = self._head.factor
        if isinstance(factor, DenseRoot):
            return self._blockwise(
                vectors, lambda x: (x @ factor.lower) @ factor.lower.T, self._tail
            )
        return self._blockwise(vectors, lambda x: x @ self._head.rows.T, self._tail)

    def _blockwise(self, vectors: Array, on_head: Callable[[Array], Array], tail: Array) -> Array:
        split = self._head.size
        if not split:
            return vectors * tail
        if split == self.size:
            return on_head(vectors)
        parts = on_head(vectors[..., :split]), vectors[..., split:] * tail
        return self.backend.xp.concat(parts, axis=-1)

    def log_det(self) -> float:
        head = 0.0 if self._head.factor is None else np.log(self._head.factor.pivots).sum()
        return float(head + np.log(self.share * self.prior_diagonal(self._head.size)).sum())

    # Folding

    def matrix(self, terms: Sequence[Term], scale: float) -> Any:
        complete = self._over(self._coordinates.completed(self.prior.n_features))
        total, features = complete._sum(terms, scale, 0.0).tocoo(), complete._coordinates.features
        places = features[total.row], features[total.col]
        return self.backend.sparse(csc_array((total.data, places), shape=total.shape))

    def plus(
        self, terms: Sequence[Term], scale: float, top_up: Any = 0.0, gram: Any = None
    ) -> Precision:
        backend, matrix = self.backend, self._sum(terms, scale, top_up)
        if gram is not None:
            matrix += gram
        head = Head(matrix, self._setting.solve(matrix, backend) if self.size else None, backend)
        if not is_accurate(head.pivot, backend):
            head = self._rescued(
                head, terms, scale, top_up, gram is None and are_rows(terms, top_up)
            )
        share = scale * self.share + (0.0 if np.ndim(top_up) else top_up)
        return SparsePrecision(self._setting, share, self._coordinates, head)

    def stretched(self, factors: Array) -> Precision:
        backend, factor = self.backend, self._head.factor
        scaling = diags_array(backend.to_numpy(factors).astype(np.float64), format="csr")
        matrix = scaling @ self._sum([], 1.0, 0.0) @ scaling
        if isinstance(factor, DenseRoot):
            factor = DenseRoot(self._root().T * factors[:, None], backend)
        elif self.size:
            pivots = np.concatenate([factor.pivots if factor else [], backend.to_numpy(self._tail)])
            factor = StretchedRoot(self, pivots, factors)
        return SparsePrecision(
            self._setting, self.share, self._coordinates, Head(matrix, factor, backend)
        )

    def shiftable(self) -> Precision:
        return self

    def gram(self, rows: Rows, weights: Array | float) -> Any:
        weighted = rows * (weights if isinstance(weights, float) else weights[:, None])
        left, right = (widened(part.host, rows.shape[0], self.size) for part in (rows, weighted))
        return left.T.tocsr() @ right

    def _sum(self, terms: Sequence[Term], scale: float, top_up: Any) -> Any:
        size = self.size
        diagonal = top_up * self.prior_diagonal(0)
        diagonal[self._head.size :] += scale * self.share * self.prior_diagonal(self._head.size)
        added = diags_array(diagonal, format="csr")
        if not np.ndim(top_up) and top_up:
            added += top_up * widened(self._setting.prior_coupling, size, size)
        for rows, weights in terms:
            added += self.gram(rows, weights)
        return widened(self._head.matrix, size, size) * scale + added

    def _rescued(
        self, head: Head, terms: Sequence[Term], scale: float, top_up: Any, by_rows: bool
    ) -> Head:
        """There is no sparse QR at hand, so factor a small block densely, or make do."""
        backend, diagonal = self.backend, head.matrix.diagonal()
        if by_rows and self.size <= _LARGEST_DENSE_RESCUE:
            blocks = self._dense_blocks(terms, top_up)
            lower = root_by_qr(
                self._root() * scale**0.5, blocks, backend.asarray(diagonal), backend
            )
            if lower is not None:
                return Head(head.matrix, DenseRoot(lower, backend), backend)
        elif head.pivot > backend.eps**0.8:
            return head
        raise badly_scaled(diagonal.astype(backend.dtype_name), self._coordinates.features)

    def _root(self) -> Array:
        """Dense rows R with RᵀR equal to this precision."""
        factor, identity = self._head.factor, self.backend.eye(self.size)
        if isinstance(factor, DenseRoot):
            return self._blockwise(identity, lambda x: x @ factor.lower, self._tail**0.5).T
        return self.whiten(self.times(identity)).T

    def _dense_blocks(self, terms: Sequence[Term], top_up: Any) -> Iterator[Array]:
        backend, size = self.backend, self.size
        for rows, weights in terms:
            for block in weighted_blocks(rows, weights):
                yield backend.asarray(widened(block.host, block.shape[0], size).toarray())
        if np.ndim(top_up):
            yield backend.eye(size) * backend.asarray(top_up * self.prior_diagonal()) ** 0.5
        elif top_up:
            yield backend.cholesky(backend.asarray(self._sum([], 0.0, top_up).toarray())).T

    def export(self, rows: Rows | None) -> dict[str, Any]:
        factor = self._head.factor
        return {
            "share": self.share,
            "features": self._coordinates.features,
            "matrix": csr_parts(self._head.matrix),
            "lower": factor.lower if isinstance(factor, DenseRoot) else None,
            "rows": rows and csr_parts(widened(rows.host, rows.shape[0], self.size)),
        }
