"""Rejection rates of the conditional test at level 0.05, beside causal-learn's RCIT and KCI.

With no arguments it prints the tables of docs/reference/calibration.md. Trials are saved under a digest of
the code as they finish, so a stopped run goes on where it was. KCI takes hours, and runs only if asked for.
"""

import argparse
import json
import sys
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

import conditional_generators
import harness
import lightkern as lk
from conditional_generators import MODELS, draw

STUDY = "conditional_calibration"
KEY = harness.code_key(__file__, conditional_generators.__file__)
SAVE_EVERY = 50
LEVEL, MOST_FALSE_POSITIVES, LEAST_POWER = 0.05, 0.10, 0.85
OURS = {"rcot": {}, "rcit": {"method": "rcit"}, "published": {"regression": "published"}}
PEERS = {"causal-learn-rcit": "rcit", "causal-learn-kci": "kci"}
SHAPES = [(1000, 1), (1000, 3), (1000, 10), (20_000, 3)]


class Cell(NamedTuple):
    test: str
    model: str
    n_rows: int
    n_columns: int
    dependent: bool
    trials: int


def pvalue(test: str, x: np.ndarray, y: np.ndarray, z: np.ndarray, trial: int) -> float:
    if test in OURS:
        return lk.conditional_independence_test(x, y, z, random_state=trial, n_threads=1, **OURS[test]).pvalue
    from causallearn.utils.cit import CIT

    np.random.seed(trial)  # noqa: NPY002 - causal-learn draws from the global generator
    return CIT(np.column_stack([x, y, z]), PEERS[test])(0, 1, range(2, 2 + z.shape[1]))


def complete(cell: Cell) -> int:
    """Return the cell's rejections, running only the trials that were not saved before."""
    saved = {done.trials: count for done, count in saved_cells().items() if done[:-1] == cell[:-1]}
    first = max((trials for trials in saved if trials <= cell.trials), default=0)
    count = saved.get(first, 0)
    if first == cell.trials:
        return count
    # The seed leaves the test out, so that all tests meet the same data.
    rng = np.random.default_rng(
        [zlib.crc32(cell.model.encode()), cell.n_rows, cell.n_columns, cell.dependent]
    )
    for trial in range(cell.trials):
        sample = draw(cell.model, cell.n_rows, cell.n_columns, cell.dependent, rng)
        if trial >= first:
            count += int(pvalue(cell.test, *sample, trial) < LEVEL)
            if (trial + 1) % SAVE_EVERY == 0 or trial + 1 == cell.trials:
                harness.save(
                    STUDY, {"cell": cell._replace(trials=trial + 1), "code": KEY, "rejections": count}
                )
    return count


def plan(test: str, model: str, dependent: bool, scale: int) -> Iterator[Cell]:
    for n_rows, n_columns in SHAPES:
        if n_rows <= 1000:
            trials = 50 if dependent else 200 if test == "rcot" else 100
        elif test == "rcot" and not dependent:
            trials = 50
        else:
            continue
        yield Cell(test, model, n_rows, n_columns, dependent, scale * trials)


def saved_cells() -> dict[Cell, int]:
    path = harness.RESULTS / f"{STUDY}.jsonl"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    records = map(json.loads, lines)
    return {Cell(*record["cell"]): record["rejections"] for record in records if record.get("code") == KEY}


def describe(cell: Cell, count: int) -> str:
    """The rate, in bold if its 99% interval misses the target."""
    interval = binomtest(count, cell.trials).proportion_ci(0.99)
    missed = interval.high < LEAST_POWER if cell.dependent else interval.low > MOST_FALSE_POSITIVES
    rate = f"{count / cell.trials:.{3 if cell.trials >= 1000 else 2}f}"
    return f"**{rate}**" if missed else rate


def main() -> None:
    rates = ["false-positives", "power"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", nargs="+", choices=[*OURS, *PEERS], default=["rcot", "causal-learn-rcit"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rates", nargs="+", choices=rates, default=rates)
    parser.add_argument("--scale", type=int, default=1, help="multiply every cell's trials")
    parser.add_argument("--most-trials", type=int, default=sys.maxsize, help="a cap for each cell")
    parser.add_argument("--most-rows", type=int, default=20_000, help="leave out the larger cells")
    arguments = parser.parse_args()
    for test in arguments.tests:
        for rate in arguments.rates:
            print(f"\n{test}, {rate}; (rows, columns of z) = {SHAPES}")
            for model in arguments.models:
                cells = [
                    cell._replace(trials=min(cell.trials, arguments.most_trials))
                    for cell in plan(test, model, rate == "power", arguments.scale)
                    if cell.n_rows <= arguments.most_rows
                ]
                print(
                    f"| {model} | {' | '.join(describe(cell, complete(cell)) for cell in cells)} |",
                    flush=True,
                )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
