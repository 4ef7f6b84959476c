"""Two Dask workers against one, each with one thread and in a network namespace of its own.

sudo python benchmarks/cluster_speed.py [--epochs 3]

It needs Linux, root and iproute2. The scheduler and the client share a third namespace, whose bridge has no
way out. The run, and its schedule of merges, are those of merging_quality.py. The traffic is every byte that
enters or leaves a worker, dealing the text out included, over the time of the epochs alone.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import lightkern as lk
from harness import save
from small_ruslit import ARGUMENTS, epochs_of, new_model, texts

HUB = f"lightkern-{os.getpid()}"
NETWORK = "10.213.0"  # the hub is host 1, and the workers follow
SCHEDULER = f"tcp://{NETWORK}.1:8786"
# Dask's profiler takes a twentieth of a worker's time where no core is spare.
WITHOUT_PROFILER = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
WAIT_FOR_WORKERS = (
    "import distributed, sys; distributed.Client(sys.argv[1]).wait_for_workers(int(sys.argv[2]), 120)"
)


def ip(command: str) -> str:
    return subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True).stdout


def python_in(namespace: str, *arguments: object) -> list[str]:
    return ["ip", "netns", "exec", namespace, sys.executable, *map(str, arguments)]


@contextlib.contextmanager
def cluster(n_workers: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:

        def add_host(name: str) -> None:
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
            ip(f"-n {name} link set lo up")

        def start(name: str, *command: str) -> None:
            arguments = python_in(name, "-m", "dask", *command, "--no-dashboard")
            environment = os.environ | WITHOUT_PROFILER
            process = stack.enter_context(
                subprocess.Popen(arguments, env=environment, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)

        add_host(HUB)
        ip(f"-n {HUB} link add hub up type bridge")
        ip(f"-n {HUB} address add {NETWORK}.1/24 dev hub")
        start(HUB, "scheduler", "--host", f"{NETWORK}.1")
        for index in range(n_workers):
            host, address = f"{HUB}-{index}", f"{NETWORK}.{index + 2}"
            add_host(host)
            ip(f"-n {HUB} link add worker{index} up master hub type veth peer name wire netns {host}")
            ip(f"-n {host} address add {address}/24 dev wire")
            ip(f"-n {host} link set wire up")
            start(host, "worker", SCHEDULER, "--host", address, "--nthreads", "1", "--no-nanny")
        subprocess.run(python_in(HUB, "-c", WAIT_FOR_WORKERS, SCHEDULER, n_workers), check=True)
        yield


def bytes_on_wires() -> int:
    links = json.loads(ip(f"-n {HUB} -json -statistics link show type veth"))
    return sum(link["stats64"][way]["bytes"] for link in links for way in ("rx", "tx"))


def train_on_cluster(n_workers: int, epochs: int) -> tuple[lk.LightRNN, int]:
    """The model, and the bytes that its training sent."""
    train, valid = texts()
    flags = [
        f"--{name.replace('_', '-')}={value}" for name, value in (ARGUMENTS | {"epochs": epochs}).items()
    ]
    with cluster(n_workers), tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model")
        command = ["train", train, "--valid", valid, "--output", output, "--scheduler", SCHEDULER, *flags]
        subprocess.run(python_in(HUB, "-m", "lightkern", *command, "--n-threads=1"), check=True)
        return lk.LightRNN.load(output), bytes_on_wires()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=ARGUMENTS["epochs"])
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 1, 0], help="0 is `fit`, without Dask")
    arguments = parser.parse_args()
    for n_workers in arguments.workers:
        began = time.monotonic()
        if n_workers:
            model, n_bytes = train_on_cluster(n_workers, arguments.epochs)
        else:
            model, n_bytes = new_model(epochs=arguments.epochs).fit(*texts()), 0
        whole_seconds = time.monotonic() - began
        seconds = sum(entry["seconds"] for entry in epochs_of(model))
        settings = model.history_[0]["settings"]
        n_tokens = epochs_of(model)[-1]["step"] * settings["batch_size"] * settings["bptt"]
        row = {
            "workers": n_workers,
            "epochs": arguments.epochs,
            "tokens_a_second": round(n_tokens / seconds),
            "megabits_a_second": round(8e-6 * n_bytes / seconds, 1),
            "valid_perplexity": round(epochs_of(model)[-1]["valid_perplexity"], 2),
            "seconds_with_set_up": round(whole_seconds),
        }
        print(row, flush=True)
        save("cluster_speed", row)


if __name__ == "__main__":
    main()
