"""Values that differ by rounding are ties; values that differ by little are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import lightkern as lk

pytestmark = pytest.mark.filterwarnings("ignore:.*constant", "error::RuntimeWarning")


def recovered(price, quantity, dtype=float):
    """The price as total / quantity, which is off by a rounding that depends on the quantity."""
    price, quantity = np.asarray(price, dtype), quantity.astype(dtype)
    result = price * quantity / quantity
    assert (result != price).any()
    return result


@pytest.fixture
def quantity():
    return np.random.default_rng(0).integers(1, 60, 900)


@settings(max_examples=25)
@given(st.floats(1, 10), st.integers(-30, 30), st.sampled_from([0, 20, 50]), st.sampled_from([1, 9]))
def test_a_column_equals_its_float32_copy(digits, exponent, n_others, n_repeats):
    x = np.repeat(digits * 10.0**exponent * np.array([0.19, 0.07]), n_repeats * np.array([80, n_others]))
    assert lk.mmd_test(x, x.astype("f4")).pvalue > 0.9


@pytest.mark.parametrize("options", [{}, {"gamma": "multi"}, {"exact": True}, {"standardize": False}])
def test_a_copy_that_is_float64_again(options):
    x = np.repeat([0.19, 0.07], [80, 20])
    assert lk.mmd_test(x, x.astype("f4").astype("f8"), **options).pvalue > 0.9


def test_a_float32_column_among_others(quantity):
    table = pd.DataFrame({"rate": np.where(quantity < 9, 7e8 / 3, 19e8 / 3), "quantity": quantity})
    copy = table.astype({"rate": "f4"})
    assert lk.mmd_test(table, copy).pvalue > 0.9
    assert lk.MMDAccumulator.from_sample(table, copy).update(table, copy).test().pvalue > 0.9


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("share_discounted", [0, 0.003, 0.2])
def test_a_recovered_price_says_what_the_clean_one_does(quantity, dtype, share_discounted):
    price = np.where(np.random.default_rng(1).random(900) < share_discounted, 0.07, 0.19)
    table = pd.DataFrame({"price": recovered(price, quantity, dtype), "quantity": quantity})
    expected = lk.hsic_test(price, quantity).pvalue
    assert lk.hsic_test(table.price, quantity).pvalue == pytest.approx(expected, rel=0.05)
    assert lk.hsic_matrix(table).pvalue.iloc[0, 1] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("gamma", ["median", "scale"])
@pytest.mark.parametrize("n_discounted", [0, 1, 20])
def test_the_bandwidth_of_estimators(quantity, form, gamma, n_discounted):
    price = np.where(np.arange(900) < n_discounted, 0.07, 0.19)
    for dtype in (np.float64, np.float32):
        clean, noisy = (
            lk.RandomFourierFeatures(gamma=gamma, random_state=0).fit(form(values[:, None])).gamma_
            for values in (price, recovered(price, quantity, dtype))
        )
        assert noisy == pytest.approx(clean, rel=1e-4)


def test_decorrelation(quantity):
    price = np.where(quantity < 9, 0.07, 0.19)
    clean, noisy = (
        lk.decorrelation_weights(np.column_stack([values, quantity]))
        for values in (price, recovered(price, quantity))
    )
    np.testing.assert_allclose(noisy, clean, atol=0.1)


@pytest.mark.parametrize(
    ("offset", "step", "dtype"),
    [
        (1_700_000_000, 1, float),  # seconds, of which the first is a float32 value
        (1_700_000_000, 1e-3, float),
        (20_240_100, 1, int),
        (10_000_000, 1, np.float32),
        (1e6, 0.125, float),
        (0.5, 1e-9, float),
        (0, 1e-300, float),
    ],
)
@pytest.mark.parametrize("n_values", [2, 40])
def test_small_differences_that_are_real(offset, step, dtype, n_values):
    steps, noise = np.arange(200) % n_values, np.random.default_rng(0).normal(size=200)
    y = steps / n_values + noise
    assert lk.hsic((offset + step * steps).astype(dtype), y) == pytest.approx(lk.hsic(steps, y), rel=1e-2)
