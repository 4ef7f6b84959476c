"""MMD between two series."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lightkern._arrays import Doubles
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.dependent.long_run import (
    FEWEST_STEPS,
    FEWEST_STRETCHES,
    long_run_null,
    long_run_variances,
    time_blocks,
)
from lightkern.kernels._nulls.method import NullMethod
from lightkern.kernels._nulls.verdict import Verdict
from lightkern.kernels._samples.arrangement import Arrangement
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._statistics.comparisons.stored import StoredMMD
from lightkern.kernels._statistics.comparisons.streamed import StreamedMMD
from lightkern.kernels._statistics.designs.groups import feature_sums
from lightkern.kernels._statistics.fitted_kernel import FittedKernel

# A sample's variance is moved towards the pooled one by this factor at most.
_LARGEST_RESCALING = 4.0
# Durations within this factor, the step between the fitted rates of forgetting, count as equal.
_LIKE_DURATIONS = 1.4
# A kernel's mean over pairs of rows is about 0.6 at the median bandwidth. Below this, it counts as narrow.
_NARROW_MEAN = 0.25


@dataclass(frozen=True)
class SerialMMD(NullMethod):
    """Refers the difference of the mean features to its long-run covariance."""

    name = "long-run"

    sides: Sequence[Arrangement]
    paired: bool
    independent: NullMethod

    def __post_init__(self) -> None:
        shortest = min(side.n_rows for side in self.sides)
        if shortest < FEWEST_STEPS:
            raise ValueError(
                f"serial=True needs at least {FEWEST_STEPS} rows in each of x and y, to see how they vary "
                f"over time, not {shortest}"
            )

    def test(self, comparison: Comparison) -> Verdict:
        assert isinstance(comparison, StoredMMD | StreamedMMD)
        x, y = (
            _block_deviations(sample, comparison.kernel, side)
            for sample, side in zip(comparison.samples, self.sides, strict=True)
        )
        series = [x - y] if self.paired else _with_pooled_variance([x, y], comparison)
        shorter, longer = sorted(int(side.times[-1] - side.times[0]) for side in self.sides)
        mean_kernel = 1 - sum(comparison.scatters) / sum(comparison.counts)
        variances = long_run_variances(
            series,
            are_equally_long=longer <= _LIKE_DURATIONS * shorter,
            are_sparse=mean_kernel < _NARROW_MEAN,
        )
        if not variances:
            # Neither series moves, so each is a single observation.
            return replace(Verdict.on(comparison, 1.0, self.name, None), has_few_stretches=True)
        null = long_run_null(variances)
        largest = max(each.log_mean for each in variances)
        weighty = [each for each in variances if each.log_mean > largest - math.log(2)]
        pvalue = null.tail(comparison.value)
        if not self.paired:
            # Rare values, which a series' own variance may miss, are still seen by the ordinary null.
            pvalue = max(pvalue, self.independent.decide(comparison).pvalue)
        return replace(
            Verdict.on(comparison, pvalue, self.name, null),
            unbiased=comparison.value - null.mean,
            has_few_stretches=min(each.n_stretches for each in weighty) < FEWEST_STRETCHES,
        )


def _block_deviations(sample: Sample, kernel: FittedKernel, side: Arrangement) -> Doubles:
    """Return what each block of time adds to the error of the mean features."""
    blocks, n_blocks = time_blocks(side.times)
    sums, counts = feature_sums(sample, kernel, blocks, n_blocks), np.bincount(blocks)
    if sample.is_constant():
        return np.zeros_like(sums)
    return np.asarray((sums - np.outer(counts, sums.sum(axis=0) / sample.n_rows)) / sample.n_rows)


def _with_pooled_variance(series: Sequence[Doubles], comparison: StoredMMD | StreamedMMD) -> list[Doubles]:
    """Under the null the samples' rows vary alike, though their memories may differ."""
    pooled = sum(comparison.scatters) / sum(comparison.counts)
    rescaled = []
    for blocks, scatter, count in zip(series, comparison.scatters, comparison.counts, strict=True):
        own = np.clip(scatter / count, pooled / _LARGEST_RESCALING, pooled * _LARGEST_RESCALING)
        rescaled.append(blocks * math.sqrt(pooled / own) if pooled > 0 else blocks)
    return rescaled
