import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize
from sklearn.datasets import load_iris, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from lightkern import FourierRidge, FourierSVC, RandomFourierFeatures

X, Y = make_moons(500, noise=0.3, random_state=0)
IRIS, SPECIES = load_iris(return_X_y=True)
WEIGHTS = np.random.default_rng(0).exponential(size=len(Y))


def svc(n_components=67, **options):
    return FourierSVC(n_components, **{"gamma": 0.7, "random_state": 0, **options})


def features(x):
    return RandomFourierFeatures(67, gamma=0.7, random_state=0).fit_transform(x)


@pytest.mark.parametrize("cost", [0.1, 1, 100])
@pytest.mark.parametrize(("weights", "class_weight"), [(None, None), (WEIGHTS, {0: 3})])
def test_hinge_equals_libsvm_on_the_same_features(cost, weights, class_weight):
    ours = svc(C=cost, tol=1e-6, class_weight=class_weight).fit(X, Y, weights)
    theirs = SVC(kernel="linear", C=cost, tol=1e-8, class_weight=class_weight).fit(features(X), Y, weights)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(features(X)), atol=5e-3)


@pytest.mark.parametrize("cost", [0.01, 100])
def test_squared_hinge_equals_a_general_optimiser(cost):
    design = np.column_stack([features(X), np.ones(len(X))]) * (2 * Y - 1)[:, None]

    def objective(parameters):
        slack, w = np.maximum(0, 1 - design @ parameters), np.r_[parameters[:-1], 0]
        return w @ w / 2 + cost * WEIGHTS @ slack**2, w - 2 * cost * (WEIGHTS * slack) @ design

    best = minimize(objective, np.zeros(68), jac=True, method="BFGS").x
    model = svc(C=cost, loss="squared_hinge", tol=1e-6).fit(X, Y, WEIGHTS)
    np.testing.assert_allclose(np.r_[model.coef_[0], model.intercept_], best, atol=1e-3)


@given(seed=st.integers(0, 999), n=st.integers(2, 40), cost=st.sampled_from([1e-6, 1e-2, 1, 1e2, 1e4]))
def test_the_objective_is_as_low_as_libsvms(seed, n, cost):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 3, (n, 2)), np.r_[-1, 1, rng.choice([-1, 1], n - 2, p=[0.3, 0.7])]
    ours, theirs = svc(C=cost, tol=1e-4).fit(x, y), SVC(kernel="linear", C=cost).fit(features(x), y)
    our_loss, their_loss = (
        np.sum(model.coef_**2) / (2 * cost)
        + np.maximum(0, 1 - y * (features(x) @ model.coef_[0] + model.intercept_)).sum()
        for model in (ours, theirs)
    )
    assert our_loss < their_loss + 1e-3 * n


def test_several_classes_score_as_in_svc():
    ours, theirs = (
        svc(tol=1e-6).fit(IRIS, SPECIES),
        SVC(kernel="linear", tol=1e-8).fit(features(IRIS), SPECIES),
    )
    np.testing.assert_allclose(
        ours.decision_function(IRIS), theirs.decision_function(features(IRIS)), atol=1e-3
    )


def test_one_against_the_rest():
    scores = svc(multi_class="ovr").fit(IRIS, SPECIES).decision_function(IRIS)
    for label in range(3):
        np.testing.assert_allclose(
            scores[:, label], svc().fit(IRIS, np.equal(SPECIES, label)).decision_function(IRIS)
        )


def test_defaults_agree_with_the_exact_kernel():
    model = FourierSVC(random_state=0).fit(X, Y)
    assert np.mean(model.predict(X) == SVC(gamma=model.gamma_).fit(X, Y).predict(X)) > 0.98


def test_a_large_cost_converges():
    assert svc(C=1e5).fit(X, Y).score(X, Y) > 0.9


@pytest.mark.parametrize("form", [np.array, list, pd.Series, pd.Categorical])
def test_text_labels(form):
    names = np.array(["setosa", "versicolor", "a virginica"])
    model = svc().fit(IRIS, form(names[SPECIES].tolist()))
    assert list(model.classes_) == sorted(names)
    assert np.mean(model.predict(IRIS) == names[SPECIES]) > 0.95


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("cost", [1, 1000])
def test_the_budget_and_the_threads_change_nothing(form, cost):
    whole = svc(C=cost, n_threads=1).fit(form(X), Y)
    for cache_size in (0, 0.05):
        np.testing.assert_array_equal(
            svc(C=cost, cache_size=cache_size, n_threads=3).fit(form(X), Y).coef_, whole.coef_
        )
    assert whole.score(form(X), Y) > 0.88


def test_balanced_classes():
    y = np.arange(500) < 50
    np.testing.assert_allclose(
        svc(class_weight="balanced", tol=1e-6).fit(X, y).coef_,
        svc(tol=1e-6).fit(X, y, np.where(y, 5, 5 / 9)).coef_,
        atol=1e-4,
    )


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_a_class_of_weight_zero_is_never_predicted(multi_class):
    model = svc(multi_class=multi_class).fit(IRIS, SPECIES, SPECIES != 1)
    assert set(model.predict(IRIS)) == {0, 2}


def test_constant_input_predicts_the_larger_class():
    assert svc().fit(np.ones((10, 2)), [0] * 3 + [1] * 7).predict([[1, 1]]) == [1]


def test_warns_when_it_has_not_converged():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        assert svc(max_iter=2).fit(X, Y).n_iter_ == 2


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"C": 0}, Y, "C must"),
        ({"C": 1e200}, Y, "lower C"),
        ({"loss": "log"}, Y, "loss"),
        ({"multi_class": "all"}, Y, "multi_class"),
        ({"cache_size": -1}, Y, "cache_size"),
        ({"class_weight": {0: -1}}, Y, "class_weight"),
        ({"class_weight": "even"}, Y, "class_weight"),
        ({}, np.zeros(500), "1 class"),
        ({}, X[:, 0], "continuous"),
        ({}, Y[:9], "500 rows, but y has 9"),
        ({}, ["a", "b", None, "a"] * 125, "missing labels"),
        ({}, pd.Series(["a", "b", None, "a"] * 125), "missing labels"),
    ],
)
def test_bad_input(options, y, message):
    with pytest.raises(ValueError, match=message):
        svc(**options).fit(X, y)


def test_scikit_learn_conventions():
    checks = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    expected = dict.fromkeys(checks, "repeating rows changes their median distance")
    check_estimator(FourierSVC(128), expected_failed_checks=expected, on_skip=None)


def test_all_three_estimators_in_a_parallel_grid_search():
    pipeline = Pipeline([("features", RandomFourierFeatures(32, random_state=0)), ("model", svc())])
    search = GridSearchCV(
        pipeline, {"model": [FourierRidge(32), svc()]}, cv=2, n_jobs=2, error_score="raise"
    ).fit(X, Y)
    assert (search.cv_results_["mean_test_score"] > [0.5, 0.85]).all()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
