"""A fit from start to end: sample, search, sum over all rows, refit, calibrate."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles, row_weights
from lightkern._pickling import part
from lightkern.kernels._learners.adaptive.calibration import ErrorBars, best_sharpness, fit_error_bars
from lightkern.kernels._learners.adaptive.credits import shuffle_effects
from lightkern.kernels._learners.adaptive.encoding import Encoding, chunks
from lightkern.kernels._learners.adaptive.inputs import read_targets
from lightkern.kernels._learners.adaptive.last_fit import newton_sums, refit
from lightkern.kernels._learners.adaptive.losses import LogLoss, Loss
from lightkern.kernels._learners.adaptive.network import Network, mean_outputs
from lightkern.kernels._learners.adaptive.sample import Sample
from lightkern.kernels._samples.table import Table

_IMPORTANCE_ROWS = 1024
_CHUNK_OUTPUTS = 1 << 20


@part("adaptive model")
class Model(NamedTuple):
    encoding: Encoding
    loss: Loss
    networks: list[Network]
    error_bars: ErrorBars | None  # of a regression
    doubt: float = 0.0  # the share of a classifier's probability that is spread evenly over the classes

    def outputs(self, table: Table, n_threads: int) -> Doubles:
        outputs = np.empty((table.n_rows, self.networks[0].n_outputs))
        for rows, chunk in chunks(table):
            positions = self.encoding.positions(self.encoding.read(chunk), chunk.n_rows)
            outputs[rows] = mean_outputs(self.networks, positions, n_threads)
        return outputs

    def deviations(self, table: Table, outputs: Doubles, n_threads: int) -> Doubles:
        assert self.error_bars is not None
        deviations = np.empty(table.n_rows)
        for rows, chunk in chunks(table):
            columns = self.encoding.read(chunk)
            positions = self.encoding.positions(columns, chunk.n_rows)
            deviations[rows] = self.error_bars.deviations(
                self.encoding, columns, positions, outputs[rows], n_threads
            )
        return deviations


class LastFitSums:
    """Each network's sums over some rows. Their size does not depend on the rows, and they merge.

    Updates replace the arrays and never write into them, so a shallow copy is a snapshot.
    """

    def __init__(self, sample: Sample, folds: list[list[Network]], classes: NDArray[Any] | None) -> None:
        self._encoding, self._loss, self._weight_unit = sample.encoding, sample.loss, sample.weight_unit
        self._networks, self._classes = [network for fold in folds for network in fold], classes
        self.sums: list[Doubles] = []

    def empty_like(self) -> LastFitSums:
        empty = copy.copy(self)
        empty.sums = []
        return empty

    def merge(self, other: LastFitSums) -> LastFitSums:
        self._add(other.sums)
        return self

    def update(self, X: Any, y: Any, sample_weight: Any = None, n_threads: int = 1) -> LastFitSums:
        """Check a part of a user's rows, and add it."""
        table = Table.of("X", X)
        targets = read_targets(y, table.n_rows, self._classes)
        self.add_table(table, targets, row_weights(sample_weight, table.n_rows), n_threads, lambda _: None)
        return self

    def add_table(
        self, table: Table, y: Doubles, weights: Doubles, n_threads: int, report: Callable[[float], None]
    ) -> None:
        for rows, chunk in chunks(table):
            positions = self._encoding.positions(self._encoding.read(chunk), chunk.n_rows)
            self.add_positions(
                positions, self._loss.targets(y[rows]), weights[rows] / self._weight_unit, n_threads
            )
            report(rows.stop / table.n_rows)

    def add_positions(
        self, positions: NDArray[np.float32], targets: Doubles, weights: Doubles, n_threads: int
    ) -> None:
        step = max(1, _CHUNK_OUTPUTS // self._networks[0].n_outputs)
        for rows in (slice(start, start + step) for start in range(0, len(targets), step)):
            arrays = positions[rows], targets[rows], weights[rows]
            self._add([newton_sums(network, self._loss, *arrays, n_threads) for network in self._networks])

    def _add(self, sums: list[Doubles]) -> None:
        if self.sums and sums:
            sums = [mine + theirs for mine, theirs in zip(self.sums, sums, strict=True)]
        self.sums = sums or self.sums


def finish_model(
    sample: Sample, folds: list[list[Network]], totals: LastFitSums, rng: np.random.Generator, n_threads: int
) -> tuple[Model, Doubles]:
    """Return the model, and the variance of its outputs that each reading accounts for."""
    fit = refit(folds, totals.sums, sample, n_threads)
    effects = np.mean(
        [shuffle_effects(network, sample, _IMPORTANCE_ROWS) for network in fit.networks], axis=0
    )
    # A difference of two draws has twice their variance.
    variances = effects / (2 * sample.weights[:_IMPORTANCE_ROWS].sum())
    if isinstance(sample.loss, LogLoss):
        sharpness = best_sharpness(sample, fit)
        networks = [network.with_amplitudes(sharpness * network.amplitudes()) for network in fit.networks]
        # A handful of rows that happen to separate proves no certainty. From 100 rows on this hardly shows.
        doubt = 1 / (1 + len(sample.targets) ** 2)
        return Model(sample.encoding, sample.loss, networks, None, doubt), variances
    error_bars = fit_error_bars(sample, fit, totals.sums[0], variances, rng, n_threads)
    return Model(sample.encoding, sample.loss, fit.networks, error_bars), variances
