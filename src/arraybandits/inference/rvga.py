"""The recursive variational Gaussian approximation."""

import math
from dataclasses import dataclass
from typing import Any

from arraybandits.backend.protocols import Array
from arraybandits.errors import ConvergenceError
from arraybandits.inference.links import Likelihood, Poisson, normal_nodes
from arraybandits.inference.newton import find_mode
from arraybandits.inference.searching import NewtonApproximator
from arraybandits.inference.spaces import AnySpace
from arraybandits.inputs import parameters

_MOST_ROUNDS = 300


@dataclass(frozen=True)
class RVGAApproximator(NewtonApproximator):
    """Match the slope and curvature averaged over the posterior (Lambert, Bonnabel, Bach 2022).

    The Laplace approximation takes them at the mode alone, which puts the mean of a skewed
    posterior too near the mode, and misjudges its width. For the log link the averages are exact.

    Parameters
    ----------
    n_iter : int or None
        The most rounds of updating the predictors' variances. None iterates until they settle,
        and raises :class:`ConvergenceError` if they do not.
    tol : float
        Stop when no variance changes by more than this fraction.
    n_gh_nodes : int
        The number of Gauss-Hermite nodes, for the logit link without ``use_probit``.
    use_probit : bool
        Average the logistic function in closed form, by treating it as a normal distribution
        function. This is several times quicker, and slightly less accurate.
    """

    n_gh_nodes: int = 20
    use_probit: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        parameters.count(self.n_gh_nodes, "n_gh_nodes")

    def _search(self, space: AnySpace, likelihood: Likelihood) -> Array:
        ops, tol = space.ops, max(self.tol, 1e3 * space.ops.eps)
        curvature = find_mode(space, likelihood, None, tol, True)
        # The fixed point is found in log variance, by a secant step for each row.
        guess = ops.log(ops.at_least(space.variances(curvature), ops.tiny))
        if isinstance(likelihood, Poisson):  # Far too wide a start would overflow.
            guess = ops.at_most(guess, 3.0)
        last_guess: Any = None
        last_gap: Any = None
        for _ in range(self.n_iter or _MOST_ROUNDS):
            averaged = _Averaged(likelihood, ops.exp(guess), self)
            curvature = find_mode(space, averaged, None, tol, True)
            gap = ops.log(ops.at_least(space.variances(curvature), ops.tiny)) - guess
            if ops.largest(abs(gap)) <= tol:
                return curvature
            stiffness = 1.0
            if last_guess is not None:
                moved = guess - last_guess
                stiffness = (last_gap - gap) * moved / (moved * moved + ops.tiny)
                stiffness = ops.at_least(ops.at_most(stiffness, 8.0), 0.7)
            last_guess, last_gap = guess, gap
            guess = guess + ops.at_least(ops.at_most(gap / stiffness, 2.0), -2.0)
        if self.n_iter:
            return curvature
        raise ConvergenceError("the variances of R-VGA did not settle; scale the features")


class _Averaged:
    """A likelihood whose derivatives are averaged over normal noise in the predictor."""

    def __init__(self, inner: Likelihood, variance: Array, settings: RVGAApproximator) -> None:
        self._inner, self.tame = inner, inner.tame
        # Each is a weight, and the factor and shift that make the predictor at which it applies.
        self._terms: list[tuple[float, Any, Any]]
        if isinstance(inner, Poisson):
            self._terms = [(1.0, 1.0, variance / 2)]
        elif settings.use_probit:
            self._terms = [(1.0, (1.0 + variance * (math.pi / 8)) ** -0.5, 0.0)]
        else:
            self._terms = [
                (w, 1.0, x * variance**0.5) for x, w in normal_nodes(settings.n_gh_nodes)
            ]

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        slopes = curvatures = 0.0
        for weight, factor, shift in self._terms:
            slope, curvature = self._inner.derivatives(eta * factor + shift)
            slopes, curvatures = slope * weight + slopes, curvature * (weight * factor) + curvatures
        return slopes, curvatures

    def untame(self, eta: Array) -> bool:
        return self._inner.untame(eta + self._terms[0][2])
