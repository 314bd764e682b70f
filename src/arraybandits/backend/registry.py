"""Chooses a backend by array type or by name, or a sparse solver, and imports it on first use."""

import pkgutil
import sys
from functools import cache, partial
from typing import Any

from arraybandits.backend.precision import Solver
from arraybandits.backend.protocols import Backend
from arraybandits.errors import BackendError

DEFAULT = "numpy"
_OWNER_OF_BARE_DEVICES = "torch"

# A built-in backend has the name of its library.
_backends: dict[str, str | type[Backend]] = {
    "numpy": "arraybandits_backends.numpy:NumpyBackend",
    "torch": "arraybandits_backends.torch:TorchBackend",
}
_solvers = {
    "cholmod": "arraybandits_backends.sparse.cholmod:Cholmod",
    "superlu": "arraybandits_backends.sparse.superlu:SuperLU",
    "elimination": "arraybandits_backends.sparse.elimination:Elimination",
}
_SOLVER_CHOICE = "arraybandits_backends.sparse.automatic:choose"
_owners: dict[type, type[Backend] | None] = {}


def register_backend(backend: type[Backend]) -> type[Backend]:
    """Make every estimator accept the arrays of another library.

    Returns the class, so that it can serve as a decorator.
    """
    if not (isinstance(backend, type) and issubclass(backend, Backend)):
        raise TypeError(f"register_backend takes a subclass of Backend, not {backend!r}")
    if _backends.setdefault(backend.name, backend) is not backend:
        raise ValueError(f"a backend named {backend.name!r} is already registered")
    _owners.clear()
    return backend


def _load(name: str) -> type[Backend]:
    entry = _backends.get(name)
    if entry is None:
        raise BackendError(f"no backend is named {name!r}; choose from {sorted(_backends)}")
    if not isinstance(entry, str):
        return entry
    try:
        backend: type[Backend] = pkgutil.resolve_name(entry)
    except ImportError as error:
        raise BackendError(
            f"the {name} backend needs {name}: install arraybandits with its [{name}] extra"
        ) from error
    return backend


def owner(value: object) -> type[Backend] | None:
    """The backend whose array or generator this is. Lists and frames have none."""
    kind = type(value)
    if kind not in _owners:
        # A library that was never imported cannot have made the value.
        names = [n for n, entry in _backends.items() if n in sys.modules or type(entry) is not str]
        _owners[kind] = next((backend for backend in map(_load, names) if backend.owns(kind)), None)
    return _owners[kind]


@cache
def get_backend(name: str, device: str, dtype: str) -> Backend:
    """The one instance for a library, device and dtype."""
    backend = _load(name)(device, dtype)
    if backend.device_name != device:  # "cuda" is another name of "cuda:0"
        return get_backend(name, backend.device_name, dtype)
    return backend


def backend_of(value: object, dtype: str) -> Backend:
    """The backend of an array, or the default for lists and frames."""
    library = owner(value)
    if library is None:
        return get_backend(DEFAULT, "cpu", dtype)
    return get_backend(library.name, library.device_of(value), dtype)


def destination(target: Any, device: Any, dtype: str) -> Backend:
    """The backend meant by a backend's name, a device or an array."""
    if owner(target) is not None and device is None:
        return backend_of(target, dtype)
    name = str(target)
    if name in _backends:
        return get_backend(name, str(device or _load(name).default_device), dtype)
    if device is None and name.partition(":")[0] in {"cpu", "cuda", "mps", "xpu"}:
        return get_backend(_OWNER_OF_BARE_DEVICES, name, dtype)
    raise BackendError(
        f"cannot move to {target!r}: pass a backend from {sorted(_backends)}, "
        "a device such as 'cuda:0', or an array"
    )


@cache
def get_solver(name: str) -> Solver:
    """A sparse solver by name. "auto" chooses for each matrix among those installed."""
    if name == "auto":
        try:
            direct = get_solver("cholmod")
        except BackendError:
            direct = get_solver("superlu")
        return partial(pkgutil.resolve_name(_SOLVER_CHOICE), direct=direct)
    if name not in _solvers:
        raise ValueError(f"solver must be 'auto' or one of {sorted(_solvers)}, not {name!r}")
    try:
        solver: Solver = pkgutil.resolve_name(_solvers[name])
    except ImportError as error:
        raise BackendError(
            f"the {name} solver needs scikit-sparse: install SuiteSparse and then arraybandits "
            "with its [cholmod] extra, or run `conda install -c conda-forge scikit-sparse`"
        ) from error
    return solver
