"""HSIC where whole clusters of rows were sampled.

One test takes all rows, and weighs what lies between and within the clusters as a mixed model would.
It is mostly about the rows within, so a second takes the clusters' means alone. Cauchy's rule joins them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._resources import unique
from lightkern.kernels._nulls.comparison import CONSTANT, Comparison
from lightkern.kernels._nulls.dependent.sign_flips import SignFlips
from lightkern.kernels._nulls.method import NullMethod, cauchy_combination
from lightkern.kernels._nulls.verdict import Verdict
from lightkern.kernels._samples.arrangement import Arrangement
from lightkern.kernels._samples.strata import Strata, sort_into_strata
from lightkern.kernels._statistics.comparisons.stored import StoredHSIC, compare_stored
from lightkern.kernels._statistics.comparisons.streamed import StreamedHSIC
from lightkern.kernels._statistics.designs.groups import ClusterMeans, group_sums, n_terms_for
from lightkern.kernels._statistics.stored import StoredFeatures

# The flips of fewer clusters cannot give a small p-value, and would only dilute the other test.
_FEWEST_TO_FLIP = 5
# Centring k means inflates the variance of their product by k / (k − 1), which is bearable from here.
_FEWEST_IN_BLOCK = 10
# A cluster's term is divided by this power of its size. At 0 a few large clusters leave few signs that
# matter; at ½ all signs matter alike, but log-normal sizes lose a fifth of their information.
_SIZE_DISCOUNT = 0.25
# How the two tests share the level. Flips lose more power than permutations, so they get more.
_MEANS_AND_ALL_ROWS = 1, 2


@dataclass(frozen=True)
class ClusteredHSIC(NullMethod):
    name = "asymptotic"

    rows: Arrangement
    independent: NullMethod

    def test(self, comparison: Comparison) -> Verdict:
        assert isinstance(comparison, StoredHSIC | StreamedHSIC)
        labels, blocks = _number_clusters(self.rows)
        if len(blocks) == blocks.starts[-1] == 1:
            return self.degenerate_verdict()
        x, y = (_split(variable, labels, blocks) for variable in comparison.components())
        parts = compare_stored(x.means, y.means), _compare_all_rows(x, y)
        verdicts = [self.independent.decide(part) for part in parts if not part.is_degenerate]
        if not verdicts:
            return self.degenerate_verdict()

        stronger = min(verdicts, key=lambda verdict: verdict.pvalue)
        pvalue = stronger.pvalue
        if len(verdicts) > 1:
            pvalue = cauchy_combination(np.array([each.pvalue for each in verdicts]), _MEANS_AND_ALL_ROWS)
        return replace(
            Verdict.on(comparison, pvalue, stronger.null, stronger.distribution),
            unbiased=comparison.unbiased - _bias_of_clustering(x.model, y.model),
            is_unreliable=stronger.is_unreliable,
        ).with_null_of(stronger.value)


def _number_clusters(rows: Arrangement) -> tuple[NDArray[np.int64], Strata]:
    """Return each row's cluster, and the blocks of clusters that may change places.

    Clusters that share a stratum, even through others, form one block. So schools stay within their
    districts, while subjects who are all seen in the same waves move freely.
    """
    assert rows.clusters is not None
    labels = unique(rows.clusters, return_inverse=True)[1]
    n_clusters, n_strata = int(labels.max()) + 1, len(rows.strata)
    if n_strata == 1:
        return labels, Strata.single(n_clusters)
    from scipy.sparse import coo_array, csgraph

    stratum = np.repeat(np.arange(n_strata), rows.strata.sizes)
    links = coo_array(
        (np.ones(len(labels)), (labels, n_clusters + stratum)), shape=(n_clusters + n_strata,) * 2
    )
    order, blocks = sort_into_strata(csgraph.connected_components(links, directed=False)[1][:n_clusters])
    return np.argsort(order)[labels], blocks


@dataclass(frozen=True, eq=False)
class _Split:
    model: ClusterMeans
    means: StoredFeatures  # one row for each cluster, all of the same variance
    deviations: StoredFeatures  # of the rows from their cluster's mean, grouped by cluster

    def decorrelated_rows(self) -> Doubles:
        """Give the deviations back as much of their cluster's mean as generalised least squares would."""
        blocks, sizes = self.means.strata.sizes, self.deviations.strata.sizes
        # Centring ties the means of a small block to each other, and then their signs are not free.
        is_free = np.repeat(blocks >= _FEWEST_IN_BLOCK, blocks)
        shares = is_free * np.sqrt(self.model.within / (self.model.within + self.model.between) / sizes)
        return self.deviations.values + np.repeat(shares[:, None] * self.means.values, sizes, axis=0)


def _split(variable: StoredFeatures, labels: NDArray[np.int64], blocks: Strata) -> _Split:
    order, clusters = sort_into_strata(labels)
    deviations = StoredFeatures(variable.values[order], clusters, variable.n_threads)
    sizes = clusters.sizes.astype(np.float64)
    means = group_sums(variable.values, labels) / sizes[:, None]
    model = ClusterMeans.fit(means, sizes, float(deviations.norms[:, 0].sum()))
    return _Split(model, model.as_rows(blocks, variable.n_threads), deviations)


def _compare_all_rows(x: _Split, y: _Split) -> Comparison:
    """Under the null, each cluster's cross product is as likely to have either sign."""
    both_vary = x.deviations.norms[:, 0] * y.deviations.norms[:, 0] > 0
    if np.count_nonzero(both_vary) < _FEWEST_TO_FLIP:
        return CONSTANT
    clusters, n_threads = x.deviations.strata, x.deviations.n_threads
    weights = np.repeat(clusters.sizes**-_SIZE_DISCOUNT, clusters.sizes)[:, None]
    n_terms = n_terms_for(len(clusters), x.deviations.width * y.deviations.width)
    terms = core.statistics.stratum_cross_products(
        weights * x.decorrelated_rows(), y.decorrelated_rows(), clusters.starts, 0, n_terms, n_threads
    )
    return SignFlips(terms, n_threads)


def _bias_of_clustering(x: ClusterMeans, y: ClusterMeans) -> float:
    """Return the mean, under the null, of the estimate that is unbiased for independent rows.

    B has ones where two rows share a cluster, and H centres it.
    """
    n, shares = x.sizes.sum(), x.sizes / x.sizes.sum()
    second, third = shares @ shares, np.sum(shares**3)
    square = second - 2 * third + second**2  # ‖HBH‖² / n²
    trace = 1 - second  # tr(HB) / n
    return float(x.between * y.between * (square - trace**2 / (n - 1)))
