"""Hands sentences to the runtime's scorer, in batches."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from lightkern._checks import check_flag, check_number, is_word
from lightkern._native import core
from lightkern.lightrnn._memory import Memory, native_memory
from lightkern.lightrnn._text.advice import warn_if_json
from lightkern.lightrnn._text.tokenizers import Sentence, check_sentence, is_collection, python_items
from lightkern.lightrnn._trained_model import Trained

# In characters or listed tokens. A batch takes about 50 bytes for each of its words.
_BATCH_SIZE = 1 << 19
# What a sentence adds to that, however short it is.
_SENTENCE_SIZE = 8
LN_10 = math.log(10)


def check_penalty(unknown_penalty: float | str) -> float | None:
    """How much lower, in log10, an unknown word scores than `<unk>` does. None leaves it to the model."""
    if is_word(unknown_penalty, "auto"):
        return None
    return check_number("unknown_penalty", unknown_penalty, at_least=0)


def resolve_penalty(unknown_penalty: float | str) -> float:
    """The same where one number must serve for every word, as it does in a model without a speller."""
    penalty = check_penalty(unknown_penalty)
    return core.runtime.DEFAULT_UNKNOWN_PENALTY if penalty is None else penalty


class ScoringRules:
    """Whether sentences have their marks, what an unknown word costs, and what is remembered.

    With `adapt`, the sentences of one call are one document, which is learned as it is scored.
    """

    def __init__(
        self,
        bos: bool,
        eos: bool,
        unknown_penalty: float | str,
        memory: Memory | None = None,
        adapt: bool = False,
    ) -> None:
        self.penalty = check_penalty(unknown_penalty)
        self.bos = check_flag("bos", bos)
        self.eos = check_flag("eos", eos)
        self.memory = memory
        self.adapt = check_flag("adapt", adapt)


def check_batch(sentences: object) -> None:
    """Refuse one string or a whole frame, whose letters or column names would be scored."""
    if not is_collection(sentences) or hasattr(sentences, "columns"):
        raise TypeError(
            "score_batch takes a list, a column or an open file of sentences; for one sentence, use score"
        )


def score_words(
    trained: Trained, sentences: Iterable[Sentence], rules: ScoringRules, n_threads: int
) -> Iterator[core.runtime.WordScores]:
    """At least one batch, and as many as keep memory bounded."""
    memory = native_memory(rules.memory, trained, adapt=rules.adapt)
    for batch in _batches(sentences):
        yield trained.native.score_words(
            batch, rules.bos, rules.eos, rules.penalty, memory, rules.adapt, n_threads
        )


def _batches(sentences: Iterable[Sentence]) -> Iterator[list[str | list[str]]]:
    batch: list[str | list[str]] = []
    size = 0
    for position, sentence in enumerate(python_items(sentences)):
        if position == 0:
            warn_if_json(sentence)
        if size >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
        batch.append(check_sentence(sentence))
        size += len(batch[-1]) + _SENTENCE_SIZE
    yield batch
