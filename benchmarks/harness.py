"""What the benchmarks share: the public data, fair timing, and the report."""

import functools
import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike
from threadpoolctl import threadpool_limits

import lightkern as lk

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("LIGHTKERN_DATA", ROOT.parent / "shared" / "data"))
RESULTS = ROOT / "build" / "results"
THREADS = int(lk.build_info()["threads"])


def data_path(name: str) -> Path:
    """A file of the public data; ends the run if it is absent."""
    if not (DATA / name).exists():
        sys.exit(f"{DATA / name} is missing; set LIGHTKERN_DATA to the folder of public data")
    return DATA / name


def code_key(*scripts: str | Path) -> str:
    """A short digest of these scripts and of the lightkern in use. A cache is valid only under its key."""
    package = Path(lk.__file__).parent
    files = [*map(Path, scripts), *sorted(package.rglob("*.py")), *sorted(package.glob("_core_*"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def race(*sides: Callable[[], object], repeats: int = 3) -> list[float]:
    """The best seconds of each side, over interleaved runs."""
    best = [float("inf")] * len(sides)
    for _ in range(repeats):
        for index, side in enumerate(sides):
            time.sleep(0.15)  # lets the other side's spinning threads go to sleep
            start = time.perf_counter()
            side()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


@functools.cache
def peak_flops(dtype: DTypeLike = np.float32, n_threads: int = THREADS) -> float:
    """Floating-point operations a second in NumPy's large matrix product."""
    size = 2048
    square = np.ones((size, size), dtype)
    out = np.empty_like(square)
    with threadpool_limits(n_threads):
        (seconds,) = race(lambda: np.matmul(square, square, out=out), repeats=12)
    return 2 * size**3 / seconds


def save(name: str, record: dict[str, object]) -> None:
    """Append a result to build/results/<name>.jsonl, so that a stopped run loses nothing."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    with (RESULTS / f"{name}.jsonl").open("a", encoding="utf-8") as file:
        print(json.dumps(record), file=file)


def report(
    work: str,
    peer: str,
    seconds: float,
    peer_seconds: float,
    *,
    target: float | None = None,
    flops: float | None = None,
    dtype: DTypeLike = np.float32,
    n_threads: int = THREADS,
    chart: str | None = None,
) -> None:
    """Print and save one row. `flops` counts our side's matrix products; `chart` is a label in chart.py."""
    ratio = peer_seconds / seconds
    share = None if flops is None else flops / seconds / peak_flops(dtype, n_threads)
    line = f"{work}: {seconds:.4g} s; {peer}: {peer_seconds:.4g} s; {ratio:.2f}×"
    if target is not None:
        line += f" (target {target:g}×: {'met' if ratio >= target else 'MISSED'})"
    if share is not None:
        line += f"; {share:.0%} of peak"
    print(line, flush=True)
    save(
        "speed",
        {
            "work": work,
            "peer": peer,
            "seconds": seconds,
            "ratio": ratio,
            "share_of_peak": share,
            "chart": chart,
        },
    )
