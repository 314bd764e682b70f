"""Saving and loading beside writing and reading the same arrays raw; and the error of a merge."""

import itertools
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import arraybandits
from arraybandits.backend.trees import map_arrays
from dense import MODELS, data
from harness import Case, Side, report
from hashed import hashed_rows


def fitted(kind):
    if kind == "sparse":
        return arraybandits.NormalRegressor(sparse=True).fit(*hashed_rows("one-hot", 50_000))
    model, n_rows, width = kind
    return MODELS[model](arraybandits).fit(*data(model, n_rows, width))


def sides(folder, kind, saving):
    model, arrays, ours, raw = fitted(kind), [], folder / "model.ab", folder / "raw.npy"
    map_arrays(arrays.append, model.state_dict())

    def write_raw():
        with raw.open("wb") as file:
            for array in arrays:
                np.save(file, array)
            file.flush()
            os.fsync(file.fileno())

    def read_raw():
        with raw.open("rb") as file:
            return [np.load(file) for _ in arrays]

    writers = partial(arraybandits.save, model, ours), write_raw
    for write in writers:
        write()
    return map(Side, writers if saving else (partial(arraybandits.load, ours), read_raw))


def cases(folder):
    for name, kind in {
        "500 dense features": ("Normal", 1000, 500),
        "3,000 dense features": ("Normal", 3000, 3000),
        "100,000 groups": ("Gamma", 1_000_000, 100_000),
        "13,000 sparse columns": "sparse",
    }.items():
        for verb in ("Save", "Load"):
            build = partial(lambda *args: list(sides(*args)), folder, kind, verb == "Save")
            yield Case(f"{verb}, {name}", build, 1 / 2, small=name.startswith("500"))


def merge_error(n_workers=8, width=20):
    print(
        f"\n| Rows on each of {n_workers} | Clicks | Worst error of a weight | Of the precision |"
    )
    print("|--:|--:|--:|--:|")
    for rows_each, rare in itertools.product((500, 5000, 50_000), (False, True)):
        X, y = data("Logit", n_workers * rows_each, width)
        y *= np.random.default_rng(1).random(len(y)) < (0.01 if rare else 1)
        parts = (
            arraybandits.BayesianGLM(fit_intercept=True).fit(X[i::n_workers], y[i::n_workers])
            for i in range(n_workers)
        )
        merged = arraybandits.merge(parts)
        whole = arraybandits.BayesianGLM(fit_intercept=True).fit(X, y)
        errors = abs(
            np.r_[merged.coef_ - whole.coef_, merged.intercept_ - whole.intercept_]
        ) / np.sqrt(np.diag(whole.cov_.covariance))
        drift = np.linalg.norm(merged.cov_inv_ - whole.cov_inv_) / np.linalg.norm(whole.cov_inv_)
        print(f"| {rows_each:,} | {y.mean():.1%} | {errors.max():.2f} sd | {drift:.2%} |")


def main(options):
    with tempfile.TemporaryDirectory() as folder:
        report(cases(Path(folder)), options, other="Raw arrays")
    if not (options.smoke or options.k):
        merge_error()
