"""Thompson sampling on handwritten digits: guess the digit, and learn only if you were right."""

import importlib.util

import numpy as np
from sklearn.datasets import load_digits

from arraybandits import Arm, ContextualAgent, NormalRegressor, ThompsonSampling, simulate

STEPS, DIGITS = 5000, 10


def main():
    digits = load_digits()
    order = np.random.default_rng(0).integers(len(digits.target), size=STEPS)
    contexts, rewards = digits.data[order] / 16, np.eye(DIGITS)[digits.target[order]]
    libraries = {"numpy": np.asarray}
    if importlib.util.find_spec("torch"):
        libraries["torch"] = importlib.import_module("torch").as_tensor

    print(f"uniform play: regret {STEPS * (1 - 1 / DIGITS):.0f} in {STEPS} steps")
    for name, convert in libraries.items():
        arms = [Arm(digit, learner=NormalRegressor(alpha=10, beta=30)) for digit in range(DIGITS)]
        agent = ContextualAgent(arms, ThompsonSampling(), random_seed=0)
        result = simulate(agent, convert(contexts), rewards)
        regret, speed = result.regret.sum(), STEPS / result.seconds[0]
        print(f"{name}: regret {regret:.0f}, {speed:,.0f} steps per second")


if __name__ == "__main__":
    main()
