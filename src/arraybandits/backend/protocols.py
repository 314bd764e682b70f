"""The interface between the estimators and an array library."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
from scipy import special

#: An array of any backend. The standard publishes no static type for it.
Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]


class Factor(Protocol):
    """Half-solves with a square root L of a precision matrix, L Lᵀ = Λ.

    Both take one vector, or a matrix with a vector in each row, and return a new array.
    """

    def whiten(self, rows: Array) -> Array:
        """Return L⁻¹x for each row x."""

    def unwhiten(self, rows: Array) -> Array:
        """Return L⁻ᵀz for each row z."""


class Backend(ABC):
    """An array library, bound to one device and one floating-point type.

    The abstract methods are what the array API standard lacks. The others are written
    against the standard, and are there to be overridden where a library can do better.
    """

    #: The name that ``estimator.to(name)`` takes.
    name: ClassVar[str]
    #: The library's array API namespace.
    xp: ClassVar[Any]
    #: The device of a model that is moved to this backend without naming one.
    default_device: ClassVar[str] = "cpu"
    #: Large jobs are cut into pieces of about this many elements.
    workspace: int = 2**22
    #: Factoring a matrix of up to this side costs no more than a few other calls.
    trivial_size: int = 0
    #: Whether the device is apart from the host, so that work should stay on it.
    is_accelerator: bool = False

    def __init__(self, device: str, dtype: str) -> None:
        self.device, self.device_name = self.open_device(device)
        self.dtype, self.dtype_name = getattr(self.xp, dtype), dtype
        limits = np.finfo(dtype)
        self.eps, self.tiny, self.huge = float(limits.eps), float(limits.tiny), float(limits.max)
        self.itemsize = limits.bits // 8
        #: Inputs stay below this size, so that their squares can be summed and weighted.
        self.largest_input = 1e100 if dtype == "float64" else 1e15
        self.memory = self.device_memory()

    def __str__(self) -> str:
        return f"{self.name} ({self.device_name})"

    # Arrays and devices

    @staticmethod
    @abstractmethod
    def owns(kind: type) -> bool:
        """Whether ``kind`` is one of the library's array or random generator types."""

    @staticmethod
    @abstractmethod
    def device_of(array: Array) -> str:
        """The name of the array's device."""

    @abstractmethod
    def open_device(self, name: str) -> tuple[Any, str]:
        """The device of that name, and the name that :meth:`device_of` gives it."""

    @abstractmethod
    def to_numpy(self, array: Array) -> Any:
        """The array on the host, in SciPy's form if sparse. It may share the original's memory."""

    def device_memory(self) -> float:
        """The device's memory in bytes."""
        if not hasattr(os, "sysconf"):
            return math.inf  # Windows does not overcommit: a hopeless allocation fails by itself.
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")

    def require(self, elements: int, purpose: str) -> None:
        """Refuse a job that needs more numbers than the device can hold."""
        if elements * self.itemsize > self.memory:
            raise MemoryError(
                f"{purpose} would take {elements * self.itemsize / 1e9:,.1f} GB, "
                f"but {self} has {self.memory / 1e9:,.1f} GB"
            )

    def require_draws(self, size: int, width: int) -> None:
        if 2 * size * width * self.itemsize > self.memory:
            self.require(2 * size * width, f"size={size:,} draws of {width:,} values")

    def require_square(self, side: int, copies: int, purpose: str) -> None:
        if copies * side * side * self.itemsize > self.memory:
            self.require(copies * side * side, f"{purpose} of {side:,} × {side:,}")

    def is_ready(self, value: object) -> bool:
        """A quick test for a dense array that already has the right device and dtype."""
        return False

    def asarray(self, values: Any) -> Array:
        """Host data or an array of this backend, as floats on the device."""
        return self.xp.asarray(values, dtype=self.dtype, device=self.device)

    def indices(self, values: Any) -> Array:
        """Host integers, as an index array on the device."""
        return self.xp.asarray(values, dtype=self.xp.int64, device=self.device)

    def cast(self, array: Array) -> Array:
        """A user's array of this backend, dense and in the working dtype."""
        return self.xp.astype(array, self.dtype, copy=False)

    def result(self, array: Array, like: object = None) -> Array:
        """An answer in the dtype that a user who passed ``like`` expects."""
        return array

    def zeros(self, *shape: int) -> Array:
        return self.xp.zeros(shape, dtype=self.dtype, device=self.device)

    def ones(self, *shape: int) -> Array:
        return self.xp.ones(shape, dtype=self.dtype, device=self.device)

    def join(self, blocks: Sequence[Array]) -> Array:
        """Concatenate along the first axis. A single block is not copied."""
        return blocks[0] if len(blocks) == 1 else self.xp.concat(blocks)

    def eye(self, size: int) -> Array:
        return self.xp.eye(size, dtype=self.dtype, device=self.device)

    def take(self, array: Array, index: Array, axis: int = 0) -> Array:
        return self.xp.take(array, index, axis=axis)

    def write(self, buffer: Array, index: Any, values: Array) -> None:
        """``buffer[index] = values``, where ``index`` may be an array of row numbers."""
        buffer[index] = values

    def read(self, *scalars: Array) -> list[float]:
        """Zero-dimensional arrays as Python floats, in one transfer from the device."""
        return [float(scalar) for scalar in scalars]

    def on_host(self, function: Callable[..., Any], *arrays: Array) -> Array:
        """Apply a NumPy or SciPy function for which the library has no counterpart."""
        return self.asarray(function(*(self.to_numpy(array) for array in arrays)))

    # Automatic differentiation, and other modes of the calling program

    def scope(self) -> AbstractContextManager[Any]:
        """The context of all arithmetic. Inside it, overflow and NaN must pass silently."""
        return nullcontext()

    def tracks_gradient(self, array: Array) -> bool:
        return False

    def detach(self, array: Array) -> Array:
        return array

    # Random draws

    @abstractmethod
    def generator(self, entropy: np.random.Generator, given: object) -> Any:
        """A generator for this device: ``given`` if it is one, else one seeded from ``entropy``."""

    @staticmethod
    def seed_from(generator: Any) -> int:
        """Draw a seed from one of the library's generators."""
        raise TypeError(f"random_state cannot be a {type(generator).__name__}")

    @staticmethod
    def generator_state(generator: Any) -> Any:
        """The state of one of the library's own generators, as a NumPy array."""
        raise TypeError(f"the state of a {type(generator).__name__} cannot be saved")

    def resume_generator(self, state: Any) -> Any:
        """The inverse of ``generator_state``."""
        raise TypeError(f"{self} cannot resume a saved generator")

    @abstractmethod
    def normal(self, rng: Any, shape: Shape) -> Array:
        """Standard normal draws."""

    @abstractmethod
    def uniform(self, rng: Any, shape: Shape) -> Array:
        """Uniform draws on [0, 1)."""

    @abstractmethod
    def gamma(self, rng: Any, concentration: Array | float, shape: Shape) -> Array:
        """Gamma draws of rate one, with ``concentration`` broadcast to ``shape``."""

    # Elementwise functions and reductions

    @abstractmethod
    def scatter_add(self, index: Array, values: Array, size: int) -> Array:
        """A vector whose element i is the sum of the values at which ``index`` is i."""

    def expit(self, x: Array) -> Array:
        return 1.0 / (1.0 + self.xp.exp(-x))

    def normal_cdf(self, x: Array) -> Array:
        return self.on_host(special.ndtr, x)

    def exp(self, x: Array) -> Array:
        return self.xp.exp(x)

    def log(self, x: Array) -> Array:
        return self.xp.log(x)

    def softmax(self, x: Array) -> Array:
        """Along the last axis."""
        weights = self.xp.exp(x - self.row_maxima(x))
        return weights / self.xp.sum(weights, axis=-1, keepdims=True)

    def at_most(self, x: Array, bound: float) -> Array:
        return self.xp.clip(x, max=bound)

    def at_least(self, x: Array, bound: float) -> Array:
        return self.xp.clip(x, min=bound)

    def dot(self, x: Array, y: Array) -> float:
        return float(x @ y)

    def largest(self, x: Array) -> float:
        return float(self.xp.max(x))

    def smallest(self, x: Array) -> float:
        return float(self.xp.min(x))

    def squared_norm(self, x: Array) -> float:
        return float(self.xp.sum(x * x))

    def quantile(self, draws: Array, level: float) -> Array:
        """Along the first axis, with linear interpolation."""
        ordered = self.xp.sort(draws, axis=0, stable=False)
        below, beyond = divmod(level * (draws.shape[0] - 1), 1)
        low = ordered[int(below), ...]
        return low + (ordered[int(below) + 1, ...] - low) * beyond if beyond else low

    def row_maxima(self, x: Array) -> Array:
        """Along the last axis, which is kept."""
        return self.xp.max(x, axis=-1, keepdims=True)

    def row_norms(self, rows: Array) -> Array:
        return self.xp.linalg.vector_norm(rows, axis=-1)

    # Sparse matrices. By default they stay on the host.

    def is_sparse(self, array: Array) -> bool:
        return False

    def sparse(self, matrix: Any) -> Any:
        """A SciPy CSR or CSC matrix, in the form that the next two methods take."""
        return matrix

    def sparse_product(self, matrix: Any, dense: Array) -> Array:
        return self.on_host(matrix.__matmul__, dense)

    def densify(self, matrix: Any) -> Array:
        return self.asarray(matrix.toarray())

    # Dense factors

    def diagonal(self, matrix: Array) -> Array:
        return self.xp.linalg.diagonal(matrix)

    def gram(self, rows: Array) -> Array:
        """XᵀX."""
        return rows.T @ rows

    @abstractmethod
    def cholesky(self, matrix: Array) -> Array:
        """The lower Cholesky factor, or a stack of them. Failure shows as NaN on the diagonal."""

    @abstractmethod
    def factor(self, lower: Array) -> Factor:
        """Half-solves with a lower triangular matrix."""

    def triangularize(self, rows: Array) -> Array:
        """The R of a QR factorisation."""
        return self.xp.linalg.qr(rows)[1]

    def eigh(self, matrix: Array) -> tuple[Array, Array]:
        """Ascending eigenvalues, and eigenvectors in columns."""
        if matrix.shape[0] == 1:
            return matrix[0, :], self.ones(1, 1)
        values, vectors = self.xp.linalg.eigh(matrix)
        return values, vectors

    def solve(self, matrix: Array, vector: Array) -> Array:
        """Solve a small, general system. A singular one gives NaN or infinity."""
        try:
            return self.xp.linalg.solve(matrix, vector)
        except np.linalg.LinAlgError:
            return vector * math.nan
