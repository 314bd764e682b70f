"""Regret on Mushroom and Statlog, under the protocol of Riquelme, Tucker and Snoek (2018).

    python benchmarks/regret.py FOLDER

The folder holds mushroom.csv.gz and statlog_shuttle_train.csv.gz, each with a header and a
"class" column. Both are from the UCI Machine Learning Repository (doi:10.24432/C5959T and
doi:10.24432/C5WS31).
"""

import argparse
from pathlib import Path

import bayesianbandits
import numpy as np
import pandas as pd

import arraybandits


def mushroom(folder, rng):
    """Contexts, and each arm's realised and expected reward."""
    table = pd.read_csv(folder / "mushroom.csv.gz", dtype=str, keep_default_na=False)
    order = rng.integers(len(table), size=50_000)
    X = pd.get_dummies(table.drop(columns="class")).to_numpy(float)[order]
    edible, nothing = (table["class"] == "e").to_numpy()[order], np.zeros(len(order))
    eaten = np.where(edible, 5.0, rng.choice([5.0, -35.0], len(order)))
    return (
        X,
        np.column_stack([nothing, eaten]),
        np.column_stack([nothing, np.where(edible, 5, -15)]),
    )


def statlog(folder, rng):
    table = pd.read_csv(folder / "statlog_shuttle_train.csv.gz").sample(frac=1, random_state=rng)
    X, rewards = table.drop(columns="class"), pd.get_dummies(table["class"]).to_numpy(float)
    return ((X - X.mean()) / X.std()).to_numpy(), rewards, rewards


class Peer:
    """An agent of bayesianbandits, with the calls that ``simulate`` makes."""

    contextual = True

    def __init__(self, agent):
        self.arms, self.pull, self._agent = agent.arms, agent.pull, agent

    def update(self, X, y, arms):
        self._agent.select_for_update(arms[0]).update(X, np.array(y))


def play(library, problem, folder, seed):
    """Expected regret, with uniform play as 100; and the seconds taken."""
    X, rewards, expected = problem(folder, np.random.default_rng(seed))
    X, n_arms = np.column_stack([np.ones(len(X)), X]), rewards.shape[1]
    learners = (library.NormalInverseGammaRegressor(lam=0.25, a=6, b=6) for _ in range(n_arms))
    arms = [library.Arm(token, learner=learner) for token, learner in enumerate(learners)]
    agent = library.ContextualAgent(arms, library.ThompsonSampling(), random_seed=seed)
    agent = agent if library is arraybandits else Peer(agent)
    regrets, opening, total = expected.max(axis=1, keepdims=True) - expected, 2 * n_arms, 0.0
    for step, arm in enumerate(np.arange(opening) % n_arms):
        agent.update(X[step : step + 1], [rewards[step, arm]], arms=[arm])
        total += regrets[step, arm]
    result = arraybandits.simulate(
        agent, X[opening:], rewards[opening:], expected_rewards=expected[opening:]
    )
    return 100 * (total + result.regret.sum()) / len(X) / regrets.mean(), result.seconds[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, default=1)
    options = parser.parse_args()
    print("| Data | Library | Seeds | Mean regret | Range | Time for a seed |")
    print("|---|---|--:|--:|--:|--:|")
    for problem in (mushroom, statlog):
        for library, seeds in (
            (arraybandits, options.seeds),
            (bayesianbandits, options.peer_seeds),
        ):
            runs = [play(library, problem, options.folder, seed) for seed in range(seeds)]
            regrets, seconds = np.transpose(runs)
            cells = problem.__name__.title(), library.__name__, seeds, f"{regrets.mean():.2f}"
            spread = f"{regrets.min():.2f} to {regrets.max():.2f}"
            print("|", " | ".join(map(str, (*cells, spread))), f"| {seconds.mean():.1f} s |")
