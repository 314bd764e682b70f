"""A pull plus an update, beside bayesianbandits, mabwiser and contextualbandits."""

from functools import partial

import bayesianbandits
import numpy as np
from contextualbandits import online
from mabwiser.mab import MAB, LearningPolicy

import arraybandits
from harness import Case, Side, cycling, peak_bytes, report
from stepping import agent_step, update_by_arm

POLICIES = {"Thompson": "ThompsonSampling", "UCB": "UpperConfidenceBound"}


def bernoulli(peer, n_arms=10):
    rewards = [(y,) for y in np.random.default_rng(0).integers(2, size=(1000, 1))]

    def side(library):
        reward = None if library is arraybandits else lambda draws: draws[..., 1]
        learners = (library.DirichletClassifier({0: 1, 1: 1}) for _ in range(n_arms))
        arms = [library.Arm(token, reward, learner) for token, learner in enumerate(learners)]
        agent = library.Agent(arms, library.ThompsonSampling(), random_seed=0)
        return Side(cycling(lambda y: (agent.pull(), agent.update(y)), rewards))

    if peer == "bayesianbandits":
        return side(arraybandits), side(bayesianbandits)
    bandit = MAB(list(range(n_arms)), LearningPolicy.ThompsonSampling())
    bandit.fit(np.arange(n_arms), np.ones(n_arms))
    step = cycling(lambda y: bandit.partial_fit(np.array([bandit.predict()]), y), rewards)
    return side(arraybandits), Side(step)


def linear_side(library, policy, n_arms, width, batch):
    rng = np.random.default_rng(0)
    n_batches = max(8, 2000 // batch)
    batches = [(rng.normal(size=(batch, width)), rng.random(batch)) for _ in range(n_batches)]
    # Every arm starts with data, as the other libraries require.
    tokens = np.arange(n_arms * max(2, width // 2)) % n_arms
    X, y = rng.normal(size=(len(tokens), width)), rng.random(len(tokens))
    if library == "mabwiser":
        kind = LearningPolicy.LinTS if policy == "Thompson" else LearningPolicy.LinUCB
        bandit = MAB(list(range(n_arms)), kind(alpha=1.0))
        bandit.fit(tokens, y, X)
        return Side(
            cycling(lambda X, y: bandit.partial_fit(np.ravel(bandit.predict(X)), y, X), batches)
        )
    if library == "contextualbandits":
        kind = online.LinTS if policy == "Thompson" else online.LinUCB
        bandit = kind(n_arms, fit_intercept=False, use_float=False).fit(X, tokens, y)
        return Side(cycling(lambda X, y: bandit.partial_fit(X, bandit.predict(X), y), batches))
    library = arraybandits if library == "arraybandits" else bayesianbandits
    arms = [library.Arm(token, None, library.NormalRegressor(1.0, 1.0)) for token in range(n_arms)]
    agent = library.ContextualAgent(arms, getattr(library, POLICIES[policy])(), random_seed=0)
    update_by_arm(agent, X, y, tokens)
    calls = 400 // batch + 1 if library is arraybandits else 1  # Enough to include folds.
    return Side(cycling(agent_step(library, agent, batch), batches), calls)


def linear(peer, *workload):
    return linear_side("arraybandits", *workload), linear_side(peer, *workload)


def cases(peer):
    def aim(ratio):
        return ratio if peer == "bayesianbandits" else 2

    if peer != "contextualbandits":
        yield Case(
            "Thompson, 10 Beta-Bernoulli arms", partial(bernoulli, peer), aim(10), small=True
        )
    for policy, n_arms, width, batch, target in (
        ("Thompson", 100, 20, 1, 20),
        ("UCB", 100, 20, 1, 20),
        ("UCB", 50, 20, 1024, 50),
        ("Thompson", 50, 20, 1024, None),
        ("UCB", 2, 1000, 1, None),
        ("Thompson", 3, 5, 1, None),
    ):
        name = f"{policy}, {n_arms} arms × {width:,} features"
        name += f", {batch:,} contexts" if batch > 1 else ""
        build = partial(linear, peer, policy, n_arms, width, batch)
        yield Case(name, build, aim(target), small=width == 5)


def main(options):
    for peer in ("bayesianbandits", "contextualbandits", "mabwiser"):
        report(cases(peer), options, other=peer)
    if not (options.smoke or options.k):
        peak = peak_bytes(linear_side("arraybandits", "UCB", 50, 20, 1024).run)
        print(
            f"\nA UCB step of 50 arms and 1,024 contexts allocates {peak / 1e6:.0f} MB at its peak."
        )
