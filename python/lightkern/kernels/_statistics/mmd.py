"""The maximum mean discrepancy between two samples, and its test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lightkern._arrays import RandomSeed
from lightkern._warnings import warn
from lightkern.kernels._nulls.choice import choose_null
from lightkern.kernels._nulls.comparison import CONSTANT, Comparison
from lightkern.kernels._nulls.dependent.design import check_design
from lightkern.kernels._nulls.dependent.row_order import ORDER_MATTERS
from lightkern.kernels._nulls.method import NullMethod
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._nulls.verdict import Verdict
from lightkern.kernels._samples.arrangement import (
    arranged_sides,
    count_clusters,
    require_clusters,
)
from lightkern.kernels._samples.pairing import pooled_samples
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.time_index import warn_of_broken_time
from lightkern.kernels._statistics.comparisons.exact import ExactMMD
from lightkern.kernels._statistics.comparisons.stored import StoredMMD
from lightkern.kernels._statistics.comparisons.streamed import StreamedMMD
from lightkern.kernels._statistics.comparisons.whitened import WhitenedMMD, can_whiten
from lightkern.kernels._statistics.designs.choice import (
    decide_with_wider,
    mmd_null,
    tries_wider_kernel,
    wider,
)
from lightkern.kernels._statistics.designs.order import (
    order_matters_to_mmd,
)
from lightkern.kernels._statistics.fitted_kernel import (
    FittedKernel,
    Gamma,
    check_options,
    fit_kernel,
    fit_kernels,
)
from lightkern.kernels._statistics.moments import stream_sides
from lightkern.kernels._statistics.stored import (
    require_storage,
)

CONSTANT_INPUT = "x and y are the same constant"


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
        return ExactMMD(samples, fitted).value
    x_sums, y_sums = stream_sides(samples, fitted, with_second_moments=False)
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
    serial: bool | None = None,
    clusters: tuple[Any, Any] | None = None,
    paired: bool = False,
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> KernelTestResult:
    """Test whether two samples come from one distribution. A small p-value says that they do not.

    The rows must be independent of each other, unless `serial`, `clusters` or `paired` says how they
    are not. The samples are as in `mmd`, and the other arguments as in `hsic_test`. With
    nan_policy="omit", rows drop from each sample apart, or pair by pair.

    Parameters
    ----------
    serial : bool or None
        True: each sample is a series in time order. False and None are as in `hsic_test`.
    clusters : a pair of labels, for the rows of x and for those of y, optional
        Each row's unit, where whole units were sampled or assigned. A label that occurs in both
        samples names one unit.
    paired : bool
        Row i of x and row i of y belong together, as one subject's before and after do.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 1000, 3))
    >>> lk.mmd_test(x, 1.5 * y[:400]).pvalue < 1e-6
    True
    >>> lk.mmd_test(x, y).pvalue < 0.01
    False
    >>> lk.mmd_test(x, x + 0.1 * y + 0.02, paired=True).pvalue < 1e-6
    True
    """
    options = check_options(n_components, kernel, nu, standardize, exact, random_state, n_threads)
    independent = choose_null(null, n_permutations, options.seed)
    design = check_design(serial, None, clusters, paired)
    design.require_support(exact=options.exact, null=null)

    samples, sides, n_omitted = arranged_sides(x, y, clusters, design.paired, nan_policy)
    require_clusters(*sides)
    if design.serial:
        warn_of_broken_time(x)
        warn_of_broken_time(y)
    n_rows = sum(sample.n_rows for sample in samples)

    candidates = fit_kernels(samples, gamma, options)
    if null == "permutation" and design.is_independent:
        require_storage(candidates[0], n_rows)
    tries_wider = tries_wider_kernel(design, gamma)
    if tries_wider:
        candidates.append(wider(candidates[0]))

    comparisons = (compare(samples, fitted) for fitted in candidates)
    method = mmd_null(design, sides, independent)
    if tries_wider:
        verdict = decide_with_wider(method, comparisons)
    elif design.is_independent:
        verdict = _decide_with_whitening(method, samples, candidates)
    else:
        verdict = method.decide_among(comparisons, [fitted.weight for fitted in candidates])

    fitted = candidates[verdict.chosen]
    verdict.warn(CONSTANT_INPUT if fitted.is_constant else "the kernel is constant at this gamma")
    if design.checks_order and order_matters_to_mmd(samples, candidates[0], design.paired):
        warn(ORDER_MATTERS)
    return replace(mmd_result(verdict, fitted, n_rows, n_omitted), n_clusters=count_clusters(*sides))


def _decide_with_whitening(
    method: NullMethod, samples: Sequence[Sample], candidates: Sequence[FittedKernel]
) -> Verdict:
    """Test on whitened features where a kernel asks for them, and report the best one's plain MMD."""
    comparisons = (
        WhitenedMMD(samples, kernel) if can_whiten(samples, kernel) else compare(samples, kernel)
        for kernel in candidates
    )
    verdict = method.decide_among(comparisons, [kernel.weight for kernel in candidates])
    best = candidates[verdict.chosen]
    if not can_whiten(samples, best):
        return verdict
    plain = compare(samples, best)
    return replace(verdict, value=plain.value, unbiased=plain.unbiased).with_null_of(verdict.value)


def compare(samples: Sequence[Sample], kernel: FittedKernel) -> Comparison:
    if kernel.is_constant:
        return CONSTANT
    if kernel.options.exact:
        return ExactMMD(samples, kernel)
    # With fewer rows than features, the features take less room than their sums.
    if sum(sample.n_rows for sample in samples) < kernel.width:
        return StoredMMD(samples, kernel)
    return StreamedMMD(samples, kernel)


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
        unbiased=verdict.unbiased,
        _null=verdict.distribution,
    )
