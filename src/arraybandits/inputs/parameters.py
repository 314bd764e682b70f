"""Checks of scalar parameters."""

import math
from numbers import Integral, Real
from typing import Any


def real(value: Any, name: str) -> float:
    if type(value) is float:
        return value
    if isinstance(value, Real) or getattr(value, "shape", None) == ():
        return float(value)
    raise ValueError(f"{name} must be a number, not {value!r}")


def positive(value: Any, name: str) -> float:
    number = real(value, name)
    if not 0.0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value!r}")
    return number


def rate(value: Any, name: str) -> float:
    number = real(value, name)
    if not 0.0 < number <= 1.0:
        raise ValueError(f"{name} must be in (0, 1], not {value!r}")
    return number


def fraction(value: Any, name: str) -> float:
    number = real(value, name)
    if not 0.0 <= number <= 1.0:
        raise ValueError(f"{name} must be in [0, 1], not {value!r}")
    return number


def level(value: Any, name: str) -> float:
    number = real(value, name)
    if not 0.0 < number < 1.0:
        raise ValueError(f"{name} must be in (0, 1), not {value!r}")
    return number


def non_negative(value: Any, name: str) -> float:
    number = real(value, name)
    if not 0.0 <= number < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value!r}")
    return number


def count(value: Any, name: str) -> int:
    if (type(value) is not int and not isinstance(value, Integral)) or value < 1:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")
    return int(value)


def dtype_name(dtype: Any) -> str:
    """The name of a NumPy or torch floating-point type."""
    if dtype is None or dtype is float:
        return "float64"
    name = getattr(dtype, "__name__", None) or str(dtype).rpartition(".")[2]
    if name not in ("float32", "float64"):
        raise ValueError(f"dtype must be float32 or float64, not {dtype!r}")
    return name
