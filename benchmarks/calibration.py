"""False positives and power of hsic_test and mmd_test: the tables of docs/reference/calibration.md.

    python benchmarks/calibration.py [counts] [hsic] [mmd] [options] [power] [equal-time]

Each cell has its own seed and is saved as it ends, so a stopped run goes on where it was, unless the code
has changed since. The exit status is 1 if a cell misses its target,
that is, if its 99% interval lies outside.
"""

import functools
import json
import sys
import time
import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import optimize, stats
from threadpoolctl import threadpool_limits

import harness
import lightkern as lk
import problems
from lightkern.kernels._samples.pairing import paired_samples
from lightkern.kernels._statistics import hsic as _hsic
from lightkern.kernels._statistics.fitted_kernel import check_options, fit_kernel

LEVEL, SMALL_LEVEL = 0.05, 0.001
LEVEL_TRIALS, LARGE_LEVEL_TRIALS, POWER_TRIALS = 400, 200, 200
RIVAL_ROWS = 500
MISSES: list[str] = []
CODE = harness.code_key(__file__, problems.__file__)


def cell(name: str, measure: Callable[[Generator], Any], code: str = CODE) -> Any:
    path = harness.RESULTS / "calibration.jsonl"
    for line in path.read_text(encoding="utf-8").splitlines() if path.exists() else []:
        record = json.loads(line)
        if (record["cell"], record.get("code")) == (name, code):
            return record["value"]
    start = time.process_time()
    value = measure(np.random.default_rng(zlib.crc32(name.encode())))
    harness.save(
        "calibration", {"cell": name, "code": code, "seconds": time.process_time() - start, "value": value}
    )
    return value


def trials(name: str, count: int, trial: Callable[[Generator], Any], code: str = CODE) -> np.ndarray:
    return np.array(cell(name, lambda rng: [trial(rng) for _ in range(count)], code))


def judged(name: str, rejected: np.ndarray, lowest: float, highest: float, digits: int = 3) -> str:
    interval = stats.binomtest(int(rejected.sum()), rejected.size).proportion_ci(0.99)
    return marked(name, f"{rejected.mean():.{digits}f}", interval.low > highest or interval.high < lowest)


def marked(name: str, text: str, missed: bool) -> str:
    MISSES.extend([name] * bool(missed))
    return f"{text} (missed)" if missed else text


def row(*cells: object, is_header: bool = False) -> None:
    print("\n" * is_header + "| " + " | ".join(map(str, cells)) + " |", flush=True)
    if is_header:
        print("|---" * len(cells) + "|")


def null_pvalue(test: str, draw: Callable[..., Any], n: int, rng: Generator, **options: Any) -> float:
    """For mmd_test, the n rows are split one to two."""
    options.update(random_state=rng, n_threads=1)
    if draw is problems.subjects:
        x, y, strata = draw(rng, n)
        return lk.hsic_test(x, y, strata=strata, **options).pvalue
    if test == "hsic_test":
        return lk.hsic_test(draw(rng, n), draw(rng, n), **options).pvalue
    rows = draw(rng, n)
    return lk.mmd_test(rows[: n // 3], rows[n // 3 :], **options).pvalue


def level(test: str) -> None:
    sizes = (20, 100, 1000, 10_000)
    row(f"`{test}`", *(f"n = {n:,}" for n in sizes), is_header=True)
    pooled = []
    for draw in (
        problems.normal,
        problems.heavy_tailed,
        problems.tied,
        problems.categorical,
        problems.real,
    ):
        lowest = 0.03 if draw in (problems.normal, problems.heavy_tailed) else 0
        rates = []
        for n in sizes:
            name = f"level/{test}/{draw.__name__}/{n}"
            count = LEVEL_TRIALS if n <= 1000 else LARGE_LEVEL_TRIALS
            pooled.append(trials(name, count, functools.partial(null_pvalue, test, draw, n)))
            rates.append(judged(name, pooled[-1] <= LEVEL, lowest, 0.07))
        row(draw.__name__.replace("_", "-"), *rates)
    print_pooled(f"level/{test}", np.concatenate(pooled))


def print_pooled(name: str, pvalues: np.ndarray) -> None:
    rate = judged(f"{name}/pooled", pvalues <= SMALL_LEVEL, 0, 0.003, digits=4)
    print(
        f"\nAll {pvalues.size:,} trials: {np.mean(pvalues <= LEVEL):.3f} at {LEVEL}, {rate} at {SMALL_LEVEL}"
    )


def options() -> None:
    row("test", "data", "n", "arguments", f"at {LEVEL}", f"at {SMALL_LEVEL}", is_header=True)
    for test, draw, n, arguments in [
        ("hsic_test", problems.subjects, 200, {}),
        ("hsic_test", problems.subjects, 1000, {}),
        ("hsic_test", problems.rare, 500, {}),
        ("hsic_test", problems.many_labels, 100, {}),
        ("hsic_test", problems.wide, 50, {}),
        ("hsic_test", problems.heavy_tailed, 200, {"gamma": "multi"}),
        ("hsic_test", problems.normal, 200, {"exact": True}),
        ("mmd_test", problems.rare, 500, {}),
        ("mmd_test", problems.wide, 50, {}),
        ("mmd_test", problems.heavy_tailed, 200, {"gamma": "multi"}),
        ("mmd_test", problems.normal, 200, {"exact": True}),
    ]:
        name = f"options/{test}/{draw.__name__}/{n}/{arguments}"
        pvalues = trials(name, LEVEL_TRIALS, functools.partial(null_pvalue, test, draw, n, **arguments))
        shown = "".join(
            f"`{key}={json.dumps(value) if key == 'gamma' else value}`" for key, value in arguments.items()
        )
        rates = judged(name, pvalues <= LEVEL, 0, 0.07), judged(name, pvalues <= SMALL_LEVEL, 0, 0.003)
        row(
            f"`{test}`",
            draw.__name__.replace("_", " "),
            f"{n:,}",
            "`strata`" if draw is problems.subjects else shown,
            *rates,
        )


def asymptotic_level(rng: Generator) -> list[float]:
    """Return one data set's expected count, and how often the asymptotic test rejects its permutations."""
    draws = [problems.normal, problems.heavy_tailed, problems.tied, problems.categorical, problems.real]
    draws += [problems.rare, problems.many_labels]
    n, settings = int(2 ** rng.uniform(4, 8.5)), check_options("auto", "gaussian", 1.5, True, False, rng, 1)
    samples, _ = paired_samples({name: draws[rng.integers(len(draws))](rng, n) for name in "xy"})
    comparison = _hsic.compare(
        samples, [fit_kernel([sample], "median", settings) for sample in samples], None
    )
    if comparison.is_degenerate or (null := comparison.asymptotics().null()) is None:
        return asymptotic_level(rng)
    permuted = comparison.permuter().statistics(settings.seed, 1, 4000)
    bounds = [
        optimize.brentq(lambda v, a=a: null.tail(v) - a, null.offset, 1e3 * permuted.max())
        for a in (LEVEL, SMALL_LEVEL)
    ]
    return [comparison.asymptotics().expected_count, *(float(np.mean(permuted >= bound)) for bound in bounds)]


def counts() -> None:
    found = trials("counts", 400, asymptotic_level)
    row("expected count", "data sets", f"at {LEVEL}", "worst", f"at {SMALL_LEVEL}", "worst", is_header=True)
    for low, high in ((0, 1), (1, 2), (2, 5), (5, 10), (10, 20), (20, np.inf)):
        _, usual, small = found[(low <= found[:, 0]) & (found[:, 0] < high)].T
        rates = f"{usual.mean():.3f}", f"{usual.max():.3f}", f"{small.mean():.4f}", f"{small.max():.4f}"
        row(f"{low} to {high}" if high < np.inf else f"{low} or more", len(usual), *rates)


def both_kernels(test: Callable[..., Any], problem: problems.Problem, n: int, rng: Generator) -> list[float]:
    x, y = problem(rng, n)
    seed = int(rng.integers(2**32))
    return [test(x, y, exact=exact, random_state=seed, n_threads=1).pvalue for exact in (False, True)]


def power() -> None:
    row("test", "problem", "n", "features", "exact kernel", is_header=True)
    both = (500, 2000)
    for test, label, problem, sizes, allowed in [
        (lk.hsic_test, "linear, 10 columns", problems.weak_linear, both, 0.05),
        (lk.hsic_test, "square, 1 column", problems.weak_square, both, 0.05),
        (lk.hsic_test, "spread, 5 and 2 columns", problems.weak_spread, both, 0.05),
        (lk.hsic_test, "signs, 4 columns", problems.weak_signs, both, 0.05),
        (lk.mmd_test, "tails, 1 column", problems.heavier_tails, both, 0.05),
        (lk.mmd_test, "spread, 5 columns", functools.partial(problems.stretched, d=5, size=1.8), both, 0.05),
        (lk.mmd_test, "mean, 50 columns", functools.partial(problems.shifted, d=50, size=6.5), both, 0.05),
        (
            lk.mmd_test,
            "spread, 50 columns",
            functools.partial(problems.stretched, d=50, size=1.4),
            both,
            0.05,
        ),
        (
            lk.mmd_test,
            "mean, 768 columns",
            functools.partial(problems.shifted, d=768, size=12.5),
            (1000,),
            0.10,
        ),
    ]:
        for n in sizes:
            name = f"power/{test.__name__}/{label}/{n}"
            rows = n // 2 if test is lk.mmd_test else n
            ours, exact = (
                trials(name, POWER_TRIALS, functools.partial(both_kernels, test, problem, rows)) <= LEVEL
            ).T
            loss = exact.astype(float) - ours
            missed = loss.mean() - stats.norm.ppf(0.995) * stats.sem(loss) > allowed
            row(
                f"`{test.__name__}`",
                label,
                f"{n:,}",
                marked(name, f"{ours.mean():.3f}", missed),
                f"{exact.mean():.3f}",
            )


def rivals() -> dict[str, Callable[[Any, Any], float]]:
    from causallearn.utils.KCI.KCI import KCI_UInd
    from hyppo.independence import Hsic

    return {
        "hyppo": lambda x, y: Hsic().test(x, y[:, None]).pvalue,
        "causal-learn": lambda x, y: KCI_UInd().compute_pvalue(x, y[:, None])[0],
        "causal-learn, median width": lambda x, y: KCI_UInd(est_width="median").compute_pvalue(x, y[:, None])[
            0
        ],
    }


def timed(
    test: Callable[[Any, Any], float], problem: problems.Problem, n: int, rng: Generator
) -> list[float]:
    x, y = problem(rng, n)
    start = time.process_time()
    return [float(test(x, y)), time.process_time() - start]


def rows_within(
    seconds: float, test: Callable[[Any, Any], float], problem: problems.Problem, rng: Generator
) -> int:
    n = RIVAL_ROWS // 2
    while np.median([timed(test, problem, int(1.25 * n), rng)[1] for _ in range(5)]) <= 0.9 * seconds:
        n = int(1.25 * n)
    return n


def equal_time() -> None:
    """We get as many rows as fit in the quicker rival's time, on one thread each."""
    row("problem", "test", "n", "ms", "power", is_header=True)
    for problem in (problems.linear, problems.sine, problems.signs):
        name = f"equal-time/{problem.__name__}"
        best, budget = 0.0, np.inf
        for rival, test in rivals().items():
            pvalues, seconds = trials(
                f"{name}/{rival}", POWER_TRIALS, functools.partial(timed, test, problem, RIVAL_ROWS)
            ).T
            best, budget = max(best, np.mean(pvalues <= LEVEL)), min(budget, np.median(seconds))
            row(
                problem.__name__,
                rival,
                RIVAL_ROWS,
                f"{1e3 * np.median(seconds):.0f}",
                f"{np.mean(pvalues <= LEVEL):.3f}",
            )

        def ours(x: Any, y: Any) -> float:
            return lk.hsic_test(x, y, n_threads=1).pvalue

        n = cell(f"{name}/rows", functools.partial(rows_within, budget, ours, problem))
        pvalues, seconds = trials(
            f"{name}/lightkern", POWER_TRIALS, functools.partial(timed, ours, problem, n)
        ).T
        row(
            problem.__name__,
            "`hsic_test`",
            f"{n:,}",
            f"{1e3 * np.median(seconds):.0f}",
            judged(name, pvalues <= LEVEL, best, 1),
        )


if __name__ == "__main__":
    sections = {
        "counts": counts,
        "hsic": functools.partial(level, "hsic_test"),
        "mmd": functools.partial(level, "mmd_test"),
        "options": options,
        "power": power,
        "equal-time": equal_time,
    }
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    warnings.filterwarnings("ignore", ".*constant.*")  # small samples of tied data sometimes are
    with threadpool_limits(1):
        for section in sys.argv[1:] or sections:
            sections[section]()
    sys.exit(f"missed: {', '.join(MISSES)}" if MISSES else 0)
