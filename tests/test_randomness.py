"""Seeded streams repeat and continue; unseeded ones never repeat."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from zoo import every_model, make, rows, trained


def draw(on, model):
    return on.host(model.sample(on(rows(2)[0]), 3)).ravel()


@every_model
def test_a_seed_repeats_the_stream_but_not_the_draw(on, kind):
    first, second = make(on, kind, random_state=0), make(on, kind, random_state=np.int64(0))
    draws = [draw(on, model) for model in (first, first, second, second)]
    np.testing.assert_array_equal(draws[:2], draws[2:])
    assert (draws[0] != draws[1]).all()


@pytest.mark.parametrize(
    "seed",
    [
        lambda: -1,
        lambda: 2**200,
        lambda: np.random.default_rng(3),
        lambda: np.random.RandomState(3),
    ],
)
def test_kinds_of_seed(on, seed):
    models = [make(on, "normal", random_state=source) for source in (seed(), seed(), 1)]
    same, again, other = (draw(on, model) for model in models)
    np.testing.assert_array_equal(same, again)
    assert (same != other).all()


def test_a_bad_seed_is_refused(on):
    with pytest.raises(ValueError, match="random_state must be"):
        draw(on, make(on, "normal", random_state=1.5))


def test_a_new_seed_takes_effect(on):
    model = make(on, "normal", random_state=0)
    draw(on, model)
    expected = draw(on, make(on, "normal", random_state=1))
    np.testing.assert_array_equal(draw(on, model.set_params(random_state=1)), expected)


@every_model
def test_a_seeded_copy_continues_the_stream(on, kind):
    model = trained(on, kind, random_state=0)
    draw(on, model)
    twins = [copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    expected = draw(on, model)
    for twin in twins:
        np.testing.assert_allclose(draw(on, twin), expected, rtol=1e-10)


@every_model
def test_unseeded_copies_differ(on, kind):
    model = trained(on, kind)
    draw(on, model)
    saved = pickle.dumps(model)
    assert len({draw(on, pickle.loads(saved))[0] for _ in range(10)}) == 10


@pytest.mark.only("forkable")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:.*fork.*:RuntimeWarning")
def test_unseeded_forks_differ(on):
    model, context = trained(on, "gamma"), multiprocessing.get_context("fork")
    draw(on, model)
    queue = context.Queue()
    forks = [
        context.Process(target=lambda: queue.put(draw(on, model)[0]), daemon=True) for _ in range(3)
    ]
    # The forks must not inherit a lock that another thread holds.
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(model._lock.acquire).result()
        for fork in forks:
            fork.start()
        other_thread.submit(model._lock.release).result()
    draws = {queue.get(timeout=60) for _ in forks}
    for fork in forks:
        fork.join()
    assert len(draws | {draw(on, model)[0]}) == 4


@every_model
def test_global_state_is_not_used(on, kind):
    def global_state():
        torch = on.torch.get_rng_state().tolist() if "torch" in on.traits else None
        return pickle.dumps((np.random.get_state(), torch))  # noqa: NPY002

    before = global_state()
    draw(on, trained(on, kind))
    assert global_state() == before
