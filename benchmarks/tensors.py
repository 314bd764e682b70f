"""The same models on CPU tensors, beside NumPy arrays."""

from functools import partial

import torch

import arraybandits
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


def main(options):
    report(cases(), options, ours="torch (CPU)", other="NumPy")
