"""Pictures of the kernel methods. They need the `plot` extra.

Each function draws on the matplotlib axes given as `ax`, or on a new figure, and returns the axes.
`drift` draws several panels, and returns an array of them.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import lightkern as lk
from lightkern._arrays import RandomSeed, estimator_input, make_generator
from lightkern._checks import check_integer, check_number, import_extra
from lightkern._text import printable
from lightkern.kernels._nulls.false_discovery import benjamini_hochberg
from lightkern.kernels._nulls.result import null_draws

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "dependence_by_lag",
    "dependence_heatmap",
    "dependence_ranking",
    "drift",
    "kernel_error",
    "null_distribution",
]

_MOST_LABELLED_CELLS = 20
_MOST_COLUMNS = 60
_LONGEST_NAME = 28
_NULL_DRAWS = 20_000
_ERROR_ROWS = 500
_FOUND, _NOT_FOUND = "#2171b5", "#bdbdbd"
_MOST_PANELS, _PANELS_ACROSS = 24, 3
_SIDES = (("first", "#969696"), ("second", "#d94801"))


def dependence_heatmap(result: lk.HSICMatrixResult, *, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
    """Show the unbiased normalised HSIC of each pair in a result of `hsic_matrix`.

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
    # A result that an earlier release stored has only the plain statistic.
    strength = np.array(result.normalized if result.unbiased is None else result.unbiased_normalized, float)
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


def dependence_ranking(
    results: Mapping[Any, lk.KernelTestResult], *, alpha: float = 0.05, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Show which columns depend most on one target, as bars of the unbiased normalised statistic.

    Parameters
    ----------
    results : dict
        Each column's name, with its result of `hsic_test` or `conditional_independence_test`.
    alpha : float
        A bar is grey where the p-value, adjusted over all columns, is above this.
    top : int
        How many columns to show; never more than 60.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import lightkern as lk, lightkern.plots
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True)
    >>> results = {name: lk.hsic_test(iris.data[name], iris.target, serial=False) for name in iris.data}
    >>> lk.plots.dependence_ranking(results).get_yticklabels()[-1].get_text()
    'sepal width (cm)'
    """
    given = list(results.values()) if isinstance(results, Mapping) else []
    if not given or any(getattr(result, "unbiased_normalized", None) is None for result in given):
        raise TypeError("results must map each column's name to its result of a test such as hsic_test")
    alpha = check_number("alpha", alpha, above=0, at_most=1)
    strength = np.array([result.unbiased_normalized for result in given], float)
    is_found = benjamini_hochberg(np.array([result.pvalue for result in given])) <= alpha
    shown = np.argsort(-strength, kind="stable")[: min(check_integer("top", top), _MOST_COLUMNS)]

    ax = _axes(ax, 6.5, 1.5 + 0.28 * len(shown))
    places, names = np.arange(len(shown)), [_shorten(str(name)) for name in results]
    ax.barh(places, strength[shown], color=np.where(is_found[shown], _FOUND, _NOT_FOUND))
    ax.set_yticks(places, [names[index] for index in shown], parse_math=False)
    title = "Dependence on the target"
    if len(shown) < len(given):
        title += f" ({len(shown)} of {len(given)} columns)"
    if not is_found[shown].all():
        title += f"\ngrey: none found at level {alpha:g}"
    ax.set(xlabel="normalised HSIC", title=title, ylim=(len(shown) - 0.4, -0.6))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def dependence_by_lag(result: lk.KernelTestResult, *, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
    """Show how the dependence of two series changes as one is shifted against the other.

    Parameters
    ----------
    result : KernelTestResult
        From `hsic_test` with `lags`.
    alpha : float
        A lag is grey where its p-value, adjusted for all the lags, is above this.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import numpy as np, lightkern as lk, lightkern.plots
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> result = lk.hsic_test(x[3:], np.abs(x[:-3]), lags=10)
    >>> lk.plots.dependence_by_lag(result).get_title()[:18]
    'Strongest at lag 3'
    """
    if not isinstance(result, lk.KernelTestResult):
        raise TypeError(f"result must come from hsic_test, not be a {type(result).__name__}")
    if result.lags is None:
        raise ValueError("this result has no lags to draw; it takes lags=, and two series that vary")
    alpha = check_number("alpha", alpha, above=0, at_most=1)
    lags, strength = np.array(result.lags), np.array(result.lag_normalized, float)
    is_found = np.array(result.lag_pvalues) <= alpha

    ax = _axes(ax, 6.5, 4)
    groups = [(is_found, _FOUND, f"dependent at level {alpha:g}"), (~is_found, _NOT_FOUND, "none found")]
    for chosen, colour, label in groups:
        if chosen.any():
            ax.vlines(lags[chosen], 0, strength[chosen], colors=colour)
            ax.plot(lags[chosen], strength[chosen], "o", color=colour, markersize=4, label=label)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.locator_params("x", integer=True)
    ax.set(xlabel="lag, in steps (positive: y follows x)", ylabel="normalised HSIC")
    ax.set_title(f"Strongest at lag {result.lag}; over all lags, {_p_equals(result.pvalue)}")
    ax.set_ylim(top=1.2 * ax.get_ylim()[1])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper center", ncols=2, frameon=False)
    return ax


def drift(
    report: lk.DriftReport, *, columns: Sequence[Hashable] | None = None, top: int = 6, ax: Axes | None = None
) -> Any:
    """Show the columns that moved, before and after, with a panel for each.

    Parameters
    ----------
    report : DriftReport
        From `compare`.
    columns : list of names, optional
        By default those that moved or, if none did, those that came closest.
    top : int
        How many columns to show; never more than 24.
    ax : matplotlib Axes, optional
        The place to draw in, which several panels share out.

    Returns
    -------
    array of matplotlib Axes
        One for each column. Its `.figure` is theirs.

    Examples
    --------
    >>> import lightkern as lk, lightkern.plots
    >>> report = lk.compare({"size": ["S", "M"] * 200}, {"size": ["S", "M", "XL"] * 100})
    >>> lk.plots.drift(report)[0].get_title().splitlines()[0]
    'size: effect 0.16'
    """
    from lightkern.kernels._samples.table import check_names

    if not isinstance(report, lk.DriftReport):
        raise TypeError(f"report must come from compare, not be a {type(report).__name__}")
    known = list(report.columns.index)
    names = (report.moved or known) if columns is None else check_names("columns", columns, known)
    names = names[: min(check_integer("top", top), _MOST_PANELS)]
    if not names:
        raise ValueError("columns must name at least one column")
    panels = _panels(ax, len(names))
    for name, panel in zip(names, panels, strict=True):
        _draw_before_and_after(report, name, panel)
    panels[0].legend(frameon=False, fontsize=9)
    return panels


class _Panels(np.ndarray):
    """Axes that can be saved as one is, through `.figure`."""

    @property
    def figure(self) -> Any:
        return self.flat[0].figure


def _panels(given: Axes | None, count: int) -> Any:
    across = 2 if count == 4 else min(count, _PANELS_ACROSS)
    down = -(-count // across)
    whole = _axes(given, 4.4 * across, 3.2 * down)
    panels = np.empty(count, object).view(_Panels)
    if count == 1:
        panels[0] = whole
        return panels
    place, figure = whole.get_subplotspec(), whole.figure
    if place is None:
        raise ValueError("ax must be a subplot to hold several panels; or pass top=1")
    whole.remove()
    grid = place.subgridspec(down, across)
    for index in range(count):
        panels[index] = figure.add_subplot(grid[index])
    return panels


def _draw_before_and_after(report: lk.DriftReport, name: Hashable, ax: Axes) -> None:
    from lightkern.kernels._drift.report import column_histogram, column_records

    histogram, record = column_histogram(report, name), column_records(report)[name]
    places = np.arange(len(histogram.names))
    for side, (shares, (label, colour)) in enumerate(zip(100 * histogram.shares, _SIDES, strict=True)):
        if histogram.edges is None:
            ax.barh(places + 0.4 * side - 0.2, shares, 0.4, color=colour, label=label)
        else:
            style: dict[str, Any] = {"linewidth": 1.8} if side else {"fill": True, "alpha": 0.5}
            ax.stairs(shares, histogram.edges, color=colour, label=label, **style)
    if histogram.edges is None:
        ax.set_yticks(places, [_shorten(each) for each in histogram.names], parse_math=False)
        ax.set(xlabel="% of rows", ylim=(len(places) - 0.4, -0.6))
    else:
        ax.set(ylabel="% of rows")
        ax.tick_params("x", labelrotation=30 if histogram.edges.dtype.kind == "M" else 0)
    changes = record["change"].split("; ") if record["moved"] else ["no change found"]
    title = [
        f"{_shorten(str(name))}: effect {record['effect']:.2g}",
        *(printable(each)[-50:] for each in changes),
    ]
    ax.set_title("\n".join(title), fontsize=10, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)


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
    draws = null_draws(result, _NULL_DRAWS, make_generator(random_state))
    if draws is None:
        raise ValueError("this result has no null distribution to draw, as one of its inputs was constant")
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
    ax.axvline(result.statistic, color="#cb181d", linewidth=2, label=f"observed, {_p_equals(result.pvalue)}")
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


def _p_equals(pvalue: float) -> str:
    return f"p = {pvalue:.2g}" if pvalue >= 1e-300 else "p < 1e-300"


def _shorten(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}…{name[-8:]}"
