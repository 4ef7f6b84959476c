"""Serial rows, clusters and small strata in which x and y are independent given z, at strength 0.

A design takes a random generator and a strength, and returns the arguments of the test.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtr, ndtri
from scipy.stats import poisson

Generator = np.random.Generator
Data = dict[str, object]
Design = Callable[[Generator, float], Data]
Mean = Callable[[np.ndarray], np.ndarray]
BURN_IN = 500


def linear(z: np.ndarray) -> np.ndarray:
    return z.sum(axis=1)


def curved(z: np.ndarray) -> np.ndarray:
    return np.sin(2 * z[:, 0]) + z[:, -1] ** 2 / 2


def autoregression(rng: Generator, shape: tuple[int, int], *weights: float) -> np.ndarray:
    """Stationary series of unit variance, one in each row."""
    denominator = [1, *-np.array(weights)]
    series = lfilter([1], denominator, rng.standard_normal((shape[0], BURN_IN + shape[1])))[:, BURN_IN:]
    return series / np.linalg.norm(lfilter([1], denominator, np.eye(1, BURN_IN)[0]))


def ar(*weights: float) -> Callable[[Generator, tuple[int, int]], np.ndarray]:
    return lambda rng, shape: autoregression(rng, shape, *weights)


persistent = ar(0.9)


def volatile(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return np.exp(0.7 * autoregression(rng, shape, 0.95)) * rng.standard_normal(shape)


def slow_and_white(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return (autoregression(rng, shape, 0.98) + rng.standard_normal(shape)) / np.sqrt(2)


def seasonal(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return autoregression(rng, shape, *[0] * 11, 0.8)


def walk(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_normal(shape).cumsum(axis=1) / np.sqrt(shape[1] / 6)


def serial(
    rng: Generator,
    strength: float,
    n_rows: int = 1000,
    noise: Callable = persistent,
    z_series: Callable = persistent,
    n_columns: int = 1,
    mean: Mean = curved,
) -> Data:
    z = z_series(rng, (n_columns, n_rows)).T
    e, f = noise(rng, (2, n_rows))
    return {"x": mean(z) + e, "y": mean(z) + f + strength * e, "z": z, "serial": True}


def serial_counts(rng: Generator, strength: float) -> Data:
    z, e, f = autoregression(rng, (3, 1000), 0.8)
    x, y = (poisson.ppf(ndtr(noise), np.exp(0.5 + z / 2)) for noise in (e, f + strength * e))
    return {"x": x, "y": y, "z": z, "serial": True}


def serial_coins(rng: Generator, strength: float) -> Data:
    z, e, f = autoregression(rng, (3, 1000), 0.9)
    return {"x": z + e > 0, "y": z + f + strength * e > 0, "z": z, "serial": True}


def serial_chain(rng: Generator, strength: float) -> Data:
    x, e, f = autoregression(rng, (3, 1000), 0.8)
    z = np.tanh(x) + e / 2
    return {"x": x, "y": z**2 + f + strength * x, "z": z, "serial": True}


def serial_trend(rng: Generator, strength: float) -> Data:
    time = np.linspace(0, 1, 500)
    e, f = autoregression(rng, (2, 500), 0.8)
    return {"x": 5 * time**2 + e, "y": 5 * time + f + strength * e, "z": time, "serial": True}


def serial_gaps(rng: Generator, strength: float) -> Data:
    data = serial(rng, strength)
    return {**data, "x": np.where(rng.random(1000) < 0.3, np.nan, data["x"]), "nan_policy": "omit"}


def overlapping_windows(rng: Generator, strength: float) -> Data:
    """x sums the last five steps of one noise, and y the next five: dependent at every lag but 0."""
    z, noise = rng.standard_normal(1000), rng.standard_normal(1009)
    sums = np.convolve(noise, np.ones(5), "valid")
    return {"x": z + sums[:-5], "y": z + sums[5:] + strength * sums[:-5], "z": z, "serial": True}


def panel(rng: Generator, strength: float, n_strata: int, n_steps: int) -> Data:
    """The table is sorted by time, and by subject within that."""
    z, e, f = (autoregression(rng, (n_strata, n_steps), 0.8).T.ravel() for _ in range(3))
    subject = np.tile(np.arange(n_strata), n_steps)
    shared = curved(z[:, None]) + rng.standard_normal(n_strata)[subject]
    return {"x": shared + e, "y": shared + f + strength * e, "z": z, "strata": subject, "serial": True}


def small_strata(
    rng: Generator, strength: float, size: int, mean: Mean = curved, n_columns: int = 1, n_strata: int = 200
) -> Data:
    """Each stratum has one level, which x, y and z all follow."""
    strata = np.repeat(np.arange(n_strata), size)
    level = rng.standard_normal(n_strata)[strata]
    z = rng.standard_normal((len(strata), n_columns)) + level[:, None] / 2
    e, f = rng.standard_normal((2, len(strata)))
    shared = 2 * level + mean(z)
    return {"x": shared + e, "y": shared + f + strength * e, "z": z, "strata": strata}


def own_curves(rng: Generator, strength: float, size: int, mean: Mean, n_strata: int = 200) -> Data:
    """How much z matters differs between strata, in the same way for x and y."""
    data = small_strata(rng, strength, size, linear, n_strata=n_strata)
    extra = rng.standard_normal(n_strata)[data["strata"]] * mean(data["z"])
    return {**data, "x": data["x"] + extra, "y": data["y"] + extra}


def own_scales(rng: Generator, strength: float, size: int) -> Data:
    data = small_strata(rng, strength, size)
    scale = np.exp(rng.standard_normal(200) / 2)[data["strata"]]
    e, f = scale * rng.standard_t(4, (2, len(scale)))
    shared = curved(data["z"])
    return {**data, "x": shared + e, "y": shared + f + strength * e}


def strata_of_odds(rng: Generator, strength: float, size: int, counts: bool) -> Data:
    strata = np.repeat(np.arange(200), size)
    z, e, f = rng.standard_normal((3, len(strata)))
    index = rng.standard_normal(200)[strata] + z
    ranks = ndtr(e), ndtr((f + strength * e) / np.hypot(1, strength))
    x, y = (poisson.ppf(rank, np.exp(index / 2 + 1)) if counts else rank < expit(index) for rank in ranks)
    return {"x": x, "y": y, "z": z, "strata": strata}


def clustered(
    rng: Generator,
    strength: float,
    n_clusters: int,
    shares: tuple[float, float, float] = (0.5, 0.5, 0.5),
    n_columns: int = 1,
    link: str = "rows",
    mean_size: int = 10,
) -> Data:
    """`shares` are the parts of the variance of x, y and z between clusters. Sizes are log-normal, plus 2."""
    sizes = (mean_size * rng.lognormal(-0.32, 0.8, n_clusters)).astype(int) + 2
    clusters = np.repeat(np.arange(n_clusters), sizes)

    def parts(share: float) -> tuple[np.ndarray, np.ndarray]:
        between = np.sqrt(share) * rng.standard_normal(n_clusters)[clusters]
        return between, np.sqrt(1 - share) * rng.standard_normal(len(clusters))

    e, f = parts(shares[0]), parts(shares[1])
    z = np.column_stack([sum(parts(shares[2])) for _ in range(n_columns)])
    cause = e[0] if link == "clusters" else sum(e)
    # An x that describes whole clusters cannot follow a z that differs within them.
    x = sum(e) + (curved(z) if shares[0] < 1 or shares[2] == 1 else 0)
    return {"x": x, "y": curved(z) + sum(f) + strength * cause, "z": z, "clusters": clusters}


SERIAL: dict[str, Design] = {
    **{
        f"AR(1), φ = {phi}, n = {n_rows:,}": partial(serial, n_rows=n_rows, noise=ar(phi), z_series=ar(phi))
        for n_rows, phi in [(200, 0), (200, 0.5), (200, 0.9), (2000, 0.9), (2000, 0.98)]
    },
    "three columns, n = 200": partial(serial, n_rows=200, n_columns=3),
    "three columns": partial(serial, n_columns=3),
    "white z, three columns": partial(serial, z_series=ar(0), n_columns=3),
    "AR(2) cycles": partial(serial, noise=ar(1.6, -0.9)),
    "changing volatility": partial(serial, noise=volatile),
    "slow noise under white noise": partial(serial, noise=slow_and_white),
    "a random season of 12": partial(serial, noise=seasonal),
    "counts": serial_counts,
    "0/1": serial_coins,
    "a chain from x through z to y": serial_chain,
    "z is time": serial_trend,
    "30% missing": serial_gaps,
    "100 subjects of 8 steps": partial(panel, n_strata=100, n_steps=8),
    "10 subjects of 50 steps": partial(panel, n_strata=10, n_steps=50),
    "4 subjects of 200 steps": partial(panel, n_strata=4, n_steps=200),
    "random walks": partial(serial, noise=walk, z_series=walk),
    "overlapping windows": overlapping_windows,
}
STRATA: dict[str, Design] = {
    **{
        f"{size} rows, {mean.__name__}": partial(small_strata, size=size, mean=mean)
        for mean in (linear, curved)
        for size in (4, 6, 12)
    },
    "2 rows, curved": partial(small_strata, size=2),
    "6 rows, three columns": partial(small_strata, size=6, n_columns=3),
    "8 strata of 12": partial(small_strata, size=12, n_strata=8),
    "6 rows, own slopes": partial(own_curves, size=6, mean=linear),
    "6 rows, own scales": partial(own_scales, size=6),
    "6 rows, 0/1": partial(strata_of_odds, size=6, counts=False),
    "6 rows, counts": partial(strata_of_odds, size=6, counts=True),
    "20 strata of 50, own curves": partial(own_curves, size=50, mean=curved, n_strata=20),
    "6 rows, own curves": partial(own_curves, size=6, mean=curved),
}
CLUSTERS: dict[str, Design] = {
    **{f"{count} clusters": partial(clustered, n_clusters=count) for count in (20, 50, 200)},
    "200 pairs": partial(clustered, n_clusters=200, mean_size=0),
    "50 clusters, x varies within them": partial(clustered, n_clusters=50, shares=(0.05, 0.5, 0.5)),
    "20 clusters, three columns": partial(clustered, n_clusters=20, n_columns=3),
    "20 clusters of about 50": partial(clustered, n_clusters=20, shares=(0.1, 0.1, 0.1), mean_size=50),
    **{
        f"{count} clusters, x and z describe clusters": partial(
            clustered, n_clusters=count, shares=(1, 0.3, 1)
        )
        for count in (20, 100)
    },
    "20 clusters, x describes clusters": partial(clustered, n_clusters=20, shares=(1, 0.3, 0.2)),
    "50 clusters, two columns describe clusters": partial(
        clustered, n_clusters=50, shares=(0.5, 0.5, 1), n_columns=2
    ),
    "100 clusters, linked by their levels": partial(clustered, n_clusters=100, link="clusters"),
}
DESIGNS = SERIAL | STRATA | CLUSTERS


def telling_strength(n_free_rows: float, noise_ratio: float = 1.0) -> float:
    """The strength at which a t test on so many independent rows has power 0.95, by Fisher's z."""
    return float(noise_ratio * np.sinh((ndtri(0.975) + ndtri(0.95)) / np.sqrt(n_free_rows - 3)))


# Where the noises are normal, the right parametric test is generalised least squares that knows their
# covariance and z's true effect. If both noises have one covariance, it makes all rows independent.
# Each stratum's level costs it a row, and so does a slope of its own.
_ROWS_PER_CLUSTER = 11.5
_NOISE_OF_A_CLUSTER_MEAN = 0.63  # of y, where 0.3 of its variance lies between clusters
STRENGTHS: dict[str, float] = {
    **{name: telling_strength(2000 if "2,000" in name else 200) for name in SERIAL if "n = " in name},
    "three columns": telling_strength(1000),
    "white z, three columns": telling_strength(1000),
    "AR(2) cycles": telling_strength(1000),
    "slow noise under white noise": telling_strength(1000),
    "a random season of 12": telling_strength(1000),
    "z is time": telling_strength(500),
    "30% missing": telling_strength(700),
    "100 subjects of 8 steps": telling_strength(700),
    "10 subjects of 50 steps": telling_strength(490),
    "4 subjects of 200 steps": telling_strength(796),
    **{
        f"{size} rows, {mean}": telling_strength(200 * (size - 1))
        for mean in ("linear", "curved")
        for size in (4, 6, 12)
    },
    "2 rows, curved": telling_strength(200),
    "6 rows, three columns": telling_strength(1000),
    "8 strata of 12": telling_strength(88),
    "6 rows, own slopes": telling_strength(800),
    "20 strata of 50, own curves": telling_strength(940),
    **{f"{count} clusters": telling_strength(count * _ROWS_PER_CLUSTER) for count in (20, 50, 200)},
    "200 pairs": telling_strength(400),
    # Without the clusters' levels, y's noise has about 0.57 of the variance of x's.
    "50 clusters, x varies within them": telling_strength(50 * _ROWS_PER_CLUSTER, np.sqrt(0.57)),
    "20 clusters, three columns": telling_strength(20 * _ROWS_PER_CLUSTER),
    "20 clusters of about 50": telling_strength(20 * 51.5),
    "50 clusters, two columns describe clusters": telling_strength(50 * _ROWS_PER_CLUSTER),
    "20 clusters, x and z describe clusters": telling_strength(19, _NOISE_OF_A_CLUSTER_MEAN),
    "100 clusters, x and z describe clusters": telling_strength(99, _NOISE_OF_A_CLUSTER_MEAN),
    "20 clusters, x describes clusters": telling_strength(20, _NOISE_OF_A_CLUSTER_MEAN),
    # A cluster's mean has a variance of about 0.57, of which 0.5 is its level.
    "100 clusters, linked by their levels": telling_strength(100, 0.57 / 0.5),
}
