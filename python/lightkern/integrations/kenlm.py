"""A LightRNN and one of KenLM's n-gram models, interpolated word by word."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import check_choice, check_flag, check_number, import_extra, is_word
from lightkern._native import core
from lightkern._pickling import plain_state
from lightkern._resources import resolve_threads
from lightkern._text import check_path, without_surrogates
from lightkern._warnings import warn
from lightkern.lightrnn._documents import DocumentScores, score_documents
from lightkern.lightrnn._model import LightRNN, trained_of
from lightkern.lightrnn._perplexity import EvaluationResult, mean_unknown_loss, perplexity_or_infinity
from lightkern.lightrnn._scoring import LN_10, ScoringRules, check_batch, resolve_penalty, score_words
from lightkern.lightrnn._state import State
from lightkern.lightrnn._text.advice import warn_if_perplexity_misleads
from lightkern.lightrnn._text.sources import Corpus, Reader, describe
from lightkern.lightrnn._text.tokenizers import END, UNKNOWN, Sentence
from lightkern.lightrnn._text.vocabulary import END_ID, N_MARKS, UNKNOWN_ID

__all__ = ["Mixture"]

_USUAL_WEIGHT = 0.25  # near the best for a 5-gram trained on the network's own text
_FITTING_ROUNDS = 200
# A word's number in the network, what the n-gram model makes of it, and what it costs where it is unknown.
_WORD_FIELDS = np.dtype([("id", np.int32), ("by_ngram", float), ("new_to_ngram", bool), ("cost", float)])
_N_COMMON_WORDS = 200  # any two models of one language share most of these
_CASES: dict[str, Callable[[str], str]] = {"same": str, "lower": str.lower, "upper": str.upper}


class _MixedState(NamedTuple):
    network: State
    ngram: Any


@dataclasses.dataclass(frozen=True)
class _Tokens:
    """Some sentences' tokens, end to end, with each model's log10 probabilities."""

    words: list[str]
    by_network: NDArray[np.float64]
    by_ngram: NDArray[np.float64]
    is_unknown: list[bool]  # to both
    lengths: list[int]
    weight: float

    @property
    def log10(self) -> NDArray[np.float64]:
        return _interpolated(self.by_network, self.by_ngram, self.weight)


@plain_state
class Mixture:
    """Gives each word (1 - weight) × the network's probability + weight × the n-gram model's.

    It scores as a `LightRNN` does, by the network's rules for text, and `ctc.build_decoder` takes it.
    A word that only one model knows is an unknown word to the other. A pickle holds the n-gram
    model's path, and not its content.

    Parameters
    ----------
    model : LightRNN
    ngram : kenlm.Model or path
        An ARPA or binary file, whose words are split as the network's are. Their letter case may differ.
    weight : float or "auto"
        The n-gram model's share, from 0 to 1. "auto" gives `valid` the best `score`; without it, 0.25.
    valid : corpus, optional
        Text that neither model was trained on.
    ngram_unknown : str
        The n-gram model's word for all that it does not know. `lmplz` refuses a text that holds `<unk>`:
        if you respelled that, give the new spelling.

    Examples
    --------
    >>> import pathlib, tempfile, lightkern as lk
    >>> from lightkern.integrations.kenlm import Mixture
    >>> arpa = ["\\\\data\\\\", "ngram 1=5", "ngram 2=1", "", "\\\\1-grams:", "-1\\t<unk>", "-99\\t<s>\\t0"]
    >>> arpa += ["-0.5\\t</s>", "-0.5\\tcats\\t0", "-0.5\\tpurr", "", "\\\\2-grams:", "-0.1\\tcats purr"]
    >>> model = lk.LightRNN(16).fit(["cats sleep"] * 200)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "cats.arpa")
    ...     _ = path.write_text("\\n".join([*arpa, "", "\\\\end\\\\", ""]))
    ...     mixture = Mixture(model, path)
    >>> mixture.score("cats purr") > model.score("cats purr")
    True
    """

    def __init__(
        self,
        model: LightRNN,
        ngram: Any,
        weight: float | str = "auto",
        valid: Corpus | None = None,
        *,
        ngram_unknown: str = UNKNOWN,
    ) -> None:
        if not isinstance(model, LightRNN):
            raise TypeError(f"model must be a LightRNN, such as LightRNN.load(path), not {model!r:.80}")
        self.model = model
        self.ngram = _open_ngram(ngram)
        self.ngram_unknown = ngram_unknown
        if ngram_unknown != UNKNOWN and not (isinstance(ngram_unknown, str) and ngram_unknown in self.ngram):
            raise ValueError(f"ngram_unknown must be a word of the n-gram model, not {ngram_unknown!r:.80}")
        vocabulary = trained_of(model).vocabulary
        common_words = vocabulary.words_of(range(N_MARKS, len(vocabulary))[:_N_COMMON_WORDS])
        self._case = _matching_case(common_words, self.ngram)
        self.weight = _USUAL_WEIGHT
        if not is_word(weight, "auto"):
            self.weight = check_number("weight", weight, at_least=0, at_most=1, or_else="'auto'")
            if valid is not None:
                raise ValueError('valid serves only to fit the weight; leave it out, or pass weight="auto"')
        elif valid is not None:
            self.weight = self._best_weight(valid)

    def score(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, unknown_penalty: float | str = "auto"
    ) -> float:
        """The log10 probability of a sentence, as in `LightRNN.score`."""
        return float(self.score_batch([sentence], bos, eos, unknown_penalty=unknown_penalty)[0])

    def score_batch(
        self,
        sentences: Iterable[Sentence],
        bos: bool = True,
        eos: bool = True,
        *,
        unknown_penalty: float | str = "auto",
    ) -> NDArray[np.float64]:
        """The `score` of each sentence."""
        check_batch(sentences)
        totals = [np.zeros(0)]
        for tokens in self._tokens(sentences, bos, eos, unknown_penalty):
            owners = np.repeat(np.arange(len(tokens.lengths)), np.array(tokens.lengths, np.intp))
            totals.append(np.bincount(owners, tokens.log10, len(tokens.lengths)).astype(np.float64))
        return np.concatenate(totals)

    def full_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, unknown_penalty: float | str = "auto"
    ) -> Iterator[tuple[float, int, bool]]:
        """As `LightRNN.full_scores`. A word is unknown if neither model knows it."""
        tokens = next(self._tokens([sentence], bos, eos, unknown_penalty))
        return zip(tokens.log10.tolist(), itertools.count(2 if bos else 1), tokens.is_unknown, strict=False)

    def perplexity(self, sentence: Sentence, *, unknown_penalty: float | str = "auto") -> float:
        """One sentence's perplexity, as in `LightRNN.perplexity`."""
        tokens = next(self._tokens([sentence], True, True, unknown_penalty))
        return perplexity_or_infinity(-LN_10 * float(tokens.log10.mean()))

    def score_documents(
        self, documents: Iterable[str], *, unknown_penalty: float | str = "auto"
    ) -> DocumentScores:
        """As `LightRNN.score_documents`."""
        resolve_penalty(unknown_penalty)
        return score_documents(documents, lambda lines: self._tokens(lines, True, True, unknown_penalty))

    def evaluate(
        self, corpus: Corpus, *, context: str = "running", encoding: str | None = None, errors: str = "strict"
    ) -> EvaluationResult:
        """As `LightRNN.evaluate`, over the network's vocabulary. Only the network's state can cross lines."""
        trained, name = trained_of(self.model), describe(corpus, "evaluation")
        restarts = check_choice("context", context, ("running", "sentence")) == "sentence"
        sentences = Reader(trained.tokenizer, encoding, errors).sentences(corpus)
        words = (word for sentence in sentences for word in (*sentence, END))
        text = np.fromiter(self._describe_words(words), _WORD_FIELDS)
        n_words = int(np.count_nonzero(text["id"] != END_ID))
        if not n_words:
            raise ValueError(f"{name} is empty: it holds no words")

        lines = core.lightrnn.Context.lines if restarts else core.lightrnn.Context.running
        n_threads = resolve_threads(self.model.n_threads)
        by_network = -trained.native.network.word_losses(text["id"].copy(), lines, n_threads) / LN_10
        new_to_network, new_to_ngram = text["id"] == UNKNOWN_ID, text["new_to_ngram"]
        # The network's words that the n-gram model lacks must share its P(<unk>), and not each take it all.
        by_ngram = text["by_ngram"] - (new_to_ngram & ~new_to_network) * text["cost"]
        log10 = _interpolated(by_network, by_ngram, self.weight)
        with_spelling = _interpolated(
            by_network - new_to_network * text["cost"],
            text["by_ngram"] - new_to_ngram * text["cost"],
            self.weight,
        )
        is_unknown = new_to_network & new_to_ngram
        result = EvaluationResult(
            perplexity=perplexity_or_infinity(-LN_10 * log10.mean()),
            perplexity_excluding_unknown=perplexity_or_infinity(-LN_10 * log10[~is_unknown].mean()),
            n_tokens=len(text),
            n_unknown=int(is_unknown.sum()),
            bits_per_word=-float(with_spelling.mean()) * math.log2(10),
        )
        are_cheap = mean_unknown_loss(result) < math.log(len(trained.vocabulary))
        warn_if_perplexity_misleads(name, result.n_unknown, n_words, are_cheap=are_cheap)
        return result

    def start_state(self, bos: bool = True) -> _MixedState:
        """The state for `advance` before the first word. It hashes, but does not pickle."""
        return _MixedState(self.model.start_state(bos), self._ngram_start(check_flag("bos", bos)))

    def advance(
        self, state: _MixedState, word: str, *, unknown_penalty: float | str = "auto"
    ) -> tuple[float, _MixedState]:
        """The log10 probability of `word` after `state`, and the next state, as in `LightRNN.advance`."""
        if not isinstance(state, _MixedState):
            raise ValueError("state must come from this mixture's start_state or advance")
        if not isinstance(word, str):
            raise TypeError(f"word must be a string, not {word!r}")
        tokenizer = trained_of(self.model).tokenizer
        total = 0.0
        for part in [tokenizer.normalize(word)] if word in self.model else tokenizer.words(word):
            by_network, network = self.model.advance(state.network, part, unknown_penalty=unknown_penalty)
            by_ngram, _, ngram = self._ngram_step(state.ngram, part, unknown_penalty)
            total += _interpolated_word(by_network, by_ngram, self.weight)
            state = _MixedState(network, ngram)
        return total, state

    def __contains__(self, word: object) -> bool:
        """Whether either model knows `word`."""
        if not isinstance(word, str):
            return False
        return word in self.model or bool(self._ngram_word(trained_of(self.model).tokenizer.normalize(word)))

    def _tokens(
        self, sentences: Iterable[Sentence], bos: bool, eos: bool, unknown_penalty: float | str
    ) -> Iterator[_Tokens]:
        rules = ScoringRules(bos, eos, unknown_penalty)
        n_threads = resolve_threads(self.model.n_threads)
        for scores in score_words(trained_of(self.model), sentences, rules, n_threads):
            words, by_ngram, is_unknown = zip(scores.words, scores.is_unknown, strict=True), [], []
            for length in scores.lengths:
                state = self._ngram_start(bos)
                for word, is_new_to_network in itertools.islice(words, length):
                    log10, is_new_to_ngram, state = self._ngram_step(state, word, unknown_penalty)
                    by_ngram.append(log10)
                    is_unknown.append(is_new_to_network and is_new_to_ngram)
            yield _Tokens(
                scores.words, scores.log10, np.array(by_ngram), is_unknown, scores.lengths, self.weight
            )

    def _describe_words(self, words: Iterable[str]) -> Iterator[tuple[int, float, bool, float]]:
        """Each word's `_WORD_FIELDS`."""
        vocabulary, state = trained_of(self.model).vocabulary, self._ngram_start(True)
        for word in words:
            (number,) = vocabulary.ids([word])
            log10, is_new, state = self._ngram_step(state, word, 0)
            cost = self._unknown_cost(word, "auto") if is_new or number == UNKNOWN_ID else 0.0
            yield number, log10, is_new, cost

    def _unknown_cost(self, word: str, unknown_penalty: float | str) -> float:
        """What a model that lacks `word` charges beyond P(<unk>). Both share that out alike."""
        native = trained_of(self.model).native
        # The speller gives nothing to the network's own words, which only the n-gram model can lack.
        if is_word(unknown_penalty, "auto") and native.has_speller and word not in self.model:
            return 0.0 if word == UNKNOWN else -native.spelling_log10(word, True)
        return resolve_penalty(unknown_penalty)

    def _ngram_word(self, word: str) -> str | None:
        """The n-gram model's spelling of a normalised word, if it knows it."""
        if word in (END, UNKNOWN):
            return END if word == END else None
        spelling = without_surrogates(_CASES[self._case](word))
        return spelling if "\0" not in spelling and spelling in self.ngram else None

    def _ngram_start(self, bos: bool) -> Any:
        state = _new_ngram_state()
        (self.ngram.BeginSentenceWrite if bos else self.ngram.NullContextWrite)(state)
        return state

    def _ngram_step(self, state: Any, word: str, unknown_penalty: float | str) -> tuple[float, bool, Any]:
        """The n-gram model's log10 probability, whether the word is new to it, and its next state."""
        spelling, after = self._ngram_word(word), _new_ngram_state()
        log10: float = self.ngram.BaseScore(state, spelling or self.ngram_unknown, after)
        if spelling is None:
            log10 -= self._unknown_cost(word, unknown_penalty)
        return log10, spelling is None, self._ngram_start(True) if word == END else after

    def _best_weight(self, valid: Corpus) -> float:
        """Expectation maximisation: the weight becomes the n-gram model's mean share of each word."""
        sentences = Reader(trained_of(self.model).tokenizer).sentences(valid)
        gaps = np.concatenate(
            [t.by_network - t.by_ngram for t in self._tokens(sentences, True, True, "auto")]
        )
        if not len(gaps):
            raise ValueError(f"{describe(valid, 'validation')} is empty: it holds no words")
        odds_for_network = 10 ** np.clip(gaps, -100, 100)
        weight = 0.5
        for _ in range(_FITTING_ROUNDS):
            weight = float(np.mean(weight / (weight + (1 - weight) * odds_for_network)))
        return weight


def _interpolated(
    by_network: NDArray[np.float64], by_ngram: NDArray[np.float64], weight: float
) -> NDArray[np.float64]:
    """The weighted mean of two probabilities, all in log10."""
    with np.errstate(divide="ignore"):
        shares = np.log([1 - weight, weight])
    return np.asarray(np.logaddexp(shares[0] + LN_10 * by_network, shares[1] + LN_10 * by_ngram) / LN_10)


def _interpolated_word(by_network: float, by_ngram: float, weight: float) -> float:
    """The same for one word, on which NumPy would be slow."""
    if weight in (0, 1):
        return by_ngram if weight else by_network
    top = max(by_network, by_ngram)
    return top + math.log10((1 - weight) * 10 ** (by_network - top) + weight * 10 ** (by_ngram - top))


def _new_ngram_state() -> Any:
    return _kenlm().State()


@functools.cache
def _kenlm() -> Any:
    return import_extra("kenlm", "kenlm")


def _open_ngram(ngram: Any) -> Any:
    kenlm = _kenlm()
    if isinstance(ngram, kenlm.Model):
        return ngram
    if not isinstance(ngram, str | os.PathLike):
        raise TypeError(f"ngram must be a kenlm.Model, or the path of its file, not {ngram!r:.80}")
    os.stat(ngram)  # whose error is plainer than KenLM's
    config = kenlm.Config()
    config.show_progress = False
    return kenlm.Model(check_path(ngram), config)


def _matching_case(common_words: list[str], ngram: Any) -> str:
    """The letter case in which the n-gram model knows most of the network's commonest words."""
    n_known = {name: sum(change(word) in ngram for word in common_words) for name, change in _CASES.items()}
    best = max(n_known, key=n_known.__getitem__)
    if 2 * n_known[best] < len(common_words):
        warn(
            f"the n-gram model knows only {n_known[best]} of the network's {len(common_words)} commonest "
            "words; check that both have the same language, and split words alike"
        )
    return best
