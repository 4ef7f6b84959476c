"""The table commands on Adult, each as a whole process: start-up, reading, tests and report."""

import functools
import subprocess
import sys

from harness import data_path, race, save

if __name__ == "__main__":
    train, test = (data_path(f"adult/adult-{part}.csv") for part in ("train", "test"))
    for command, *files in (("independence", train), ("compare", train, test)):
        line = [sys.executable, "-m", "lightkern", command, *files]
        (seconds,) = race(functools.partial(subprocess.run, line, check=True, capture_output=True), repeats=2)
        print(f"lightkern {command} on Adult: {seconds:.3g} s", flush=True)
        save("tables", {"work": command, "seconds": seconds})
