"""What the built-in approximations share: a search in the smallest space that will do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from scipy.sparse import issparse

from arraybandits.backend.protocols import Array
from arraybandits.backend.registry import backend_of
from arraybandits.errors import ConvergenceError, badly_scaled
from arraybandits.inference.approximator import GaussianPosterior
from arraybandits.inference.batch import Batch
from arraybandits.inference.links import Likelihood, LinkFunction, Scalars, likelihood_of
from arraybandits.inference.spaces import (
    AnySpace,
    PreconditionedSpace,
    RowSpace,
    ScalarSpace,
    WeightSpace,
)
from arraybandits.inputs import parameters
from arraybandits.inputs.arrays import on_host
from arraybandits.inputs.targets import as_optional, as_vector, as_weights, value_range
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.layouts import layout_for
from arraybandits.posteriors.prior import gaussian_prior


@dataclass(frozen=True)
class NewtonApproximator(ABC):
    n_iter: int | None = None
    tol: float = 1e-6

    def __post_init__(self) -> None:
        if self.n_iter is not None:
            parameters.count(self.n_iter, "n_iter")
        parameters.non_negative(self.tol, "tol")

    def update_posterior(
        self,
        X: Array,
        y: Array,
        prior_mean: Array,
        prior_precision: Any,
        link: LinkFunction,
        sample_weight: Array | None = None,
        offset: Array | None = None,
    ) -> GaussianPosterior:
        """One update on explicit arrays, for strategies that build on this one."""
        backend = backend_of(prior_mean, "float64")
        layout = layout_for(issparse(on_host(prior_precision)))
        with backend.scope():
            design = layout.read(X, backend)
            n_rows, width = design.shape
            prior = gaussian_prior(
                width, prior_mean, prior_precision, "prior_mean", "prior_precision"
            )
            gaussian, rows = Gaussian.of_prior(layout.start(prior, backend)).admit(design)
            weights = as_weights(sample_weight, n_rows, backend)
            batch = Batch(
                rows,
                as_vector(y, n_rows, backend, "y"),
                weights,
                as_optional(offset, n_rows, backend, "offset"),
            )
            gaussian = self._update(gaussian, batch, likelihood_of(link))
            return GaussianPosterior(gaussian.coefficients(), gaussian.precision_matrix())

    def _update(self, gaussian: Gaussian, batch: Batch, family: type[Likelihood]) -> Gaussian:
        """Search in the smallest space that keeps the result accurate."""
        backend, n_rows = gaussian.backend, batch.rows.shape[0]
        if n_rows == 1 and (row := gaussian.inspect(*batch[:3])).is_valid(backend):
            scalar = family(Scalars, row.target, row.weight, row.target, row.target)
            offset = (
                None if batch.offset is None else value_range(batch.offset, backend, "offset")[0]
            )
            if posterior := self._attempt(ScalarSpace(gaussian, row), scalar, offset):
                return posterior
        likelihood = batch.likelihood(family, gaussian.base)
        if gaussian.has_room_for(n_rows):
            few = RowSpace(gaussian, batch.rows) if n_rows > 1 else None
            if few and (posterior := self._attempt(few, likelihood, batch.offset)):
                return posterior
            if gaussian.base.is_wide:
                raise badly_scaled(backend.to_numpy(backend.row_norms(batch.rows.T)) ** 2)
        any_path = self._may_take_any_path() and PreconditionedSpace.pays(batch.rows)
        space = (PreconditionedSpace if any_path else WeightSpace)(gaussian, batch.rows)
        _shift(space, batch.offset)
        return space.posterior(self._search(space, likelihood))

    def _attempt(
        self, space: ScalarSpace | RowSpace, likelihood: Likelihood, offset: Any
    ) -> Gaussian | None:
        _shift(space, offset)
        try:
            return space.posterior(self._search(space, likelihood))
        except ConvergenceError:
            return None

    @abstractmethod
    def _search(self, space: AnySpace, likelihood: Likelihood) -> Array:
        """Move the space to the posterior mean, and return each row's curvature."""

    def _may_take_any_path(self) -> bool:
        """False if the result is defined by the steps taken, which must then be Newton's own."""
        return True


def _shift(space: AnySpace, offset: Any) -> None:
    if offset is not None:
        space.eta = space.eta + offset
