"""Random sequences of calls keep a model equal to a plain dense reference."""

import copy
import pickle
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import arraybandits as ab
from truth import Ridge, laplace
from zoo import make

WIDTH = 52
seeds, sizes = st.integers(0, 99), st.sampled_from([1, 1, 1, 2, 9, 25, 70])


def batch(seed, n_rows):
    rng = np.random.default_rng([seed, n_rows])
    X = rng.integers(-3, 4, (n_rows, WIDTH)) * (rng.random((n_rows, WIDTH)) < 0.1)
    X[:, 0] = rng.integers(4, size=n_rows)
    return X * 1.0, rng.integers(2, size=n_rows) * 1.0, rng.choice([0, 0.5, 1, 2], n_rows)


class Regression(Ridge):
    def __init__(self):
        super().__init__(np.zeros(WIDTH), np.eye(WIDTH), a=3, b=2)

    def check(self, on, model):
        on.close(model.coef_, self.mean, rtol=0, atol=1e-7)
        on.close(model.cov_inv_, self.precision, rtol=1e-7, atol=1e-7)
        assert getattr(model, "b_", self.b) == pytest.approx(self.b)


class Logistic(Regression):
    def update(self, X, y, weights):
        self.mean, self.precision = laplace(X, y, "logit", self.mean, self.precision, weights)


class Rates:
    def __init__(self):
        self.groups = defaultdict(lambda: np.array([2.0, 1.0]))

    def update(self, X, y, weights):
        for key, count, weight in zip(X[:, 0], y, weights, strict=True):
            self.groups[key] = self.groups[key] + [weight * count, weight]

    def decay(self, factor):
        self.groups.update({key: factor * row for key, row in self.groups.items()})

    def check(self, on, model):
        assert set(model.coef_) == set(self.groups)
        for key, row in self.groups.items():
            on.close(model.coef_[key], row)


REFERENCES = {"normal": Regression, "nig": Regression, "logit": Logistic, "gamma": Rates}


class Machine(RuleBasedStateMachine):
    def __init__(self, on, kind, path):
        super().__init__()
        self.on, self.kind, self.path = on, kind, path
        self.model = make(on, kind, random_state=0)
        self.fit(0, 2)

    @rule(seed=seeds, n_rows=sizes)
    def fit(self, seed, n_rows):
        self.reference = REFERENCES[self.kind]()
        self.model.fit(*map(self.on, batch(seed, n_rows)))
        self.reference.update(*batch(seed, n_rows))

    @rule(seed=seeds, n_rows=sizes, repeats=st.integers(1, 4))
    def update(self, seed, n_rows, repeats):
        for repeat in range(repeats):
            self.model.partial_fit(*map(self.on, batch(seed + repeat, n_rows)))
            self.reference.update(*batch(seed + repeat, n_rows))

    @rule(rate=st.sampled_from([0.7, 0.99, 1.0]))
    def decay(self, rate):
        self.model.decay(decay_rate=rate)
        self.reference.decay(rate)

    @rule(seed=seeds, n_rows=sizes, size=st.sampled_from([1, 30]))
    def read(self, seed, n_rows, size):
        X = self.on(batch(seed, n_rows)[0] * 3)
        results = (
            self.model.sample(X, size),
            self.model.sample_marginal(X),
            *self.model.predict_interval(X),
        )
        assert all(np.isfinite(self.on.host(result)).all() for result in results)

    @rule(way=st.sampled_from(["move", "pickle", "file", "state_dict"]))
    def travel(self, way):
        if way == "move":
            self.model.to("numpy").to(self.on([0]))
        elif way == "pickle":
            self.model = pickle.loads(pickle.dumps(self.model))
        elif way == "file":
            ab.save(self.model, self.path)
            self.model = ab.load(self.path)
        else:
            state, self.model = self.model.state_dict(), make(self.on, self.kind)
            self.model.load_state_dict(state)

    @precondition(lambda self: self.kind != "logit")
    @rule(seed=seeds, n_rows=sizes)
    def merge(self, seed, n_rows):
        workers = [copy.copy(self.model) for _ in range(2)]
        for offset, worker in enumerate(workers):
            worker.partial_fit(*map(self.on, batch(seed + offset, n_rows)))
            self.reference.update(*batch(seed + offset, n_rows))
        self.model = ab.merge(workers, self.model)

    @rule(
        seed=seeds,
        n_rows=sizes,
        part=st.integers(0, 2),
        method=st.sampled_from(["fit", "partial_fit"]),
    )
    def refused(self, seed, n_rows, part, method):
        data = batch(seed, n_rows)
        data[part][-1] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            getattr(self.model, method)(*map(self.on, data))

    @invariant()
    def agrees(self):
        self.reference.check(self.on, self.model)


@pytest.mark.parametrize("kind", REFERENCES)
def test_any_sequence_of_calls(on, kind, tmp_path):
    options = settings(
        max_examples=12,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(on, kind, tmp_path / "model.ab"), settings=options)
