"""What the language model's commands share."""

import argparse
from collections.abc import Callable

from lightkern._text import ERROR_HANDLERS
from lightkern.lightrnn._model import LightRNN


def add_model(parser: argparse.ArgumentParser) -> None:
    """The model to load."""
    parser.add_argument("model", metavar="MODEL", help="a file that `lightkern train` wrote")


def add_threads(parser: argparse.ArgumentParser) -> None:
    """The number of threads."""
    parser.add_argument("--n-threads", type=int, metavar="N", help="default: every usable core")


def add_decoding(parser: argparse.ArgumentParser) -> None:
    """How bytes become text."""
    parser.add_argument("--encoding", help="needed unless the text is UTF-8, or a UTF-16 file with its mark")
    parser.add_argument(
        "--errors", choices=ERROR_HANDLERS, default="strict", help="what to do with invalid bytes"
    )


def load_model(arguments: argparse.Namespace) -> LightRNN:
    """The model that `add_model` named."""
    return LightRNN.load(arguments.model, n_threads=getattr(arguments, "n_threads", None))


def auto_or(convert: Callable[[str], float]) -> Callable[[str], float | str]:
    """An argparse type for "auto" or a number."""

    def parse(text: str) -> float | str:
        return text if text == "auto" else convert(text)

    parse.__name__ = convert.__name__  # argparse puts it in its message
    return parse
