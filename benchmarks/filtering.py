"""Telling held-out documents from spoiled copies by perplexity, beside KenLM. See docs/guides/scoring.md.

python benchmarks/filtering.py MODEL [--time]

MODEL was trained on WikiText-2, as by `python benchmarks/perplexity.py wikitext-2 lightrnn`, and so is the
5-gram. A document is a test paragraph of 30 words or more. A copy is compared with all the clean
documents, not just with its own original, as a filter has one threshold for all.
"""

import argparse
import random
import string
import tempfile
from collections.abc import Callable
from pathlib import Path

import kenlm
import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

import lightkern as lk
from harness import race, save
from ngram_peer import five_gram, read, respelled

FEWEST_WORDS = 30
JUNK_SHARE = 0.2


def spoiled_copies(documents: list[list[str]], vocabulary: list[str]) -> dict[str, list[list[str]]]:
    rng = random.Random(0)

    def with_junk(words: list[str], junk: Callable[[], str]) -> list[str]:
        places = set(rng.sample(range(len(words)), round(JUNK_SHARE * len(words))))
        return [junk() if place in places else word for place, word in enumerate(words)]

    def letters() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9)))

    return {
        "20% random letters": [with_junk(words, letters) for words in documents],
        "20% random real words": [with_junk(words, lambda: rng.choice(vocabulary)) for words in documents],
        "shuffled": [rng.sample(words, len(words)) for words in documents],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--time", action="store_true", help="measure speed, and not the AUC")
    arguments = parser.parse_args()
    text = read("wikitext-2/train.txt.gz")
    peer = kenlm.Model(str(five_gram(text, "probing")))
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "model.lk")
        lk.LightRNN.load(arguments.model).save(small, quantize="int8", compact=True)
        model = lk.LightRNN.load(small, n_threads=1, precision="int8")
        n_bytes = {"LightRNN": small.stat().st_size, "5-gram": five_gram(text, "8-bit").stat().st_size}

    def by_peer(documents: list[str]) -> NDArray[np.float64]:
        return np.array([10 ** (-peer.score(respelled(line)) / (line.count(" ") + 2)) for line in documents])

    sides = {"LightRNN": lambda documents: model.score_documents(documents).perplexity, "5-gram": by_peer}
    paragraphs = map(str.split, read("wikitext-2/test.txt.gz").splitlines())
    clean = [words for words in paragraphs if len(words) >= FEWEST_WORDS]
    documents, n_tokens = [" ".join(words) for words in clean], sum(len(words) + 1 for words in clean)
    row: dict[str, object] = {"documents": len(clean), "tokens": n_tokens, "bytes": n_bytes}
    if arguments.time:
        seconds = race(*(lambda side=side: side(documents) for side in sides.values()), repeats=2)
        row["tokens a second"] = {name: n_tokens / taken for name, taken in zip(sides, seconds, strict=True)}
    else:
        copies = spoiled_copies(clean, sorted(set(text.split()) - {"<unk>"}))
        is_spoiled = np.repeat([False, True], len(clean))
        for name, side in sides.items():
            of_clean = side(documents)
            of_copies = {kind: side(list(map(" ".join, spoiled))) for kind, spoiled in copies.items()}
            # By ranks, as a perplexity may be infinite.
            row[name] = {
                kind: roc_auc_score(is_spoiled, rankdata(np.r_[of_clean, of_spoiled]))
                for kind, of_spoiled in of_copies.items()
            }
    print(row)
    save("filtering", row)


if __name__ == "__main__":
    main()
