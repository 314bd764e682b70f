"""Three real processes on loopback end with the posterior of one, or all raise."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from unittest import mock

import numpy as np
import pytest

from places import PLACES
from test_fit_batches import assert_same_posterior
from zoo import belief, every_model, make, rows, trained

pytestmark = pytest.mark.only("torch")
RANKS = 3


def join(rank, store):
    import torch.distributed as dist

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    options = {"rank": rank, "world_size": RANKS, "timeout": timedelta(seconds=60)}
    dist.init_process_group("gloo", f"file://{store}", **options)


def update(place, model, *shard):
    """The model after the call, the error if any, and the most numbers in one exchange."""
    import torch.distributed as dist

    from arraybandits.distributed import partial_fit

    on, error = PLACES[place], None
    with on.active(), mock.patch.object(dist, "all_reduce", wraps=dist.all_reduce) as sent:
        try:
            partial_fit(model, *map(on, shard))
        except ValueError as raised:
            error = str(raised)
    return model, error, [call.args[0].numel() for call in sent.call_args_list]


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    store = tmp_path_factory.mktemp("ranks") / "store"
    context = multiprocessing.get_context("spawn")
    processes = [ProcessPoolExecutor(1, context) for _ in range(RANKS)]
    for joined in [process.submit(join, rank, store) for rank, process in enumerate(processes)]:
        joined.result(120)

    def run(on, models, shards):
        place = next(name for name, place in PLACES.items() if place is on)
        calls = zip(processes, models, shards, strict=True)
        futures = [process.submit(update, place, model, *shard) for process, model, shard in calls]
        return zip(*(future.result(120) for future in futures), strict=True)

    yield run
    for process in processes:
        process.shutdown()


def split(*data):
    """A large shard, an empty one, and a single row."""
    return [[part[cut] for part in data] for cut in (slice(-1), slice(0), slice(-1, None))]


@every_model
@pytest.mark.parametrize("n_rows", [4, 200])
@pytest.mark.parametrize("start", [make, trained])
def test_every_rank_gets_the_posterior_of_all_rows(on, rng, ranks, kind, n_rows, start):
    data = *rows(n_rows), rng.random(n_rows)
    models, errors, _ = ranks(on, [start(on, kind)] * RANKS, split(*data))
    assert errors == (None,) * RANKS
    for model in models:
        assert_same_posterior(on, model, start(on, kind).partial_fit(*map(on, data)), on(data[0]))


@pytest.mark.parametrize("kind", ["nig", "logit", "gamma"])
@pytest.mark.parametrize("n_rows", [4, 200])
@pytest.mark.parametrize("fault", ["NaN", "columns", "values", "learned different"])
def test_a_fault_on_one_rank_raises_on_all(on, ranks, kind, n_rows, fault):
    shards, models = split(*rows(n_rows)), [trained(on, kind) for _ in range(RANKS)]
    X, y = shards[2]
    shards[2] = {"NaN": (X, y * np.nan), "columns": (X[:, :5], y), "values": (X, [0, 1])}.get(
        fault, (X, y)
    )
    if fault == "learned different":
        models[1].partial_fit(on(X + 1), on(y))
    after, errors, _ = ranks(on, models, shards)
    assert all(fault in error for error in errors)
    for model, original in zip(after, models, strict=True):
        np.testing.assert_allclose(belief(on, model), belief(on, original), atol=1e-12)


@pytest.mark.only("dense")
@pytest.mark.parametrize("n_rows", [50, 20_000])
def test_traffic_does_not_grow_with_the_rows(on, ranks, n_rows):
    _, _, sizes = ranks(on, [make(on, "logit")] * RANKS, split(*rows(n_rows)))
    assert set(sizes[0]) == {8 * 8 + 8 + 1}
    assert len(sizes[0]) < 10


def test_no_rows_anywhere(on, ranks):
    models, errors, _ = ranks(on, [make(on, "logit")] * RANKS, [rows(0)] * RANKS)
    assert errors == (None,) * RANKS
    assert not hasattr(models[0], "coef_")


@pytest.mark.parametrize("kind", ["normal", "dirichlet"])
def test_mirror_images_are_not_taken_for_equal_models(on, ranks, kind):
    models = [make(on, kind).fit(on([[sign, 1]]), on([1])) for sign in (1, 1, -1)]
    _, errors, _ = ranks(on, models, [rows(2, width=2)] * RANKS)
    assert all("learned different" in error for error in errors)
