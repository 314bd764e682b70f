"""The part that solvers on the host have in common."""

from abc import ABC, abstractmethod
from typing import Any

from arraybandits.backend.protocols import Array, Backend


class HostFactor(ABC):
    """Solves in float64 on the host, and returns the result to the backend's device."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @abstractmethod
    def _whiten(self, columns: Any) -> Any: ...

    @abstractmethod
    def _unwhiten(self, columns: Any) -> Any: ...

    def whiten(self, rows: Array) -> Array:
        return self._backend.on_host(lambda x: self._whiten(x.T.astype(float)).T, rows)

    def unwhiten(self, rows: Array) -> Array:
        return self._backend.on_host(lambda z: self._unwhiten(z.T.astype(float)).T, rows)
