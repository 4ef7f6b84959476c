"""A statistic's kernel arguments, and the kernel that they give on one variable."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lightkern._arrays import Doubles, make_generator
from lightkern._checks import check_count_or_auto, check_flag, is_word, require_memory, resolve_threads
from lightkern._native import core
from lightkern.kernels._bandwidth import check_gamma, resolve_gamma
from lightkern.kernels._frequencies import FourierBasis, check_kernel, check_nu, draw_basis
from lightkern.kernels._sample import Sample
from lightkern.kernels._scaling import (
    RANDOM_ROWS,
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
        int(make_generator(random_state).integers(2**63)),
        resolve_threads(n_threads),
    )


def automatic_width(sample: Sample) -> int:
    """Return enough features to keep a test's power near the exact kernel's."""
    # Labels count for less than numbers: they lie at equal distances, and most are rare.
    columns = sample.n_numeric + sum(min(len(levels), 32) for levels in sample.levels)
    if columns <= 8:
        return 64 if columns == 1 else 128
    # Whole orthogonal blocks of frequencies weigh all directions alike.
    return min(2 * columns * math.ceil(128 / columns), _WIDEST)


@dataclass(frozen=True, eq=False)
class FittedKernel:
    """The kernel of (x − centre) / scale. Its random features are drawn on first use."""

    options: KernelOptions
    rows: Doubles  # the representative rows, as given
    centre: Doubles
    scale: Doubles
    gamma: float
    width: int

    @property
    def n_components(self) -> int | None:
        return None if self.options.exact else self.width

    @property
    def is_constant(self) -> bool:
        return bool((self.rows == self.rows[0]).all())

    @cached_property
    def basis(self) -> FourierBasis:
        return draw_basis(
            len(self.centre),
            self.width,
            gamma=self.gamma,
            rng=np.random.default_rng([self.options.seed, 1]),
            kernel=self.options.kernel,
            nu=self.options.nu,
            centre=self.centre,
            scale=self.scale,
        )

    @cached_property
    def shift(self) -> Doubles:
        """A point near the features' mean. Sums taken about it lose no digits when they are centred."""
        features = self.basis.transform(np.ascontiguousarray(self.rows[:RANDOM_ROWS:8]), 1)
        return np.asarray(features.mean(axis=0))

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


def require_sums_memory(kernels: Sequence[FittedKernel], n_parts: int, with_spread: bool = True) -> None:
    """Refuse sums over the features that cannot fit, before any is drawn. Each thread holds a part."""
    widths = [kernel.width for kernel in kernels]
    n_values = math.prod(widths) + (sum(width**2 for width in widths) if with_spread else 0)
    # Beside the parts there are the total, its copy for Python, and a centred copy.
    require_memory(
        8 * (n_values + _BLOCK_ROWS * sum(widths)) * (3 + n_parts),
        f"the sums over n_components={max(widths):,} features",
        "lower n_components",
    )


def fit_kernels(samples: Sequence[Sample], gamma: object, options: KernelOptions) -> list[FittedKernel]:
    """Fit one kernel to the pooled samples, or several for gamma="multi"."""
    rows = representative_rows(samples, options.seed)
    centre, scale = scaling_of_rows(rows, samples[0].n_numeric)
    if not options.standardize:
        scale = np.ones_like(scale)
    require_representable(samples[0].name, centre, scale)
    several = is_word(gamma, "multi")
    rng = np.random.default_rng(options.seed)
    if not (isinstance(gamma, str) and gamma in ("median", "scale", "multi")):
        check_gamma(gamma, "'median', 'scale' or, in hsic_test and mmd_test, 'multi'")
    # "scale" is scikit-learn's rule, which looks at the columns' offsets too.
    as_given = is_word(gamma, "scale") and not options.standardize
    points = rows if as_given else rescaled(rows, centre, scale)
    middle = resolve_gamma("median" if several else gamma, points, options.kernel, rng)
    power = 1 if options.kernel == "laplacian" else 2
    width = options.n_components or automatic_width(samples[0])
    return [
        FittedKernel(options, rows, centre, scale, middle / bandwidth**power, width)
        for bandwidth in (_BANDWIDTHS if several else (1.0,))
    ]


def fit_kernel(samples: Sequence[Sample], gamma: object, options: KernelOptions) -> FittedKernel:
    if is_word(gamma, "multi"):
        raise ValueError(
            "gamma='multi' is only for lightkern.hsic_test and lightkern.mmd_test, which hold all rows; "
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
