import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.utils.estimator_checks import check_estimator

from lightkern import FourierRidge, FourierSVC, RandomFourierFeatures
from lightkern.kernels._learners.ridge import fit_from_sums, start_sums

X, Y = make_friedman1(2500, 5, noise=1, random_state=0)
WEIGHTS = np.random.default_rng(0).exponential(size=len(Y))


def ridge(n_components=101, **options):
    return FourierRidge(n_components, **{"alpha": 0.1, "gamma": 1.0, "random_state": 0, **options})


def features(x, n_components=101):
    return RandomFourierFeatures(n_components, gamma=1.0, random_state=0).fit_transform(x)


@pytest.mark.parametrize("y", [Y, Y[:, None], np.column_stack([Y, -Y + X[:, 0], X])])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_equals_ridge_on_the_same_features(y, weights):
    ours, theirs = ridge().fit(X, y, weights), Ridge(0.1).fit(features(X), y, weights)
    np.testing.assert_allclose(ours.coef_.ravel(), theirs.coef_.ravel(), atol=1e-8)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8)
    assert ours.predict(X).shape == y.shape
    np.testing.assert_allclose(ours.predict(X).ravel(), theirs.predict(features(X)).ravel(), atol=1e-8)


def test_approaches_exact_kernel_ridge():
    x, y = X[:300], Y[:300]
    exact = KernelRidge(alpha=0.1, kernel="rbf", gamma=1.0).fit(x, y - y.mean()).predict(X) + y.mean()
    assert np.std(ridge(1500).fit(x, y).predict(X) - exact) < 0.06 * Y.std()


@pytest.mark.parametrize("alpha", [1.0, 0, "auto"])
def test_a_constant_target_is_predicted_everywhere(alpha):
    model = FourierRidge(64, alpha=alpha).fit(np.arange(5)[:, None], np.full(5, 1000))
    assert model.predict([[2], [100]]) == pytest.approx([1000, 1000], abs=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("alpha", [0, "auto"])
@pytest.mark.parametrize("n_rows", [1, 50])
def test_constant_input_predicts_the_mean(dtype, alpha, n_rows):
    model = ridge(alpha=alpha).fit(np.full((n_rows, 2), 0.3, dtype), Y[:n_rows], WEIGHTS[:n_rows])
    assert model.predict([[0.3, 0.3], [5, 1]]) == pytest.approx(
        np.average(Y[:n_rows], weights=WEIGHTS[:n_rows]), rel=1e-5
    )


def test_no_penalty_interpolates():
    np.testing.assert_allclose(ridge(alpha=0).fit(X[:20], Y[:20]).predict(X[:20]), Y[:20], atol=1e-7)


@pytest.mark.parametrize("alpha", [0.1, "auto"])
def test_partial_fit_equals_one_fit(alpha):
    model = ridge(alpha=alpha)
    for rows in (slice(0, 60), slice(60, 99), slice(99, 100)):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], Y[rows])))
        model.predict(X[:1])
    np.testing.assert_allclose(
        model.predict(X), ridge(alpha=alpha).fit(X[:100], Y[:100]).predict(X), atol=1e-7
    )


@given(cuts=st.lists(st.integers(0, 60), max_size=4).map(sorted), seed=st.integers(0, 9))
def test_sums_merge_in_any_split(cuts, seed):
    weights = np.random.default_rng(seed).integers(0, 3, 60)
    model = ridge(9)
    template = start_sums(model, X[:5], Y[:5])
    total = template.empty_like()
    for rows in reversed(np.split(np.arange(60), cuts)):
        part = template.empty_like().update(X[rows], Y[rows], weights[rows])
        total.merge(pickle.loads(pickle.dumps(part)))
    repeated = ridge(9).fit(X[:60].repeat(weights, axis=0), Y[:60].repeat(weights))
    np.testing.assert_allclose(fit_from_sums(model, total).coef_, repeated.coef_, atol=1e-9)


def test_sums_of_other_features_do_not_merge():
    with pytest.raises(ValueError, match="different features"):
        start_sums(ridge(), X, Y).merge(start_sums(ridge(random_state=1), X, Y))


def test_a_refused_batch_leaves_the_model_as_it_was():
    frame = pd.DataFrame(X[:50], columns=list("abcde"))
    model = ridge().fit(frame, Y[:50])
    before = model.predict(frame)
    for x, y, message in [
        (frame.assign(c=np.nan), Y[:50], "NaN, first in row 0"),
        (frame[list("edcba")], Y[:50], "same order"),
        (frame, X[:50], "5 targets"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(x, y)
    np.testing.assert_array_equal(model.predict(frame), before)


def test_alpha_from_a_list_agrees_with_leave_one_out():
    alphas = [1e-6, 1e-2, 1e2]
    y = Y + 3 * np.random.default_rng(0).normal(size=len(Y))
    model = ridge(alpha=alphas).fit(X, y)
    assert model.alpha_ == RidgeCV(alphas).fit(features(X), y).alpha_ == 1e-2
    np.testing.assert_allclose(model.coef_, ridge(alpha=model.alpha_).fit(X, y).coef_, atol=1e-7)


def test_auto_alpha_smooths_noise_away_and_keeps_signal():
    noise = np.random.default_rng(0).normal(size=80)
    assert ridge(alpha="auto").fit(X[:80], noise).predict(X).std() < 0.2
    assert FourierRidge(256, random_state=0).fit(X[:1000], Y[:1000]).score(X[1000:], Y[1000:]) > 0.93


def skewed_table(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=(1400, 4)) * [1, 2, 0.1, 4]
    return x, np.log(x[:, :2]).sum(axis=1) + 0.3 * np.sqrt(x[:, 3]) * rng.normal(size=1400)


def test_auto_alpha_stays_tame_at_outlying_rows_and_an_old_pickle_keeps_its_rule():
    def worst_score(model):
        return min(
            model.fit(x[:400], y[:400]).score(x[400:], y[400:]) for x, y in map(skewed_table, range(6))
        )

    new, old = FourierRidge(256, random_state=0), FourierRidge.__new__(FourierRidge)
    old.__setstate__(new.get_params())
    assert worst_score(pickle.loads(pickle.dumps(new))) > 0.3
    assert worst_score(pickle.loads(pickle.dumps(old))) < -1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_auto_gamma_finds_fine_detail_and_leaves_a_plane_smooth(form):
    x, noise = form(X[:900, :2]), 0.1 * np.random.default_rng(0).normal(size=900)
    ripples = np.sin(25 * X[:900, 0]) + noise
    auto, median = (
        ridge(200, alpha="auto", gamma=word).fit(x[:600], ripples[:600]) for word in ("auto", "median")
    )
    assert auto.score(x[600:], ripples[600:]) > 0.9 > median.score(x[600:], ripples[600:])
    assert auto.fit(x, X[:900, 0] + noise).gamma_ < median.gamma_


def test_std_is_that_of_a_gaussian_process_on_the_same_features():
    new = np.vstack([X[100:110], 5 * X[110:120]])
    kernel = ConstantKernel(1e6, "fixed") + DotProduct(0, "fixed") + WhiteKernel(0.1, "fixed")
    process = GaussianProcessRegressor(kernel).fit(features(X[:80]), Y[:80])
    std = ridge().fit(X[:80], np.c_[Y, 3 * Y][:80]).predict(new, return_std=True)[1]
    ratios = std / process.predict(features(new), return_std=True)[1][:, None]
    np.testing.assert_allclose(ratios, np.broadcast_to([1, 3], (20, 2)) * ratios[0, 0], rtol=1e-4)


@pytest.mark.parametrize("weight", [1, 1000])
def test_intervals_cover(weight):
    model = ridge(256, alpha="auto").fit(X[:500], Y[:500], weight)
    mean, std = model.predict(X[500:], return_std=True)
    assert 0.87 < np.mean(np.abs(Y[500:] - mean) < 1.645 * std) < 0.93


@pytest.mark.parametrize("learner", [FourierRidge, FourierSVC])
def test_a_column_that_drowns_the_others_is_named(learner):
    frame, y = pd.DataFrame(X[:200], columns=list("abcde")), Y[:200] > 14
    with pytest.warns(UserWarning, match="column 'c' of X .* scale"):
        learner(16).fit(frame.assign(c=1000 * frame.c), y)
    with pytest.warns(UserWarning, match="column 0 of X"):
        learner(16).fit(sparse.csr_array(X[:200] * [1000, 1, 1, 1, 1]), y)
    with warnings.catch_warnings(action="error"):
        learner(16).fit(frame.assign(c=np.r_[1e6, frame.c[1:]]), y)
        learner(16).fit(frame[["a"]].assign(b=0.1), y)


@pytest.mark.parametrize("form", [lambda x: x.astype(np.float32), sparse.csr_array, np.asfortranarray])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-60), (0, 1e60)])
def test_forms_offsets_and_units(form, offset, unit):
    predictions = (ridge().fit(form(X), Y * unit + offset).predict(form(X)) - offset) / unit
    np.testing.assert_allclose(predictions, ridge().fit(X, Y).predict(X), atol=2e-3)


def test_the_thread_count_changes_nothing():
    one, three = (ridge(n_threads=n).fit(X.astype(np.float32), Y) for n in (1, 3))
    np.testing.assert_array_equal(one.coef_, three.coef_)


def test_rows_of_weight_zero_take_no_part():
    x, y = np.vstack([X[:50], 100 * X[50:150]]), np.r_[Y[:50], np.full(100, 1e30)]
    padded = ridge(gamma="median").fit(x, y, np.arange(150) < 50)
    np.testing.assert_allclose(
        padded.predict(X), ridge(gamma="median").fit(X[:50], Y[:50]).predict(X), atol=1e-8
    )


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"alpha": -1}, (Y,), "alpha"),
        ({"alpha": []}, (Y,), "empty"),
        ({"alpha": [1, np.nan]}, (Y,), "alpha"),
        ({"alpha": "best"}, (Y,), "alpha"),
        ({}, (Y[:9],), "2,500 rows, but y has 9"),
        ({}, (np.where(np.arange(2500) == 4, np.nan, Y),), "y contains NaN, first in row 4"),
        ({}, (Y * 1e200,), "rescale"),
        ({}, (Y, -WEIGHTS), "negative"),
        ({}, (Y, 0 * WEIGHTS), "zero"),
    ],
)
def test_bad_input(options, arguments, message):
    model = ridge(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X, *arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_scikit_learn_conventions():
    reason = "repeating rows changes their median distance, and their count in cross-validation"
    checks = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    check_estimator(FourierRidge(128), expected_failed_checks=dict.fromkeys(checks, reason), on_skip=None)
