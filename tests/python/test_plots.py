import numpy as np
import pytest

import lightkern as lk
from lightkern import plots


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


def test_the_heatmap_colours_only_the_pairs_that_were_found(ax):
    table = np.random.default_rng(0).normal(size=(300, 4))
    table[:, 3] = table[:, 1] ** 2
    result = lk.hsic_matrix(table)
    shown = plots.dependence_heatmap(result, alpha=1e-4, ax=ax).images[-1].get_array()
    ((row, column),) = np.argwhere(~shown.mask)
    assert (ax.get_yticklabels()[row].get_text(), ax.get_xticklabels()[column].get_text()) == ("3", "1")
    assert shown[row, column] == result.unbiased_normalized[3, 1]


@pytest.mark.parametrize("null", ["asymptotic", "permutation"])
def test_the_bars_beyond_the_statistic_add_up_to_the_pvalue(ax, null):
    result = lk.hsic_test(*np.random.default_rng(1).normal(size=(2, 200)), null=null)
    plots.null_distribution(result, ax=ax)
    assert ax.lines[0].get_xdata()[0] == result.statistic
    beyond = sum(bar.get_height() for bar in ax.patches if bar.get_center()[0] > result.statistic)
    assert beyond == pytest.approx(result.pvalue, abs=0.07)


def test_a_constant_input_has_no_null_to_draw(ax):
    with pytest.warns(UserWarning, match="constant"):
        result = lk.hsic_test(np.ones(50), np.arange(50))
    with pytest.raises(ValueError, match="constant"):
        plots.null_distribution(result, ax=ax)


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian", "matern"])
def test_the_kernel_error_falls_towards_zero(ax, kernel):
    rows = np.random.default_rng(0).normal(size=(60, 4))
    widths, errors = plots.kernel_error(rows, [8192, 32], kernel=kernel, ax=ax).lines[0].get_data()
    assert list(widths) == [32, 8192]
    assert errors[1] < 0.02 < errors[0]


def test_the_plot_by_lag_marks_the_lag_that_was_found(ax):
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    result = lk.hsic_test(x[2:], x[:-2] ** 2 + noise[2:], lags=5)
    found, others, _ = plots.dependence_by_lag(result, alpha=0.01, ax=ax).lines
    assert found.get_xydata().tolist() == [[2, max(result.lag_normalized)]]
    assert len(others.get_xdata()) == 10
    with pytest.raises(ValueError, match="no lags"):
        plots.dependence_by_lag(lk.hsic_test(x, noise), ax=ax)


def test_the_ranking_puts_the_real_predictor_first_and_greys_the_rest(ax):
    x, noise, other = np.random.default_rng(0).normal(size=(3, 300))
    results = {name: lk.hsic_test(column, x**2 + noise) for name, column in (("other", other), ("x", x))}
    plots.dependence_ranking(results, alpha=0.01, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "other"]
    assert ax.patches[0].get_width() == results["x"].unbiased_normalized
    assert [len(set(bar.get_facecolor()[:3])) == 1 for bar in ax.patches] == [False, True]
