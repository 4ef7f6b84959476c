"""The `lightkern` command. Its flags and its output are public, but nothing in this package is."""

import argparse
import errno
import importlib
import signal
import sys
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import NoReturn

from lightkern._blas import start_scipy_blas
from lightkern.cli._output import note
from lightkern.cli._streams import flush_or_discard, prepare_output

# Each command is the module `_<name>`, with add_arguments(parser) and run(arguments) -> status or None.
_COMMANDS = {
    "demo": "show both methods at work on bundled data",
    "independence": "find or test dependence between the columns of a table",
    "compare": "test whether two tables come from one distribution",
    "monitor": "watch a stream of rows for drift from a reference",
    "train": "train a language model on text",
    "evaluate": "measure a model's perplexity on text",
    "score": "score each line of text",
    "predict": "list the likeliest next words",
    "generate": "sample text from a model",
    "inspect": "show a model's size, settings and word table",
}
_COMMANDS_WITHOUT_SCIPY = ("train", "evaluate", "score", "predict", "generate", "inspect")


class _Parser(argparse.ArgumentParser):
    commands: Mapping[str, argparse.ArgumentParser]

    def parse_command(self, words: Sequence[str]) -> argparse.Namespace:
        """Allow options between a command's arguments. In older Pythons, that way of parsing drops "--"."""
        if words and words[0] in self.commands and "--" not in words:
            return self.commands[words[0]].parse_intermixed_args(words[1:])
        return self.parse_args(words)

    def error(self, message: str) -> NoReturn:
        if message.startswith("the following arguments are required") and "--ignore" in self.format_usage():
            message += "; name tables before any option that takes a list"
        self.exit(2, f"lightkern: {message} (see '{self.prog} --help')\n")


def _parser(loaded: Collection[str]) -> _Parser:
    """A parser that knows the flags of the `loaded` commands only, for a quick start."""
    from lightkern._native import core

    parser = _Parser(
        prog="lightkern", description="Fast kernel tests and small language models.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"lightkern {core.version}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        if name in loaded:
            module = importlib.import_module(f"lightkern.cli._{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    parser.commands = commands.choices
    return parser


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, ImportError):
        return "failed to map segment" in str(error)  # the loader's words for a library that does not fit
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM)


def _describe(error: Exception) -> str:
    """The message, but without the "[Errno 2]" that Python puts before the system's errors."""
    if _is_out_of_memory(error):
        return "out of memory; use less data or a smaller model, or raise `ulimit -v`"
    if not isinstance(error, OSError) or error.strerror is None:
        return str(error)
    if isinstance(error, FileNotFoundError) and error.filename:
        hint = (
            "; for the shell to expand a pattern, leave its quotes off" if "*" in str(error.filename) else ""
        )
        return f"there is no file {error.filename}{hint}"
    return (
        f"{error.filename}: {error.strerror.lower()}"
        if error.filename
        else error.strerror[:1].lower() + error.strerror[1:]
    )


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 0, or 2 after a user's mistake.

    >>> main(["inspect", "no-such-model"])
    2
    """
    words = sys.argv[1:] if argv is None else argv
    try:
        prepare_output()
        if words and words[0] in _COMMANDS and words[0] not in _COMMANDS_WITHOUT_SCIPY:
            start_scipy_blas()
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(message)
            arguments = _parser(words[:1]).parse_command(words)
            status: int | None = arguments.run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt as stop:
        return 128 + getattr(stop, "signal_number", signal.SIGINT.value)
    except (MemoryError, ValueError, OSError, ImportError) as error:
        note(_describe(error))
        return 2
    finally:
        flush_or_discard(sys.stdout)
        flush_or_discard(sys.stderr)
    return status or 0
