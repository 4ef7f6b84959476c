"""compare's false positives, power and coverage; its time and memory on large tables; and a real year.

python benchmarks/drift_compare.py levels | awkward_levels | dependent_rows
python benchmarks/drift_compare.py power | coverage | blizzard | million
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import drift_problems as problems
import lightkern as lk
from harness import ROOT, THREADS, save

Source = Callable[[Generator, int], Any]


def trials(
    first: Source, second: Source, sizes: tuple[int, int], count: int, **options: Any
) -> list[lk.DriftReport]:
    rngs = (np.random.default_rng([trial, *sizes]) for trial in range(count))
    return [lk.compare(first(rng, sizes[0]), second(rng, sizes[1]), **options) for rng in rngs]


def covered(reports: list[lk.DriftReport], of_rows: float, of_columns: Any) -> str:
    rows = np.mean([report.interval[0] <= of_rows <= report.interval[1] for report in reports])
    tables = [report.columns.sort_index() for report in reports]
    columns = np.mean([(each["low"] <= of_columns) & (of_columns <= each["high"]) for each in tables], axis=0)
    return f"coverage {rows:.3f} for whole rows, {columns.mean():.3f} for columns ({columns.round(3)})"


def show(study: str, line: str) -> None:
    print(line, flush=True)
    save("drift_compare", {"study": study, "result": line})


def show_level(source: Source, sizes: tuple[int, int], count: int, **options: Any) -> None:
    reports = trials(source, source, sizes, count, **options)
    level = np.mean([report.differ for report in reports])
    show(
        "level",
        f"{source.__name__} {sizes}, {count} trials: false positives {level:.3f}; {covered(reports, 0, 0)}",
    )


def three_normal(rng: Generator, n: int) -> np.ndarray:
    return rng.normal(size=(n, 3))


def schools(rng: Generator, n: int) -> pd.DataFrame:
    """Clusters of twenty rows, which share a label and half the variance of a number."""
    school = np.arange(n) // 20
    mark, town = rng.normal(size=n)[school] + rng.normal(size=n), rng.choice(list("abcd"), n)[school]
    return pd.DataFrame({"school": school + rng.integers(2**40), "mark": mark, "town": town})


def levels() -> None:
    show_level(three_normal, (200, 200), 200)
    show_level(problems.mixed, (1000, 200), 200)
    show_level(problems.shuffled_flights, (500, 500), 100)


def awkward_levels() -> None:
    show_level(problems.heavy_tailed, (1000, 300), 100)
    show_level(problems.nearly_constant, (1000, 300), 40)
    show_level(problems.mixed, (30, 1000), 40)
    show_level(problems.rare_labels, (1000, 300), 40)


def dependent_rows() -> None:
    show_level(problems.series, (1000, 1000), 100, serial=True)
    show_level(problems.sticky, (1000, 1000), 100, serial=True)
    show_level(schools, (400, 400), 100, clusters="school")


def power() -> None:
    def with_new_label(rng: Generator, n: int) -> pd.DataFrame:
        rows = problems.mixed(rng, n)
        return rows.assign(shop=rows["shop"].cat.add_categories(99).mask(rng.random(n) < 0.03, 99))

    reports = trials(problems.mixed, with_new_label, (1000, 1000), 100)
    show(
        "power",
        f"a new label in 3% of 1,000 rows, 100 trials: {np.mean(['shop' in r.moved for r in reports]):.2f}",
    )


def coverage() -> None:
    def before(rng: Generator, n: int, shift: float = 0.0) -> pd.DataFrame:
        label = pd.Categorical.from_codes((rng.random(n) < 0.3 + shift / 3).astype(int), ["a", "b"])
        return pd.DataFrame({"a": rng.normal(shift, 1, n), "b": rng.lognormal(shift / 2, 1, n), "c": label})

    for shift, sizes in (0.25, (1000, 200)), (1.0, (300, 300)):

        def after(rng: Generator, n: int, shift: float = shift) -> pd.DataFrame:
            return before(rng, n, shift)

        (truth,) = trials(before, after, (400_000, 400_000), 1)
        reports = trials(before, after, sizes, 200)
        effects = f"mean effect {np.mean([report.effect for report in reports]):.4f} of {truth.effect:.4f}"
        found = covered(reports, truth.effect, truth.columns["effect"].sort_index())
        show("coverage", f"a shift of {shift} {sizes}, 200 trials: {effects}; {found}")


def blizzard() -> None:
    """Each day of February against a sample of January."""
    from lightkern import plots

    flights = problems.flights()
    january = flights.loc[flights["month"] == 1, problems.FLIGHT_COLUMNS].sample(5000, random_state=0)
    days = flights[flights["month"] == 2].groupby("day")[problems.FLIGHT_COLUMNS]
    reports = {day: lk.compare(january, rows, serial=False) for day, rows in days}
    show("blizzard", f"{sum(report.differ for report in reports.values())} of {len(reports)} days differ")
    effects = pd.Series({day: report.effect for day, report in reports.items()}).sort_values(ascending=False)
    show(
        "blizzard", f"median effect {effects.median():.4f}; the largest: {effects.head(5).round(4).to_dict()}"
    )
    print(reports[8])
    plots.drift(reports[8], top=3).figure.savefig(ROOT / "build" / "results" / "blizzard.png", dpi=80)


def million() -> None:
    def numbers(rng: Generator, n: int) -> np.ndarray:
        return rng.normal(size=(n, 50))

    def mixed(rng: Generator, n: int) -> pd.DataFrame:
        return pd.concat([problems.mixed(rng, n).add_suffix(str(k)) for k in range(10)], axis=1)

    rng = np.random.default_rng(0)
    lk.compare(numbers(rng, 50), numbers(rng, 50))  # loads the modules
    for source in numbers, mixed:
        first, second = source(rng, 1_000_000), source(rng, 1_000_000)
        tracemalloc.start()  # It sees NumPy's arrays. C++ adds a few megabytes for each thread.
        started = time.perf_counter()
        lk.compare(first, second)
        seconds, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        show(
            "million",
            f"{source.__name__}: {seconds:.1f} s on {THREADS} threads, {peak / 1e9:.2f} GB above the input",
        )
        del first, second


if __name__ == "__main__":
    studies = {
        study.__name__: study
        for study in (levels, awkward_levels, dependent_rows, power, coverage, blizzard, million)
    }
    for chosen in sys.argv[1:] or studies:
        studies[chosen]()
