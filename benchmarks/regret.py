"""Regret on Mushroom and Statlog, under the protocol of Riquelme, Tucker and Snoek (2018).

    python benchmarks/regret.py FOLDER

The folder holds mushroom.csv.gz and statlog_shuttle_train.csv.gz, each with a header and a
"class" column. Both are from the UCI Machine Learning Repository (doi:10.24432/C5959T and
doi:10.24432/C5WS31).
"""

import argparse
import time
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


def play(library, problem, folder, seed):
    """Expected regret, with uniform play as 100; and the seconds taken."""
    X, rewards, expected = problem(folder, np.random.default_rng(seed))
    X, n_arms = np.column_stack([np.ones(len(X)), X]), rewards.shape[1]
    learners = (library.NormalInverseGammaRegressor(lam=0.25, a=6, b=6) for _ in range(n_arms))
    arms = [library.Arm(token, learner=learner) for token, learner in enumerate(learners)]
    agent = library.ContextualAgent(arms, library.ThompsonSampling(), random_seed=seed)
    choices, start = np.arange(len(X)) % n_arms, time.perf_counter()
    for step in range(len(X)):
        context = X[step : step + 1]
        if step < 2 * n_arms:
            agent.select_for_update(choices[step])
        else:
            (choices[step],) = agent.pull(context)
        agent.update(context, rewards[step : step + 1, choices[step]])
    seconds, regrets = time.perf_counter() - start, expected.max(axis=1, keepdims=True) - expected
    return 100 * regrets[np.arange(len(X)), choices].mean() / regrets.mean(), seconds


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
