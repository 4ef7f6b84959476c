"""An interpolated, modified Kneser–Ney n-gram model (Chen and Goodman 1998), as a rival."""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.integer]


def _discounts(counts: Ids) -> NDArray[np.float64]:
    """For counts of 0, 1, 2 and 3 or more, from the counts of counts."""
    seen = np.maximum(np.bincount(np.minimum(counts, 5), minlength=6)[1:5], 1)
    ratio = seen[0] / (seen[0] + 2 * seen[1])
    levels = np.arange(1, 4)
    return np.concatenate([[0], np.clip(levels - (levels + 1) * ratio * seen[1:] / seen[:-1], 0.05, levels)])


def kneser_ney_perplexity(train: Ids, test: Ids, n_words: int, order: int = 3) -> float:
    """Both texts end each line with word 0. No n-gram reaches back past a line's start."""
    words = np.concatenate([train, test]).astype(np.int64)
    n_train, start_mark = len(train), n_words
    earlier = words
    # Level k numbers the distinct (k + 1)-grams that end at each token, and their contexts.
    contexts, grams, opens_line = [np.zeros_like(words)], [words], [np.zeros(len(words), bool)]
    for level in range(1, order):
        earlier = np.roll(earlier, 1)
        opens_line.append(opens_line[-1] | (earlier == 0))
        context = contexts[level - 1] * (n_words + 1) + np.where(opens_line[-1], start_mark, earlier)
        contexts.append(np.unique(context, return_inverse=True)[1])
        grams.append(np.unique(contexts[-1] * n_words + words, return_inverse=True)[1])

    probability = np.full(len(test), 1 / n_words)
    for level in range(order):
        gram, context = grams[level], contexts[level]
        counted = np.ones(n_train, bool)
        if level + 1 < order:
            # Lower orders count distinct left extensions, but nothing extends a line's start.
            counted = opens_line[level][:n_train].copy()
            counted[np.unique(grams[level + 1][:n_train], return_index=True)[1]] = True
        counts = np.bincount(gram[:n_train][counted], minlength=gram.max() + 1)
        context_of = np.zeros(len(counts), np.int64)
        context_of[gram] = context
        discount = _discounts(counts)[np.minimum(counts, 3)]
        total, spare = (np.bincount(context_of, each)[context[n_train:]] for each in (counts, discount))
        smoothed = ((counts - discount)[gram[n_train:]] + spare * probability) / np.maximum(total, 1)
        # A context that only repeats the start mark adds nothing to the level below.
        repeats = opens_line[level - 1][n_train:] if level else False
        probability = np.where((total > 0) & np.logical_not(repeats), smoothed, probability)
    return float(np.exp(-np.log(probability).mean()))
