"""Read and count ruslit's training text once, and then 19 times over (101M tokens).

python benchmarks/speed_reading.py [--copies 19]
"""

import argparse
import resource
import time

from harness import data_path
from lightkern.lightrnn._corpus import read_training_corpus
from lightkern.lightrnn._sources import Reader
from lightkern.lightrnn._tokenizers import Tokenizer


def measure(copies: int) -> None:
    start = time.perf_counter()
    _, stream = read_training_corpus([data_path("ruslit/train.txt.gz")] * copies, Reader(Tokenizer()))
    rate = len(stream.ids) / (time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes.
    print(f"{len(stream.ids):,} tokens: {rate / 1e6:.2f}M a second, peak memory {peak:.0f} MiB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=19)
    for copies in (1, parser.parse_args().copies):
        measure(copies)
