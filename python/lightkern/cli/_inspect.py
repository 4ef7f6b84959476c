"""`lightkern inspect`: a model's size, settings, word table and training."""

import argparse
import dataclasses
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import check_integer, import_extra
from lightkern._text import printable
from lightkern.cli._model_options import add_model, load_model
from lightkern.cli._output import check_plot_path, save_plot, to_json
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._model import LightRNN, trained_of
from lightkern.lightrnn._text.tokenizers import UNKNOWN

_WORDS_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--rows", type=int, default=8, metavar="N", help="rows of the table to show (default: 8)"
    )
    parser.add_argument(
        "--word", nargs="+", action="extend", default=[], help="show the words in its row and in its column"
    )
    parser.add_argument(
        "--plot", metavar="FILE", help="draw perplexity by epoch, with the reallocations marked"
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, with whole rows and the history"
    )


def run(arguments: argparse.Namespace) -> None:
    n_rows = check_integer("--rows", arguments.rows, 0)
    if arguments.plot is not None:
        check_plot_path(arguments.plot)
    model = load_model(arguments)
    report = {
        "file_bytes": os.path.getsize(arguments.model),
        "n_words": len(trained_of(model).vocabulary),
        "n_parameters": model.n_parameters_,
        "table_shape": model.table_.shape,
        "settings": _settings(model),
        "history": model.history_,
        "rows": _shared_rows(model, n_rows),
        "words": [_mates(model, word) for word in arguments.word],
    }
    if arguments.plot:
        save_plot(_plot(model.history_), arguments.plot)
    print(to_json(report) if arguments.json else "\n".join(_lines(report)))


def _settings(model: LightRNN) -> dict[str, Any]:
    """The model's arguments, with what each "auto" came to."""
    chosen = model.history_[0].get("settings", {}) if model.history_ else {}
    return {
        name: chosen.get(name, value) if value == "auto" else value
        for name, value in dataclasses.asdict(Arguments.of(model)).items()
    }


def _words_in(model: LightRNN, cells: NDArray[np.int32]) -> list[str]:
    """Commonest first."""
    return trained_of(model).vocabulary.words_of(np.sort(cells[cells >= 0]).tolist())


def _shared_rows(model: LightRNN, n_rows: int) -> list[dict[str, Any]]:
    """Evenly spaced rows, from among those that hold several words."""
    shared = np.flatnonzero((model.table_ >= 0).sum(axis=1) > 1)
    picked = shared[np.linspace(0, len(shared), min(n_rows, len(shared)), endpoint=False, dtype=int)]
    return [{"row": row, "words": _words_in(model, model.table_[row])} for row in picked.tolist()]


def _mates(model: LightRNN, word: str) -> dict[str, Any]:
    row, column = model.position(word)
    is_shared = (model.table_ >= 0).sum(axis=1) > 1
    in_column = np.delete(np.where(is_shared & is_shared[row], model.table_[:, column], -1), row)
    return {
        "word": word,
        "is_unknown": word not in model,
        "row": row,
        "column": column,
        "row_mates": _words_in(model, np.delete(model.table_[row], column)),
        "column_mates": _words_in(model, in_column),
    }


def _lines(report: dict[str, Any]) -> Iterator[str]:
    def pairs(values: dict[str, Any]) -> str:
        return " ".join(
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in values.items()
            if value != "auto"
        )

    def some(words: list[str]) -> str:
        more = f" (and {len(words) - _WORDS_SHOWN:,} more)" if len(words) > _WORDS_SHOWN else ""
        return printable(" ".join(words[:_WORDS_SHOWN])) + more if words else "(shared with no other word)"

    yield f"file        {report['file_bytes']:,} bytes"
    yield f"words       {report['n_words']:,}"
    yield f"parameters  {report['n_parameters']:,}"
    yield "table       {:,} rows, {:,} columns".format(*report["table_shape"])
    yield f"settings    {pairs(report['settings'])}"
    yield f"epochs      {max((record['epoch'] for record in report['history']), default=0):.4g}"
    for row in report["rows"]:
        yield f"row {row['row']:<7} {some(row['words'])}"
    for word in report["words"]:
        remark = f" is not in the vocabulary, so it is read as {UNKNOWN}"
        yield f"\n{printable(word['word'])}{remark if word['is_unknown'] and word['word'] != UNKNOWN else ''}"
        yield f"  row {word['row']:<8} {some(word['row_mates'])}"
        yield f"  column {word['column']:<5} {some(word['column_mates'])}"


def _plot(history: list[dict[str, Any]]) -> Any:
    if not any(record.get("train_perplexity") for record in history):
        raise ValueError("this model finished no epoch, so there is no training to plot")
    figure = import_extra("matplotlib.figure", "plot").Figure(figsize=(7, 4), layout="constrained")
    ticker = import_extra("matplotlib.ticker", "plot")
    axes = figure.subplots()
    for key, label in (("train_perplexity", "training"), ("valid_perplexity", "validation")):
        if points := [(record["epoch"], record[key]) for record in history if record.get(key)]:
            axes.plot(*zip(*points, strict=True), marker="o", markersize=4, label=label)
    for count, epoch in enumerate(record["epoch"] for record in history if record["event"] == "reallocation"):
        label = "" if count else "reallocation"
        axes.axvline(
            epoch, color="grey", linestyle="--", linewidth=1, label=label, gid=f"reallocation-{count}"
        )
    axes.set(xlabel="epoch", ylabel="perplexity", yscale="log")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(ticker.LogFormatter())
    axes.yaxis.set_minor_formatter(ticker.LogFormatter(minor_thresholds=(2, 0.5)))
    axes.legend()
    return axes
