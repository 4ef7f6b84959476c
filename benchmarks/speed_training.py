"""LightRNN's training speed beside PyTorch: batches of 32 × 35 words, float32, AdamW with clipping."""

import dataclasses
from collections.abc import Callable

import numpy as np
import torch

from harness import THREADS, race, report
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_recipe, choose_shape, measure_text
from lightkern.lightrnn._training.run_state import RunState
from torch_lightrnn import TorchLightRNN
from torch_lstm import WordLSTM, train_step

LANES, WORDS = 32, 35


def zipf_text(n_words: int, n_tokens: int) -> TokenStream:
    odds = 1 / np.arange(1, n_words + 1)
    ids = np.random.default_rng(0).choice(n_words, n_tokens, p=odds / odds.sum()).astype(np.int32)
    return TokenStream(ids, np.bincount(ids, minlength=n_words), "zipf")


def new_run(text: TokenStream, hidden_size: int, n_threads: int) -> RunState:
    """The paper's network, with every addition off, and plain AdamW as in the peers."""
    settings = Arguments(
        hidden_size, tied=False, word_bias=False, batch_size=LANES, bptt=WORDS, dropout=0, dedicated_words=0
    )
    shape = choose_shape(settings, len(text.counts), len(text.ids))
    recipe = choose_recipe(settings, shape, measure_text(text, shape))
    recipe = dataclasses.replace(recipe, step=dataclasses.replace(recipe.step, widest_rotated=0, n_sampled=0))
    return RunState.begin(recipe, new_network(shape, "random", text, None, 0, n_threads), text, n_threads)


def our_steps(run: RunState, n_steps: int) -> Callable[[], object]:
    return lambda: run.take_steps(np.full(n_steps, 1e-3, np.float32))


def torch_steps(
    model: torch.nn.Module, weights: list[torch.Tensor], stream: list[int], length: int, n_steps: int
) -> Callable[[], None]:
    """A word-level LSTM's embedding is sparse: only the batch's words are updated, with no clipping."""
    optimiser = torch.optim.AdamW(weights, 1e-3, fused=True)
    sparse = [torch.optim.SparseAdam(model.embedding.parameters())] if isinstance(model, WordLSTM) else []
    lanes = torch.tensor(stream[: len(stream) // LANES * LANES]).view(LANES, -1).T.contiguous()

    def steps() -> None:
        state = None
        for first in range(0, n_steps * length, length):
            _, state = train_step(model, optimiser, lanes[first : first + length + 1], state, LANES * WORDS)
            for each in sparse:
                each.step()
                each.zero_grad()

    return steps


def product_flops(run: RunState, n_threads: int) -> float:
    """In one step. Each thread multiplies each distinct input once, and a batch holds nearly all of them."""
    shape = run.recipe.shape
    size, n_symbols = shape.hidden_size, shape.n_rows + shape.n_columns
    return 6 * (
        4 * size * size * (2 * LANES * WORDS + n_threads * n_symbols) + LANES * WORDS * size * n_symbols
    )


def same_model(hidden_size: int, n_steps: int) -> None:
    text = zipf_text(10_000, 100_000)
    run, alone = new_run(text, hidden_size, THREADS), new_run(text, hidden_size, 1)
    twin = TorchLightRNN(run.network().named_weights(), run.network().table, 0)
    peer = torch_steps(twin, list(twin.named.values()), twin.spell(text.ids), 2 * WORDS, n_steps)
    ours, theirs, one_thread = (
        each / n_steps for each in race(our_steps(run, n_steps), peer, our_steps(alone, n_steps), repeats=6)
    )
    work = f"a training step, H = {hidden_size} ({LANES * WORDS / ours:,.0f} tokens/s)"
    flops, chart = product_flops(run, THREADS), f"training LightRNN, {hidden_size} hidden units"
    report(work, "the same model in PyTorch", ours, theirs, target=1.5, flops=flops, chart=chart)
    report(f"the same on {THREADS} threads", "one thread", ours, one_thread, target=1.7)


def large_vocabulary() -> None:
    text = zipf_text(100_000, 100_000)
    run = new_run(text, 200, THREADS)
    for softmax, n_steps, target in (("adaptive", 10, 4.5), ("full", 1, 60)):
        model = WordLSTM(len(text.counts), 200, softmax, sparse=True)
        dense = [weights for weights in model.parameters() if weights is not model.embedding.weight]
        peer = torch_steps(model, dense, text.ids.tolist(), WORDS, n_steps)
        ours, theirs = race(our_steps(run, 20), peer)
        work = f"a training step, V = 100,000, H = 200 ({20 * LANES * WORDS / ours:,.0f} tokens/s)"
        chart = "training, 100,000 words" if softmax == "adaptive" else None
        report(
            work, f"PyTorch LSTM, {softmax} softmax", ours / 20, theirs / n_steps, target=target, chart=chart
        )


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    same_model(200, 20)
    same_model(512, 5)
    large_vocabulary()
