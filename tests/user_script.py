"""A user's program, which must run and pass strict mypy against the installed package."""

import numpy as np

import arraybandits as ab

model = ab.BayesianGLM(link="log", fit_intercept=True).fit(np.eye(3), [1, 2, 3])
intercept: float = model.intercept_
lower, upper = model.predict_interval(np.eye(3))

arms = [ab.Arm(name, learner=ab.NormalRegressor()) for name in ("a", "b")]
agent = ab.ContextualAgent(arms, ab.UpperConfidenceBound(alpha=0.9), random_seed=0)
tokens: list[str] = agent.pull(np.eye(3))
agent.update(np.eye(3), [1, 0, 1])
merged: ab.ContextualAgent = ab.merge([agent])

result: ab.OffPolicyValue = ab.off_policy_value([0, 1], [1, 0], [0.5, 0.5], np.eye(2))
print(intercept, lower, upper, tokens, merged, result.interval[0])

# Strict mypy reports an ignore that is not needed, so these fail if the types are lost.
wrong: str = result.value  # type: ignore[assignment]
ab.BayesianGLM(link="probit")  # type: ignore[arg-type]
