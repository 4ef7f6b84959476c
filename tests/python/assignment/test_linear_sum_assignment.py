import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import linear_sum_assignment as scipy_assignment
from scipy.spatial.distance import cdist

import lightkern as lk

INF = np.inf


def assert_as_scipy(costs, maximize=False):
    try:
        expected = scipy_assignment(costs, maximize)
    except ValueError:
        with pytest.raises(ValueError, match="infeasible"):
            lk.linear_sum_assignment(costs, maximize)
        return
    rows, columns = lk.linear_sum_assignment(costs, maximize)
    assert rows.dtype == columns.dtype == expected[0].dtype
    assert len(set(columns)) == len(rows) == min(costs.shape)
    assert (np.diff(rows) > 0).all()
    exact = costs.astype(float)
    assert exact[rows, columns].sum() == pytest.approx(exact[expected].sum(), rel=1e-13, abs=0)


def few_good_columns(rng, shape):
    return np.where(rng.random(shape[1]) < 0.1, 0, 1e18) + rng.random(shape)


COSTS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "geometric": lambda rng, shape: cdist(rng.random((shape[0], 2)), rng.random((shape[1], 2))),
    "product": lambda rng, shape: np.outer(rng.permutation(shape[0]), np.arange(shape[1])),
    "tiny": lambda rng, shape: 1e-10 * rng.random(shape),
    "near 1e15": lambda rng, shape: 1e15 + rng.integers(0, 1000, shape),
    "equal": lambda rng, shape: np.full(shape, 7.0),
    "negative": lambda rng, shape: -rng.random(shape),
    "tied": lambda rng, shape: rng.integers(0, 3, shape),
    "boolean": lambda rng, shape: rng.random(shape) < 0.9,
    "float32": lambda rng, shape: rng.random(shape, np.float32),
    "strided": lambda rng, shape: np.asfortranarray(rng.random(shape))[::-1],
    "big M": lambda rng, shape: np.where(rng.random(shape) < 0.7, 1e18, rng.random(shape)),
    "few good columns": few_good_columns,
}


@pytest.mark.parametrize("kind", COSTS)
@pytest.mark.parametrize(
    "shape", [(0, 0), (0, 3), (3, 0), (1, 1), (10, 20), (20, 10), (137, 701), (520, 520)]
)
def test_cost_equals_scipys(kind, shape):
    costs = COSTS[kind](np.random.default_rng(0), shape)
    untouched = costs.copy()
    assert_as_scipy(costs)
    assert_as_scipy(costs, maximize=True)
    np.testing.assert_array_equal(costs, untouched)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=7),
        elements=st.sampled_from([-2, 0, 0.5, 3, INF]),
    )
)
def test_ties_and_forbidden_pairs_as_scipy(costs):
    assert_as_scipy(costs)
    assert_as_scipy(-costs, maximize=True)


@pytest.mark.parametrize("allowed", [0.005, 0.03, 0.5])
def test_large_matrices_with_forbidden_pairs(allowed):
    rng = np.random.default_rng(1)
    assert_as_scipy(np.where(rng.random((600, 600)) < allowed, COSTS["geometric"](rng, (600, 600)), INF))


def test_forbidden_pairs_are_avoided():
    costs = np.array([[INF, 11, 8], [8, INF, 7]])
    assert costs[lk.linear_sum_assignment(costs)].sum() == 16


@pytest.mark.parametrize("big", [1e6, 1e18, 1.7e308])
def test_large_costs_do_not_drown_small_ones(big):
    _, columns = lk.linear_sum_assignment([[0.1, 0.2, big], [0.1, 0.4, big], [big, big, big]])
    assert columns.tolist() == [1, 0, 2]


def test_costs_whose_differences_overflow():
    assert lk.linear_sum_assignment([[-1.7e308, 1.7e308], [-1.7e308, 1e308]])[1].tolist() == [0, 1]


def test_equal_costs_give_the_identity_as_in_scipy():
    assert lk.linear_sum_assignment(np.ones((500, 500)))[1].tolist() == list(range(500))


@pytest.mark.parametrize(
    ("costs", "maximize", "error", "message"),
    [
        ([[1, INF], [2, INF]], False, ValueError, "infeasible"),
        ([[INF, INF], [1, 2]], False, ValueError, "infeasible"),
        ([[1, np.nan], [2, 3]], False, ValueError, "invalid numeric entries"),
        ([[1, -INF], [2, 3]], False, ValueError, "invalid numeric entries"),
        ([[1, INF], [2, 3]], True, ValueError, "invalid numeric entries"),
        ([1, 2], False, ValueError, "expected a matrix"),
        (np.array([[1j]]), False, TypeError, "Cannot cast"),
        (np.array([["1"]]), False, TypeError, "Cannot cast"),
    ],
)
def test_errors_are_scipys(costs, maximize, error, message):
    for solve in (scipy_assignment, lk.linear_sum_assignment):
        with pytest.raises(error, match=message):
            solve(costs, maximize)


@pytest.mark.parametrize("dtype", [">f8", "f2", "u1", "i8"])
def test_any_layout_of_a_small_matrix(dtype):
    costs = np.random.default_rng(2).integers(0, 99, (6, 9)).astype(dtype)
    misaligned = np.frombuffer(b"\0" + costs.tobytes(), dtype, offset=1).reshape(costs.shape)
    for layout in (costs, costs.T, costs[::-2, 1::2], misaligned):
        assert_as_scipy(layout)
        assert_as_scipy(layout, maximize=True)


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 2), (200, 5, 7), (200, 7, 5), (3, 70, 530)])
def test_a_stack_is_matched_as_scipy_matches_each_matrix(shape, maximize):
    stack = np.random.default_rng(3).random(shape, np.float32)
    expected = [scipy_assignment(costs, maximize) for costs in stack]
    np.testing.assert_equal(lk.linear_sum_assignment_batch(stack, maximize, n_threads=3), expected)


def test_a_list_of_any_shapes_gives_what_single_calls_give():
    rng = np.random.default_rng(4)
    matrices = [make(rng, tuple(rng.integers(0, 50, 2))) for make in COSTS.values() for _ in range(5)]
    expected = [lk.linear_sum_assignment(costs) for costs in matrices]
    np.testing.assert_equal(lk.linear_sum_assignment_batch(iter(matrices)), expected)


@pytest.mark.parametrize(
    ("costs", "error", "message"),
    [
        ([[[1]], [[INF]]], ValueError, r"costs\[1\]: cost matrix is infeasible"),
        (np.array([[[1]], [[2]], [[np.nan]]]), ValueError, r"costs\[2\]: matrix contains invalid"),
        ([[[1]], [1, 2]], ValueError, r"costs\[1\] must be a matrix"),
        ([np.array([[1j]])], TypeError, r"Cannot cast costs\[0\]"),
        (np.ones((3, 3)), ValueError, "3-D array or a list"),
        (3, TypeError, "3-D array or a list"),
    ],
)
def test_a_batchs_error_names_its_matrix(costs, error, message):
    with pytest.raises(error, match=message):
        lk.linear_sum_assignment_batch(costs)
