"""The questions that an estimator puts to its predictive distribution."""

from typing import Any

from arraybandits.backend.protocols import Array
from arraybandits.inference.predictive import Predictive


def point(predictive: Predictive, rng: Any, size: int) -> Array:
    return predictive.point()


def jointly(predictive: Predictive, rng: Any, size: int) -> Array:
    return predictive.sample(rng, size)


def apart(predictive: Predictive, rng: Any, size: int) -> Array:
    return predictive.marginals().sample(rng, size)
