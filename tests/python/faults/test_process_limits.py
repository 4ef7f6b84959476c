"""lightkern inside a container, and in a daemon thread as the interpreter exits."""

import math
import subprocess
import sys

import numpy as np
import pytest

import lightkern as lk
from lightkern import _resources
from lightkern._containers import container_limits

GROUPS = "sys/fs/cgroup"
LAYOUTS = {
    "no control groups": ({}, (None, math.inf)),
    "version 2, unlimited": (
        {"proc/self/cgroup": "0::/", f"{GROUPS}/cpu.max": "max 100000", f"{GROUPS}/memory.max": "max"},
        (None, math.inf),
    ),
    "version 2, in a container": (
        {"proc/self/cgroup": "0::/", f"{GROUPS}/cpu.max": "150000 100000", f"{GROUPS}/memory.max": "5000"},
        (2, 5000),
    ),
    "version 2, limited by a parent": (
        {
            "proc/self/cgroup": "0::/pod/job:1",
            f"{GROUPS}/pod/cpu.max": "20000 100000",
            f"{GROUPS}/pod/memory.max": "7000",
            f"{GROUPS}/pod/job:1/cpu.max": "400000 100000",
            f"{GROUPS}/pod/job:1/memory.max": "max",
        },
        (1, 7000),
    ),
    "version 1, with its own group at the top": (
        {
            "proc/self/cgroup": "5:memory:/docker/ab\n4:cpu,cpuacct:/docker/ab\n1:name=systemd:/docker/ab",
            f"{GROUPS}/cpu,cpuacct/cpu.cfs_quota_us": "300000",
            f"{GROUPS}/cpu,cpuacct/cpu.cfs_period_us": "100000",
            f"{GROUPS}/memory/memory.limit_in_bytes": "9000",
        },
        (3, 9000),
    ),
    "version 1, unlimited": (
        {
            "proc/self/cgroup": "4:cpu:/",
            f"{GROUPS}/cpu/cpu.cfs_quota_us": "-1",
            f"{GROUPS}/cpu/cpu.cfs_period_us": "100000",
        },
        (None, math.inf),
    ),
}


def limits_of(layout, root):
    for name, text in LAYOUTS[layout][0].items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return container_limits(root)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_limits_of_control_groups_are_read(layout, tmp_path):
    assert limits_of(layout, tmp_path) == LAYOUTS[layout][1]


def test_a_containers_limits_bound_threads_and_requests(tmp_path, monkeypatch):
    limits = limits_of("version 2, limited by a parent", tmp_path)
    monkeypatch.setattr(_resources, "container_limits", lambda: limits)
    assert lk.build_info()["threads"] == 1
    with pytest.raises(ValueError, match="but this process can have"):
        lk.RandomFourierFeatures().fit(np.eye(3))


DAEMON = """
import threading, time, numpy as np, lightkern as lk
x = np.random.default_rng(0).normal(size=({n_rows}, 40))
work = {work}
work()

def loop():
    while True:
        work()

for _ in range(3):
    threading.Thread(target=loop, daemon=True).start()

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

import builtins; builtins.slow_exit = SlowExit()
time.sleep(0.1)
"""


@pytest.mark.parametrize(
    ("n_rows", "work"),
    [
        (40, "lambda: lk.linear_sum_assignment(x)"),
        (4000, "lambda: lk.hsic(x, x, exact=True)"),  # long enough to look for Ctrl-C meanwhile
        (1, "lambda model=lk.LightRNN(8, epochs=1).fit(['a b']): model.score_batch(['a b a'] * 50)"),
    ],
)
def test_a_daemon_thread_in_a_native_call_lets_the_interpreter_exit(n_rows, work):
    code = DAEMON.format(n_rows=n_rows, work=work)
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, "")
