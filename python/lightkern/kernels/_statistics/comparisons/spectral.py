"""What the comparisons share: two spectra, and MMD's second variable."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lightkern._arrays import Doubles
from lightkern.kernels._nulls.asymptotic import Asymptotics, asymptotics_of
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.spectrum import Spectrum
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.unbiased import UnbiasedHSIC, unbiased_mmd


class SpectralComparison(Comparison):
    """A comparison whose asymptotic null follows from the spectra of its two kernel matrices."""

    def __init__(self, value: float, x: Spectrum, y: Spectrum) -> None:
        self.spectra = x, y
        if min(x.trace, x.square, y.trace, y.square) > 0:
            self.value = max(value, 0.0)
            self.norm = math.sqrt(x.square) * math.sqrt(y.square)

    def asymptotics(self) -> Asymptotics:
        return asymptotics_of(*self.spectra)


class SpectralHSIC(SpectralComparison):
    """HSIC without strata. `diagonal_product` is Σ KᵢᵢLᵢᵢ of the centred kernel matrices."""

    def __init__(self, value: float, x: Spectrum, y: Spectrum, diagonal_product: float) -> None:
        super().__init__(value, x, y)
        if not self.is_degenerate:
            unbiased = UnbiasedHSIC(Strata.single(x.n_rows))
            self.unbiased = unbiased.estimate(value, x.trace * y.trace, diagonal_product)
            self.unbiased_norm = unbiased.norm(*((s.square, s.trace, s.diagonal_square) for s in (x, y)))


class SpectralMMD(SpectralComparison):
    """Squared MMD. `scatters` are each sample's Σ‖φ − its mean‖²."""

    def __init__(
        self, value: float, pooled: Spectrum, counts: Sequence[int], scatters: Sequence[float]
    ) -> None:
        super().__init__(value, pooled, side_spectrum(counts))
        self.counts, self.scatters = counts, scatters
        if not self.is_degenerate:
            self.unbiased = unbiased_mmd(value, counts, scatters)


def side_scatters(value: float, counts: Sequence[int], pooled_diagonal: Doubles) -> list[float]:
    """Return each sample's scatter about its own mean, from its rows' squared distances to the pooled one."""
    n, m = counts
    x = pooled_diagonal[:n].sum() - n * (m / (n + m)) ** 2 * value
    y = pooled_diagonal[n:].sum() - m * (n / (n + m)) ** 2 * value
    return [max(float(x), 0.0), max(float(y), 0.0)]


def side_weights(counts: Sequence[int]) -> Doubles:
    """Return MMD's w as a column: 1/n on the n rows of x, and −1/m on the m rows of y."""
    return np.repeat([1 / counts[0], -1 / counts[1]], counts)[:, None]


def side_spectrum(counts: Sequence[int]) -> Spectrum:
    """Return the spectrum of wwᵀ."""
    return Spectrum.of_vector(np.array([1 / counts[0], -1 / counts[1]]), np.array(counts))
