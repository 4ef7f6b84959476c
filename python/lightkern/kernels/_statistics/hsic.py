"""The Hilbert–Schmidt independence criterion, and its test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lightkern._arrays import RandomSeed
from lightkern._warnings import warn
from lightkern.kernels._nulls.choice import choose_null
from lightkern.kernels._nulls.comparison import CONSTANT, Comparison
from lightkern.kernels._nulls.dependent.design import check_design
from lightkern.kernels._nulls.dependent.row_order import ORDER_MATTERS
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._nulls.verdict import Verdict
from lightkern.kernels._samples.arrangement import (
    arranged_samples,
    count_clusters,
    require_clusters,
)
from lightkern.kernels._samples.pairing import paired_samples
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._samples.time_index import warn_of_broken_time
from lightkern.kernels._statistics.comparisons.exact import ExactHSIC, ExactStratifiedHSIC
from lightkern.kernels._statistics.comparisons.stored import compare_stored
from lightkern.kernels._statistics.comparisons.streamed import StreamedHSIC
from lightkern.kernels._statistics.designs.choice import (
    decide_with_wider,
    hsic_null,
    tries_wider_kernel,
    wider,
)
from lightkern.kernels._statistics.designs.order import (
    order_matters_to_hsic,
)
from lightkern.kernels._statistics.designs.serial_hsic import require_lags_fit
from lightkern.kernels._statistics.fitted_kernel import (
    FittedKernel,
    Gamma,
    KernelOptions,
    check_options,
    fit_kernel,
    fit_kernels,
    gamma_pair,
    pair_bandwidths,
)
from lightkern.kernels._statistics.moments import stream_moments
from lightkern.kernels._statistics.stored import (
    require_storage,
    store_features,
)

MIN_ROWS = 4


def hsic(
    x: Any,
    y: Any,
    *,
    n_components: int | str = "auto",
    kernel: str = "gaussian",
    gamma: Gamma | tuple[Gamma, Gamma] = "median",
    nu: float = 1.5,
    standardize: bool = True,
    exact: bool = False,
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> float:
    """Return HSIC = tr(KHLH)/n², which tends to 0 if and only if x and y are independent.

    It takes O(nD²) time and O(D²) memory for D features.

    Parameters
    ----------
    x, y : 1-D or 2-D array-likes with one row for each observation
        Text and categorical columns are one-hot encoded, and dates count as numbers.
    n_components : int or "auto"
        Random features for each variable. "auto" grows with its number of columns, from 64.
    kernel : "gaussian", "laplacian" or "matern"
    gamma : a number, "median" or "scale"; or a pair, for x and for y
        It applies to the standardised columns.
    nu : float
        The Matérn kernel's smoothness.
    standardize : bool
        Centre each numeric column on its median and divide it by a robust scale.
    exact : bool
        Use the true kernel, in O(n²) time and O(n) memory.
    nan_policy : "raise" or "omit"
        What to do with rows that hold a missing or infinite value.
    random_state : int, Generator or None
    n_threads : int, or None for all cores
        It never changes the result.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> lk.hsic(x, x**2) > 20 * lk.hsic(x, noise)
    True
    """
    options = check_options(n_components, kernel, nu, standardize, exact, random_state, n_threads)
    samples, _ = paired_samples({"x": x, "y": y}, nan_policy=nan_policy)
    kernels = [fit_kernel([sample], g, options) for sample, g in zip(samples, gamma_pair(gamma), strict=True)]
    if any(fitted.is_constant for fitted in kernels):
        return 0.0
    if options.exact or samples[0].n_rows < min(fitted.width for fitted in kernels):
        value = compare(samples, kernels, None).value
    else:
        value = stream_moments(
            samples, kernels, options.n_threads, with_second_moments=False
        ).centred_cross_square()
    return value / samples[0].n_rows ** 2


def hsic_test(
    x: Any,
    y: Any,
    *,
    n_components: int | str = "auto",
    kernel: str = "gaussian",
    gamma: Gamma | tuple[Gamma, Gamma] = "median",
    nu: float = 1.5,
    standardize: bool = True,
    exact: bool = False,
    null: str = "auto",
    n_permutations: int | str = "auto",
    strata: Any = None,
    serial: bool | None = None,
    lags: int | Sequence[int] | None = None,
    clusters: Any = None,
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> KernelTestResult:
    """Test whether x and y are independent. A small p-value says that they are not.

    The rows must be independent of each other, unless `strata`, `serial` or `clusters` says how they
    are not. The arguments that are not described here are those of `hsic`.

    Parameters
    ----------
    gamma
        Also "auto", which tests a ladder of bandwidths that suits the data, and "multi", which tests five
        fixed multiples of the median. The p-value is for all of them, and the statistic the best one's.
    null : "auto", "asymptotic" or "permutation"
        "auto" permutes where too few rows, or only rare values, carry the statistic.
    n_permutations : int or "auto"
        "auto" draws up to 9,999 (999 where each is costly), and stops once the p-value is settled.
    strata : labels with one row for each observation, optional
        Each row's batch or subject. Only dependence within them counts.
    serial : bool or None
        True: the rows are in time order, at equal steps, within each stratum if there are strata. A row
        that nan_policy="omit" drops keeps its place in time. False: they are independent. None: they
        are taken as independent, with a warning where their order makes the p-value doubtful.
    lags : int or a list of ints, optional
        Shifts of y against x to try, with one p-value for all; a number L stands for −L to L. It
        implies serial=True. The result's `lag` is the best one, positive where y follows x.
    clusters : labels with one row for each observation, optional
        Each row's unit, where whole units were sampled. Dependence between and within them counts.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> lk.hsic_test(x, np.cos(2 * x) + noise).pvalue < 1e-6
    True
    >>> lk.hsic_test(x, noise).pvalue < 0.01
    False
    >>> lk.hsic_test(x[3:], np.abs(x[:-3]) + noise[3:], lags=10).lag
    3
    """
    options = check_options(n_components, kernel, nu, standardize, exact, random_state, n_threads)
    independent = choose_null(null, n_permutations, options.seed)
    design = check_design(serial, lags, clusters)
    design.require_support(exact=options.exact, null=null)
    if options.exact and strata is not None and null == "asymptotic":
        raise ValueError(
            "exact=True with strata has no asymptotic null; use null='permutation', or exact=False"
        )

    samples, rows, n_omitted = arranged_samples({"x": x, "y": y}, strata, clusters, nan_policy, MIN_ROWS)
    require_clusters(rows)
    require_lags_fit(design.lags, rows)
    if design.serial:
        warn_of_broken_time(x, y, strata=strata)
    groups = None if strata is None else rows.strata

    candidates, weights = _fit_kernel_pairs(samples, gamma, options)
    if null == "permutation" and design.is_independent:
        for fitted in candidates[0]:
            require_storage(fitted, rows.n_rows)
    tries_wider = tries_wider_kernel(design, *gamma_pair(gamma))
    if tries_wider:
        candidates.append((wider(candidates[0][0]), wider(candidates[0][1])))

    comparisons = (compare(samples, kernels, groups) for kernels in candidates)
    method = hsic_null(design, rows, independent)
    if tries_wider:
        verdict = decide_with_wider(method, comparisons)
    else:
        verdict = method.decide_among(comparisons, weights)

    kernels = candidates[verdict.chosen]
    verdict.warn(_why_degenerate(samples, kernels, groups))
    if design.checks_order and order_matters_to_hsic(samples, candidates[0], rows.strata):
        warn(ORDER_MATTERS)
    result = hsic_result(verdict, kernels, rows.n_rows, n_omitted, groups)
    return replace(result, n_clusters=count_clusters(rows))


def _fit_kernel_pairs(
    samples: Sequence[Sample], gamma: object, options: KernelOptions
) -> tuple[list[tuple[FittedKernel, FittedKernel]], list[float]]:
    """Return x's kernel and y's for each bandwidth, and the weights by which they share the level."""
    x_gamma, y_gamma = gamma_pair(gamma)
    x, y = fit_kernels(samples[:1], x_gamma, options), fit_kernels(samples[1:], y_gamma, options)
    places, weights = pair_bandwidths(x, y)
    return [(x[i], y[j]) for i, j in places], weights


def compare(samples: Sequence[Sample], kernels: Sequence[FittedKernel], strata: Strata | None) -> Comparison:
    if any(kernel.is_constant for kernel in kernels):
        return CONSTANT
    if kernels[0].options.exact:
        return (
            ExactHSIC(samples, kernels) if strata is None else ExactStratifiedHSIC(samples, kernels, strata)
        )
    n_rows = samples[0].n_rows
    # With fewer rows than features, the features take less room than their sums.
    if strata is None and n_rows >= max(kernel.width for kernel in kernels):
        return StreamedHSIC(samples, kernels)
    x, y = (
        store_features([sample], kernel, strata or Strata.single(n_rows))
        for sample, kernel in zip(samples, kernels, strict=True)
    )
    return compare_stored(x, y)


def _why_degenerate(samples: Sequence[Sample], kernels: Sequence[FittedKernel], strata: Strata | None) -> str:
    for sample, kernel in zip(samples, kernels, strict=True):
        if kernel.is_constant:
            return f"{sample.name} is constant"
    if strata is None:
        return "the kernel of x or y is constant at this gamma"
    return "x or y is constant within each stratum (to compare whole groups, use clusters=)"


def hsic_result(
    verdict: Verdict,
    kernels: Sequence[FittedKernel],
    n_rows: int,
    n_omitted: int,
    strata: Strata | None = None,
) -> KernelTestResult:
    options, by_lag = kernels[0].options, verdict.by_lag
    return KernelTestResult(
        verdict.value / n_rows**2,
        verdict.pvalue,
        n_samples=n_rows,
        method="hsic",
        null=verdict.null,
        kernel=options.kernel,
        gamma=tuple(kernel.gamma for kernel in kernels),
        n_components=None if options.exact else tuple(kernel.width for kernel in kernels),
        normalized=verdict.normalized,
        n_permutations=verdict.n_permutations,
        exact=options.exact,
        n_strata=None if strata is None else len(strata),
        n_omitted=n_omitted,
        unbiased=verdict.unbiased,
        unbiased_normalized=verdict.unbiased_normalized,
        lag=None if by_lag is None else by_lag.best,
        lags=None if by_lag is None else by_lag.lags,
        lag_normalized=None if by_lag is None else by_lag.normalized,
        lag_pvalues=None if by_lag is None else by_lag.pvalues,
        _null=verdict.distribution and verdict.distribution.scaled(1 / n_rows**2),
    )
