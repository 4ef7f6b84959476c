"""What the language model's commands share."""

import argparse
import io
import sys

from lightkern.lightrnn._model import LightRNN


def add_model(parser: argparse.ArgumentParser) -> None:
    """The model to load."""
    parser.add_argument("model", metavar="MODEL", help="a file that `lightkern train` wrote")


def add_threads(parser: argparse.ArgumentParser) -> None:
    """The number of threads."""
    parser.add_argument("--n-threads", "--threads", type=int, metavar="N", help="default: every usable core")


def add_decoding(parser: argparse.ArgumentParser) -> None:
    """How bytes become text."""
    parser.add_argument("--encoding", help="needed unless the text is UTF-8, or a UTF-16 file with its mark")
    parser.add_argument(
        "--errors",
        choices=["strict", "replace", "ignore"],
        default="strict",
        help="what to do with invalid bytes",
    )


def load_model(arguments: argparse.Namespace) -> LightRNN:
    """Load the model, and have its words written as UTF-8, which is what the commands read."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    return LightRNN.load(arguments.model, n_threads=getattr(arguments, "n_threads", None))


def auto_or_integer(text: str) -> int | str:
    """An argparse type."""
    return text if text == "auto" else int(text)


def auto_or_number(text: str) -> float | str:
    """An argparse type."""
    return text if text == "auto" else float(text)
