"""Pick the best of a recogniser's candidate sentences with the help of a language model.

The text is Python's own reference, and the recogniser is simulated: it swaps, drops and inserts
words, and has a noisy idea of how many mistakes each candidate holds.
"""

import difflib
import itertools
import re
from dataclasses import dataclass
from pydoc_data.topics import topics

import numpy as np

import lightkern as lk

N_CANDIDATES = 10
rng = np.random.default_rng(0)


@dataclass
class Lists:
    """One row for each true sentence, and one column for each of its candidates."""

    recogniser_score: np.ndarray
    model_score: np.ndarray
    n_words: np.ndarray
    n_errors: np.ndarray
    n_true_words: int

    def error_rate(self, weight: float, word_bonus: float) -> float:
        combined = self.recogniser_score + weight * self.model_score + word_bonus * self.n_words
        return (
            np.take_along_axis(self.n_errors, combined.argmax(axis=1)[:, None], 1).sum() / self.n_true_words
        )


def read_sentences() -> list[list[str]]:
    """Distinct sentences in lower case, without punctuation, as a recogniser writes them."""
    sentences = re.split(r"\.\s|\n\n", "\n\n".join(topics.values()).lower())
    distinct = dict.fromkeys(" ".join(re.findall("[a-z]+", sentence)) for sentence in sentences)
    return [words for words in map(str.split, distinct) if 4 <= len(words) <= 30]


def mishear(words: list[str], common_words: list[str]) -> list[str]:
    heard = []
    for word in words:
        mistake = rng.choice(["none", "swap", "drop", "insert"], p=[0.85, 0.09, 0.03, 0.03])
        if mistake in ("swap", "insert"):
            others = [common_words[i] for i in rng.integers(len(common_words), size=4)]
            heard.append(
                max(others, key=lambda other: difflib.SequenceMatcher(None, word, other).quick_ratio())
            )
        if mistake in ("none", "insert"):
            heard.append(word)
    return heard


def edit_distance(truth: list[str], guess: list[str]) -> int:
    costs = list(range(len(guess) + 1))
    for i, true_word in enumerate(truth, 1):
        above, costs = costs, [i]
        for j, word in enumerate(guess):
            costs.append(min(costs[j] + 1, above[j + 1] + 1, above[j] + (word != true_word)))
    return costs[-1]


def recognise(truths: list[list[str]], model: lk.LightRNN) -> Lists:
    common_words = list(model.vocabulary_[2:500])
    pairs = [(truth, mishear(truth, common_words)) for truth in truths for _ in range(N_CANDIDATES)]
    shape = (len(truths), N_CANDIDATES)
    n_errors = np.reshape([edit_distance(*pair) for pair in pairs], shape)
    return Lists(
        recogniser_score=-n_errors + rng.normal(0, 2, shape),
        model_score=model.score_batch(guess for _, guess in pairs).reshape(shape),
        n_words=np.reshape([len(guess) for _, guess in pairs], shape),
        n_errors=n_errors,
        n_true_words=sum(map(len, truths)),
    )


def main() -> None:
    sentences = read_sentences()
    sentences = [sentences[i] for i in rng.permutation(len(sentences))]
    model = lk.LightRNN(64, epochs=10).fit(sentences[300:])
    tuning, test = recognise(sentences[:150], model), recognise(sentences[150:300], model)

    # Every word lowers the model's score, so without a bonus for words it would favour dropping them.
    grid = itertools.product(np.linspace(0, 3, 16), np.linspace(0, 8, 17))
    weight, word_bonus = min(grid, key=lambda pair: tuning.error_rate(*pair))

    print(f"tuned on held-out lists: model weight {weight:.1f}, word bonus {word_bonus:.1f}")
    print(f"word error rate before reranking  {test.error_rate(0, 0):.1%}")
    print(f"word error rate after reranking   {test.error_rate(weight, word_bonus):.1%}")
    print(f"with the best candidate of each   {test.n_errors.min(axis=1).sum() / test.n_true_words:.1%}")


if __name__ == "__main__":
    main()
