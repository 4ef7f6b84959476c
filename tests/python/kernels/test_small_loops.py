"""The small loops and factorisations under the statistics, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lightkern as lk
from lightkern._native import core
from lightkern.kernels._conditional import cholesky

KINDS = {
    "measured": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: rng.integers(-2, 3, n) * rng.choice([-1.0, 1.0], n),  # both zeros too
    "timestamps": lambda rng, n: 1.7e9 + rng.random(n),
    "clumps": lambda rng, n: -rng.integers(1, 9, n) * (1 + 1e-9 * rng.random(n)),
    "any size": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-320, 300, n),
}
columns = st.builds(
    lambda kind, n, seed: KINDS[kind](np.random.default_rng(seed), n),
    st.sampled_from(sorted(KINDS)),
    st.integers(1, 3000),
    st.integers(0, 1000),
)


@given(columns)
def test_levels_are_numpys_unique(column):
    table = np.column_stack([column, column[::-1]])
    for values, found in zip(table.T, core.conditional.levels(table, 2), strict=True):
        expected = np.unique(values, return_inverse=True, return_counts=True)
        assert all(map(np.array_equal, found, expected))


@given(columns)
def test_medians_are_numpys(column):
    (centre,), (deviation,) = core.features.median_deviations(np.sort(column)[None, :])
    assert centre == pytest.approx(np.median(column), rel=1e-15, abs=1e-320)
    assert deviation == pytest.approx(np.median(np.abs(column - centre)), rel=1e-15, abs=1e-320)
    positive = np.sort(column[column > 0])
    middle = (positive[(len(positive) - 1) // 2], positive[len(positive) // 2]) if len(positive) else None
    assert core.features.positive_medians(column) == middle


@pytest.mark.parametrize("rank", [1, 7, 19, 30])
def test_a_compressed_scatter_keeps_its_eigenvalues(rank):
    rng = np.random.default_rng(rank)
    factor = rng.normal(size=(40, rank)) * np.geomspace(1, 1e-4, rank)
    scatter = factor @ factor.T
    small = core.statistics.compress_scatter(scatter)
    assert len(small) == (rank if rank < 20 else 40)
    expected = np.linalg.eigvalsh(scatter)[-rank:]
    assert np.linalg.eigvalsh(small)[-rank:] == pytest.approx(expected, abs=1e-13 * expected[-1])


def test_a_shared_draw_of_frequencies_is_not_changed_by_its_users():
    x, y = np.random.default_rng(0).normal(size=(2, 80))
    first = lk.hsic(x, y, gamma=0.3)
    assert lk.hsic(x, y, gamma=3.0) != first != lk.hsic(x, y, gamma=0.3, random_state=1)
    assert lk.hsic(x, y, gamma=0.3) == first


@pytest.mark.parametrize("n_rows", [1, 9, 500])
def test_a_curves_sums_and_slopes_are_numpys(n_rows):
    index, target = np.random.default_rng(n_rows).normal(size=(2, n_rows))
    powers = np.vander(index.clip(-1, 1), 8, increasing=True)
    assert core.conditional.curve_sums(index, target) == pytest.approx(powers.T @ np.c_[powers, target])
    curve = np.polynomial.Polynomial(np.arange(8.0) - 3)
    values, slopes = core.conditional.curve_at(index, curve.coef)
    assert values == pytest.approx(curve(index.clip(-1, 1)))
    assert slopes == pytest.approx(curve.deriv()(index) * (abs(index) < 1))


def test_a_widened_factorisation_is_the_whole_ones_where_only_the_ridge_keeps_it_regular(monkeypatch):
    x = np.random.default_rng(0).uniform(-1, 1, 2000)
    design = np.cos(np.outer(x, np.linspace(0, 6, 150)) + np.arange(150))  # of rank about 15
    gram = design.T @ design
    gram[np.diag_indices(150)] *= 1 + 1e-10
    whole = cholesky.Cholesky.of(np.triu(gram))
    widened = cholesky.Cholesky.of(gram[:120, :120]).widened(np.triu(gram)[:, 120:])
    monkeypatch.setattr(cholesky, "_WIDEST_BLOCK", 40)
    for found in (widened, cholesky.Cholesky.of(np.triu(gram))):
        assert abs(found.factor.T @ found.factor - gram).max() < 1e-14 * gram.max()
        leverages = [np.square(design @ each.inverse).sum(axis=1) for each in (found, whole)]
        assert leverages[0] == pytest.approx(leverages[1], rel=1e-4)
