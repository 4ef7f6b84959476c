"""Training on ten million words at hidden_size=128: what the sampled softmax and the larger batch gain."""

import dataclasses
import time

import numpy as np

from harness import save
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_recipe, choose_shape, measure_text
from lightkern.lightrnn._training.run_state import RunState

N_WORDS, USUAL_LANES = 10_000_000, 40
N_TIMED = 12
EARLY_STEPS = 64  # in which the optimiser turns its axes more often than later

if __name__ == "__main__":
    # Each word once, and as many tokens again by about Zipf's law.
    rng = np.random.default_rng(0)
    drawn = np.exp(rng.uniform(0, np.log(N_WORDS), N_WORDS)).astype(np.int32) - 1
    ids = np.column_stack([rng.permutation(N_WORDS).astype(np.int32), drawn]).ravel()
    text = TokenStream(ids, np.bincount(ids), "zipf")
    shape = choose_shape(Arguments(128), N_WORDS, len(ids))
    size, network = measure_text(text, shape), new_network(shape, "random", text, None, 0, 1)
    sampled = choose_recipe(Arguments(128, batch_size=USUAL_LANES), shape, size)
    recipes = {
        "exact": dataclasses.replace(sampled, step=dataclasses.replace(sampled.step, n_sampled=0)),
        "sampled": sampled,
        "default": choose_recipe(Arguments(128), shape, size),
    }
    for name, recipe in recipes.items():
        run = RunState.begin(recipe, network, text, 1)
        run.snapshot()[0]["counters"][0] = EARLY_STEPS
        run.take_steps(np.full(1, 1e-3, np.float32))
        began = time.process_time()
        n_tokens = run.take_steps(np.full(N_TIMED, 1e-3, np.float32))
        speed = round(n_tokens / (time.process_time() - began))
        row = {"softmax": name, "batch_size": recipe.step.n_lanes, "tokens_a_core_second": speed}
        print(row, flush=True)
        save("speed_huge_table", row)
