"""MMD where whole clusters were sampled or assigned, or where the rows come in pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._resources import unique
from lightkern.kernels._nulls.choice import PermutationMethod
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.dependent.sign_flips import SignFlips
from lightkern.kernels._nulls.dependent.studentized import StudentizedNull, effective_dimension
from lightkern.kernels._nulls.method import NullMethod
from lightkern.kernels._nulls.verdict import Verdict
from lightkern.kernels._samples.arrangement import Arrangement
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.stored import StoredMMD, compare_stored
from lightkern.kernels._statistics.comparisons.streamed import StreamedMMD
from lightkern.kernels._statistics.designs.groups import (
    ClusterMeans,
    exchangeable_rows,
    feature_sums,
    n_terms_for,
)

# With fewer clusters in a sample, its own variance is too uncertain, and the clusters are permuted.
_FEWEST_FOR_WELCH = 12


@dataclass(frozen=True)
class ClusteredMMD(NullMethod):
    """Without clusters, each pair of rows is one."""

    name = "asymptotic"

    sides: Sequence[Arrangement]
    independent: NullMethod

    def test(self, comparison: Comparison) -> Verdict:
        assert isinstance(comparison, StoredMMD | StreamedMMD)
        cells = _Cells(comparison, _number_clusters(self.sides, comparison.kernel.width))
        n_shared = np.count_nonzero(cells.present.all(axis=0))
        wants_permutations = isinstance(self.independent, PermutationMethod)
        has_few = cells.present.sum(axis=1).min() < _FEWEST_FOR_WELCH
        if n_shared == cells.n_clusters:
            found = self.independent.decide(cells.differences())
        elif n_shared == 0 and (has_few or wants_permutations):
            found = self.independent.decide(cells.against_their_sample())
        elif has_few or wants_permutations:
            found = self.independent.decide(SignFlips(cells.terms_under_null(), cells.n_threads))
        else:
            found = cells.by_welch()
            if n_shared == 0:
                # Rare values, which a sample's own variance may miss, are still seen by permutations.
                pooled = self.independent.decide(cells.against_their_sample())
                found = max(found, pooled, key=lambda verdict: verdict.pvalue)
        own_terms = cells.error_terms(cells.sizes)
        return replace(
            Verdict.on(comparison, found.pvalue, found.null, found.distribution),
            unbiased=comparison.value - float(np.vdot(own_terms, own_terms)),
            is_unreliable=found.is_unreliable,
        ).with_null_of(found.value)


def _number_clusters(sides: Sequence[Arrangement], width: int) -> list[NDArray[np.int64]]:
    """Number each sample's clusters. If they are too many, merge those that lie in the same samples."""
    x, y = (np.arange(side.n_rows) if side.clusters is None else side.clusters for side in sides)
    kinds = np.zeros(max(x.max(), y.max()) + 1, np.int64)
    kinds[x] |= 1
    kinds[y] |= 2
    merged, n_terms = np.zeros_like(kinds), n_terms_for(len(kinds), width)
    for kind in 1, 2, 3:
        merged[kinds == kind] = kind * n_terms + np.arange(np.count_nonzero(kinds == kind)) % n_terms
    labels = unique(merged[np.concatenate([x, y])], return_inverse=True)[1]
    return np.split(labels, [len(x)])


class _Cells:
    """The mean features of each cluster's rows in each sample. Arrays have the sample as their first axis."""

    def __init__(self, comparison: StoredMMD | StreamedMMD, labels: Sequence[NDArray[np.int64]]) -> None:
        self.n_clusters = int(max(side.max() for side in labels)) + 1
        self.n_threads = comparison.kernel.options.n_threads
        self.sizes = np.array([np.bincount(side, minlength=self.n_clusters) for side in labels], np.float64)
        self.present = self.sizes > 0
        sums = [
            feature_sums(sample, comparison.kernel, side, self.n_clusters)
            for sample, side in zip(comparison.samples, labels, strict=True)
        ]
        self.means = np.array(sums) / np.maximum(self.sizes, 1)[:, :, None]
        between_scatter = np.vdot(self.sizes, np.square(self._deviations(self.sizes)).sum(axis=2))
        self.model = ClusterMeans.fit(
            self.means[self.present], self.sizes[self.present], sum(comparison.scatters) - between_scatter
        )
        self.precisions = np.zeros_like(self.sizes)
        self.precisions[self.present] = self.model.precisions

    def _sample_means(self, weights: Doubles) -> Doubles:
        return np.asarray(np.einsum("sg,sgk->sk", _shares(weights), self.means))

    def _deviations(self, weights: Doubles) -> Doubles:
        return self.means - self._sample_means(weights)[:, None]

    def error_terms(self, weights: Doubles) -> Doubles:
        """Return what each cluster adds to the error in the difference of the weighted means."""
        shares = _shares(weights)
        # A cluster pulls its sample's mean towards itself, which shrinks its deviation.
        x, y = (shares / np.sqrt(np.maximum(1 - shares, 1e-12)))[:, :, None] * self._deviations(weights)
        return np.asarray(x - y)

    def terms_under_null(self) -> Doubles:
        """Return terms that add up to the difference of the weighted means, about their common mean."""
        common = self.model.precisions @ self.model.means / self.model.precisions.sum()
        x, y = _shares(self.precisions)[:, :, None] * (self.means - common)
        return np.asarray(x - y)

    def differences(self) -> Comparison:
        """Where each cluster is in both samples, its difference is as likely to have either sign."""
        differences = self.means[0] - self.means[1]
        sampling = self.model.within * (1 / self.sizes).sum(axis=0)
        # The weights must not depend on the signs, so the differences are not centred.
        between = max(float(np.square(differences).sum(axis=1).mean() - sampling.mean()), 0.0)
        variances = between + sampling
        weights = variances.min() / variances if variances.min() > 0 else np.ones(self.n_clusters)
        return SignFlips(weights[:, None] * differences, self.n_threads)

    def against_their_sample(self) -> Comparison:
        """Where no cluster is in both samples, test its mean for independence of which one it is in."""
        all_clusters, n_in_x = Strata.single(self.n_clusters), np.count_nonzero(self.present[0])
        is_in_x = (np.arange(self.n_clusters) < n_in_x).astype(np.float64)[:, None]
        return compare_stored(
            self.model.as_rows(all_clusters, self.n_threads),
            exchangeable_rows(is_in_x, self.model.precisions, all_clusters, self.n_threads),
        )

    def by_welch(self) -> Verdict:
        """Refer the difference to its cluster-robust covariance, which allows the samples to vary unalike."""
        x_mean, y_mean = self._sample_means(self.precisions)
        value, terms = float(np.square(x_mean - y_mean).sum()), self.error_terms(self.precisions)
        squares = np.einsum("gk,gk->g", terms, terms)
        if squares.sum() <= 1e-24:
            return Verdict(value, 0.0, 0.0 if value > 1e-20 else 1.0, "asymptotic")
        # Satterthwaite's degrees of freedom. For normal terms, E[square²] = (1 + 2/dimension) E[square]².
        dimension = effective_dimension(terms)
        n_effective = min(squares.sum() ** 2 / (squares @ squares) * (1 + 2 / dimension), len(terms))
        null = StudentizedNull.of_terms(terms, float(squares.sum()), dimension * max(n_effective - 2, 1))
        return Verdict(value, 0.0, null.tail(value), "asymptotic", null)


def _shares(weights: Doubles) -> Doubles:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
