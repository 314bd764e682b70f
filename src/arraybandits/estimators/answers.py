"""The questions that an estimator puts to its predictive distribution."""

from collections.abc import Callable
from typing import Any, TypeAlias

from arraybandits.backend.protocols import Array
from arraybandits.inference.predictive import Predictive
from arraybandits.inputs import parameters

#: From a predictive, a generator and a number of draws, to an array or a pair of them.
Answer: TypeAlias = Callable[[Predictive, Any, int], Any]


def point(predictive: Predictive, rng: Any, size: int) -> Array:
    return predictive.point()


def jointly(predictive: Predictive, rng: Any, size: int) -> Array:
    return predictive.sample(rng, size)


def apart(predictive: Predictive, rng: Any, size: int) -> Array:
    return predictive.marginals().sample(rng, size)


def point_and_deviation(predictive: Predictive, rng: Any, size: int) -> tuple[Array, Array]:
    return predictive.point(), predictive.marginals().deviation()


def prediction(with_deviation: bool) -> Answer:
    return point_and_deviation if with_deviation else point


def interval(level: float) -> Answer:
    tail = (1.0 - parameters.level(level, "level")) / 2

    def answer(predictive: Predictive, rng: Any, size: int) -> tuple[Array, Array]:
        marginals = predictive.marginals()
        return marginals.quantile(tail), marginals.quantile(1.0 - tail)

    return answer
