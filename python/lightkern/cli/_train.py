"""`lightkern train`: a new model, or a fine-tuned one."""

import argparse
import inspect
import os
from pathlib import Path
from typing import Any

from lightkern._text import STANDARD_INPUT
from lightkern.cli._model_options import add_decoding, add_threads, auto_or
from lightkern.cli._output import note
from lightkern.lightrnn._model import LightRNN
from lightkern.lightrnn._run_state import best_valid_perplexity
from lightkern.lightrnn._storage import check_writable, peek
from lightkern.lightrnn._tokenizers import KINDS

_INTEGER: dict[str, Any] = {"type": auto_or(int), "metavar": "N"}
_NUMBER: dict[str, Any] = {"type": auto_or(float), "metavar": "X"}
_SWITCH: dict[str, Any] = {"action": "store_true"}
_YES_OR_NO: dict[str, Any] = {"action": argparse.BooleanOptionalAction}

# LightRNN's arguments. Those left off the command line keep the class's defaults.
_MODEL_FLAGS = {
    "tokenizer": ({"choices": KINDS}, "how a line becomes words"),
    "lowercase": (_SWITCH, "fold all text to lower case"),
    "split_sentences": (_SWITCH, "split a line where a sentence ends"),
    "keep_blank_lines": (_SWITCH, "count a blank line as an end mark"),
    "min_count": (_INTEGER, "rarer words become <unk>"),
    "max_vocabulary": (_INTEGER, "keep only this many of the commonest words"),
    "hidden_size": (_INTEGER, "the width of the LSTM"),
    "embedding_size": (_INTEGER, "the width of a row or column vector"),
    "num_layers": (_INTEGER, "stacked LSTM layers"),
    "tied": (_YES_OR_NO, "share input and output vectors"),
    "word_bias": (_YES_OR_NO, "give each word an output bias"),
    "allocation": ({"choices": ["auto", "random", "context"]}, "the first table"),
    "reallocations": (_INTEGER, "times that words move to better cells"),
    "dedicated_words": (_INTEGER, "common words that get a row each"),
    "epochs": (_INTEGER, "passes over the text"),
    "batch_size": (_INTEGER, "streams of text trained side by side"),
    "bptt": (_INTEGER, "steps through which gradients flow back"),
    "dropout": (_NUMBER, "the share of activations dropped"),
    "learning_rate": (_NUMBER, "AdamW's highest rate"),
    "weight_decay": (_NUMBER, "AdamW's decay"),
    "random_state": (_INTEGER, "the seed"),
    "progress": (_YES_OR_NO, "draw progress bars"),
}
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
    parser.add_argument("--fine-tune", metavar="MODEL", help="train this model on, in place of a new one")
    parser.add_argument("--vocabulary", metavar="FILE", help="use exactly the words in this file")
    parser.add_argument("--max-steps", type=int, metavar="N", help="stop after this many updates")
    parser.add_argument("--max-minutes", type=float, metavar="X", help="stop after this long")
    parser.add_argument("--quantize", choices=["int8"], help="store the weights in a quarter of the space")
    add_decoding(parser)
    add_threads(parser)
    group = parser.add_argument_group("the model")
    defaults = inspect.signature(LightRNN).parameters
    for name, (kind, meaning) in _MODEL_FLAGS.items():
        default = defaults[name].default
        usual = f" (default: {default})" if default or name == "random_state" else ""
        group.add_argument(_flag(name), default=argparse.SUPPRESS, help=meaning + usual, **kind)


def run(arguments: argparse.Namespace) -> None:
    checkpoint = arguments.checkpoint or f"{arguments.output}.checkpoint"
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
    train = model.fine_tune if arguments.fine_tune else model.fit
    texts = [Path(name) for name in arguments.text]
    untrained = model._result
    try:
        train(texts[0] if len(texts) == 1 else texts, arguments.valid, checkpoint=checkpoint, **options)
    except KeyboardInterrupt:
        if model._result is not untrained:
            model.save(arguments.output, quantize=arguments.quantize)
            note(f"stopped; the best model so far is in {arguments.output}, and --resume goes on")
        raise
    model.save(arguments.output, quantize=arguments.quantize)
    print(_summary(model, arguments.output))


def _check_files(arguments: argparse.Namespace, checkpoint: str) -> None:
    """Find now what would fail, or destroy a text, after training."""
    texts = [name for name in (*arguments.text, arguments.valid, arguments.vocabulary) if name]
    if texts.count(STANDARD_INPUT) > 1:
        raise ValueError("standard input can be read only once; give the other text as a file")
    files = [name for name in texts if name != STANDARD_INPUT]
    for name in files:
        os.stat(name)
    for written in (arguments.output, checkpoint):
        check_writable(written)
        if os.path.exists(written) and any(os.path.samefile(written, name) for name in files):
            raise ValueError(f"{written} is one of the texts, and would be overwritten; choose another name")
        # `--output *.txt` names the first text as the output.
        is_like_a_text = Path(written).suffix in {Path(name).suffix for name in files} - {""}
        if is_like_a_text and os.path.exists(written) and os.path.getsize(written) and not peek(written):
            raise ValueError(f"{written} looks like a text, and would be overwritten; choose another name")
    if os.path.realpath(checkpoint) in map(
        os.path.realpath, filter(None, [arguments.output, arguments.fine_tune])
    ):
        raise ValueError("--checkpoint must be a file of its own, not a model's")


def _model_to_tune(arguments: argparse.Namespace, flags: dict[str, Any]) -> LightRNN:
    fixed = [name for name in flags if name not in _FINE_TUNING_FLAGS + _ADJUSTABLE_FLAGS]
    if fixed or arguments.vocabulary:
        flag = _flag(fixed[0] if fixed else "vocabulary")
        raise ValueError(f"--fine-tune keeps the model's words, table and shape, so leave out {flag}")
    model = LightRNN.load(arguments.fine_tune, n_threads=arguments.n_threads)
    for name in flags.keys() & _ADJUSTABLE_FLAGS:
        setattr(model, name, flags[name])
    return model


def _summary(model: LightRNN, output: str) -> str:
    line = f"{output}: {len(model.vocabulary_):,} words, {model.n_parameters_:,} parameters"
    best = best_valid_perplexity(model.history_)
    return f"{line}, validation perplexity {best:.2f}" if best else line


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
