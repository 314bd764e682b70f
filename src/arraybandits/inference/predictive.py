"""The posterior of the mean response at some rows. All predictions and draws come from here."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from arraybandits.backend.precision import Rows
from arraybandits.backend.protocols import Array, Backend
from arraybandits.inference.links import Likelihood, Linked
from arraybandits.inputs.keys import Keys
from arraybandits.posteriors.draws import joint_draws, moments, weight_draws
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.marginals import (
    Dirichlet,
    Gamma,
    Marginals,
    Normal,
    Student,
    student_spread,
)


class Predictive(Protocol):
    @property
    def width(self) -> int:
        """How many numbers one draw holds."""

    def unchecked(self) -> Array | None:
        """The numbers of X, if they may yet be NaN or too large."""

    def point(self) -> Array:
        """The response at the posterior mean of the parameters."""

    def marginals(self) -> Marginals: ...

    def sample(self, rng: Any, size: int) -> Array:
        """Draws that are joint over the rows."""

    def sample_apart(self, rng: Any, period: int) -> Array:
        """One draw, joint among rows that are a multiple of ``period`` apart, and only those."""


class Response(NamedTuple):
    """How a linear model's response arises from its Gaussian."""

    link: type[Likelihood] | None = None
    #: A factor on the standard deviation.
    scale: float = 1.0
    #: Half the degrees of freedom, if the noise is Student's.
    a: Any = None

    def of(self, backend: Backend, eta: Array) -> Array:
        return eta if self.link is None else self.link.mean(backend, eta)

    def spread(self, backend: Backend, rng: Any, size: int) -> Array | None:
        """A column of factors on the noise of each joint draw, if it is not Gaussian."""
        if self.a is None:
            return None
        return student_spread(backend, rng, (size, 1), self.a) * self.scale

    def marginals(self, backend: Backend, mean: Array, deviation: Array) -> Marginals:
        if self.a is not None:
            return Student(
                backend, mean, deviation if self.scale == 1.0 else deviation * self.scale, self.a
            )
        normal = Normal(backend, mean, deviation)
        return normal if self.link is None else Linked(normal, self.link)


class LinearPredictive(NamedTuple):
    gaussian: Gaussian
    rows: Rows
    response: Response
    offset: Array | None = None

    def _respond(self, eta: Array) -> Array:
        return self.response.of(
            self.gaussian.backend, eta if self.offset is None else eta + self.offset
        )

    @property
    def width(self) -> int:
        return int(self.rows.shape[0])

    def unchecked(self) -> Array:
        return self.gaussian.base.entries(self.rows)

    def point(self) -> Array:
        return self._respond(self.rows @ self.gaussian.mean)

    def marginals(self) -> Marginals:
        mean, deviation = moments(self.gaussian, self.rows)
        mean = mean if self.offset is None else mean + self.offset
        return self.response.marginals(self.gaussian.backend, mean, deviation)

    def sample(self, rng: Any, size: int) -> Array:
        gaussian, rows, response, _ = self
        spread = response.spread(gaussian.backend, rng, size)
        return self._respond(joint_draws(gaussian, rows, rng, size, spread))

    def sample_apart(self, rng: Any, period: int) -> Array:
        gaussian, rows, response, _ = self
        backend = gaussian.backend
        spread = response.spread(backend, rng, period)
        weights = backend.join(list(weight_draws(gaussian, rng, period, spread)))
        return self._respond(gaussian.base.in_turn(rows, weights))


class GroupPredictive(NamedTuple):
    backend: Backend
    family: type[Dirichlet] | type[Gamma]
    keys: Keys
    #: A row for each distinct key.
    parameters: Array
    #: A factor on each row's rate.
    exposure: Array | None = None

    def _exposed(self, rates: Array) -> Array:
        return rates if self.exposure is None else rates * self.exposure

    @property
    def width(self) -> int:
        return int(len(self.keys.positions) * self.parameters.shape[1])

    def unchecked(self) -> None:
        return None

    def point(self) -> Array:
        means = self.family(self.backend, self.parameters).mean()
        return self._exposed(self.keys.by_row(means, self.backend))

    def marginals(self) -> Marginals:
        rows = self.keys.by_row(self.parameters, self.backend)
        if self.exposure is not None:
            rows = self.backend.xp.stack([rows[:, 0], rows[:, 1] / self.exposure], axis=1)
        return self.family(self.backend, rows)

    def sample(self, rng: Any, size: int) -> Array:
        draws = self.family(self.backend, self.parameters).sample(rng, size)
        return self._exposed(self.keys.by_row(draws, self.backend, axis=1))

    def sample_apart(self, rng: Any, period: int) -> Array:
        backend, positions = self.backend, self.keys.positions
        pairs = positions * period + np.arange(len(positions)) % period
        pairs, of_row = np.unique(pairs, return_inverse=True)
        parameters = backend.take(self.parameters, backend.indices(pairs // period))
        draws = self.family(backend, parameters).sample(rng, 1)
        return backend.take(draws[0, ...], backend.indices(of_row))
