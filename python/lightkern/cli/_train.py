"""`lightkern train`: a new model, or a fine-tuned one."""

import argparse
import contextlib
import dataclasses
import itertools
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

from lightkern._checks import import_extra
from lightkern._text import STANDARD_INPUT
from lightkern.cli._model_options import add_decoding, add_field, add_threads, auto_or, corpus_of, record_file
from lightkern.cli._output import note
from lightkern.lightrnn._arguments import Arguments, Choice, Flag, Integer, ValidValues
from lightkern.lightrnn._files.storage import check_ours_to_replace, is_foreign
from lightkern.lightrnn._model import LightRNN, trained_of
from lightkern.lightrnn._text.sources import Corpus
from lightkern.lightrnn._training.checkpoint import holds_unfinished_run
from lightkern.lightrnn._training.run_state import best_valid_perplexity
from lightkern.lightrnn._training.signals import STOP_SIGNALS

_MODEL_FLAGS = (*(field.name for field in dataclasses.fields(Arguments)), "progress")
_FINE_TUNING_FLAGS = ("epochs", "learning_rate")
_ADJUSTABLE_FLAGS = ("batch_size", "bptt", "dropout", "weight_decay", "random_state", "progress")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="+", metavar="TEXT", help="files with a sentence a line; - is standard input"
    )
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    parser.add_argument("--valid", metavar="TEXT", help="held-out text; the model that is best on it is kept")
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint of the same command")
    parser.add_argument("--checkpoint", metavar="FILE", help="default: MODEL.checkpoint")
    parser.add_argument("--no-checkpoint", action="store_true", help="write none; the run cannot be resumed")
    parser.add_argument("--fine-tune", metavar="MODEL", help="train this model on, in place of a new one")
    parser.add_argument("--vocabulary", metavar="FILE", help="use exactly the words in this file")
    parser.add_argument("--max-steps", type=int, metavar="N", help="stop after this many updates")
    parser.add_argument("--max-minutes", type=float, metavar="X", help="stop after this long")
    parser.add_argument("--quantize", choices=["int8"], help="store the weights in a quarter of the space")
    parser.add_argument("--compact", action="store_true", help="write the smaller layout for devices")
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="train on this Dask cluster, whose workers read TEXT at the same path",
    )
    add_field(parser)
    add_decoding(parser)
    add_threads(parser)
    group = parser.add_argument_group("the model")
    # A flag that is left out keeps the class's default, or with --fine-tune the model's own value.
    for field in dataclasses.fields(Arguments):
        shows_default = field.default is not None and field.default is not False
        meaning = field.metadata["meaning"] + (f" (default: {field.default})" if shows_default else "")
        form = _form(field.metadata["valid"])
        group.add_argument(_flag(field.name), default=argparse.SUPPRESS, help=meaning, **form)
    group.add_argument(
        "--progress",
        default=argparse.SUPPRESS,
        action=argparse.BooleanOptionalAction,
        help="draw progress bars (default: auto)",
    )


def _form(valid: ValidValues) -> dict[str, Any]:
    """How argparse reads an argument with these valid values."""
    match valid:
        case Flag(or_auto=True):
            return {"action": argparse.BooleanOptionalAction}
        case Flag():
            return {"action": "store_true"}
        case Choice(words):
            return {"choices": words}
        case Integer():
            return {"type": auto_or(int), "metavar": "N"}
        case _:
            return {"type": auto_or(float), "metavar": "X"}


def run(arguments: argparse.Namespace) -> None:
    checkpoint = _checkpoint_path(arguments)
    _check_files(arguments, checkpoint)
    flags = {name: value for name, value in vars(arguments).items() if name in _MODEL_FLAGS}
    options = {
        name: getattr(arguments, name)
        for name in ("max_steps", "max_minutes", "resume", "encoding", "errors")
    }
    if arguments.fine_tune:
        model = _model_to_tune(arguments, flags)
        options |= {name: flags[name] for name in _FINE_TUNING_FLAGS if name in flags}
    else:
        model = LightRNN(**flags, n_threads=arguments.n_threads)
        options["vocabulary"] = arguments.vocabulary
    valid = None if arguments.valid is None else corpus_of([arguments.valid], arguments)
    history_before, checkpoint_before = getattr(model, "history_", None), _version_of(checkpoint)
    try:
        with _stopping_as_at_ctrl_c():
            _train(model, valid, arguments, options | {"checkpoint": checkpoint})
    except KeyboardInterrupt:
        news = ["stopped"]
        if getattr(model, "history_", None) != history_before:
            news.append(_save_partial(model, arguments))
        if _version_of(checkpoint) != checkpoint_before or (arguments.resume and checkpoint_before):
            news.append("the same command with --resume goes on")
        note("; ".join(news))
        raise
    try:
        _save(model, arguments.output, arguments)
    except OSError:
        if _version_of(checkpoint) != checkpoint_before:
            note(f"the training is kept in {checkpoint}: once the model can be written, add --resume")
        raise
    print(_summary(model, arguments.output))


def _train(
    model: LightRNN, valid: Corpus | None, arguments: argparse.Namespace, options: dict[str, Any]
) -> None:
    if arguments.scheduler is None:
        train = model.fine_tune if arguments.fine_tune else model.fit
        train(corpus_of(arguments.text, arguments), valid, **options)
        return
    from lightkern.integrations import dask

    files = [record_file(name, arguments) or name for name in arguments.text]
    with _connect(arguments.scheduler) as client, client.as_current():
        dask.fit_language_model(model, files, valid, **options)


def _connect(address: str) -> Any:
    distributed = import_extra("distributed", "dask")
    try:
        distributed.comm.resolve_address(address)  # a client for an unknown protocol takes a minute to close
        # A default client that fails to connect would stay in Dask's settings.
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"cannot reach a Dask scheduler at {address!r} ({error}); start one with `dask scheduler`, "
            "and give the address that it prints"
        ) from None


class _Stopped(KeyboardInterrupt):
    """A signal other than Ctrl-C's has asked the command to stop."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


@contextlib.contextmanager
def _stopping_as_at_ctrl_c() -> Iterator[None]:
    """Save the run at SIGTERM, as a scheduler sends it, and when the terminal closes (unless under nohup)."""

    def stop(number: int, _: object) -> None:
        raise _Stopped(number)

    can_handle = threading.current_thread() is threading.main_thread()
    fatal = [number for number in STOP_SIGNALS if can_handle and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, stop)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _save(model: LightRNN, path: str, arguments: argparse.Namespace) -> None:
    model.save(path, quantize=arguments.quantize, compact=arguments.compact)


def _save_partial(model: LightRNN, arguments: argparse.Namespace) -> str:
    """Write an interrupted run's model, but never over one at --output. Return what to tell the user."""
    output = arguments.output
    if not os.path.exists(output) or os.path.getsize(output) == 0:
        _save(model, output, arguments)
        return f"the best model so far is in {output}"
    names = itertools.chain([f"{output}.partial"], (f"{output}.partial-{n}" for n in itertools.count(2)))
    taken = {os.path.realpath(name) for name in (arguments.checkpoint, arguments.fine_tune) if name}
    beside = next(name for name in names if not is_foreign(name) and os.path.realpath(name) not in taken)
    _save(model, beside, arguments)
    return f"{output} is unchanged, and the best model so far is in {beside}"


def _checkpoint_path(arguments: argparse.Namespace) -> str | None:
    if not arguments.no_checkpoint:
        return str(arguments.checkpoint or f"{arguments.output}.checkpoint")
    if arguments.checkpoint or arguments.resume:
        raise ValueError(
            f"--no-checkpoint cannot go with {'--resume' if arguments.resume else '--checkpoint'}"
        )
    return None


def _version_of(path: str | None) -> tuple[int, int] | None:
    """What changes whenever the file is replaced. None if there is no such file."""
    if path is None or not os.path.exists(path):
        return None
    status = os.stat(path)
    return status.st_ino, status.st_mtime_ns


def _check_files(arguments: argparse.Namespace, checkpoint: str | None) -> None:
    """Find now what would fail, or destroy a text, after training."""
    texts = [name for name in (*arguments.text, arguments.valid, arguments.vocabulary) if name]
    if texts.count(STANDARD_INPUT) > 1:
        raise ValueError("standard input can be read only once; give the other text as a file")
    files = [name for name in texts if name != STANDARD_INPUT]
    if arguments.scheduler is not None:  # TEXT need lie only on the workers
        files = [name for name in files if name not in arguments.text or os.path.exists(name)]
    for name in files:
        os.stat(name)
    for written in (arguments.output, checkpoint):
        if written is None:
            continue
        if os.path.isfile(written) and any(os.path.samefile(written, name) for name in files):
            raise ValueError(f"{written} is one of the texts, and would be overwritten; choose another name")
        check_ours_to_replace(written)
    models = {os.path.realpath(name) for name in (arguments.output, arguments.fine_tune) if name}
    if checkpoint and os.path.realpath(checkpoint) in models:
        raise ValueError("--checkpoint must be a file of its own, not a model's")
    if holds_unfinished_run(arguments.output):
        note(
            f"{arguments.output} holds an unfinished run, which the model will replace; "
            "to keep it, stop now and choose another --output"
        )


def _model_to_tune(arguments: argparse.Namespace, flags: dict[str, Any]) -> LightRNN:
    if arguments.scheduler is not None:
        raise ValueError("a cluster trains only new models, so leave out --scheduler or --fine-tune")
    fixed = [name for name in flags if name not in _FINE_TUNING_FLAGS + _ADJUSTABLE_FLAGS]
    if fixed or arguments.vocabulary:
        flag = _flag(fixed[0] if fixed else "vocabulary")
        raise ValueError(f"--fine-tune keeps the model's words, table and shape, so leave out {flag}")
    model = LightRNN.load(arguments.fine_tune, n_threads=arguments.n_threads)
    for name in flags.keys() & _ADJUSTABLE_FLAGS:
        setattr(model, name, flags[name])
    return model


def _summary(model: LightRNN, output: str) -> str:
    line = f"{output}: {len(trained_of(model).vocabulary):,} words, {model.n_parameters_:,} parameters"
    best = best_valid_perplexity(model.history_)
    return f"{line}, validation perplexity {best:.2f}" if best else line


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
