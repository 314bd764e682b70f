"""The data of one update."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from arraybandits.backend.precision import Precision, Rows
from arraybandits.backend.protocols import Array, Backend
from arraybandits.inference.links import Likelihood
from arraybandits.inputs.arrays import check_finite
from arraybandits.inputs.targets import check_non_negative, value_range


class Batch(NamedTuple):
    """Shapes are checked on arrival, but values are not.

    A small update reads its own results from the device anyway, and they show any bad value.
    It calls ``check`` only to name the cause.
    """

    rows: Rows
    targets: Array
    weights: Array | None
    #: Added to the linear predictor.
    offset: Array | None = None

    def check(self, base: Precision) -> None:
        """Refuse values that no model can use."""
        check_finite(base.entries(self.rows), base.backend, "X")
        check_non_negative(self.weights, base.backend, "sample_weight")
        check_finite(self.targets, base.backend, "y")
        if self.offset is not None:
            check_finite(self.offset, base.backend, "offset")

    def likelihood(self, family: type[Likelihood], base: Precision) -> Likelihood:
        """Check all values, and bind them to a likelihood."""
        self.check(base)
        return self.bound_to(family, base.backend, *value_range(self.targets, base.backend, "y"))

    def bound_to(
        self, family: type[Likelihood], backend: Backend, low: float, high: float
    ) -> Likelihood:
        return family(
            backend, self.targets, 1.0 if self.weights is None else self.weights, low, high
        )

    def part(self, index: slice) -> "Batch":
        weights = None if self.weights is None else self.weights[index]
        offset = None if self.offset is None else self.offset[index]
        return Batch(self.rows[index, :], self.targets[index], weights, offset)


class Pool(Protocol):
    """Checked rows that are never all in one place: a stream of batches, or shards on ranks."""

    #: The range of all the targets, and the largest size of each coordinate of the rows.
    low: float
    high: float
    extent: Array

    def total(self, measure: Callable[[Batch], list[Any]]) -> list[Any]:
        """The sums over all batches of some arrays and floats."""
