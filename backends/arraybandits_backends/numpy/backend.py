"""NumPy arrays on the host."""

import math
from contextlib import AbstractContextManager
from functools import reduce
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from arraybandits.backend.protocols import Array, Backend, Factor, Shape
from arraybandits.errors import BackendError
from arraybandits_backends.numpy.triangular import TriangularFactor, cholesky


class NumpyBackend(Backend):
    name = "numpy"
    xp: ClassVar[Any] = np  # It conforms to the standard, and costs less per call than a wrapper.
    trivial_size = 48

    @staticmethod
    def owns(kind: type) -> bool:
        return issubclass(kind, np.ndarray)

    @staticmethod
    def device_of(array: Array) -> str:
        return "cpu"

    def open_device(self, name: str) -> tuple[Any, str]:
        if name != "cpu":
            raise BackendError(f"numpy has no device {name!r}")
        return name, name

    def to_numpy(self, array: Array) -> Any:
        return np.asarray(array)

    def is_ready(self, value: object) -> bool:
        return type(value) is np.ndarray and value.dtype == self.dtype

    def indices(self, values: Any) -> Array:
        return np.asarray(values, np.int64)

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape, self.dtype)

    def cast(self, array: Array) -> Array:
        return array.astype(self.dtype, copy=False)

    def result(self, array: Array, like: object = None) -> Array:
        return array.astype(np.float64, copy=False)

    def take(self, array: Array, index: Array, axis: int = 0) -> Array:
        return array.take(index, axis)

    def read(self, *scalars: Array) -> list[float]:
        return list(map(float, scalars))

    def scope(self) -> AbstractContextManager[Any]:
        return np.errstate(all="ignore")

    def generator(self, entropy: np.random.Generator, given: object) -> Any:
        return entropy

    def normal(self, rng: Any, shape: Shape) -> Array:
        return rng.standard_normal(shape, self.dtype)

    def uniform(self, rng: Any, shape: Shape) -> Array:
        return rng.random(shape, self.dtype)

    def gamma(self, rng: Any, concentration: Array | float, shape: Shape) -> Array:
        if type(concentration) is np.ndarray and concentration.size == math.prod(shape) <= 6:
            # NumPy takes longer to check an array of parameters than to make these draws.
            draws = map(rng.standard_gamma, concentration.ravel().tolist())
            return np.fromiter(draws, self.dtype).reshape(shape)
        return rng.standard_gamma(concentration, shape, self.dtype)

    def scatter_add(self, index: Array, values: Array, size: int) -> Array:
        return np.bincount(index, values, size).astype(self.dtype, copy=False)

    def expit(self, x: Array) -> Array:
        return expit(x) if x.size < 512 else super().expit(x)  # NumPy's exp is vectorised.

    def at_most(self, x: Array, bound: float) -> Array:
        return np.minimum(x, bound)

    def at_least(self, x: Array, bound: float) -> Array:
        return np.maximum(x, bound)

    def largest(self, x: Array) -> float:
        return float(np.maximum.reduce(x, None))

    def smallest(self, x: Array) -> float:
        return float(np.minimum.reduce(x, None))

    def squared_norm(self, x: Array) -> float:
        if x.flags.f_contiguous:
            x = x.T
        if x.flags.c_contiguous:
            return float(np.vdot(x, x))
        return float(np.einsum(x, range(x.ndim), x, range(x.ndim), ()))  # vdot would copy.

    def softmax(self, x: Array) -> Array:
        weights = np.exp(x - self.row_maxima(x))
        weights /= np.add.reduce(weights, axis=-1, keepdims=True)
        return weights

    def quantile(self, draws: Array, level: float) -> Array:
        # Sorting contiguous rows is vectorised, and beats np.quantile several times over.
        return super().quantile(np.asfortranarray(draws), level)

    def row_maxima(self, x: Array) -> Array:
        if x.shape[-1] <= 16 and x.size > 512 * x.shape[-1]:  # A reduction pays for each short row.
            return reduce(np.maximum, np.moveaxis(x, -1, 0))[..., None]
        return np.maximum.reduce(x, axis=-1, keepdims=True)

    def row_norms(self, rows: Array) -> Array:
        return np.sqrt(np.einsum("...i,...i", rows, rows))

    def sparse(self, matrix: Any) -> Any:
        return matrix if matrix.dtype == self.dtype else matrix.astype(self.dtype)

    def sparse_product(self, matrix: Any, dense: Array) -> Array:
        return matrix @ dense

    def diagonal(self, matrix: Array) -> Array:
        return matrix.diagonal()

    def cholesky(self, matrix: Array) -> Array:
        if matrix.ndim == 2:
            return cholesky(matrix)
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return matrix * np.nan

    def factor(self, lower: Array) -> Factor:
        return TriangularFactor(lower)

    def triangularize(self, rows: Array) -> Array:
        return np.linalg.qr(rows, mode="r")
