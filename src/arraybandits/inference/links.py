"""The likelihoods of the generalised linear model, written for arrays and floats alike."""

import math
import sys
from abc import ABC, abstractmethod
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import gammaln

from arraybandits.backend.protocols import Array, Backend
from arraybandits.posteriors.marginals import Normal

LinkFunction: TypeAlias = Literal["logit", "log"]

# The logistic function as Σ weight·Φ(slope·x), within 2.2e-9 (Monahan and Stefanski 1992).
_LOGISTIC_AS_NORMALS = (
    (0.003246343272134, 1.365340806296348),
    (0.051517477033972, 1.059523971016916),
    (0.195077912673858, 0.830791313765644),
    (0.315569823632818, 0.650732166639391),
    (0.274149576158423, 0.508135425366489),
    (0.131076880695470, 0.396313345166341),
    (0.027912418727972, 0.308904252267995),
    (0.001449567805354, 0.238212616409306),
)


@cache
def normal_nodes(count: int) -> list[tuple[float, float]]:
    """Gauss-Hermite nodes and weights for the standard normal distribution."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return list(zip(nodes.tolist(), (weights / weights.sum()).tolist(), strict=True))


class Scalars:
    """The backend functions that Newton's method uses, for one row held as Python floats."""

    eps, tiny = sys.float_info.epsilon, sys.float_info.min
    at_most, at_least, log = min, max, math.log
    largest = float

    @staticmethod
    def exp(x: float) -> float:
        return math.inf if x > 709.0 else math.exp(x)

    @staticmethod
    def dot(x: float, y: float) -> float:
        return x * y


class Likelihood(ABC):
    """Targets and weights, with the derivatives of their log-likelihood in the predictor η."""

    link: ClassVar[str]

    @abstractmethod
    def __init__(self, ops: Any, targets: Array, weights: Array, low: float, high: float) -> None:
        """``ops`` is a backend or ``Scalars``; the targets lie between ``low`` and ``high``."""

    @staticmethod
    @abstractmethod
    def mean(backend: Backend, eta: Array) -> Array:
        """The inverse link."""

    @staticmethod
    @abstractmethod
    def expected_mean(backend: Backend, eta: Array, variance: Array) -> Array:
        """The inverse link, averaged over a normal predictor."""

    @staticmethod
    @abstractmethod
    def deviation(backend: Backend, eta: Array, scale: Array) -> Array:
        """The standard deviation of the inverse link of a normal predictor."""

    @staticmethod
    @abstractmethod
    def deviance(eta: Any, y: Any) -> Any:
        """Minus twice the log-likelihood of each row, on the host."""

    @abstractmethod
    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        """The slope, and the curvature as a positive number."""

    def tame(self, lifts: int = 0) -> None:  # noqa: B027
        """Flatten the likelihood where Newton's method could not cope, far from the targets."""

    def untame(self, eta: Array) -> bool:
        """Undo some of the flattening if it reaches ``eta``, and say whether it did."""
        return False


class Bernoulli(Likelihood):
    link = "logit"

    def __init__(self, ops: Any, targets: Array, weights: Array, low: float, high: float) -> None:
        if not 0.0 <= low <= high <= 1.0:
            outside = low if low < 0.0 else high
            raise ValueError(f"y must lie in [0, 1] for the logit link, but contains {outside:g}")
        self.ops, self._weights, self._largest_eta = ops, weights, -math.log(ops.tiny) - 1.0
        self._successes, self._failures = weights * targets, weights * (1.0 - targets)

    @staticmethod
    def mean(backend: Backend, eta: Array) -> Array:
        return backend.expit(eta)

    @staticmethod
    def expected_mean(backend: Backend, eta: Array, variance: Array) -> Array:
        return sum(
            weight * backend.normal_cdf(eta / (variance + slope**-2) ** 0.5)
            for weight, slope in _LOGISTIC_AS_NORMALS
        )

    @staticmethod
    def deviation(backend: Backend, eta: Array, scale: Array) -> Array:
        eta = -abs(eta)  # The same spread, on the side where small values keep their digits.
        # For a narrow predictor, by quadrature about the centre.
        centre = backend.expit(eta)
        first = second = 0.0
        for node, weight in normal_nodes(40):
            change = backend.expit(eta + scale * node) - centre
            first, second = change * weight + first, change * change * weight + second
        # For a wide one, from σ² = σ − σ', with both averaged in closed form.
        mean, slope = Bernoulli.expected_mean(backend, eta, scale**2), 0.0
        for weight, steepness in _LOGISTIC_AS_NORMALS:
            spread = scale**2 + steepness**-2
            slope = (
                weight * backend.exp(eta**2 / spread * -0.5) / (spread * math.tau) ** 0.5 + slope
            )
        variance = backend.xp.where(
            scale < 2.0, second - first * first, mean * (1.0 - mean) - slope
        )
        return backend.at_least(variance, 0.0) ** 0.5

    @staticmethod
    def deviance(eta: Any, y: Any) -> Any:
        return 2.0 * (np.logaddexp(0.0, eta) - y * eta)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        # Both tails are computed directly, since 1 − p has no digits left when p is near 1.
        odds = self.ops.exp(self.ops.at_most(eta, self._largest_eta))
        q = 1.0 / (1.0 + odds)
        p = odds * q
        return self._successes * q - self._failures * p, self._weights * p * q


class Poisson(Likelihood):
    """Above a ceiling on η, the exponential continues as a parabola.

    From far above the targets, Newton's method would overflow, or creep down by one unit a
    step. It crosses the parabola in one. The ceiling rises until the mode lies beneath it.
    """

    link = "log"
    _CLEARANCE = 8.0

    def __init__(self, ops: Any, targets: Array, weights: Array, low: float, high: float) -> None:
        if low < 0.0:
            raise ValueError(f"y must not be negative for the log link, but contains {low:g}")
        self.ops, self._targets, self._weights, self._high = ops, targets, weights, high
        self._ceiling = math.inf

    @staticmethod
    def mean(backend: Backend, eta: Array) -> Array:
        return backend.exp(backend.at_most(eta, math.log(backend.huge) - 1.0))

    @staticmethod
    def expected_mean(backend: Backend, eta: Array, variance: Array) -> Array:
        return Poisson.mean(backend, eta + variance / 2)

    @staticmethod
    def deviation(backend: Backend, eta: Array, scale: Array) -> Array:
        return Poisson.mean(backend, eta + scale**2) * (-backend.xp.expm1(-(scale**2))) ** 0.5

    @staticmethod
    def deviance(eta: Any, y: Any) -> Any:
        return 2.0 * (np.exp(np.minimum(eta, 700.0)) - y * eta + gammaln(y + 1.0))

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        capped = self.ops.at_most(eta, self._ceiling)
        rate = self.ops.exp(capped)
        return self._weights * (self._targets - rate * (1.0 + (eta - capped))), self._weights * rate

    def tame(self, lifts: int = 0) -> None:
        self._ceiling = math.log1p(self._high) + self._CLEARANCE * (1 + lifts)

    def untame(self, eta: Array) -> bool:
        if self.ops.largest(self._weights * (eta - self._ceiling)) > 0.0:
            self._ceiling += self._CLEARANCE
            return True
        return False


class Linked(NamedTuple):
    """The marginals of a response whose linear predictor is normal."""

    predictor: Normal
    link: type[Likelihood]

    def mean(self) -> Array:
        backend, location, scale = self.predictor
        return self.link.expected_mean(backend, location, scale**2)

    def deviation(self) -> Array:
        return self.link.deviation(*self.predictor)

    def quantile(self, level: float) -> Array:
        return self.link.mean(self.predictor.backend, self.predictor.quantile(level))

    def sample(self, rng: Any, size: int) -> Array:
        return self.link.mean(self.predictor.backend, self.predictor.sample(rng, size))


_LIKELIHOODS: dict[str, type[Likelihood]] = {"logit": Bernoulli, "log": Poisson}


def likelihood_of(link: str) -> type[Likelihood]:
    try:
        return _LIKELIHOODS[link]
    except (KeyError, TypeError):
        raise ValueError(f"link must be 'logit' or 'log', not {link!r}") from None
