"""The language model that `ctc.build_decoder` gives to pyctcdecode's beam search."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lightkern._checks import check_flag, check_number
from lightkern._text import FilePath
from lightkern.integrations._speech.folder import network_of, write_scorer
from lightkern.integrations._speech.lexicon import Lexicon, fold, written_letters
from lightkern.integrations.kenlm import Mixture
from lightkern.lightrnn._model import LightRNN, trained_of
from lightkern.lightrnn._scoring import LN_10
from lightkern.lightrnn._text.tokenizers import END, UNKNOWN
from lightkern.lightrnn._text.vocabulary import N_MARKS

LARGEST_WEIGHT = 1e6  # Far above any useful weight, and no sum of scores overflows.
_BOUNDS = {
    "alpha": (0, LARGEST_WEIGHT),
    "beta": (-LARGEST_WEIGHT, LARGEST_WEIGHT),
    "unk_score_offset": (-LARGEST_WEIGHT, 0),
}
_LOG10_UNKNOWN = -1.5  # about 3% of held-out words are unknown
_LOG10_LETTER = -1.0  # what a speller gives a letter, for the models that have none
_LOG10_LETTER_IN_CONTEXT = -0.5  # what a model of characters gives one
# A word in its context costs about this share of what its frequency alone would make it cost.
_CONTEXT_GAIN = 0.7


@dataclass(slots=True, eq=False)
class Node:
    """A model's state, and the words tried after it. Most hypotheses differ only in how they spell some
    unknown word, so they share their nodes, and the network reads each sequence once."""

    state: Any
    is_start: bool = False
    steps: dict[str, tuple[float, Node]] = field(default_factory=dict, repr=False)


class BeamScorer:
    """Matches letter case, spells unknown words, and foresees what an unfinished word will cost."""

    # `decode` keeps only the best of the hypotheses that end in the same `order - 1` words. The network
    # remembers more, but without this the beam fills with variants of words long past.
    order = 5
    alpha: float
    beta: float
    unk_score_offset: float
    score_boundary: bool

    def __init__(
        self, model: LightRNN | Mixture, labels: Sequence[str], unigrams: Sequence[str], **params: Any
    ) -> None:
        network = network_of(model)
        self.model: Any = model
        self.unigrams = unigrams
        self._trained = trained_of(network)
        self._spells_words = self._trained.tokenizer.kind == "char"
        words = network.vocabulary_[N_MARKS:]
        self._lexicon = Lexicon([*words, *_other_words(model, words, unigrams)])
        letters = written_letters(labels)
        self._labels_show_case = letters not in (letters.lower(), letters.upper())
        vars(self).update(_checked(params))

    def reset_params(self, **params: Any) -> None:
        vars(self).update(_checked({name: value for name, value in params.items() if value is not None}))

    def save_to_dir(self, filepath: FilePath) -> None:
        options = {name: vars(self)[name] for name in (*_BOUNDS, "score_boundary", "unigrams")}
        write_scorer(filepath, self.model, "build_decoder", options)

    def get_start_state(self) -> Node:
        return Node(self.model.start_state(self.score_boundary), is_start=True)

    def score(self, prev_state: Node, word: str, is_last_word: bool = False) -> tuple[float, Node]:
        """What `word` adds to a hypothesis, and the state after it. The last word may be empty."""
        log10, node = 0.0, prev_state
        if word:
            log10, node = (self._read_letters if self._spells_words else self._read_word)(node, word)
        if is_last_word and self.score_boundary:
            log10 += self._step(node, END)[0]
        return self.alpha * LN_10 * log10 + (self.beta if word else 0.0), node

    def score_partial_token(self, partial_token: str) -> float:
        """What a word that starts so will probably add, so that it competes fairly with finished words."""
        if self._spells_words:
            log10 = _LOG10_LETTER_IN_CONTEXT * len(partial_token)
        elif (known := self._lexicon.log10_start(partial_token)) is not None:
            log10 = _CONTEXT_GAIN * known
        else:
            log10 = _LOG10_UNKNOWN + self._log10_spelling(self._as_written(partial_token), finished=False)
        return self.alpha * LN_10 * log10 + self.beta

    def _read_word(self, node: Node, word: str) -> tuple[float, Node]:
        variants = self._lexicon.variants(word)
        if not variants:
            return self._read_new_word(node, self._as_written(word))
        if self._labels_show_case and word in variants:
            variants = [word]
        if len(variants) == 1:
            return self._step(node, variants[0])
        # "MAY" is "may" or "May": their probabilities add, and the likelier one goes on.
        steps = [self._step(node, variant) for variant in variants]
        best, after = max(steps, key=lambda step: step[0])
        return best + math.log10(sum(10 ** (log10 - best) for log10, _ in steps)), after

    def _read_new_word(self, node: Node, word: str) -> tuple[float, Node]:
        """A mark, or what the tokenizer drops, is an unknown word too, or it would earn `beta` at no cost."""
        parts = [part for part in self._trained.tokenizer.words(word) if part != END] or [UNKNOWN]
        total = 0.0
        for part in parts:
            is_known = part in self.model
            log10, node = self._step(node, part if is_known else UNKNOWN)
            spelled = word if part == UNKNOWN else part
            total += log10 if is_known else log10 + self._log10_spelling(spelled, finished=True)
        return total, node

    def _read_letters(self, node: Node, word: str) -> tuple[float, Node]:
        has_gap = not node.is_start and " " in self.model
        gap, node = self._step(node, " ") if has_gap else (0.0, node)
        log10, node = self._read_new_word(node, self._as_written(word))
        return gap + log10, node

    def _step(self, node: Node, word: str) -> tuple[float, Node]:
        if word not in node.steps:
            penalty = 0 if word == UNKNOWN else "auto"
            log10, state = self.model.advance(node.state, word, unknown_penalty=penalty)
            node.steps[word] = log10, Node(state)
        return node.steps[word]

    def _as_written(self, letters: str) -> str:
        return letters if self._labels_show_case else self._lexicon.in_usual_case(letters)

    def _log10_spelling(self, letters: str, *, finished: bool) -> float:
        """The chance that an unknown word is, or starts with, these letters; and the offset."""
        native, log10 = self._trained.native, -math.inf
        if native.has_speller:
            log10 = native.spelling_log10(self._trained.tokenizer.normalize(letters), finished)
        if log10 == -math.inf:  # There is no speller, or these letters spell a mark.
            log10 = _LOG10_LETTER * (len(letters) + finished)
        return self.unk_score_offset + log10


def _other_words(model: LightRNN | Mixture, words: Sequence[str], unigrams: Sequence[str]) -> list[str]:
    """The unigrams that only a mixture's n-gram model knows, in lower case if it takes them so."""
    known = {fold(word) for word in words} | {END, "<s>"} if unigrams else set()
    others = (word.lower() if word.lower() in model else word for word in unigrams if fold(word) not in known)
    return list(dict.fromkeys(word for word in others if word in model))


def _checked(params: dict[str, Any]) -> dict[str, float | bool]:
    checked: dict[str, float | bool] = {}
    for name, value in params.items():
        if name == "score_boundary":
            checked[name] = check_flag(name, value)
        elif name in _BOUNDS:
            checked[name] = check_number(name, value, at_least=_BOUNDS[name][0], at_most=_BOUNDS[name][1])
        else:
            raise ValueError(f"only {', '.join(_BOUNDS)} and score_boundary can be reset, not {name}")
    return checked
