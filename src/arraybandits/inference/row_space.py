"""A few rows, seen through their own small covariance matrix instead of the weights."""

from arraybandits.backend.precision import Rows
from arraybandits.backend.protocols import Array
from arraybandits.posteriors.gaussian import Gaussian


class Block:
    """The posterior of the n linear predictors Xw."""

    def __init__(self, gaussian: Gaussian, rows: Rows) -> None:
        self.gaussian, self.rows = gaussian, rows
        self.mean, self.root = gaussian.project(rows)
        self.covariance = gaussian.backend.gram(self.root.T) / gaussian.scale

    def innovation(self, weights: Array) -> tuple[Array, Array]:
        """The Cholesky factor of I + W K W, and the factor by which it magnifies rounding."""
        backend = self.gaussian.backend
        xp, diagonal = backend.xp, backend.diagonal
        matrix = self.covariance * weights * weights[:, None] + backend.eye(self.rows.shape[0])
        lower = backend.cholesky(matrix)
        size = diagonal(matrix)
        return lower, xp.max(size / diagonal(lower) ** 2 + size**0.5)
