"""The data of one update."""

from typing import NamedTuple

from arraybandits.backend.precision import Precision, Rows
from arraybandits.backend.protocols import Array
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

    def check(self, base: Precision) -> tuple[float, float]:
        """Refuse values that no model can use, and return the range of the targets."""
        check_finite(base.entries(self.rows), base.backend, "X")
        check_non_negative(self.weights, base.backend, "sample_weight")
        return value_range(self.targets, base.backend, "y")

    def part(self, index: slice) -> "Batch":
        weights = None if self.weights is None else self.weights[index]
        return Batch(self.rows[index, :], self.targets[index], weights)
