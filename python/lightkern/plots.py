"""Pictures of the kernel methods. They need the `plot` extra.

Each function draws on the matplotlib axes given as `ax`, or on a new figure, and returns the axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import lightkern as lk
from lightkern._arrays import RandomSeed, estimator_input, make_generator
from lightkern._checks import check_integer, check_number, import_extra
from lightkern._text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["dependence_heatmap", "kernel_error", "null_distribution"]

_MOST_LABELLED_CELLS = 20
_MOST_COLUMNS = 60
_LONGEST_NAME = 28
_NULL_DRAWS = 20_000
_ERROR_ROWS = 500


def dependence_heatmap(result: lk.HSICMatrixResult, *, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
    """Show the normalised HSIC of each pair in a result of `hsic_matrix`.

    Pairs whose adjusted p-value is above `alpha` are grey. Of more than 60 columns, the 60 with the
    strongest links are shown.

    >>> import lightkern as lk, lightkern.plots
    >>> from sklearn.datasets import load_iris
    >>> result = lk.hsic_matrix(load_iris(as_frame=True).data)
    >>> lk.plots.dependence_heatmap(result).get_xticklabels()[0].get_text()
    'sepal length (cm)'
    """
    if not isinstance(result, lk.HSICMatrixResult):
        raise TypeError(f"result must come from hsic_matrix, not be a {type(result).__name__}")
    if len(result.columns) < 2:
        raise ValueError("this result has no pair of columns to draw")
    alpha = check_number("alpha", alpha, above=0, at_most=1)
    strength = np.array(result.normalized, float)
    np.fill_diagonal(strength, 0)
    shown = np.sort(np.argsort(-strength.max(axis=1), kind="stable")[:_MOST_COLUMNS])
    # The lower triangle, which needs neither the first row nor the last column.
    cells = np.ix_(shown[1:], shown[:-1])
    values, is_found = strength[cells], np.asarray(result.adjusted_pvalue)[cells] <= alpha
    size = len(values)
    is_pair = np.tri(size, dtype=bool)
    side = float(np.clip(2.5 + 0.42 * size, 4.5, 13))
    ax = _axes(ax, side + 1, side)

    top = max(values.max(), 1e-3)
    ax.imshow(np.ma.array(np.zeros_like(values), mask=~is_pair), cmap="Greys", vmin=-0.2, vmax=1)
    image = ax.imshow(np.ma.array(values, mask=~(is_pair & is_found)), cmap="YlGnBu", vmin=0, vmax=top)
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label="normalised HSIC")
    if size < _MOST_LABELLED_CELLS:
        for row, column in np.argwhere(is_pair & is_found):
            value = values[row, column]
            colour = "white" if value > 0.55 * top else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=8, color=colour)

    names = [_shorten(str(result.columns[index])) for index in shown]
    ax.set_xticks(range(size), names[:-1], rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    ax.set_yticks(range(size), names[1:], parse_math=False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    title = "Dependence between columns"
    if len(shown) < len(strength):
        title += f" ({len(shown)} of {len(strength)})"
    if (is_pair & ~is_found).any():
        title += f"\ngrey: none found at level {alpha:g}"
    ax.set_title(title)
    return ax


def null_distribution(
    result: lk.KernelTestResult, *, random_state: RandomSeed = 0, ax: Axes | None = None
) -> Axes:
    """Show a test's statistic against the values that it takes under the null hypothesis.

    >>> import lightkern as lk, lightkern.plots
    >>> result = lk.mmd_test(range(100), range(10, 110))
    >>> lk.plots.null_distribution(result).get_xlabel()
    'MMD²'
    """
    if not isinstance(result, lk.KernelTestResult):
        raise TypeError(f"result must come from a test such as hsic_test, not be a {type(result).__name__}")
    if result._null is None:
        raise ValueError("this result has no null distribution to draw, as one of its inputs was constant")
    draws = result._null.sample(_NULL_DRAWS, make_generator(random_state))
    ax = _axes(ax, 6.5, 4)
    low, high = np.quantile(draws, [0.001, 0.999])
    bins: Any = 50
    # A distant statistic would squeeze the null distribution into one bar.
    if result.statistic > 5 * high > 0:
        low = max(low, high / 1000)
        bins = np.geomspace(low, max(high, 1.1 * low), 30)
        ax.set_xscale("log")
    shares = np.full(len(draws), 1 / len(draws))
    ax.hist(draws, bins, weights=shares, color="#9ecae1", label=f"null distribution ({result.null})")
    pvalue = f"p = {result.pvalue:.2g}" if result.pvalue >= 1e-300 else "p < 1e-300"
    ax.axvline(result.statistic, color="#cb181d", linewidth=2, label=f"observed, {pvalue}")
    names = {"hsic": "HSIC", "mmd": "MMD²", "rcot": "RCoT statistic", "rcit": "RCIT statistic"}
    ax.set(xlabel=names[result.method], ylabel="share of draws", title=f"{result.n_samples:,} rows")
    ax.set_ylim(top=1.25 * ax.get_ylim()[1])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper center", ncols=2, framealpha=1)
    return ax


def kernel_error(
    X: ArrayLike,
    n_components: Sequence[int] = (16, 64, 256, 1024, 4096),
    *,
    kernel: str = "gaussian",
    gamma: float | str = "median",
    random_state: RandomSeed = 0,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Show how far the features' kernel is from the exact one, for each number of features.

    The error is measured on at most 500 random rows of X. Further options go to `RandomFourierFeatures`.

    >>> import lightkern as lk, lightkern.plots
    >>> from sklearn.datasets import load_iris
    >>> errors = lk.plots.kernel_error(load_iris().data, [16, 1024]).lines[0].get_ydata()
    >>> bool(errors[1] < errors[0] / 3)
    True
    """
    listed = n_components if np.iterable(n_components) else [n_components]
    widths = np.array(sorted(check_integer("n_components", width) for width in listed))
    if len(widths) == 0:
        raise ValueError("n_components must list at least one number of features")
    data = estimator_input(lk.RandomFourierFeatures(), X, reset=True, min_rows=2)
    rows = data[make_generator(random_state).permutation(data.shape[0])[:_ERROR_ROWS]].astype(float)
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    errors = []
    for width in widths:
        features = lk.RandomFourierFeatures(
            width, kernel=kernel, gamma=gamma, random_state=random_state, **options
        )
        mapped = np.asarray(features.fit_transform(rows))
        errors.append(np.abs(mapped @ mapped.T - _exact_kernel(rows, features)))

    ax = _axes(ax, 6.5, 4)
    typical = np.array([np.sqrt(np.mean(error**2)) for error in errors])
    ax.loglog(widths, typical, "o-", label="root mean square")
    ax.loglog(widths, [error.max() for error in errors], "s-", label="largest")
    ax.loglog(widths, 1 / np.sqrt(widths), "--", color="grey", label="1/√D")
    ax.set_xticks(widths, [f"{width:,}" for width in widths])
    ax.set_xticks([], minor=True)
    ax.set(xlabel="features, D", ylabel="error in the kernel", title=f"Kernel error on {len(rows)} rows")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax


def _exact_kernel(rows: np.ndarray, features: lk.RandomFourierFeatures) -> Any:
    from scipy.spatial.distance import cdist
    from sklearn.gaussian_process.kernels import Matern

    if features.kernel == "matern":
        return Matern(1 / np.sqrt(2 * features.gamma_), nu=features.nu)(rows)
    metric = "cityblock" if features.kernel == "laplacian" else "sqeuclidean"
    return np.exp(-features.gamma_ * cdist(rows, rows, metric))


def _axes(given: Axes | None, width: float, height: float) -> Axes:
    if given is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        new: Axes = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        return new
    is_axes = isinstance(given, import_extra("matplotlib.axes", "plot").Axes)
    if not is_axes:
        raise TypeError(f"ax must be one matplotlib Axes, or None, not a {type(given).__name__}")
    return given


def _shorten(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}…{name[-8:]}"
