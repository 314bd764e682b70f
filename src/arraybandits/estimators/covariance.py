"""A posterior covariance, as an operator."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.stats

from arraybandits.backend.protocols import Array
from arraybandits.backend.registry import get_backend
from arraybandits.inference.snapshot import export_gaussian, restore_gaussian
from arraybandits.inputs.arrays import as_floats
from arraybandits.posteriors.gaussian import Gaussian


class Covariance(scipy.stats.Covariance):  # type: ignore[misc]
    """A :class:`scipy.stats.Covariance` on the model's backend.

    It is a snapshot that later updates do not change. Only ``covariance`` forms a matrix.
    """

    _allow_singular = False  # SciPy's multivariate normal asks for this.

    def __init__(self, gaussian: Gaussian) -> None:
        self._gaussian = gaussian.complete()
        self._rank = gaussian.base.prior.n_features
        self._shape = self._rank, self._rank

    def __getstate__(self) -> dict[str, Any]:
        backend = self._gaussian.backend
        place = backend.name, backend.device_name, backend.dtype_name
        return {"gaussian": export_gaussian(self._gaussian), "place": place}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        gaussian = restore_gaussian(saved["gaussian"], "auto", get_backend(*saved["place"]))
        Covariance.__init__(self, gaussian)

    @cached_property
    def log_pdet(self) -> float:
        """The logarithm of the determinant."""
        return np.float64(-self._gaussian.log_det())

    @property
    def covariance(self) -> Array:
        """The covariance as a dense matrix."""
        backend = self._gaussian.backend
        backend.require_square(self._rank, 4, "a covariance matrix")
        root = self.colorize(backend.eye(self._rank))
        return root.T @ root

    def colorize(self, x: Array) -> Array:
        """Give white noise this covariance, along the last axis."""
        return self._along_rows(x, self._colorize_rows)

    def whiten(self, x: Array) -> Array:
        """The inverse of :meth:`colorize`."""
        return self._along_rows(x, self._whiten_rows)

    def _colorize_rows(self, rows: Array) -> Array:
        return self._gaussian.base.to_features(self._gaussian.colour(rows, centred=True))

    def _whiten_rows(self, rows: Array) -> Array:
        # With Λ⁻¹ = U Uᵀ, U⁻¹ = UᵀΛ.
        gaussian = self._gaussian
        root = gaussian.project(gaussian.times(gaussian.base.from_features(rows)))[1]
        return root * gaussian.scale**-0.5

    def _along_rows(self, x: Array, transform: Callable[[Array], Array]) -> Array:
        backend, reshape = self._gaussian.backend, self._gaussian.backend.xp.reshape
        with backend.scope():
            x = as_floats(x, backend, "x")
            if x.shape[-1:] != (self._rank,):
                raise ValueError(f"x must end in an axis of {self._rank}, not {tuple(x.shape)}")
            return backend.result(reshape(transform(reshape(x, (-1, self._rank))), x.shape))
