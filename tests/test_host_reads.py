"""Between folds, a dense call waits for the device at most once."""

from contextlib import contextmanager

import numpy as np
import pytest

import arraybandits as ab
from arraybandits.backend.registry import backend_of
from test_policies import POLICIES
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


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: type(policy).__name__)
@pytest.mark.parametrize("shared", [False, True])
def test_pull_indices_never_waits_for_a_gpu(on, kind, policy, shared, monkeypatch):
    X, y = map(on, rows(30))
    monkeypatch.setattr(backend_of(X, "float64"), "is_accelerator", True)
    arms = [ab.Arm(token, learner=make(on, kind)) for token in range(3)]
    agent = ab.ContextualAgent(arms, policy)
    if shared:
        agent = ab.LipschitzContextualAgent(arms, policy, ab.ArmColumnFeaturizer(), make(on, kind))
    agent.update(X, y, arms=[0, 1, 2] * 10)
    available = on.array([[True, False, True]] * 29 + [[False] * 3])
    with counting_reads() as reads:
        indices = agent.pull_indices(X, top_k=2, available=available)
        failed = agent.pull_indices(X / 0)
    assert not reads
    assert np.sort(on.host(indices)).tolist() == [[0, 2]] * 29 + [[3, 3]]
    assert set(on.host(failed)) == {3}
    with pytest.raises(ValueError, match="last pull failed"):
        agent.update(X, y)
