"""Runs cases in a child process, so that a crash or a hang ends one case and not the run.

A target has `make(rng)`, which gives a file's bytes and the options to read it with, and
`use(data, options)`, which returns whether the file was accepted and raises on a finding.
"""

import multiprocessing
import os
import random
import resource
import signal
import time
import traceback
import warnings
from pathlib import Path

HANG_CPU_SECONDS = 10
HANG_WALL_SECONDS = 600
HUGE_BYTES = 2**30


def run_cases(target, seed, numbers, seconds, stem):
    """Run until `numbers` or `seconds` run out, and return the number of findings."""
    context = multiprocessing.get_context("fork")
    number, n_accepted = context.RawValue("q", numbers.start), context.RawValue("q", 0)
    deadline, n_findings = time.monotonic() + seconds, 0

    def make_case():
        return target.make(random.Random(f"{seed} {number.value}"))

    def work(report):
        warnings.simplefilter("ignore")
        usual_bytes = _peak_bytes()
        _cap_memory(2 * HUGE_BYTES)
        try:
            while number.value < numbers.stop and time.monotonic() < deadline:
                for timer, name, limit in (
                    (signal.ITIMER_PROF, signal.SIGPROF, HANG_CPU_SECONDS),
                    (signal.ITIMER_REAL, signal.SIGALRM, HANG_WALL_SECONDS),
                ):
                    signal.signal(name, signal.SIG_DFL)  # which kills even native code
                    signal.setitimer(timer, limit)
                is_accepted = target.use(*make_case())
                if _peak_bytes() - usual_bytes > HUGE_BYTES:
                    raise MemoryError(f"the case took {_peak_bytes() - usual_bytes:,} bytes")
                n_accepted.value += is_accepted
                number.value += 1
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            report.send(f"{error!r:.200}\n\n{traceback.format_exc()}")

    while finding := _run_child(context, work):
        data, options = make_case()
        path = Path(f"{stem}-{seed}-{number.value}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.with_suffix(".txt").write_text(f"{options!r}\n{finding}", "utf-8", "backslashreplace")
        print(f"{path}: {finding.splitlines()[0]}", flush=True)
        number.value += 1
        n_findings += 1
    n_cases = number.value - numbers.start
    print(f"{stem.name}, seed {seed}: {n_cases} cases, {n_accepted.value} accepted, {n_findings} findings")
    return n_findings


def _run_child(context, work):
    """What went wrong, or None if the child finished."""
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=work, args=(sender,), daemon=True)
    child.start()
    sender.close()
    try:
        finding = receiver.recv()
    except EOFError:
        finding = None
    child.join()
    if -child.exitcode in (signal.SIGPROF, signal.SIGALRM):
        return "a hang"
    return f"a crash, with exit code {child.exitcode}" if child.exitcode else finding


def _peak_bytes():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _cap_memory(spare_bytes):
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (mapped + spare_bytes, mapped + spare_bytes))
