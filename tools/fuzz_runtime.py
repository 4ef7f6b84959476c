"""Fuzzes the model loader or the tokenizer with libFuzzer, under ASan and UBSan.

It needs Clang with its sanitizers (Debian's clang and libclang-rt-dev), and lightkern for the first inputs.
What it finds, and the inputs that it has grown, stay in build/fuzz.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import lightkern as lk

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "fuzz"
LONGEST_INPUT = {"loader": 8192, "tokenizer": 600}
# No input of that length has a reason to ask for more at once.
MOST_MEGABYTES = 16
SEAL, AS_MEMORY = 1, 16  # bits of the first byte of the loader's input


def both_forms(path: Path, settings: int) -> Iterator[bytes]:
    """A file as it is, and as tests/fuzz/native/loader.cpp takes one that it is to seal itself."""
    file = path.read_bytes()
    end = 8 + int.from_bytes(file[:8], "little")
    checksum = json.loads(json.loads(file[8:end])["__metadata__"]["lightkern"])["sha256"].encode()
    yield bytes([settings]) + file
    yield bytes([settings | SEAL]) + file[8:end].replace(checksum, b"0" * 64) + b"\0" + file[end:]


def loader_seeds() -> Iterator[bytes]:
    """Tiny models of each format, and a memory."""
    text = ["the cat sat on the mat", "a dog saw Émile's cats"]
    models = [
        lk.LightRNN(2, embedding_size=2, dedicated_words=0, epochs=1).fit(text),
        lk.LightRNN(3, embedding_size=2, num_layers=2, dedicated_words=2, epochs=1, tokenizer="punctuation"),
    ]
    models[1].fit(text * 20_000, valid=text * 500)  # enough to fit a memory's mixing weights
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "seed")
        forms = itertools.product(models, [None, "int8"], [False, True])
        for number, (model, quantize, compact) in enumerate(forms):
            model.save(path, quantize=quantize, compact=compact)
            yield from both_forms(path, 2 * number)
        memory = lk.Memory(lk.LightRNN.load(ROOT / "tests/python/lightrnn/format-1.safetensors"))
        memory.learn(text)
        memory.save(path)
        yield from both_forms(path, AS_MEMORY)


def tokenizer_seeds() -> Iterator[bytes]:
    sys.path.append(str(ROOT / "benchmarks"))
    from world_text import random_lines

    for settings, line in enumerate(random_lines(256, seed=0)):
        yield bytes([settings]) + line.encode()


def processor_seconds() -> float:
    """What the programs that this one has run have used."""
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=list(LONGEST_INPUT))
    parser.add_argument("--minutes", type=float, default=10, help="of processor time")
    arguments = parser.parse_args()
    target = arguments.target

    options = ["-DLIGHTKERN_C_LIBRARY=ON", "-DLIGHTKERN_FUZZERS=ON", "-DCMAKE_CXX_COMPILER=clang++"]
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", WORK, "-G", "Ninja", f"-DPython_EXECUTABLE={sys.executable}", *options],
        check=True,
    )
    subprocess.run(["cmake", "--build", WORK, "--target", f"fuzz_{target}"], check=True)

    inputs = WORK / f"{target}-inputs"
    inputs.mkdir(exist_ok=True)
    for number, seed in enumerate(loader_seeds() if target == "loader" else tokenizer_seeds()):
        (inputs / f"seed-{number}").write_bytes(seed)
    flags = [
        f"-max_len={LONGEST_INPUT[target]}",
        f"-malloc_limit_mb={MOST_MEGABYTES}",
        "-print_final_stats=1",
    ]
    # libFuzzer goes by the clock, so on a busy machine it takes several runs to use the time.
    deadline = processor_seconds() + 60 * arguments.minutes
    while (seconds := round(deadline - processor_seconds())) > 0:
        command = [WORK / f"fuzz_{target}", inputs, *flags, f"-max_total_time={seconds}"]
        if status := subprocess.run(command, cwd=WORK).returncode:
            sys.exit(status)


if __name__ == "__main__":
    main()
