"""KenLM's 5-gram as a keyboard, for benchmarks/keyboard.py.

KenLM scores a given word, and cannot list the likeliest. So this reads the ARPA file of its `lmplz`, and
spreads the back-off over all words at once. A memory of decayed counts can be mixed in.
"""

import bisect
import collections
import subprocess
import tempfile
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ngram_peer import respelled

ORDER = 5
START, END = "<s>", "</s>"
Phrase = tuple[str, ...]
Probabilities = NDArray[np.float64]


def contexts_in(lines: list[list[str]]) -> Iterator[tuple[Phrase, str]]:
    """Each word and end mark, after the words that a 5-gram sees."""
    for words in lines:
        line = [START, *words, END]
        for place in range(1, len(line)):
            yield tuple(line[max(place - ORDER + 1, 0) : place]), line[place]


class FiveGram:
    """The part of the model that `lines` need. Its words are in alphabetical order."""

    def __init__(self, train: str, lines: list[list[str]]) -> None:
        needed = {" ".join(context[start:]) for context, _ in contexts_in(lines) for start in range(ORDER)}
        followers = collections.defaultdict(list)
        self.backoffs = {}
        text = "".join(f"{line}\n" for line in respelled(train).splitlines() if line.strip())
        with tempfile.TemporaryDirectory() as folder:
            command = ["lmplz", "-o", str(ORDER), "-S", "500M", "-T", folder, "--arpa", f"{folder}/arpa"]
            subprocess.run(command, input=text.encode(), check=True, capture_output=True)
            with open(f"{folder}/arpa", encoding="utf-8") as arpa:
                for log10, gram, *backoff in (row.rstrip("\n").split("\t") for row in arpa if "\t" in row):
                    context, _, word = gram.rpartition(" ")
                    if context in needed or not context:
                        followers[context].append((word, 10 ** float(log10)))
                    if backoff and gram in needed:
                        self.backoffs[gram] = 10 ** float(backoff[0])
        self.words = sorted(word for word, _ in followers[""])
        self.index = {word: number for number, word in enumerate(self.words)}
        self.followers = {
            context: (np.array([self.index[word] for word, _ in pairs]), np.array([p for _, p in pairs]))
            for context, pairs in followers.items()
        }
        numbers, probabilities = self.followers[""]
        self.unigrams = probabilities[np.argsort(numbers)]
        self.unigrams[self.index[START]] = 0

    def probabilities(self, context: Phrase) -> Probabilities:
        """Of every word."""
        phrases = [" ".join(context[start:]) for start in reversed(range(len(context)))]
        backoffs = [self.backoffs.get(phrase, 1.0) for phrase in phrases]
        result = self.unigrams * np.prod(backoffs)
        for length, phrase in enumerate(phrases, 1):
            if phrase in self.followers:
                numbers, probabilities = self.followers[phrase]
                result[numbers] = probabilities * np.prod(backoffs[length:])
        return result

    def starting_with(self, letters: str) -> slice:
        return slice(
            bisect.bisect_left(self.words, letters), bisect.bisect(self.words, letters + "\U0010ffff")
        )


class CountMemory:
    """Words at lightkern's four half-lives, and the followers of the last one, two and three words.

    Each of the seven is a distribution. Their weights beside the 5-gram depend on the longest phrase that has
    been seen before, and on how often.
    """

    GROWTH = 2 ** (1 / np.array([40, 300, 3000, 30_000]))
    LENGTHS = (1, 2, 3)
    MOST_FOLLOWERS, HALF_AGE = 400, 100

    def __init__(self, n_words: int) -> None:
        self.counts, self.totals, self.scale = np.zeros((4, n_words)), np.full(4, 1e-9), np.ones(4)
        self.history = np.zeros(1_000_000, np.intp)
        self.size = 0
        self.places: dict[Phrase, list[int]] = collections.defaultdict(list)

    def learn(self, context: Phrase, word: int) -> None:
        for length in self.LENGTHS[: len(context)]:
            self.places[context[-length:]].append(self.size)
        self.history[self.size] = word
        self.size += 1
        self.scale *= self.GROWTH
        self.counts[:, word] += self.scale
        self.totals += self.scale
        if self.scale[0] > 1e100:
            self.counts = np.where(
                self.counts > self.scale[:, None] / 1e100, self.counts / self.scale[:, None], 0
            )
            self.totals, self.scale = self.totals / self.scale, np.ones(4)

    def followers(
        self, context: Phrase
    ) -> tuple[tuple[int, int], list[tuple[NDArray[np.intp], Probabilities]]]:
        """This context's band, and for each length that has been seen, its followers and their shares."""
        band, found = (0, 0), []
        for length in self.LENGTHS[: len(context)]:
            if seen := self.places.get(context[-length:]):
                places = np.array(seen[-self.MOST_FOLLOWERS :])
                weights = 1 / (self.HALF_AGE + self.size - places)
                found.append((self.history[places], weights / weights.sum()))
                band = length, round(2 * np.log10(self.HALF_AGE * weights.sum()))
        return band, found

    def mix(
        self, context: Phrase, of_ngram: Probabilities, weights: dict[tuple[int, int], Probabilities]
    ) -> Probabilities:
        band, found = self.followers(context)
        if band not in weights:
            return of_ngram
        shares = weights[band]
        result = shares[0] * of_ngram + (shares[1:5] / self.totals) @ self.counts
        for share, (words, chances) in zip(shares[5:], found, strict=True):
            np.add.at(result, words, share * chances)
        return result


def fit_weights(ngram: FiveGram, lines: list[list[str]]) -> dict[tuple[int, int], Probabilities]:
    """For each band, the weights under which `lines` are likeliest, by expectation-maximisation."""
    memory, rows = CountMemory(len(ngram.words)), collections.defaultdict(list)
    for context, spelling in contexts_in(lines):
        word = ngram.index[spelling]
        band, found = memory.followers(context)
        of_phrases = [chances[words == word].sum() for words, chances in found]
        rows[band].append(
            [ngram.probabilities(context)[word], *memory.counts[:, word] / memory.totals, *of_phrases]
        )
        memory.learn(context, word)
    weights = {}
    for band, listed in rows.items():
        parts = np.array(listed)
        shares = np.full(parts.shape[1], 1 / parts.shape[1])
        for _ in range(100):
            shares = (shares * (1 / (parts @ shares) @ parts) + 1 / len(shares)) / (len(parts) + 1)
        weights[band] = shares
    return weights
