"""PyTorch tensors on any device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import array_api_compat.torch
import numpy as np
import torch

from arraybandits.backend.protocols import Array, Backend, Factor, Shape
from arraybandits.errors import BackendError
from arraybandits_backends.torch.sparse import from_scipy, to_scipy
from arraybandits_backends.torch.triangular import TriangularFactor

_NOTHING_TO_SUSPEND = nullcontext()


class TorchBackend(Backend):
    name = "torch"
    xp = array_api_compat.torch

    def __init__(self, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        if self.device.type != "cpu":
            self.workspace, self.is_accelerator = 2**26, True

    @staticmethod
    def owns(kind: type) -> bool:
        return issubclass(kind, torch.Tensor | torch.Generator)

    @staticmethod
    def device_of(array: Array) -> str:
        return str(array.device)

    def open_device(self, name: str) -> tuple[Any, str]:
        try:
            device = torch.empty(0, device=name).device
        except (AssertionError, RuntimeError) as error:
            raise BackendError(f"torch cannot use the device {name!r}: {error}") from error
        if device.type == "meta":
            raise BackendError("a posterior cannot live on the meta device, which holds no data")
        return device, str(device)

    def device_memory(self) -> float:
        if self.device.type == "cuda":
            return float(torch.cuda.get_device_properties(self.device).total_memory)
        return super().device_memory()

    def to_numpy(self, array: Array) -> Any:
        if array.dtype == torch.bfloat16:
            array = array.float()  # NumPy has no such type.
        return array.numpy(force=True) if array.layout is torch.strided else to_scipy(array)

    def is_ready(self, value: object) -> bool:
        return (
            type(value) is torch.Tensor
            and value.dtype is self.dtype
            and value.device == self.device
            and value.layout is torch.strided
        )

    def asarray(self, values: Any) -> Array:
        if isinstance(values, torch.Tensor):
            return values.to(self.device, self.dtype)
        # Torch cannot wrap read-only or reversed NumPy arrays, so those are copied.
        array = np.asarray(values, self.dtype_name)
        if not (array.flags.writeable and array.flags.forc and min(array.strides, default=0) >= 0):
            array = array.copy()
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def indices(self, values: Any) -> Array:
        return torch.from_numpy(np.array(values, np.int64)).to(self.device, non_blocking=True)

    def cast(self, array: Array) -> Array:
        if array.is_complex():
            raise ValueError(f"Complex data not supported: a tensor has dtype {array.dtype}")
        if array.layout is not torch.strided:
            self.require(array.numel(), f"a tensor of shape {tuple(array.shape)}, made dense,")
        return array.to(self.dtype).to_dense()

    def result(self, array: Array, like: object = None) -> Array:
        if isinstance(like, torch.Tensor) and like.dtype != self.dtype and like.is_floating_point():
            huge = min(torch.finfo(like.dtype).max, self.huge)
            return array.clamp(-huge, huge).to(like.dtype)
        return array

    def take(self, array: Array, index: Array, axis: int = 0) -> Array:
        return array.index_select(axis, index)

    def write(self, buffer: Array, index: Any, values: Array) -> None:
        # Through .data, because a pending backward pass may hold other rows of this buffer,
        # and would take a new version number for a change to them.
        buffer.data[index] = values

    def read(self, *scalars: Array) -> list[float]:
        return torch.stack(scalars).tolist()

    def scope(self) -> AbstractContextManager[Any]:
        if torch.is_inference_mode_enabled() or torch.is_autocast_enabled(self.device.type):
            return self._suspended_modes()
        return _NOTHING_TO_SUSPEND

    @contextmanager
    def _suspended_modes(self) -> Iterator[None]:
        # State made under inference mode could never be updated or differentiated through,
        # and autocast would form a float32 precision matrix in half precision.
        gradients = torch.is_grad_enabled()
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(gradients),
            torch.autocast(self.device.type, enabled=False),
        ):
            yield

    def tracks_gradient(self, array: Array) -> bool:
        return getattr(array, "requires_grad", False) and torch.is_grad_enabled()

    def detach(self, array: Array) -> Array:
        return array.detach() if getattr(array, "requires_grad", False) else array

    def generator(self, entropy: np.random.Generator, given: object) -> Any:
        if isinstance(given, torch.Generator) and given.device.type == self.device.type:
            return given
        return torch.Generator(self.device).manual_seed(int(entropy.integers(2**63)))

    @staticmethod
    def seed_from(generator: Any) -> int:
        if not isinstance(generator, torch.Generator):
            return Backend.seed_from(generator)
        return int(torch.randint(2**62, (), generator=generator, device=generator.device))

    @staticmethod
    def generator_state(generator: Any) -> Any:
        return generator.get_state().numpy()

    def resume_generator(self, state: Any) -> Any:
        return torch.Generator(self.device).set_state(torch.from_numpy(state.copy()))

    def normal(self, rng: Any, shape: Shape) -> Array:
        return torch.randn(shape, generator=rng, dtype=self.dtype, device=self.device)

    def uniform(self, rng: Any, shape: Shape) -> Array:
        return torch.rand(shape, generator=rng, dtype=self.dtype, device=self.device)

    def gamma(self, rng: Any, concentration: Array | float, shape: Shape) -> Array:
        # torch.distributions.Gamma calls this too, but takes no generator.
        return torch._standard_gamma(self.zeros(*shape) + concentration, generator=rng)

    def scatter_add(self, index: Array, values: Array, size: int) -> Array:
        # Unlike index_add, this is deterministic on CUDA.
        return self.zeros(size).index_put_((index,), values, accumulate=True)

    def expit(self, x: Array) -> Array:
        return torch.sigmoid(x)

    def normal_cdf(self, x: Array) -> Array:
        return torch.special.erfc(x * -(0.5**0.5)) / 2  # Torch's ndtr loses the lower tail.

    def softmax(self, x: Array) -> Array:
        return torch.softmax(x, dim=-1)

    def at_most(self, x: Array, bound: float) -> Array:
        return x.clamp(max=bound)

    def at_least(self, x: Array, bound: float) -> Array:
        return x.clamp(min=bound)

    def squared_norm(self, x: Array) -> float:
        norm = float(torch.linalg.vector_norm(x.detach()))
        return norm * norm

    def is_sparse(self, array: Array) -> bool:
        return array.layout is not torch.strided

    def sparse(self, matrix: Any) -> Any:
        return from_scipy(matrix, self.dtype, self.device)

    def sparse_product(self, matrix: Any, dense: Array) -> Array:
        return matrix @ dense.contiguous()

    def densify(self, matrix: Any) -> Array:
        return matrix.to_dense()

    def gram(self, rows: Array) -> Array:
        # Torch has no symmetric product, so compute one triangle in strips and mirror it.
        size = rows.shape[1]
        strip = max(128, size // 8)
        if size <= strip:
            return rows.T @ rows
        gram = rows.new_empty((size, size))
        for start in range(0, size, strip):
            stop = start + strip
            gram[start:stop, start:] = product = rows[:, start:stop].T @ rows[:, start:]
            gram[stop:, start:stop] = product[:, strip:].T
        return gram

    def cholesky(self, matrix: Array) -> Array:
        lower, failed = torch.linalg.cholesky_ex(matrix)
        lower.diagonal(0, -2, -1).masked_fill_(failed.unsqueeze(-1) != 0, torch.nan)
        return lower

    def factor(self, lower: Array) -> Factor:
        return TriangularFactor(lower)

    def triangularize(self, rows: Array) -> Array:
        return torch.linalg.qr(rows, mode="r").R

    def solve(self, matrix: Array, vector: Array) -> Array:
        return torch.linalg.solve_ex(matrix, vector).result
