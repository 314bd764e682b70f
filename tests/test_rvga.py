"""R-VGA solves its own equations, and is closer than Laplace to exact posteriors."""

import numpy as np
import pytest
from scipy import special

import arraybandits as ab
from truth import glm_data

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(120)
WEIGHTS /= WEIGHTS.sum()


@pytest.mark.parametrize("n_rows", [1, 4, 150])
@pytest.mark.parametrize("average", ["log", "probit", "nodes"])
def test_slope_and_curvature_match_their_averages(on, rng, n_rows, average):
    link = "log" if average == "log" else "logit"
    (X, y), weights = glm_data(rng, link, n_rows, 50), rng.random(n_rows)
    X /= 4
    rvga = ab.RVGAApproximator(tol=1e-10, n_gh_nodes=80, use_probit=average == "probit")
    model = on.model(ab.BayesianGLM, link=link, approximator=rvga).fit(on(X), on(y), on(weights))
    mean, precision = on.host(model.coef_), on.host(model.cov_inv_)
    eta, variance = X @ mean, np.diag(X @ np.linalg.solve(precision, X.T))
    spread = eta[:, None] + np.sqrt(variance)[:, None] * NODES
    if average == "log":
        response = curvature = np.exp(spread) @ WEIGHTS
    elif average == "nodes":
        response = special.expit(spread) @ WEIGHTS
        curvature = special.expit(spread) * special.expit(-spread) @ WEIGHTS
    else:
        shrink = (1 + np.pi * variance / 8) ** -0.5
        response = special.expit(shrink * eta)
        curvature = shrink * response * (1 - response)
    np.testing.assert_allclose(mean, X.T @ (weights * (y - response)), atol=1e-8)
    np.testing.assert_allclose(
        precision, np.eye(50) + X.T @ ((weights * curvature)[:, None] * X), atol=1e-8
    )


@pytest.mark.parametrize(
    ("link", "y"), [("logit", [1, 1, 1]), ("logit", [0]), ("log", [0, 0]), ("log", [1])]
)
def test_closer_than_laplace_to_the_exact_posterior(on, link, y):
    w = np.linspace(-20, 20, 20_001)
    cumulant = np.logaddexp(0, w) if link == "logit" else np.exp(w)
    density = special.softmax(-(w**2) / 8 + sum(y) * w - len(y) * cumulant)
    errors = []
    for approximator in (ab.RVGAApproximator(), None):
        model = on.model(ab.BayesianGLM, 0.25, link=link, approximator=approximator)
        errors.append(abs(on.host(model.fit(on([[1]] * len(y)), on(y)).coef_)[0] - density @ w))
    assert errors[0] < errors[1] / 3


@pytest.mark.parametrize("link", ["logit", "log"])
@pytest.mark.parametrize("scale", [1e-3, 30, 1e3])
def test_settles_in_any_units(on, rng, link, scale):
    model = on.model(ab.BayesianGLM, link=link, approximator=ab.RVGAApproximator())
    for n_rows in (1, 1, 2, 30, 1):
        X, y = glm_data(rng, link, n_rows, 4)
        X[0] *= n_rows == 1
        model.partial_fit(on(X * scale), on(y))
    assert np.isfinite(on.host(model.sample(on(X * scale), 9))).all()
