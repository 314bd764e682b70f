"""How to build an object again, without its learned state, from plain values.

Only the classes listed here are ever constructed. Anything else, such as a function, is saved as
a named gap that the caller of ``load`` fills.
"""

import inspect
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
from scipy.sparse import issparse

from arraybandits.agents.arm import Arm
from arraybandits.agents.contextual import ContextualAgent
from arraybandits.agents.featurizers import ArmColumnFeaturizer, FunctionArmFeaturizer
from arraybandits.agents.lipschitz import LipschitzContextualAgent
from arraybandits.agents.noncontextual import Agent
from arraybandits.agents.pipelines import AgentPipeline, LearnerPipeline
from arraybandits.estimators.dirichlet import DirichletClassifier
from arraybandits.estimators.gamma import GammaRegressor
from arraybandits.estimators.glm import BayesianGLM
from arraybandits.estimators.normal import NormalRegressor
from arraybandits.estimators.normal_inverse_gamma import NormalInverseGammaRegressor
from arraybandits.estimators.tuned_glm import EmpiricalBayesGLM
from arraybandits.estimators.tuned_groups import (
    EmpiricalBayesDirichletClassifier,
    EmpiricalBayesGammaRegressor,
)
from arraybandits.estimators.tuned_normal import EmpiricalBayesNormalRegressor
from arraybandits.inference.directional import FeatureWiseForgetting, SiftForgetting
from arraybandits.inference.forgetting import ExponentialForgetting, StabilizedForgetting
from arraybandits.inference.laplace import LaplaceApproximator
from arraybandits.inference.rvga import RVGAApproximator
from arraybandits.inputs.arrays import host_numbers, on_host
from arraybandits.inputs.parameters import dtype_name
from arraybandits.policies.epsilon_greedy import EpsilonGreedy
from arraybandits.policies.exp3 import EXP3A
from arraybandits.policies.information_directed import InformationDirectedSampling
from arraybandits.policies.thompson import ThompsonSampling
from arraybandits.policies.upper_confidence_bound import UpperConfidenceBound
from arraybandits.posteriors.sparse.rows import csr_parts, from_csr_parts

_CLASSES: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(NormalRegressor, NormalInverseGammaRegressor, BayesianGLM),
        *(DirichletClassifier, GammaRegressor, LaplaceApproximator),
        *(EmpiricalBayesNormalRegressor, EmpiricalBayesGLM, RVGAApproximator),
        *(EmpiricalBayesDirichletClassifier, EmpiricalBayesGammaRegressor),
        *(ExponentialForgetting, StabilizedForgetting, FeatureWiseForgetting, SiftForgetting),
        *(Arm, Agent, ContextualAgent, LipschitzContextualAgent),
        *(ArmColumnFeaturizer, FunctionArmFeaturizer, AgentPipeline, LearnerPipeline),
        *(ThompsonSampling, UpperConfidenceBound, EpsilonGreedy, EXP3A),
        InformationDirectedSampling,
    )
}
# The random stream is part of the state.
_NOT_SAVED = ("random_state", "random_seed")
_PLAIN = ("action_token", "column_name")


class Describer:
    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}

    def describe(self, value: Any, name: str, where: tuple[Any, ...] = ()) -> dict[str, Any]:
        """``name`` is the parameter that holds the value, and ``where`` its arm and step."""
        if value is None or name in _PLAIN or isinstance(value, Number | str | np.generic):
            return {"value": value}
        if name == "dtype":
            return {"value": dtype_name(value)}
        if name == "arms":
            return {"list": [self.describe(arm, "arm", (arm.action_token,)) for arm in value]}
        if name == "steps":
            return {"steps": [[key, self._gap(step, name, (*where, key))] for key, step in value]}
        if _CLASSES.get(type(value).__name__) is type(value):
            return self._construction(value, where)
        if isinstance(value, Mapping):
            return {"value": {key: float(number) for key, number in value.items()}}
        if issparse(value := on_host(value)):
            return {"sparse": csr_parts(value.tocsr())}
        if isinstance(value, list | tuple) or hasattr(value, "shape"):
            return {"value": host_numbers(value, name)}
        return self._gap(value, name, where)

    def _construction(self, value: Any, where: tuple[Any, ...]) -> dict[str, Any]:
        if id(value) in self._numbers:  # Arms may share a learner.
            return {"same as": self._numbers[id(value)]}
        number = self._numbers[id(value)] = len(self._numbers)
        names = [
            name for name in inspect.signature(type(value)).parameters if name not in _NOT_SAVED
        ]
        arguments = {name: self.describe(getattr(value, name), name, where) for name in names}
        return {"class": type(value).__name__, "number": number, "arguments": arguments}

    @staticmethod
    def _gap(value: Any, name: str, where: tuple[Any, ...]) -> dict[str, Any]:
        return {
            "gap": name,
            "where": where,
            "was": getattr(value, "__name__", type(value).__name__),
        }


class Builder:
    def __init__(self, supplied: Mapping[str, Any], solver: str | None) -> None:
        self._supplied, self._solver = supplied, solver
        self._built: dict[int, Any] = {}
        self.unused = set(supplied)

    def build(self, blueprint: dict[str, Any]) -> Any:
        match blueprint:
            case {"list": items}:
                return list(map(self.build, items))
            case {"steps": steps}:
                return [(name, self.build(step)) for name, step in steps]
            case {"sparse": parts}:
                return from_csr_parts(parts)
            case {"same as": number}:
                return self._built[number]
            case {"gap": name, "where": where, "was": was}:
                return self._fill(name, where, was)
            case {"class": name, "number": number, "arguments": described}:
                arguments = {key: self.build(value) for key, value in described.items()}
                if self._solver and arguments.get("sparse"):
                    arguments["solver"] = self._solver
                self._built[number] = _CLASSES[name](**arguments)
                return self._built[number]
        return blueprint["value"]

    def _fill(self, name: str, where: tuple[Any, ...], was: str) -> Any:
        given = self._supplied.get(name)
        self.unused.discard(name)
        if isinstance(given, Mapping):
            given = next((given[key] for key in (where, *where[-1:]) if key in given), None)
        if given is None:
            example = f"{{{where[-1]!r}: ...}}" if where else "..."
            raise ValueError(
                f"a file holds no code, so {was!r} was not saved: pass {name}={example} to load"
            )
        return given
