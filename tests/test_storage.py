"""Saved state comes back whole, on any backend; damaged files are refused."""

import json
import os
import signal
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import FunctionTransformer

import arraybandits as ab
from test_fit_batches import assert_same_posterior
from zoo import belief, every_model, make, rows, trained


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ab"


@every_model
@pytest.mark.parametrize("seed", [0, np.random.Generator(np.random.MT19937(1))])
def test_a_loaded_model_continues_as_the_original(on, kind, path, seed):
    model, (X, y) = trained(on, kind, random_state=seed), map(on, rows(2, seed=4))
    model.sample(X)
    ab.save(model, path)
    twins = [ab.load(path), make(on, kind)]
    twins[1].load_state_dict(model.state_dict())
    expected = on.host(model.partial_fit(X, y).sample(X, 3))
    for twin in twins:
        on.close(twin.partial_fit(X, y).sample(X, 3), expected, atol=1e-12)


@every_model
def test_unfitted_and_unseeded_models(on, kind, path):
    ab.save(make(on, kind), path)
    first, second, X = ab.load(path), ab.load(path), on(rows(2)[0])
    assert first.get_params() == make(on, kind).get_params()
    assert not hasattr(first, "n_features_")
    assert (on.host(first.sample(X)) != on.host(second.sample(X))).all()


@every_model
def test_any_backend_and_solver_loads_what_another_saved(on, kind, path):
    X = rows(5)[0]
    ab.save(trained(on, kind), path)
    ab.save(ab.load(path, device="numpy", solver="superlu"), path)
    loaded = ab.load(path, device=on(X), solver="elimination")
    assert_same_posterior(on, loaded, trained(on, kind), on(X))
    other = make(None, kind).to("numpy")
    other.load_state_dict(trained(on, kind).state_dict())
    on.close(other.predict(X), on.host(loaded.predict(on(X))))


@every_model
def test_a_state_dict_is_a_copy_both_ways(on, kind):
    from arraybandits.backend.trees import map_arrays

    model, twin = trained(on, kind), make(on, kind)
    state, before = model.state_dict(), belief(on, model)
    twin.load_state_dict(state)
    map_arrays(lambda array: array.__imul__(0), state)
    for each in (model, twin):
        np.testing.assert_allclose(belief(on, each), before, atol=1e-12)


def test_keys_labels_names_and_priors_stay_exact(path):
    X = pd.DataFrame({("a", 1): [2**70, "01", 0.1, 2**53 + 1], 5: 0})
    ab.save(ab.DirichletClassifier({"1": 1, 1: 2}).fit(X, ["1", 1, 1, "1"]), path)
    loaded = ab.load(path)
    assert list(loaded.known_alphas_) == X[("a", 1)].tolist()
    assert loaded.predict(X).tolist() == ["1", 1, 1, "1"]
    lam = sp.csc_array([[2.0, 1], [1, 2]])
    model = ab.NormalInverseGammaRegressor([1, 2], lam, sparse=True, dtype=np.float32)
    ab.save(model.fit([[1, 0]], [3]), path)
    np.testing.assert_allclose(ab.load(path).fit([[1, 0]], [3]).coef_, model.coef_)


def profit(draws):
    return 2 * draws


def contextual(on):
    shared = trained(on, "logit")
    double = ab.LearnerPipeline([("double", FunctionTransformer(profit))], make(on, "nig"))
    arms = [ab.Arm("a", profit, shared), ab.Arm(("b", 1), None, shared), ab.Arm(3, profit, double)]
    return ab.ContextualAgent(arms, ab.EXP3A(eta=3), 0)


def test_an_agent_continues_from_between_a_pull_and_its_update(on, path):
    agent, (X, y) = contextual(on), map(on, rows(50))
    agent.pull(X, available=["a", 3])
    ab.save(agent, path)
    steps = {"double": FunctionTransformer(profit)}
    with pytest.raises(ValueError, match=r"'profit' was not saved: pass reward_function=\{3: "):
        ab.load(path, reward_function={"a": profit}, steps=steps)
    with pytest.raises(ValueError, match="needs nothing for policy"):
        ab.load(path, reward_function=profit, steps=steps, policy=None)
    loaded = ab.load(path, reward_function=profit, steps=steps)
    assert loaded.arm("a").learner is loaded.arm(("b", 1)).learner
    for each in (agent, loaded):
        each.update(X, y)
    assert loaded.pull(X) == agent.pull(X)
    on.close(loaded.arm(3).learner.coef_, on.host(agent.arm(3).learner.coef_))


def test_a_shared_learner_in_a_pipeline(path):
    arms, policy = [ab.Arm(1), ab.Arm(2)], ab.UpperConfidenceBound(0.9)
    learner = ab.BayesianGLM(approximator=ab.LaplaceApproximator(n_iter=2))
    agent = ab.LipschitzContextualAgent(arms, policy, ab.ArmColumnFeaturizer("k"), learner)
    agent.update(*rows(9), arms=[1, 2, 2] * 3)
    ab.save(ab.AgentPipeline([], agent), path)
    loaded = ab.load(path)
    assert (loaded.policy, loaded.learner.approximator) == (policy, learner.approximator)
    np.testing.assert_array_equal(loaded.learner.coef_, learner.coef_)


def test_a_learner_that_cannot_be_saved_is_refused(path):
    from test_agents import Counter

    with pytest.raises(ValueError, match="no state_dict method"):
        ab.save(ab.Agent([ab.Arm(0, learner=Counter())], ab.ThompsonSampling()), path)
    assert not list(path.parent.iterdir())


def test_a_state_that_does_not_fit_changes_nothing(on):
    agent, X = contextual(on), on(rows(3)[0])
    state = agent.state_dict()
    agent.update(X, [0, 1, 1], arms=["a", "a", 3])
    before = belief(on, agent.arm("a").learner)
    del state["learners"][1]["state"]
    for bad, cause in [
        (state, "malformed"),
        (state | {"tokens": ["x"]}, r"has arms \['x'\]"),
        (state | {"format": 99}, "upgrade"),
        (make(on, "gamma").state_dict(), "state of a GammaRegressor"),
        ({"weight": 1}, "not a state_dict"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agent.load_state_dict(bad)
    np.testing.assert_array_equal(belief(on, agent.arm("a").learner), before)


def test_every_cut_and_every_altered_byte_is_refused(path):
    ab.save(ab.NormalRegressor().fit([[1, 2]], [3]), path)
    whole = path.read_bytes()
    for position in range(len(whole)):
        flipped = whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :]
        for damaged in (whole[:position], flipped):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"cut short|not a file saved|format version"):
                ab.load(path)
    path.write_bytes(whole[:16] + b"\x02" + whole[17:])
    with pytest.raises(ValueError, match="format version 2; upgrade"):
        ab.load(path)


def test_a_file_cannot_name_other_classes(path):
    ab.save(ab.NormalRegressor(), path)
    body = path.read_bytes()[:-4].replace(b'"NormalRegressor"', b'"subprocess.call"')
    path.write_bytes(body + zlib.crc32(body).to_bytes(4, "little"))
    with pytest.raises(ValueError, match="malformed"):
        ab.load(path)


@pytest.mark.parametrize("fate", ["full disk", "killed"])
def test_a_failed_save_leaves_the_old_file(path, fate):
    ab.save(ab.NormalRegressor(alpha=7), path)
    # Past the limit on file size, a write fails; or, with the signal's default action, kills.
    program = f"""
import resource, signal, numpy, arraybandits
model = arraybandits.NormalRegressor().fit(numpy.eye(200), numpy.ones(200))
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if fate == "killed" else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
arraybandits.save(model, {str(path)!r})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ab.load(path).alpha == 7
    if fate == "killed":
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert "OSError" in done.stderr
        assert os.listdir(path.parent) == [path.name]


def test_saving_keeps_permissions_and_links(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    ab.save(ab.NormalRegressor(alpha=7), link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, ab.load(path).alpha) == (True, 0o600, 7)


def mutations(node, rng):
    """The tree with one value somewhere in it replaced."""
    children = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    )
    if (keys := [key for key, _ in children]) and rng.random() < 0.97:
        twin, key = node.copy(), keys[rng.integers(len(keys))]
        twin[key] = mutations(node[key], rng)
        return twin
    return [None, -1, 0, 2**40, 1e300, "x", [], [2**31] * 2, {"dict": []}][rng.integers(9)]


@pytest.mark.only("numpy")
@pytest.mark.parametrize("kind", ["nig", "feature-wise", "dirichlet"])
def test_mutated_files_with_a_valid_checksum_fail_cleanly(on, rng, path, kind):
    ab.save(trained(on, kind, random_state=0), path)
    whole = path.read_bytes()
    length = int.from_bytes(whole[20:28], "little")
    header, arrays, refused = json.loads(whole[28 : 28 + length]), whole[28 + length : -4], 0
    tracemalloc.start()
    for _ in range(1500):
        text = json.dumps(mutations(header, rng)).encode()
        text += b" " * (-(28 + len(text)) % 64)
        body = whole[:20] + len(text).to_bytes(8, "little") + text + arrays
        path.write_bytes(body + zlib.crc32(body).to_bytes(4, "little"))
        try:
            ab.load(path)
        except ValueError:
            refused += 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert refused > 1000
    assert peak < 20e6


@pytest.mark.parametrize(
    ("saved", "other"),
    [
        ("poisson", {"link": "logit"}),
        ("intercept", {"fit_intercept": False}),
        ("dirichlet", {"alphas": {1: 2, 0: 1}}),
    ],
)
def test_a_state_with_another_meaning_is_refused(on, saved, other):
    with pytest.raises(ValueError, match=r"the state has .* but this model has"):
        make(on, saved, **other).load_state_dict(trained(on, saved).state_dict())
