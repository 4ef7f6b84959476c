"""HSIC and MMD tests for data that comes in pieces."""

from __future__ import annotations

import copy
import threading
from collections.abc import Sequence
from typing import Any, Self

from lightkern._arrays import RandomSeed
from lightkern._pickling import public
from lightkern._resources import resolve_threads
from lightkern.kernels._nulls.choice import choose_null
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._samples.pairing import (
    complete_pairs,
    paired_samples,
    pooled_samples,
    read_paired,
    refuse_incomplete,
    with_columns_of,
)
from lightkern.kernels._samples.sample import Sample, row_chunks
from lightkern.kernels._statistics.comparisons.streamed import SummedHSIC, SummedMMD
from lightkern.kernels._statistics.fitted_kernel import (
    FittedKernel,
    Gamma,
    check_options,
    fit_kernel,
    gamma_pair,
)
from lightkern.kernels._statistics.hsic import MIN_ROWS, hsic_result
from lightkern.kernels._statistics.mmd import CONSTANT_INPUT, mmd_result
from lightkern.kernels._statistics.moments import Moments, stream_moments

# Sums cannot be permuted, so "auto" takes the asymptotic null, and warns where it is unreliable.
_NULL = choose_null("auto", "auto", seed=0)
# Two threads that update one accumulator would otherwise lose rows. It is shared, as a lock cannot pickle.
_ADDING = threading.Lock()


class _Accumulator:
    """Fixed features, and one or two sets of sums over them. Sums are replaced, never changed in place."""

    _layouts: list[Sample]
    _kernels: list[FittedKernel]
    _nan_policy: str
    _n_threads: int | None
    _sums: list[Moments | None]
    _n_omitted: int

    def __init__(self) -> None:
        raise TypeError(f"start with {type(self).__name__}.from_sample(x, y), which fixes the features")

    @classmethod
    def _start(
        cls,
        samples: Sequence[Sample],
        kernels: Sequence[FittedKernel],
        n_sums: int,
        nan_policy: str,
        n_threads: int | None,
    ) -> Self:
        self = cls.__new__(cls)
        self._layouts = [sample.layout(f"the {sample.name} of from_sample") for sample in samples]
        self._kernels = [kernel.without_rows() for kernel in kernels]
        self._nan_policy, self._n_threads = nan_policy, n_threads
        self._sums, self._n_omitted = [None] * n_sums, 0
        return self

    @property
    def n_samples(self) -> int:
        """The rows counted so far."""
        return sum(sums.variables[0].count for sums in self._sums if sums is not None)

    def empty_like(self) -> Self:
        """Return an accumulator with the same features and no rows."""
        empty = copy.copy(self)
        empty._sums, empty._n_omitted = [None] * len(self._sums), 0
        return empty

    def merge(self, other: Self) -> Self:
        """Add the rows of an accumulator with the same features, which stays as it is. Returns self."""
        if not (
            type(other) is type(self)
            and all(a.same_as(b) for a, b in zip(self._kernels, other._kernels, strict=True))
            and all(
                (a.levels, a.is_categorical) == (b.levels, b.is_categorical)
                for a, b in zip(self._layouts, other._layouts, strict=True)
            )
        ):
            raise ValueError(
                f"only a {type(self).__name__} with the same features can be merged; "
                "call from_sample once, and make the others with empty_like()"
            )
        self._add(other._sums, other._n_omitted)
        return self

    def _add(self, sums: Sequence[Moments | None], n_omitted: int) -> None:
        with _ADDING:
            self._sums = [_total(old, new) for old, new in zip(self._sums, sums, strict=True)]
            self._n_omitted += n_omitted

    def _summed(self, arguments: dict[str, Any]) -> tuple[Moments | None, int]:
        """Return the sums over paired arguments, and the rows left out, reading a piece at a time."""
        samples, _ = read_paired(arguments)
        if self._nan_policy == "raise":
            for sample in samples:
                refuse_incomplete(sample.name, sample.incomplete_rows())
        total, n_omitted = None, 0
        for rows in row_chunks(samples[0].n_rows, sum(layout.n_columns for layout in self._layouts)):
            given = [sample.take(rows) for sample in samples]
            pieces = given if self._nan_policy == "raise" else complete_pairs(given, None, "omit", 0)[0]
            n_omitted += given[0].n_rows - pieces[0].n_rows
            if pieces[0].n_rows:
                pieces = [
                    with_columns_of(layout, piece).with_levels(layout.levels)
                    for layout, piece in zip(self._layouts, pieces, strict=True)
                ]
                total = _total(total, stream_moments(pieces, self._kernels, resolve_threads(self._n_threads)))
        return total, n_omitted


def _total(a: Moments | None, b: Moments | None) -> Moments | None:
    return a + b if a is not None and b is not None else a or b


@public
class HSICAccumulator(_Accumulator):
    """`hsic_test` in O(D²) memory, for rows that come in chunks or lie on several machines.

    Start with `from_sample`. Chunks in any split, merged in any order, give the same result. An
    accumulator pickles, and holds sums, not rows.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    >>> y = np.abs(x) + noise
    >>> total = lk.HSICAccumulator.from_sample(x[:500], y[:500])
    >>> elsewhere = total.empty_like().update(x[1000:], y[1000:])
    >>> result = total.update(x[:1000], y[:1000]).merge(elsewhere).test()
    >>> result.n_samples, result.pvalue < 1e-6
    (3000, True)
    """

    @classmethod
    def from_sample(
        cls,
        x: Any,
        y: Any,
        *,
        n_components: int | str = "auto",
        kernel: str = "gaussian",
        gamma: Gamma | tuple[Gamma, Gamma] = "median",
        nu: float = 1.5,
        standardize: bool = True,
        nan_policy: str = "raise",
        random_state: RandomSeed = 0,
        n_threads: int | None = None,
    ) -> Self:
        """Fix scales, labels and features from typical rows, without counting them.

        The arguments are those of `hsic`. Labels that these rows lack will count as one other label.
        """
        options = check_options(n_components, kernel, nu, standardize, False, random_state, n_threads)
        samples, _ = paired_samples({"x": x, "y": y}, nan_policy=nan_policy)
        kernels = [
            fit_kernel([sample], g, options) for sample, g in zip(samples, gamma_pair(gamma), strict=True)
        ]
        return cls._start(samples, kernels, 1, nan_policy, n_threads)

    def update(self, x: Any, y: Any) -> Self:
        """Count more rows, or none of them if they are refused. Returns self."""
        sums, n_omitted = self._summed({"x": x, "y": y})
        self._add([sums], n_omitted)
        return self

    def test(self) -> KernelTestResult:
        """Test the rows counted so far, against the asymptotic null."""
        if self._sums[0] is None or self.n_samples < MIN_ROWS:
            raise ValueError(
                f"the test needs at least {MIN_ROWS} rows, not {self.n_samples}; "
                "from_sample counts none, so call update"
            )
        verdict = _NULL.decide(SummedHSIC(self._sums[0]))
        verdict.warn("x or y is constant")
        return hsic_result(verdict, self._kernels, self.n_samples, self._n_omitted)


@public
class MMDAccumulator(_Accumulator):
    """`mmd_test` in O(D²) memory, for chunks, or for one reference and many batches.

    Start with `from_sample`. Chunks in any split, merged in any order, give the same result. An
    accumulator pickles, and holds sums, not rows.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> rng = np.random.default_rng(0)
    >>> rows = rng.normal(size=(5000, 4))
    >>> reference = lk.MMDAccumulator.from_sample(rows).update(x=rows)
    >>> today = rng.normal(0.3, size=(500, 4))
    >>> reference.empty_like().merge(reference).update(y=today).test().pvalue < 1e-6
    True
    """

    @classmethod
    def from_sample(
        cls,
        x: Any,
        y: Any = None,
        *,
        n_components: int | str = "auto",
        kernel: str = "gaussian",
        gamma: Gamma = "median",
        nu: float = 1.5,
        standardize: bool = True,
        nan_policy: str = "raise",
        random_state: RandomSeed = 0,
        n_threads: int | None = None,
    ) -> Self:
        """Fix scales, labels and features from typical rows of one side or both, without counting them.

        The arguments are those of `mmd`. Labels that these rows lack will count as one other label.
        """
        options = check_options(n_components, kernel, nu, standardize, False, random_state, n_threads)
        samples, _ = pooled_samples({"x": x} if y is None else {"x": x, "y": y}, nan_policy)
        return cls._start(samples[:1], [fit_kernel(samples, gamma, options)], 2, nan_policy, n_threads)

    def update(self, x: Any = None, y: Any = None) -> Self:
        """Count more rows of either sample or of both, or none of them if they are refused. Returns self."""
        if x is None and y is None:
            raise ValueError("update needs x, y or both")
        sides = [
            (None, 0) if data is None else self._summed({name: data}) for name, data in (("x", x), ("y", y))
        ]
        self._add([sums for sums, _ in sides], sum(n_omitted for _, n_omitted in sides))
        return self

    def test(self) -> KernelTestResult:
        """Test the rows counted so far, against the asymptotic null."""
        x, y = self._sums
        if x is None or y is None:
            side = "x" if x is None else "y"
            raise ValueError(
                f"the test needs at least 1 row of {side}; "
                f"from_sample counts none, so call update({side}=...)"
            )
        verdict = _NULL.decide(SummedMMD(x.variables[0], y.variables[0]))
        verdict.warn(CONSTANT_INPUT)
        return mmd_result(verdict, self._kernels[0], self.n_samples, self._n_omitted)
