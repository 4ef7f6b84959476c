"""Measures what a step and a merge cost, and projects the speed of more cores and machines than are at hand.

python benchmarks/cost_model.py

The run is one epoch of a billion tokens with a million words, at the default size. The projection takes each
thread to be as fast as one alone, so it leaves out competition for memory; the row for two threads checks it.
"""

import dataclasses
import math
import timeit
import warnings
from types import SimpleNamespace

import dask.bag
import distributed
import numpy as np
from numpy.typing import NDArray

import lightkern as lk
from harness import save
from lightkern.integrations._cluster.workers import BRANCHES
from lightkern.integrations.dask import fit_language_model
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._training.merging.merger import Merger, MergeRules
from lightkern.lightrnn._training.merging.rounds import Change
from lightkern.lightrnn._training.merging.threads import count_replicas
from lightkern.lightrnn._training.recipe import Recipe, choose_recipe, choose_shape, measure_text
from lightkern.lightrnn._training.timing import time_step

N_WORDS, N_TOKENS = 10**6, 10**9
CORES_OF_MACHINE = 8
LINK_BITS_A_SECOND = 1e9
BITS_A_WEIGHT = 16


def zipf_run() -> tuple[Recipe, NDArray[np.int32]]:
    """The recipe, and a sample of the text."""
    odds = 1 / np.arange(1, N_WORDS + 1)
    odds /= odds.sum()
    text = SimpleNamespace(counts=np.round(odds * N_TOKENS).astype(np.int64), n_tokens=N_TOKENS)
    arguments = Arguments(epochs=1)
    shape = choose_shape(arguments, N_WORDS, N_TOKENS)
    ids = np.random.default_rng(0).choice(N_WORDS, 50_000, p=odds).astype(np.int32)
    return choose_recipe(arguments, shape, measure_text(text, shape)), ids


def step_seconds(recipe: Recipe, ids: NDArray[np.int32], n_threads: int) -> float:
    """A cautious model: each thread does a whole step, optimiser and all, on its share of the lanes."""
    step = dataclasses.replace(recipe.step, n_lanes=math.ceil(recipe.step.n_lanes / n_threads))
    return min(time_step(dataclasses.replace(recipe, step=step), ids, 1) for _ in range(3))


def merge_seconds(recipe: Recipe) -> tuple[float, float]:
    """The arithmetic of a merge, and what each change adds to it as it is packed, unpacked and summed."""
    weights = np.random.default_rng(0).normal(0, 0.01, recipe.shape.n_parameters).astype(np.float32)
    change = Change(weights, 0.0, 1)
    arrays = {name: weights.copy() for name in ("table", "weights", "average", "velocity")}
    team = SimpleNamespace(train=lambda _: change)
    merger = Merger(recipe, MergeRules(), team, arrays | {"counters": np.zeros(2, np.int64)})
    merge = min(timeit.repeat(lambda: merger.run(np.ones(8, np.float32)), number=1, repeat=5))
    add = min(timeit.repeat(lambda: change + Change(weights.astype(np.float16), 0.0, 1), number=1, repeat=5))
    return merge, add


def dask_seconds(n_workers: int) -> float:
    """The time of a round in which the workers have almost nothing to do. All of it runs in this process."""
    lines = dask.bag.from_sequence(["a b c d e f g"] * 2000, npartitions=2)
    model = lk.LightRNN(4, batch_size=1, bptt=2, epochs=1, allocation="random", n_threads=1)
    n_rounds = 40
    with (
        warnings.catch_warnings(action="ignore"),  # of too few steps
        distributed.Client(
            processes=False, n_workers=n_workers, threads_per_worker=1, dashboard_address=None
        ),
    ):
        fit_language_model(model, lines, max_steps=n_rounds * n_workers * MergeRules().fewest_steps)
    return float(model.history_[-1]["seconds"]) / n_rounds


def count_rounds(recipe: Recipe, n_replicas: int) -> int:
    n_rounds = n_done = 0
    while n_done < recipe.steps_per_epoch / n_replicas:
        n_rounds, n_done = n_rounds + 1, n_done + MergeRules().steps_of_replica(n_done)
    return n_rounds


def main() -> None:
    recipe, ids = zipf_run()
    merge, add = merge_seconds(recipe)
    worker_counts = (1, 2, 4, 8)
    for_each_worker, fixed = np.polyfit(worker_counts, list(map(dask_seconds, worker_counts)), 1)
    transfer = BITS_A_WEIGHT * recipe.shape.n_parameters / LINK_BITS_A_SECOND
    step_tokens = N_TOKENS / recipe.steps_per_epoch
    print(f"{recipe.shape.n_parameters:,} parameters, {step_tokens:.0f} tokens a step")
    print(f"a merge takes {merge:.3f} s, and {add:.3f} s for each change")
    print(f"Dask takes {fixed:.3f} s a round, and {for_each_worker:.3f} s for each worker")
    for n_threads in (1, 2):
        measured = min(time_step(recipe, ids, n_threads) for _ in range(3))
        print(f"measured, {n_threads} threads: {step_tokens / measured:,.0f} tokens a second")

    for n_machines, n_cores in [
        *((1, n) for n in (2, 8, 16, 32)),
        (8, CORES_OF_MACHINE),
        (64, CORES_OF_MACHINE),
    ]:
        on_machine = count_replicas(recipe, n_cores)
        n_replicas = n_machines * on_machine
        step = step_seconds(recipe, ids, math.ceil(n_cores / on_machine))
        between_rounds = 0.0 if n_replicas == 1 else merge + on_machine * add
        if n_machines > 1:
            # At each level of the tree, one link carries a copy for each branch, down and then up.
            in_turn = BRANCHES * math.ceil(math.log(n_machines, BRANCHES) - 1e-9)
            between_rounds += fixed + n_machines * for_each_worker + in_turn * (2 * transfer + add)
        training = step * recipe.steps_per_epoch / n_replicas
        merging = between_rounds * count_rounds(recipe, n_replicas)
        row = {
            "machines": n_machines,
            "cores_each": n_cores,
            "replicas": n_replicas,
            "steps_of_replica": recipe.steps_per_epoch // n_replicas,
            "projected_tokens_a_second": round(N_TOKENS / (training + merging)),
            "projected_hours": round(float(training + merging) / 3600, 2),
            "share_merging": round(float(merging / (training + merging)), 2),
        }
        print(row)
        save("cost_model", row)


if __name__ == "__main__":
    main()
