"""A LightRNN as the language model of pyctcdecode's beam search."""

from __future__ import annotations

import bisect
import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lightkern._checks import check_flag, check_number, is_word
from lightkern.lightrnn._model import LightRNN
from lightkern.lightrnn._scoring import resolve_penalty
from lightkern.lightrnn._tokenizers import END

if TYPE_CHECKING:
    from lightkern.lightrnn._trained import State

__all__ = ["LanguageModel"]

_LARGEST = 1e6  # Far above any useful weight, and no sum of scores overflows.
_CHECKS: dict[str, Callable[[Any], float | bool]] = {
    "alpha": lambda value: check_number("alpha", value, at_least=0, at_most=_LARGEST),
    "beta": lambda value: check_number("beta", value, at_least=-_LARGEST, at_most=_LARGEST),
    "unknown_penalty": lambda value: (
        resolve_penalty(value)
        if is_word(value, "auto")
        else check_number("unknown_penalty", value, at_least=0, at_most=_LARGEST, or_else="'auto'")
    ),
    "score_boundary": lambda value: check_flag("score_boundary", value),
}


class LanguageModel:
    """Pass this to `pyctcdecode.BeamSearchDecoderCTC(alphabet, LanguageModel(model))`.

    A hypothesis scores its acoustic log probability, plus `alpha` times the model's natural log
    probability, plus `beta` for each word. Tune both on held-out recordings. `unknown_penalty` is
    as in `LightRNN.score`. With `score_boundary=False`, an utterance need not be a whole sentence.

    >>> import lightkern as lk
    >>> from lightkern.integrations import ctc
    >>> scorer = ctc.LanguageModel(lk.LightRNN(16).fit(["the cat sat"] * 200))
    >>> start = scorer.get_start_state()
    >>> scorer.score(start, "the")[0] > scorer.score(start, "sat")[0]
    True
    """

    # The decoder merges hypotheses that end in the same `order - 1` words. An LSTM forgets none.
    order = sys.maxsize
    alpha: float
    beta: float
    unknown_penalty: float
    score_boundary: bool

    def __init__(
        self,
        model: LightRNN,
        *,
        alpha: float = 0.5,
        beta: float = 1.5,
        unknown_penalty: float | str = "auto",
        score_boundary: bool = True,
    ) -> None:
        if not isinstance(model, LightRNN):
            raise TypeError(f"model must be a LightRNN, such as LightRNN.load(path), not {model!r:.80}")
        self.model = model
        self._spells_words = model._trained.tokenizer.kind == "char"
        self._set(alpha=alpha, beta=beta, unknown_penalty=unknown_penalty, score_boundary=score_boundary)

    def get_start_state(self) -> State:
        """The state before an utterance."""
        return self.model.start_state(self.score_boundary)

    def score(self, prev_state: State, word: str, is_last_word: bool = False) -> tuple[float, State]:
        """What `word` adds to a hypothesis, and the state after it. The last word may be empty."""
        if not isinstance(word, str):
            raise TypeError(f"word must be a string, not {word!r:.80}")
        pieces = [word] if word else []
        if word and self._spells_words and prev_state != self.get_start_state():
            pieces.insert(0, " ")
        total, state = 0.0, prev_state
        for piece in pieces:
            log10, state = self.model.advance(state, piece, unknown_penalty=self.unknown_penalty)
            total += log10
        if check_flag("is_last_word", is_last_word) and self.score_boundary:
            total += self.model.advance(state, END)[0]
        return self.alpha * math.log(10) * total + (self.beta if word else 0.0), state

    def score_partial_token(self, partial_token: str) -> float:
        """Nothing if the letters may yet become a known word; otherwise the unknown word's cost.

        The cost grows with the letters past the longest known start, or the search would dodge the
        model by running all its words together.
        """
        if not isinstance(partial_token, str):
            raise TypeError(f"partial_token must be a string, not {partial_token!r:.80}")
        if self._spells_words:
            return 0.0
        trained = self.model._trained
        letters = trained.tokenizer.normalize(partial_token)
        known = bisect.bisect(
            range(1, len(letters) + 1),
            False,
            key=lambda n: not len(trained.vocabulary.starting_with(letters[:n])),
        )
        if known == len(letters):
            return 0.0
        return -self.alpha * math.log(10) * (self.unknown_penalty + len(letters) - known)

    def reset_params(self, **params: float | str | None) -> None:
        """Change `alpha`, `beta`, `unknown_penalty` or `score_boundary`; None leaves one as it is."""
        if unknown := sorted(params.keys() - _CHECKS.keys()):
            raise ValueError(f"only {', '.join(_CHECKS)} can be reset, not {unknown[0]}")
        self._set(**{name: value for name, value in params.items() if value is not None})

    def _set(self, **params: object) -> None:
        vars(self).update({name: _CHECKS[name](value) for name, value in params.items()})
