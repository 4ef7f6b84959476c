"""Seeded text with something to learn: each word has a few likely successors."""

import numpy as np

N_WORDS, N_SUCCESSORS, LINE = 60, 3, 9


def markov_lines(n_lines, seed):
    successors = np.random.default_rng(0).integers(N_WORDS, size=(N_WORDS, N_SUCCESSORS))
    rng = np.random.default_rng(seed)
    words = [rng.integers(N_WORDS, size=n_lines)]
    for _ in range(LINE - 1):
        words.append(successors[words[-1], rng.integers(N_SUCCESSORS, size=n_lines)])
    return [" ".join(f"w{word}" for word in line) for line in np.transpose(words)]
