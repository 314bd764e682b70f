"""Arms that share a learner, featurizers, and pipelines."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy import special
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import arraybandits as ab
from truth import Ridge
from zoo import belief, every_model, linear_models, make, rows


def shared(learner, tokens=(1, 2, 3), policy=None, featurizer=None, **options):
    arms, policy = [ab.Arm(token) for token in tokens], policy or ab.ThompsonSampling()
    featurizer = featurizer or ab.ArmColumnFeaturizer()
    return ab.LipschitzContextualAgent(arms, policy, featurizer, learner, random_seed=0, **options)


@every_model
def test_one_update_with_each_rows_own_arm(on, kind):
    agent, (X, y) = shared(make(on, kind)), rows(20, width=7)
    tokens = agent.pull(on(X))
    agent.update(on(X), on(y))
    expected = make(on, kind).fit(on(np.column_stack([X, tokens])), on(y))
    np.testing.assert_allclose(belief(on, agent.learner), belief(on, expected), atol=1e-11)


@linear_models
def test_draws_are_joint_over_arms_and_independent_over_contexts(on, kind):
    # The reward is monotone in the token, so one draw of the weights never favours the middle.
    agent, X = shared(make(on, kind)), on(np.full((2000, 1), 0.5))
    counts = np.bincount(agent.pull(X), minlength=4)[1:]
    assert counts[1] == 0
    assert abs(counts[0] - 1000) < 100
    on.close(agent.action_probabilities(X[:1, :]), [[0.5, 0, 0.5]], 0, 0.05)


def test_thompson_matches_the_posterior_of_the_difference(on, rng):
    X, y = rng.normal(size=(6, 3)), rng.normal(size=6)
    agent = shared(make(on, "normal").fit(on(X), on(y)), (0, 1))
    truth = Ridge.standard(3).update(X, y)
    expected = special.ndtr(truth.mean[2] / truth.covariance[2, 2] ** 0.5)
    assert np.mean(agent.pull(on(rng.normal(size=(5000, 2))))) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("kind", ["normal", "gamma"])
def test_arms_of_a_contextual_agent_may_share_a_learner(on, kind):
    learner = make(on, kind)
    arms = [ab.Arm("base", learner=learner), ab.Arm("more", lambda d: d + 1e-6, learner)]
    assert set(ab.ContextualAgent(arms, ab.ThompsonSampling()).pull(on([[1]] * 50))) == {"more"}


def test_a_grouped_learner_keyed_by_arm(on):
    def by_arm(X, tokens):
        return on(np.repeat(tokens, X.shape[0])[:, None])

    agent = shared(make(on, "dirichlet"), (5, 6), featurizer=ab.FunctionArmFeaturizer(by_arm))
    assert np.mean(agent.pull(on(np.ones((2000, 1))))) == pytest.approx(5.5, abs=0.05)
    agent.update(on([[1]] * 60), on([0, 1] * 30), arms=on.array([5, 6] * 30))
    assert set(agent.pull(on([[1]] * 9))) == {6}


@pytest.mark.parametrize("policy", [ab.ThompsonSampling(), ab.UpperConfidenceBound(samples=9)])
def test_a_batch_reward_function_sees_arms_contexts_and_draws(on, policy):
    def closest(draws, tokens, X):
        return draws * 0 - abs(on(tokens)[:, None, None] - X[None, :, :1])

    agent = shared(make(on, "normal"), policy=policy, batch_reward_function=closest)
    assert agent.pull(on([[3], [1], [2.2], [9]])) == [3, 1, 2, 3]


def test_a_new_arm_shares_what_has_been_learned(on):
    agent = shared(make(on, "normal"), policy=ab.EpsilonGreedy(0))
    agent.update(on([[0], [0]]), on([1, 3]), arms=[1, 3])
    agent.add_arm(ab.Arm(9))
    assert agent.pull(on([[0]]), top_k=4) == [[9, 3, 2, 1]]
    precision = on.host(agent.learner.cov_inv_)
    agent.decay(on([[0], [0]]), decay_rate=0.5)
    on.close(agent.learner.cov_inv_, precision / 4)


def test_featurizers_put_the_first_arms_rows_first(on):
    X, expected = [[1, 2], [3, 4]], [[1, 2, 7], [3, 4, 7], [1, 2, 2049], [3, 4, 2049]]
    for table in (
        on.array(X, np.float32),
        X,
        pd.DataFrame(X),
        pl.DataFrame(X, orient="row"),
        sp.coo_array(X),
    ):
        on.close(ab.ArmColumnFeaturizer().transform(table, action_tokens=[7, 2049]), expected)
    cube = on(np.reshape(expected, (2, 2, 3)).transpose(1, 2, 0))
    featurizer = ab.FunctionArmFeaturizer(lambda X, tokens: cube)
    on.close(featurizer.transform(X, action_tokens=[7, 2049]), expected)
    with pytest.raises(ValueError, match=r"must return shape \(2, features, 1\)"):
        featurizer.transform(X, action_tokens=[7])


@pytest.mark.parametrize("tokens", [["01", "1"], [2**53, 2**53 + 1], [1, "a"]])
def test_tokens_in_a_column_stay_exact(tokens):
    assert ab.ArmColumnFeaturizer().transform(np.array([[0.5]]), action_tokens=tokens).tolist() == [
        [0.5, token] for token in tokens
    ]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_through_an_encoder(on, frame):
    known = frame({"age": [1.0, 2.0], "ad": ["red", "blue"]})
    encoder = OneHotEncoder()
    learner = ab.LearnerPipeline([("encode", encoder.fit(known))], make(on, "logit").to(on([0])))
    agent = shared(learner, ["red", "blue"], featurizer=ab.ArmColumnFeaturizer("ad"))
    X = frame({"age": [1.0] * 100})
    agent.update(X, [token == "blue" for token in agent.pull(X)])
    assert pickle.loads(pickle.dumps(agent)).pull(X).count("blue") > 95
    assert tuple(learner.coef_.shape) == (4,)


@pytest.mark.only("sparse")
def test_sparse_contexts(on):
    agent, (X, y) = shared(make(on, "logit")), rows(20, width=7)
    contexts = on.sparse(sp.csr_array(X))
    assert on.owns(agent.pull_indices(contexts))
    tokens = agent.pull(contexts)
    agent.update(contexts, on(y))
    on.close(agent.learner.coef_, make(None, "logit").fit(np.column_stack([X, tokens]), y).coef_)


def test_a_learner_pipeline_is_its_learner_on_transformed_rows(on):
    (X, y), double = rows(9), FunctionTransformer(lambda X: X * 2)
    pipeline = ab.LearnerPipeline([("double", double)], make(on, "normal"))
    assert pipeline.partial_fit(on(X), on(y)) is pipeline
    pipeline.random_state = 0
    plain = make(on, "normal", random_state=0).fit(on(2 * X), on(y))
    on.close(pipeline.sample(X=on(X), size=2), on.host(plain.sample(on(2 * X), 2)))
    assert pipeline.named_steps == {"double": double}


def test_an_agent_pipeline_is_its_agent_on_transformed_contexts():
    def agent():
        arms = [ab.Arm(token, learner=ab.NormalRegressor()) for token in "ab"]
        return ab.ContextualAgent(arms, ab.ThompsonSampling(), 0)

    (X, y), plain = rows(30), agent()
    scaler = StandardScaler().fit(X)
    pipeline = pickle.loads(pickle.dumps(ab.AgentPipeline([("scale", scaler)], agent())))
    assert pipeline.pull(X) == plain.pull(scaler.transform(X))
    pipeline.select_for_update("a").update(X, y)
    plain.select_for_update("a").update(scaler.transform(X), y)
    np.testing.assert_array_equal(pipeline.arm("a").learner.coef_, plain.arm("a").learner.coef_)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda columns: [{"x": 1}] * 3])
def test_an_update_sees_the_rows_that_the_pull_saw(frame):
    class Text:
        def transform(self, rows):
            prices = [row["price"] for row in rows] if isinstance(rows, list) else rows["price"]
            return FeatureHasher(64, input_type="string").transform([[str(p)] for p in prices])

    learner = ab.LearnerPipeline([("hash", Text())], ab.NormalRegressor())
    agent = shared(learner, (5, 7.5, 10), ab.EpsilonGreedy(0), ab.ArmColumnFeaturizer("price"))
    X = frame({"x": [1, 1, 1]})
    for token, reward in ((5, 0), (7.5, 1), (10, 9)):
        agent.update(X, [reward] * 3, arms=[token] * 3)
    assert agent.pull(X) == [10] * 3


@pytest.mark.parametrize("n_arms", [1, 3])
def test_a_featurizer_may_encode_arms_by_position(on, n_arms):
    def one_hot(X, tokens):
        return on(np.eye(len(tokens), 4).repeat(X.shape[0], axis=0))

    tokens, featurizer = "abc"[-n_arms:], ab.FunctionArmFeaturizer(one_hot)
    agent = shared(make(on, "normal"), tokens, ab.EpsilonGreedy(0), featurizer)
    agent.update(on([[1]]), on([5]), arms=["c"])
    assert agent.pull(on([[1]])) == ["c"]


@pytest.mark.only("dense")
def test_arms_behind_one_transformer_transform_once(on):
    calls = []
    step = FunctionTransformer(lambda X: calls.append(X) or X)
    arms = [
        ab.Arm(i, learner=ab.LearnerPipeline([("step", step)], make(on, "nig"))) for i in range(9)
    ]
    ab.ContextualAgent(arms, ab.ThompsonSampling()).pull(on(rows(2)[0]))
    assert len(calls) == 1
    arms[0].learner.learning_rate = 0.5
    assert arms[0].learner.learner.learning_rate == 0.5
