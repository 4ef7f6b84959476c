"""Draws the README's chart from the newest figures that `make bench` saved."""

import json

from matplotlib.figure import Figure

from harness import RESULTS, ROOT

TICKS = [1, 2, 5, 10, 20, 50, 100]


def newest_rows() -> list[tuple[float, str, str]]:
    """The ratio, label and peer of each charted row, smallest ratio first."""
    records = map(json.loads, (RESULTS / "speed.jsonl").read_text(encoding="utf-8").splitlines())
    newest = {record["chart"]: record for record in records if record.get("chart")}
    return sorted((record["ratio"], label, record["peer"]) for label, record in newest.items())


def draw(rows: list[tuple[float, str, str]]) -> Figure:
    ratios, labels, peers = zip(*rows, strict=True)
    figure = Figure(figsize=(9, 0.9 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    # Bars start from 1, so that a loss points left.
    colours = ["#2b6cb0" if ratio >= 1 else "#c53030" for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, height=0.65, color=colours)
    notes = [
        f"{ratio:.{0 if ratio >= 10 else 1}f}× {peer}" for ratio, peer in zip(ratios, peers, strict=True)
    ]
    axes.bar_label(bars, notes, padding=4, fontsize=9)
    axes.set(xscale="log", xlim=(min(1, *ratios), 6 * max(ratios)), xlabel="times as fast as the peer")
    axes.set_xticks(TICKS, [f"{tick}×" for tick in TICKS])
    axes.minorticks_off()
    axes.margins(y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    path = ROOT / "docs" / "images" / "speed.png"
    draw(newest_rows()).savefig(path, dpi=110)
    print(f"drew {path}")
