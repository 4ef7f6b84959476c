"""A statistic's kernel arguments, and the kernel that they give on one variable."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from lightkern._arrays import Doubles, make_generator
from lightkern._checks import check_count_or_auto, check_flag, is_word
from lightkern._native import core
from lightkern._pickling import part
from lightkern._resources import require_memory, resolve_threads
from lightkern.kernels._fourier.bandwidth import check_gamma, resolve_gamma
from lightkern.kernels._fourier.basis import (
    FourierBasis,
    check_kernel,
    check_nu,
    draw_basis,
    frequency_factor,
)
from lightkern.kernels._fourier.ladder import LADDER, PAIRED_RUNGS, Rung, narrowing, pair_distances
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.scaling import (
    RANDOM_ROWS,
    pooled_epsilons,
    representative_rows,
    require_representable,
    rescaled,
    scaling_of_rows,
)

if TYPE_CHECKING:
    from lightkern._core.statistics import ExactKernel

Gamma = float | str

# gamma="multi" tries these multiples of the median bandwidth.
_BANDWIDTHS = (2.0, 1.0, 1 / 2, 1 / 4, 1 / 8)
_EXACT_MATERN = {0.5: "matern_1_2", 1.5: "matern_3_2", 2.5: "matern_5_2", math.inf: "gaussian"}
_WIDEST = 4096
_BLOCK_ROWS = 128
_MOST_KEPT_FREQUENCIES = 1 << 14
# A narrow kernel needs more features to cover its frequencies.
_FEWEST_NARROW_FEATURES = 128


@part("kernel options")
@dataclass(frozen=True)
class KernelOptions:
    n_components: int | None  # None follows the input's width
    kernel: str
    nu: float
    standardize: bool
    exact: bool
    seed: int
    n_threads: int


def check_options(
    n_components: object,
    kernel: object,
    nu: float,
    standardize: object,
    exact: object,
    random_state: object,
    n_threads: object,
) -> KernelOptions:
    standardize, exact = check_flag("standardize", standardize), check_flag("exact", exact)
    kernel = check_kernel(kernel)
    nu = check_nu(nu)
    if exact and kernel == "matern" and nu not in _EXACT_MATERN:
        raise ValueError(f"exact=True takes a nu of 0.5, 1.5, 2.5 or inf, not {nu!r}; features take any nu")
    return KernelOptions(
        check_count_or_auto("n_components", n_components),
        kernel,
        nu,
        standardize,
        exact,
        _kept_seed(random_state) if type(random_state) is int else _draw_seed(random_state),
        resolve_threads(n_threads),
    )


def _draw_seed(random_state: object) -> int:
    return int(make_generator(random_state).integers(2**63))


_kept_seed = lru_cache(maxsize=16)(_draw_seed)


def automatic_width(sample: Sample) -> int:
    """Return enough features to keep a test's power near the exact kernel's."""
    # Labels count for less than numbers: they lie at equal distances, and most are rare.
    columns = sample.n_numeric + sum(min(len(levels), 32) for levels in sample.levels)
    if columns <= 8:
        return 64 if columns == 1 else 128
    # Whole orthogonal blocks of frequencies weigh all directions alike.
    return min(2 * columns * math.ceil(128 / columns), _WIDEST)


@part("fitted kernel")
@dataclass(frozen=True, eq=False)
class FittedKernel:
    """The kernel of (x − centre) / scale. Its random features are drawn on first use."""

    options: KernelOptions
    rows: Doubles  # the representative rows, as given
    centre: Doubles
    scale: Doubles
    gamma: float
    width: int
    rung: Rung | None = None  # under gamma="auto"

    @property
    def weight(self) -> float:
        """Its share of the level, in proportion to those of the test's other kernels."""
        return 1.0 if self.rung is None else self.rung.weight

    @property
    def n_components(self) -> int | None:
        return None if self.options.exact else self.width

    @property
    def is_constant(self) -> bool:
        return bool((self.rows == self.rows[0]).all())

    @cached_property
    def basis(self) -> FourierBasis:
        n_inputs, options = len(self.centre), self.options
        draw = _kept_unit_basis if n_inputs * self.width <= _MOST_KEPT_FREQUENCIES else _unit_basis
        unit = draw(n_inputs, self.width, options.kernel, options.nu, options.seed)
        frequencies = unit.frequencies * frequency_factor(options.kernel, self.gamma)
        return FourierBasis(
            frequencies, unit.phases.copy(), self.centre.copy(), self.scale.copy(), self.width
        )

    @cached_property
    def shift(self) -> Doubles:
        """A point near the features' mean. Sums taken about it lose no digits when they are centred."""
        features = self.basis.transform(np.ascontiguousarray(self.rows[:RANDOM_ROWS:8]), 1)
        return np.asarray(features.sum(axis=0) / len(features))

    def without_rows(self) -> FittedKernel:
        """Return the same features, holding none of the user's rows, to be kept or sent elsewhere."""
        require_sums_memory([self], n_parts=1)
        bare = replace(self, rows=np.empty((0, len(self.centre))))
        vars(bare).update(basis=self.basis, shift=self.shift)
        return bare

    def same_as(self, other: FittedKernel) -> bool:
        return self.basis.same_as(other.basis) and np.array_equal(self.shift, other.shift)

    def exact_on(self, rows: Any) -> ExactKernel:
        name = _EXACT_MATERN[self.options.nu] if self.options.kernel == "matern" else self.options.kernel
        kind = getattr(core.statistics.KernelKind, name)
        return core.statistics.ExactKernel(rescaled(rows, self.centre, self.scale), kind, self.gamma)


def _unit_basis(n_inputs: int, width: int, kernel: str, nu: float, seed: int) -> FourierBasis:
    """The basis at the gamma whose `frequency_factor` is 1."""
    gamma, rng = 1.0 if kernel == "laplacian" else 0.5, np.random.default_rng([seed, 1])
    return draw_basis(n_inputs, width, gamma=gamma, rng=rng, kernel=kernel, nu=nu)


# A draw is much of a small test's time. Both variables, every bandwidth and all tests with one seed share it.
_kept_unit_basis = lru_cache(maxsize=16)(_unit_basis)


def require_sums_memory(
    kernels: Sequence[FittedKernel], n_parts: int, with_second_moments: bool = True
) -> None:
    """Refuse sums over the features that cannot fit, before any is drawn. Each thread holds a part."""
    widths = [kernel.width for kernel in kernels]
    n_values = math.prod(widths) + (sum(width**2 for width in widths) if with_second_moments else 0)
    # Beside the parts there are the total, its copy for Python, and a centred copy.
    require_memory(
        8 * (n_values + _BLOCK_ROWS * sum(widths)) * (3 + n_parts),
        f"the sums over n_components={max(widths):,} features",
        "lower n_components",
    )


def fit_kernels(samples: Sequence[Sample], gamma: object, options: KernelOptions) -> list[FittedKernel]:
    """Fit one kernel to the pooled samples, or several for "multi" and "auto"."""
    rows = representative_rows(samples, options.seed)
    centre, scale = scaling_of_rows(rows, samples[0].n_numeric, pooled_epsilons(samples))
    if not options.standardize:
        scale = np.ones_like(scale)
    require_representable(samples[0].name, centre, scale)
    starts_at_median = _names_several(gamma)
    if not (starts_at_median or is_word(gamma, "median") or is_word(gamma, "scale")):
        check_gamma(gamma, "'median', 'scale' or, in the tests, 'auto' or 'multi'")
    # "scale" is scikit-learn's rule, which looks at the columns' offsets too.
    as_given = is_word(gamma, "scale") and not options.standardize
    points = rows if as_given else rescaled(rows, centre, scale)
    number = resolve_gamma("median" if starts_at_median else gamma, points, options.kernel, options.seed)
    width = options.n_components or automatic_width(samples[0])
    kernel = FittedKernel(options, rows, centre, scale, number, width)
    if is_word(gamma, "multi"):
        return [_widened(kernel, factor) for factor in _BANDWIDTHS]
    if not starts_at_median:
        return [kernel]
    distances, n_rows = pair_distances(points, options.kernel), sum(sample.n_rows for sample in samples)
    return [_on_rung(kernel, rung, distances, n_rows) for rung in LADDER]


def pair_bandwidths(
    x: Sequence[FittedKernel], y: Sequence[FittedKernel]
) -> tuple[Sequence[tuple[int, int]], list[float]]:
    """Return the places of the kernels that HSIC tries together, and each pair's weight."""
    places: Sequence[tuple[int, int]] = PAIRED_RUNGS
    if x[0].rung is None or y[0].rung is None:
        # A variable with fewer bandwidths repeats them.
        places = [(step % len(x), step % len(y)) for step in range(max(len(x), len(y)))]
    return places, [min(x[i].weight, y[j].weight) for i, j in places]


def _names_several(gamma: object) -> bool:
    return is_word(gamma, "multi") or is_word(gamma, "auto")


def _widened(kernel: FittedKernel, factor: float) -> FittedKernel:
    power = 1 if kernel.options.kernel == "laplacian" else 2
    return replace(kernel, gamma=kernel.gamma / factor**power)


def _on_rung(median: FittedKernel, rung: Rung, distances: Doubles, n_rows: int) -> FittedKernel:
    if rung.near_share is None:
        return replace(_widened(median, rung.widening), rung=rung)
    gamma = median.gamma * narrowing(distances, median.gamma, rung.near_share, n_rows)
    width = median.options.n_components or max(median.width, _FEWEST_NARROW_FEATURES)
    return replace(median, gamma=gamma, width=width, rung=rung)


def fit_kernel(samples: Sequence[Sample], gamma: object, options: KernelOptions) -> FittedKernel:
    if _names_several(gamma):
        raise ValueError(
            f"gamma={gamma!r} is only for lightkern.hsic_test, mmd_test and their kin, which hold all rows; "
            "here pass a number, 'median' or 'scale'"
        )
    return fit_kernels(samples, gamma, options)[0]


def gamma_pair(gamma: object) -> tuple[object, object]:
    """Return x's gamma and y's."""
    if not isinstance(gamma, tuple | list | np.ndarray):
        return gamma, gamma
    if getattr(gamma, "ndim", 1) != 1 or len(gamma) != 2:
        raise ValueError(f"gamma must be one value, or a pair with one for x and one for y, not {gamma!r}")
    return gamma[0], gamma[1]
