"""`read_table` on two million cells, as a tall table and as a wide one, against pandas.read_csv."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import lightkern as lk
from harness import race, report

SHAPES = ((100_000, 20), (100, 20_000))


def cells(kind: str, shape: tuple[int, int]) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    values = rng.normal(size=shape).round(4)
    if kind == "numbers with gaps":
        values[rng.random(shape) < 0.05] = np.nan
    if kind == "labels":
        return pd.DataFrame(rng.choice(["AA", "AG", "GG"], shape), dtype=object).add_prefix("c")
    return pd.DataFrame(values).add_prefix("c")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for kind in ("numbers", "numbers with gaps", "labels"):
            taken = []
            for shape in SHAPES:
                cells(kind, shape).to_csv(path, index=False)
                sides = (functools.partial(read, path) for read in (lk.read_table, pd.read_csv))
                ours, peer = race(*sides, repeats=2)
                report(f"read_table, {shape[0]:,} × {shape[1]:,} {kind}", "pandas.read_csv", ours, peer)
                taken.append(ours)
            print(f"{kind}: wide takes {taken[1] / taken[0]:.2f} times as long as tall (target: at most 3)")
