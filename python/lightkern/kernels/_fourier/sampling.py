"""Draws from a kernel's Fourier transform, at unit length scale: one frequency a column.

Under every sampling each frequency has exactly the kernel's distribution, so the kernel estimate
is unbiased. The samplings differ in how evenly the frequencies cover that distribution together.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

SAMPLINGS = ("auto", "iid", "orthogonal", "sobol")

_SOBOL_DIMENSIONS = 21_200
_SOBOL_BITS = 30
_QR_OPERATIONS = 2_000_000_000
# For a small nu the tail of the lengths overflows; a frequency this high is noise already.
_LONGEST = 1e12


def draw_frequencies(
    n_inputs: int, count: int, kernel: str, nu: float, sampling: str, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return n_inputs × count draws: normal, Cauchy or, for Matérn, t with 2·nu degrees."""
    if sampling == "auto":
        sampling = choose_sampling(n_inputs, count, kernel)
    draw = {"iid": _independent, "orthogonal": _orthogonal, "sobol": _sobol}[sampling]
    return np.ascontiguousarray(draw(n_inputs, count, kernel, nu, rng))


def choose_sampling(n_inputs: int, count: int, kernel: str) -> str:
    """Return the sampling with the least error in benchmarks/kernel_error.py for such a shape."""
    if kernel == "laplacian":
        return "sobol" if n_inputs <= min(2 * count, _SOBOL_DIMENSIONS) else "iid"
    # Few directions in very many dimensions are nearly orthogonal already.
    return "orthogonal" if n_inputs <= 16 * count else "iid"


def _independent(
    n_inputs: int, count: int, kernel: str, nu: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    if kernel == "laplacian":
        return rng.standard_cauchy((n_inputs, count))
    frequencies = rng.standard_normal((n_inputs, count))
    if kernel == "matern":
        frequencies *= _t_stretch(rng.standard_gamma(nu, count), nu)
    return frequencies


def _orthogonal(
    n_inputs: int, count: int, kernel: str, nu: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Orthogonal blocks of directions (Yu et al. 2016), and one length from each quantile band."""
    from scipy.special import fdtri, gammaincinv

    if kernel == "laplacian":
        raise ValueError(
            "sampling='orthogonal' needs a kernel that is invariant to rotation, and the "
            "Laplacian is not; use sampling='sobol' or 'iid'"
        )
    # Blocks are capped, as a factorisation's time grows with the square of their width.
    width = max(1, min(n_inputs, count, math.isqrt(_QR_OPERATIONS // n_inputs)))
    n_blocks = -(-count // width)
    step = max(1, _QR_OPERATIONS // (n_inputs * width * max(width, 1000)))
    directions = np.empty((n_inputs, n_blocks, width))
    for start in range(0, n_blocks, step):
        q, r = np.linalg.qr(rng.standard_normal((min(step, n_blocks - start), n_inputs, width)))
        q *= np.copysign(1.0, np.diagonal(r, axis1=1, axis2=2))[:, None, :]
        directions[:, start : start + step] = q.transpose(1, 0, 2)

    # Neighbouring bands share a block: directions cancel each other's error best at equal lengths.
    levels = (np.arange(count) + rng.uniform(1e-9, 1 - 1e-9, count)) / count
    if kernel == "matern":
        squares = np.fmin(n_inputs * fdtri(n_inputs, 2 * nu, levels), _LONGEST**2)
    else:
        squares = 2 * gammaincinv(n_inputs / 2, levels)
    frequencies: NDArray[np.float64] = directions.reshape(n_inputs, -1)[:, :count]
    frequencies *= np.sqrt(squares)
    return frequencies[:, rng.permutation(count)]


def _sobol(
    n_inputs: int, count: int, kernel: str, nu: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Scrambled Sobol points through the inverse distribution function."""
    from scipy.special import gammaincinv, ndtri
    from scipy.stats import qmc

    if n_inputs > _SOBOL_DIMENSIONS:
        raise ValueError(
            f"sampling='sobol' takes at most {_SOBOL_DIMENSIONS:,} columns, not {n_inputs:,}; "
            "use sampling='iid'"
        )
    sequence = qmc.Sobol(n_inputs + (kernel == "matern"), bits=_SOBOL_BITS, seed=rng)
    points = sequence.random_base2((count - 1).bit_length())[:count].T
    points += 0.5 ** (_SOBOL_BITS + 1)  # the middle of each cell, so never 0
    # w and -w give the same kernel estimate, so the points need only cover half of the space.
    first = int(kernel == "matern")
    points[first] = (1 + points[first]) / 2
    frequencies: NDArray[np.float64]
    if kernel == "laplacian":
        frequencies = np.tan(np.pi * (points - 0.5))
    elif kernel == "matern":
        frequencies = ndtri(points[1:]) * _t_stretch(gammaincinv(nu, points[0]), nu)
    else:
        frequencies = ndtri(points)
    frequencies *= rng.choice([-1.0, 1.0], count)
    return frequencies


def _t_stretch(gamma_draws: NDArray[np.float64], nu: float) -> NDArray[np.float64]:
    """Return the factors that turn normal vectors into multivariate t ones."""
    return np.asarray(np.maximum(gamma_draws / nu, _LONGEST**-2) ** -0.5)
