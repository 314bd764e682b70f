"""Independent posterior distributions, one for each element of an array."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from arraybandits.backend.protocols import Array, Backend, Shape


class Marginals(Protocol):
    def mean(self) -> Array: ...

    def deviation(self) -> Array: ...

    def quantile(self, level: float) -> Array: ...

    def sample(self, rng: Any, size: int) -> Array:
        """Draws, along a new first axis."""


def student_spread(backend: Backend, rng: Any, shape: Shape, a: Array | float) -> Array:
    """The factors that turn normal noise into Student's t with 2a degrees of freedom."""
    return (a / backend.at_least(backend.gamma(rng, a, shape), backend.tiny**0.5)) ** 0.5


class Normal(NamedTuple):
    backend: Backend
    location: Array
    scale: Array

    def mean(self) -> Array:
        return self.location

    def deviation(self) -> Array:
        return self.scale

    def quantile(self, level: float) -> Array:
        quantile = self.scale * float(special.ndtri(level))
        quantile += self.location
        return quantile

    def sample(self, rng: Any, size: int) -> Array:
        return self.backend.normal(rng, (size, *self.location.shape)) * self.scale + self.location


class Student(NamedTuple):
    backend: Backend
    location: Array
    scale: Array
    #: Half the degrees of freedom, on the host: one number, or one for each of the last axis.
    a: Any

    def mean(self) -> Array:
        return self.location  # The centre, also where the tails are too heavy for a mean.

    def deviation(self) -> Array:
        if self.a > 1.0:
            return self.scale * (self.a / (self.a - 1.0)) ** 0.5
        return self.backend.xp.where(self.scale > 0.0, self.scale + math.inf, self.scale)

    def quantile(self, level: float) -> Array:
        return self.location + self.scale * self.backend.asarray(special.stdtrit(2 * self.a, level))

    def sample(self, rng: Any, size: int) -> Array:
        backend, shape = self.backend, (size, *self.location.shape)
        a = self.a if isinstance(self.a, float) else backend.asarray(self.a)
        noise = backend.normal(rng, shape) * student_spread(backend, rng, shape, a)
        return noise * self.scale + self.location


class Gamma(NamedTuple):
    backend: Backend
    #: Shape and rate, along the last axis.
    parameters: Array

    def mean(self) -> Array:
        return self.parameters[..., 0] / self.parameters[..., 1]

    def deviation(self) -> Array:
        return self.parameters[..., 0] ** 0.5 / self.parameters[..., 1]

    def quantile(self, level: float) -> Array:
        shape, rate = self.parameters[..., 0], self.parameters[..., 1]
        return self.backend.on_host(lambda a: special.gammaincinv(a, level), shape) / rate

    def sample(self, rng: Any, size: int) -> Array:
        shape, rate = self.parameters[..., 0], self.parameters[..., 1]
        return self.backend.gamma(rng, shape, (size, *shape.shape)) / rate


class Dirichlet(NamedTuple):
    backend: Backend
    #: Concentrations, along the last axis.
    parameters: Array

    def mean(self) -> Array:
        return self.parameters / self.backend.xp.sum(self.parameters, axis=-1, keepdims=True)

    def deviation(self) -> Array:
        own, others = self.parameters, self._others()
        total = own + others
        return (own / total * (others / total) / (total + 1.0)) ** 0.5

    def _others(self) -> Array:
        # Summed without the class itself, which could swamp them.
        return self.parameters @ (1.0 - self.backend.eye(self.parameters.shape[-1]))

    def quantile(self, level: float) -> Array:
        """Of each class's probability, which has a beta distribution."""

        def beta_quantile(own: Any, others: Any) -> Any:
            return np.where(others > 0, special.betaincinv(own, others, level), 1.0)

        return self.backend.on_host(beta_quantile, self.parameters, self._others())

    def sample(self, rng: Any, size: int) -> Array:
        # Gamma(α) underflows to zero for the small α that decay leaves, so work with its
        # logarithm, log Gamma(α + 1) + log(U) / α.
        backend, xp = self.backend, self.backend.xp
        shape = (size, *self.parameters.shape)
        logs = xp.log(backend.gamma(rng, self.parameters + 1.0, shape))
        logs += xp.log1p(-backend.uniform(rng, shape)) / self.parameters
        return backend.softmax(logs)
