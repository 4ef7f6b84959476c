"""How much each column seems to matter, which decides how many cosines read it."""

from __future__ import annotations

import numpy as np

from lightkern._arrays import Doubles
from lightkern.kernels._learners.adaptive.encoding import NumberReading
from lightkern.kernels._learners.adaptive.losses import LogLoss
from lightkern.kernels._learners.adaptive.network import Network
from lightkern.kernels._learners.adaptive.sample import Sample

_MARGINAL_ROWS, _SHUFFLED_ROWS = 4096, 512
_BINS = 6
_COMMONEST_CLASSES = 8
_CHANCE_SCORE = 2.0  # standard deviations that chance often gives
# Every column keeps this share of the mean credit, as it may matter only together with another.
_MARGINAL_FLOOR, _NETWORK_FLOOR = 0.5, 0.1


def marginal_credits(sample: Sample, n_folds: int) -> list[Doubles]:
    """Credit each column by how far the target's mean differs between its bins, beyond chance.

    Each fold's credits ignore the rows that it holds out, or among many columns they would flatter it.
    """
    readings, targets = sample.encoding.readings, sample.targets[:_MARGINAL_ROWS]
    if isinstance(sample.loss, LogLoss):
        classes = np.argsort(-np.bincount(targets.astype(np.intp)), kind="stable")
        responses = (targets == classes[: min(sample.loss.n_classes - 1, _COMMONEST_CLASSES), None]).astype(
            float
        )
    else:
        responses = np.searchsorted(np.sort(targets), targets)[None].astype(float)  # ranks, for heavy tails
    responses -= responses.mean(axis=1, keepdims=True)
    responses /= np.maximum(responses.std(axis=1, keepdims=True), 1e-9)

    # Labels come commonest first, so their last bin holds the rest.
    widths = [max(each.size / _BINS, 1) if isinstance(each, NumberReading) else 1 for each in readings]
    bins = np.minimum(sample.positions[: len(targets)] / widths, _BINS - 1).astype(np.intp)
    folds = np.arange(len(targets)) % sample.n_folds
    cells = ((folds[:, None] * len(readings) + np.arange(len(readings))) * _BINS + bins).ravel()

    def sums_without_each_fold(values: Doubles) -> Doubles:
        sums = np.bincount(cells, np.repeat(values, len(readings)), sample.n_folds * len(readings) * _BINS)
        by_fold = sums.reshape(sample.n_folds, len(readings), _BINS)
        return np.asarray(by_fold.sum(axis=0) - by_fold[:n_folds])

    counts = sums_without_each_fold(np.ones(len(targets)))
    sums = np.array([sums_without_each_fold(each) for each in responses])
    chi_square = (sums**2 / np.maximum(counts, 1)).sum(axis=(0, 3))
    freedom = len(responses) * np.maximum(np.count_nonzero(counts, axis=2) - 1, 1)
    excess = np.maximum((chi_square - freedom) / np.sqrt(2 * freedom) - _CHANCE_SCORE, 0)
    return [_with_floor(np.sqrt(each), _MARGINAL_FLOOR) for each in excess]


def network_credits(network: Network, earlier: Doubles, sample: Sample) -> Doubles:
    """Credit each column by how far shuffling it moves a network's outputs."""
    effects = shuffle_effects(network, sample, _SHUFFLED_ROWS)
    return _with_floor(np.sqrt(effects), _NETWORK_FLOOR) if effects.any() else earlier


def shuffle_effects(network: Network, sample: Sample, n_rows: int) -> Doubles:
    weights = sample.weights[:n_rows].astype(np.float32)
    return network.native().shuffle_effects(network.parameters, sample.positions[:n_rows], weights)


def _with_floor(credits: Doubles, least_share: float) -> Doubles:
    return credits + (least_share * float(credits.mean()) or 1.0)
