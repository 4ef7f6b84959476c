"""Scores for classes and for quantities."""

import numpy as np
import pandas as pd
import pytest

import lightkern as lk

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    digit = rng.integers(10, size=400)
    return rng.normal(size=(400, 3)) + np.column_stack([digit % 2, digit / 9, 0 * digit]), digit


def test_the_numbering_of_classes_does_not_matter(data):
    X, digit = data
    expected = lk.hsic_scores(X, np.array(list("abcdefghij"))[digit])
    for names in (np.arange(10), np.array([3, 9, 0, 1, 7, 40, 2, 8, 5, 6]), np.arange(10) / 2):
        np.testing.assert_array_equal(lk.hsic_classif(X, names[digit]), expected)
    assert expected[0].argsort().tolist() == [2, 1, 0]


@pytest.mark.parametrize("form", [np.asarray, np.float32, list, lambda digit: np.arange(400) % 50])
def test_numbered_classes_get_a_warning_unless_they_are_declared_a_quantity(data, form):
    X, digit = data
    with pytest.warns(UserWarning, match="hsic_classif"):
        found = lk.hsic_scores(X, form(digit))
    np.testing.assert_array_equal(lk.hsic_regression(X, form(digit)), found)


def test_two_classes_and_quantities_get_none(data):
    X, digit = data
    for y in (digit % 2, digit > 4, digit / 3, np.round(100 * X[:, 0])):
        lk.hsic_scores(X, y)


def test_the_wrong_kind_of_target_is_named(data):
    X, digit = data
    with pytest.raises(ValueError, match="use hsic_classif"):
        lk.hsic_regression(X, digit.astype(str))
    with pytest.warns(UserWarning, match="use hsic_regression"):
        lk.hsic_classif(X[:30], X[:30, 0])
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        lk.hsic_classif(pd.DataFrame(X), pd.Series(digit)[::-1])
    gaps = np.where(np.arange(400) == 7, np.nan, digit)
    with pytest.raises(ValueError, match="row 7"):
        lk.hsic_classif(X, gaps)
    expected = lk.hsic_classif(np.delete(X, 7, axis=0), np.delete(digit, 7))[0]
    assert lk.hsic_classif(X, gaps, nan_policy="omit")[0] == pytest.approx(expected, rel=0.02)
