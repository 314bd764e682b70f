"""Merged models know what one model would from all the data."""

import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

import arraybandits as ab
from test_fit_batches import assert_same_posterior
from truth import Ridge, glm_data
from zoo import belief, make, rows, trained

conjugate_models = pytest.mark.parametrize("kind", ["normal", "nig", "dirichlet", "gamma"])


@conjugate_models
@pytest.mark.parametrize("from_base", [False, True])
def test_conjugate_models_merge_exactly(on, kind, from_base):
    base = (trained if from_base else make)(on, kind)
    base.decay(decay_rate=0.5)
    workers, serial = [copy.copy(base) for _ in range(4)], copy.copy(base)
    for worker, n_rows in zip(workers[1:], (1, 3, 50), strict=True):
        X, y = rows(n_rows, seed=7)
        X[:, 0] += n_rows
        X[:, n_rows:] = 0  # So that sparse workers meet different columns.
        for model in (worker, serial):
            model.partial_fit(on(X), on(y))
    before = [belief(on, worker) for worker in workers[1:]]
    merged = ab.merge(workers, base if from_base else None)
    assert_same_posterior(on, merged, serial, on(np.vstack([X, rows(9)[0]])))
    merged.partial_fit(on(X), on(y))
    np.testing.assert_array_equal([belief(on, worker) for worker in workers[1:]], before)


@pytest.mark.only("dense")
def test_wide_models_merge_without_a_matrix(on, rng):
    X, y = rng.normal(size=(9, 300_000)), rng.normal(size=9)
    base = make(on, "nig").fit(on(X[:3]), on(y[:3]))
    workers = [copy.copy(base).partial_fit(on(X[i : i + 3]), on(y[i : i + 3])) for i in (3, 6)]
    merged, serial = ab.merge(workers, base), make(on, "nig").fit(on(X), on(y))
    on.close(merged.coef_, on.host(serial.coef_), atol=1e-14)
    assert merged.b_ == pytest.approx(serial.b_)


def test_a_prior_mean_is_counted_once(on, rng):
    X, y, mu = rng.normal(size=(20, 3)), rng.normal(size=20) + 1e6, np.array([1e6, 0, 2])
    X[:, 0] = 1
    parts = [
        on.model(ab.NormalInverseGammaRegressor, mu, 2, 1, 1).fit(on(X[i::2]), on(y[i::2]))
        for i in (0, 1)
    ]
    truth, merged = Ridge(mu, 2 * np.eye(3)).update(X, y), ab.merge(parts)
    on.close(merged.coef_, truth.mean, atol=1e-8)
    assert merged.b_ == pytest.approx(truth.b, rel=1e-8)


@pytest.mark.parametrize(("rows_each", "deviations"), [(200, 1.0), (20_000, 0.1)])
def test_the_glms_error_shrinks_with_the_rows(on, rng, rows_each, deviations):
    X, y = glm_data(rng, "logit", 4 * rows_each, 5)
    merged = ab.merge(make(on, "logit").fit(on(X[i::4]), on(y[i::4])) for i in range(4))
    whole = make(on, "logit").fit(on(X), on(y))
    error = on.host(merged.coef_ - whole.coef_)
    assert error @ on.host(whole.cov_inv_) @ error < deviations**2


def test_agents_merge_arm_by_arm(on):
    def agent():
        arms = [ab.Arm(token, lambda d: d, make(on, "nig")) for token in "abc"]
        return ab.ContextualAgent(arms, ab.ThompsonSampling())

    (X, y), workers, serial = map(on, rows(6)), [agent(), agent()], agent()
    for worker, tokens in zip(workers, ("aabbab", "bbbbbb"), strict=True):
        for each in (worker, serial):
            each.update(X, y, arms=list(tokens))
    for merged, expected in zip(ab.merge(workers).arms, serial.arms, strict=True):
        assert_same_posterior(on, merged.learner, expected.learner, X)
    workers[1].remove_arm("c")
    with pytest.raises(ValueError, match="arms differ"):
        ab.merge(workers)


@conjugate_models
def test_mismatches_are_refused(on, kind):
    model, decayed, more = trained(on, kind), trained(on, kind), trained(on, kind)
    decayed.decay(decay_rate=0.99)
    more.partial_fit(*map(on, rows(9)))
    for models, base, cause in [
        ([], None, "at least one"),
        ([model, model], None, "twice"),
        ([model, trained(on, "logit")], None, "different kinds"),
        ([model, trained(on, kind, dtype="float32")], None, "differ in dtype"),
        ([model, make(on, kind).fit(*map(on, rows(3, width=2)))], None, "columns"),
        ([model, make(on, kind).fit(pd.DataFrame(rows(3)[0]), [0, 1, 1])], None, "columns"),
        ([model, decayed], None, "decay after merging"),
        ([model, make(on, kind)], trained(on, kind), "unfitted"),
        ([model], more, "knows less than the base"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ab.merge(models, base)


@pytest.mark.parametrize("kind", ["normal", "gamma"])
def test_a_prior_changed_after_the_fit_is_noticed(on, kind):
    changed = trained(on, kind, alpha=5.0).set_params(alpha=make(on, kind).alpha)
    with pytest.raises(ValueError, match="different priors"):
        ab.merge([trained(on, kind), changed])


def test_pipelines_must_make_the_same_features():
    X, y = rows(40)
    same, own = (
        [
            ab.LearnerPipeline(
                [("scale", StandardScaler().fit(X[i::2] if apart else X))], ab.NormalRegressor()
            ).fit(X[i::2], y[i::2])
            for i in (0, 1)
        ]
        for apart in (False, True)
    )
    np.testing.assert_allclose(ab.merge(same).coef_, same[0].fit(X, y).coef_)
    with pytest.raises(ValueError, match="steps or featurizers differ"):
        ab.merge(own)
