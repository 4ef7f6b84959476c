"""Draws the README's chart from the newest figures that `make bench` saved."""

import json

from matplotlib.figure import Figure

from harness import RESULTS, ROOT

TICKS = [0.01, 0.1, 1, 10, 100]


def newest_rows() -> list[tuple[float, str, str]]:
    """The ratio, label and peer of each charted row, smallest ratio first."""
    records = map(json.loads, (RESULTS / "speed.jsonl").read_text(encoding="utf-8").splitlines())
    newest = {record["chart"]: record for record in records if record.get("chart")}
    return sorted((record["ratio"], label, record["peer"]) for label, record in newest.items())


def describe(ratio: float, peer: str) -> str:
    factor = max(ratio, 1 / ratio)
    return f"{factor:.{0 if factor >= 10 else 1}f}× {'as fast as' if ratio >= 1 else 'slower than'} {peer}"


def draw(rows: list[tuple[float, str, str]]) -> Figure:
    ratios, labels, peers = zip(*rows, strict=True)
    figure = Figure(figsize=(10, 0.9 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    # Bars start from 1, so that a loss points left.
    colours = ["#2b6cb0" if ratio >= 1 else "#c53030" for ratio in ratios]
    axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, height=0.65, color=colours)
    for place, (ratio, peer) in enumerate(zip(ratios, peers, strict=True)):
        axes.text(1.08 * max(ratio, 1), place, describe(ratio, peer), va="center", fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}×" for tick in TICKS])
    axes.set(xlim=(min(1, *ratios) / 1.2, 200 * max(ratios)), xlabel="lightkern's speed over the peer's")
    axes.minorticks_off()
    axes.margins(y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    path = ROOT / "docs" / "images" / "speed.png"
    draw(newest_rows()).savefig(path, dpi=110)
    print(f"drew {path}")
