"""The model outside Python: size, memory, time for a key, agreement with Python, and fine-tuning.

    make test-devices test-arm                          # builds what these run
    python benchmarks/devices.py keys RUSLIT_MODEL      # typing from C, with a compact int8 copy
    python benchmarks/devices.py browser RUSLIT_MODEL   # the same in Chromium
    python benchmarks/devices.py scores RUSLIT_MODEL    # C, Chromium and emulated ARM against Python
    python benchmarks/devices.py tune PTB_MODEL         # natively and on emulated ARM, which is very slow
    python benchmarks/devices.py start PTB_MODEL        # only the first steps of that, for their memory

A model is any file that lightkern trained on that corpus. An ARM library that is not built is left out.
"""

import argparse
import gzip
import itertools
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import lightkern as lk
from device_runners import (
    BUILD,
    EMULATORS,
    TOLERANCES,
    WEB,
    Probe,
    chromium,
    run_in_page,
    scores_in_page,
    served,
    wait_for_text,
)
from harness import data_path
from world_text import random_lines

EMPTY_PROGRAM = """
    #include <stdio.h>
    int main(void) {
      FILE* status = fopen("/proc/self/status", "r");
      for (int byte; (byte = getc(status)) != EOF;) putchar(byte);
    }
"""

# A page's clock ticks every 0.1 ms. The page's time includes its memory, typos, surprises and layout,
# but not painting.
TYPE_IN_PAGE = """
    const opened = performance.now();
    const model = await openModel(bytes);
    model.suggest("");
    const first = performance.now() - opened;
    const time = (press) => values[0].flatMap((line) => Array.from(line, (_, key) => {
        const pressed = performance.now();
        press(line.slice(0, key + 1));
        return performance.now() - pressed;
    }));
    const text = document.getElementById("text");
    return [first, time((typed) => model.suggest(typed)), time((typed) => {
        text.dispatchEvent(new InputEvent("beforeinput"));
        text.value = typed;
        text.dispatchEvent(new Event("input"));
        document.body.offsetHeight;
    })];
"""


def russian(n_lines: int) -> list[str]:
    with gzip.open(data_path("ruslit/test.txt.gz"), "rt", encoding="utf-8") as file:
        return [line.strip() for line in itertools.islice(file, n_lines)]


def probes(folder: Path) -> dict[str, Probe]:
    targets = [target for target in EMULATORS if (BUILD / f"runtime-{target}").exists()]
    return {"native": Probe.build(folder)} | {target: Probe.build(folder, target) for target in targets}


def report_keys(where: str, milliseconds: list[float]) -> None:
    median, slow, slowest = np.percentile(milliseconds, [50, 99, 100])
    print(
        f"{where}, {len(milliseconds):,} keys: mean {np.mean(milliseconds):.3f} ms, median {median:.3f}, "
        f"99th percentile {slow:.2f}, slowest {slowest:.2f}"
    )


def compact_copy(path: Path, folder: Path) -> Path:
    compact = folder / "compact.lk"
    lk.LightRNN.load(path).save(compact, quantize="int8", compact=True)
    print(f"the file: {compact.stat().st_size / 1e6:.2f} MB")
    return compact


def empty_process_bytes(folder: Path) -> float:
    """The peak memory of a C program that does not even load the library."""
    subprocess.run(
        ["cc", "-O2", "-xc", "-", "-o", folder / "empty"], input=EMPTY_PROGRAM, text=True, check=True
    )
    statuses = "".join(subprocess.check_output(folder / "empty", text=True) for _ in range(5))
    return 1024 * float(np.median([int(peak) for peak in re.findall(r"VmHWM:\s*(\d+)", statuses)]))


def keys(path: Path, folder: Path) -> None:
    compact, lines, probe = compact_copy(path, folder), russian(100), Probe.build(folder)
    runs = np.array([probe.run("type", compact, lines=lines) for _ in range(5)])
    first, *later, peak = np.median(runs, axis=0)
    empty = empty_process_bytes(folder)
    print(
        f"C: {first * 1e3:.1f} ms to the first suggestions; "
        f"peak {peak / 1e6:.2f} MB, and {empty / 1e6:.2f} when empty"
    )
    report_keys("C", [seconds * 1e3 for seconds in later])


def browser_keys(path: Path, folder: Path) -> None:
    compact, lines = compact_copy(path, folder), russian(20)
    module = gzip.compress((WEB / "lightkern.wasm").read_bytes())
    print(f"the WebAssembly under gzip: {len(module) / 1e3:.0f} KB")
    with served(WEB) as address, chromium() as browser:
        browser.get(address)
        browser.find_element("id", "file").send_keys(str(compact))
        wait_for_text(browser, "model", compact.name)
        first, suggesting, whole_page = run_in_page(browser, TYPE_IN_PAGE, compact, lines)
    print(f"Chromium: {first:.1f} ms to the first suggestions")
    report_keys("Chromium's suggest", suggesting)
    report_keys("Chromium's page", whole_page)


def scores(path: Path, folder: Path) -> None:
    # They are few, as an emulator is very slow in float32.
    lines = russian(5) + [line.replace("\n", " ") for line in random_lines(20, seed=0)]
    with served(WEB) as address, chromium() as browser:
        browser.get(address)
        for precision, tolerance in TOLERANCES.items():
            expected = lk.LightRNN.load(path, precision=precision).score_batch(lines)
            found = {
                name: probe.run("score", path, precision, lines=lines)
                for name, probe in probes(folder).items()
            }
            found["Chromium"] = scores_in_page(browser, path, precision, lines)
            for name, values in found.items():
                worst = np.abs(values - expected).max()
                print(
                    f"{precision}, {name}: at most {worst:.2g} from Python (allowed: {tolerance})", flush=True
                )


def tuning_text() -> list[str]:
    return data_path("ptb/ptb.valid.txt").read_text().splitlines()[:1000]


def start_tuning(path: Path, folder: Path) -> None:
    for name, probe in probes(folder).items():
        (peak,), (empty,) = probe.run("start-tuning", path, "0.02", lines=tuning_text()), probe.run("empty")
        print(f"{name}: peak {peak / 1e6:.1f} MB, and {empty / 1e6:.1f} when empty", flush=True)


def tune(path: Path, folder: Path) -> None:
    lines = tuning_text()
    print(f"perplexity of the 1,000 sentences: {lk.LightRNN.load(path).evaluate(lines).perplexity:.1f}")
    for name, probe in probes(folder).items():
        seconds, peak = probe.run("tune", path, folder / "tuned.lk", lines=lines)
        (empty,) = probe.run("empty")
        perplexity = lk.LightRNN.load(folder / "tuned.lk").evaluate(lines).perplexity
        print(
            f"{name}: {seconds:.1f} s; peak {peak / 1e6:.1f} MB, and {empty / 1e6:.1f} when empty; "
            f"perplexity {perplexity:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    studies = {"keys": keys, "browser": browser_keys, "scores": scores, "tune": tune, "start": start_tuning}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("model", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        studies[arguments.study](arguments.model, Path(folder))
