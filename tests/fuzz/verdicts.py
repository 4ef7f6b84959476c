"""Tells a clear refusal from an accident."""

import contextlib
import dis
import io
import json
from pathlib import Path

import lightkern
from lightkern import cli

LOADER_CALLERS = {"read_model", "read_tensors", "_read_header"}


def is_deliberate(error):
    """Whether lightkern's `raise` or its loader made the error, and not a slip or another library."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    is_ours = Path(code.co_filename).is_relative_to(Path(lightkern.__file__).parent)
    is_raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    # The C++ loader has no frame of its own. Its refusals, unlike its inner checks, name the file.
    file_name = last.tb_frame.f_locals.get("name") if code.co_name in LOADER_CALLERS else None
    is_refusal = str(error).startswith((f"{file_name} is ", f"{file_name} has format version "))
    return is_ours and (is_raised or is_refusal)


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
