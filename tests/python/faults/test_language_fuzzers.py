"""A few seconds of each fuzzer, and proof that they notice each kind of finding."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

FUZZ = Path(__file__).parents[2] / "fuzz"
FAULTY = """
import os, pathlib, signal, sys, numpy as np
import lightkern as lk, supervisor, verdicts

supervisor.HANG_CPU_SECONDS, supervisor.HUGE_BYTES = 0.5, 2**25
CASES = {
    b"fine": lambda: None,
    b"refused": lambda: verdicts.unless_refused(lk.LightRNN, 0),
    b"raw error": lambda: verdicts.unless_refused(int, "one"),
    b"crash": lambda: os.kill(os.getpid(), signal.SIGKILL),
    b"hang": lambda: sum(range(10**15)),
    b"much memory": lambda: np.ones(3 * 2**24, "u1"),
    b"too much memory": lambda: np.ones(2**27, "u1"),
}
lk.LightRNN

class Target:
    def make(self, rng):
        return rng.choice(list(CASES)), {}

    def use(self, data, options):
        CASES[data]()
        return True

names = {number: Target().make(supervisor.random.Random(f"0 {number}"))[0] for number in range(99)}
for number in {name: number for number, name in names.items()}.values():
    supervisor.run_cases(Target(), 0, range(number, number + 1), 500, pathlib.Path(sys.argv[1], "faulty"))
"""


@pytest.mark.parametrize(("target", "n_cases"), [("model", 200), ("table", 80)])
def test_a_short_run_finds_nothing(tmp_path, target, n_cases):
    if target == "table":
        pytest.importorskip("openpyxl")
        pytest.importorskip("pyarrow")
    command = [sys.executable, FUZZ / "fuzz.py", target, "--cases", str(n_cases), "--findings", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    n_run, n_accepted = (int(done.stdout.split()[place]) for place in (3, 5))
    assert n_cases / 10 < n_accepted < n_run == n_cases


def test_each_kind_of_finding_is_saved(tmp_path):
    subprocess.run([sys.executable, "-c", FAULTY, tmp_path], cwd=FUZZ, check=True)
    saved = {path.with_suffix("").read_bytes(): path.read_text() for path in tmp_path.glob("*.txt")}
    assert saved.keys() == {b"raw error", b"crash", b"hang", b"much memory", b"too much memory"}
    assert "a hang" in saved[b"hang"]
    assert "a crash" in saved[b"crash"]
