"""LightRNN's methods that say what comes next."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from lightkern._arrays import RandomSeed, make_generator
from lightkern._checks import check_flag, check_integer, check_number
from lightkern.lightrnn._tokenizers import Sentence
from lightkern.lightrnn._trained import TrainedModel
from lightkern.lightrnn._vocabulary import N_MARKS, UNKNOWN_ID

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Prediction(TrainedModel):
    """Distributions over the next word, their best entries, and samples from them."""

    def next_word_log_probs(self, prefix: Sentence = "") -> NDArray[np.float64]:
        """The natural log probability of each entry of `vocabulary_`, after a sentence's `prefix`.

        >>> import numpy as np, lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> round(float(np.exp(model.next_word_log_probs("the")).sum()), 4)
        1.0
        """
        trained = self._trained
        return trained.predictor.word_log_probs(trained.state_after(prefix))

    def predict_next(
        self, prefix: Sentence = "", k: int = 10, *, skip_special: bool = True, starts_with: str = ""
    ) -> list[tuple[str, float]]:
        """Exactly the `k` likeliest words after `prefix`, with their probabilities, best first.

        `skip_special` leaves out `</s>` and `<unk>`, and `starts_with` keeps only the words that
        start with those letters. Neither changes any word's probability.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> [word for word, _ in model.predict_next("the", 1)]
        ['cat']
        >>> [word for word, _ in model.predict_next("the", starts_with="s")]
        ['sat']
        """
        trained = self._trained
        vocabulary = trained.vocabulary
        k = min(check_integer("k", k), len(vocabulary))
        if not isinstance(starts_with, str):
            raise TypeError(f"starts_with must be a string, not {starts_with!r}")
        allowed = np.full(len(vocabulary), not starts_with)
        if starts_with:
            allowed[vocabulary.starting_with(trained.tokenizer.normalize(starts_with))] = True
        if check_flag("skip_special", skip_special):
            allowed[:N_MARKS] = False
        best = trained.predictor.top_words(trained.state_after(prefix), k, allowed)
        return [(vocabulary.words[word], math.exp(log_probability)) for word, log_probability in best]

    def generate(
        self,
        prefix: Sentence = "",
        *,
        max_words: int = 50,
        temperature: float = 1.0,
        skip_unknown: bool = False,
        random_state: RandomSeed = None,
    ) -> str:
        """Sample the words that follow `prefix`, up to the sentence's end or `max_words`.

        Each word is drawn in proportion to its probability to the power 1 / `temperature`, so 0
        takes the likeliest. `skip_unknown` never draws `<unk>`. The result leaves `prefix` out.

        >>> import lightkern as lk
        >>> lk.LightRNN(16).fit(["the cat sat"] * 200).generate("the", temperature=0)
        'cat sat'
        """
        trained = self._trained
        max_words = check_integer("max_words", max_words, 0)
        temperature = check_number("temperature", temperature, at_least=0)
        seed = int(make_generator(random_state).integers(2**63))
        banned = UNKNOWN_ID if check_flag("skip_unknown", skip_unknown) else -1
        ids = trained.predictor.generate(trained.state_after(prefix), max_words, temperature, banned, seed)
        return trained.tokenizer.join(trained.vocabulary.words[word] for word in ids)
