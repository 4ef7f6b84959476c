"""Tells a clear refusal from an accident."""

import contextlib
import dis
import io
import json
from pathlib import Path

import lightkern
from lightkern import cli


def is_deliberate(error):
    """Whether a `raise` statement in lightkern made the error, and not a slip or another library."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    is_ours = Path(code.co_filename).is_relative_to(Path(lightkern.__file__).parent)
    return is_ours and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def unless_refused(call, *arguments, **options):
    """The call's result, or None after a deliberate ValueError. Any other error passes."""
    try:
        return call(*arguments, **options)
    except ValueError as error:
        if not is_deliberate(error):
            raise
        return None


def run_command(*words):
    """Run a command without the handler that turns errors into messages, and check any JSON."""
    arguments = cli._parser(words[:1]).parse_command([str(word) for word in words])
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        arguments.run(arguments)
    if "--json" in words:
        for line in output.getvalue().split("\n")[:-1]:
            json.loads(line, parse_constant=_refuse_constant)


def _refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")
