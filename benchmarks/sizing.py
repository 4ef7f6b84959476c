"""The width that a time limit gives LightRNN, against half and double that width in the same time.

    python benchmarks/sizing.py ruslit --seconds 60
    python benchmarks/sizing.py linux --seconds 60 --exact    # after linux_source.py prepare

The clock is one thread's CPU time, so other programs do not disturb it. All the runs start from one word
table, which is made off the clock. `--exact` adds the chosen width with the exact softmax, and the size
that a run without a limit has.
"""

import argparse
import dataclasses
import math
import time

import numpy as np

import linux_source
from harness import data_path, save
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.corpus import TokenStream, read_corpus, read_training_corpus
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.tokenizers import UNICODE_RULES
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.placing.start import _first_weights, new_network
from lightkern.lightrnn._training.recipe import Recipe, choose_recipe, choose_shape, measure_text, round_width
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._training.schedule import Schedule
from lightkern.lightrnn._training.sizing import plan_training, shape_of_width
from lightkern.lightrnn._training.timing import time_step
from lightkern.lightrnn._weights import Network

STEPS_IN_CALL = 4


def plan(arguments: Arguments, text: TokenStream, seconds: float) -> Recipe:
    options = FitOptions(
        arguments=arguments,
        n_threads=1,
        progress=False,
        max_steps=None,
        max_minutes=seconds / 60,
        checkpoint=None,
        resume=False,
        encoding=None,
        errors="strict",
    )
    return plan_training(text, options, lambda recipe: time_step(recipe, text.head, 1, time.process_time))


def train(recipe: Recipe, table: np.ndarray, text: TokenStream, seconds: float) -> RunState:
    weights = _first_weights(recipe.shape, table, text.counts, np.random.default_rng(0))
    run = RunState.begin(recipe, Network(recipe.shape, table, weights), text, 1)
    schedule, began = Schedule(recipe, seconds, 0), time.process_time()
    while schedule.share_done(run.step, spent := time.process_time() - began) < 1:
        run.take_steps(schedule.learning_rates(run.step, STEPS_IN_CALL, spent))
    return run


def compare(corpus: str, seconds: float, with_exact: bool) -> None:
    if corpus == "linux":
        arguments, paths = Arguments(**linux_source.READING), map(linux_source.text_path, ["train", "valid"])
    else:
        arguments, paths = Arguments(), (data_path(f"ruslit/{part}.txt.gz") for part in ["train", "valid"])
    reader = Reader(arguments.new_tokenizer(UNICODE_RULES))
    vocabulary, text = read_training_corpus(next(paths), reader, max_vocabulary=arguments.max_vocabulary)
    valid = read_corpus(next(paths), reader, vocabulary, "validation")

    began = time.process_time()
    chosen = plan(arguments, text, seconds)
    print(f"choosing took {time.process_time() - began:.2f} s")
    table = new_network(chosen.shape, "context", text, vocabulary, 0, 1).table
    size, usual = measure_text(text, chosen.shape), choose_shape(arguments, len(vocabulary), text.n_tokens)

    same_table = dataclasses.replace(arguments, dedicated_words=chosen.shape.n_dedicated)
    recipes = {"chosen": chosen}
    for name, factor in {"half": 0.5, "double": 2}.items():
        shape = shape_of_width(same_table, usual, round_width(factor * chosen.shape.hidden_size))
        sizes = {
            name: getattr(shape, name) for name in ("hidden_size", "embedding_size", "tied", "word_bias")
        }
        recipes[name] = plan(dataclasses.replace(same_table, **sizes), text, seconds)
    if with_exact:
        recipes["chosen, exact"] = choose_recipe(arguments, chosen.shape, size, epochs_in_time=1)
        as_without_limit = choose_shape(same_table, len(vocabulary), text.n_tokens)
        recipes["usual, exact"] = choose_recipe(arguments, as_without_limit, size, epochs_in_time=1)

    for name, recipe in recipes.items():
        run = train(recipe, table, text, seconds)
        row = {
            "corpus": corpus,
            "seconds": seconds,
            "size": name,
            "hidden_size": recipe.shape.hidden_size,
            "embedding_size": recipe.shape.embedding_size,
            "batch_size": recipe.step.n_lanes,
            "n_sampled": recipe.step.n_sampled,
            "tokens": run.record.epoch_words,
            "valid": math.exp(run.network().mean_loss(valid.ids, 1)),
        }
        print(row, flush=True)
        save("sizing", row)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", choices=["ruslit", "linux"])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--exact", action="store_true")
    options = parser.parse_args()
    compare(options.corpus, options.seconds, options.exact)
