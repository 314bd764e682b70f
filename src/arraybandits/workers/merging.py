"""Combines what several copies of a model have learned apart."""

import copy
import pickle
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import joblib
import numpy as np
from scipy.sparse import issparse

from arraybandits.agents.base import BaseAgent
from arraybandits.agents.pipelines import transformers, unwrapped
from arraybandits.estimators.base import Estimator
from arraybandits.estimators.state import State
from arraybandits.inputs.arrays import on_host

Model = TypeVar("Model")
# These may differ between workers without changing what their data means.
_LOCAL = {"random_state", "solver", "learning_rate"}


def merge(models: Iterable[Model], base: Model | None = None) -> Model:
    """One estimator or agent that has seen the data of all the models.

    The result is exact for the conjugate models, and an approximation for ``BayesianGLM``. It is
    a new object, with the settings, device and random stream of the first model.

    Parameters
    ----------
    models : iterable of estimators, or of agents
        They must have started alike, seen different data, and not decayed since.
    base : optional
        The model that they all started from, whose data is counted once; by default, the prior.
    """
    models = list(models)
    if not models:
        raise ValueError("merge needs at least one model")
    if len(set(map(id, models))) < len(models):
        raise ValueError("the same model is given twice, which would count its data twice")
    everyone = [unwrapped(model) for model in (models if base is None else [*models, base])]
    if len(set(map(type, everyone))) > 1:
        raise ValueError(
            f"cannot merge different kinds: {sorted({type(m).__name__ for m in everyone})}"
        )
    _check_same_arms(everyone)
    if len(set(map(_features, models if base is None else [*models, base]))) > 1:
        raise ValueError(
            "the models' pipeline steps or featurizers differ, and so do their features"
        )
    merged = copy.deepcopy(models[0])
    for target, *sources in zip(*map(_learners, [unwrapped(merged), *everyone]), strict=True):
        check_alike(sources)
        start = sources.pop() if base is not None else None
        target._state = _merged_state(target, sources, start)
    return merged


def _learners(model: Any) -> list[Any]:
    return model._current_roster().learners if isinstance(model, BaseAgent) else [model]


def _features(model: Any) -> tuple[str, ...]:
    """Digests of all that shapes the rows on their way to the learners."""
    parts, agent = transformers(model), unwrapped(model)
    if isinstance(agent, BaseAgent):
        parts += [getattr(agent, "arm_featurizer", None)]
        parts += [step for arm in agent.arms for step in transformers(arm.learner)]
    digests = {id(part): part for part in parts}
    digests = {key: _digest(part) for key, part in digests.items()}
    return tuple(digests[id(part)] for part in parts)


def _digest(part: Any) -> str:
    try:
        return str(joblib.hash(part))
    except pickle.PicklingError:  # It holds a lambda, which cannot be compared.
        return type(part).__name__


def _check_same_arms(models: Sequence[Any]) -> None:
    if isinstance(first := models[0], BaseAgent):
        for other in models[1:]:
            if list(other._positions) != list(first._positions):
                raise ValueError(
                    f"the agents' arms differ: {[*first._positions]}, {[*other._positions]}"
                )
            if other._current_roster().learner_numbers != first._current_roster().learner_numbers:
                raise ValueError("the agents' arms share their learners in different ways")


def check_alike(models: Sequence[Any]) -> None:
    if not all(isinstance(model, Estimator) and type(model) is type(models[0]) for model in models):
        raise ValueError(f"cannot combine {sorted({type(model).__name__ for model in models})}")
    for name, value in models[0].get_params(deep=False).items():
        if name not in _LOCAL and not all(_same(value, getattr(m, name)) for m in models[1:]):
            raise ValueError(f"the models differ in {name}")


def _same(first: Any, second: Any) -> bool:
    first, second = on_host(first), on_host(second)
    if issparse(first) and issparse(second):
        return bool(first.shape == second.shape and not (first != second).nnz)
    if isinstance(first, dict) and isinstance(second, dict):
        return list(first.items()) == list(second.items())
    if type(first) is type(second) and first.__eq__(second) is NotImplemented:
        return True  # A strategy of the user's own, which offers no way to compare.
    return bool(np.array_equal(first, second))


def _merged_state(
    target: Estimator, sources: list[Estimator], base: Estimator | None
) -> State | None:
    start = base and base._state
    fitted = [source for source in sources if source._state is not None]
    if start is not None and len(fitted) < len(sources):
        raise ValueError("an unfitted model cannot have started from a fitted base")
    if not fitted:
        return None
    backend = target._bound() or fitted[0]._fitted().backend
    states = [source._moved(backend) for source in fitted]
    start = base._moved(backend) if base and start else None
    for state in states:
        if state.columns != (start or states[0]).columns:
            raise ValueError("the models differ in their columns")
        if state.age != (start.age if start else 0.0):
            raise ValueError(
                "a model has decayed or forgotten since the start that it shares with the others, "
                "so that part cannot be counted once; decay after merging"
            )
    with backend.scope():
        posterior, extra = target._merge(states, start)
    return states[0]._replace(posterior=posterior, extra=extra)
