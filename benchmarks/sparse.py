"""Sparse models at 2²⁰ columns, beside bayesianbandits on CHOLMOD; and a wide dense model."""

import gc
import pickle
from functools import cache, partial

import bayesianbandits
import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

import arraybandits
from adaptive import ADAPTIVE
from dense import MODELS
from harness import Case, Side, cycling, duration, peak_bytes, report, timed
from hashed import COLUMNS, hashed_rows
from stepping import agent_step, update_by_arm


@cache
def check_that_the_peer_uses_cholmod():
    X, y = hashed_rows("one-hot", 100)
    model = bayesianbandits.NormalRegressor(1.0, 1.0, sparse=True).fit(csc_array(X), y)
    if "Cholmod" not in type(model.cov_).__name__:
        raise SystemExit("bayesianbandits is not using CHOLMOD; it needs scikit-sparse 0.5")


def stepper(estimator, X, y, learned, batch, convert):
    estimator.fit(convert(X[:learned]), y[:learned])
    starts = range(learned, X.shape[0] - batch, batch)
    rows = [convert(X[i : i + batch]) for i in starts]

    def step(seen, rewards, asked):
        estimator.partial_fit(seen, rewards)
        estimator.sample(asked)

    return cycling(
        step, list(zip(rows, (y[i : i + batch] for i in starts), rows[1:], strict=False))
    )


def steps(model, kind, learned, batch=1):
    X, y = hashed_rows(kind, learned + 4096)
    make = MODELS[model] if model in MODELS else ADAPTIVE[model][1]
    ours = make(arraybandits, sparse=True)
    step = stepper(ours, X, y, learned, batch, lambda rows: rows)
    fold = ours._state.posterior.base.row_budget // batch + 1
    # The peer takes CSC, and its conversion is not timed.
    theirs = make(bayesianbandits, sparse=True)
    return Side(step, fold), Side(
        stepper(theirs, X[: learned + 20 * batch], y, learned, batch, csc_array)
    )


def reads(method, n_rows, *args):
    X, y = hashed_rows("one-hot", 50_000 + n_rows)
    sides = []
    for library, table in ((arraybandits, X), (bayesianbandits, csc_array(X))):
        model = library.BayesianGLM(sparse=True).fit(table[:50_000], y[:50_000])
        sides.append(Side(partial(getattr(model, method), table[50_000:], *args)))
    return sides


def fits(kind, n_rows):
    X, y = hashed_rows(kind, n_rows)
    converged = bayesianbandits.LaplaceApproximator(n_iter=100)
    ours = arraybandits.BayesianGLM(sparse=True)
    theirs = bayesianbandits.BayesianGLM(sparse=True, approximator=converged)
    return Side(partial(ours.fit, X, y)), Side(partial(theirs.fit, csc_array(X), y))


class ArmIndicator(arraybandits.ArmFeaturizer):
    """The context, and a hashed column for the arm."""

    def transform(self, X, *, action_tokens):
        columns = np.repeat(action_tokens, X.shape[0]) * 7919 % COLUMNS
        arms = csr_array((np.ones(len(columns)), columns, np.arange(len(columns) + 1)))
        arms.resize(len(columns), COLUMNS)
        return vstack([X] * len(action_tokens), format="csr") + arms


class CscArmIndicator(ArmIndicator):
    def transform(self, X, *, action_tokens):
        return super().transform(X, action_tokens=action_tokens).tocsc()


def shared_sparse(learned=50_000, batch=256, n_arms=30):
    X, y = hashed_rows("one-hot", learned + 16 * batch)
    batches = [(X[i : i + batch], y[i : i + batch]) for i in range(learned, X.shape[0], batch)]

    def side(library, featurizer):
        learner = library.BayesianGLM(sparse=True)
        learner.fit(featurizer.transform(X[:learned], action_tokens=[0]), y[:learned])
        arms, policy = [library.Arm(token) for token in range(n_arms)], library.ThompsonSampling()
        agent = library.LipschitzContextualAgent(arms, policy, featurizer, learner, random_seed=0)
        if library is arraybandits:
            return Side(cycling(agent_step(library, agent, batch), batches))
        # The peer's pull gives a whole batch one draw, so its rows are spread over the arms here.
        tokens = np.arange(batch) % n_arms
        return Side(cycling(lambda X, y: update_by_arm(agent, X, y, tokens), batches))

    return side(arraybandits, ArmIndicator()), side(bayesianbandits, CscArmIndicator())


def cases():
    for kind, n_rows in (
        ("one-hot", 1000),
        ("one-hot", 50_000),
        ("one-hot", 500_000),
        ("text", 10_000),
    ):
        name, stated = f"{n_rows:,} {kind} rows", (kind, n_rows) == ("one-hot", 50_000)
        for label, build, target in (
            ("Normal, one-row step", partial(steps, "Normal", kind, n_rows), 20),
            ("Logit, one-row step", partial(steps, "Logit", kind, n_rows), 40),
            ("Logit, 32-row step", partial(steps, "Logit", kind, n_rows, 32), 5),
            ("Logit, converged fit", partial(fits, kind, n_rows), 1.5),
        ):
            yield Case(f"{label}, {name}", build, target if stated else None, small=n_rows == 1000)
    for name, (kind, _, target) in ADAPTIVE.items():
        if kind in ("Normal", "Logit") and name != "Sift":  # The peer has no sparse Sift.
            # These fit in many rounds, so they start from fewer rows.
            n_rows = 5000 if name.startswith(("R-VGA", "Empirical")) else 50_000
            build = partial(steps, name, "one-hot", n_rows)
            yield Case(f"{name}, one-row step, {n_rows:,} one-hot rows", build, target)
    for method, n_rows, *size in (
        ("predict", 1),
        ("predict", 30_000),
        ("sample", 45, 1000),
        ("sample", 3000, 100),
        ("sample_marginal", 700, 1),
    ):
        name = f"Logit, {method}, {n_rows:,} × 2²⁰" + "".join(f", size {s:,}" for s in size)
        yield Case(name, partial(reads, method, n_rows, *size))
    yield Case("Shared logit agent, 256 rows over 30 arms", shared_sparse, 10)


def sizes():
    print("\n| One-hot rows | Columns seen | Solver | Peak memory of the fit | Pickle |")
    print("|--:|--:|---|--:|--:|")
    for n_rows in (5000, 50_000, 500_000):
        X, y = hashed_rows("one-hot", n_rows)
        model = arraybandits.NormalRegressor(sparse=True)
        peak, saved = peak_bytes(partial(model.fit, X, y)), len(pickle.dumps(model))
        seen = len(np.unique(X.indices))
        print(f"| {n_rows:,} | {seen:,} of {COLUMNS:,} | {model.solver_} |", end=" ")
        print(f"{peak / 1e6:.0f} MB | {saved / 1e6:.1f} MB |")


def wide(n_rows=1000, width=100_000):
    def work():
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(n_rows, width)), rng.normal(size=n_rows)
        model = arraybandits.NormalRegressor().fit(X, y)
        model.partial_fit(X[:32] * 2, y[:32]).partial_fit(X[:1] * 2, y[:1]).sample(X, 100)

    gc.collect()
    seconds, peak = timed(Side(work), 0.0)[0], peak_bytes(work)
    print(f"\nA dense fit of {n_rows:,} × {width:,}, two updates and 100 draws of all rows take")
    print(f"{duration(seconds)} and {peak / 1e9:.1f} GB, X included.")


def main(options):
    check_that_the_peer_uses_cholmod()
    report(cases(), options)
    if not (options.smoke or options.k):
        sizes()
        wide()
