"""A lock for each object, which neither a copy nor a fork inherits."""

import copy
import os
import threading
import weakref
from typing import Any, Self

_alive: "weakref.WeakSet[Locked]" = weakref.WeakSet()


class Locked:
    _lock: threading.RLock

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._lock = threading.RLock()
        _alive.add(self)
        return self

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # A shared random stream would tie the two together.


def _renew_locks() -> None:
    # The thread that held a lock does not exist in the child, and its update is not half done.
    for owner in _alive:
        owner._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)
