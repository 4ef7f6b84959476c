"""Kill a worker, and then the client, at random moments of `lightkern train --scheduler`.

python benchmarks/cluster_kills.py [--kills 10]

Each kill is SIGKILL. Dask starts a new worker for a dead one, and the same command with --resume follows a
dead client. The kills pile up within a run. If it ends before they are used up, another follows.
"""

import argparse
import contextlib
import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import distributed

import lightkern as lk
from harness import data_path, save
from lightkern.lightrnn._training.run_state import best_valid_perplexity

MODEL = ["--hidden-size=48", "--embedding-size=24", "--dedicated-words=128", "--epochs=5", "--n-threads=1"]
# Between kills, as a share of a run. A dead client loses all since its last checkpoint, so it gets longer.
LONGEST_WAIT = {"worker": 0.2, "client": 0.35}


def resuming_command(client: distributed.Client, output: Path) -> list[str]:
    texts = [data_path("ptb/ptb.train.txt"), "--valid", data_path("ptb/ptb.valid.txt")]
    options = ["--output", output, "--resume", "--scheduler", client.scheduler.address]
    return list(map(str, [sys.executable, "-m", "lightkern", "train", *texts, *MODEL, *options]))


def run_with_kills(client: distributed.Client, command: list[str], victim: str, waits: list[float]) -> int:
    """Run to the end, killing after each of `waits`, which this uses up. Returns the number of kills."""
    n_kills, process = 0, subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while waits:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(waits[-1])
            break
        if victim == "worker":
            client.wait_for_workers(1, timeout=120)
            worker = random.choice(list(client.nthreads()))
            os.kill(client.run(os.getpid, workers=[worker])[worker], signal.SIGKILL)
        else:
            process.kill()
            process.wait()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        waits.pop()
        n_kills += 1
    if process.wait():
        sys.exit(f"training failed after {n_kills} kills of the {victim}")
    return n_kills


def run(victim: str, waits: list[float]) -> float:
    """One whole training, and its seconds."""
    # Dask may not replace a worker that dies young, so each run has a new cluster.
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        distributed.Client(n_workers=2, threads_per_worker=1, **options) as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        output, began = Path(folder, "model"), time.monotonic()
        kills = run_with_kills(client, resuming_command(client, output), victim, waits)
        seconds = time.monotonic() - began
        perplexity = best_valid_perplexity(lk.LightRNN.load(output).history_)
    row = {"killed": victim, "kills": kills, "valid_perplexity": perplexity, "seconds": round(seconds)}
    print(row, flush=True)
    save("cluster_kills", row)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10, help="of each kind")
    parser.add_argument("--victims", nargs="+", choices=LONGEST_WAIT, default=list(LONGEST_WAIT))
    arguments = parser.parse_args()
    random.seed(0)
    unbroken_seconds = run("nothing", [])
    for victim in arguments.victims:
        waits = [
            random.uniform(0.02, LONGEST_WAIT[victim]) * unbroken_seconds for _ in range(arguments.kills)
        ]
        while waits:
            run(victim, waits)


if __name__ == "__main__":
    main()
