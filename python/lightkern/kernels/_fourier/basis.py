"""The random basis that defines a feature map."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lightkern._arrays import row_major
from lightkern._checks import check_choice, check_number
from lightkern._native import core
from lightkern._pickling import part
from lightkern._resources import interruptibly, require_memory
from lightkern.kernels._fourier.sampling import SAMPLINGS, draw_frequencies

if TYPE_CHECKING:
    from lightkern._core.features import Basis, _Rows

# Past this many radians float64 cannot fold a centre into a phase, and any phase serves as well.
_FOLDABLE = 1e300
_QUANTILE_COST, _DRAW_COST = 30_000, 1000


def check_kernel(kernel: object) -> str:
    """Return "gaussian", "laplacian" or "matern"."""
    name = check_choice("kernel", kernel, ("gaussian", "rbf", "laplacian", "matern"))
    return "gaussian" if name == "rbf" else name


def check_nu(nu: object) -> float:
    """Return the Matérn kernel's smoothness."""
    if isinstance(nu, float | np.floating) and nu == math.inf:
        return math.inf
    return check_number("nu", nu, at_least=1e-6, at_most=1e6, or_else="inf for the Gaussian kernel")


@part("basis")
@dataclass(frozen=True, eq=False)
class FourierBasis:
    """Features of the m angles ((x − centre) / scale) @ frequencies + phases.

    With D = n_components and p = D − m, they are √(2/D) times the cosines of the first p angles,
    their sines, and the cosines of the rest.
    """

    frequencies: NDArray[np.float64]
    phases: NDArray[np.float64]
    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    n_components: int

    def native(self) -> Basis:
        return core.features.Basis(self.frequencies, self.phases, self.centre, self.scale, self.n_components)

    def rows(self, x: Any) -> _Rows:
        """Return the features, not yet computed, of a float32 or float64 array or CSR matrix."""
        rows = core.features.Rows32 if x.dtype == np.float32 else core.features.Rows64
        if isinstance(x, np.ndarray):
            return rows.dense(self.native(), row_major("X", x))
        unscaled = self.frequencies if (self.scale == 1).all() else self.frequencies / self.scale[:, None]
        return rows.sparse(
            row_major("the frequencies", unscaled),
            row_major("X", x.data),
            row_major("X", x.indices, np.int64),
            row_major("X", x.indptr, np.int64),
            self.centred_on(np.zeros_like(self.centre)).phases,
            self.n_components,
        )

    def transform(self, x: Any, n_threads: int) -> NDArray[Any]:
        require_memory(
            x.shape[0] * self.n_components * x.dtype.itemsize,
            f"{x.shape[0]:,} rows of {self.n_components:,} features",
            "transform fewer rows at a time, or use FourierRidge or FourierSVC, which stream them",
        )
        return self.rows(x).transform(n_threads)

    def centred_on(self, centre: NDArray[np.float64]) -> FourierBasis:
        """Return the same features, computed from differences to another centre."""
        moved = np.flatnonzero(centre != self.centre)
        with np.errstate(over="ignore", invalid="ignore"):
            shift = np.einsum(
                "k,kj->j", ((centre - self.centre) / self.scale)[moved], self.frequencies[moved]
            )
        shift[~(np.abs(shift) < _FOLDABLE)] = 0
        return replace(self, centre=centre, phases=np.remainder(self.phases + shift, math.tau))

    def same_as(self, other: FourierBasis) -> bool:
        return self is other or all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)
        )


def frequency_factor(kernel: str, gamma: float) -> float:
    """Return what scales the frequencies from a unit length scale to this gamma's."""
    return gamma if kernel == "laplacian" else math.sqrt(2 * gamma)


def draw_basis(
    n_inputs: int,
    n_components: int,
    *,
    gamma: float,
    rng: np.random.Generator,
    kernel: str = "gaussian",
    nu: float = 1.5,
    feature_map: str = "cos_sin",
    sampling: str = "auto",
    centre: ArrayLike | None = None,
    scale: ArrayLike | None = None,
) -> FourierBasis:
    """Draw the basis whose features estimate the kernel of (x − centre) / scale."""
    kernel = check_kernel(kernel)
    check_choice("feature_map", feature_map, ("cos_sin", "cos_bias"))
    check_choice("sampling", sampling, SAMPLINGS)
    if kernel == "matern":
        nu = check_nu(nu)
        kernel = "gaussian" if nu == math.inf else kernel

    n_pairs = n_components // 2 if feature_map == "cos_sin" else 0
    n_angles = n_components - n_pairs
    # Working copies of the frequencies, and the angles of one block of rows.
    require_memory(
        8 * n_angles * (3 * n_inputs + 100),
        f"n_components={n_components:,} on {n_inputs:,} columns",
        "lower n_components",
    )
    frequencies = interruptibly(
        lambda: draw_frequencies(n_inputs, n_angles, kernel, nu, sampling, rng),
        n_angles * (_QUANTILE_COST + _DRAW_COST * n_inputs),
    )
    frequencies *= frequency_factor(kernel, gamma)
    phases = np.zeros(n_angles)
    phases[n_pairs:] = rng.uniform(0, math.tau, n_angles - n_pairs)
    return FourierBasis(
        frequencies,
        phases,
        np.zeros(n_inputs) if centre is None else np.array(centre, np.float64),
        np.ones(n_inputs) if scale is None else np.array(scale, np.float64),
        n_components,
    )
