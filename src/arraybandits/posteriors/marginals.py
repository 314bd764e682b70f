"""Independent posterior distributions, one for each element of an array."""

from typing import Any, NamedTuple, Protocol

from arraybandits.backend.protocols import Array, Backend


class Marginals(Protocol):
    def sample(self, rng: Any, size: int) -> Array:
        """Draws, along a new first axis."""


def student_spread(backend: Backend, rng: Any, shape: tuple[int, ...], a: Array | float) -> Array:
    """The factors that turn normal noise into Student's t with 2a degrees of freedom."""
    return (a / backend.at_least(backend.gamma(rng, a, shape), backend.tiny**0.5)) ** 0.5


class Normal(NamedTuple):
    backend: Backend
    location: Array
    scale: Array

    def sample(self, rng: Any, size: int) -> Array:
        return self.backend.normal(rng, (size, *self.location.shape)) * self.scale + self.location


class Student(NamedTuple):
    backend: Backend
    location: Array
    scale: Array
    #: Half the degrees of freedom.
    a: Array | float

    def sample(self, rng: Any, size: int) -> Array:
        shape = (size, *self.location.shape)
        noise = self.backend.normal(rng, shape) * student_spread(self.backend, rng, shape, self.a)
        return noise * self.scale + self.location


class Gamma(NamedTuple):
    backend: Backend
    #: Shape and rate, along the last axis.
    parameters: Array

    def mean(self) -> Array:
        return self.parameters[..., 0] / self.parameters[..., 1]

    def sample(self, rng: Any, size: int) -> Array:
        shape, rate = self.parameters[..., 0], self.parameters[..., 1]
        return self.backend.gamma(rng, shape, (size, *shape.shape)) / rate


class Dirichlet(NamedTuple):
    backend: Backend
    #: Concentrations, along the last axis.
    parameters: Array

    def mean(self) -> Array:
        return self.parameters / self.backend.xp.sum(self.parameters, axis=-1, keepdims=True)

    def sample(self, rng: Any, size: int) -> Array:
        # Gamma(α) underflows to zero for the small α that decay leaves, so work with its
        # logarithm, log Gamma(α + 1) + log(U) / α.
        backend, xp = self.backend, self.backend.xp
        shape = (size, *self.parameters.shape)
        logs = xp.log(backend.gamma(rng, self.parameters + 1.0, shape))
        logs += xp.log1p(-backend.uniform(rng, shape)) / self.parameters
        return backend.softmax(logs)
