"""The default backend."""

from arraybandits_backends.numpy.backend import NumpyBackend

__all__ = ["NumpyBackend"]
