"""The dense and grouped estimators beside bayesianbandits."""

from functools import partial

import bayesianbandits
import numpy as np
import pandas as pd

import arraybandits
from harness import Case, Side, cycling, peak_bytes, report

MODELS = {
    "Normal": lambda library, **options: library.NormalRegressor(1.0, 1.0, **options),
    "NIG": lambda library, **options: library.NormalInverseGammaRegressor(**options),
    "Logit": lambda library, **options: library.BayesianGLM(**options),
    "Poisson": lambda library, **options: library.BayesianGLM(link="log", **options),
    "Dirichlet": lambda library: library.DirichletClassifier({0: 1.0, 1: 1.0}),
    "Gamma": lambda library: library.GammaRegressor(1.0, 1.0),
}
GROUPED = ("Dirichlet", "Gamma")


def data(model, n_rows, width):
    """Rows and targets. For a grouped model, ``width`` is the number of groups."""
    rng = np.random.default_rng(0)
    if model in GROUPED:
        return rng.integers(width, size=(n_rows, 1)), rng.integers(2, size=n_rows)
    X = rng.normal(size=(n_rows, width))
    eta = X @ rng.normal(size=width) / np.sqrt(width)
    if model == "Logit":
        return X, (rng.logistic(size=n_rows) < eta).astype(float)
    if model == "Poisson":
        return X, rng.poisson(np.exp(eta / 2)).astype(float)
    return X, eta + rng.normal(size=n_rows)


def stepper(estimator, X, y, learned, batch=1, decay=False, convert=lambda rows: rows):
    """Fit the first rows, then step through the rest: update on one batch, draw for the next."""
    targets = y if hasattr(convert(X[:1]), "columns") else convert(y)
    estimator.fit(convert(X[:learned]), targets[:learned])
    starts = range(learned, X.shape[0] - batch + 1, batch)
    rows = [convert(X[i : i + batch]) for i in starts]
    batches = zip(rows, (targets[i : i + batch] for i in starts), rows[1:], strict=False)

    def step(seen, rewards, asked):
        if decay:
            estimator.decay(decay_rate=0.999)
        estimator.partial_fit(seen, rewards)
        estimator.sample(asked)

    return cycling(step, list(batches))


def our_steps(model, width, batch=1, **options):
    # A model past its first fold, and rounds long enough to hold at least one more.
    X, y = data(model, width + 2000, width)
    calls = max(48, int(5.5 * np.sqrt(width))) // batch + 1
    return Side(stepper(MODELS[model](arraybandits), X, y, width, batch, **options), calls)


def steps(model, width, batch=1, **options):
    X, y = data(model, width + 2000, width)
    theirs = stepper(MODELS[model](bayesianbandits), X, y, width, batch, **options)
    return our_steps(model, width, batch, **options), Side(theirs)


def fits(model, n_rows, width, draw=False):
    X, y = data(model, n_rows, width)

    def work(library):
        estimator = MODELS[model](library).fit(X, y)
        return estimator.sample(X if draw else X[:1])

    return [Side(partial(work, library)) for library in (arraybandits, bayesianbandits)]


def reads(model, method, n_rows, width, *args):
    X, y = data(model, n_rows + width, width)
    fitted = (MODELS[model](library).fit(X, y) for library in (arraybandits, bayesianbandits))
    return [Side(partial(getattr(estimator, method), X[:n_rows], *args)) for estimator in fitted]


def cases():
    targets = {10: (3, 4), 100: (3, 4), 1000: (20, 40), 4000: (30, 30)}
    for width, (conjugate, glm) in targets.items():
        for model, target in (("Normal", conjugate), ("NIG", conjugate), ("Logit", glm)):
            name, build = f"{model}, one-row step, {width:,} features", partial(steps, model, width)
            yield Case(name, build, target, small=width == 10)
            yield Case(f"{name}, with decay", partial(build, decay=True), target)
    yield Case("Poisson, one-row step, 30 features", partial(steps, "Poisson", 30), 4)
    for model in ("Logit", "Poisson"):
        yield Case(f"{model}, 32-row step, 1,000 features", partial(steps, model, 1000, 32), 8)
    yield Case("Logit, fit, 100,000 × 200", partial(fits, "Logit", 100_000, 200), 1.5)
    yield Case("Normal, fit, 100,000 × 200", partial(fits, "Normal", 100_000, 200), 1)
    draws = partial(reads, "Normal", "sample", 2000, 200, 1000)
    yield Case("Normal, 1,000 draws of 2,000 × 200", draws, 1)
    for model in GROUPED:
        name = f"{model}, one-row step, 100 groups"
        yield Case(name, partial(steps, model, 100), 3, small=True)
        yield Case(f"{name}, with decay", partial(steps, model, 100, decay=True), 3)
        name = f"{model}, 50,000 rows over 10,000 groups"
        build = partial(fits, model, 50_000, 10_000)
        yield Case(f"{name}, fit", build, 30)
        yield Case(f"{name}, fit and draw", partial(build, draw=True), 30)
    frames = partial(steps, "Normal", 20, convert=pd.DataFrame)
    yield Case("Normal, one-row step, 20 columns of a data frame", frames, 2, small=True)


def main(options):
    report(cases(), options)
    if not (options.smoke or options.k):
        X, y = data("Logit", 100_000, 200)
        extra = peak_bytes(lambda: arraybandits.BayesianGLM().fit(X, y))
        print(f"\nA logit fit of 100,000 × 200 allocates {extra / X.nbytes:.0%} of the size of X.")
