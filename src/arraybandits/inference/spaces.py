"""Coordinates for Newton's method: one row, a few rows, and the weights.

Given the curvature of each row, ``variances`` returns the predictors' posterior variances, and
``posterior`` the new Gaussian, or None where it would lose accuracy.
"""

import math

from arraybandits.backend.precision import Precision, Rows
from arraybandits.backend.protocols import Array
from arraybandits.inference.links import Scalars
from arraybandits.inference.newton import SAFE_MOVE
from arraybandits.inference.row_space import Block
from arraybandits.posteriors.draws import moments
from arraybandits.posteriors.gaussian import Gaussian, Row


class ScalarSpace:
    """One row: the mean moves by a·Λ⁻¹x, and Newton's method runs on Python floats."""

    ops, safe_move, is_newton = Scalars, SAFE_MOVE, True

    def __init__(self, gaussian: Gaussian, row: Row) -> None:
        self._gaussian, self._row, self._variance = gaussian, row, row.variance
        self.eta, self._position, self._step = row.mean, 0.0, 0.0

    def direction(self, slope: float, curvature: float) -> tuple[float, float, float]:
        gradient = slope - self._position
        self._step = step = gradient / (1.0 + curvature * self._variance)
        move = self._variance * step
        return move, gradient * move, step * move

    def advance(self, length: float) -> None:
        self._position += length * self._step
        self.eta += length * self._step * self._variance

    def variances(self, curvature: float) -> float:
        return self._variance / (1.0 + curvature * self._variance)

    def posterior(self, curvature: float) -> Gaussian | None:
        if not curvature * self._row.reach <= self._gaussian.headroom**2:
            return None
        return self._gaussian.with_row(self._row, curvature, self._position)


class RowSpace:
    """A few rows: the mean moves by Λ⁻¹Xᵀa, and no Newton step touches the weights."""

    safe_move, is_newton = SAFE_MOVE, True

    def __init__(self, gaussian: Gaussian, rows: Rows) -> None:
        self.ops, self._block = gaussian.backend, Block(gaussian, rows)
        self.eta = self._block.mean
        self._position = self._step = self._move = self.ops.zeros(rows.shape[0])
        self._identity = self.ops.eye(rows.shape[0])

    def direction(self, slope: Array, curvature: Array) -> tuple[Array, float, float]:
        covariance, gradient = self._block.covariance, slope - self._position
        self._step = self.ops.solve(self._identity + curvature[:, None] * covariance, gradient)
        self._move = move = covariance @ self._step
        return move, self.ops.dot(gradient, move), self.ops.dot(self._step, move)

    def advance(self, length: float) -> None:
        self._position = self._position + length * self._step
        self.eta = self.eta + length * self._move

    def variances(self, curvature: Array) -> Array:
        covariance = self._block.covariance
        return self.ops.diagonal(
            self.ops.solve(self._identity + covariance * curvature, covariance)
        )

    def posterior(self, curvature: Array) -> Gaussian | None:
        block, roots = self._block, curvature**0.5
        lower, magnification = block.innovation(roots)
        cancellation = abs(block.covariance) @ abs(self._position) / (1.0 + abs(self.eta))
        if not self.ops.largest(cancellation + magnification) <= block.gaussian.headroom:
            return None
        return block.gaussian.with_block(block.rows, block.root, roots, lower, self._position)


class WeightSpace:
    """Many rows: each Newton step factors the Hessian and solves with it."""

    safe_move, is_newton = SAFE_MOVE, True

    def __init__(self, gaussian: Gaussian, rows: Rows) -> None:
        self.ops, self._prior, self._rows = gaussian.backend, gaussian, rows
        self.eta = self._move = rows @ gaussian.mean
        # The weights' offset from the prior mean, and the prior's pull Λ·offset against it.
        self._offset = self._pull = self._step = self._step_pull = self.ops.zeros(rows.shape[1])

    def direction(self, slope: Array, curvature: Array) -> tuple[Array, float, float]:
        gradient = slope @ self._rows - self._pull
        hessian = self._prior.refactored([(self._rows, curvature)])
        white = hessian.whiten(gradient)
        stiffness = self._choose(hessian.unwhiten(white))
        return self._move, self.ops.dot(white, white), stiffness

    def _choose(self, step: Array) -> float:
        self._step, self._move, self._step_pull = step, self._rows @ step, self._prior.times(step)
        return self.ops.dot(step, self._step_pull)

    def advance(self, length: float) -> None:
        self._offset = self._offset + length * self._step
        self._pull = self._pull + length * self._step_pull
        self.eta = self.eta + length * self._move

    def variances(self, curvature: Array) -> Array:
        return moments(self.posterior(curvature), self._rows)[1] ** 2

    def posterior(self, curvature: Array) -> Gaussian:
        base = self._prior.refactored([(self._rows, curvature)])
        return Gaussian(base, self._prior.mean + self._offset)


class PreconditionedSpace(WeightSpace):
    """So many rows that a Hessian costs as much as several passes over them.

    A Hessian, at first that of a subsample, preconditions conjugate gradients for as long as
    they make quick progress. The path differs from Newton's, but the mode is the same.
    """

    is_newton = False
    _ROWS_PER_FEATURE = 48

    @staticmethod
    def pays(rows: Rows) -> bool:
        n_rows, width = rows.shape
        return bool(width >= 16 and n_rows * width >= 2**14)

    def __init__(self, gaussian: Gaussian, rows: Rows) -> None:
        super().__init__(gaussian, rows)
        self._stride = max(1, rows.shape[0] // (self._ROWS_PER_FEATURE * rows.shape[1]))
        self._hessian: Precision | None = None
        self._white = self._course = self._offset
        # How far any predictor has moved since the Hessian was taken.
        self._drift = math.inf

    def direction(self, slope: Array, curvature: Array) -> tuple[Array, float, float]:
        gradient, dot = slope @ self._rows - self._pull, self.ops.dot
        hessian, last = self._hessian, dot(self._white, self._white)
        if hessian is not None:
            white = hessian.whiten(gradient)
        cheap_to_renew = self._stride > 1 and self._drift > 1.0
        if hessian is None or cheap_to_renew or not dot(white, white) < last / 8:
            self._hessian = hessian = self._factor(curvature)
            self._course = white = hessian.whiten(gradient)
        else:  # Polak and Ribière's choice of conjugate direction.
            self._course = white + self._course * max(0.0, dot(white, white - self._white) / last)
        self._white = white
        stiffness = self._choose(hessian.unwhiten(self._course))
        ascent = dot(white, self._course)
        size = ascent / (dot(curvature * self._move, self._move) + stiffness or 1.0)
        self._step, self._step_pull = self._step * size, self._step_pull * size
        self._move = self._move * size
        return self._move, ascent * size, stiffness * size * size

    def _factor(self, curvature: Array) -> Precision:
        if self._drift < 0.25:  # The last Hessian was not stale, so the subsample was to blame.
            self._stride = 1
        self._drift, stride = 0.0, self._stride
        if stride == 1:
            return self._prior.refactored([(self._rows, curvature)])
        return self._prior.refactored([(self._rows[::stride, :], curvature[::stride] * stride)])

    def advance(self, length: float) -> None:
        super().advance(length)
        if self._stride > 1:
            self._drift += length * self.ops.largest(abs(self._move))


AnySpace = ScalarSpace | RowSpace | WeightSpace
