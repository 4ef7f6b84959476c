"""A LightRNN as the language model of pyctcdecode's beam search."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightkern._checks import check_flag, check_number, is_word
from lightkern._pickling import plain_state
from lightkern._text import FilePath, check_path
from lightkern.integrations._speech.folder import (
    ALPHABET,
    MODEL_FOLDER,
    SETTINGS,
    network_of,
    read_scorer,
    write_scorer,
)
from lightkern.integrations._speech.lexicon import check_labels_write
from lightkern.integrations._speech.scorer import LARGEST_WEIGHT, BeamScorer
from lightkern.integrations.kenlm import Mixture
from lightkern.lightrnn._model import LightRNN, trained_of
from lightkern.lightrnn._scoring import resolve_penalty
from lightkern.lightrnn._text.tokenizers import END, UNKNOWN, is_collection
from lightkern.lightrnn._text.vocabulary import N_MARKS

if TYPE_CHECKING:
    from lightkern.lightrnn._state import State

__all__ = ["LanguageModel", "build_decoder", "load_decoder"]

_CHECKS: dict[str, Callable[[Any], float | bool]] = {
    "alpha": lambda value: check_number("alpha", value, at_least=0, at_most=LARGEST_WEIGHT),
    "beta": lambda value: check_number("beta", value, at_least=-LARGEST_WEIGHT, at_most=LARGEST_WEIGHT),
    "unknown_penalty": lambda value: (
        resolve_penalty(value)
        if is_word(value, "auto")
        else check_number("unknown_penalty", value, at_least=0, at_most=LARGEST_WEIGHT, or_else="'auto'")
    ),
    "score_boundary": lambda value: check_flag("score_boundary", value),
}


def build_decoder(
    labels: Iterable[str] | Mapping[str, int],
    model: LightRNN | Mixture,
    *,
    alpha: float = 1.4,
    beta: float = 0.5,
    unk_score_offset: float = -4.0,
    score_boundary: bool = True,
    unigrams: Iterable[str] = (),
) -> Any:
    """Make a pyctcdecode decoder that is guided by `model`, whatever the letter case of either.

    A hypothesis scores its acoustic log probability, plus `alpha` times the model's natural log
    probability, plus `beta` for each word. The defaults were tuned on noisy English and wav2vec2.

    Parameters
    ----------
    labels : list of str, or dict
        The recogniser's, in the order of its logits; or a dict from each to its number.
        Labels that cannot write the model's words get a warning, or an error.
    model : LightRNN or kenlm.Mixture
    alpha, beta : float
        The model's weight, and the bonus for each word.
    unk_score_offset : float
        At most 0. It is added to an unknown word's log10 probability, which already pays for its letters.
    score_boundary : bool
        Whether an utterance is a whole sentence.
    unigrams : iterable of str
        For a `Mixture`, the n-gram model's words. KenLM cannot list them, and without them the search
        often gives up a word that the network does not know before it is finished.

    Returns
    -------
    pyctcdecode.BeamSearchDecoderCTC
        `decode(logits)` gives the text, `reset_params` changes the weights, and `save_to_dir(folder)`
        writes what `load_decoder` reads.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> from lightkern.integrations import ctc
    >>> decoder = ctc.build_decoder(["<pad>", "|", *"ACKT"], lk.LightRNN(16).fit(["cat"] * 200))
    >>> heard = np.array([[0, 0, 0, 0.4, 0.6, 0], [0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1]])
    >>> decoder.decode(heard)
    'CAT'
    """
    network = network_of(model)
    alphabet = _alphabet(_label_list(labels))
    if trained_of(network).tokenizer.kind != "char" and not alphabet.is_bpe and " " not in alphabet.labels:
        raise ValueError(
            'no label parts words, so this model would see each utterance as one word; spell that label " " '
            'or "|", or for a script without spaces train with tokenizer="char"'
        )
    words = _strings("unigrams", unigrams)
    if words and not isinstance(model, Mixture):
        raise ValueError("unigrams lists the words of a Mixture's n-gram model; a LightRNN knows its own")
    check_labels_write(network.vocabulary_[N_MARKS:], alphabet.labels)
    weights = {"alpha": alpha, "beta": beta, "unk_score_offset": unk_score_offset}
    return _decoder(
        alphabet, BeamScorer(model, alphabet.labels, words, score_boundary=score_boundary, **weights)
    )


def load_decoder(folder: FilePath, *, n_threads: int | None = None) -> Any:
    """Read a decoder that its `save_to_dir` wrote, with its model, labels and weights.

    Examples
    --------
    >>> import tempfile, numpy as np, lightkern as lk
    >>> from lightkern.integrations import ctc
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ctc.build_decoder(["", " ", "a"], lk.LightRNN(8, epochs=1).fit(["a"])).save_to_dir(folder)
    ...     ctc.load_decoder(folder).decode(np.array([[0.0, 0.0, 1.0]]))
    'a'
    """
    name = check_path(folder)
    if not os.path.isdir(name):
        raise FileNotFoundError(f"there is no folder {name}")
    if not Path(name, MODEL_FOLDER, SETTINGS).exists():
        raise ValueError(
            f"{name} holds no decoder of lightkern's, as it lacks {MODEL_FOLDER}/{SETTINGS}; "
            "pyctcdecode's load_from_dir reads one of KenLM's"
        )
    alphabet_class = _pyctcdecode().Alphabet
    model, kind, options = read_scorer(Path(name, MODEL_FOLDER), n_threads)
    try:
        alphabet = alphabet_class.loads(Path(name, ALPHABET).read_text(encoding="utf-8"))
        if kind == LanguageModel.__name__:
            return _decoder(alphabet, LanguageModel(network_of(model), **options))
        return _decoder(alphabet, BeamScorer(model, alphabet.labels, **options))
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"the decoder in {name} is damaged ({error!s:.200}); save it again") from None


@plain_state
class LanguageModel:
    """Pass this to `pyctcdecode.BeamSearchDecoderCTC(alphabet, LanguageModel(model))`.

    It scores words exactly as they are written. `build_decoder` matches their case, and searches better.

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
    _is_penalty_auto = False  # then a finished word pays for its letters, if the model has a speller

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
        self._spells_words = trained_of(model).tokenizer.kind == "char"
        self._set(alpha=alpha, beta=beta, unknown_penalty=unknown_penalty, score_boundary=score_boundary)

    def get_start_state(self) -> State:
        """The state before an utterance."""
        return self.model.start_state(self.score_boundary)

    def score(self, prev_state: State, word: str, is_last_word: bool = False) -> tuple[float, State]:
        """What `word` adds to a hypothesis, and the state after it. The last word may be empty."""
        if not isinstance(word, str):
            raise TypeError(f"word must be a string, not {word!r:.80}")
        pieces = [self._as_read(word)] if word else []
        if word and self._spells_words and prev_state != self.get_start_state():
            pieces.insert(0, " ")
        total, state = 0.0, prev_state
        for piece in pieces:
            # The speller would let <unk> go free, as it has no letters.
            penalty = "auto" if self._is_penalty_auto and piece != UNKNOWN else self.unknown_penalty
            log10, state = self.model.advance(state, piece, unknown_penalty=penalty)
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
        trained = trained_of(self.model)
        letters = trained.tokenizer.normalize(partial_token)
        known = trained.vocabulary.native.known_start(letters)
        if known == len(letters):
            return 0.0
        return -self.alpha * math.log(10) * (self.unknown_penalty + len(letters) - known)

    def reset_params(self, **params: float | str | None) -> None:
        """Change `alpha`, `beta`, `unknown_penalty` or `score_boundary`; None leaves one as it is.

        pyctcdecode's `unk_score_offset` is taken too: it is `unknown_penalty` with the opposite sign.
        """
        given = {name: value for name, value in params.items() if value is not None}
        if "unk_score_offset" in given:
            if "unknown_penalty" in given:
                raise ValueError("unk_score_offset and unknown_penalty set the same thing; give only one")
            offset = check_number(
                "unk_score_offset", given.pop("unk_score_offset"), at_least=-LARGEST_WEIGHT, at_most=0
            )
            given["unknown_penalty"] = abs(offset)
        if unknown := sorted(params.keys() - {*_CHECKS, "unk_score_offset"}):
            raise ValueError(f"only {', '.join(_CHECKS)} and unk_score_offset can be reset, not {unknown[0]}")
        self._set(**given)

    def save_to_dir(self, filepath: FilePath) -> None:
        """Write the model and the weights. The decoder's `save_to_dir` calls this, for `load_decoder`."""
        options = {name: vars(self)[name] for name in _CHECKS}
        if self._is_penalty_auto:
            options["unknown_penalty"] = "auto"
        write_scorer(filepath, self.model, LanguageModel.__name__, options)

    def _as_read(self, word: str) -> str:
        """A word that the tokenizer drops, such as a lone apostrophe, would earn `beta` at no cost."""
        is_read = word in self.model or trained_of(self.model).tokenizer.words(word)
        return word if is_read else UNKNOWN

    def _set(self, **params: object) -> None:
        vars(self).update({name: _CHECKS[name](value) for name, value in params.items()})
        if "unknown_penalty" in params:
            self._is_penalty_auto = is_word(params["unknown_penalty"], "auto")


def _label_list(labels: Iterable[str] | Mapping[str, int]) -> list[str]:
    if isinstance(labels, Set):
        raise TypeError("labels must be in the order of the logits, which a set does not keep")
    names = _strings("labels", labels)
    if not isinstance(labels, Mapping):
        return names
    if set(labels.values()) != set(range(len(names))):
        raise ValueError(f"a dict of labels must number them from 0 to {len(names) - 1}, each once")
    return sorted(names, key=labels.__getitem__)


def _alphabet(labels: list[str]) -> Any:
    """pyctcdecode adds a last blank if it knows none, but ESPnet, k2 and torchaudio put theirs first."""
    build = _pyctcdecode().Alphabet.build_alphabet
    alphabet = build(labels)
    starts_with_blank = labels[:1] in (["<blank>"], ["<blk>"]) or labels[:2] == ["-", "|"]
    return build(["", *labels[1:]]) if starts_with_blank and len(alphabet.labels) > len(labels) else alphabet


def _strings(name: str, values: Iterable[str]) -> list[str]:
    items = list(values) if is_collection(values) else None
    if items is None or not all(isinstance(item, str) for item in items):
        raise TypeError(f"{name} must be a list of strings, not {values!r:.80}")
    return [str(item) for item in items]


def _pyctcdecode() -> Any:
    try:
        import pyctcdecode
    except ImportError as error:
        command = "pip install --no-deps pyctcdecode pygtrie"  # It pins NumPy below 2, but runs on 2.
        raise ImportError(f"this needs pyctcdecode; run: {command}") from error
    return pyctcdecode


def _decoder(alphabet: Any, scorer: object) -> Any:
    from lightkern.integrations._speech.decoder import Decoder

    return Decoder(alphabet, scorer)
