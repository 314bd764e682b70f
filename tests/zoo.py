"""One of each estimator, and data that suits them all."""

import pickle

import numpy as np
import pytest

import arraybandits as ab

LINEAR = {
    "normal": (ab.NormalRegressor, {}),
    "nig": (ab.NormalInverseGammaRegressor, {"a": 3.0, "b": 2.0}),
    "logit": (ab.BayesianGLM, {}),
    "poisson": (ab.BayesianGLM, {"link": "log"}),
}
GROUPED = {
    "dirichlet": (ab.DirichletClassifier, {"alphas": {0: 1.0, 1: 2.0}}),
    "gamma": (ab.GammaRegressor, {"alpha": 2.0, "beta": 1.0}),
}
PLAIN = [*LINEAR, *GROUPED]
LINEAR |= {
    "intercept": (ab.NormalRegressor, {"fit_intercept": True}),
    "rvga": (ab.BayesianGLM, {"approximator": ab.RVGAApproximator(tol=1e-11)}),
    "tuned normal": (ab.EmpiricalBayesNormalRegressor, {}),
    "tuned logit": (ab.EmpiricalBayesGLM, {}),
    "exponential": (ab.NormalRegressor, {"forgetting": ab.ExponentialForgetting(0.95)}),
    "stabilized": (ab.BayesianGLM, {"forgetting": ab.StabilizedForgetting(0.95)}),
    "feature-wise": (ab.NormalRegressor, {"forgetting": ab.FeatureWiseForgetting(0.95)}),
    "sift": (ab.NormalRegressor, {"forgetting": ab.SiftForgetting(0.95)}),
}
GROUPED |= {
    "tuned dirichlet": (ab.EmpiricalBayesDirichletClassifier, GROUPED["dirichlet"][1]),
    "tuned gamma": (ab.EmpiricalBayesGammaRegressor, GROUPED["gamma"][1]),
}
ALL = LINEAR | GROUPED

every_model = pytest.mark.parametrize("kind", ALL)
linear_models = pytest.mark.parametrize("kind", LINEAR)
# For properties that forgetting, tuning or an intercept rightly change.
plain_models = pytest.mark.parametrize("kind", PLAIN)
plain_linear_models = pytest.mark.parametrize("kind", PLAIN[:4])
grouped_models = pytest.mark.parametrize("kind", GROUPED)


def make(on, kind, **options):
    model, defaults = ALL[kind]
    return model(**defaults | options) if on is None else on.model(model, **defaults | options)


def rows(n_rows, width=8, seed=0):
    """Small integers, which serve as features and as keys, and binary targets."""
    rng = np.random.default_rng([seed, n_rows])
    return rng.integers(-2, 3, (n_rows, width)).astype(float), rng.integers(2, size=n_rows) * 1.0


def trained(on, kind, **options):
    """A model with a factored part and rows that wait beside it."""
    model = make(on, kind, **options)
    for n_rows in (30, 3, 1, 1):
        model.partial_fit(*map(on or np.array, rows(n_rows)))
    return model


def belief(on, model):
    """Predictions and seeded draws, which change if anything in the posterior does."""
    twin = pickle.loads(pickle.dumps(model)).set_params(random_state=np.random.default_rng(1))
    X = (on or np.array)(rows(12, seed=9)[0])
    parts = getattr(twin, "predict_proba", twin.predict)(X), twin.sample(X, 2)
    return np.concatenate([(on.host(part) if on else part).ravel() for part in parts])
