"""LightRNN's methods that score text."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lightkern._checks import check_choice, check_flag, check_number, is_word, resolve_threads
from lightkern.lightrnn._evaluation import EvaluationResult
from lightkern.lightrnn._sources import Corpus, Reader
from lightkern.lightrnn._tokenizers import END, UNKNOWN, Sentence, is_collection
from lightkern.lightrnn._trained import State, TrainedModel
from lightkern.lightrnn._vocabulary import UNKNOWN_ID

if TYPE_CHECKING:
    from numpy.typing import NDArray

# P(<unk>) is that of any unseen word; one such word gets a millionth of it.
_UNKNOWN_PENALTY = 6.0
_BATCH_WORDS = 1 << 17
_LN_10 = math.log(10)


@dataclass(frozen=True)
class WordScores:
    """The log10 probabilities of several sentences' words, end to end."""

    words: list[str]
    log10: NDArray[np.float64]
    is_unknown: NDArray[np.bool_]
    lengths: list[int]

    def totals(self) -> NDArray[np.float64]:
        """The score of each sentence."""
        sentence = np.repeat(np.arange(len(self.lengths)), self.lengths)
        return np.bincount(sentence, self.log10, len(self.lengths)).astype(np.float64)

    def spans(self) -> Iterator[slice]:
        """Where each sentence lies."""
        stop = 0
        for length in self.lengths:
            yield slice(stop, stop := stop + length)


def resolve_penalty(unknown_penalty: float | str) -> float:
    """How much lower, in log10, an unknown word scores than `<unk>` does."""
    if is_word(unknown_penalty, "auto"):
        return _UNKNOWN_PENALTY
    return check_number("unknown_penalty", unknown_penalty, at_least=0)


def perplexity_from(mean_loss: float) -> float:
    """exp, but infinite where math.exp would raise."""
    with np.errstate(over="ignore"):
        return float(np.exp(mean_loss))


class Scoring(TrainedModel):
    """Scores of corpora, sentences and single words."""

    def evaluate(
        self, corpus: Corpus, *, context: str = "running", encoding: str | None = None, errors: str = "strict"
    ) -> EvaluationResult:
        """Measure perplexity on a corpus, with no penalty for unknown words.

        With `context="running"` the state crosses lines, as in published figures. With "sentence"
        each line starts afresh, as in `score`. The result has `perplexity`,
        `perplexity_excluding_unknown`, `n_tokens` (with one end mark a line) and `n_unknown`.

        >>> import lightkern as lk
        >>> result = lk.LightRNN(16).fit(["the cat sat"] * 200).evaluate(["the dog sat"])
        >>> result.n_tokens, result.n_unknown
        (4, 1)
        """
        from lightkern.lightrnn._corpus import read_corpus

        trained = self._trained
        resets = check_choice("context", context, ("running", "sentence")) == "sentence"
        reader = Reader(trained.tokenizer, encoding, errors)
        stream = read_corpus(corpus, reader, trained.vocabulary, "evaluation")
        losses = trained.network.word_losses(stream.ids, resets, resolve_threads(self.n_threads))
        total = float(losses.sum(dtype=np.float64))
        known = float(losses.sum(dtype=np.float64, where=stream.ids != UNKNOWN_ID))
        n_tokens = len(stream.ids)
        return EvaluationResult(
            perplexity=perplexity_from(total / n_tokens),
            perplexity_excluding_unknown=perplexity_from(known / (n_tokens - stream.n_unknown)),
            n_tokens=n_tokens,
            n_unknown=stream.n_unknown,
        )

    def score(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, unknown_penalty: float | str = "auto"
    ) -> float:
        """The log10 probability of a sentence (a string or a list of tokens), as in KenLM.

        `bos` says that the words start a sentence, and `eos` that they end one. Each unknown word
        scores as `<unk>` less `unknown_penalty`; "auto" is 6, a share among a million unseen words.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> model.score("the cat sat") > model.score("sat cat the")
        True
        """
        total = float(self.score_batch([sentence], bos, eos, unknown_penalty=unknown_penalty)[0])
        if isinstance(sentence, list | tuple) and any(
            " " in token.strip() and token not in self for token in sentence
        ):
            warnings.warn(
                "score read this list as one sentence's tokens; for many sentences, use score_batch",
                stacklevel=2,
            )
        return total

    def score_batch(
        self,
        sentences: Iterable[Sentence],
        bos: bool = True,
        eos: bool = True,
        *,
        unknown_penalty: float | str = "auto",
    ) -> NDArray[np.float64]:
        """The `score` of each sentence, blank ones included, computed together on all threads.

        >>> import lightkern as lk
        >>> lk.LightRNN(16).fit(["the cat sat"] * 200).score_batch(["the cat", "", "sat"]).shape
        (3,)
        """
        if not is_collection(sentences) or hasattr(sentences, "columns"):
            raise TypeError(
                "score_batch takes a list, a column or an open file of sentences; for one sentence, use score"
            )
        batches = self._word_scores(sentences, bos, eos, unknown_penalty)
        return np.concatenate([batch.totals() for batch in batches])

    def full_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, unknown_penalty: float | str = "auto"
    ) -> Iterator[tuple[float, int, bool]]:
        """KenLM's triple for each word and the end mark: (log10 probability, length, is unknown).

        The length counts the word, all that came before it, and the start mark.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> [triple[1:] for triple in model.full_scores("the dog")]
        [(2, False), (3, True), (4, False)]
        """
        scores = next(self._word_scores([sentence], bos, eos, unknown_penalty))
        shortest = 2 if bos else 1
        lengths = range(shortest, shortest + len(scores.words))
        return zip(scores.log10.tolist(), lengths, scores.is_unknown.tolist(), strict=True)

    def perplexity(self, sentence: Sentence, *, unknown_penalty: float | str = "auto") -> float:
        """10 ** (-score / n) for one sentence, where n counts its words and the end mark.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> model.perplexity("the cat sat") < model.perplexity("cat the sat")
        True
        """
        scores = next(self._word_scores([sentence], True, True, unknown_penalty))
        return perplexity_from(-_LN_10 * float(scores.log10.mean()))

    def start_state(self, bos: bool = True) -> State:
        """The state for `advance` before the first word; with `bos=False`, in mid-sentence.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> model.start_state() == model.start_state()
        True
        """
        trained = self._trained
        return State(trained.state_after([], bos), trained.identity)

    def advance(
        self, state: State, word: str, *, unknown_penalty: float | str = "auto"
    ) -> tuple[float, State]:
        """The log10 probability of `word` after `state`, and the next state.

        Over a sentence's words and then "</s>", the values sum to its `score`. A `word` that the
        tokenizer splits counts as all of its parts.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> first, state = model.advance(model.start_state(), "the")
        >>> last, state = model.advance(state, "</s>")
        >>> abs(first + last - model.score("the")) < 1e-4
        True
        """
        trained = self._trained
        if not isinstance(state, State) or state._owner != trained.identity:
            raise ValueError("state must come from this model's start_state or advance, with today's weights")
        if not isinstance(word, str):
            raise TypeError(f"word must be a string, not {word!r}")
        penalty = resolve_penalty(unknown_penalty)
        known = trained.vocabulary.index.get(END if word.strip() == END else word)
        ids = trained.vocabulary.ids(trained.tokenizer.words(word)).tolist() if known is None else [known]
        predictor, total = trained.predictor, 0.0
        for word_id in ids:
            if state._forecast is None:
                state._forecast = predictor.forecast(state._values)
            log_probability, values = predictor.score(state._forecast, word_id)
            total += log_probability / _LN_10 - penalty * (word_id == UNKNOWN_ID)
            state = State(values, state._owner)
        return total, state

    def __contains__(self, word: object) -> bool:
        """Whether the model knows `word`. As in KenLM, `<unk>` itself is not known."""
        trained = self._trained
        spelling = trained.tokenizer.normalize(word) if isinstance(word, str) else UNKNOWN
        return spelling != UNKNOWN and spelling in trained.vocabulary.index

    def _word_scores(
        self, sentences: Iterable[Sentence], bos: bool, eos: bool, unknown_penalty: float | str
    ) -> Iterator[WordScores]:
        """At least one batch, and as many as keep memory bounded."""
        penalty = resolve_penalty(unknown_penalty)
        bos, eos = check_flag("bos", bos), check_flag("eos", eos)
        split = self._trained.tokenizer.words
        words: list[str] = []
        lengths: list[int] = []
        for sentence in sentences:
            if len(words) >= _BATCH_WORDS:
                yield self._score_words(words, lengths, bos, eos, penalty)
                words, lengths = [], []
            own = split(sentence)
            words += own
            words.append(END)
            lengths.append(len(own) + 1)
        yield self._score_words(words, lengths, bos, eos, penalty)

    def _score_words(
        self, words: list[str], lengths: list[int], bos: bool, eos: bool, penalty: float
    ) -> WordScores:
        trained = self._trained
        ids = trained.vocabulary.ids(words)
        stops = np.cumsum(lengths, dtype=np.int64)
        # With no start mark, the context is that some unknown word came before.
        padded = stops[:0] if bos else stops - np.array(lengths, np.int64)
        stream = np.insert(ids, padded, UNKNOWN_ID)
        log_probs = trained.predictor.score_lines(stream, resolve_threads(self.n_threads))
        log_probs = np.delete(log_probs, padded + np.arange(len(padded)))
        if not eos:
            kept = np.delete(np.arange(len(ids)), stops - 1)
            words, lengths = [words[i] for i in kept.tolist()], [length - 1 for length in lengths]
            ids, log_probs = ids[kept], log_probs[kept]
        is_unknown = ids == UNKNOWN_ID
        return WordScores(words, log_probs / _LN_10 - penalty * is_unknown, is_unknown, lengths)
