"""What the language model's commands share."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from lightkern._text import ERROR_HANDLERS
from lightkern.lightrnn._files.records import RecordFile, is_parquet
from lightkern.lightrnn._model import LightRNN
from lightkern.lightrnn._text.sources import Corpus
from lightkern.lightrnn._trained_model import PRECISIONS


def add_model(parser: argparse.ArgumentParser) -> None:
    """The model to load."""
    parser.add_argument("model", metavar="MODEL", help="a file that `lightkern train` wrote")


def add_precision(parser: argparse.ArgumentParser) -> None:
    """The arithmetic of scoring."""
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default="float32",
        help="int8 computes in integers, which is faster",
    )


def add_threads(parser: argparse.ArgumentParser) -> None:
    """The number of threads."""
    parser.add_argument("--n-threads", type=int, metavar="N", help="default: every usable core")


def add_decoding(parser: argparse.ArgumentParser) -> None:
    """How bytes become text."""
    parser.add_argument("--encoding", help="needed unless the text is UTF-8, or a UTF-16 file with its mark")
    parser.add_argument(
        "--errors", choices=ERROR_HANDLERS, default="strict", help="what to do with invalid bytes"
    )


def add_field(parser: argparse.ArgumentParser) -> None:
    """Where records keep their text."""
    parser.add_argument(
        "--field", metavar="NAME", help="read JSON Lines or Parquet, whose text is in this field"
    )


def record_file(name: str, arguments: argparse.Namespace) -> RecordFile | None:
    """The records in a file, or None if it is to be read as plain text."""
    if arguments.field is not None:
        return RecordFile(name, arguments.field, arguments.encoding, arguments.errors)
    if is_parquet(name):
        raise ValueError(f"{name} is a Parquet file; name the column that holds its text with --field")
    return None


def corpus_of(names: Sequence[str], arguments: argparse.Namespace) -> Corpus:
    """The text in these files, as `add_field` and `add_decoding` say to read it."""
    sources = [source for name in names if (source := record_file(name, arguments))]
    if sources:
        return (document for source in sources for document in source.documents())
    return names[0] if len(names) == 1 else [Path(name) for name in names]


def load_model(arguments: argparse.Namespace) -> LightRNN:
    """The model that `add_model` named."""
    n_threads = getattr(arguments, "n_threads", None)
    precision = getattr(arguments, "precision", "float32")
    return LightRNN.load(arguments.model, n_threads=n_threads, precision=precision)


def auto_or(convert: Callable[[str], float]) -> Callable[[str], float | str]:
    """An argparse type for "auto" or a number."""

    def parse(text: str) -> float | str:
        return text if text == "auto" else convert(text)

    parse.__name__ = convert.__name__  # argparse puts it in its message
    return parse
