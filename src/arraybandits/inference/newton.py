"""Newton's method for the mode of a Gaussian prior times a log-concave likelihood."""

import math
from collections.abc import Callable
from typing import Any, Protocol

from arraybandits.backend.protocols import Array
from arraybandits.errors import ConvergenceError

_MOST_STEPS = 1000
#: Curvature changes by at most a factor of exp|Δη|, so a step this short cannot overshoot.
SAFE_MOVE = 0.5
# On a flat tail the decrement is tiny while η still has far to go, so η must also be at rest.
_AT_REST = 1e-4


class Likelihood(Protocol):
    """The part of ``links.Likelihood`` that a search needs."""

    def derivatives(self, eta: Array) -> tuple[Array, Any]: ...

    def tame(self) -> None: ...

    def untame(self, eta: Array) -> bool: ...


class Space(Protocol):
    """Coordinates in which to search. The likelihood sees only the predictors ``eta``."""

    ops: Any
    eta: Array
    safe_move: float
    #: Whether each step is that of the exact Hessian.
    is_newton: bool

    def direction(self, slope: Array, curvature: Array) -> tuple[Array, float, float]:
        """Choose a step.

        Returns its change of ``eta``, the squared Newton decrement, and the prior's
        curvature along it.
        """

    def advance(self, length: float) -> None:
        """Take that fraction of the chosen step."""


def find_mode(
    space: Space, likelihood: Likelihood, n_iter: int | None, tol: float, line_search: bool
) -> Array:
    """Move ``space`` to the mode, or by ``n_iter`` steps, and return the curvature to keep."""
    ops, previous, rest = space.ops, math.inf, max(_AT_REST, 4 * space.ops.eps**0.5)
    if line_search:
        likelihood.tame()
    slope, curvature = likelihood.derivatives(space.eta)
    for _ in range(n_iter or _MOST_STEPS):
        used = curvature
        move, decrement, stiffness = space.direction(slope, curvature)
        distance = ops.largest(abs(move))
        if not distance + abs(decrement) < math.inf:
            break
        length = 1.0
        if line_search and distance > space.safe_move:
            length = _step_length(_gradient(space, likelihood, slope, move, decrement, stiffness))
        space.advance(length)
        slope, curvature = likelihood.derivatives(space.eta)
        if not (line_search or ops.largest(abs(slope)) < math.inf):
            break
        # A true Newton step shrinks the decrement by at least its own distance, so the step that
        # would only confirm the mode can be saved.
        foreseen = (
            space.is_newton and abs(decrement) ** 0.5 * distance <= 1e-4 * tol * space.safe_move
        )
        # Near the mode the decrement falls fast, unless rounding is all that is left of it.
        small = foreseen or decrement <= tol * tol or decrement > 0.9 * previous
        previous = decrement
        if small and (distance <= rest or ops.largest(abs(move) / (1.0 + abs(space.eta))) <= rest):
            if not likelihood.untame(space.eta):
                return curvature
            slope, curvature = likelihood.derivatives(space.eta)
            previous = math.inf
    else:
        if n_iter:
            return used
    raise ConvergenceError(
        "Newton's method did not reach the posterior mode. Scale the features or strengthen "
        "the prior" + ("." if line_search else ", or allow a line search.")
    )


def _gradient(
    space: Space,
    likelihood: Likelihood,
    slope: Array,
    move: Array,
    decrement: float,
    stiffness: float,
) -> Callable[[float], float]:
    """The derivative of the negative log-posterior along a step, plus a margin of descent."""

    def at(length: float) -> float:
        change = slope - likelihood.derivatives(space.eta + length * move)[0]
        return float(space.ops.dot(change, move) + length * stiffness - 0.999 * decrement)

    return at


def _step_length(gradient: Callable[[float], float]) -> float:
    """Halve a step until it descends.

    By convexity, the mean of the derivative at the middle and at the end bounds the change of
    the objective. Derivatives keep their digits where differences of the objective do not.
    """
    length, at_end = 1.0, gradient(1.0)
    while length and not at_end <= 0.0:
        at_middle = gradient(length / 2)
        if at_middle + at_end <= 0.0:
            break
        length, at_end = length / 2, at_middle
    return length
