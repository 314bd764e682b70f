"""Sizes and shapes that nothing was tuned to, through every interface, beside bayesianbandits."""

from functools import partial

import bayesianbandits
import numpy as np
import pandas as pd
import polars as pl
import torch

import arraybandits
from arraybandits.nn import BayesianHead
from dense import MODELS, data, stepper
from harness import Case, Side, cycling, report
from stepping import agent_step, update_by_arm


def steps(model, width, batch, convert=np.asarray, head=False):
    learned = min(width, 2100) if model not in ("Dirichlet", "Gamma") else width
    X, y = data(model, learned + max(600, 3 * batch), width)
    ours = MODELS[model](arraybandits)
    ours = stepper(BayesianHead(ours) if head else ours, X, y, learned, batch, convert=convert)
    # The peer takes no tensors, so it is spared the conversion.
    plain = np.asarray if convert is torch.as_tensor else convert
    theirs = stepper(MODELS[model](bayesianbandits), X, y, learned, batch, convert=plain)
    return Side(ours, max(48, int(5.5 * width**0.5)) // batch + 1), Side(theirs)


def reads(model, method, n_rows, width, *args):
    X, y = data(model, max(n_rows, 2 * width), width)
    fitted = (
        MODELS[model](library).fit(X[: 2 * width], y[: 2 * width])
        for library in (arraybandits, bayesianbandits)
    )
    return [Side(partial(getattr(estimator, method), X[:n_rows], *args)) for estimator in fitted]


def text_keys(n_rows, n_groups):
    keys, y = data("Gamma", n_rows, n_groups)
    # The peer takes only numbers, so it gets the codes and we get the text.
    ours, theirs = (MODELS["Gamma"](library) for library in (arraybandits, bayesianbandits))
    return Side(partial(ours.fit, pd.DataFrame(keys).astype(str), y)), Side(
        partial(theirs.fit, keys, y)
    )


def agents(
    policy, model, n_arms, width, batch, shared=False, reward=None, top_k=None, convert=np.asarray
):
    X, y = data(model, max(2000, 3 * batch, 2 * n_arms), width)

    def side(library, convert):
        chooser, learner = getattr(library, policy)(), partial(MODELS[model], library)
        if shared:
            arms = [library.Arm(token / n_arms, reward) for token in range(n_arms)]
            agent = library.LipschitzContextualAgent(
                arms, chooser, library.ArmColumnFeaturizer(), learner()
            )
        else:
            agent = library.ContextualAgent(
                [library.Arm(i, reward, learner()) for i in range(n_arms)], chooser
            )
        tokens = [arm.action_token for arm in agent.arms]
        update_by_arm(agent, convert(X[: 2 * n_arms]), convert(y[: 2 * n_arms]), tokens * 2)
        batches = [
            (convert(X[i : i + batch]), convert(y[i : i + batch]))
            for i in range(0, len(X) - batch + 1, batch)
        ]
        step = (
            agent_step(library, agent, batch)
            if top_k is None
            else lambda X, y: agent.pull(X, top_k=top_k)
        )
        return Side(cycling(step, batches))

    return side(arraybandits, convert), side(bayesianbandits, np.asarray)


def cases():
    for model, shapes in {
        "Normal": [
            (3, 1),
            (3, 100_000),
            (17, 7),
            (64, 300),
            (300, 1),
            (300, 45),
            (700, 3000),
            (8000, 1),
        ],
        "NIG": [(45, 2), (2500, 100)],
        "Logit": [
            (3, 1),
            (3, 7),
            (5, 100_000),
            (17, 60),
            (64, 7),
            (64, 300),
            (300, 45),
            (700, 300),
        ],
        "Poisson": [(9, 3), (30, 5000), (2500, 7)],
    }.items():
        for width, batch in shapes:
            yield (
                f"{model}, {batch:,}-row step, {width:,} features",
                partial(steps, model, width, batch),
            )
    for model, n_groups, batch in (
        ("Dirichlet", 3, 7),
        ("Dirichlet", 5, 100_000),
        ("Gamma", 700, 300),
    ):
        yield (
            f"{model}, {batch:,}-row step, {n_groups} groups",
            partial(steps, model, n_groups, batch),
        )
    yield "Gamma, fit, 100,000 text keys in 3,000 groups", partial(text_keys, 100_000, 3000)
    for model, method, n_rows, width, *size in (
        ("Normal", "predict", 1, 17),
        ("Logit", "predict", 100_000, 30),
        ("Normal", "sample", 7, 300, 5000),
        ("NIG", "sample", 300, 17, 300),
        ("Logit", "sample", 3000, 700, 3),
        ("Normal", "sample_marginal", 30_000, 64, 1),
        ("NIG", "sample_marginal", 45, 700, 1000),
    ):
        name = f"{model}, {method}, {n_rows:,} × {width}" + "".join(f", size {s:,}" for s in size)
        yield name, partial(reads, model, method, n_rows, width, *size)
    for name, convert in (
        ("pandas", pd.DataFrame),
        ("polars", pl.DataFrame),
        ("torch", torch.as_tensor),
    ):
        for model, width, batch in (("Normal", 17, 1), ("Logit", 300, 45)):
            yield (
                f"{model}, {batch}-row step, {width} features, {name}",
                partial(steps, model, width, batch, convert),
            )
    yield (
        "Logit, 7-row step, 700 features, BayesianHead",
        partial(steps, "Logit", 700, 7, torch.as_tensor, True),
    )
    for name, *workload, options in (
        ("Thompson", "ThompsonSampling", "Logit", 2, 3, 1, {}),
        ("Thompson", "ThompsonSampling", "Normal", 5000, 9, 1, {}),
        ("Thompson", "ThompsonSampling", "NIG", 7, 64, 45, {}),
        ("Thompson", "ThompsonSampling", "Normal", 5, 9, 100_000, {}),
        ("Thompson", "ThompsonSampling", "Gamma", 45, 30, 1, {}),
        ("Thompson, torch", "ThompsonSampling", "Normal", 30, 17, 1, {"convert": torch.as_tensor}),
        ("Thompson, top 5", "ThompsonSampling", "Logit", 300, 17, 45, {"top_k": 5}),
        ("Thompson, shared", "ThompsonSampling", "Logit", 700, 17, 1, {"shared": True}),
        ("UCB, shared", "UpperConfidenceBound", "Normal", 45, 64, 7, {"shared": True}),
        ("UCB, reward functions", "UpperConfidenceBound", "Logit", 17, 9, 7, {"reward": np.sqrt}),
        ("Epsilon-greedy", "EpsilonGreedy", "Logit", 9, 17, 1, {}),
        ("EXP3", "EXP3A", "Normal", 9, 17, 1, {}),
        ("Information-directed", "InformationDirectedSampling", "Normal", 17, 9, 1, {}),
        ("Information-directed", "InformationDirectedSampling", "Logit", 300, 9, 3, {}),
    ):
        _, model, n_arms, width, batch = workload
        yield (
            f"{name}, {n_arms:,} {model} arms, {batch:,} × {width}",
            partial(agents, *workload, **options),
        )


def main(options):
    report([Case(name, build, small=" 17 " in name) for name, build in cases()], options, rounds=1)
