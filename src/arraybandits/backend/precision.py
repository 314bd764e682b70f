"""The interface between a Gaussian posterior and the storage of its precision matrix."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from arraybandits.backend.protocols import Array, Backend, Factor

#: Rows of a design matrix, in the coordinates of the precision that admitted them.
#: They support ``shape``, ``T``, ``@``, slices of rows, one dense row as ``rows[i, :]``,
#: and ``*`` by a number or a column.
Rows: TypeAlias = Any

#: A term Σ wᵢ xᵢ xᵢᵀ of a precision: rows, with one weight for all or one for each.
Term: TypeAlias = tuple[Rows, Array | float]


class SparseFactor(Factor, Protocol):
    """The factor of a sparse matrix. Its whitened coordinates may be in any order."""

    name: str
    #: The squared diagonal of the factor, in the matrix's order. After a failure, which does
    #: not raise, some are NaN or not positive.
    pivots: Any


#: Factors a symmetric CSR matrix on the host, for solves with a backend's arrays.
Solver: TypeAlias = Callable[[Any, Backend], SparseFactor]


class Prior(NamedTuple):
    """A Gaussian prior, as host arrays."""

    n_features: int
    #: A number, or one for each feature.
    mean: Any
    #: A number, the diagonal, or a dense or sparse matrix.
    precision: Any
    #: If the last feature is a column of ones, its precision. Its mean is zero.
    intercept: float | None = None

    def means(self, features: Any) -> Any:
        return self._at(self.mean, features, 0.0)

    def diagonal(self, features: Any) -> Any:
        precision = self.precision.diagonal() if self.precision.ndim == 2 else self.precision
        return self._at(precision, features, self.intercept)

    def _at(self, by_feature: Any, features: Any, of_intercept: float | None) -> Any:
        values = np.broadcast_to(by_feature, self.n_features)[features]
        if self.intercept is not None:
            values[features == self.n_features - 1] = of_intercept
        return values

    def scaled(self, factor: float) -> "Prior":
        intercept = self.intercept and self.intercept * factor
        return self._replace(precision=np.asarray(self.precision * factor), intercept=intercept)


class Precision(Factor, Protocol):
    """An immutable, factored precision matrix: ``share`` times the prior's, plus data.

    It acts on ``size`` coordinates. These may be only the features met so far, and in any
    order; ``admit`` adds coordinates at the end, and never moves one.
    """

    backend: Backend
    layout: "Layout"
    prior: Prior
    share: float
    size: int
    #: How many rows may wait beside the factor before refactoring is the cheaper choice.
    row_budget: int
    #: The smallest pivot of the factorisation, relative to its diagonal entry.
    pivot: float
    #: Whether the factor is the unique Cholesky factor, the same on every backend.
    is_canonical: bool
    #: Whether this is a diagonal so large that it must not be filled in for a few rows.
    is_wide: bool
    #: Whether ``plus`` without terms is cheap, so that recent rows are better replayed than folded.
    is_shiftable: bool

    @property
    def solver(self) -> str | None:
        """The name of what made the factor, once there is one."""

    def admit(self, design: Any) -> tuple["Precision", Rows]:
        """This precision with a coordinate for every feature in use, and the rows in them."""

    def design(self, rows: Rows) -> Any:
        """A copy of admitted rows, over all features again."""

    def complete(self) -> "Precision":
        """This precision with a coordinate for every feature."""

    def to_features(self, vectors: Array) -> Array:
        """Reorder the last axis from a complete precision's coordinates to the features."""

    def from_features(self, vectors: Array) -> Array:
        """The inverse of ``to_features``."""

    def prior_mean(self, start: int) -> Array:
        """The prior mean of the coordinates from ``start`` on."""

    def prior_diagonal(self) -> Any:
        """The diagonal of the prior's precision in these coordinates, on the host."""

    def with_prior(self, prior: Prior, share: float) -> "Precision":
        """The same matrix, regarded as holding a share of another prior."""

    def dense(self, rows: Rows) -> Array:
        """The rows as a dense array, which is returned as it is."""

    def as_rows(self, dense: Array) -> Rows:
        """The inverse of ``dense``."""

    def scale_columns(self, rows: Rows, factors: Array) -> Rows: ...

    def occurrences(self, rows: Rows) -> Any:
        """For each coordinate, the number of rows in which it is not zero, on the host."""

    def entries(self, rows: Rows) -> Array:
        """The numbers stored in the rows, as an array."""

    def in_turn(self, rows: Rows, vectors: Array) -> Array:
        """Each row times one of the vectors, which are taken in turn, over and over."""

    def stack(self, blocks: Sequence[Rows]) -> Rows:
        """Join blocks of rows, some of which may predate the latest coordinates."""

    def times(self, vectors: Array) -> Array:
        """Λx for each row x."""

    def log_det(self) -> float: ...

    def extent(self, rows: Rows) -> Array:
        """The largest absolute value in each column."""

    def gram(self, rows: Rows, weights: Array) -> Any:
        """A term as a matrix, which can be summed with others."""

    def plus(
        self, terms: Sequence[Term], scale: float, top_up: Any = 0.0, gram: Any = None
    ) -> "Precision":
        """Factor ``scale`` × this + ``top_up`` × the prior's + the terms + ``gram``.

        A ``top_up`` for each coordinate, on the host, applies to the prior's diagonal alone.
        """

    def stretched(self, factors: Array) -> "Precision":
        """D Λ D, with the root D L."""

    def shiftable(self) -> "Precision":
        """The same matrix in a form that ``is_shiftable``, if there is one that pays."""

    def matrix(self, terms: Sequence[Term], scale: float) -> Any:
        """The same sum without factoring it, over all features."""

    def export(self, rows: Rows | None) -> dict[str, Any]:
        """This precision and some rows, as arrays and plain values."""


class Layout(Protocol):
    """One way to store rows and precisions: dense or sparse."""

    name: str

    def read(self, X: Any, backend: Backend) -> Any:
        """A user's X as the design matrix that this layout's precisions admit."""

    def with_ones(self, design: Any, backend: Backend) -> Any:
        """A design matrix with a last column for the intercept."""

    def start(self, prior: Prior, backend: Backend) -> Precision:
        """The prior's precision."""

    def explicit(
        self, given: Prior, prior: Prior, share: float, backend: Backend
    ) -> tuple[Precision, Array]:
        """Factor a given Gaussian that holds ``share`` of the prior, and place its mean."""

    def restore(
        self, saved: dict[str, Any], prior: Prior, backend: Backend
    ) -> tuple[Precision, Rows | None]:
        """The inverse of ``Precision.export``."""
