"""A model's words as a recogniser's labels write them."""

from __future__ import annotations

import bisect
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from lightkern._warnings import warn

# A model keeps its words in order of frequency, but not their counts. By Zipf's law, the word of rank r
# has a share in proportion to 1 / (r + 2.7).
_ZIPF_SHIFT = 2.7
_MOST_CASE_VARIANTS = 3  # as in "the", "The" and "THE"
# Shares of a model's text that the labels cannot write. A few numerals and symbols stay under the first.
_DOUBTFUL_SHARE = 0.1
_HOPELESS_SHARE = 0.8
_N_EXAMPLES = 5
_LAST_CHARACTER = "\U0010ffff"


def fold(text: str) -> str:
    """One spelling for all letter cases and both apostrophes. Through upper case, Turkish ı meets I."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFC", text).upper().casefold()
    return unicodedata.normalize("NFC", folded.replace("i\u0307", "i").replace("’", "'"))


def written_letters(labels: Iterable[str]) -> str:
    """All the labels' letters, less those of marks such as <s> and [UNK]."""
    return "".join(label for label in labels if not re.fullmatch(r"[<\[].+[>\]]", label))


def check_labels_write(words: Sequence[str], labels: Iterable[str]) -> None:
    """Refuse, or warn of, labels that cannot write a model's `words`, which come commonest first."""
    letters = set(unicodedata.normalize("NFD", fold(written_letters(labels)))) | {" "}
    shares = _zipf_shares(len(words))
    lost = [
        rank
        for rank, word in enumerate(words)
        if not letters.issuperset(unicodedata.normalize("NFD", fold(word)))
    ]
    share = sum(shares[rank] for rank in lost)
    examples = ", ".join(f"{words[rank]!r:.40}" for rank in lost[:_N_EXAMPLES])
    problem = f"the labels cannot write about {share:.0%} of this model's text, such as {examples}"
    if share > _HOPELESS_SHARE:
        raise ValueError(f"{problem}; use a model of the recogniser's language and script")
    if share > _DOUBTFUL_SHARE:
        warn(
            f"{problem}; a model does better if it is trained on text as the recogniser writes it, "
            'usually with tokenizer="words" and with numbers spelled out'
        )


class Lexicon:
    """Finds the words that some letters spell or start, whatever their case."""

    def __init__(self, words: Sequence[str]) -> None:
        """`words` come commonest first."""
        self._variants: dict[str, list[str]] = {}
        share_of: dict[str, float] = {}
        in_upper_case = 0.0
        for word, share in zip(words, _zipf_shares(len(words)), strict=True):
            key = fold(word)
            self._variants.setdefault(key, []).append(word)
            share_of[key] = share_of.get(key, 0.0) + share
            in_upper_case += share * (word.isupper() - word.islower())
        self._is_upper_case = in_upper_case > 0
        self._keys = sorted(share_of)
        self._shares_before = [0.0, *itertools.accumulate(share_of[key] for key in self._keys)]

    def variants(self, letters: str) -> list[str]:
        """The commonest words that are `letters` in some letter case."""
        return self._variants.get(fold(letters), [])[:_MOST_CASE_VARIANTS]

    def in_usual_case(self, letters: str) -> str:
        """`letters` in the case that most words have."""
        return letters.upper() if self._is_upper_case else letters.lower()

    def log10_start(self, letters: str) -> float | None:
        """Roughly how likely a known word is to start with `letters`. None if none does."""
        key = fold(letters)
        first = bisect.bisect_left(self._keys, key)
        end = bisect.bisect_left(self._keys, key + _LAST_CHARACTER, first)
        return math.log10(self._shares_before[end] - self._shares_before[first]) if end > first else None


def _zipf_shares(n_words: int) -> list[float]:
    weights = [1 / (rank + _ZIPF_SHIFT) for rank in range(1, n_words + 1)]
    total = sum(weights)
    return [weight / total for weight in weights]
