"""100M tokens of the Linux kernel: LightRNN in 30 minutes, and KenLM's 5-gram in ten times its file's size.

    python benchmarks/linux_source.py prepare /usr/src/linux-source-6.1.tar.xz    # Debian's linux-source
    python benchmarks/linux_source.py lightrnn --minutes 30
    python benchmarks/linux_source.py kenlm

Each stage keeps its files in build/results/linux. Whole files are held out. LightRNN has its defaults, but
for the two settings in `READING`, and is scored from its compact 8-bit file.

KenLM gets the same tokens as running text, with the end mark as a word, so that it too sees across lines. Its
file is the 8-bit trie without the words' spellings, pruned by counts just enough to fit. It needs `lmplz`,
`build_binary` and `query` on the path; ngram_peer.py says how to build them.
"""

import argparse
import itertools
import random
import subprocess
import tarfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import lightkern as lk
from harness import RESULTS, THREADS, save
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.corpus import read_corpus, read_training_corpus
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.tokenizers import UNICODE_RULES

FOLDER = RESULTS / "linux"
TOKENS = {"valid": 200_000, "test": 200_000, "train": 100_000_000}
LONGEST_HELD_OUT = 20_000  # tokens, so that no one generated header is most of a held-out text
# Code has no spaces around its signs. Most of its millions of names belong to one file, and a new file gains
# nothing from them.
READING = {"tokenizer": "punctuation", "max_vocabulary": 100_000}
TOKENIZER = Arguments(**READING).new_tokenizer(UNICODE_RULES)
MODEL = FOLDER / "lightrnn.lk"

ORDER = 5
SIZE_RATIO = 10
SENTENCE = 1_000_000  # tokens, of the pieces in which KenLM is given a running text
HIGHEST_THRESHOLD = 1000
ONE_IN = 16  # of the distinct n-grams are counted, to foretell the file's size

Row = dict[str, object]


def text_path(part: str) -> Path:
    return FOLDER / f"{part}.txt"


def prepare(tarball: Path) -> None:
    """Deal the .c and .h files out in a seeded order, until each text is full."""
    with tarfile.open(tarball, "r|*", bufsize=1 << 16) as archive:
        sources = {
            member.name: archive.extractfile(member).read()
            for member in archive
            if member.isfile() and member.name.endswith((".c", ".h"))
        }
    names = sorted(sources)
    random.Random(0).shuffle(names)
    FOLDER.mkdir(parents=True, exist_ok=True)
    unused = iter(names)
    for part, wanted in TOKENS.items():
        n_tokens = n_files = 0
        with text_path(part).open("w", encoding="utf-8") as file:
            for name in unused:
                lines = [line for line in sources[name].decode(errors="replace").split("\n") if line.strip()]
                length = len(TOKENIZER.words(" ".join(lines))) + len(lines)
                if part != "train" and length > LONGEST_HELD_OUT:
                    continue
                file.write("\n".join(lines) + "\n\n")
                n_tokens, n_files = n_tokens + length, n_files + 1
                if n_tokens >= wanted:
                    break
        print(f"{part}: {n_tokens:,} tokens in {n_files:,} of {len(names):,} files", flush=True)


def lightrnn(minutes: float) -> Row:
    began, cpu_began = time.monotonic(), time.process_time()
    model = lk.LightRNN(**READING, progress=True)
    model.fit(text_path("train"), text_path("valid"), max_minutes=minutes)
    seconds, cpu_seconds = time.monotonic() - began, time.process_time() - cpu_began
    model.save(MODEL, quantize="int8", compact=True)
    stored, test = lk.LightRNN.load(MODEL), text_path("test")
    return {
        "model": "LightRNN",
        "valid": stored.evaluate(text_path("valid")).perplexity,
        "test": stored.evaluate(test).perplexity,
        "test_by_line": stored.evaluate(test, context="sentence").perplexity,
        "test_adapted": stored.evaluate(test, adapt=True).perplexity,
        "bytes": MODEL.stat().st_size,
        "parameters": model.n_parameters_,
        "minutes_with_reading": seconds / 60,
        "core_minutes": cpu_seconds / 60,
        "threads": THREADS,
        "history": model.history_,
    }


def word_ids() -> dict[str, NDArray[np.int32]]:
    """The three texts, exactly as LightRNN sees them."""
    paths = {part: FOLDER / f"{part}.npy" for part in TOKENS}
    if not all(
        path.exists() and path.stat().st_mtime > text_path("train").stat().st_mtime for path in paths.values()
    ):
        reader = Reader(TOKENIZER)
        vocabulary, train = read_training_corpus(
            text_path("train"), reader, max_vocabulary=READING["max_vocabulary"]
        )
        for part, path in paths.items():
            text = train if part == "train" else read_corpus(text_path(part), reader, vocabulary, part)
            np.save(path, text.ids)
    return {part: np.load(path) for part, path in paths.items()}


def write_for_kenlm(ids: NDArray[np.int32], path: Path) -> None:
    """Each word is spelled as its id, so that none is one of KenLM's own marks."""
    spellings = np.array([str(word) for word in range(ids.max() + 1)], object)
    with path.open("w") as file:
        for first in range(0, len(ids), SENTENCE):
            print(" ".join(spellings[ids[first : first + SENTENCE]].tolist()), file=file)


def count_survivors(ids: NDArray[np.int32]) -> list[NDArray[np.int64]]:
    """For each order from 2, about how many n-grams occur more often than each threshold."""
    hashes, survivors = np.zeros(len(ids) + 1, np.uint64), []
    for order in range(1, ORDER + 1):
        hashes = hashes[:-1]
        hashes += ids[order - 1 :].view(np.uint32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
        _, counts = np.unique(hashes[hashes < 2**64 // ONE_IN], return_counts=True)
        at_most = np.cumsum(np.bincount(counts, minlength=HIGHEST_THRESHOLD))
        survivors.append(ONE_IN * (len(counts) - at_most[:HIGHEST_THRESHOLD]))
    return survivors[1:]


def trie_bytes(n_words: int, n_grams: list[int]) -> float:
    """The size of KenLM's 8-bit trie with compressed pointers, given the counts from order 2."""
    word_bits = n_words.bit_length()
    bits = n_words * 8 * 24 + n_grams[-1] * (word_bits + 8)
    for count, longer in itertools.pairwise(n_grams):
        pointers = min(count * inline + 64 * (longer >> inline) for inline in range(32))
        bits += count * (word_bits + 16) + pointers
    return bits / 8


def least_pruning(ids: NDArray[np.int32], n_bytes: int) -> list[int]:
    """The lowest threshold for each order from 2 that fits. They rise by one in turn, longest order first."""
    survivors, n_words = count_survivors(ids), int(ids.max()) + 1
    thresholds = [0] * (ORDER - 1)
    for index in itertools.cycle(reversed(range(ORDER - 1))):
        n_grams = [int(counts[threshold]) for counts, threshold in zip(survivors, thresholds, strict=True)]
        if trie_bytes(n_words, n_grams) <= n_bytes:
            return thresholds
        thresholds[index] += 1


def kenlm_perplexity(binary: Path, ids: NDArray[np.int32]) -> float:
    """Over the text's own tokens: the end of KenLM's sentence is not charged for."""
    line = " ".join(map(str, ids.tolist())) + "\n"
    query = subprocess.run(
        ["query", "-v", "word", binary], input=line, text=True, check=True, capture_output=True
    )
    log10 = [float(entry.split()[2]) for entry in query.stdout.split("\t")[: len(ids)]]
    return float(10 ** -np.mean(log10))


def kenlm(n_bytes: int) -> Row:
    texts = word_ids()
    thresholds = least_pruning(texts["train"], n_bytes)
    binary = FOLDER / f"5-gram-{'-'.join(map(str, thresholds))}.bin"
    if not binary.exists() or binary.stat().st_mtime < text_path("train").stat().st_mtime:
        text, arpa, draft = FOLDER / "kenlm.txt", binary.with_suffix(".arpa"), FOLDER / "draft"
        write_for_kenlm(texts["train"], text)
        files = ["--text", text, "--arpa", arpa, "--temp_prefix", f"{FOLDER}/"]
        pruning = ["--prune", "0", *map(str, thresholds)]
        subprocess.run(["lmplz", "--order", str(ORDER), "--memory", "4G", *files, *pruning], check=True)
        subprocess.run(
            ["build_binary", "-v", "-q", "8", "-b", "8", "-a", "255", "trie", arpa, draft], check=True
        )
        draft.replace(binary)
        text.unlink()
        arpa.unlink()
    return {
        "model": "KenLM",
        "valid": kenlm_perplexity(binary, texts["valid"]),
        "test": kenlm_perplexity(binary, texts["test"]),
        "bytes": binary.stat().st_size,
        "bytes_allowed": n_bytes,
        "thresholds": thresholds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    stages = parser.add_subparsers(dest="stage", required=True)
    stages.add_parser("prepare").add_argument("tarball", type=Path)
    stages.add_parser("lightrnn").add_argument("--minutes", type=float, default=30)
    stages.add_parser("kenlm").add_argument(
        "--bytes", type=int, help="the size of its file, in place of ten times that of the last LightRNN"
    )
    arguments = parser.parse_args()
    if arguments.stage == "prepare":
        prepare(arguments.tarball)
    else:
        if arguments.stage == "lightrnn":
            row = lightrnn(arguments.minutes)
        else:
            row = kenlm(arguments.bytes or SIZE_RATIO * MODEL.stat().st_size)
        print(row)
        save("linux_source", row)
