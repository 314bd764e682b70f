"""Bayesian online estimators and bandit agents on NumPy, SciPy sparse and PyTorch."""

from importlib.metadata import version

from arraybandits.agents.arm import Arm, Learner
from arraybandits.agents.contextual import ContextualAgent
from arraybandits.agents.featurizers import (
    ArmColumnFeaturizer,
    ArmFeaturizer,
    FunctionArmFeaturizer,
)
from arraybandits.agents.lipschitz import LipschitzContextualAgent
from arraybandits.agents.noncontextual import Agent
from arraybandits.agents.pipelines import AgentPipeline, LearnerPipeline
from arraybandits.backend.protocols import Backend, Factor
from arraybandits.backend.registry import register_backend
from arraybandits.errors import AccuracyError, BackendError, ConvergenceError, UnknownArmError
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
from arraybandits.evaluation.off_policy import OffPolicyValue, off_policy_value
from arraybandits.evaluation.simulation import Simulation, simulate
from arraybandits.inference.approximator import GaussianPosterior, PosteriorApproximator
from arraybandits.inference.directional import FeatureWiseForgetting, SiftForgetting
from arraybandits.inference.forgetting import ExponentialForgetting, StabilizedForgetting
from arraybandits.inference.laplace import LaplaceApproximator
from arraybandits.inference.rvga import RVGAApproximator
from arraybandits.policies.epsilon_greedy import EpsilonGreedy
from arraybandits.policies.exp3 import EXP3A
from arraybandits.policies.information_directed import InformationDirectedSampling
from arraybandits.policies.protocol import Beliefs, Policy
from arraybandits.policies.thompson import ThompsonSampling
from arraybandits.policies.upper_confidence_bound import UpperConfidenceBound
from arraybandits.storage.files import load, save
from arraybandits.workers.merging import merge

__version__ = version("arraybandits")

__all__ = [
    "EXP3A",
    "AccuracyError",
    "Agent",
    "AgentPipeline",
    "Arm",
    "ArmColumnFeaturizer",
    "ArmFeaturizer",
    "Backend",
    "BackendError",
    "BayesianGLM",
    "Beliefs",
    "ContextualAgent",
    "ConvergenceError",
    "DirichletClassifier",
    "EmpiricalBayesDirichletClassifier",
    "EmpiricalBayesGLM",
    "EmpiricalBayesGammaRegressor",
    "EmpiricalBayesNormalRegressor",
    "EpsilonGreedy",
    "ExponentialForgetting",
    "Factor",
    "FeatureWiseForgetting",
    "FunctionArmFeaturizer",
    "GammaRegressor",
    "GaussianPosterior",
    "InformationDirectedSampling",
    "LaplaceApproximator",
    "Learner",
    "LearnerPipeline",
    "LipschitzContextualAgent",
    "NormalInverseGammaRegressor",
    "NormalRegressor",
    "OffPolicyValue",
    "Policy",
    "PosteriorApproximator",
    "RVGAApproximator",
    "SiftForgetting",
    "Simulation",
    "StabilizedForgetting",
    "ThompsonSampling",
    "UnknownArmError",
    "UpperConfidenceBound",
    "load",
    "merge",
    "off_policy_value",
    "register_backend",
    "save",
    "simulate",
]
