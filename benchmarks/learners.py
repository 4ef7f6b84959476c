"""FourierRegressor and FourierClassifier against boosting, exact kernel machines and xRFM, on real tables.

    python benchmarks/learners.py [LEARNER ...]

Every learner has its defaults, one thread, and the same three splits. The exact kernel machines and xRFM take
time that grows with the square of the rows or worse. So they get at most 3,000 training rows, and meet our
learners on those same rows. Results are cached by code. Naming learners only fills their caches.
"""

import hashlib
import json
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import learner_peers
import lightkern as lk
import real_tables
from harness import RESULTS, code_key, save

N_SPLITS = 3
CAPPED_ROWS = 3000
NORMAL_95TH_PERCENTILE = 1.6449


def ours(is_classes: bool) -> Any:
    learner = lk.FourierClassifier if is_classes else lk.FourierRegressor
    return learner(progress=False, random_state=0, n_threads=1)


# For each: how it is made, and the most training rows that it gets.
LEARNERS = {
    "boosting": (learner_peers.boosting, None),
    "kernel": (learner_peers.exact_kernel, CAPPED_ROWS),
    "xrfm": (learner_peers.xrfm, CAPPED_ROWS),
    "ours": (ours, None),
    "ours_capped": (ours, CAPPED_ROWS),
}


def key_of(learner: str) -> str:
    """A peer's results outlive changes to lightkern."""
    if learner.startswith("ours"):
        return code_key(__file__, real_tables.__file__)
    code = [Path(module.__file__).read_text("utf-8") for module in (learner_peers, real_tables)]
    facts = [*code, version("scikit-learn"), version("xrfm"), CAPPED_ROWS]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def measure(
    model: Any, x: pd.DataFrame, y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> dict[str, float]:
    start = time.process_time()
    model.fit(x.iloc[train], y[train])
    figures = {"seconds": time.process_time() - start}
    x, y = x.iloc[test], y[test]
    predictions = model.predict(x)
    is_classes = y.dtype.kind == "U"
    figures["error"] = np.mean(predictions != y) if is_classes else np.mean((predictions - y) ** 2) / y.var()
    if hasattr(model, "predict_proba"):
        figures["log_loss"] = log_loss(y, model.predict_proba(x), labels=model.classes_)
    if isinstance(model, lk.FourierRegressor):
        std = model.predict(x, return_std=True)[1]
        figures["coverage"] = np.mean(np.abs(predictions - y) <= NORMAL_95TH_PERCENTILE * std)
    return figures


def results_of(learners: list[str]) -> pd.DataFrame:
    """Each table's means over the splits, with a column for each figure and learner."""
    cache = RESULTS / "learners.jsonl"
    lines = map(json.loads, cache.read_text("utf-8").splitlines() if cache.exists() else [])
    known = {line["run"]: line["figures"] for line in lines}
    keys, rows = {learner: key_of(learner) for learner in learners}, []
    for table, task in real_tables.TASKS.items():
        x, y = real_tables.load(task)
        for learner in learners:
            make, most_rows = LEARNERS[learner]
            for seed in range(N_SPLITS):
                train, test = real_tables.split(len(y), seed)
                train = train[:most_rows]
                run = f"{keys[learner]} {make.__name__} {table} {seed} {len(train)}"
                if run not in known:
                    model = make(task.is_classes)
                    with threadpool_limits(1):
                        known[run] = measure(model, x, y, train, test)
                    save("learners", {"run": run, "figures": known[run]})
                rows.append({"table": table, "learner": learner, **known[run]})
    return pd.DataFrame(rows).groupby(["table", "learner"], sort=False).mean().unstack(sort=False)


def summarise(half: str, results: pd.DataFrame) -> None:
    tasks = pd.DataFrame(real_tables.TASKS.values(), index=list(real_tables.TASKS))
    tasks = tasks[tasks.half == half]
    results = results.loc[tasks.index]
    errors, seconds = results["error"], results["seconds"]
    numbers, classes = results[~tasks.is_classes], results[tasks.is_classes]
    print(f"\n== The {half} half. An error is 1 − R², or the share of rows that are wrong.")
    print(results.dropna(axis=1, how="all").drop(columns="seconds").round(4).to_string())
    ratios = numbers["error"].ours / numbers["error"].boosting
    print(f"squared error over boosting's: geometric mean {gmean(ratios):.3f}, worst {ratios.max():.3f}")
    for figure in ("error", "log_loss"):
        means = classes[figure].mean()
        print(f"classes, mean {figure}: {means.ours:.4f}; boosting {means.boosting:.4f}")
    coverage = numbers["coverage"].ours
    print(f"90% intervals cover {coverage.mean():.1%}, from {coverage.min():.1%} to {coverage.max():.1%}")
    for peer, side in (("boosting", "ours"), ("kernel", "ours_capped"), ("xrfm", "ours_capped")):
        print(
            f"against {peer}: better on {(errors[side] < errors[peer]).sum()} of {len(errors)} tables; "
            f"{gmean(errors[side] / errors[peer]):.3f} of its error, "
            f"in {seconds[side].sum() / seconds[peer].sum():.2f} of its time"
        )


if __name__ == "__main__":
    found = results_of(sys.argv[1:] or list(LEARNERS))
    if not sys.argv[1:]:
        summarise("tuning", found)
        summarise("held out", found)
