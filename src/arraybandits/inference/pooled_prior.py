"""The evidence of many groups under one conjugate prior, and the prior that maximises it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

#: From a prior and a row of statistics for each group, to the log evidence and its gradient.
Evidence: TypeAlias = Callable[[Any, Any], tuple[float, Any]]


def dirichlet_evidence(prior: Any, counts: Any) -> tuple[float, Any]:
    """The Pólya distribution of Minka (2000)."""
    total, after = prior.sum(), prior + counts
    totals = after.sum(axis=1)
    value = (gammaln(after) - gammaln(prior)).sum() - (gammaln(totals) - gammaln(total)).sum()
    slope = (digamma(after) - digamma(prior)).sum(axis=0) - (digamma(totals) - digamma(total)).sum()
    return float(value), slope


def gamma_evidence(prior: Any, statistics: Any) -> tuple[float, Any]:
    """The negative binomial, without the terms that do not depend on the prior."""
    (shape, rate), (events, periods) = prior, statistics.T
    growth = np.log1p(periods / rate)
    value = (
        gammaln(shape + events) - gammaln(shape) - shape * growth - events * np.log(rate + periods)
    )
    by_shape = digamma(shape + events) - digamma(shape) - growth
    by_rate = shape / rate - (shape + events) / (rate + periods)
    return float(value.sum()), np.array([by_shape.sum(), by_rate.sum()])


def best_prior(
    evidence: Evidence,
    statistics: Any,
    given: Any,
    strength: float,
    n_iter: int,
    tol: float,
) -> Any:
    """Maximise the evidence, with a normal prior about ``given`` on each log parameter.

    The search always starts there: the evidence is flat far out, where an earlier one may end.
    """
    centre = np.log(given)

    def loss(logs: Any) -> tuple[float, Any]:
        value, slope = evidence(prior := np.exp(logs), statistics)
        distance = logs - centre
        return strength * distance @ distance / 2 - value, strength * distance - slope * prior

    bounds = np.column_stack([centre - 20, centre + 20])
    options = {"maxiter": n_iter, "gtol": tol, "ftol": 1e-13}
    return np.exp(minimize(loss, centre, jac=True, bounds=bounds, options=options).x)
