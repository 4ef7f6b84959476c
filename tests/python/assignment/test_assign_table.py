import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import lightkern as lk
from lightkern import _assignment


def zipf(rng, n_words, width):
    return (rng.normal(5, 1, width) + 0.3 * rng.normal(size=(n_words, width))) / np.arange(1, n_words + 1)[
        :, None
    ]


def with_big_losses(big):
    return lambda rng, n_words, width: np.where(
        rng.random((n_words, width)) < 0.5, big, rng.random((n_words, width))
    )


def in_closed_groups(rng, n_words, width):
    is_home = (np.arange(n_words)[:, None] // (1 if width == 25 else 2) - np.arange(width)) % 2 == 0
    return np.where(is_home, rng.random((n_words, width)), 1e18)


LOSSES = {
    "uniform": lambda rng, n_words, width: rng.random((n_words, width)),
    "zipf": zipf,
    "float32": lambda rng, n_words, width: rng.random((n_words, width), np.float32),
    "tied": lambda rng, n_words, width: rng.integers(0, 3, (n_words, width)),
    "zero": lambda rng, n_words, width: np.zeros((n_words, width)),
    "identical words": lambda rng, n_words, width: np.tile(rng.random(width), (n_words, 1)),
    "zero columns": lambda rng, n_words, width: zipf(rng, n_words, width) * (width == 25),
    "mixed signs": lambda rng, n_words, width: rng.normal(1.9, 1, (n_words, width)),
    "tiny": lambda rng, n_words, width: 1e-200 * rng.random((n_words, width)),
    "offset": lambda rng, n_words, width: 1e9 + rng.integers(0, 1000, (n_words, width)),
    "big M": with_big_losses(1e18),
    "closed groups": in_closed_groups,
    "forbidden": with_big_losses(np.inf),
}


def assert_solves(result, row_loss, column_loss, tolerance, precision=1e-12):
    row_loss, column_loss = row_loss.astype(float), column_loss.astype(float)
    dense = (row_loss[:, :, None] + column_loss[:, None, :]).reshape(len(row_loss), -1)
    optimum = dense[linear_sum_assignment(dense)].sum()
    words = np.arange(len(dense))
    assert len(set(zip(result.rows, result.columns, strict=True))) == len(dense)
    parts = np.concatenate([row_loss[words, result.rows], column_loss[words, result.columns]])
    rounding = precision * np.abs(parts).sum()
    assert result.cost == pytest.approx(parts.sum(), abs=rounding)
    assert 0 <= result.gap <= tolerance * abs(result.cost)
    assert result.cost - result.gap - rounding <= optimum <= result.cost + rounding


@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize(
    ("n_words", "tolerance"), [(600, 0), (600, 1e-2), (590, 0), (430, 0), (430, 1e-3), (40, 0)]
)
def test_the_optimum_lies_within_the_gap(kind, n_words, tolerance):
    rng = np.random.default_rng(n_words)
    row_loss, column_loss = LOSSES[kind](rng, n_words, 25), LOSSES[kind](rng, n_words, 24)
    assert_solves(
        lk.assign_table(row_loss, column_loss, tolerance=tolerance), row_loss, column_loss, tolerance
    )


def with_one_forbidden(row_loss, column_loss, rng):
    row_loss[7, row_loss[7].argmin()] = np.inf


def with_exceptions(row_loss, column_loss, rng):
    row_loss[:9] = rng.random((9, 25)) * row_loss[:9].max(axis=1, keepdims=True)
    column_loss[9:12] *= -1


def rounded_to_float32(row_loss, column_loss, rng):
    return row_loss.astype(np.float32), column_loss.astype(np.float32)


def with_cornered_words(row_loss, column_loss, rng):
    """Thirty words have the same thirty cells, and no others."""
    row_loss[:30, 5:] = column_loss[:30, 6:] = np.inf


def with_small_differences_beside_big_m(row_loss, column_loss, rng):
    row_loss[...], column_loss[...] = rng.random(row_loss.shape), rng.random(column_loss.shape)
    row_loss[:, 3] = 1e18


@pytest.mark.parametrize(
    "change",
    [
        None,
        rounded_to_float32,
        with_one_forbidden,
        with_exceptions,
        with_cornered_words,
        with_small_differences_beside_big_m,
    ],
)
@pytest.mark.parametrize(
    ("n_words", "n_multiples", "tolerance"), [(430, 1, 0), (430, 50, 1e-2), (600, 600, 0)]
)
def test_words_that_are_multiples_of_one_another(change, n_words, n_multiples, tolerance):
    rng = np.random.default_rng(n_words)
    multiples, constants = rng.choice(rng.random(n_multiples), (n_words, 1)), rng.normal(size=(n_words, 1))
    row_loss, column_loss = multiples * rng.random(25) + constants, multiples * rng.random(24)
    if change:
        row_loss, column_loss = change(row_loss, column_loss, rng) or (row_loss, column_loss)
    assert_solves(
        lk.assign_table(row_loss, column_loss, tolerance=tolerance), row_loss, column_loss, tolerance
    )


def test_one_word_too_many_for_its_allowed_cells_is_refused():
    rng = np.random.default_rng(0)
    row_loss, column_loss = rng.random((600, 25)), rng.random((600, 24))
    row_loss[:31, 5:] = column_loss[:31, 6:] = np.inf
    with pytest.raises(ValueError, match="infeasible"):
        lk.assign_table(row_loss, column_loss)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(1, 12),
    st.integers(1, 12),
    st.floats(0, 1),
    st.sampled_from([0, 1e-3, 0.1]),
    st.integers(0, 99),
)
def test_losses_computed_on_demand(n_rows, n_columns, fullness, tolerance, seed):
    rng = np.random.default_rng(seed)
    n_words = max(1, round(fullness * n_rows * n_columns))
    features, row_vectors, column_vectors = (
        rng.integers(-3, 4, (n, 5)) for n in (n_words, n_rows, n_columns)
    )
    row_vectors[:, : seed % 3] = 0
    column_vectors[:, seed % 6 :] = 0
    stay = (
        rng.integers(n_rows, size=n_words),
        rng.integers(n_columns, size=n_words),
        rng.integers(4, size=n_words),
    )
    row_loss, column_loss = features @ row_vectors.T, features @ column_vectors.T
    row_loss[np.arange(n_words), stay[0]] -= stay[2]
    column_loss[np.arange(n_words), stay[1]] -= stay[2]
    for memory in (0, 1 << 20):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_assignment, "_STORED_LOSS_BYTES", memory)
            result = _assignment.assign_factored(
                features, row_vectors, column_vectors, tolerance=tolerance, stay=stay
            )
        assert_solves(result, row_loss, column_loss, tolerance)


def test_neither_threads_nor_storage_change_the_result(monkeypatch):
    rng = np.random.default_rng(0)
    problem = [rng.normal(size=(n, 20)) for n in (1500, 39, 39)]
    results = [_assignment.assign_factored(*problem, tolerance=1e-3, n_threads=n) for n in (1, 3)]
    monkeypatch.setattr(_assignment, "_STORED_LOSS_BYTES", 0)
    results += [_assignment.assign_factored(*problem, tolerance=1e-3, n_threads=n) for n in (1, 3)]
    assert len({(r.rows.tobytes(), r.columns.tobytes(), r.cost, r.gap) for r in results}) == 1


def test_few_words_in_a_large_table():
    rng = np.random.default_rng(0)
    row_loss, column_loss = zipf(rng, 50, 210), zipf(rng, 50, 210)
    assert_solves(lk.assign_table(row_loss, column_loss), row_loss, column_loss, 0)


def test_no_words():
    result = lk.assign_table(np.empty((0, 3)), np.empty((0, 0)))
    assert (len(result.rows), result.cost, result.gap) == (0, 0, 0)


@pytest.mark.parametrize(
    ("row_loss", "column_loss", "options", "message"),
    [
        (np.ones((5, 2)), np.ones((5, 2)), {}, "5 words do not fit in a table of 2 x 2"),
        (np.ones((3, 2)), np.ones((4, 2)), {}, "have 3 and 4"),
        ([1, 2], [[1], [2]], {}, "row_loss must be a 2-D array"),
        ([[1]], [["a"]], {}, "column_loss must hold real numbers"),
        ([[1, np.nan]], [[1]], {}, "NaN"),
        ([[1]], [[1, -np.inf]], {}, "-inf"),
        ([[1e308, 0]], [[1e308]], {}, "above 1e280"),
        ([[np.inf]], [[1]], {}, "infeasible"),
        ([[1, np.inf], [1, np.inf]], [[1], [1]], {}, "infeasible"),
        ([[1]], [[1]], {"tolerance": -1}, "tolerance"),
    ],
)
def test_bad_input_is_named(row_loss, column_loss, options, message):
    with pytest.raises(ValueError, match=message):
        lk.assign_table(row_loss, column_loss, **options)


def test_a_present_cell_outside_the_table_is_refused():
    ones = np.ones((2, 3))
    with pytest.raises(ValueError, match="outside the table"):
        _assignment.assign_factored(ones, ones, ones, tolerance=0, stay=([0, 2], [0, 0], [1, 1]))


@pytest.mark.parametrize("n_threads", [1, 3])
def test_greedy_words_choose_as_a_plain_loop_does(n_threads):
    rng = np.random.default_rng(0)
    taken = rng.choice(21 * 23, 83, replace=False)
    features, row_vectors, column_vectors = (rng.integers(-99, 99, (n, 5)) for n in (400, 21, 23))
    stay = rng.integers(21, size=400), rng.integers(23, size=400), rng.integers(9000, size=400)
    is_free, expected = ~np.isin(np.arange(21 * 23), taken).reshape(21, 23), []
    for word, row, column, bonus in zip(features, *stay, strict=True):
        in_rows = row_vectors @ word - bonus * (np.arange(21) == row)
        in_columns = column_vectors @ word - bonus * (np.arange(23) == column)
        costs = np.where(is_free, in_rows[:, None] + in_columns, np.inf)
        row = np.where(is_free.any(axis=1), in_rows, np.inf).argmin()
        column = np.where(is_free.any(axis=0), in_columns, np.inf).argmin()
        cell = min((row, costs[row].argmin()), (costs[:, column].argmin(), column), key=costs.__getitem__)
        is_free[cell] = False
        expected.append(23 * cell[0] + cell[1])
    cells = _assignment.assign_greedily(
        features, row_vectors, column_vectors, stay=stay, taken=taken, n_threads=n_threads
    )
    assert cells.tolist() == expected


@pytest.mark.parametrize(
    ("value", "taken", "message"),
    [(1, [0, 1, 2], "do not fit"), (1, [4], "outside"), (1, [1, 1], "twice"), (np.nan, [], "not finite")],
)
def test_a_bad_greedy_problem_is_refused(value, taken, message):
    ones = np.ones((2, 3))
    with pytest.raises(ValueError, match=message):
        _assignment.assign_greedily(value * ones, ones, ones, taken=taken)
