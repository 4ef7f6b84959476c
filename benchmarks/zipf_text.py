"""Synthetic text with a vocabulary of any size.

    python benchmarks/zipf_text.py [--words N] [--tokens N]    # writes it, and prints its path

Each word occurs once, and the other tokens are drawn by Zipf's law. A word is a stem of syllables, longer
if it is rarer, and one of four endings. A line holds 20 words in the order of their endings, which gives a
model one thing to learn beside their frequencies.
"""

import argparse
import hashlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness import RESULTS

N_WORDS, N_TOKENS, LINE_WORDS = 10_000_000, 20_000_000, 20

# Each syllable ends in its only vowel, and an ending has none, so no two words are spelled alike.
ONSETS = [*"bcdfghjklmnprstvwz", "br", "ch", "dr", "fl", "gr", "kl", "pr", "sh", "st", "tr"]
SYLLABLES = np.array([onset + vowel for onset in ONSETS for vowel in "aeiou"], "S3")
ENDINGS = np.array(["", "s", "nt", "ng"], "S3")
# With each further syllable there are this many times more stems, of many more that could be spelled.
STEMS_PER_SYLLABLE = 30
SCATTER = 2_654_435_761  # a prime, so that multiplying by it only reorders the stems of one length
LINES_AT_ONCE = 10_000


def zipf_file(n_words: int = N_WORDS, n_tokens: int = N_TOKENS) -> Path:
    """The text's file. Another process writes it, so that it adds nothing to this one's peak memory."""
    path = _path(n_words, n_tokens)
    if not path.exists():
        sizes = ["--words", str(n_words), "--tokens", str(n_tokens)]
        subprocess.run([sys.executable, __file__, *sizes], check=True, stdout=subprocess.DEVNULL)
    return path


def held_out_lines(n_lines: int, n_words: int = N_WORDS, n_tokens: int = N_TOKENS) -> list[str]:
    """Other lines, in which each word is as likely as in that file."""
    rng, size = np.random.default_rng(1), n_lines * LINE_WORDS
    is_uniform = rng.random(size) < n_words / n_tokens
    ranks = np.where(is_uniform, rng.integers(n_words, size=size), _zipf_ranks(n_words, size, rng))
    return b"".join(_spelled_lines(ranks)).decode().splitlines()


def _path(n_words: int, n_tokens: int) -> Path:
    key = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    return RESULTS / f"zipf-{n_words}-{n_tokens}-{key}.txt"


def _zipf_ranks(n_words: int, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Ranks from 0, each with a chance in proportion to 1 / (rank + 1), in no order."""
    odds = 1 / np.arange(1, n_words + 1)
    return rng.permutation(np.repeat(np.arange(n_words), rng.multinomial(size, odds / odds.sum())))


def _spelled_lines(ranks: NDArray[np.int64]) -> Iterator[bytes]:
    lines = ranks.reshape(-1, LINE_WORDS)
    for start in range(0, len(lines), LINES_AT_ONCE):
        block = lines[start : start + LINES_AT_ONCE]
        block = np.take_along_axis(block, np.argsort(block % len(ENDINGS), kind="stable"), axis=1)
        stems, endings = np.divmod(block, len(ENDINGS))
        n_syllables = 1 + np.searchsorted(STEMS_PER_SYLLABLE ** np.arange(1, 7), stems, side="right")
        digits, parts = stems * SCATTER, []
        for place in range(n_syllables.max()):
            digits, digit = np.divmod(digits, len(SYLLABLES))
            parts.append(np.where(place < n_syllables, SYLLABLES[digit], b""))
        gaps = np.full(block.shape, b" ")
        gaps[:, -1] = b"\n"
        # NumPy pads short strings with NULs.
        yield np.stack([*parts, ENDINGS[endings], gaps], axis=-1).tobytes().replace(b"\0", b"")


def _write(path: Path, n_words: int, n_tokens: int) -> None:
    rng = np.random.default_rng(0)
    ranks = np.concatenate([np.arange(n_words), _zipf_ranks(n_words, n_tokens - n_words, rng)])
    rng.shuffle(ranks)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb") as file:
        file.writelines(_spelled_lines(ranks))
    unfinished.replace(path)


def add_size_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--words", type=int, default=N_WORDS, help="distinct words (default: %(default)s)")
    parser.add_argument("--tokens", type=int, default=N_TOKENS, help="all words (default: %(default)s)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_size_options(parser)
    arguments = parser.parse_args()
    if arguments.tokens < arguments.words or arguments.tokens % LINE_WORDS:
        parser.error(f"--tokens must be at least --words, and a multiple of {LINE_WORDS}")
    path = _path(arguments.words, arguments.tokens)
    _write(path, arguments.words, arguments.tokens)
    print(path)
