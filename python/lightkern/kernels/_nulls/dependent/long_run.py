"""The long-run covariance of a series: how much its sum varies, when neighbouring rows are alike.

A series' projections on the slowest cosines are nearly independent, and those of the very slowest
vary as its sum does (Müller 2007). But a persistent series has few that are slow enough. So the
fall of their sizes with frequency is fitted, and followed back to frequency zero.

The curves that are fitted are those of noise plus a slow process that forgets at some rate. Each is
weighed by its likelihood, so the doubt about the curve widens the null, and no bandwidth is chosen.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._nulls.dependent.studentized import StudentizedNull, effective_dimension

FEWEST_STEPS = 8
# With fewer, `benchmarks/dependent_rows.py` finds the level of the serial tests too high.
FEWEST_STRETCHES = 7.0
FEW_STRETCHES = (
    "a series wanders so slowly, or is so short, that it holds too few independent stretches, and the "
    "p-value cannot be trusted; test its differences (numpy.diff), remove its trend, or use a longer series"
)

_MOST_BLOCKS, _MOST_COSINES, _SLOWEST_COSINES = 512, 64, 12
# The slow process's rate of forgetting, over the whole series: n(1 − φ) for an autoregression.
_RATES = np.geomspace(2, 512, 17)
# The noise's share of the spectrum at frequency zero.
_NOISE_SHARES = np.array([0, 0.001, 0.004, 0.015, 0.05, 0.15, 0.4])
# The prior weight of no slow process at all, and that of no noise if there is one. Beyond a series'
# level, a faint slow process is the rule rather than the exception: volatility mostly comes in spells.
_PURE_PRIOR, _PURE_PRIOR_BEYOND_LEVEL = 0.5, 0.2
# Up to this rate the prior is flat in φ, which gives an autoregression's intervals their coverage.
_FLAT_PRIOR_RATE = 32.0
# Two samples that are compared mostly come from one process.
_ODDS_OF_SHARED_CURVE = 9.0
# A single column's leading directions are about its level and its spread. They need not be exact.
_N_DIRECTIONS, _POWER_ITERATIONS = 2, 8
# Narrow kernels reject too often with shorter sums, and lose much power with longer ones.
_SMOOTHING_BLOCKS = 8


@dataclass(frozen=True, eq=False)
class LongRunVariance:
    """An estimate of E‖Σ rows‖² for one series."""

    log_mean: float
    log_variance: float
    terms: Doubles  # their scatter has the long-run covariance's shape, and a trace of 1
    n_stretches: float  # about how many independent values the series' slowest part takes


def time_blocks(times: NDArray[np.int64]) -> tuple[NDArray[np.int64], int]:
    """Cut rising times into blocks of equal duration. Return each one's block, and the number of blocks."""
    duration = int(times[-1] - times[0]) + 1
    n_blocks = min(duration, _MOST_BLOCKS)
    return (times - times[0]) * n_blocks // duration, n_blocks


def long_run_variance(series: Doubles) -> LongRunVariance | None:
    """Take centred rows, or sums over `time_blocks`, with zeros at gaps. A constant series gives None."""
    fit = _CurveFit.of(series, _PURE_PRIOR)
    return None if fit is None else fit.variance(fit.weights)


def long_run_variances(
    series: Sequence[Doubles], are_equally_long: bool, are_sparse: bool
) -> list[LongRunVariance]:
    """Estimate the series' parts along their two leading directions, and the rest, each with its own curve.

    One direction may be slow where another is not: the level of daily returns forgets at once, and their
    volatility does not. Two series of one duration probably share their curves, which makes a faint slow
    process easier to see. Constant parts are left out.

    Sparse features, those of a narrow kernel, hide their slow directions under noise, so their directions
    come from moving sums. That makes them look slower than they are, which errs on the safe side.
    """
    directions = _leading_directions(
        np.concatenate([_moving_sums(each) for each in series] if are_sparse else series)
    )
    split = [_split_along(each, directions) for each in series]
    variances = []
    for position, parts in enumerate(zip(*split, strict=True)):
        pure_prior = _PURE_PRIOR if position == 0 else _PURE_PRIOR_BEYOND_LEVEL
        fits = [fit for part in parts if (fit := _CurveFit.of(part, pure_prior)) is not None]
        shared = np.zeros(1)
        if are_equally_long and len(fits) == 2:
            shared = _ODDS_OF_SHARED_CURVE * fits[0].weights * fits[1].weights / fits[0].curves.prior
        variances += [fit.variance(fit.weights + shared) for fit in fits]
    return variances


def _moving_sums(rows: Doubles) -> Doubles:
    totals, window = rows.cumsum(axis=0), min(_SMOOTHING_BLOCKS, len(rows) // 2)
    return np.asarray(totals[window:] - totals[:-window])


def _leading_directions(rows: Doubles) -> Doubles:
    directions = np.random.default_rng(0).standard_normal((rows.shape[1], _N_DIRECTIONS))
    for _ in range(_POWER_ITERATIONS):
        directions = np.linalg.qr(rows.T @ (rows @ directions)).Q
    return directions


def _split_along(rows: Doubles, directions: Doubles) -> list[Doubles]:
    parts = [np.outer(rows @ direction, direction) for direction in directions.T]
    parts.append(rows - sum(parts))
    # Labels span few directions, and leave only rounding in the others.
    return [part * (np.vdot(part, part) > 1e-12 * np.vdot(rows, rows)) for part in parts]


@dataclass(frozen=True, eq=False)
class _CurveFit:
    projections: Doubles  # on the slowest cosines
    dimension: float
    curves: _Curves
    scales: Doubles  # that fit each curve best
    weights: Doubles  # each curve's posterior probability

    @classmethod
    def of(cls, series: Doubles, pure_prior: float) -> _CurveFit | None:
        blocks, n_blocks = time_blocks(np.arange(len(series)))
        sums = np.zeros((n_blocks, series.shape[1]))
        core.statistics.add_group_sums(series, blocks, sums)
        projections = core.statistics.cross_product(_cosines(n_blocks), sums, 1)
        energies = np.einsum("jk,jk->j", projections, projections)
        if energies.sum() <= 1e-20 * np.vdot(sums, sums):
            return None
        dimension = min(effective_dimension(projections), effective_dimension(projections[:_SLOWEST_COSINES]))

        # Each energy is its curve's value, times a common scale, times χ²(dimension) / dimension.
        curves = _curves(len(energies), pure_prior)
        scales = (energies / curves.energies).mean(axis=1)
        log_likelihoods = (
            -dimension / 2 * (np.log(curves.energies).sum(axis=1) + len(energies) * np.log(scales))
        )
        weights = curves.prior * np.exp(log_likelihoods - log_likelihoods.max())
        return cls(projections, dimension, curves, scales, weights / weights.sum())

    def variance(self, weights: Doubles) -> LongRunVariance:
        """Average over the curves, with weights in proportion to these."""
        curves, weights = self.curves, weights / weights.sum()
        log_estimates = np.log(self.scales * curves.sum_variances)
        log_mean = float(weights @ log_estimates)
        doubt_of_scale = 2 / (self.dimension * len(self.projections))
        log_variance = float(weights @ (log_estimates - log_mean) ** 2) + doubt_of_scale
        # A cosine tells of the shape at frequency zero as far as the slow process still shows in it.
        terms = self.projections * np.sqrt(weights @ curves.energies)[:, None]
        n_stretches = math.exp(weights @ np.log(curves.rates)) / 2
        return LongRunVariance(log_mean, log_variance, terms / np.linalg.norm(terms), n_stretches)


def long_run_null(variances: Sequence[LongRunVariance]) -> StudentizedNull:
    """Return the null of ‖the sum of all rows‖², over independent series whose rows have mean zero."""
    estimates = np.exp([each.log_mean for each in variances])
    shares, log_variances = estimates / estimates.sum(), np.array([each.log_variance for each in variances])
    terms = np.concatenate(
        [math.sqrt(share) * each.terms for share, each in zip(shares, variances, strict=True)]
    )
    # The logarithm of χ²(d) / d has a variance of about 2 / (d − 1).
    degrees = 1 + 2 / float(shares**2 @ log_variances)
    return StudentizedNull.of_terms(terms, float(estimates.sum()), degrees)


@functools.lru_cache(maxsize=4)
def _cosines(n_blocks: int) -> Doubles:
    """Return the slowest cosines as columns, each with the norm of a column of ones."""
    half_turns = np.arange(1, min(max(n_blocks // 2, 1), _MOST_COSINES) + 1)
    return np.asarray(
        math.sqrt(2) * np.cos(np.pi * np.outer((np.arange(n_blocks) + 0.5) / n_blocks, half_turns))
    )


@dataclass(frozen=True, eq=False)
class _Curves:
    """One row or entry for each curve. The spectrum at frequency zero is 1."""

    energies: Doubles  # of the projection on each cosine
    sum_variances: Doubles
    rates: Doubles
    prior: Doubles


@functools.lru_cache(maxsize=4)
def _curves(n_cosines: int, pure_prior: float) -> _Curves:
    rates, noise = (grid.ravel() for grid in np.meshgrid(_RATES, _NOISE_SHARES))
    half_turns, rate = np.arange(1, n_cosines + 1), rates[:, None]
    # An Ornstein–Uhlenbeck process's spectrum, and what the two ends of a finite stretch take from it.
    spectrum = 1 / (1 + (np.pi * half_turns / rate) ** 2)
    slow = spectrum - 2 / rate * (1 - (-1.0) ** half_turns * np.exp(-rate)) * spectrum**2
    slow_sum = 1 + np.expm1(-rates) / rates

    noisy_prior = (1 - pure_prior) / (len(_NOISE_SHARES) - 1)
    prior = np.minimum(rates, _FLAT_PRIOR_RATE) * np.where(noise == 0, pure_prior, noisy_prior)
    return _Curves(
        np.vstack([noise[:, None] + (1 - noise[:, None]) * slow, np.ones(n_cosines)]),
        np.append(noise + (1 - noise) * slow_sum, 1.0),
        np.append(rates, _RATES[-1]),
        np.append((1 - pure_prior) * prior / prior.sum(), pure_prior),
    )
