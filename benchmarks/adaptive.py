"""One-row steps with forgetting, R-VGA and empirical Bayes, beside the same in bayesianbandits."""

from functools import partial

import bayesianbandits
import numpy as np
from scipy import special

import arraybandits
from dense import data, stepper
from harness import Case, Side, report


def forgetful(rule):
    return lambda library, **options: library.NormalRegressor(
        1.0, 1.0, forgetting=getattr(library, rule)(0.9999), **options
    )


#: The kind of target, the model, and the ratio aimed at.
ADAPTIVE = {
    "Exponential": ("Normal", forgetful("ExponentialForgetting"), 20),
    "Exponential logit": (
        "Logit",
        lambda library, **options: library.BayesianGLM(
            forgetting=library.ExponentialForgetting(0.9999), **options
        ),
        40,
    ),
    "Stabilized": ("Normal", forgetful("StabilizedForgetting"), 2),
    "Feature-wise": ("Normal", forgetful("FeatureWiseForgetting"), 2),
    "Sift": ("Normal", forgetful("SiftForgetting"), 2),
    "R-VGA": (
        "Logit",
        lambda library, **options: library.BayesianGLM(
            approximator=library.RVGAApproximator(), **options
        ),
        20,
    ),
    "Empirical Bayes normal": (
        "Normal",
        lambda library, **options: library.EmpiricalBayesNormalRegressor(**options),
        5,
    ),
    "Empirical Bayes logit": (
        "Logit",
        lambda library, **options: library.EmpiricalBayesGLM(**options),
        5,
    ),
    "Empirical Bayes Dirichlet": (
        "Dirichlet",
        lambda library: library.EmpiricalBayesDirichletClassifier({0: 1, 1: 1}),
        5,
    ),
    "Empirical Bayes gamma": (
        "Gamma",
        lambda library: library.EmpiricalBayesGammaRegressor(1, 1),
        5,
    ),
}


def steps(kind, model, width):
    X, y = data(kind, 2 * width + 2000, width)
    if kind in ("Normal", "Logit"):
        X[:, 1::2] *= np.random.default_rng(0).random(X[:, 1::2].shape) < 0.5  # Some zeros.
    ours, theirs = (
        stepper(model(library), X, y, 2 * width) for library in (arraybandits, bayesianbandits)
    )
    return Side(ours, 175 if kind in ("Normal", "Logit") else 2000), Side(theirs)


def cases():
    for width in (1000, 30):
        for name, (kind, model, target) in ADAPTIVE.items():
            unit = "features" if kind in ("Normal", "Logit") else "groups"
            build = partial(steps, kind, model, width)
            yield Case(
                f"{name}, {width:,} {unit}", build, target if width == 1000 else None, width == 30
            )


def calibration(trials=300):
    """Each approximation's error against the posterior of one weight, found by quadrature."""
    rng, w = np.random.default_rng(0), np.linspace(-15, 15, 6001)
    approximators = {
        "Laplace": None,
        "R-VGA": arraybandits.RVGAApproximator(),
        "R-VGA, Gauss-Hermite": arraybandits.RVGAApproximator(use_probit=False),
    }
    print("\n| Link | Rows | Approximation | Error of the mean | Mass in the 90% interval |")
    print("|---|--:|---|--:|--:|")
    for link, n_rows in (("logit", 3), ("logit", 30), ("log", 3), ("log", 30)):
        results = {name: [] for name in list(approximators)[: 3 if link == "logit" else 2]}
        for _ in range(trials):
            x = rng.uniform(0.5, 1.5, n_rows)
            eta = x * rng.normal(0, 2)
            y = (
                (rng.logistic(size=n_rows) < eta) * 1.0
                if link == "logit"
                else rng.poisson(np.exp(eta))
            )
            cumulant = (
                np.logaddexp(0, np.outer(w, x)) if link == "logit" else np.exp(np.outer(w, x))
            )
            exact = special.softmax(w * (x @ y) - cumulant.sum(axis=1) - w**2 / 8)
            deviation = np.sqrt(exact @ (w - exact @ w) ** 2)
            for name, found in results.items():
                model = arraybandits.BayesianGLM(0.25, link=link, approximator=approximators[name])
                for row in range(n_rows):
                    model.partial_fit(x[row : row + 1, None], y[row : row + 1])
                mean, reach = model.coef_[0], special.ndtri(0.95) * model.cov_inv_[0, 0] ** -0.5
                found.append(
                    (abs(mean - exact @ w) / deviation, exact[abs(w - mean) < reach].sum())
                )
        for name, found in results.items():
            error, mass = np.mean(found, axis=0)
            print(f"| {link} | {n_rows} | {name} | {error:.3f} sd | {mass:.1%} |")


def main(options):
    report(cases(), options)
    if not (options.smoke or options.k):
        calibration()
