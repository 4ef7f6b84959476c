"""A model's rules for reading text. The runtime applies them; this checks what Python hands it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import astuple, dataclass
from typing import Any

from lightkern._checks import check_choice, check_flag, check_integer
from lightkern._native import core

END = "</s>"
UNKNOWN = "<unk>"
KINDS = ("whitespace", "punctuation", "words", "char")

Sentence = str | Iterable[str]

# Versions of the rules. A model or a checkpoint keeps the one that it was made with.
LISTED_MARKS_RULES = 1  # those of a file or a pickle that names none
UNICODE_RULES = 2


@dataclass(frozen=True)
class Tokenizer:
    """A model's rules for reading text."""

    kind: str = "whitespace"
    lowercase: bool = False
    split_sentences: bool = False
    keep_blank_lines: bool = False
    rules: int = LISTED_MARKS_RULES

    def __post_init__(self) -> None:
        check_choice("tokenizer", self.kind, KINDS)
        check_integer("the version of the text rules", self.rules, LISTED_MARKS_RULES, UNICODE_RULES)
        for name in ("lowercase", "split_sentences", "keep_blank_lines"):
            object.__setattr__(self, name, check_flag(name, getattr(self, name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, astuple(self)  # without `native`

    @functools.cached_property
    def native(self) -> core.text.Tokenizer:
        return core.text.Tokenizer(
            self.kind, self.lowercase, self.split_sentences, self.keep_blank_lines, self.rules
        )

    def normalize(self, text: str) -> str:
        """The one spelling of `text` that the vocabulary uses."""
        return self.native.normalize(text)

    def words(self, sentence: Sentence) -> list[str]:
        """The words of a line or a token list, with an end mark only between two sentences."""
        checked = check_sentence(sentence)
        return self.native.words(checked) if isinstance(checked, str) else self.native.listed_words(checked)

    def join(self, words: Iterable[str]) -> str:
        """Words as a line of text."""
        return ("" if self.kind == "char" else " ").join(words)


def check_sentence(sentence: Sentence) -> str | list[str]:
    """A line, or a list of tokens, from whatever holds one."""
    if isinstance(sentence, str):
        return sentence
    if isinstance(sentence, Mapping | Set) or not is_collection(sentence):
        raise TypeError(f"a sentence must be a string or a list of strings; got {sentence!r:.80}")
    tokens = list(python_items(sentence))
    for token in tokens:
        if not isinstance(token, str):
            raise TypeError(
                "a sentence must be a string or a list of strings; "
                f"got a {type(sentence).__name__} that holds {token!r:.80}"
            )
    return tokens


def is_collection(value: object) -> bool:
    """Whether `value` has items to go through. A string or a NumPy scalar array only seems to."""
    is_single = isinstance(value, str | bytes | bytearray) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_single


def python_items(collection: Iterable[Any]) -> Iterator[Any]:
    """The items of any collection. Those of an Arrow array are its own scalars until converted."""
    if hasattr(collection, "to_pylist"):
        return (item.as_py() for item in collection)
    return iter(collection)
