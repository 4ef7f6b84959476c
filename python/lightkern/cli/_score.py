"""`lightkern score`: one result for each line of a text, or for each record."""

import argparse
import functools
import math
import os
from collections.abc import Iterator
from typing import Any

from lightkern._native import core
from lightkern._resources import resolve_threads
from lightkern._text import STANDARD_INPUT, read_line_batches
from lightkern._writing import check_writable
from lightkern.cli._model_options import (
    add_decoding,
    add_field,
    add_model,
    add_precision,
    add_threads,
    auto_or,
    load_model,
    record_file,
)
from lightkern.cli._output import to_json
from lightkern.cli._score_records import print_records, write_parquet
from lightkern.cli._streams import check_not_output
from lightkern.lightrnn._files.records import RecordFile, is_parquet
from lightkern.lightrnn._model import trained_of
from lightkern.lightrnn._perplexity import perplexity_or_infinity
from lightkern.lightrnn._scoring import ScoringRules, score_words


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
    add_field(parser)
    parser.add_argument("--prefix", default="", help="with --field: put this before the new fields' names")
    parser.add_argument("-o", "--output", metavar="FILE", help="with --field and Parquet: write Parquet here")
    add_decoding(parser)
    add_precision(parser)
    add_threads(parser)


def run(arguments: argparse.Namespace) -> None:
    check_not_output(arguments.text)
    if source := record_file(arguments.text, arguments):
        _score_records(source, arguments)
    else:
        _score_lines(arguments)


def _score_records(source: RecordFile, arguments: argparse.Namespace) -> None:
    for_lines = {
        "--per-word": arguments.per_word,
        "--perplexity": arguments.perplexity,
        "--no-bos": not arguments.bos,
        "--no-eos": not arguments.eos,
    }
    if given := [flag for flag, is_given in for_lines.items() if is_given]:
        raise ValueError(f"--field gives each record all four of its figures, so leave out {given[0]}")
    if arguments.output is not None:
        _check_parquet_output(source.path, arguments.output)
    score = functools.partial(
        load_model(arguments).score_documents, unknown_penalty=arguments.unknown_penalty
    )
    if arguments.output is None:
        print_records(source, score, arguments.prefix)
    else:
        write_parquet(source, score, arguments.prefix, arguments.output)


def _check_parquet_output(source: str, output: str) -> None:
    if source != STANDARD_INPUT:
        os.stat(source)
    if not (is_parquet(source) and output.lower().endswith((".parquet", ".pq"))):
        raise ValueError(
            "--output copies a Parquet file to one named *.parquet; JSON Lines go to standard output"
        )
    check_writable(output)


def _score_lines(arguments: argparse.Namespace) -> None:
    if arguments.prefix or arguments.output is not None:
        raise ValueError(f"{'--prefix' if arguments.prefix else '--output'} needs --field")
    rules = ScoringRules(arguments.bos, arguments.eos, arguments.unknown_penalty)
    trained = trained_of(load_model(arguments))
    n_threads = resolve_threads(arguments.n_threads)
    # A batch is whatever has arrived, so a file is scored in bulk and a live pipe line by line.
    for lines in read_line_batches(arguments.text, encoding=arguments.encoding, errors=arguments.errors):
        for scores in score_words(trained, lines, rules, n_threads):
            print("\n".join(_format(record, arguments) for record in _results(scores, arguments)), flush=True)


def _results(scores: core.runtime.WordScores, arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    log10, is_unknown = scores.log10.tolist(), scores.is_unknown
    words = scores.words if arguments.per_word else []
    stop = 0
    for total, n_tokens in zip(scores.totals().tolist(), scores.lengths, strict=True):
        span = slice(stop, stop + n_tokens)
        stop = span.stop
        record = {
            "score": total,
            "perplexity": perplexity_or_infinity(-math.log(10) * total / max(n_tokens, 1)),
            "n_tokens": n_tokens,
            "n_unknown": sum(is_unknown[span]),
        }
        if arguments.per_word:
            record["words"] = [
                {"word": word, "score": score, "is_unknown": unknown}
                for word, score, unknown in zip(words[span], log10[span], is_unknown[span], strict=True)
            ]
        yield record


def _format(record: dict[str, Any], arguments: argparse.Namespace) -> str:
    if arguments.json:
        return to_json(record)
    words = (f"{entry['word']} {entry['score']:.6f}" for entry in record.get("words", ()))
    return "\t".join([f"{record['perplexity' if arguments.perplexity else 'score']:.6f}", *words])
