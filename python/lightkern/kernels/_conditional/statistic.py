"""RCoT and RCIT on prepared columns: features, their regression on z, and the null distribution."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from lightkern._arrays import FloatArray
from lightkern._interrupts import EIGEN_COST, interruptibly
from lightkern._native import core
from lightkern.kernels._bandwidth import resolve_gamma, subsample
from lightkern.kernels._chi_square import ChiSquareNull
from lightkern.kernels._conditional.blas import one_blas_thread
from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._conditional.least_squares import (
    LeastSquares,
    linear_regressors,
    side_by_side,
)
from lightkern.kernels._conditional.residuals import Prepared, Stratum, remove_z
from lightkern.kernels._conditional.settings import Settings
from lightkern.kernels._frequencies import FourierBasis, draw_basis
from lightkern.kernels._result import KernelTestResult

_BANDWIDTH_ROWS = 200
_PUBLISHED_BANDWIDTH_ROWS = 500
_FEWEST_STRATUM_ROWS = 3
# A search drops an edge at the first test that misses it, and residuals hide a link whose sign changes
# with z. So the crossed test gets a second look, at a tenth of the level, unless the first leaves no doubt.
_NO_DOUBT = 1e-4
_SECOND_LOOK_SHARE = 0.1


@dataclass(frozen=True)
class _Features:
    strata: list[FloatArray]
    gamma: float
    width: int


@one_blas_thread()
def run_test(strata: Sequence[Stratum], settings: Settings) -> KernelTestResult:
    """Fit each stratum apart, and test what z leaves of x and y."""
    n_rows = sum(len(stratum.x[0].values) for stratum in strata)
    prepared = [
        (stratum, ready)
        for stratum in strata
        if len(stratum.x[0].values) >= _FEWEST_STRATUM_ROWS and (ready := _prepare(stratum, n_rows, settings))
    ]
    if not prepared:
        warnings.warn(
            "x or y is constant or a function of z (within each stratum, if any), so no variation is left to "
            "test; the p-value is 1",
            stacklevel=5,
        )
        return _result(0.0, None, n_rows, settings, None, None)
    result = _test_residuals(prepared, n_rows, settings, crossed=False)
    if settings.second_look and result.pvalue > _NO_DOUBT and result.statistic > 0:
        second = _test_residuals(prepared, n_rows, settings, crossed=True)
        if second.pvalue / _SECOND_LOOK_SHARE < result.pvalue:
            return replace(second, pvalue=second.pvalue / _SECOND_LOOK_SHARE)
    return result


def _test_residuals(
    prepared: Sequence[tuple[Stratum, Prepared]], n_rows: int, settings: Settings, *, crossed: bool
) -> KernelTestResult:
    """Add up the strata's cross-covariances of the features' residuals.

    `crossed` pairs x's own values with y's residuals, and the other way round. That sees y = g(x) + noise
    where g's slope changes sign along z. One factor is still a residual, so little misfit is shared.
    """
    left = [_features([ready.x for _, ready in prepared], settings)]
    right = [_features([ready.y for _, ready in prepared], settings)]
    if crossed:
        left.append(_features([_coordinates(stratum.x) for stratum, _ in prepared], settings))
        right.insert(0, _features([_coordinates(stratum.y) for stratum, _ in prepared], settings))
    edges = itertools.accumulate((side.width for side in left + right), initial=0)
    spans = [range(*ends) for ends in itertools.pairwise(edges)]
    pairs = [
        pair for both in zip(spans, spans[len(left) :], strict=False) for pair in itertools.product(*both)
    ]
    sums = np.zeros((len(pairs), len(pairs) + 1))
    for (_, ready), *features in zip(prepared, *(side.strata for side in left + right), strict=True):
        residuals = side_by_side(*features)
        residuals -= ready.regression.fit(residuals)
        # Under the null the sum of the products has variance Σ (1 − h)σ²τ², yet their squares average
        # (1 − h)²σ²τ². So products are divided by √(1 − h), and that factor comes back as the target.
        scale = np.ones(len(residuals)) if settings.published else ready.regression.residual_scale()
        residuals[:, : spans[len(left)].start] /= scale[:, None]
        products = core.conditional.products(residuals, pairs)
        sums += core.conditional.normal_equations([products], scale[:, None], 0, settings.n_threads)
    weights = interruptibly(lambda: np.linalg.eigvalsh(sums[:, :-1], UPLO="U"), EIGEN_COST * len(pairs) ** 3)
    weights /= n_rows**2
    statistic = float(np.square(sums[:, -1] / n_rows).sum())
    null = ChiSquareNull(weights[weights > 1e-12 * weights[-1]]) if weights[-1] > 0 else None
    x, y = left[0], right[-1]
    return _result(statistic, null, n_rows, settings, (x.gamma, y.gamma), (x.width, y.width))


def _result(
    statistic: float,
    null: ChiSquareNull | None,
    n_rows: int,
    settings: Settings,
    gamma: tuple[float, float] | None,
    n_components: tuple[int, int] | None,
) -> KernelTestResult:
    return KernelTestResult(
        statistic,
        1.0 if null is None else null.tail(statistic),
        n_samples=n_rows,
        method=settings.method,
        null="asymptotic",
        kernel="gaussian",
        gamma=gamma,
        n_components=n_components,
        _null=null,
    )


def _coordinates(columns: Sequence[Column]) -> FloatArray:
    return side_by_side(*(column.coordinate for column in columns))


def _prepare(stratum: Stratum, n_all_rows: int, settings: Settings) -> Prepared | None:
    n_rows = len(stratum.x[0].values)
    regression = LeastSquares(n_rows, settings.ridge, settings.n_threads, n_all_rows - n_rows)
    if settings.published:
        return _prepare_as_published(stratum, regression, settings)
    ready = remove_z(stratum, regression, settings.z_components, settings.seed)
    if ready is None or settings.method == "rcot":
        return ready
    # However many columns z has, together they weigh as much as one of y's.
    z = _coordinates(stratum.z) / math.sqrt(len(stratum.z))
    return Prepared(ready.x, side_by_side(ready.y, z), ready.regression)


def _prepare_as_published(stratum: Stratum, regression: LeastSquares, settings: Settings) -> Prepared | None:
    x, y, z = (
        _standardized(side_by_side(*(column.values for column in columns)))
        for columns in (stratum.x, stratum.y, stratum.z)
    )
    if not (x.any() and y.any()):
        return None
    rng = np.random.default_rng([settings.seed, 1])
    gamma = resolve_gamma("median", subsample(z, rng, _PUBLISHED_BANDWIDTH_ROWS), "gaussian", rng)
    basis = _published_basis(z.shape[1], settings.z_components or 100, gamma, rng)
    regression.add([linear_regressors(z[:, :0]), core.conditional.fourier(z, basis.native())])
    return Prepared(x, side_by_side(y, z) if settings.method == "rcit" else y, regression)


def _features(strata: Sequence[FloatArray], settings: Settings) -> _Features:
    """Map all strata alike. x and y start from one seed, so swapping them changes nothing."""
    rng = np.random.default_rng(settings.seed)
    values = np.ascontiguousarray(np.concatenate(strata))
    n_inputs = values.shape[1]
    sample_size = _PUBLISHED_BANDWIDTH_ROWS if settings.published else _BANDWIDTH_ROWS
    gamma = resolve_gamma(settings.gamma, subsample(values, rng, sample_size), "gaussian", rng)
    if settings.published:
        basis = _published_basis(n_inputs, settings.n_features(n_inputs), gamma, rng)
    else:
        basis = _even_basis(n_inputs, settings.n_features(n_inputs), gamma, rng)
    features = basis.transform(values, settings.n_threads)
    if settings.published:
        features = _standardized(features)
    return _Features(
        np.split(features, np.cumsum([len(part) for part in strata[:-1]], dtype=int)),
        gamma,
        basis.n_components,
    )


def _even_basis(n_inputs: int, n_components: int, gamma: float, rng: np.random.Generator) -> FourierBasis:
    """So few frequencies must be spread evenly, or the power would hang on the seed."""
    if n_inputs > 1 or n_components % 2:
        return draw_basis(n_inputs, n_components, gamma=gamma, rng=rng, sampling="orthogonal")
    count = n_components // 2
    frequencies = math.sqrt(2 * gamma) * ndtri(0.5 + (np.arange(count) + 0.5) / n_components)
    return FourierBasis(frequencies[None, :], np.zeros(count), np.zeros(1), np.ones(1), n_components)


def _published_basis(
    n_inputs: int, n_components: int, gamma: float, rng: np.random.Generator
) -> FourierBasis:
    return draw_basis(n_inputs, n_components, gamma=gamma, rng=rng, feature_map="cos_bias", sampling="iid")


def _standardized(values: FloatArray) -> FloatArray:
    spread = values.std(axis=0)
    scaled: FloatArray = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    return scaled
