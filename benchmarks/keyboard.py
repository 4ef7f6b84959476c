"""Keys saved with three suggestions, on WikiText-2's test articles as one person's typing.

python benchmarks/keyboard.py keys MODEL      # a WikiText-2 model, as benchmarks/perplexity.py saves it
python benchmarks/keyboard.py ngram           # KenLM's 5-gram; see ngram_peer.py for what that needs
python benchmarks/keyboard.py speed MODEL     # the time of a key, and the size of a file, for both

A word costs its letters and a space, or the letters before it is offered and one tap. A memory starts empty,
and learns each word once it is typed. The corpus has lost the letters of its <unk>s, so they cost nothing.
"""

import argparse
import copy
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import lightkern as lk
from harness import RESULTS, race, save
from ngram_keyboard import END, CountMemory, FiveGram, contexts_in, fit_weights
from ngram_peer import RARE, five_gram, read, respelled

N_SUGGESTIONS = 3
TRAIN, VALID, TEST = (f"wikitext-2/{split}.txt.gz" for split in ("train", "valid", "test"))
MIXING_LINES = 1100  # about as many words of the validation text as lightkern fits its own mixing on
TIMED_LINES = 12


def lines_of(text: str) -> list[list[str]]:
    return [words for line in text.splitlines() if (words := line.split())]


def keys_for(word: str, is_offered: Callable[[str], bool]) -> int:
    return 1 + next((n for n in range(len(word)) if is_offered(word[:n])), len(word))


def keys_in_full(lines: list[list[str]]) -> int:
    return sum(len(word) + 1 for words in lines for word in words if word not in ("<unk>", RARE))


def keys_by_model(model: lk.LightRNN, lines: list[list[str]], memory: lk.Memory | None) -> int:
    def is_offered(letters: str) -> bool:
        return word in dict(model.predict_next(state, N_SUGGESTIONS, starts_with=letters, memory=memory))

    n_keys = 0
    for words in lines:
        state = model.start_state()
        for place, word in enumerate(words, 1):
            n_keys += 0 if word == "<unk>" else keys_for(word, is_offered)
            state = model.advance(state, word)[1]
            if memory is not None:
                memory.learn(word, eos=place == len(words))
    return n_keys


def keys_by_chances(ngram: FiveGram, word: str, chances: np.ndarray) -> int:
    """A tie goes to the word that is wanted."""
    is_likelier = chances > chances[ngram.index[word]]
    is_likelier[[ngram.index[mark] for mark in (END, RARE, "<unk>")]] = False
    return keys_for(
        word, lambda letters: np.count_nonzero(is_likelier[ngram.starting_with(letters)]) < N_SUGGESTIONS
    )


def publish(name: str, has_memory: bool, n_keys: int, lines: list[list[str]]) -> None:
    row = {"model": name, "memory": has_memory, "keys_saved": 1 - n_keys / keys_in_full(lines)}
    print(row, flush=True)
    save("keyboard", row)


def measure_model(path: Path) -> None:
    model, lines = as_on_a_device(path)[0], lines_of(read(TEST))
    for memory in (lk.Memory(model), None):
        publish("LightRNN", memory is not None, keys_by_model(model, lines, memory), lines)


def measure_ngram() -> None:
    valid, lines = lines_of(respelled(read(VALID)))[:MIXING_LINES], lines_of(respelled(read(TEST)))
    ngram = FiveGram(read(TRAIN), valid + lines)
    check_against_kenlm(ngram, lines[:TIMED_LINES])
    weights, memory = fit_weights(ngram, valid), CountMemory(len(ngram.words))
    alone = with_memory = 0
    for context, word in contexts_in(lines):
        if word not in (END, RARE):
            chances = ngram.probabilities(context)
            alone += keys_by_chances(ngram, word, chances)
            with_memory += keys_by_chances(ngram, word, memory.mix(context, chances, weights))
        memory.learn(context, ngram.index[word])
    publish("5-gram", False, alone, lines)
    publish("5-gram", True, with_memory, lines)


def check_against_kenlm(ngram: FiveGram, lines: list[list[str]]) -> None:
    import kenlm

    peer = kenlm.Model(str(five_gram(read(TRAIN), "probing")))
    theirs = [log10 for words in lines for log10, _, _ in peer.full_scores(" ".join(words))]
    ours = [ngram.probabilities(context)[ngram.index[word]] for context, word in contexts_in(lines)]
    np.testing.assert_allclose(np.log10(ours), theirs, atol=1e-4)


def as_on_a_device(path: Path) -> tuple[lk.LightRNN, int]:
    """The model from its compact int8 file, and the size of that."""
    with tempfile.TemporaryDirectory() as folder:
        compact = Path(folder, "model.lk")
        lk.LightRNN.load(path).save(compact, quantize="int8", compact=True)
        return lk.LightRNN.load(compact, precision="int8", n_threads=1), compact.stat().st_size


def keys_by_kenlm(peer: object, vocabulary: list[str], lines: list[list[str]]) -> int:
    """Scores every word once for each place, and filters those scores as letters come."""
    import kenlm

    def is_offered(letters: str) -> bool:
        return word in itertools.islice(
            (other for other in ranked if other.startswith(letters)), N_SUGGESTIONS
        )

    n_keys, score, scratch = 0, peer.BaseScore, kenlm.State()
    for words in lines:
        state = kenlm.State()
        peer.BeginSentenceWrite(state)
        for word in words:
            if word != RARE:
                scores = [score(state, other, scratch) for other in vocabulary]
                ranked = [vocabulary[number] for number in np.argsort(scores)[::-1].tolist()]
                n_keys += keys_for(word, is_offered)
            score(state, word, scratch)
            state, scratch = scratch, state
    return n_keys


def measure_speed(path: Path) -> None:
    import kenlm

    model, n_bytes = as_on_a_device(path)
    peer = kenlm.Model(str(five_gram(read(TRAIN), "probing")))
    text = read(TEST)
    earlier, lines = lines_of(text)[:-TIMED_LINES], lines_of(text)[-TIMED_LINES:]
    memory = lk.Memory(model)
    memory.learn(earlier)
    n_keys = {}
    sides = {
        "LightRNN": lambda: keys_by_model(model, lines, None),
        "LightRNN, a full memory": lambda: keys_by_model(model, lines, copy.copy(memory)),
        "5-gram": lambda: keys_by_kenlm(
            peer, model.vocabulary_[2:], lines_of(respelled(text))[-TIMED_LINES:]
        ),
    }
    for name, side in sides.items():
        (seconds,) = race(lambda name=name, side=side: n_keys.update({name: side()}), repeats=2)
        size = five_gram(read(TRAIN), "8-bit").stat().st_size if name == "5-gram" else n_bytes
        row = {"model": name, "milliseconds_a_key": 1000 * seconds / n_keys[name], "megabytes": size / 1e6}
        print(row, flush=True)
        save("keyboard", row)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["keys", "ngram", "speed"])
    parser.add_argument("model", nargs="?", type=Path, default=RESULTS / "wikitext-2.safetensors")
    arguments = parser.parse_args()
    if arguments.part == "ngram":
        measure_ngram()
    else:
        (measure_model if arguments.part == "keys" else measure_speed)(arguments.model)
