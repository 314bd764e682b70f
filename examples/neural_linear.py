"""A neural-linear bandit on digits: a network learns features, and Bayesian heads explore.

Every so often the network retrains on the log, and the heads are fitted again on its new
features. Halfway, the run is saved, and resumed in a fresh module.
"""

import tempfile
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from arraybandits import Arm, ContextualAgent, NormalRegressor, ThompsonSampling, simulate
from arraybandits.nn import BayesianHead

STEPS, DIGITS, BATCH, RETRAIN_EVERY = 5000, 10, 10, 250


def new_agent(alpha, beta):
    arms = [Arm(digit, learner=NormalRegressor(alpha, beta)) for digit in range(DIGITS)]
    return ContextualAgent(arms, ThompsonSampling(), random_seed=0)


class NeuralLinear(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 32), nn.ReLU())
        self.readout = nn.Linear(32, DIGITS)  # It only gives the body a gradient.
        self.heads = BayesianHead(new_agent(alpha=1, beta=30))

    def retrain(self, X, arms, rewards):
        optimiser = torch.optim.Adam(self.parameters(), lr=3e-3)
        for _ in range(100):
            rows = torch.randint(len(X), (128,))
            logits = self.readout(self.body(X[rows])).gather(1, arms[rows, None])[:, 0]
            loss = nn.functional.binary_cross_entropy_with_logits(logits, rewards[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        for arm in self.heads.estimator.arms:
            if (own := arms == arm.action_token).any():
                loader = DataLoader(TensorDataset(X[own], rewards[own]), batch_size=256)
                arm.learner.fit_batches(loader, transform=self.body)


def play_and_retrain(model, X, table, arms, rewards):
    """Continue a run whose log so far is ``arms`` and ``rewards``."""
    for start in range(len(arms), len(X), RETRAIN_EVERY):
        part = slice(start, start + RETRAIN_EVERY)
        features = model.body(X[part]).detach()
        result = simulate(model.heads.estimator, features, table[part], batch_size=BATCH)
        arms = torch.cat([arms, torch.tensor(result.choices[0])])
        rewards = torch.cat([rewards, torch.tensor(result.rewards[0]).float()])
        model.retrain(X[: len(arms)], arms, rewards)
    return arms, rewards


def main():
    torch.manual_seed(0)
    digits = load_digits()
    order = torch.randint(len(digits.target), (STEPS,))
    X, labels = torch.tensor(digits.data / 16).float()[order], torch.tensor(digits.target)[order]
    table = nn.functional.one_hot(labels, DIGITS)

    model, half = NeuralLinear(), slice(STEPS // 2)
    log = play_and_retrain(model, X[half], table[half], labels[:0], torch.empty(0))
    with tempfile.TemporaryDirectory() as folder:
        torch.save({"model": model.state_dict(), "log": log}, path := Path(folder, "run.pt"))
        checkpoint = torch.load(path)
    resumed = NeuralLinear()
    resumed.load_state_dict(checkpoint["model"])
    _, neural = play_and_retrain(resumed, X, table, *checkpoint["log"])

    linear = simulate(new_agent(alpha=10, beta=30), X, table, batch_size=BATCH).rewards[0]
    for name, rewards in (("neural-linear", neural), ("linear", linear)):
        late = int((1 - rewards[-1000:]).sum())
        print(
            f"{name}: regret {int((1 - rewards).sum())} in {STEPS} steps, {late} in the last 1000"
        )


if __name__ == "__main__":
    main()
