"""The `lightkern` command."""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

# Each command is the module `_<name>`, with add_arguments(parser) and run(arguments).
_COMMANDS = {
    "demo": "show both methods at work on bundled data",
    "independence": "find or test dependence between the columns of a table",
    "compare": "test whether two tables come from one distribution",
    "train": "train a language model on text",
    "evaluate": "measure a model's perplexity on text",
    "score": "score each line of text",
    "predict": "list the likeliest next words",
    "generate": "sample text from a model",
    "inspect": "show a model's size, settings and word table",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"lightkern: {message} (see '{self.prog} --help')\n")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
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
        if name in argv[:1]:  # Load only the command that runs, for a quick start.
            module = importlib.import_module(f"lightkern.cli._{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _report(message: object, *_: object) -> None:
    print("lightkern:", *str(message).splitlines(), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 0, or 2 after a user's mistake.

    >>> main(["inspect", "no-such-model"])
    2
    """
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _report  # type: ignore[assignment]
            arguments = _parse(sys.argv[1:] if argv is None else argv)
            arguments.run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again on exit, which would print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        _report("out of memory; use less data or a smaller model")
        return 2
    except (ValueError, OSError, ImportError) as error:
        _report(error)
        return 2
    return 0
