"""The Hilbert–Schmidt independence criterion, and its test."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np

from lightkern._arrays import Doubles, RandomSeed
from lightkern._native import core
from lightkern.kernels._arguments import complete_pairs, paired_samples, read_paired
from lightkern.kernels._comparison import (
    CONSTANT,
    Comparison,
    compare_kernel_matrices,
    compare_moments,
    compare_spectra,
    compare_stored,
    exact_spectrum,
)
from lightkern.kernels._decision import Verdict, check_null_options, decide_among
from lightkern.kernels._fitted_kernel import (
    FittedKernel,
    Gamma,
    check_options,
    fit_kernel,
    fit_kernels,
    gamma_pair,
)
from lightkern.kernels._moments import stream_moments
from lightkern.kernels._permutation import Permuter, feature_cost, feature_permuter, gram_cost, gram_permuter
from lightkern.kernels._result import KernelTestResult
from lightkern.kernels._sample import Sample
from lightkern.kernels._stored import (
    StoredFeatures,
    expected_width,
    require_storage,
    store_features,
    store_kernel_matrix,
)
from lightkern.kernels._strata import Strata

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
        value = stream_moments(samples, kernels, options.n_threads, with_spread=False).centred_cross_square()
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
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> KernelTestResult:
    """Test whether x and y are independent. A small p-value says that they are not.

    The rows must be independent of each other, or be so within `strata`. The arguments that are not
    described here are those of `hsic`.

    Parameters
    ----------
    gamma
        Also "multi", which tests five bandwidths at once and reports the best one's statistic.
    null : "auto", "asymptotic" or "permutation"
        "auto" permutes where too few rows, or only rare values, carry the statistic.
    n_permutations : int or "auto"
        "auto" draws up to 9,999 (999 where each is costly), and stops once the p-value is settled.
    strata : labels with one row for each observation, optional
        Each row's batch or subject. Only dependence within them counts.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> lk.hsic_test(x, np.cos(2 * x) + noise).pvalue < 1e-6
    True
    >>> lk.hsic_test(x, noise).pvalue < 0.01
    False
    """
    options = check_options(n_components, kernel, nu, standardize, exact, random_state, n_threads)
    null_options = check_null_options(null, n_permutations, options.seed)
    if options.exact and strata is not None and null == "asymptotic":
        raise ValueError(
            "exact=True with strata has no asymptotic null; use null='permutation', or exact=False"
        )
    given, labels = read_paired({"x": x, "y": y}, strata)
    samples, groups = complete_pairs(given, labels, nan_policy, MIN_ROWS)
    fitted = [fit_kernels([sample], g, options) for sample, g in zip(samples, gamma_pair(gamma), strict=True)]
    if null == "permutation":
        for each in fitted:
            require_storage(each[0], samples[0].n_rows)
    pairs = list(islice(zip(*map(cycle, fitted), strict=True), max(map(len, fitted))))
    verdict = decide_among((compare(samples, pair, groups) for pair in pairs), len(pairs), null_options)
    constant = [
        sample.name
        for sample, each in zip(samples, fitted, strict=True)
        if verdict.is_degenerate and each[0].is_constant
    ]
    verdict.warn(f"{constant[0]} is constant" if constant else _no_variation(groups))
    n_rows = samples[0].n_rows
    return hsic_result(verdict, pairs[verdict.chosen], n_rows, given[0].n_rows - n_rows, groups)


def _no_variation(strata: Strata | None) -> str:
    return (
        "the kernel of x or y is constant at this gamma"
        if strata is None
        else "x or y is constant within each stratum"
    )


def hsic_result(
    verdict: Verdict,
    kernels: Sequence[FittedKernel],
    n_rows: int,
    n_omitted: int,
    strata: Strata | None = None,
) -> KernelTestResult:
    options = kernels[0].options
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
        _null=verdict.distribution and verdict.distribution.scaled(1 / n_rows**2),
    )


def compare(samples: Sequence[Sample], kernels: Sequence[FittedKernel], strata: Strata | None) -> Comparison:
    if any(kernel.is_constant for kernel in kernels):
        return CONSTANT
    options, n_rows = kernels[0].options, samples[0].n_rows
    if options.exact:
        return _compare_exactly(samples, kernels, strata)

    def stored() -> list[StoredFeatures]:
        groups = strata or Strata.single(n_rows)
        return [
            store_features([sample], kernel, groups) for sample, kernel in zip(samples, kernels, strict=True)
        ]

    # With fewer rows than features, the features take less room than their sums.
    if strata is not None or n_rows < max(kernel.width for kernel in kernels):
        return compare_stored(*stored())
    cost = feature_cost(n_rows, *map(expected_width, kernels))
    return compare_moments(
        stream_moments(samples, kernels, options.n_threads), lambda: feature_permuter(*stored()), cost
    )


def _compare_exactly(
    samples: Sequence[Sample], kernels: Sequence[FittedKernel], strata: Strata | None
) -> Comparison:
    n_rows, n_threads = samples[0].n_rows, kernels[0].options.n_threads
    variables = [
        (sample.dense(dtype=np.float64), kernel) for sample, kernel in zip(samples, kernels, strict=True)
    ]
    groups = strata or Strata.single(n_rows)

    def matrices() -> tuple[Doubles, Doubles]:
        return store_kernel_matrix(*variables[0], groups), store_kernel_matrix(*variables[1], groups)

    def permuter() -> Permuter:
        return gram_permuter(*matrices(), groups, n_threads)

    if strata is not None:
        return compare_kernel_matrices(*matrices(), strata, n_threads)
    x, y = (kernel.exact_on(rows) for rows, kernel in variables)
    value, x_traces, y_traces = core.statistics.exact_traces(x, y, n_threads)
    spectra = exact_spectrum(n_rows, x_traces, kernels[0]), exact_spectrum(n_rows, y_traces, kernels[1])
    return compare_spectra(value, *spectra, permuter, gram_cost(n_rows))
