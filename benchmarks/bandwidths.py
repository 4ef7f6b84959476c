"""Power, false positives and time of gamma="auto": the tables of docs/reference/calibration.md.

    python benchmarks/bandwidths.py [power] [level] [time]

Cells are saved as in calibration.py. The exit status is 1 if a cell's 99% interval misses its target.
"""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats
from threadpoolctl import threadpool_limits

import calibration
import dependent_problems
import harness
import lightkern as lk
import problems
from calibration import LEVEL, judged, marked, row

TRIALS = 400
NULL_TRIALS, NULL_ROWS = 200, 300
GAMMAS = ("median", "multi", "auto")
MIXTURE_POWER, SHIFT_LOSS, MOST_FALSE_POSITIVES, MOST_SECONDS = 0.92, 0.05, 0.07, 0.1
CODE = harness.code_key(__file__, calibration.__file__, problems.__file__, dependent_problems.__file__)


def pvalues(test: Callable[..., Any], problem: problems.Problem, n: int, rng: Generator) -> list[float]:
    x, y = problem(rng, n)
    seed = int(rng.integers(2**32))
    return [test(x, y, gamma=gamma, random_state=seed, n_threads=1).pvalue for gamma in GAMMAS]


def power() -> None:
    row("test", "problem", "n", *(f'`"{gamma}"`' for gamma in GAMMAS), is_header=True)
    partial, mmd, hsic = functools.partial, lk.mmd_test, lk.hsic_test
    for test, label, problem, n, n_trials in [
        (mmd, "mixture, deviation 2", partial(problems.mixture, deviation=2), 500, TRIALS),
        (mmd, "mixture, deviation 0.6", partial(problems.mixture, deviation=0.6), 500, TRIALS),
        (mmd, "mean, 1 column", partial(problems.shifted, d=1, size=3.4), 200, TRIALS),
        (mmd, "mean, 10 columns", partial(problems.shifted, d=10, size=5), 200, TRIALS),
        (mmd, "blobs", problems.blobs, 500, 100),
        (mmd, "spread, 5 columns", partial(problems.stretched, d=5, size=2.5), 250, 100),
        (hsic, "linear, 10 columns", problems.weak_linear, 500, 100),
        (hsic, "square, 1 column", problems.weak_square, 500, 100),
        (hsic, "ripple, 12 radians", partial(problems.ripple, frequency=12), 500, 100),
    ]:
        name = f"bandwidths/{label}"
        found = calibration.trials(name, n_trials, partial(pvalues, test, problem, n), CODE)
        median, multi, auto = (found <= LEVEL).T
        loss = median.astype(float) - auto
        loses = (
            label.startswith("mean") and loss.mean() - stats.norm.ppf(0.995) * stats.sem(loss) > SHIFT_LOSS
        )
        shown = marked(
            name, judged(name, auto, MIXTURE_POWER if label.startswith("mixture") else 0, 1), loses
        )
        row(f"`{test.__name__}`", label, n, f"{median.mean():.3f}", f"{multi.mean():.3f}", shown)


def four_clusters(rng: Generator, n: int) -> Any:
    return problems.mixture(rng, n, deviation=1)[0]


def dependent_pvalue(test: str, design: str, rng: Generator) -> float:
    """Each variable has about NULL_ROWS rows."""
    options: dict[str, Any] = {design: True}
    if design == "serial":
        x, y = dependent_problems.autoregression(0.8, columns=2)(rng, NULL_ROWS).T
    elif design == "paired":
        x, y = 2 * rng.normal(size=NULL_ROWS) + rng.normal(size=(2, NULL_ROWS))
    else:
        labels = dependent_problems.cluster_labels(rng, 20)
        x, y = dependent_problems.clustered(rng, labels, columns=2).T
        options["clusters"] = labels if test == "hsic_test" else (labels, labels + 20)
    return float(getattr(lk, test)(x, y, gamma="auto", random_state=rng, n_threads=1, **options).pvalue)


def level() -> None:
    draws = [problems.heavy_tailed, problems.tied, four_clusters]
    designs = ["serial", "clusters", "paired"]
    row("test", *(draw.__name__.replace("_", " ") for draw in draws), *designs, is_header=True)
    pooled = []
    for test in ("hsic_test", "mmd_test"):
        trials = {
            draw.__name__: functools.partial(calibration.null_pvalue, test, draw, NULL_ROWS, gamma="auto")
            for draw in draws
        }
        for design in designs if test == "mmd_test" else designs[:-1]:
            trials[design] = functools.partial(dependent_pvalue, test, design)
        rates = []
        for label, trial in trials.items():
            name = f"bandwidths/level/{test}/{label}"
            pooled.append(calibration.trials(name, NULL_TRIALS, trial, CODE))
            rates.append(judged(name, pooled[-1] <= LEVEL, 0, MOST_FALSE_POSITIVES))
        row(f"`{test}`", *rates)
    calibration.print_pooled("bandwidths/level", np.concatenate(pooled))


def time() -> None:
    x, y = problems.mixture(np.random.default_rng(0), 500, deviation=0.6)
    seconds = harness.race(
        *(functools.partial(lk.mmd_test, x, y, gamma=gamma) for gamma in GAMMAS), repeats=5
    )
    for gamma, each in zip(GAMMAS, seconds, strict=True):
        print(f"the mixture, {gamma}:", marked(f"time/{gamma}", f"{1e3 * each:.0f} ms", each > MOST_SECONDS))


if __name__ == "__main__":
    sections = {"power": power, "level": level, "time": time}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    warnings.filterwarnings("ignore", ".*constant.*")  # small samples of tied data sometimes are
    with threadpool_limits(1):
        for section in sys.argv[1:] or sections:
            sections[section]()
    sys.exit(f"missed: {', '.join(calibration.MISSES)}" if calibration.MISSES else 0)
