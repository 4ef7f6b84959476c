"""Kill `lightkern train`, and a process that saves, at random moments, and look for damage.

python benchmarks/kills.py [--kills 50]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import lightkern as lk
from lightkern.lightrnn._files.storage import read_tensors

SAVE_FOR_EVER = """
import sys, lightkern as lk
model = lk.LightRNN.load(sys.argv[1])
print(flush=True)
while True:
    model.save(sys.argv[1])
"""


def same_model(first: Path, second: Path) -> bool:
    tensors, others = read_tensors(first)[0], read_tensors(second)[0]
    return all(np.array_equal(tensors[name], others[name]) for name in tensors)


def kill_training(folder: Path, n_kills: int, rng: random.Random) -> None:
    text = folder / "text.txt"
    text.write_text("\n".join(topics.values())[:60_000], encoding="utf-8")
    train = [sys.executable, "-m", "lightkern", "train", text, "--valid", text, "--n-threads", "1"]
    train += ["--hidden-size", "32", "--epochs", "12", "--allocation", "random", "--reallocations", "2"]
    unbroken, output, checkpoint = folder / "unbroken", folder / "model", folder / "model.checkpoint"
    start = time.perf_counter()
    subprocess.run([*train, "--output", unbroken], check=True, capture_output=True)
    seconds = time.perf_counter() - start

    kills = after_checkpoint = runs = differing = 0
    while kills < n_kills or checkpoint.exists():
        had = [path for path in (output, checkpoint) if path.exists()]
        patience = rng.uniform(0.2, 0.8) * seconds if kills < n_kills else None
        try:
            subprocess.run(
                [*train, "--output", output, "--resume"], check=True, capture_output=True, timeout=patience
            )
        except subprocess.TimeoutExpired:
            kills += 1
            after_checkpoint += checkpoint.exists()
            # The delay follows the machine's load, so that most kills land in training.
            seconds *= 1 if checkpoint.exists() else 1.1
            for path in {*had, *filter(Path.exists, (output, checkpoint))}:
                read_tensors(path)  # Raises if the file is lost or damaged.
        else:
            runs += 1
            seconds *= 0.9
            differing += not same_model(output, unbroken)
            checkpoint.unlink()
    print(
        f"training: {kills} kills ({after_checkpoint} with a checkpoint on disk), no file lost or unreadable"
    )
    print(
        f"training: {runs - differing} of {runs} resumed runs ended in the unbroken run's weights and table"
    )
    if differing:
        sys.exit(1)


def kill_saving(folder: Path, n_kills: int, rng: random.Random) -> None:
    path = folder / "saved"
    lk.LightRNN(512, n_threads=1).fit(["a b c"], max_steps=1).save(path)
    original = path.read_bytes()
    mid_write = 0
    for _ in range(n_kills):
        with subprocess.Popen([sys.executable, "-c", SAVE_FOR_EVER, path], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            # Most of a save comes before its write, so wait for that to begin.
            while process.poll() is None and not any(folder.glob(".lightkern-*.tmp")):
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
        if path.read_bytes() != original:
            sys.exit("saving: a kill damaged the file")
        for draft in folder.glob(".lightkern-*.tmp"):
            mid_write += 1
            draft.unlink()
    print(f"saving: {n_kills} kills ({mid_write} in the middle of a write), no file lost or changed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="of each kind")
    n_kills = parser.parse_args().kills
    for study in (kill_saving, kill_training):
        with tempfile.TemporaryDirectory() as folder:
            study(Path(folder), n_kills, random.Random(0))


if __name__ == "__main__":
    main()
