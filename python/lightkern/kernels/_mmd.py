"""The maximum mean discrepancy between two samples, and its test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lightkern._arrays import RandomSeed
from lightkern._native import core
from lightkern.kernels._arguments import pooled_samples
from lightkern.kernels._comparison import (
    CONSTANT,
    Comparison,
    compare_means,
    compare_spectra,
    exact_spectrum,
    side_spectrum,
    side_weights,
)
from lightkern.kernels._decision import Verdict, check_null_options, decide_among
from lightkern.kernels._fitted_kernel import FittedKernel, Gamma, check_options, fit_kernel, fit_kernels
from lightkern.kernels._moments import FeatureSums, stream_moments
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

CONSTANT_INPUT = "x and y are the same constant"
# The exact statistic is a difference of kernel means, each at most 1.
_EXACT_NOISE = 1e-15


def mmd(
    x: Any,
    y: Any,
    *,
    n_components: int | str = "auto",
    kernel: str = "gaussian",
    gamma: Gamma = "median",
    nu: float = 1.5,
    standardize: bool = True,
    exact: bool = False,
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> float:
    """Return the squared MMD, ‖mean φ(x) − mean φ(y)‖², in its biased estimate.

    The samples may differ in length. DataFrames' columns are matched by name. Scales and the
    bandwidth come from both samples together. The other arguments are those of `hsic`.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 1000, 3))
    >>> lk.mmd(x, 2 * y) > 20 * lk.mmd(x, y)
    True
    >>> lk.mmd(x, x)
    0.0
    """
    options = check_options(n_components, kernel, nu, standardize, exact, random_state, n_threads)
    samples, _ = pooled_samples({"x": x, "y": y}, nan_policy)
    fitted = fit_kernel(samples, gamma, options)
    if fitted.is_constant:
        return 0.0
    if options.exact:
        return _compare_exactly(samples, fitted).value
    x_sums, y_sums = _sums(samples, fitted, with_spread=False)
    return float(np.square(x_sums.mean - y_sums.mean).sum())


def mmd_test(
    x: Any,
    y: Any,
    *,
    n_components: int | str = "auto",
    kernel: str = "gaussian",
    gamma: Gamma = "median",
    nu: float = 1.5,
    standardize: bool = True,
    exact: bool = False,
    null: str = "auto",
    n_permutations: int | str = "auto",
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> KernelTestResult:
    """Test whether two samples come from one distribution. A small p-value says that they do not.

    The rows must be independent of each other. The samples are as in `mmd`, and the other
    arguments as in `hsic_test`. With nan_policy="omit", rows drop from each sample apart.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 1000, 3))
    >>> lk.mmd_test(x, 1.5 * y[:400]).pvalue < 1e-6
    True
    >>> lk.mmd_test(x, y).pvalue < 0.01
    False
    """
    options = check_options(n_components, kernel, nu, standardize, exact, random_state, n_threads)
    null_options = check_null_options(null, n_permutations, options.seed)
    samples, n_omitted = pooled_samples({"x": x, "y": y}, nan_policy)
    kernels = fit_kernels(samples, gamma, options)
    n_rows = sum(sample.n_rows for sample in samples)
    if null == "permutation":
        require_storage(kernels[0], n_rows)
    verdict = decide_among((compare(samples, fitted) for fitted in kernels), len(kernels), null_options)
    verdict.warn(CONSTANT_INPUT if kernels[0].is_constant else "the kernel is constant at this gamma")
    return mmd_result(verdict, kernels[verdict.chosen], n_rows, n_omitted)


def mmd_result(verdict: Verdict, kernel: FittedKernel, n_rows: int, n_omitted: int) -> KernelTestResult:
    return KernelTestResult(
        verdict.value,
        verdict.pvalue,
        n_samples=n_rows,
        method="mmd",
        null=verdict.null,
        kernel=kernel.options.kernel,
        gamma=kernel.gamma,
        n_components=kernel.n_components,
        n_permutations=verdict.n_permutations,
        exact=kernel.options.exact,
        n_omitted=n_omitted,
        _null=verdict.distribution,
    )


def _sums(
    samples: Sequence[Sample], kernel: FittedKernel, with_spread: bool
) -> tuple[FeatureSums, FeatureSums]:
    dtype = np.result_type(*(sample.dtype for sample in samples))
    x, y = (
        stream_moments([sample], [kernel], kernel.options.n_threads, with_spread=with_spread, dtype=dtype)
        for sample in samples
    )
    return x.variables[0], y.variables[0]


def compare(samples: Sequence[Sample], kernel: FittedKernel) -> Comparison:
    if kernel.is_constant:
        return CONSTANT
    if kernel.options.exact:
        return _compare_exactly(samples, kernel)
    counts = [sample.n_rows for sample in samples]
    pooled = Strata.single(sum(counts))
    cost = feature_cost(sum(counts), expected_width(kernel), 1)

    def permuter(features: StoredFeatures) -> Permuter:
        return feature_permuter(features, StoredFeatures(side_weights(counts), pooled, features.n_threads))

    # With fewer rows than features, the features take less room than their sums.
    if sum(counts) < kernel.width:
        features = store_features(samples, kernel, pooled)
        difference = features.values[: counts[0]].mean(axis=0) - features.values[counts[0] :].mean(axis=0)
        value = float(difference @ difference)
        return compare_spectra(
            value, features.spectrum, side_spectrum(counts), lambda: permuter(features), cost
        )
    return compare_means(
        *_sums(samples, kernel, True), lambda: permuter(store_features(samples, kernel, pooled)), cost
    )


def _compare_exactly(samples: Sequence[Sample], kernel: FittedKernel) -> Comparison:
    counts, n_threads = [sample.n_rows for sample in samples], kernel.options.n_threads
    rows, weights = (
        np.concatenate([sample.dense(dtype=np.float64) for sample in samples]),
        side_weights(counts),
    )
    sides = core.statistics.ExactKernel(weights, core.statistics.KernelKind.linear, 1.0)
    value, traces, _ = core.statistics.exact_traces(kernel.exact_on(rows), sides, n_threads)

    def permuter() -> Permuter:
        pooled = Strata.single(len(rows))
        return gram_permuter(
            store_kernel_matrix(rows, kernel, pooled), weights * weights.T, pooled, n_threads
        )

    spectra = exact_spectrum(len(rows), traces, kernel), side_spectrum(counts)
    return compare_spectra(value if value > _EXACT_NOISE else 0.0, *spectra, permuter, gram_cost(len(rows)))
