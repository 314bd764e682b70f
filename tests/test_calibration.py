"""Simulation-based calibration: a truth drawn from the prior ranks uniformly among the draws."""

import numpy as np
import pytest
from scipy import stats

from zoo import make

DRAWS = 9


def assert_uniform(draws, truths):
    ranks = (np.asarray(draws) < np.asarray(truths)[:, None]).sum(axis=1)
    assert stats.chisquare(np.bincount(ranks, minlength=DRAWS + 1)).pvalue > 1e-3


@pytest.mark.parametrize("kind", ["normal", "nig"])
@pytest.mark.parametrize("method", ["sample", "sample_marginal"])
def test_linear_models(on, rng, kind, method):
    draws, truths = [], []
    for trial in range(400):
        noise = np.sqrt(2 / rng.gamma(3)) if kind == "nig" else 1
        weights, X = rng.normal(0, noise, 3), rng.normal(size=(8, 3))
        y, model = rng.normal(X @ weights, noise), make(on, kind, random_state=trial)
        model.fit(on(X[:4]), on(y[:4])).partial_fit(on(X[4:5]), on(y[4:5]))
        draws.append(on.host(getattr(model, method)(on(X[5:]), DRAWS))[:, 0])
        truths.append(X[5] @ weights)
    assert_uniform(draws, truths)


@pytest.mark.parametrize("kind", ["dirichlet", "gamma"])
def test_grouped_models(on, rng, kind):
    truths = rng.beta(2, 1, 5000) if kind == "dirichlet" else rng.gamma(2, size=5000)
    groups = rng.integers(5000, size=15_000)
    y = rng.binomial(1, truths[groups]) if kind == "dirichlet" else rng.poisson(truths[groups])
    model = make(on, kind, random_state=0).fit(on(groups[:, None]), on(y))
    draws = on.host(model.sample(on(np.arange(5000)[:, None]), DRAWS))
    assert_uniform((draws[..., 1] if kind == "dirichlet" else draws).T, truths)
