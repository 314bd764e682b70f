"""The estimators inside PyTorch programs: gradients, modes and modules."""

import copy
import io

import numpy as np
import pytest

import arraybandits as ab
from zoo import GROUPED, belief, every_model, linear_models, make, rows, trained

pytestmark = pytest.mark.only("torch")
reads = pytest.mark.parametrize("method", ["predict", "sample", "sample_marginal"])


@linear_models
@reads
@pytest.mark.parametrize("n_rows", [1, 3])
def test_gradients_match_finite_differences(on, rng, kind, method, n_rows):
    model = trained(on, kind)

    def read(X):
        model.random_state = np.random.default_rng(0)
        return getattr(model, method)(X, *[] if method == "predict" else [8])

    X = rng.normal(size=(n_rows, 8)) * (rng.random(8) < 0.7)
    X[-1] = X[0]
    with on.torch.device(on.device):
        assert on.torch.autograd.gradcheck(read, on(X).requires_grad_())


@reads
def test_an_update_does_not_break_a_pending_backward_pass(on, method):
    def gradient(updates):
        model, X = trained(on, "normal", random_state=0), on(rows(3)[0]).requires_grad_()
        loss = getattr(model, method)(X).square().sum()
        for _ in range(updates):
            model.partial_fit(X[:1] * 2, X[:1, 0]).decay(decay_rate=0.9)
        loss.backward()
        return on.host(X.grad)

    np.testing.assert_array_equal(gradient(60), gradient(0))


@every_model
@pytest.mark.parametrize("n_rows", [1, 3, 30])
def test_updates_hold_no_graph(on, kind, n_rows):
    X, y = (on(part).requires_grad_() * 1 for part in rows(n_rows))
    model = make(on, kind).fit(X, y, y + 1).partial_fit(X, y, y + 1)
    assert not model.sample(X.detach()).requires_grad


@every_model
@pytest.mark.parametrize("mode", ["no_grad", "inference_mode", "autocast"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_modes_change_nothing(on, kind, mode, dtype):
    X, y = map(on, rows(4, seed=2))
    context = getattr(on.torch, mode)(*[on.device] if mode == "autocast" else [])
    with context:
        model = trained(on, kind, dtype=dtype)
        model.predict(X), model.sample(X), model.sample_marginal(X)
        agent = ab.ContextualAgent([ab.Arm(0, learner=model)], ab.ThompsonSampling())
        agent.pull(X)
    if kind not in GROUPED:
        for read in (model.predict, model.sample_marginal):
            read(X.clone().requires_grad_()).sum().backward()
    agent.update(X, y)
    agent.pull(X.clone().requires_grad_())
    expected = trained(on, kind, dtype=dtype).partial_fit(X, y)
    np.testing.assert_array_equal(belief(on, model), belief(on, expected))


def network(on, estimator):
    from arraybandits.nn import BayesianHead

    layer = on.torch.nn.Linear(8, 8, device=on.device)
    return on.torch.nn.Sequential(layer, BayesianHead(estimator)).to(on.device)


def through_torch_save(on, state):
    on.torch.save(state, buffer := io.BytesIO())
    buffer.seek(0)
    return on.torch.load(buffer)


@every_model
def test_a_head_rides_in_its_parents_state_dict(on, kind):
    saved, fresh = network(on, make(on, kind, random_state=0)), network(on, make(on, kind))
    fresh.load_state_dict(through_torch_save(on, saved.state_dict()))
    X, y = map(on, rows(40))
    saved[1].fit(X[:39].float(), y[:39].bool()).partial_fit(X[39:], y[39:].long()).sample(X)
    fresh.load_state_dict(through_torch_save(on, saved.state_dict()))
    on.close(fresh[1].sample(X), on.host(saved[1].sample(X)))
    on.close(fresh(X.float()), on.host(copy.deepcopy(saved)(X.float())), rtol=1e-6)


def test_a_head_keeps_its_precision_and_passes_gradients(on):
    net, X = network(on, trained(on, "normal")), on(rows(5)[0])
    before = on.host(net[1].estimator.coef_)
    output = net.half()(X.half())
    output.sum().backward()
    assert output.dtype == on.torch.float16
    on.close(net[1].estimator.coef_, before, rtol=0)
    on.close(net[0].bias.grad, 5 * before, rtol=1e-2)


def test_a_head_follows_its_parent_to_another_device(on, monkeypatch):
    net, moves = network(on, make(on, "normal")), []
    monkeypatch.setattr(ab.NormalRegressor, "to", lambda self, *place: moves.append(place))
    net.double().to("meta")
    assert moves == [("torch", on.torch.device("meta"))]


def test_an_agent_rides_too(on):
    def agent(seed):
        arms = [ab.Arm(token, learner=make(on, "nig")) for token in ("a", ("b", 2))]
        return ab.ContextualAgent(arms, ab.ThompsonSampling(), seed)

    saved, fresh, (X, y) = network(on, agent(0)), network(on, agent(None)), map(on, rows(40))
    saved(X.float())
    fresh.load_state_dict(through_torch_save(on, saved.state_dict()))
    for net in (saved, fresh):
        net[1].estimator.update(X, y)
    on.close(fresh(X.float()), on.host(saved(X.float())), rtol=0)


def test_a_head_is_refreshed_from_a_data_loader(on, capsys):
    net, (X, y) = network(on, make(on, "logit")).double(), map(on, rows(100))
    data = on.torch.utils.data
    with on.torch.device("cpu"):
        loader = data.DataLoader(data.TensorDataset(X, y), batch_size=16, shuffle=True)
        net[1].fit_batches(loader, transform=net[0], progress=True)
    on.close(net[1].estimator.coef_, on.host(make(on, "logit").fit(net[0](X), y).coef_), atol=1e-9)
    assert "pass 2" in capsys.readouterr().err
