"""Word errors of wav2vec2 under pyctcdecode, with LightRNN and KenLM's 5-gram. See docs/guides/speech.md.

python benchmarks/speech.py tune MODEL     # each side's best weights, on the validation sentences
python benchmarks/speech.py test MODEL     # errors on the test sentences, with those weights
python benchmarks/speech.py time MODEL     # seconds to decode

MODEL was trained on Penn Treebank, as by `python benchmarks/perplexity.py ptb lightrnn`, and so is the
5-gram. Penn Treebank's sentences hold only words that both know; WikiText-2's hold many that they do not.
"""

import argparse
import functools
import json
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyctcdecode
from numpy.typing import NDArray

import lightkern as lk
import spoken_sentences
from harness import RESULTS, race, save
from lightkern.integrations import ctc
from lightkern.integrations.kenlm import Mixture
from ngram_peer import RARE, five_gram, read

CORPORA = ("ptb", "wikitext-2")
STEPS = {"alpha": 0.15, "beta": 1.0, "unk_score_offset": 2.0}
TIMED_EVERY = 10  # one test sentence in so many is timed
PEER, OURS = "5-gram", "LightRNN"

Weights = dict[str, float]
recordings = functools.cache(spoken_sentences.recordings)


def decoders(model: lk.LightRNN) -> dict[str, Callable[[], Any]]:
    text, labels = read("ptb/ptb.train.txt"), spoken_sentences.labels()
    ngram = five_gram(text, "probing")
    unigrams = sorted(word for word in set(text.split()) if word.replace("'", "").isalpha() and word != "N")
    lower = [label.lower() for label in labels]  # pyctcdecode does not match letter case
    valid = read("ptb/ptb.valid.txt").splitlines()[::5]
    return {
        PEER: lambda: pyctcdecode.build_ctcdecoder(lower, str(ngram), unigrams),
        OURS: lambda: ctc.build_decoder(labels, model),
        "Mixture": lambda: ctc.build_decoder(labels, Mixture(model, ngram, valid=valid, ngram_unknown=RARE)),
        "5-gram, in build_decoder": lambda: ctc.build_decoder(
            labels, Mixture(model, ngram, 1, ngram_unknown=RARE)
        ),
        "no model": lambda: pyctcdecode.build_ctcdecoder(lower),
    }


def word_errors(said: list[str], heard: list[str]) -> int:
    """Levenshtein's distance."""
    row = list(range(len(heard) + 1))
    for n_said, word in enumerate(said, 1):
        above, row = row, [n_said]
        for place, other in enumerate(heard):
            row.append(min(above[place] + (word != other), above[place + 1] + 1, row[place] + 1))
    return row[-1]


def errors(decoder: Any, corpus: str, split: str) -> NDArray[np.int64]:
    pairs = recordings(corpus, split)
    return np.array(
        [word_errors(said.split(), decoder.decode(heard).lower().split()) for said, heard in pairs]
    )


def tune(decoder: Any) -> tuple[Weights, int]:
    """From the decoder's defaults, step each weight up or down for as long as that lowers the errors."""

    @functools.cache
    def total(*values: float) -> int:
        decoder.reset_params(**dict(zip(STEPS, values, strict=True)))
        count = sum(int(errors(decoder, corpus, "valid").sum()) for corpus in CORPORA)
        print(" ", values, count, flush=True)
        return count

    best = {name: float(getattr(decoder._language_model, name)) for name in STEPS}
    while True:
        start = best
        for name, step in STEPS.items():
            for change in (step, -step):
                while True:
                    trial = best | {name: round(best[name] + change, 2)}
                    is_valid = trial["alpha"] > 0 and trial["unk_score_offset"] <= 0
                    if not is_valid or total(*trial.values()) >= total(*best.values()):
                        break
                    best = trial
        if best == start:
            return best, total(*best.values())


def last_row(**wanted: object) -> dict[str, Any]:
    rows = map(json.loads, (RESULTS / "speech.jsonl").read_text(encoding="utf-8").splitlines())
    return [row for row in rows if wanted.items() <= row.items()][-1]


def tuned(name: str, build: Callable[[], Any]) -> Any:
    """The peer gets the weights that `tune` last found. Ours keep their defaults."""
    decoder = build()
    if name == PEER:
        decoder.reset_params(**last_row(tuned=PEER)["weights"])
    return decoder


def paired_interval(differences: NDArray[np.int64]) -> list[float]:
    """95%, for their sum, by resampling sentences."""
    sums = np.random.default_rng(0).choice(differences, (10_000, len(differences))).sum(axis=1)
    return np.quantile(sums, [0.025, 0.975]).tolist()


def report(row: dict[str, object]) -> None:
    print(row, flush=True)
    save("speech", row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["tune", "test", "time"])
    parser.add_argument("model")
    parser.add_argument("--only", nargs="+", help="names of decoders; test the 5-gram before any other")
    arguments = parser.parse_args()
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "model.lk")
        lk.LightRNN.load(arguments.model).save(small, quantize="int8", compact=True)
        builders = decoders(lk.LightRNN.load(small, n_threads=1, precision="int8"))
        n_bytes = small.stat().st_size

    if arguments.step == "tune":
        for name in arguments.only or [PEER, OURS]:
            weights, count = tune(builders[name]())
            report({"tuned": name, "weights": weights, "errors": count})
        return
    ready = {name: tuned(name, builders[name]) for name in arguments.only or builders}
    if arguments.step == "time":
        timed = [heard for corpus in CORPORA for _, heard in recordings(corpus, "test")][::TIMED_EVERY]
        sides = [lambda decoder=decoder: list(map(decoder.decode, timed)) for decoder in ready.values()]
        milliseconds = [1000 * seconds / len(timed) for seconds in race(*sides, repeats=2)]
        report({"ms a sentence": dict(zip(ready, milliseconds, strict=True))})
        return
    report({"bytes": {OURS: n_bytes, PEER: five_gram(read("ptb/ptb.train.txt"), "8-bit").stat().st_size}})
    for name, decoder in ready.items():
        counts = {corpus: errors(decoder, corpus, "test").tolist() for corpus in CORPORA}
        save("speech", {"tested": name, "by sentence": counts})
        of_peer = last_row(tested=PEER)["by sentence"]
        for corpora in [*([corpus] for corpus in CORPORA), CORPORA]:
            ours, theirs = (
                np.concatenate([side[corpus] for corpus in corpora]) for side in (counts, of_peer)
            )
            n_words = sum(len(said.split()) for corpus in corpora for said, _ in recordings(corpus, "test"))
            row = {"decoder": name, "corpora": corpora, "words": n_words, "errors": int(ours.sum())}
            report(row | {"less the peer's": paired_interval(ours - theirs)})


if __name__ == "__main__":
    main()
