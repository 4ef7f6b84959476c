"""False positives and power of the conditional test on serial rows, small strata and clusters.

It prints the tables of docs/reference/calibration.md. Trials are saved under a digest of the code, so a
stopped run goes on where it was. A rate is bold if its 99% interval misses the target.
"""

import argparse
import json
import warnings
import zlib

import numpy as np
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

import conditional_designs
import harness
import lightkern as lk
from conditional_designs import CLUSTERS, DESIGNS, STRENGTHS

STUDY = "conditional_dependent_rows"
KEY = harness.code_key(__file__, conditional_designs.__file__)
LEVEL, LEAST_POWER = 0.05, 0.75
MOST_FALSE_POSITIVES, MOST_WITH_CLUSTERS = 0.10, 0.08


def trial(name: str, strength: float, number: int) -> tuple[float, bool]:
    """The p-value, and whether it came with a warning."""
    data = DESIGNS[name](np.random.default_rng([zlib.crc32(name.encode()), strength > 0, number]), strength)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return lk.conditional_independence_test(**data, n_threads=1).pvalue, len(caught) > 0


def trials(name: str, strength: float, count: int) -> np.ndarray:
    """One row for each trial. Only those that were not saved before are run."""
    path, cell = harness.RESULTS / f"{STUDY}.jsonl", [KEY, name, strength]
    records = map(json.loads, path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
    saved = [each for record in records if record["cell"] == cell for each in record["trials"]]
    added = [trial(name, strength, number) for number in range(len(saved), count)]
    if added:
        harness.save(STUDY, {"cell": cell, "trials": added})
    return np.array([*saved, *added][:count])


def rate(name: str, strength: float, count: int) -> str:
    """The share of rejections, and in brackets that of warnings, if it is above 2%."""
    pvalues, warned = trials(name, strength, count).T
    n_rejections = int(np.sum(pvalues <= LEVEL))
    interval = binomtest(n_rejections, count).proportion_ci(0.99)
    most = MOST_WITH_CLUSTERS if name in CLUSTERS else MOST_FALSE_POSITIVES
    is_missed = interval.high < LEAST_POWER if strength else interval.low > most
    text = f"{n_rejections / count:.{2 if strength else 3}f}"
    return (f"**{text}**" if is_missed else text) + (
        f" ({warned.mean():.0%})" if warned.mean() > 0.02 else ""
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS), metavar="NAME")
    parser.add_argument("--trials", type=int, default=400, help="for false positives")
    parser.add_argument("--power-trials", type=int, default=400)
    arguments = parser.parse_args()
    print("| design | false positives | power |\n|---|---|---|")
    for name in arguments.designs:
        false_positives = rate(name, 0.0, arguments.trials)
        power = rate(name, STRENGTHS[name], arguments.power_trials) if name in STRENGTHS else ""
        print(f"| {name} | {false_positives} | {power} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
