"""The right results at the edges of float64, and the messages for input that has none."""

import numpy as np
import pytest

import lightkern as lk
from lightkern.integrations.pgmpy import IndependenceTest
from lightkern.kernels._conditional import cholesky

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LARGEST = np.finfo(float).max
X, Y, Z = np.random.default_rng(0).uniform(-1, 1, (3, 200))
ROWS = np.column_stack([X, Y])
HUGE_INTEGERS = [[10**400], *([row] for row in range(199))]


@pytest.mark.parametrize("unit", [1e-300, 1e300])
@pytest.mark.parametrize("exact", [False, True])
def test_units_change_no_test(unit, exact):
    for test, other_unit in ((lk.hsic_test, 1), (lk.mmd_test, unit)):
        scaled, plain = test(X * unit, Y * other_unit, exact=exact), test(X, Y, exact=exact)
        assert tuple(scaled) == pytest.approx(tuple(plain), rel=1e-6)


@pytest.mark.parametrize("unit", [1e-310, 1e300, LARGEST])
def test_units_change_no_conditional_test(unit):
    scaled = lk.conditional_independence_test(X * unit, Y * unit, Z * unit)
    assert tuple(scaled) == pytest.approx(tuple(lk.conditional_independence_test(X, Y, Z)), rel=1e-4)


def test_batches_may_lie_at_both_ends_of_float64():
    decorrelator = lk.OnlineDecorrelator()
    for value in (LARGEST, -LARGEST):
        np.testing.assert_allclose(decorrelator.update(np.full((9, 2), value)), 1)


def test_a_conditional_test_with_nothing_to_test_has_no_gamma():
    with pytest.warns(UserWarning, match="function of z"):
        result = lk.conditional_independence_test(2 * Z, Y, Z)
    assert (result.pvalue, result.gamma) == (1, None)


def test_a_factorisation_in_blocks_gives_the_same_test(monkeypatch):
    whole = lk.conditional_independence_test(X, Y, Z)
    monkeypatch.setattr(cholesky, "_WIDEST_BLOCK", 7)
    assert tuple(lk.conditional_independence_test(X, Y, Z)) == pytest.approx(tuple(whole), rel=1e-4)


def test_a_search_gets_the_same_answers_from_integers_as_from_floats():
    table = np.random.default_rng(0).integers(1000, size=(40, 7))
    tests = [IndependenceTest(values, method="rcit", n_components=4) for values in (table, table * 1.0)]
    for column in range(2, 7):
        for test in tests:
            test(1, column, [0])
        assert tests[0].p_value_ == tests[1].p_value_


def test_a_failed_refit_leaves_no_stale_features():
    features = lk.RandomFourierFeatures(8).fit(ROWS)
    with pytest.raises(ValueError, match="NaN"):
        features.fit([[np.nan]])
    with pytest.raises(ValueError, match="not fitted"):
        features.transform([[1.0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lk.hsic(np.sign(X) * LARGEST, Y), "x has a column whose typical values.*rescale"),
        (lambda: lk.hsic(X, Y * 1e-320), "y has a column whose typical values.*rescale"),
        (lambda: lk.RandomFourierFeatures().fit(ROWS * 1e-200), "too small to square"),
        (lambda: lk.RandomFourierFeatures(gamma="scale").fit(ROWS * 1e-200), "too small to square"),
        (lambda: lk.RandomFourierFeatures(kernel="laplacian").fit(ROWS * LARGEST), "too large"),
        (lambda: lk.hsic(HUGE_INTEGERS, Y), "x holds an integer too large"),
        (lambda: lk.FourierRidge().fit(HUGE_INTEGERS, Y), "X holds an integer too large"),
        (lambda: lk.FourierRidge().fit(ROWS, HUGE_INTEGERS), "y holds an integer too large"),
        (lambda: lk.linear_sum_assignment(HUGE_INTEGERS), "cost_matrix holds an integer too large"),
        (lambda: lk.linear_sum_assignment([[np.inf]], maximize=True), "to forbid a pair, use"),
        (lambda: lk.assign_table(np.ma.masked_equal([[1, 2]], 1), [[0]]), "row_loss has masked values"),
        (lambda: lk.FourierRidge().fit(ROWS, Y, 1j * X), "sample_weight must hold real numbers"),
        (lambda: lk.FourierRidge(alpha=10**400).fit(ROWS, Y), "alpha must be a finite number.* or 'auto'"),
        (lambda: lk.FourierSVC(C=LARGEST).fit(ROWS, Y > 0, 9), "lower C"),
        (lambda: lk.hsic(X, Y, exact=True, kernel="matern", gamma=LARGEST), "gamma must be .* below 1e"),
        (lambda: lk.hsic(X, Y, n_components=np.ones(2)), "n_components must be a positive integer or 'auto'"),
        (lambda: lk.hsic(np.zeros(200, [("a", float)]), Y), "structured array"),
        (lambda: lk.hsic_test(X, Y, strata=[{}] * 200), "strata must hold one number or label in each cell"),
    ],
)
def test_refusals_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("kind", [lk.HSICAccumulator, lk.MMDAccumulator])
def test_an_accumulator_says_how_to_start_it(kind):
    with pytest.raises(TypeError, match="from_sample"):
        kind()
