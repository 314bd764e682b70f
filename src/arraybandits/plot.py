"""Pictures of beliefs and of simulations. They need matplotlib, the ``plot`` extra.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from arraybandits.agents.base import BaseAgent
from arraybandits.agents.pipelines import unwrapped
from arraybandits.estimators.grouped import GroupedModel
from arraybandits.evaluation.simulation import Simulation
from arraybandits.inputs import parameters
from arraybandits.inputs.arrays import on_host
from arraybandits.inputs.columns import row_count

__all__ = ["plot_arm_shares", "plot_coefficients", "plot_posteriors", "plot_regret"]

# Users' labels are never read as formulas.
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_ROWS, _DRAWS, _POINTS = 60, 20_000, 1000


def plot_posteriors(
    model: Any,
    X: Any = None,
    *,
    labels: Sequence[Any] | None = None,
    reward_function: Any = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The posterior of each group, row or arm, with its median and central interval.

    Parameters
    ----------
    model : estimator or agent
    X : table, optional
        For an estimator, the rows to show, 60 at most; a grouped one shows all its groups by
        default. For an agent with contexts, one context.
    labels : sequence, optional
        One for each row or arm; by default the keys, tokens or row numbers.
    reward_function : callable, optional
        For an estimator, as in ``probability_best``.
    level : float
        The interval's probability.
    """
    level, inner = parameters.level(level, "level"), unwrapped(model)
    names: Sequence[Any]
    if isinstance(inner, BaseAgent):
        names = [arm.action_token for arm in inner.arms]
        _check_count(len(names))
        if inner.contextual and (X is None or row_count(X) != 1):
            raise ValueError("X must be one context, in a table of one row")
        draws = on_host(model.sample(*[X] * inner.contextual, size=_DRAWS))[:, 0]
    else:
        if X is None and isinstance(inner, GroupedModel):
            names, model = list(inner._groups()), inner
            X = [[key] * inner.n_features_ for key in names]
        else:
            names = range(row_count(X))
        _check_count(len(names))
        draws = on_host(inner._as_rewards(reward_function)(model.sample(X, _DRAWS)))
    ax = _rows(ax, names if labels is None else labels, draws.shape[1], 0.55)
    low, high = np.quantile(draws, [0.001, 0.999], axis=0)
    lower, median, upper = np.quantile(draws, [0.5 - level / 2, 0.5, 0.5 + level / 2], axis=0)
    for row, column in enumerate(draws.T.astype(float)):
        # Heavy tails are cut off, so that they do not squeeze the rest.
        reach = 2 * (upper[row] - lower[row])
        span = max(low[row], median[row] - reach), min(high[row], median[row] + reach)
        counts, edges = np.histogram(column, 120, span)
        density = gaussian_filter1d(counts.astype(float), 3)
        centres, height = (edges[1:] + edges[:-1]) / 2, 0.75 * density / density.max()
        ax.fill_between(centres, row, row - height, color="C0", alpha=0.35, linewidth=0)
    _intervals(ax, lower, median, upper)
    ax.set_ylim(len(median) - 0.6, -0.9)
    ax.set_xlabel(f"Mean reward: posterior, median and {level * 100:g}% interval")
    return ax


def plot_coefficients(
    model: Any,
    *,
    names: Sequence[Any] | None = None,
    top: int = 20,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The ``top`` largest weights of a linear model, with their central intervals.

    ``names`` has one for each feature; by default the frame's column names, or numbers.
    """
    model, level = unwrapped(model), parameters.level(level, "level")
    weights = on_host(model.coef_)
    features = np.argsort(-abs(weights), kind="stable")[: parameters.count(top, "top")]
    known: Any = (
        model._fitted().columns.names or range(len(weights)) if names is None else list(names)
    )
    if len(known) != len(weights):
        raise ValueError(f"names must have one entry for each of the {len(weights)} features")
    ax = _rows(ax, [known[feature] for feature in features], len(features), 0.28)
    lower, upper = map(on_host, model._weight_interval(features, level))
    ax.axvline(0, color="0.6", linewidth=0.8)
    _intervals(ax, lower, weights[features], upper)
    ax.set_ylim(len(features) - 0.4, -0.6)
    ax.set_xlabel(f"Weight: posterior mean and {level * 100:g}% interval")
    return ax


def plot_regret(
    results: Simulation | Mapping[Any, Simulation] | list[Simulation],
    *,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Each agent's cumulative regret: the mean over the seeds, with a confidence band for it."""
    level, ax = parameters.level(level, "level"), _axes(ax, 3.8)
    several = [results] if isinstance(results, Simulation) else results
    named = several if isinstance(several, Mapping) else dict(enumerate(several))
    lines = []
    for result in named.values():
        n_seeds, n_steps = result.regret.shape
        steps = np.unique(np.linspace(1, n_steps, _POINTS).astype(int))
        curves = result.regret.cumsum(axis=1)[:, steps - 1]
        lines += ax.plot(steps, mean := curves.mean(axis=0))
        if n_seeds > 1:
            reach = stats.t.ppf(0.5 + level / 2, n_seeds - 1) * stats.sem(curves)
            ax.fill_between(
                steps,
                mean - reach,
                mean + reach,
                color=lines[-1].get_color(),
                alpha=0.2,
                linewidth=0,
            )
    if not isinstance(results, Simulation):
        _legend(ax, lines, list(named), loc="upper left")
    ax.set(xlabel="Step", ylabel="Cumulative regret", xlim=(0, None), ylim=(0, None))
    return ax


def plot_arm_shares(result: Simulation, *, windows: int = 50, ax: Axes | None = None) -> Axes:
    """How the choices of all seeds divide among the arms, in equal windows of steps.

    Beyond ten arms, the least chosen are drawn as one.
    """
    ax, n_steps, n_arms = _axes(ax, 3.8), result.choices.shape[1], len(result.tokens)
    edges = np.unique(np.linspace(0, n_steps, parameters.count(windows, "windows") + 1).astype(int))
    counts = np.transpose(
        [np.bincount(result.choices[:, a:b].ravel(), minlength=n_arms) for a, b in pairwise(edges)]
    )
    labels = result.tokens
    if n_arms > 10:
        order = np.argsort(-counts.sum(axis=1), kind="stable")
        labels = [*(labels[arm] for arm in order[:9]), f"{n_arms - 9} others"]
        counts = np.vstack([counts[order[:9]], counts[order[9:]].sum(axis=0)])
    shares = np.pad(counts / counts.sum(axis=0), ((0, 0), (0, 1)), mode="edge")
    areas = ax.stackplot(edges, shares, step="post", alpha=0.85)
    _legend(ax, areas[::-1], labels[::-1], loc="center left", bbox_to_anchor=(1, 0.5))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="Step", ylabel="Share of choices", xlim=(0, n_steps), ylim=(0, 1))
    return ax


def _check_count(n_rows: int) -> None:
    if not 0 < n_rows <= _MOST_ROWS:
        raise ValueError(f"a picture holds 1 to {_MOST_ROWS} posteriors, not {n_rows}")


def _axes(ax: Axes | None, height: float) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(6.4, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def _rows(ax: Axes | None, labels: Sequence[Any], n_rows: int, inches_each: float) -> Axes:
    if len(labels) != n_rows:
        raise ValueError(f"labels must have {n_rows} entries, not {len(labels)}")
    ax = _axes(ax, 1.2 + inches_each * n_rows)
    ax.set_yticks(range(n_rows), list(map(str, labels)), **_PLAIN)
    return ax


def _intervals(ax: Axes, lower: Any, centre: Any, upper: Any) -> None:
    ax.hlines(range(len(centre)), lower, upper, color="C0", linewidth=2)
    ax.plot(centre, range(len(centre)), "o", color="C0", markersize=5)


def _legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], **place: Any) -> None:
    # The labels are set afterwards, because a legend drops those that start with "_".
    legend = ax.legend(handles, ["-"] * len(labels), frameon=False, **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **_PLAIN)
