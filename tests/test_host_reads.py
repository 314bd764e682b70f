"""Between folds, a dense call waits for the device at most once."""

from contextlib import contextmanager

import pytest

from zoo import LINEAR, make, rows

pytestmark = [pytest.mark.only("torch"), pytest.mark.only("dense")]

TRANSFERS = {"tolist", "numpy", "cpu", "__array__"}
SYNCHRONISING = (
    "_local_scalar_dense",
    "_linalg_check_errors",
    "nonzero",
    "unique",
    "eigh",
    "equal",
)


@contextmanager
def counting_reads():
    from torch.overrides import TorchFunctionMode
    from torch.utils._python_dispatch import TorchDispatchMode

    reads = []

    class Transfers(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            reads.extend({function.__name__} & TRANSFERS)
            return function(*args, **kwargs or {})

    class Synchronisations(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            reads.extend(name for name in SYNCHRONISING if name in str(function))
            return function(*args, **kwargs or {})

    with Transfers(), Synchronisations():
        yield reads


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("n_rows", [1, 4])
@pytest.mark.parametrize("n_learned", [2, 100])
def test_one_read_for_each_call(on, kind, n_rows, n_learned):
    model = make(on, kind).fit(*map(on, rows(n_learned, width=20)))
    X, y = map(on, rows(n_rows, width=20))
    calls = [lambda: model.predict(X), lambda: model.sample(X), lambda: model.sample(X, 50)]
    calls.append(lambda: model.sample_marginal(X, 2))
    if kind in ("normal", "nig"):
        calls = [lambda: model.partial_fit(X, y), lambda: model.partial_fit(X, y, y), *calls]
    for call in calls:
        with counting_reads() as reads:
            model.decay(decay_rate=0.99)
            call()
        assert len(reads) == 1, reads
