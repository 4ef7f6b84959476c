"""Read and count ruslit's training text: as it is, as prose, and then 19 times over (101M tokens).

python benchmarks/speed_reading.py [--copies 19]
"""

import argparse
import gzip
import re
import resource
import tempfile
import time
from pathlib import Path

from harness import data_path
from lightkern.lightrnn._text.corpus import read_training_corpus
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.tokenizers import UNICODE_RULES, Tokenizer

PROSE_TOKENIZERS = {
    "punctuation": Tokenizer("punctuation", rules=UNICODE_RULES),
    "punctuation, lowercase": Tokenizer("punctuation", lowercase=True, rules=UNICODE_RULES),
    "punctuation, split_sentences": Tokenizer("punctuation", split_sentences=True, rules=UNICODE_RULES),
}


def write_as_prose(tokenized: Path, prose: Path) -> None:
    """Gives each line its capital again, and closes its marks up to their words."""
    with gzip.open(tokenized, "rt", encoding="utf-8") as lines, prose.open("w", encoding="utf-8") as file:
        file.writelines(re.sub(r" (?=[.,!?;:…)»])|(?<=[(«]) ", "", line).capitalize() for line in lines)


def measure(name: str, files: list[Path], tokenizer: Tokenizer) -> None:
    start = time.perf_counter()
    _, stream = read_training_corpus(files, Reader(tokenizer))
    rate = len(stream.ids) / (time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes.
    print(
        f"{name}, {len(stream.ids):,} tokens: {rate / 1e6:.2f}M a second, peak memory {peak:.0f} MiB",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=19)
    copies = parser.parse_args().copies
    corpus, whitespace = data_path("ruslit/train.txt.gz"), Tokenizer(rules=UNICODE_RULES)
    measure("whitespace, from gzip", [corpus], whitespace)
    with tempfile.TemporaryDirectory() as folder:
        prose = Path(folder, "prose.txt")
        write_as_prose(corpus, prose)
        for name, tokenizer in PROSE_TOKENIZERS.items():
            measure(name, [prose], tokenizer)
    measure("whitespace, from gzip", [corpus] * copies, whitespace)
