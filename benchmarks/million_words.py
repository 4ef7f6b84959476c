"""An epoch of 5M tokens and a reallocation, on a million words of synthetic Zipf text."""

import resource
import time

import numpy as np

import lightkern as lk
from harness import THREADS, save

N_WORDS, N_TOKENS, LINE = 1_000_000, 5_000_000, 20

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(1, N_WORDS + 1)
    # Each word occurs at least once; the other tokens follow Zipf's law.
    drawn = rng.choice(N_WORDS, N_TOKENS - N_WORDS, p=odds / odds.sum())
    ids = rng.permutation(np.concatenate([np.arange(N_WORDS), drawn]))
    lines = (" ".join(f"w{word}" for word in line) for line in ids.reshape(-1, LINE).tolist())

    began, cpu_began = time.monotonic(), time.process_time()
    model = lk.LightRNN(
        128, epochs=1, allocation="random", reallocations=1, dedicated_words=0, min_count=1, progress=True
    ).fit(lines)
    row = {
        "words": len(model.vocabulary_),
        "parameters": model.n_parameters_,
        "threads": THREADS,
        "minutes": (time.monotonic() - began) / 60,
        "core_minutes": (time.process_time() - cpu_began) / 60,
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "history": model.history_[1:],
    }
    print(row)
    save("million_words", row)
