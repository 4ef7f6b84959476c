"""Feed damaged files to the model loader or the table reader. It needs Linux.

    python tests/fuzz/fuzz.py model --minutes 10
    python tests/fuzz/fuzz.py table --seed 7 --first 1234 --cases 1    # repeats one case

Each finding is saved with its input, the run goes on, and the exit status is then 1.
"""

import argparse
import importlib
import math
import os
import sys
import tempfile
from pathlib import Path

from supervisor import run_cases


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=["model", "table"])
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--minutes", type=float, default=math.inf)
    length.add_argument("--cases", type=int, default=sys.maxsize // 2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--findings", type=Path, default=Path(__file__).parents[2] / "build" / "fuzz")
    arguments = parser.parse_args()

    # Set before the libraries load. Arrow's own allocator would map a gigabyte of the cap on memory.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ARROW_DEFAULT_MEMORY_POOL="system")
    with tempfile.TemporaryDirectory() as folder:
        target = importlib.import_module(f"{arguments.target}_cases").Target(Path(folder))
        numbers = range(arguments.first, arguments.first + arguments.cases)
        stem = arguments.findings / arguments.target
        return 1 if run_cases(target, arguments.seed, numbers, 60 * arguments.minutes, stem) else 0


if __name__ == "__main__":
    sys.exit(main())
