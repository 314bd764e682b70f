"""The estimators are at home in scikit-learn."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import arraybandits as ab
from truth import Ridge
from zoo import every_model, rows, trained


class Logit(ab.BayesianGLM):
    """No tag tells the checks to keep targets within [0, 1], so they are squeezed into it."""

    def _update(self, gaussian, extra, batch):
        squeezed = batch._replace(targets=batch.targets / (1 + abs(batch.targets)))
        return super()._update(gaussian, extra, squeezed)


ESTIMATORS = [
    Logit(),
    ab.NormalRegressor(),
    ab.NormalInverseGammaRegressor(),
    ab.BayesianGLM(link="log"),
    ab.GammaRegressor(1, 1),
    ab.DirichletClassifier({0: 1, 1: 1, 2: 1, 3: 1}),
]


INAPPLICABLE = {
    "check_all_zero_sample_weights_error": "rows of no weight leave the prior, which is an answer",
    "check_array_api_input": "models choose a backend themselves, without scikit-learn's dispatch",
}
NOT_FOR_GROUPS = {
    "check_classifiers_classes": "the classes come from alphas, not from y",
    "check_classifiers_one_label": "it predicts for unseen groups, which have the prior",
    "check_classifiers_train": "it expects classes_ to hold only the labels in y",
}


def applicable_checks(estimator):
    classifier = isinstance(estimator, ab.DirichletClassifier)
    left_out = INAPPLICABLE | (NOT_FOR_GROUPS if classifier else {})
    for _, check in estimator_checks_generator(estimator):
        if (name := check.func.__name__) not in left_out:
            yield pytest.param(estimator, check, id=f"{type(estimator).__name__}-{name}")


@pytest.mark.parametrize(
    ("estimator", "check"), [c for e in ESTIMATORS for c in applicable_checks(e)]
)
def test_estimator_checks(estimator, check):
    check(clone(estimator))


def test_pipeline(rng):
    X, y = rng.normal(5, 3, size=(40, 3)), rng.normal(size=40)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    pipeline = make_pipeline(StandardScaler(), ab.NormalRegressor()).fit(X, y)
    np.testing.assert_allclose(
        pipeline.predict(X), scaled @ Ridge.standard(3).update(scaled, y).mean
    )


def test_grid_search_finds_the_prior_that_fits(rng):
    X = rng.normal(size=(90, 3))
    search = GridSearchCV(ab.BayesianGLM(), {"alpha": [1e4, 1.0]}, cv=3).fit(X, X[:, 0] > 0)
    assert search.best_params_ == {"alpha": 1.0}


@every_model
def test_a_clone_is_unfitted_and_searchable(kind):
    model = trained(None, kind, learning_rate=0.5)
    fresh = clone(model)
    assert fresh.get_params() == model.get_params()
    assert not hasattr(fresh, "n_features_")
    search = GridSearchCV(fresh, {"dtype": ["float32", "float64"]}, cv=2).fit(*rows(40))
    assert np.isfinite(search.best_score_)
