"""Ways to put a call under strain. Times are the process's CPU time, so a busy machine changes nothing."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

UNDER_CAP = """
import os, pathlib, resource
{setup}
mapped = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (mapped + {spare_bytes}, mapped + {spare_bytes}))
{code}
"""


def needs_linux():
    if sys.platform != "linux":
        pytest.skip("needs Linux")


@pytest.fixture
def interrupt():
    """`interrupt(call, after=0.2)` presses Ctrl-C that far into `call()`, which must then stop in a second.

    The kernel sends the signal, as a Python thread could not while the call holds the GIL. It comes once
    more within that second, because pandas' compiled code swallows one in a few hundred.
    """
    needs_linux()

    def press(call, after=0.2):
        start = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, after, 0.6)
        try:
            with pytest.raises(KeyboardInterrupt):
                call()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        assert time.process_time() - start - after < 1

    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    # Hypothesis times the garbage collector with a callback, in which an interrupt would be lost.
    callbacks, gc.callbacks[:] = gc.callbacks[:], []
    yield press
    gc.callbacks[:] = callbacks
    signal.signal(signal.SIGPROF, previous)


@pytest.fixture
def memory_growth():
    """`memory_growth(call, n_calls=10_000)` gives the resident bytes that the calls add, after a warm-up."""
    needs_linux()

    def resident_after(call, n_calls):
        for _ in range(n_calls):
            call()
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def measure(call, n_calls=10_000):
        before = resident_after(call, n_calls // 20)
        return resident_after(call, n_calls) - before

    return measure


@pytest.fixture
def run_capped():
    """`run_capped(code, setup="", spare_bytes=2**30)` runs both in a new Python, and gives what it prints.

    After `setup`, the address space is capped at `spare_bytes` more than is then mapped.
    """
    needs_linux()

    def run(code, setup="", spare_bytes=2**30):
        program = UNDER_CAP.format(
            setup=textwrap.dedent(setup), code=textwrap.dedent(code), spare_bytes=spare_bytes
        )
        # Each thread maps a stack and buffers, so many cores would use the cap up.
        variables = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(
            [sys.executable, "-c", program], env=variables, capture_output=True, text=True, timeout=500
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def in_eight_threads():
    """`in_eight_threads(call)` starts `call(0)` to `call(7)` at once, and gives their results in order."""

    def run(call):
        start = Barrier(8)

        def work(index):
            start.wait()
            return call(index)

        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(work, range(8)))

    return run
