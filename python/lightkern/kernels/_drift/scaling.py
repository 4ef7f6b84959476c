"""The units in which drift is measured, and the features of whole rows in those units."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern.kernels._fourier.basis import draw_basis

Singles = NDArray[np.float32]

LARGEST_DEVIATION = core.drift.LARGEST_DEVIATION
_SCALING_ROWS = 100_000
_WINSORISED_SHARE = 0.01  # at either end
# A constant's scale, as a share of its size: well above float32's rounding, and below any real change.
_CONSTANT_SCALE = 1e-5
_MOST_ANGLES = 1024


def centre_and_scale(samples: Sequence[NDArray[Any]]) -> tuple[float, float]:
    """Return the samples' winsorised mean and standard deviation, each sample counting alike.

    The deviation is taken within the samples. So neither a shift nor the samples' sizes change the unit.
    """
    moments = [found for found in map(_winsorised_moments, samples) if found is not None]
    centre = sum(mean / len(moments) for mean, _ in moments)
    scale = float(np.hypot.reduce([deviation / np.sqrt(len(moments)) for _, deviation in moments]))
    return centre, scale if scale > 0 else max(_CONSTANT_SCALE * max(abs(mean) for mean, _ in moments), 1e-30)


def _winsorised_moments(values: NDArray[Any]) -> tuple[float, float] | None:
    present = values[~np.isnan(values)]
    if len(present) == 0:
        return None
    drawn = present[:: len(present) // _SCALING_ROWS + 1].astype(np.float64)
    low, high = np.quantile(drawn, [_WINSORISED_SHARE, 1 - _WINSORISED_SHARE], method="nearest")
    # Where nearly all values are alike, the few others are all that there is to measure.
    kept = np.clip(drawn, low, high) if low < high else present.astype(np.float64)
    size = float(np.abs(kept).max()) or 1.0
    kept /= size  # so that no square overflows
    return size * float(kept.mean()), size * float(kept.std())


def shared_scale(scales: Sequence[float]) -> float:
    """Return one unit for columns that have one, as an embedding's do."""
    return float(np.hypot.reduce(np.asarray(scales) / np.sqrt(len(scales))))


def draw_turns(n_numbers: int, n_labels: int, n_columns: int, fewest_angles: int, seed: int) -> Singles:
    """Draw frequencies, in turns, for the numbers and then for each label.

    The kernel is exp(−d² / 2·n_columns), where two different labels add 2 to d², as two independent
    standardised numbers do on average. At that width, an error in the scales hardly moves a shift's MMD.
    """
    run = core.drift.SIGNAL_RUN
    n_angles = int(np.clip(-(-n_numbers // run) * run, fewest_angles, _MOST_ANGLES))
    parts = [
        draw_basis(
            count, 2 * n_angles, gamma=0.5 / n_columns, rng=np.random.default_rng([seed, which])
        ).frequencies
        for which, count in enumerate((n_numbers, n_labels))
        if count > 0
    ]
    return np.ascontiguousarray(np.vstack(parts) / (2 * np.pi), np.float32)
