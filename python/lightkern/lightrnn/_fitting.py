"""One call of `fit` or `fine_tune`: read the text, set up the checkpoint, and train."""

from __future__ import annotations

import dataclasses
import hashlib
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lightkern._checks import check_flag, check_integer, check_number, require_memory, resolve_threads
from lightkern._text import FilePath
from lightkern.lightrnn import _training
from lightkern.lightrnn._checkpoint import Checkpoint, check_checkpoint_path
from lightkern.lightrnn._corpus import TokenStream, read_corpus, read_training_corpus
from lightkern.lightrnn._network import Network
from lightkern.lightrnn._recipe import Settings, choose_shape
from lightkern.lightrnn._run_state import best_valid_perplexity
from lightkern.lightrnn._sources import Corpus, Reader
from lightkern.lightrnn._trained import Trained
from lightkern.lightrnn._vocabulary import N_MARKS, Vocabulary

Keep = Callable[[Trained], None]

_COPIES_IN_TRAINING = 12  # of the weights, at the least


class Run:
    """The checked options of one training. `keep` receives each model worth keeping."""

    def __init__(
        self,
        arguments: Mapping[str, Any],
        max_steps: int | None,
        max_minutes: float | None,
        checkpoint: FilePath | None,
        resume: bool,
        n_threads: int | None,
        progress: bool | str,
    ) -> None:
        self._resume = check_flag("resume", resume)
        if checkpoint is not None:
            check_checkpoint_path(checkpoint, self._resume)
        elif resume:
            raise ValueError("resume=True needs checkpoint=, the file that the first run saved to")
        self._arguments = arguments
        self._settings = Settings(
            **{field.name: arguments[field.name] for field in dataclasses.fields(Settings)}
        )
        self._max_steps = None if max_steps is None else check_integer("max_steps", max_steps)
        self._max_minutes = None if max_minutes is None else check_number("max_minutes", max_minutes, above=0)
        self._checkpoint_path = checkpoint
        self._n_threads = resolve_threads(n_threads)
        self._progress = _someone_is_watching() if progress == "auto" else bool(progress)

    def from_scratch(
        self,
        train: Corpus,
        valid: Corpus | None,
        reader: Reader,
        words: FilePath | Iterable[str] | None,
        keep: Keep,
    ) -> None:
        """Choose a vocabulary, unless `words` gives it, and train a new network."""
        # Reading may take minutes, and an LSTM that is too large for any text can be refused before it.
        smallest = choose_shape(self._settings, N_MARKS, 1)
        require_memory(
            4 * _COPIES_IN_TRAINING * smallest.n_parameters,
            "training this model",
            "lower hidden_size, embedding_size or num_layers",
        )
        limits = {name: self._arguments[name] for name in ("min_count", "max_vocabulary")}
        vocabulary, stream = read_training_corpus(train, reader, words=words, **limits)
        self._train(stream, valid, reader, vocabulary, None, keep)

    def from_model(
        self, train: Corpus, valid: Corpus | None, reader: Reader, start: Trained, keep: Keep
    ) -> None:
        """Train the network of `start` on."""
        stream = read_corpus(train, reader, start.vocabulary, "training")
        self._train(stream, valid, reader, start.vocabulary, start.network, keep)

    def _train(
        self,
        train: TokenStream,
        valid: Corpus | None,
        reader: Reader,
        vocabulary: Vocabulary,
        start: Network | None,
        keep: Keep,
    ) -> None:
        def keep_network(network: Network, history: list[dict[str, Any]]) -> None:
            keep(Trained(network, vocabulary, reader.tokenizer, [dict(record) for record in history]))

        held_out = None if valid is None else read_corpus(valid, reader, vocabulary, "validation")
        network, history = _training.train(
            self._settings,
            train,
            held_out,
            words=vocabulary.words,
            start=start,
            max_steps=self._max_steps,
            max_minutes=self._max_minutes,
            checkpoint=self._checkpoint(train, held_out, start),
            n_threads=self._n_threads,
            progress=self._progress,
            on_best=keep_network,
        )
        keep_network(network, history)
        if (at_start := history[0].get("valid_perplexity")) and at_start == best_valid_perplexity(history):
            warnings.warn(
                f"no epoch beat the starting model's validation perplexity of {at_start:.2f}, so the "
                "model is unchanged; validate on text like the new text, or lower learning_rate",
                stacklevel=4,
            )

    def _checkpoint(
        self, train: TokenStream, valid: TokenStream | None, start: Network | None
    ) -> Checkpoint | None:
        if self._checkpoint_path is None:
            return None
        inputs = {
            "training corpus (or its vocabulary)": train.fingerprint,
            "validation corpus": None if valid is None else valid.fingerprint,
            # Not its weights: an interrupted fine_tune has changed those, and must still resume.
            "starting model": None if start is None else hashlib.sha256(start.table.tobytes()).hexdigest(),
        }
        return Checkpoint(
            self._checkpoint_path, train, resume=self._resume, settings=self._arguments, inputs=inputs
        )


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
