"""DriftMonitor's runs between false alarms, its delays beside an exact MMD's, and its speed.

python benchmarks/drift_monitor.py runs | awkward_runs | serial_runs | seasons | delays | speed
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

import drift_problems as problems
import lightkern as lk
from harness import race, report, save

Source = Callable[[Generator, int], Any]

WINDOWS = (25, 50, 100, 200)
LABEL_SHARES = np.array([0.5, 0.3, 0.195, 0.005])
ROWS_BEFORE, ROWS_AFTER, N_CHANGES = 200, 600, 400


def mean_run(monitor: lk.DriftMonitor, source: Source, rng: Generator, n_alarms: int) -> float:
    """Watch fresh rows, with a reset after each alarm, until there have been this many."""
    piece, rows, start, runs = min(monitor.run_length // 2, 5000), [], 0, []
    monitor.reset()
    while len(runs) < n_alarms:
        if start >= len(rows):
            rows, start = source(rng, 10 * piece), 0
        status = monitor.update(rows[start : start + piece])
        start += piece
        if status.row is not None:
            runs.append(status.row + 1)
            monitor.reset()
    return float(np.mean(runs))


def print_runs(
    source: Source, n_rows: int, run_length: int, n_references: int, n_alarms: int, **options: Any
) -> None:
    ratios = []
    for seed in range(n_references):
        rng = np.random.default_rng([seed, run_length])
        monitor = lk.DriftMonitor(source(rng, n_rows), run_length=run_length, n_threads=1, **options)
        ratios.append(mean_run(monitor, source, rng, n_alarms) / run_length)
    print(
        f"{source.__name__}, reference {n_rows}, set to {run_length}: "
        f"{np.mean(ratios):.2f} times the setting "
        f"({min(ratios):.2f} to {max(ratios):.2f}; {n_references} references of {n_alarms} alarms)",
        flush=True,
    )
    save("drift_runs", {"rows": source.__name__, "reference": n_rows, "set": run_length, "ratios": ratios})


def runs() -> None:
    for run_length, n_alarms in (1000, 100), (20_000, 40):
        for source in problems.normal, problems.skewed, problems.mixed, problems.shuffled_flights:
            print_runs(source, 5000, run_length, 6, n_alarms)


def awkward_runs() -> None:
    for run_length, n_alarms in (1000, 60), (20_000, 20):
        for source in problems.heavy_tailed, problems.rare_labels, problems.nearly_constant:
            print_runs(source, 5000, run_length, 6, n_alarms)
        print_runs(problems.embedding, 2000, run_length, 3, n_alarms // 2, standardize=False)
        for source in problems.normal, problems.mixed:
            print_runs(source, 300, run_length, 6, n_alarms)


def serial_runs() -> None:
    for run_length, n_alarms in (1000, 60), (20_000, 20):
        for source in problems.series, problems.persistent, problems.sticky:
            print_runs(source, 5000, run_length, 6, n_alarms, serial=True)


def seasons() -> None:
    """Each month of hourly temperatures at Newark against January's."""
    weather = pd.read_csv(problems.nycflights_file("weather.csv")).query("origin == 'EWR'")
    months = dict(list(weather.groupby("month")[["temp"]]))
    monitor = lk.DriftMonitor(months.pop(1), serial=True)
    for month, rows in months.items():
        row = monitor.reset().update(rows).row
        print(f"month {month}, {rows['temp'].mean():.0f} °F:", "no alarm" if row is None else f"hour {row}")


def labelled(rng: Generator, n: int, shares: np.ndarray = LABEL_SHARES) -> np.ndarray:
    """Nine normal columns, and the code of a label."""
    return np.column_stack([rng.normal(size=(n, 9)), rng.choice(4, n, p=shares)])


def changes() -> dict[str, Source]:
    def linear(matrix: np.ndarray, shift: Any = 0.0) -> Source:
        def source(rng: Generator, n: int) -> np.ndarray:
            rows = labelled(rng, n)
            rows[:, :9] = rows[:, :9] @ matrix + shift
            return rows

        return source

    same, first = np.eye(9), np.eye(9)[0]
    return {
        "one mean by 0.75": linear(same, 0.75 * first),
        "all means by 0.25": linear(same, 0.25),
        "all means by 0.5": linear(same, 0.5),
        "one deviation times 2": linear(same + np.diag(first)),
        "all deviations times 1.3": linear(1.3 * same),
        "all correlations to 0.5": linear(np.linalg.cholesky(0.5 * same + 0.5).T),
        "a label from 0.5% to 8%": lambda rng, n: labelled(rng, n, np.array([0.4623, 0.2774, 0.1803, 0.08])),
    }


class SlidingMMD:
    """The unbiased MMD of the last rows against the whole reference, under the median Gaussian kernel."""

    def __init__(self, reference: np.ndarray) -> None:
        self.gamma = 1 / float(np.median(pdist(self.one_hot(reference), "sqeuclidean")))
        self.reference = self.one_hot(reference)

    @staticmethod
    def one_hot(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([rows[:, :9], np.eye(4)[rows[:, 9].astype(int)]]).astype(np.float32)

    def kernel(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        exponents = (2 * self.gamma * x) @ y.T
        exponents -= self.gamma * np.square(x).sum(axis=1)[:, None]
        exponents -= self.gamma * np.square(y).sum(axis=1)
        return np.asarray(np.exp(exponents, out=exponents))

    def statistics(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        """For each window, the statistic after each row, less the reference's own constant term."""
        x = self.one_hot(rows)
        pieces = np.array_split(x, len(x) // 64)
        to_reference = np.concatenate([self.kernel(piece, self.reference).mean(axis=1) for piece in pieces])
        to_reference = np.cumsum(to_reference, dtype=float)
        # From one row to the next, a window gains the newest row's pairs and loses the oldest row's.
        columns, found = np.ascontiguousarray(x.T), {}
        with_earlier, with_later = np.zeros((2, len(x)))
        for lag in range(1, max(WINDOWS)):
            pairs = np.exp(-self.gamma * np.square(columns[:, lag:] - columns[:, :-lag]).sum(axis=0))
            with_earlier[lag:] += pairs
            with_later[:-lag] += pairs
            if (window := lag + 1) in WINDOWS:
                within = np.cumsum(with_earlier)[window:] - np.cumsum(with_later)[:-window]
                across = to_reference[window:] - to_reference[:-window]
                found[window] = np.append(np.full(window, -np.inf), 2 * (within / lag - across) / window)
        return found


def threshold_for(statistics: np.ndarray, window: int, run: float) -> float:
    """The threshold with this mean run. After an alarm the window is refilled, by rows that do not count."""
    low, high = np.quantile(statistics[window:], [0.5, 1])
    for _ in range(25):
        middle = (low + high) / 2
        above, place, n_alarms = np.flatnonzero(statistics > middle), 0, 0
        while place < len(above):
            place, n_alarms = int(np.searchsorted(above, above[place] + window)), n_alarms + 1
        is_too_low = len(statistics) - window * n_alarms < run * n_alarms
        low, high = (middle, high) if is_too_low else (low, middle)
    return float(high)


def mean_delay(first_alarms: list[Any]) -> float:
    """Streams with a false alarm before the change are dropped, and one with none counts its whole length."""
    rows = np.array([ROWS_BEFORE + ROWS_AFTER - 1 if row is None else row for row in first_alarms])
    return float(np.mean(rows[rows >= ROWS_BEFORE] - ROWS_BEFORE + 1))


def delays() -> None:
    rng = np.random.default_rng(1)
    reference = labelled(rng, 2000)
    monitor, exact = lk.DriftMonitor(reference, run_length=1000, labels=[9]), SlidingMMD(reference)
    run = mean_run(monitor, labelled, rng, 1000)
    calm = exact.statistics(labelled(rng, 200_000))
    thresholds = {window: threshold_for(calm[window], window, run) for window in WINDOWS}
    print(f"all at a measured run of {run:.0f} rows between false alarms; the exact windows are {WINDOWS}")
    for name, source in changes().items():
        streams = [np.vstack([labelled(rng, ROWS_BEFORE), source(rng, ROWS_AFTER)]) for _ in range(N_CHANGES)]
        found = {"monitor": mean_delay([monitor.reset().update(stream).row for stream in streams])}
        for window, statistics in exact.statistics(np.vstack(streams)).items():
            above = statistics.reshape(N_CHANGES, -1) > thresholds[window]
            above[:, :window] = False  # These windows reach back into the stream before.
            found[f"window {window}"] = mean_delay([each.argmax() if each.any() else None for each in above])
        print(f"{name}: " + ", ".join(f"{who} {delay:.1f}" for who, delay in found.items()), flush=True)
        save("drift_delays", {"change": name, **found})


def newma(rows: np.ndarray, frequencies: np.ndarray) -> int:
    """Keriven, Garreau and Poli's detector, with as many features as the monitor has."""
    fast, slow = np.zeros((2, 2 * frequencies.shape[1]), np.float32)
    n_alarms = 0
    for row in rows:
        angles = row @ frequencies
        features = np.concatenate([np.cos(angles), np.sin(angles)])
        fast += 0.02 * (features - fast)
        slow += 0.01 * (features - slow)
        difference = fast - slow
        n_alarms += difference @ difference > 1
    return n_alarms


def speed() -> None:
    from frouros.detectors.data_drift import MMDStreaming

    rng = np.random.default_rng(0)
    reference, rows = problems.normal(rng, 5000), problems.normal(rng, 500_000)
    started = time.perf_counter()
    monitor = lk.DriftMonitor(reference, n_threads=1)
    print(f"setting the threshold: {time.perf_counter() - started:.2f} s")
    few, frequencies = rows[:20_000].astype(np.float32), rng.normal(0, 0.3, (10, 128)).astype(np.float32)
    frame, records = pd.DataFrame(rows), pd.DataFrame(rows[:20_000]).to_dict("records")
    # frouros's time grows with both sizes, so it gets a small reference and window.
    detector = MMDStreaming(window_size=50)
    detector.fit(X=reference[:500])
    for row in rows[:50]:
        detector.update(value=row)

    def one_at_a_time(given: Any) -> None:
        monitor.reset()
        for row in given:
            monitor.update(row)

    seconds = race(
        lambda: monitor.reset().update(rows),
        lambda: monitor.reset().update(frame),
        lambda: one_at_a_time(few),
        lambda: one_at_a_time(records),
        lambda: newma(few, frequencies),
        lambda: [detector.update(value=row) for row in rows[:500]],
    )
    batch, of_frame, single, of_dict, numpy, frouros = np.divide(
        seconds, [500_000] * 2 + [20_000] * 3 + [500]
    )
    for work, ours in (
        ("a batch", batch),
        ("a frame", of_frame),
        ("single rows", single),
        ("dicts", of_dict),
    ):
        is_target = ours == batch
        report(f"DriftMonitor, a row of {work}", "NumPy NEWMA", ours, numpy, target=20 if is_target else None)
        report(f"DriftMonitor, a row of {work}", "frouros", ours, frouros, target=100 if is_target else None)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (runs, awkward_runs, serial_runs, seasons, delays, speed)}
    with threadpool_limits(1):
        for chosen in sys.argv[1:] or studies:
            studies[chosen]()
