"""Each backend as the tests see it: a way to make arrays and models, and to read results."""

import importlib
from contextlib import nullcontext

import numpy as np
import scipy.sparse

from arraybandits.estimators.linear import LinearModel


class Numpy:
    def __init__(self, *traits, **options):
        self.traits, self.options = set(traits), options

    def active(self):
        return nullcontext()

    def array(self, values, dtype=None):
        return np.array(values, dtype=dtype)

    def owns(self, array):
        return isinstance(array, np.ndarray)

    def host(self, array):
        return array.toarray() if scipy.sparse.issparse(array) else np.array(array)

    def __call__(self, values):
        """A float64 array on this backend."""
        return None if values is None else self.array(np.array(values, dtype=np.float64))

    def sparse(self, matrix):
        """A SciPy matrix as this backend's users would hold it."""
        return matrix

    def model(self, kind, *args, **options):
        layout = self.options if issubclass(kind, LinearModel) else {}
        return kind(*args, **layout | options)

    def close(self, actual, expected, rtol=1e-9, atol=0.0):
        np.testing.assert_allclose(self.host(actual), expected, rtol=rtol, atol=atol)


class Strict(Numpy):
    """On a second device, so that a forgotten ``device=`` raises."""

    def active(self):
        self.xp = importlib.import_module("strict_backend").xp
        return nullcontext()

    def array(self, values, dtype=None):
        return self.xp.asarray(np.array(values, dtype=dtype), device=self.xp.Device("device1"))

    def owns(self, array):
        return array.device == self.xp.Device("device1")

    def host(self, array):
        if hasattr(array, "to_device") and not isinstance(array, np.ndarray | np.generic):
            array = array.to_device(self.xp.Device("CPU_DEVICE"))
        return super().host(array)


class Torch(Numpy):
    def __init__(self, device, *traits, **options):
        super().__init__("torch", *traits, **options)
        self.device = device

    def active(self):
        self.torch = importlib.import_module("torch")
        self.torch.empty(0, device=self.device)
        # A tensor made without ``device=`` lands on "meta", and raises when it meets real data.
        return self.torch.device("meta")

    def array(self, values, dtype=None):
        return self.torch.from_numpy(np.array(values, dtype=dtype)).to(self.device)

    def sparse(self, matrix):
        coo = scipy.sparse.coo_array(matrix)
        indices, values = self.array(coo.coords, np.int64), self.array(coo.data)
        return self.torch.sparse_coo_tensor(
            indices, values, coo.shape, device=self.device, check_invariants=True
        )

    def owns(self, array):
        return isinstance(array, self.torch.Tensor) and array.device.type == self.device

    def host(self, array):
        if isinstance(array, self.torch.Tensor):
            array = array.to_dense().numpy(force=True)
        return super().host(array)


PLACES = {
    "numpy": Numpy("numpy", "dense", "forkable"),
    "strict": Strict("strict", "dense"),
    "torch": Torch("cpu", "dense", "forkable"),
    "cuda": Torch("cuda", "dense"),
    "sparse": Numpy("numpy", "sparse", sparse=True),
    "torch-sparse": Torch("cpu", "sparse", sparse=True),
    "cuda-sparse": Torch("cuda", "sparse", sparse=True),
    **{
        solver: Numpy("numpy", "sparse", solver, sparse=True, solver=solver)
        for solver in ("cholmod", "superlu", "elimination")
    },
}
