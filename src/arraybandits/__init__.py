"""Bayesian online estimators and bandit agents on NumPy, SciPy sparse and PyTorch."""

from importlib.metadata import version

from arraybandits.backend.protocols import Backend, Factor
from arraybandits.backend.registry import register_backend
from arraybandits.errors import AccuracyError, BackendError, ConvergenceError
from arraybandits.estimators.dirichlet import DirichletClassifier
from arraybandits.estimators.gamma import GammaRegressor
from arraybandits.estimators.glm import BayesianGLM
from arraybandits.estimators.normal import NormalRegressor
from arraybandits.estimators.normal_inverse_gamma import NormalInverseGammaRegressor
from arraybandits.inference.approximator import GaussianPosterior, PosteriorApproximator
from arraybandits.inference.laplace import LaplaceApproximator

__version__ = version("arraybandits")

__all__ = [
    "AccuracyError",
    "Backend",
    "BackendError",
    "BayesianGLM",
    "ConvergenceError",
    "DirichletClassifier",
    "Factor",
    "GammaRegressor",
    "GaussianPosterior",
    "LaplaceApproximator",
    "NormalInverseGammaRegressor",
    "NormalRegressor",
    "PosteriorApproximator",
    "register_backend",
]
