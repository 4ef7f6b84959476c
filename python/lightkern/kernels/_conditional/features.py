"""The few Fourier features that stand for x, and for y."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from lightkern._arrays import Doubles
from lightkern.kernels._conditional.options import ConditionalOptions
from lightkern.kernels._fourier.bandwidth import resolve_gamma, subsample
from lightkern.kernels._fourier.basis import FourierBasis, draw_basis

_BANDWIDTH_ROWS = 200
PUBLISHED_BANDWIDTH_ROWS = 500


@dataclass(frozen=True)
class Features:
    """One variable's features, in each block."""

    blocks: list[Doubles]
    gamma: float
    width: int


def map_to_features(blocks: Sequence[Doubles], options: ConditionalOptions, gamma_factor: float) -> Features:
    """Map all blocks alike. x and y start from one seed, so swapping them changes nothing."""
    rng = np.random.default_rng(options.seed)
    values = np.ascontiguousarray(np.concatenate(blocks))
    n_inputs = values.shape[1]
    sample_size = PUBLISHED_BANDWIDTH_ROWS if options.published else _BANDWIDTH_ROWS
    rule = "median" if options.gamma == "auto" else options.gamma
    gamma = gamma_factor * resolve_gamma(rule, subsample(values, rng, sample_size), "gaussian", rng)
    if options.published:
        basis = published_basis(n_inputs, options.n_features(n_inputs), gamma, rng)
    else:
        basis = _even_basis(n_inputs, options.n_features(n_inputs), gamma, rng)
    features = basis.transform(values, options.n_threads)
    if options.published:
        features = standardized(features)
    ends = np.cumsum([len(part) for part in blocks[:-1]], dtype=int)
    return Features(np.split(features, ends), gamma, basis.n_components)


def _even_basis(n_inputs: int, n_components: int, gamma: float, rng: np.random.Generator) -> FourierBasis:
    """So few frequencies must be spread evenly, or the power would hang on the seed."""
    if n_inputs > 1 or n_components % 2:
        return draw_basis(n_inputs, n_components, gamma=gamma, rng=rng, sampling="orthogonal")
    count = n_components // 2
    frequencies = math.sqrt(2 * gamma) * ndtri(0.5 + (np.arange(count) + 0.5) / n_components)
    return FourierBasis(frequencies[None, :], np.zeros(count), np.zeros(1), np.ones(1), n_components)


def published_basis(n_inputs: int, n_components: int, gamma: float, rng: np.random.Generator) -> FourierBasis:
    return draw_basis(n_inputs, n_components, gamma=gamma, rng=rng, feature_map="cos_bias", sampling="iid")


def standardized(values: Doubles) -> Doubles:
    deviation = values.std(axis=0)
    scaled: Doubles = (values - values.mean(axis=0)) / np.where(deviation > 0, deviation, 1.0)
    return scaled
