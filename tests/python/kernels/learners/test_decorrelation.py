import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.linear_model import LinearRegression

from lightkern import OnlineDecorrelator, decorrelation_weights
from lightkern.kernels._learners.decorrelation_solver import (
    DecorrelationOptions,
    Problem,
    draw_column_frequencies,
)


def correlated(n_rows, correlation, n_columns=2, seed=0):
    x = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    x[:, 1] = correlation * x[:, 0] + np.sqrt(1 - correlation**2) * x[:, 1]
    return x


def weighted_correlation(a, b, weights):
    covariance = np.cov(a, b, aweights=weights)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def effective_share(weights):
    return weights.mean() ** 2 / np.mean(weights**2)


@pytest.mark.parametrize("n_rows", [200, 2000])
@pytest.mark.parametrize("seed", range(3))
def test_correlation_falls_and_most_rows_still_count(n_rows, seed):
    x = correlated(n_rows, 0.6, seed=seed)
    weights = decorrelation_weights(x, random_state=seed)
    assert abs(weighted_correlation(*x.T, weights)) < 0.2
    assert effective_share(weights) > 0.5
    assert weights.min() > 0
    assert weights.mean() == pytest.approx(1)


@pytest.mark.parametrize("n_columns", [2, 8])
def test_independent_columns_get_near_uniform_weights(n_columns):
    assert effective_share(decorrelation_weights(correlated(1000, 0, n_columns))) > 0.95


def test_nonlinear_dependence_falls_too():
    x = correlated(2000, 0)
    x[:, 1] += 0.6 * x[:, 0] ** 2
    before, after = (
        weighted_correlation(x[:, 0] ** 2, x[:, 1], w)
        for w in (None, decorrelation_weights(x, n_components=8))
    )
    assert abs(after) < before / 2


@pytest.mark.parametrize("share", [0.3, 0.8])
def test_the_effective_sample_size_keeps_to_its_floor(share):
    x = correlated(500, 0.99)
    assert effective_share(decorrelation_weights(x, min_effective_share=share)) == pytest.approx(
        share, rel=0.01
    )


def test_units_constant_columns_and_a_wild_value():
    x = correlated(500, 0.6)
    np.testing.assert_allclose(
        decorrelation_weights(x * [1e-9, 1e4] + [0, 1e9]), decorrelation_weights(x), atol=1e-3
    )
    awkward = np.column_stack([x, np.full(500, 7.0)])
    awkward[0, 0] = 1e300
    assert abs(weighted_correlation(*x[1:].T, decorrelation_weights(awkward)[1:])) < 0.2
    np.testing.assert_array_equal(decorrelation_weights(x[:, :1]), 1)


def test_binary_columns():
    x = correlated(1000, 0.8) > 0.8
    assert abs(weighted_correlation(*x.T, decorrelation_weights(x))) < 0.15


def test_the_thread_count_changes_nothing():
    x = correlated(700, 0.6, 3)
    np.testing.assert_array_equal(
        decorrelation_weights(x, n_threads=1), decorrelation_weights(x, n_threads=3)
    )


@pytest.mark.parametrize("n_earlier", [0, 50])
def test_the_objectives_gradient_matches_finite_differences(n_earlier):
    rng = np.random.default_rng(0)
    shared = (
        draw_column_frequencies(3, 4, rng),
        np.zeros(3),
        np.ones(3),
        DecorrelationOptions(4, 0.01, 0.8, 1, 1),
    )
    history = Problem(correlated(50, 0.9, 3, seed=1), *shared).history(np.ones(50), n_earlier)
    problem = Problem(correlated(30, 0.8, 3), *shared, history)
    roots = rng.normal(size=30)
    numeric = [
        (problem.objective(roots + step)[0] - problem.objective(roots - step)[0]) / 2e-6
        for step in 1e-6 * np.eye(30)
    ]
    np.testing.assert_allclose(problem.objective(roots)[1], numeric, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("batch_size", [16, 100])
def test_online_weights_decorrelate_the_stream(batch_size):
    x = correlated(1600, 0.6, 3)
    decorrelator = OnlineDecorrelator()
    weights = np.concatenate([decorrelator.update(batch) for batch in np.split(x, 1600 // batch_size)])
    assert abs(weighted_correlation(x[:, 0], x[:, 1], weights)) < 0.2
    assert effective_share(weights) > 0.5


def test_online_memory_matters_and_survives_pickling():
    x = correlated(300, 0.6)
    decorrelator = OnlineDecorrelator()
    decorrelator.update(x[:290])
    copy = pickle.loads(pickle.dumps(decorrelator))
    weights = decorrelator.update(x[290:])
    np.testing.assert_array_equal(copy.update(x[290:]), weights)
    assert np.abs(weights - OnlineDecorrelator().update(x[290:])).max() > 0.1


@given(
    arrays(np.float64, st.tuples(st.integers(2, 12), st.integers(1, 3)), elements=st.floats(-1e300, 1e300))
)
def test_any_finite_rows_get_positive_weights_with_mean_one(x):
    decorrelator = OnlineDecorrelator()
    for weights in (decorrelation_weights(x), decorrelator.update(x[:1]), decorrelator.update(x[1:])):
        assert weights.min() > 0
        assert weights.mean() == pytest.approx(1)
        assert effective_share(weights) >= 0.3 - 1e-9


def test_a_linear_model_survives_a_flipped_correlation():
    def environment(correlation, seed):
        x = correlated(1500, 0, seed=seed)
        effect = np.tanh(3 * x[:, 0])
        x[:, 1] = correlation * effect + 0.6 * x[:, 1]
        return x, effect

    train, test = environment(0.9, 0), environment(-0.9, 1)
    plain, stable = (
        1 - LinearRegression().fit(*train, w).score(*test) for w in (None, decorrelation_weights(train[0]))
    )
    assert stable < 0.7 * plain


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([[1, 2], [np.nan, 1]], {}, "NaN, first in row 1"),
        ([1, 2, 3], {}, "2D"),
        (np.zeros((0, 2)), {}, "0 sample"),
        (np.eye(2), {"n_components": 5}, "even"),
        (np.eye(2), {"penalty": -1}, "penalty"),
        (np.eye(2), {"min_effective_share": 1}, "min_effective_share"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        decorrelation_weights(x, **options)
    with pytest.raises(ValueError, match=message):
        OnlineDecorrelator(**options).update(x)


def test_a_batch_of_another_width():
    decorrelator = OnlineDecorrelator()
    decorrelator.update(np.eye(3))
    with pytest.raises(ValueError, match="2 columns, but earlier batches had 3"):
        decorrelator.update(np.eye(2))
