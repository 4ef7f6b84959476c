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
    assert shown[row, column] == result.normalized[3, 1]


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
