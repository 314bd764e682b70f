"""Intervals and off-policy estimates, beside the bare NumPy arithmetic with no checks."""

from functools import partial

import numpy as np
from scipy import special

import arraybandits
from dense import MODELS, data
from harness import Case, Side, peak_bytes, report


def intervals(model, n_rows):
    X, y = data(model, n_rows, 100)
    fitted = MODELS[model](arraybandits).fit(X[:-20], y[:-20]).partial_fit(X[-20:], y[-20:])
    weights, root = fitted.coef_, np.linalg.cholesky(fitted.cov_.covariance)

    def bare():
        mean, spread = X @ weights, X @ root
        reach = 1.96 * np.sqrt(np.einsum("ij,ij->i", spread, spread))
        bounds = mean - reach, mean + reach
        return special.expit(bounds) if model == "Logit" else bounds

    return Side(partial(fitted.predict_interval, X)), Side(bare)


def evaluation(method, n_rows):
    rng = np.random.default_rng(0)
    target = special.softmax(rng.normal(size=(n_rows, 20)), axis=1)
    predictions = rng.random((n_rows, 20))
    actions = rng.integers(20, size=n_rows)
    rewards = rng.random(n_rows)
    propensities = np.full(n_rows, 0.05)

    def bare():
        logged = np.arange(n_rows), actions
        weights = target[logged] / propensities
        terms = weights * rewards
        if method == "dr":
            terms += np.einsum("ij,ij->i", target, predictions) - weights * predictions[logged]
        value = terms.sum() / (n_rows if method == "dr" else weights.sum())
        influence = terms - value * (1 if method == "dr" else weights)
        return value, influence.std(), weights.sum() ** 2 / (weights @ weights)

    options = {"method": method, "predictions": predictions if method == "dr" else None}
    return Side(
        partial(arraybandits.off_policy_value, actions, rewards, propensities, target, **options)
    ), Side(bare)


def main(options):
    shrink = 100 if options.smoke else 1
    cases = [
        *(
            Case(
                f"{m}, intervals, 100,000 × 100",
                partial(intervals, m, 100_000 // shrink),
                1 / 3,
                True,
            )
            for m in ("Normal", "Logit")
        ),
        *(
            Case(
                f"Off-policy, {m}, 1,000,000 × 20",
                partial(evaluation, m, 10**6 // shrink),
                1 / 3,
                True,
            )
            for m in ("snips", "dr")
        ),
    ]
    report(cases, options, other="Bare NumPy")
    if not (options.smoke or options.k):
        first, second = (peak_bytes(case.build()[0].run) / 1e6 for case in cases[::3])
        print(f"\nThe intervals allocate {first:.0f} MB for 80 MB of rows, and the doubly robust")
        print(f"estimate {second:.0f} MB for 344 MB of logs.")
