"""The statistic tr(KHLH) of two kernels, with what each null distribution needs of them.

HSIC is this over n². Squared MMD is this too, with L = wwᵀ, where w is 1/n on the rows of one
sample and −1/m on those of the other.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._asymptotic import Asymptotics, asymptotics_of, stratified_asymptotics
from lightkern.kernels._fitted_kernel import FittedKernel
from lightkern.kernels._moments import FeatureSums, Moments
from lightkern.kernels._permutation import Permuter, feature_cost, feature_permuter, gram_cost, gram_permuter
from lightkern.kernels._spectrum import Spectrum
from lightkern.kernels._stored import StoredFeatures, store_kernel_matrix
from lightkern.kernels._strata import Strata

_MOST_SCATTER_VALUES = 1 << 25
# An exact trace below this, for each row, is what rounding leaves of a constant kernel.
_EXACT_NOISE = 1e-13


@dataclass(frozen=True, eq=False)
class Comparison:
    value: float
    norm: float  # √(tr(KHKH) · tr(LHLH)), which bounds the value; 0 where a variable is constant
    asymptotics: Callable[[], Asymptotics] | None
    permuter: Callable[[], Permuter] | None
    permutation_cost: float
    prefers_permutations: bool = False

    @property
    def is_degenerate(self) -> bool:
        return self.norm <= 0

    @property
    def normalized(self) -> float:
        return 0.0 if self.is_degenerate else min(self.value / self.norm, 1.0)


CONSTANT = Comparison(0.0, 0.0, None, None, 0.0)


def compare_spectra(
    value: float, x: Spectrum, y: Spectrum, permuter: Callable[[], Permuter] | None, cost: float
) -> Comparison:
    if min(x.trace, x.square, y.trace, y.square) <= 0:
        return CONSTANT
    norm = math.sqrt(x.square) * math.sqrt(y.square)
    return Comparison(max(value, 0.0), norm, lambda: asymptotics_of(x, y), permuter, cost)


def compare_moments(
    moments: Moments, permuter: Callable[[], Permuter] | None = None, cost: float = math.inf
) -> Comparison:
    x, y = moments.variables
    return compare_spectra(moments.centred_cross_square(), x.spectrum(), y.spectrum(), permuter, cost)


def compare_means(
    x: FeatureSums, y: FeatureSums, permuter: Callable[[], Permuter] | None = None, cost: float = math.inf
) -> Comparison:
    value = float(np.square(x.mean - y.mean).sum())
    return compare_spectra(value, (x + y).spectrum(), side_spectrum([x.count, y.count]), permuter, cost)


def side_weights(counts: Sequence[int]) -> Doubles:
    """Return MMD's w as a column."""
    return np.repeat([1 / counts[0], -1 / counts[1]], counts)[:, None]


def side_spectrum(counts: Sequence[int]) -> Spectrum:
    return Spectrum.of_vector(np.array([1 / counts[0], -1 / counts[1]]), np.array(counts))


def compare_stored(x: StoredFeatures, y: StoredFeatures) -> Comparison:
    if not (x.norms[:, 0] * y.norms[:, 0]).any():
        return CONSTANT
    if x.is_short and y.is_short:
        value = max(float(np.vdot(x.gram(), y.gram())), 0.0)
    else:
        value = float(np.square(core.statistics.cross_product(x.values, y.values, x.n_threads)).sum())
    cost = feature_cost(len(x.values), x.width, y.width)
    if len(x.strata) == 1:
        return compare_spectra(value, x.spectrum, y.spectrum, lambda: feature_permuter(x, y), cost)
    n_strata, width = len(x.strata), max(x.width, y.width)
    return Comparison(
        value,
        math.sqrt(x.spectrum.square) * math.sqrt(y.spectrum.square),
        lambda: stratified_asymptotics(
            x.strata.sizes, (x.stratum_scatters, y.stratum_scatters), (x.norms, y.norms)
        ),
        lambda: feature_permuter(x, y),
        cost,
        prefers_permutations=n_strata * width**2 > _MOST_SCATTER_VALUES
        or (n_strata * width) ** 2 > 1000 * cost < n_strata * width**4,
    )


def compare_kernel_matrices(x: Doubles, y: Doubles, strata: Strata, n_threads: int) -> Comparison:
    """Compare centred matrices, by permutations only."""
    if min(np.trace(x), np.trace(y)) <= _EXACT_NOISE * len(x):
        return CONSTANT
    norm = math.sqrt(np.vdot(x, x) * np.vdot(y, y))
    value = max(float(np.vdot(x, y)), 0.0)
    return Comparison(value, norm, None, lambda: gram_permuter(x, y, strata, n_threads), gram_cost(len(x)))


def exact_spectrum(n_rows: int, traces: tuple[float, float, float], kernel: FittedKernel) -> Spectrum:
    """The traces are those of all rows. The eigenvalues' proportions come from the representative rows."""
    if traces[0] <= _EXACT_NOISE * n_rows:
        return Spectrum.of_constant(n_rows)
    return Spectrum(
        n_rows, *traces, lambda: store_kernel_matrix(kernel.rows, kernel, Strata.single(len(kernel.rows)))
    )
