"""A million steps of each estimator, with decay, on badly scaled and collinear features.

It is too slow for CI. Run it with: nox -s soak
"""

import pickle
import sys

import numpy as np
from scipy import special

from zoo import PLAIN, make

STEPS, RATE, WINDOW = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, 0.999, 50_000


def data(rng, kind):
    """An intercept beside a full one-hot, scales from 1e-2 to 1e4, and two near copies."""
    group, noise = rng.integers(3, size=WINDOW), rng.normal(size=(WINDOW, 3))
    scaled = noise[:, :1] * [1e4, 1e4] + noise[:, 1:2] * [0, 1]
    X = np.column_stack([group + 1, np.ones(WINDOW), np.eye(3)[group], scaled, noise[:, 2] * 1e-2])
    eta = 0.5 * group - 0.5 + 0.3 * noise[:, 0] + 0.2 * noise[:, 2]
    if kind in ("logit", "dirichlet"):
        return X, (rng.random(WINDOW) < special.expit(eta)) * 1.0
    return X, rng.normal(eta) if kind in ("normal", "nig") else rng.poisson(np.exp(eta)) * 1.0


def soak(kind):
    rng, model, sizes, blocks = np.random.default_rng(0), make(None, kind, random_state=0), [], []
    for _ in range(STEPS // WINDOW):
        X, y = data(rng, kind)
        for row in map(slice, range(WINDOW), range(1, WINDOW + 1)):
            model.decay(decay_rate=RATE)
            assert np.isfinite(model.partial_fit(X[row], y[row]).sample(X[row])).all()
        sizes.append(len(pickle.dumps(model)))
        blocks.append(sys.getallocatedblocks())
    # Older rows, and the prior, have decayed to nothing.
    weak = {
        "nig": {"lam": 1e-6},
        "gamma": {"alpha": 1e-9, "beta": 1e-9},
        "dirichlet": {"alphas": {0: 1e-9, 1: 1e-9}},
    }
    fresh = make(None, kind, **weak.get(kind, {"alpha": 1e-6})).fit(
        X, y, RATE ** np.arange(WINDOW)[::-1]
    )
    read = "predict_proba" if kind == "dirichlet" else "predict"
    (found, _), (expected, deviation) = (getattr(m, read)(X[:1000], True) for m in (model, fresh))
    drift = np.max(abs(found - expected) / deviation)
    print(
        f"| {kind} | {drift:.1e} sd | {max(sizes):,} bytes | {blocks[-1] - blocks[0]} |", flush=True
    )
    # A GLM's stream keeps each row's curvature from its own time, and a fresh fit does not.
    assert drift < (0.5 if kind in ("logit", "poisson") else 1e-3)
    assert blocks[-1] - blocks[0] < 5000


if __name__ == "__main__":
    print("| Model | Distance from a fresh fit | Largest pickle | Growth in Python objects |")
    print("|---|--:|--:|--:|")
    for kind in PLAIN:
        soak(kind)
