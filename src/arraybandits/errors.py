"""The errors particular to this library. Plain bad input raises ``ValueError``."""

from typing import Any


class BackendError(TypeError, ValueError):
    """An array belongs to another backend or device than the model, or a backend is missing."""


class AccuracyError(ValueError):
    """The posterior cannot be represented accurately in the model's floating-point type."""


class ConvergenceError(ValueError):
    """Newton's method did not reach the posterior mode."""


class UnknownArmError(KeyError, ValueError):
    """An agent has no arm with the given token."""

    __str__ = ValueError.__str__  # KeyError would put quotes round the message.


def badly_scaled(diagonal: Any, features: Any = None) -> AccuracyError:
    """The error for a precision whose small eigenvalues are lost, given its diagonal."""
    column = diagonal.argmax() if features is None else features[diagonal.argmax()]
    return AccuracyError(
        f"the features are too large and too collinear for {diagonal.dtype}: column {column} has "
        f"a weighted scale of {diagonal.max() ** 0.5:.3g}. Centre and scale the columns, "
        "or strengthen the prior."
    )


def not_positive_definite() -> AccuracyError:
    return AccuracyError("a precision matrix must be positive definite, and this one is not")
