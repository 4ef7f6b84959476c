"""Data in which x and y are independent given z, unless their noises share a term.

Each model takes z and two noises, and returns x and y.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtr
from scipy.stats import poisson

Arrays = tuple[np.ndarray, ...]
SHARED_NOISE = 0.5


def shifted(mean: Callable[[np.ndarray], np.ndarray], scale: float) -> Callable[..., Arrays]:
    return lambda z, e, f: (mean(z) + scale * e, mean(z) + scale * f)


def index(z: np.ndarray) -> np.ndarray:
    return z.sum(axis=1) / np.sqrt(z.shape[1])


def post_nonlinear(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> Arrays:
    return np.tanh(z.mean(axis=1) + e), (z.mean(axis=1) + f) ** 3


def heteroscedastic(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> Arrays:
    return z[:, -1] + np.exp(z[:, 0] / 2) * e, z[:, -1] + np.exp(z[:, 0] / 2) * f


def coins(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> Arrays:
    odds = expit(index(z))
    return ndtr(e) < odds, ndtr(f) < odds


def counts(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> Arrays:
    rate = np.exp(0.5 + index(z) / 2)
    return poisson.ppf(ndtr(e), rate), poisson.ppf(ndtr(f), rate)


def skewed_z(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> Arrays:
    mean = np.sqrt(z[:, 0]) + np.log(z[:, -1])
    return mean + 0.5 * e, mean + 0.5 * f


def heavy_tails(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> Arrays:
    return tuple(np.tanh(index(z)) + 0.3 * np.tan(np.pi * (ndtr(noise) - 0.5)) for noise in (e, f))


STANDARD = {
    "additive": shifted(lambda z: np.sin(2 * z[:, 0]) + (z[:, -1] ** 2 - 1) / 2, 0.5),
    "index": shifted(lambda z: np.tanh(index(z)), 0.3),
    "post-nonlinear": post_nonlinear,
    "heteroscedastic": heteroscedastic,
    "product": shifted(lambda z: z[:, 0] * z[:, -1], 0.5),
    "coins": coins,
}
HARDER = {
    "counts": counts,
    "log-normal z": skewed_z,
    "Cauchy noise": heavy_tails,
    "wave": shifted(lambda z: np.sin(2 * index(z)), 0.5),
    "radius": shifted(lambda z: np.linalg.norm(z, axis=1), 0.3),
    "saturated product": shifted(lambda z: np.tanh(2 * z[:, 0] * z[:, -1]), 0.5),
    "step": shifted(lambda z: 1.0 * (z[:, 0] > 0), 0.5),
    "triple product": shifted(lambda z: z[:, 0] * z[:, z.shape[1] // 2] * z[:, -1], 0.5),
}
MODELS = STANDARD | HARDER


def draw(model: str, n_rows: int, n_columns: int, dependent: bool, rng: np.random.Generator) -> Arrays:
    """Return x, y and z. If `dependent`, both noises get one more normal term in common."""
    z = rng.standard_normal((n_rows, n_columns))
    if model == "log-normal z":
        z = np.exp(z)
    e, f, shared = rng.standard_normal((3, n_rows))
    if dependent:
        e, f = e + SHARED_NOISE * shared, f + SHARED_NOISE * shared
    x, y = MODELS[model](z, e, f)
    return x.astype(float), y.astype(float), z
