"""Files of format version 1 open whole, in this release and in every later one.

The files are never written again. Each holds a model fitted to the rows below.
"""

from pathlib import Path

import numpy as np
import pytest

import arraybandits as ab

FOLDER = Path(__file__).parent / "fixtures" / "v1"
X = np.array([[1.0, 0, 2], [0, 1, 0], [2, 1, 1], [1, 0, 0], [0, 2, 1]])
Y = np.array([1.0, 0, 1, 1, 0])


def fitted(model):
    return model.fit(X[:4], Y[:4]).partial_fit(X[4:], Y[4:])


def agent():
    arms = [
        ab.Arm("a", np.sqrt, ab.BayesianGLM(forgetting=ab.FeatureWiseForgetting(0.9))),
        ab.Arm(("b", 2), None, ab.EmpiricalBayesNormalRegressor(fit_intercept=True)),
    ]
    agent = ab.ContextualAgent(arms, ab.UpperConfidenceBound(0.9), 0)
    agent.update(X, Y, arms=["a", ("b", 2)] * 2 + ["a"])
    return agent


BUILDERS = {
    "normal": lambda: fitted(
        ab.NormalRegressor(2, 3, forgetting=ab.SiftForgetting(0.9), random_state=0)
    ),
    "nig-sparse": lambda: fitted(
        ab.NormalInverseGammaRegressor([1, 2, 3], np.eye(3) + 1, sparse=True)
    ),
    "poisson-float32": lambda: fitted(
        ab.BayesianGLM(link="log", approximator=ab.RVGAApproximator(), dtype="float32")
    ),
    "dirichlet": lambda: fitted(ab.DirichletClassifier({1: 1, 0: 2, "x": 3})),
    "gamma-tuned": lambda: fitted(ab.EmpiricalBayesGammaRegressor(1, 2)),
}


@pytest.mark.parametrize("name", BUILDERS)
def test_estimators(on, name):
    loaded, expected = ab.load(FOLDER / f"{name}.ab", on(X)), BUILDERS[name]()
    assert type(loaded) is type(expected)
    loaded.partial_fit(on(X[:1]), on(Y[:1]))
    for found, bound in zip(
        loaded.predict_interval(on(X)),
        expected.partial_fit(X[:1], Y[:1]).predict_interval(X),
        strict=True,
    ):
        on.close(found, bound, rtol=1e-3 if name in ("poisson-float32", "gamma-tuned") else 1e-9)


def test_an_agent(on):
    loaded = ab.load(FOLDER / "agent.ab", on(X), reward_function=lambda draws: draws**0.5)
    expected = agent()
    assert loaded.policy == expected.policy
    assert loaded.rng.random() == expected.rng.random()
    for arm in expected.arms:
        on.close(
            loaded.arm(arm.action_token).learner.predict(on(X)), arm.learner.predict(X), rtol=1e-6
        )
