"""Thompson sampling on handwritten digits: guess the digit, and learn only if you were right."""

import importlib.util
import time

import numpy as np
from sklearn.datasets import load_digits

from arraybandits import Arm, ContextualAgent, NormalRegressor, ThompsonSampling

STEPS, DIGITS = 5000, 10


def play(contexts, rewards):
    """Return the number of wrong guesses."""
    arms = [Arm(digit, learner=NormalRegressor(alpha=10, beta=30)) for digit in range(DIGITS)]
    agent, regret = ContextualAgent(arms, ThompsonSampling(), random_seed=0), 0.0
    for step in range(STEPS):
        context = contexts[step : step + 1]
        (guess,) = agent.pull(context)
        agent.update(context, rewards[step : step + 1, guess])
        regret += 1.0 - float(rewards[step, guess])
    return regret


def main():
    digits = load_digits()
    order = np.random.default_rng(0).integers(len(digits.target), size=STEPS)
    contexts, rewards = digits.data[order] / 16, np.eye(DIGITS)[digits.target[order]]
    libraries = {"numpy": np.asarray}
    if importlib.util.find_spec("torch"):
        libraries["torch"] = importlib.import_module("torch").as_tensor

    print(f"uniform play: regret {STEPS * (1 - 1 / DIGITS):.0f} in {STEPS} steps")
    for name, convert in libraries.items():
        start = time.perf_counter()
        regret = play(convert(contexts), convert(rewards))
        speed = STEPS / (time.perf_counter() - start)
        print(f"{name}: regret {regret:.0f}, {speed:,.0f} steps per second")


if __name__ == "__main__":
    main()
