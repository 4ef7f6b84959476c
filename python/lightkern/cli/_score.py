"""`lightkern score`: one result for each line of a text."""

import argparse
import math
from collections.abc import Iterator
from typing import Any

from lightkern._text import STANDARD_INPUT, read_line_batches
from lightkern.cli._model_options import add_decoding, add_model, add_threads, auto_or, load_model
from lightkern.cli._output import to_json
from lightkern.lightrnn._scoring import WordScores, perplexity_from, resolve_penalty


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "text", nargs="?", default=STANDARD_INPUT, metavar="TEXT", help="a file; default: standard input"
    )
    parser.add_argument("--per-word", action="store_true", help="add each word and its score")
    parser.add_argument("--perplexity", action="store_true", help="print perplexity, not log10 probability")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each line")
    parser.add_argument("--no-bos", dest="bos", action="store_false", help="a line need not start a sentence")
    parser.add_argument("--no-eos", dest="eos", action="store_false", help="a line need not end a sentence")
    parser.add_argument(
        "--unknown-penalty",
        type=auto_or(float),
        default="auto",
        metavar="X",
        help="how much lower, in log10, an unknown word scores than <unk> (default: 6)",
    )
    add_decoding(parser)
    add_threads(parser)


def run(arguments: argparse.Namespace) -> None:
    penalty = resolve_penalty(arguments.unknown_penalty)
    model = load_model(arguments)
    # A batch is whatever has arrived, so a file is scored in bulk and a live pipe line by line.
    for lines in read_line_batches(arguments.text, encoding=arguments.encoding, errors=arguments.errors):
        for scores in model._word_scores(lines, arguments.bos, arguments.eos, penalty):
            print("\n".join(_format(record, arguments) for record in _records(scores, arguments)), flush=True)


def _records(scores: WordScores, arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    log10, is_unknown = scores.log10.tolist(), scores.is_unknown.tolist()
    for total, n_tokens, span in zip(scores.totals().tolist(), scores.lengths, scores.spans(), strict=True):
        record = {
            "score": total,
            "perplexity": perplexity_from(-math.log(10) * total / max(n_tokens, 1)),
            "n_tokens": n_tokens,
            "n_unknown": sum(is_unknown[span]),
        }
        if arguments.per_word:
            record["words"] = [
                {"word": word, "score": score, "is_unknown": unknown}
                for word, score, unknown in zip(
                    scores.words[span], log10[span], is_unknown[span], strict=True
                )
            ]
        yield record


def _format(record: dict[str, Any], arguments: argparse.Namespace) -> str:
    if arguments.json:
        return to_json(record)
    words = (f"{entry['word']} {entry['score']:.6f}" for entry in record.get("words", ()))
    return "\t".join([f"{record['perplexity' if arguments.perplexity else 'score']:.6f}", *words])
