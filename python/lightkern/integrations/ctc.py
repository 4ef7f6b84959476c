"""A LightRNN as the language model of pyctcdecode's beam search."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING

from lightkern._checks import check_number
from lightkern.lightrnn._scoring import resolve_penalty
from lightkern.lightrnn._tokenizers import END

if TYPE_CHECKING:
    from lightkern.lightrnn._model import LightRNN
    from lightkern.lightrnn._trained import State

__all__ = ["LanguageModel"]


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

    def __init__(
        self,
        model: LightRNN,
        *,
        alpha: float = 0.5,
        beta: float = 1.5,
        unknown_penalty: float | str = "auto",
        score_boundary: bool = True,
    ) -> None:
        self.model = model
        self._spells_words = model._trained.tokenizer.kind == "char"
        self.alpha = check_number("alpha", alpha, at_least=0)
        self.beta = check_number("beta", beta)
        self.unknown_penalty = resolve_penalty(unknown_penalty)
        self.score_boundary = score_boundary

    def get_start_state(self) -> State:
        """The state before an utterance."""
        return self.model.start_state(self.score_boundary)

    def score(self, prev_state: State, word: str, is_last_word: bool = False) -> tuple[float, State]:
        """What `word` adds to a hypothesis, and the state after it. The last word may be empty."""
        pieces = [word] if word else []
        if word and self._spells_words and prev_state != self.get_start_state():
            pieces.insert(0, " ")
        total, state = 0.0, prev_state
        for piece in pieces:
            log10, state = self.model.advance(state, piece, unknown_penalty=self.unknown_penalty)
            total += log10
        if is_last_word and self.score_boundary:
            total += self.model.advance(state, END)[0]
        return self.alpha * math.log(10) * total + (self.beta if word else 0.0), state

    def score_partial_token(self, partial_token: str) -> float:
        """Nothing if the letters may yet become a known word; otherwise the unknown word's cost.

        The cost grows with the letters past the longest known start, or the search would dodge the
        model by running all its words together.
        """
        if self._spells_words:
            return 0.0
        trained = self.model._trained
        letters = trained.tokenizer.normalize(partial_token)
        known = len(letters)
        while known and not len(trained.vocabulary.starting_with(letters[:known])):
            known -= 1
        if known == len(letters):
            return 0.0
        return -self.alpha * math.log(10) * (self.unknown_penalty + len(letters) - known)

    def reset_params(self, **params: float | None) -> None:
        """Change `alpha` or `beta`; None leaves one as it is."""
        for name, value in params.items():
            if name not in ("alpha", "beta"):
                raise ValueError(f"only alpha and beta can be reset, not {name}")
            if value is not None:
                setattr(self, name, check_number(name, value))
