"""Ten million words, on 20M tokens of the synthetic text of zipf_text.py.

    python benchmarks/ten_million_words.py epoch    # reading, the start, an epoch and a reallocation
    make runtime
    python benchmarks/ten_million_words.py wide     # 200 steps at 1,024 dimensions, and top 10 from C

`wide` is about memory, so it saves time with a random table, no reallocation, and a batch of only 8 × 16.
It compares the loss on held-out lines after one step and after 200. Each part's result is appended to
build/results/ten_million_words.jsonl as it comes.
"""

import argparse
import math
import pickle
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import lightkern as lk
from device_runners import Probe
from harness import THREADS, save
from zipf_text import add_size_options, held_out_lines, zipf_file

Result = TypeVar("Result")

EPOCH_MINUTES, EPOCH_GIGABYTES, WIDE_GIGABYTES = 40, 6, 4  # the targets
WIDE_SIZE, WIDE_STEPS, HELD_OUT_LINES = 1024, 200, 200
K = 10


def timed(job: Callable[[], Result]) -> tuple[Result, float]:
    began = time.monotonic()
    return job(), time.monotonic() - began


def peak_gigabytes() -> float:
    """The most that this process has held so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


class Study:
    """One study at one size of text."""

    def __init__(self, name: str, n_words: int, n_tokens: int, folder: Path) -> None:
        self.heading = {"study": name, "words": n_words, "tokens": n_tokens, "threads": THREADS}
        self.text = zipf_file(n_words, n_tokens)
        self.held_out = held_out_lines(HELD_OUT_LINES, n_words, n_tokens)
        self.folder = folder
        # A few words, and then nothing, one letter and three letters of the next.
        *before, last = self.held_out[0].split()[:4]
        self.prefix, self.typed = " ".join(before), ["", last[:1], last[:3]]

    def report(self, part: str, **figures: Any) -> None:
        shown = (
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in figures.items()
        )
        print(f"{part}: {', '.join(shown)}", flush=True)
        save("ten_million_words", {**self.heading, "part": part, **figures})

    def top_words(self, model: lk.LightRNN, letters: str) -> list[tuple[str, float]]:
        return model.predict_next(self.prefix, K, starts_with=letters)


def epoch(study: Study) -> None:
    model = lk.LightRNN(hidden_size=128, min_count=1, epochs=1, reallocations=1, progress=True)
    cpu_began = time.process_time()
    _, seconds = timed(lambda: model.fit(study.text))
    minutes = {record["event"]: record["seconds"] / 60 for record in model.history_}
    is_met = seconds / 60 <= EPOCH_MINUTES and peak_gigabytes() <= EPOCH_GIGABYTES
    study.report(
        "training",
        reading_minutes=seconds / 60 - sum(minutes.values()),  # all that the history leaves out
        start_minutes=minutes["start"],
        epoch_minutes=minutes["epoch"],
        reallocation_minutes=minutes["reallocation"],
        minutes=seconds / 60,
        core_minutes=(time.process_time() - cpu_began) / 60,
        peak_gigabytes=peak_gigabytes(),
        target=verdict(is_met),
        parameters=model.n_parameters_,
        history=model.history_,
    )
    store_and_search(study, model, "float32")
    store_and_search(study, model, "int8", quantize="int8", compact=True)
    pickled, dump_seconds = timed(lambda: pickle.dumps(model))
    _, load_seconds = timed(lambda: pickle.loads(pickled))
    study.report("pickle", megabytes=len(pickled) / 1e6, dump_seconds=dump_seconds, load_seconds=load_seconds)


def store_and_search(study: Study, model: lk.LightRNN, precision: str, **file_options: Any) -> None:
    path = study.folder / f"{precision}.lk"
    _, save_seconds = timed(lambda: model.save(path, **file_options))
    loaded, load_seconds = timed(lambda: lk.LightRNN.load(path, precision=precision))
    searches = {
        f"top_{K}_seconds_after_{len(letters)}_letters": timed(
            lambda typed=letters: study.top_words(loaded, typed)
        )[1]
        for letters in study.typed
    }
    study.report(
        f"{precision} file",
        megabytes=path.stat().st_size / 1e6,
        save_seconds=save_seconds,
        load_seconds=load_seconds,
        **searches,
        peak_gigabytes=peak_gigabytes(),
    )


def wide(study: Study) -> None:
    probe = Probe.build(study.folder)  # first, as it fails without `make runtime`
    first_loss = train_wide(study, 1)[1]
    model, last_loss = train_wide(study, WIDE_STEPS)
    path = study.folder / "wide.lk"
    model.save(path)
    study.report(
        "saved",
        megabytes=path.stat().st_size / 1e6,
        loss_fell_by=first_loss - last_loss,
        peak_gigabytes=peak_gigabytes(),
        target=verdict(last_loss < first_loss and peak_gigabytes() <= WIDE_GIGABYTES),
    )
    compare_with_c(study, model, probe, path)


def train_wide(study: Study, n_steps: int) -> tuple[lk.LightRNN, float]:
    """The model, and its mean loss in nats on the held-out lines."""
    model = lk.LightRNN(
        WIDE_SIZE,
        embedding_size=WIDE_SIZE,
        min_count=1,
        allocation="random",
        reallocations=0,
        batch_size=8,
        bptt=16,
        epochs=1,
    )
    _, seconds = timed(lambda: model.fit(study.text, max_steps=n_steps))
    loss = math.log(model.evaluate(study.held_out).perplexity)
    study.report(
        f"step {n_steps}",
        held_out_loss=loss,
        minutes=seconds / 60,
        parameters=model.n_parameters_,
        peak_gigabytes=peak_gigabytes(),
    )
    return model, loss


def compare_with_c(study: Study, model: lk.LightRNN, probe: Probe, path: Path) -> None:
    typed = [f"{study.prefix} {letters}" for letters in study.typed]
    output, seconds = timed(lambda: probe.output("suggest", path, str(K), lines=typed))
    *answers, peak_bytes = (line.split() for line in output.splitlines())
    words = [word for answer in answers for word in answer[::2]]
    probabilities = np.array([float(number) for answer in answers for number in answer[1::2]])
    expected = [pair for letters in study.typed for pair in study.top_words(model, letters)]
    is_same = len(words) == K * len(typed) and words == [word for word, _ in expected]
    study.report(
        f"top {K} from C",
        seconds_to_open_and_answer=seconds,
        peak_gigabytes=int(peak_bytes[0]) / 1e9,
        same_words_as_python=is_same,
        largest_relative_difference=float(np.abs(probabilities / [value for _, value in expected] - 1).max()),
        target=verdict(is_same),
        first_answer=words[:K],
    )


if __name__ == "__main__":
    studies = {"epoch": epoch, "wide": wide}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=list(studies))
    add_size_options(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        studies[arguments.study](Study(arguments.study, arguments.words, arguments.tokens, Path(folder)))
