"""Warnings about text that can be read, but would give a result that misleads."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lightkern._warnings import warn
from lightkern.lightrnn._text.tokenizers import END

_JSON_RECORD = re.compile(r'\ufeff?\s*(?:\[\s*)?\{\s*"(?:[^"\\\n]|\\.){0,200}"\s*:')
# Thai, Lao, Myanmar, Khmer, kana and Han, in a run longer than their words are.
_UNSPACED_RUN = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uff0c]{10}")
# Held-out text of a model's own kind has about 5% of unknown words.
_MANY_UNKNOWN = 1 / 8
_FEWEST_UNKNOWN_TO_JUDGE = 10


def warn_if_json(start: object) -> None:
    """`start` is the beginning of a text, or a sentence."""
    if isinstance(start, str) and _JSON_RECORD.match(start):
        warn(
            "this text looks like JSON Lines, but is read as prose, so keys, quotes and braces count as "
            "words; name the field that holds the text with --field, or in Python pass only that field"
        )


def warn_if_unspaced(words: list[str]) -> None:
    """`words` are the first of a training text."""
    unspaced = sum(len(word) for word in words if len(word) >= 10 and _UNSPACED_RUN.search(word))
    if 3 * unspaced > sum(len(word) for word in words if word != END):
        warn(
            "this text has few spaces, so splitting on whitespace fits it badly and makes whole "
            'phrases into words; use tokenizer="char" (--tokenizer char), or segment it first'
        )


def warn_if_mostly_unknown(name: str, n_unknown: int, n_words: int) -> None:
    """For a validation text, whose perplexity only has to tell one epoch from another."""
    if n_unknown >= _FEWEST_UNKNOWN_TO_JUDGE and 2 * n_unknown > n_words:
        _warn_of_unknown(name, n_unknown / n_words)


def warn_if_perplexity_misleads(name: str, n_unknown: int, n_words: int, *, are_cheap: bool) -> None:
    """`are_cheap` says that the unknown words cost less than a blind guess among the known ones would."""
    if n_unknown >= _MANY_UNKNOWN * n_words and (are_cheap or n_unknown >= _FEWEST_UNKNOWN_TO_JUDGE):
        _warn_of_unknown(name, n_unknown / n_words)


def _warn_of_unknown(name: str, share: float) -> None:
    warn(
        f"{share:.0%} of the words in {name} are unknown to the model, and all count as the one word <unk>, "
        "so a low perplexity on it means little; check its language, letter case and encoding, or compare "
        "texts by score, which charges for each unknown word"
    )


def warn_of_unlearnable_words(name: str, n_unknown: int, n_words: int, examples: Sequence[str]) -> None:
    """For a text that a model is fine-tuned on."""
    if n_unknown:
        warn(
            f"{n_unknown:,} of the {n_words:,} words in {name} ({n_unknown / n_words:.1%}) are unknown to "
            f"the model, such as {', '.join(f'{word!r:.40}' for word in examples)}; fine-tuning keeps the "
            "vocabulary, so it learns them all as <unk>. Check their letter case, or train a new model"
        )
