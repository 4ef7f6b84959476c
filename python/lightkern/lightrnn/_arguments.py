"""The arguments that decide a model: each one's default, its valid values and its meaning.

The checks, the flags of `lightkern train` and what files record all come from `Arguments`.
"""

# ruff: noqa: RUF009 (`_argument` returns a dataclass field, not a shared default)
from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from lightkern._checks import check_choice, check_flag, check_integer, check_number, is_word
from lightkern.lightrnn._text.tokenizers import KINDS, Tokenizer
from lightkern.lightrnn._text.vocabulary import N_MARKS

Auto = Literal["auto"]

MAX_WIDTH = 16_384
MAX_LAYERS = 16


@dataclasses.dataclass(frozen=True)
class Integer:
    """A whole number within inclusive bounds."""

    minimum: int = 1
    maximum: int = 2**63 - 1
    or_none: bool = False

    def check(self, name: str, value: object) -> int | None:
        if value is None and self.or_none:
            return None
        return check_integer(name, value, self.minimum, self.maximum)


class Number:
    """A finite number within the bounds that `check_number` takes."""

    def __init__(self, **bounds: Any) -> None:
        self._bounds: Mapping[str, Any] = bounds

    def check(self, name: str, value: object) -> float:
        return check_number(name, value, **self._bounds)


@dataclasses.dataclass(frozen=True)
class Flag:
    """True or False."""

    or_auto: bool = False

    def check(self, name: str, value: object) -> bool:
        return check_flag(name, value, or_else="'auto'" if self.or_auto else "")


@dataclasses.dataclass(frozen=True)
class Choice:
    """One of a few words."""

    words: tuple[str, ...]

    def check(self, name: str, value: object) -> str:
        return check_choice(name, value, self.words)


ValidValues = Integer | Number | Flag | Choice


def _argument(default: object, valid: ValidValues, meaning: str) -> Any:
    return dataclasses.field(default=default, metadata={"valid": valid, "meaning": meaning})


@dataclasses.dataclass(frozen=True)
class Arguments:
    """LightRNN's arguments, checked and in JSON's own types. Any whose default is "auto" may be that."""

    hidden_size: int | Auto = _argument("auto", Integer(1, MAX_WIDTH), "the width of the LSTM")
    embedding_size: int | Auto = _argument(
        "auto", Integer(1, MAX_WIDTH), "the width of a row or column vector"
    )
    num_layers: int = _argument(1, Integer(1, MAX_LAYERS), "stacked LSTM layers")
    tied: bool | Auto = _argument("auto", Flag(or_auto=True), "share input and output vectors")
    word_bias: bool | Auto = _argument("auto", Flag(or_auto=True), "give each word an output bias")
    epochs: int | Auto = _argument("auto", Integer(1, 10**9), "passes over the text")
    batch_size: int | Auto = _argument("auto", Integer(), "streams of text trained side by side")
    bptt: int | Auto = _argument("auto", Integer(), "steps through which gradients flow back")
    dropout: float | Auto = _argument("auto", Number(at_least=0, below=1), "the share of activations dropped")
    learning_rate: float | Auto = _argument("auto", Number(above=0), "AdamW's highest rate")
    weight_decay: float | Auto = _argument("auto", Number(at_least=0), "AdamW's decay")
    allocation: str = _argument("auto", Choice(("auto", "random", "context")), "the first table")
    reallocations: int | Auto = _argument("auto", Integer(0, 100), "times that words move to better cells")
    dedicated_words: int | Auto = _argument("auto", Integer(0), "common words that get a row each")
    random_state: int | None = _argument(0, Integer(0, or_none=True), "the seed")
    lowercase: bool = _argument(False, Flag(), "fold all text to lower case")
    split_sentences: bool = _argument(False, Flag(), "split a line where a sentence ends")
    keep_blank_lines: bool = _argument(False, Flag(), "count a blank line as an end mark")
    tokenizer: str = _argument("whitespace", Choice(KINDS), "how a line becomes words")
    min_count: int | Auto = _argument("auto", Integer(), "rarer words become <unk>")
    max_vocabulary: int | None = _argument(
        None, Integer(N_MARKS + 1, or_none=True), "keep only this many of the commonest words"
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not (field.default == "auto" and is_word(value, "auto")):
                object.__setattr__(self, field.name, field.metadata["valid"].check(field.name, value))

    @classmethod
    def of(cls, model: object, **overrides: Any) -> Arguments:
        """The values that a LightRNN's attributes have now."""
        values: dict[str, Any] = {field.name: getattr(model, field.name) for field in dataclasses.fields(cls)}
        return cls(**values | overrides)

    def new_tokenizer(self, rules: int) -> Tokenizer:
        """How a model trained from scratch reads text, under that version of the rules."""
        return Tokenizer(self.tokenizer, self.lowercase, self.split_sentences, self.keep_blank_lines, rules)
