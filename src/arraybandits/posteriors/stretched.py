"""A precision with its coordinates rescaled, D Λ D, which needs no new factor."""

from functools import cached_property
from typing import Any

from arraybandits.backend.precision import Precision, Rows
from arraybandits.backend.protocols import Array


class Stretched:
    """A ``Precision`` whose root is D L. Whatever D does not touch passes to the inner one."""

    is_shiftable = False

    def __init__(self, inner: Precision, factors: Array) -> None:
        self._inner, self._factors = inner, factors
        self.backend, self.size = inner.backend, inner.size
        self.is_canonical = inner.is_canonical and inner.solver != "spectral"

    def __getattr__(self, name: str) -> Any:
        # Sums and exports need the matrix itself, so only then is D multiplied into it.
        needs_matrix = name in ("plus", "matrix", "export", "with_prior", "shiftable")
        return getattr(self._explicit if needs_matrix else self._inner, name)

    @cached_property
    def _explicit(self) -> Precision:
        return self._inner.stretched(self._factors)

    def admit(self, design: Any) -> tuple[Precision, Rows]:
        inner, rows = self._inner.admit(design)
        return self._over(inner), rows

    def complete(self) -> Precision:
        return self._over(self._inner.complete())

    def _over(self, inner: Precision) -> Precision:
        if inner is self._inner:
            return self
        added = self.backend.ones(inner.size - self.size)
        return Stretched(inner, self.backend.xp.concat([self._factors, added]))

    def whiten(self, rows: Rows) -> Array:
        return self._inner.whiten(self._inner.dense(rows) / self._factors)

    def unwhiten(self, rows: Array) -> Array:
        return self._inner.unwhiten(rows) / self._factors

    def times(self, vectors: Array) -> Array:
        return self._inner.times(vectors * self._factors) * self._factors

    def log_det(self) -> float:
        xp = self.backend.xp
        return self._inner.log_det() + 2.0 * float(xp.sum(xp.log(self._factors)))


def stretch(precision: Precision, factors: Array) -> Precision:
    if isinstance(precision, Stretched):
        return Stretched(precision._inner, precision._factors * factors)
    return Stretched(precision, factors)
