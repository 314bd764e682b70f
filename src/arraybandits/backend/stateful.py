"""``state_dict`` and ``load_state_dict``, for estimators and agents alike."""

from abc import ABC, abstractmethod
from typing import Any

from arraybandits.backend.locking import Locked
from arraybandits.backend.protocols import Backend
from arraybandits.backend.registry import backend_of
from arraybandits.backend.trees import copied_to, malformed_as_value_error, to_host


class Stateful(Locked, ABC):
    @abstractmethod
    def _bound(self) -> Backend | None:
        """Where the object lives, once that is settled."""

    @abstractmethod
    def _saved(self) -> dict[str, Any]:
        """The state as a tree. It may share arrays that are never changed in place."""

    @abstractmethod
    def _adopt(self, saved: dict[str, Any], place: Backend | None, checked: bool) -> None:
        """Take over a tree on the host, whole or not at all.

        Without a place, use the saved one. If ``checked``, the tree must suit the settings.
        """

    def state_dict(self) -> dict[str, Any]:
        """A copy of all that has been learned, and of a seeded random stream.

        It holds only built-in types and arrays of the object's backend, so that of a torch
        model passes through a default ``torch.load``. Parameters are not part of it.
        """
        with self._lock:
            copy: dict[str, Any] = copied_to(
                self._bound() or backend_of(None, "float64"), self._saved()
            )
            return copy

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take over a :meth:`state_dict`, from any backend. A bound object stays on its device."""
        with self._lock, malformed_as_value_error():
            self._adopt(copied_to(backend_of(None, "float64"), to_host(state)), self._bound(), True)
