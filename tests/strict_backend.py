"""A backend for array-api-strict, which refuses everything outside the standard."""

import array_api_strict as xp
import numpy as np

from arraybandits import Backend, register_backend

HOST = xp.Device("CPU_DEVICE")


class Triangle:
    def __init__(self, lower):
        self.lower = lower

    def whiten(self, rows):
        return self.solve(self.lower, rows)

    def unwhiten(self, rows):
        return self.solve(self.lower.T, rows)

    @staticmethod
    def solve(matrix, rows):
        if rows.ndim == 1:
            return xp.linalg.solve(matrix, rows)
        return xp.linalg.solve(matrix, rows.T).T


@register_backend
class StrictBackend(Backend):
    name = "strict"
    xp = xp
    default_device = "CPU_DEVICE"

    @staticmethod
    def owns(kind):
        return kind is type(xp.empty(0))

    @staticmethod
    def device_of(array):
        return repr(array.device).split("'")[1]

    def open_device(self, name):
        return xp.Device(name), name

    def to_numpy(self, array):
        return np.asarray(array.to_device(HOST))

    def scope(self):
        return np.errstate(all="ignore")

    def write(self, buffer, index, values):
        if isinstance(index, tuple):
            buffer[index] = values
        else:  # The standard cannot assign through an index array.
            for position, row in enumerate(self.to_numpy(index).tolist()):
                buffer[row, ...] = values[position, ...]

    def generator(self, entropy, given):
        return entropy

    def normal(self, rng, shape):
        return self.asarray(rng.standard_normal(shape))

    def uniform(self, rng, shape):
        return self.asarray(rng.random(shape, self.dtype_name))

    def gamma(self, rng, concentration, shape):
        return self.on_host(rng.standard_gamma, self.zeros(*shape) + concentration)

    def scatter_add(self, index, values, size):
        return self.on_host(lambda *pair: np.bincount(*pair, size), index, values)

    def cholesky(self, matrix):
        try:
            return xp.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return matrix * xp.nan

    def factor(self, lower):
        return Triangle(lower)
