"""The same models on CPU tensors, beside NumPy arrays."""

from functools import partial

import torch

import arraybandits
from arraybandits.nn import BayesianHead
from dense import MODELS, data, our_steps
from harness import Case, Side, report


def torch_steps(model, width, batch):
    return our_steps(model, width, batch, convert=torch.as_tensor), our_steps(model, width, batch)


def torch_fits(model, n_rows, width):
    X, y = data(model, n_rows, width)
    inputs = (torch.as_tensor(X), torch.as_tensor(y)), (X, y)
    return [Side(partial(MODELS[model](arraybandits).fit, *pair)) for pair in inputs]


def cases():
    for model, width, batch in (
        ("Normal", 1000, 1),
        ("Logit", 1000, 1),
        ("Logit", 1000, 32),
        ("Normal", 4000, 1),
    ):
        name = f"{model}, {batch}-row step, {width:,} features, on torch"
        yield Case(name, partial(torch_steps, model, width, batch), 1 / 1.5, small=batch == 32)
    build = partial(torch_fits, "Logit", 20_000, 1000)
    yield Case("Logit, fit, 20,000 × 1,000, on torch", build, 1 / 1.5)


def head(method, n_rows, width=512):
    X, y = map(torch.as_tensor, data("Normal", 1000, width))
    module = BayesianHead(arraybandits.NormalRegressor()).fit(X, y)
    bare = arraybandits.NormalRegressor().fit(X, y)
    inputs = (X[:n_rows], y[:n_rows]) if method == "partial_fit" else (X[:n_rows],)
    ours = module if method == "predict" else getattr(module, method)
    return Side(partial(ours, *inputs), 125), Side(partial(getattr(bare, method), *inputs), 125)


def head_cases():
    for method in ("predict", "sample", "partial_fit"):
        for n_rows in (1, 64):
            name = f"Head, {method}, {n_rows} × 512"
            yield Case(name, partial(head, method, n_rows), 1 / 1.1, small=method == "predict")


def main(options):
    report(cases(), options, ours="torch (CPU)", other="NumPy")
    report(head_cases(), options, ours="BayesianHead", other="Bare estimator")
