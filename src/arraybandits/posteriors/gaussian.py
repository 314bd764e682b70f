"""A Gaussian over weights: a factored precision, and the rows that came after it.

    Λ = scale · (L Lᵀ + Σ r rᵀ)        Λ⁻¹ = L⁻ᵀ TᵀT L⁻¹ / scale        mean = anchor + L⁻ᵀ Aᵀc

The r are the recent rows, already weighted; T, A and c are their ``Correction``. Adding a row
or reading its variance costs one half-solve, and decay only changes ``scale``.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from arraybandits.backend.precision import Precision, Rows, Term
from arraybandits.backend.protocols import Array, Backend
from arraybandits.errors import not_positive_definite
from arraybandits.posteriors.correction import Correction
from arraybandits.posteriors.stretched import stretch


class Row(NamedTuple):
    """One row as the posterior sees it, with its scalars read from the device."""

    rows: Rows
    root: Array
    mean: float
    variance: float
    #: The variance that the factor alone would give. Rounding in T grows with its root.
    reach: float
    target: float
    weight: float

    def is_valid(self, backend: Backend) -> bool:
        """False if the row, its target or its weight may be unusable."""
        limit = backend.largest_input
        return self.reach <= limit and abs(self.target) <= limit and 0.0 <= self.weight <= limit


class Gaussian:
    """Immutable: every change returns a new Gaussian, which makes updates atomic."""

    __slots__ = (
        "_mean",
        "_stacked",
        "anchor",
        "backend",
        "base",
        "correction",
        "recent",
        "removed",
        "scale",
    )

    def __init__(
        self,
        base: Precision,
        anchor: Array,
        scale: float = 1.0,
        correction: Correction | None = None,
        recent: tuple[Rows, ...] = (),
        removed: tuple[Rows, ...] = (),
    ) -> None:
        self.backend, self.base, self.anchor, self.scale = base.backend, base, anchor, scale
        self.correction = correction or Correction.empty(base.backend)
        #: Blocks of the rows added since the fold, and of those subtracted.
        self.recent, self.removed = recent, removed
        self._mean = None if self.correction.rank else anchor
        self._stacked = None

    @classmethod
    def of_prior(cls, base: Precision) -> "Gaussian":
        return cls(base, base.prior_mean(0))

    @property
    def mean(self) -> Array:
        if self._mean is None:
            self._mean = self.colour(self.backend.zeros(self.base.size))
        return self._mean

    @property
    def prior_share(self) -> float:
        return self.scale * self.base.share

    @property
    def headroom(self) -> float:
        """By how much the correction may magnify rounding before a fold must take over."""
        return float(self.backend.eps ** (-0.625 if self.base.is_wide else -0.375))

    def admit(self, design: Any) -> tuple["Gaussian", Rows]:
        """This posterior with a coordinate for every feature in use, and the rows in them."""
        base, rows = self.base.admit(design)
        return self if base is self.base else self._extended(base), rows

    def complete(self) -> "Gaussian":
        """This posterior with a coordinate for every feature."""
        base = self.base.complete()
        return self if base is self.base else self._extended(base)

    def _extended(self, base: Precision) -> "Gaussian":
        concat, added = self.backend.xp.concat, base.prior_mean(self.base.size)
        anchor = concat([self.anchor, added])
        extended = Gaussian(base, anchor, self.scale, self.correction, self.recent, self.removed)
        if self._mean is not None:
            extended._mean = concat([self._mean, added])
        return extended

    # Reading

    def project(self, rows: Rows) -> tuple[Array, Array]:
        """The mean of Xw, and a root G of its covariance G Gᵀ / scale."""
        white = self.base.whiten(rows)
        if not self.correction.rank:
            return rows @ self.anchor, white
        root, shift = self.correction.apply(white)
        return rows @ self.anchor + shift, root

    def inspect(self, rows: Rows, targets: Array, weights: Array | None) -> Row:
        """``project`` for a single row, with one read from the device."""
        row = rows[0, :]
        root = white = self.base.whiten(row)
        mean = row @ self.anchor
        if self.correction.rank:
            root, shift = self.correction.apply(white)
            mean = mean + shift
        scalars = mean, root @ root, white @ white, targets[0]
        if weights is None:
            mean, variance, reach, target = self.backend.read(*scalars)
            weight = 1.0
        else:
            mean, variance, reach, target, weight = self.backend.read(*scalars, weights[0])
        return Row(rows, root, mean, variance / self.scale, reach / self.scale, target, weight)

    def colour(self, noise: Array, centred: bool = False) -> Array:
        """Turn rows of standard normal noise into draws of the weights."""
        if self.scale != 1.0:
            noise = noise * self.scale**-0.5
        if self.correction.rank:
            noise = self.correction.apply_transposed(noise, shifted=not centred)
        draws = self.base.unwhiten(noise)
        if not centred:
            draws += self.anchor
        return draws

    def times(self, vectors: Array) -> Array:
        """Λx for each row x."""
        product = self.base.times(vectors) * self.scale
        for rows, weight in self.terms(self.scale):
            product = product + ((vectors @ rows.T) @ rows) * weight
        return product

    def coefficients(self) -> Array:
        """A copy of the mean, over all features."""
        complete = self.complete()
        return self.backend.xp.asarray(complete.base.to_features(complete.mean), copy=True)

    def recent_rows(self) -> Rows:
        if self._stacked is None:
            self._stacked = self.base.stack(self.recent)
        return self._stacked

    def precision_matrix(self) -> Any:
        return self.base.matrix(self.terms(self.scale), self.scale)

    def log_det(self) -> float:
        """log det Λ, over this posterior's coordinates."""
        scaling = self.base.size * math.log(self.scale)
        return self.base.log_det() + scaling - 2.0 * self.correction.log_det()

    # Changing

    def has_room_for(self, n_rows: int) -> bool:
        """Whether that many rows are cheaper to keep as a correction than to fold in at once."""
        base = self.base
        # A small matrix is factored in fewer calls than the block update makes.
        large = base.size > self.backend.trivial_size
        return n_rows == 1 or (large and n_rows <= min(base.row_budget, base.size // 2))

    def with_row(self, row: Row, curvature: float, step: float) -> "Gaussian":
        """Add curvature·xxᵀ to the precision, and step·Λ⁻¹x to the mean."""
        relative = curvature / self.scale
        shrink = (1.0 + curvature * row.variance) ** 0.5
        gain = relative / (shrink * (shrink + 1.0))
        correction = self.correction.with_row(row.root, gain, step / self.scale)
        return self._with(correction, row.rows * abs(relative) ** 0.5, relative < 0.0)

    def with_block(
        self, rows: Rows, root: Array, weights: Array, lower: Array, steps: Array
    ) -> "Gaussian":
        """Add XᵀW²X to the precision, and Λ⁻¹Xᵀ steps to the mean.

        ``lower`` is the Cholesky factor of I + W X Λ⁻¹ Xᵀ W (Andrews' block form of Potter).
        """
        backend = self.backend
        relative = weights[:, None] * self.scale**-0.5
        identity = backend.eye(rows.shape[0])
        inner = backend.factor(lower).whiten(identity * relative)
        gain = backend.factor(lower + identity).unwhiten(inner).T * relative
        correction = self.correction.with_block(root, gain, steps / self.scale)
        return self._with(correction, rows * relative)

    def _with(self, correction: Correction, rows: Rows, negative: bool = False) -> "Gaussian":
        recent = self.recent if negative else (*self.recent, rows)
        removed = (*self.removed, rows) if negative else self.removed
        grown = Gaussian(self.base, self.anchor, self.scale, correction, recent, removed)
        if correction.rank < self.base.row_budget:
            return grown
        return Gaussian(grown.refactored(), grown.mean)

    def refactored(self, terms: Sequence[Term] = (), gram: Any = None) -> Precision:
        """Factor the whole precision, plus the terms and a matrix."""
        return self.base.plus([*self.terms(self.scale), *terms], self.scale, gram=gram)

    def terms(self, scale: float) -> list[Term]:
        """What the rows since the fold add to the precision, at this scale."""
        terms = [(self.recent_rows(), scale)] if self.recent else []
        return [*terms, (self.base.stack(self.removed), -scale)] if self.removed else terms

    def without(self, rows: Rows) -> "Gaussian":
        """Subtract XᵀX from the precision, which must stay positive. The mean does not move."""
        # Only a canonical factor can be saved with rows subtracted from it.
        if not self.base.is_canonical or (rows.shape[0] > 8 and not self.base.is_wide):
            return Gaussian(self.refactored([(rows, -1.0)]), self.mean)
        gaussian = self
        for index in range(rows.shape[0]):
            row = gaussian.inspect(rows[index : index + 1, :], self.backend.zeros(1), None)
            if not row.variance < 1.0:
                raise not_positive_definite()
            gaussian = gaussian.with_row(row, -1.0, 0.0)
        return gaussian

    def stretched(self, factors: Array) -> "Gaussian":
        """D Λ D. The correction is unchanged, because the factor and the rows stretch alike."""
        base, mean = self.base, self.mean
        recent = (base.scale_columns(self.recent_rows(), factors),) if self.recent else ()
        removed = tuple(base.scale_columns(rows, factors) for rows in self.removed)
        moved = Gaussian(stretch(base, factors), mean, self.scale, self.correction, recent, removed)
        return moved.centred_at(mean)

    def with_share_as_prior(self) -> "Gaussian":
        """The same posterior, with the prior redefined as what is now left of it."""
        base = self.base.with_prior(self.base.prior.scaled(self.prior_share), 1.0 / self.scale)
        return Gaussian(base, self.anchor, self.scale, self.correction, self.recent, self.removed)

    def scaled(self, factor: float) -> "Gaussian":
        """Multiply the precision by a number."""
        scaled = Gaussian(
            self.base, self.anchor, self.scale * factor, self.correction, self.recent, self.removed
        )
        scaled._mean = self._mean
        return scaled

    def centred_at(self, mean: Array) -> "Gaussian":
        moved = Gaussian(
            self.base, mean, self.scale, self.correction.without_shift(), self.recent, self.removed
        )
        moved._mean = mean
        return moved
