"""The texts of one training run, as word ids."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from lightkern._native import core
from lightkern._text import FilePath
from lightkern.lightrnn._text.advice import warn_if_mostly_unknown, warn_of_unlearnable_words
from lightkern.lightrnn._text.corpus import TokenStream, read_corpus, read_training_corpus
from lightkern.lightrnn._text.sources import Corpus, Reader, describe
from lightkern.lightrnn._text.tokenizers import LISTED_MARKS_RULES, Tokenizer
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._trained_model import Mixing, Trained
from lightkern.lightrnn._training.options import FitOptions


@dataclasses.dataclass(frozen=True)
class Texts:
    """The training and validation texts, with all that a model holds beside its network."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    train: TokenStream
    valid: TokenStream | None
    speller: core.runtime.Speller | None = None
    mixing: Mixing | None = None

    @classmethod
    def for_new_model(
        cls,
        train: Corpus,
        valid: Corpus | None,
        words: FilePath | Iterable[str] | None,
        text_rules: int,
        options: FitOptions,
    ) -> Texts:
        """Choose a vocabulary from the training text, unless `words` gives it."""
        arguments = options.arguments
        reader = Reader(arguments.new_tokenizer(text_rules), options.encoding, options.errors)
        vocabulary, stream = read_training_corpus(
            train, reader, words=words, min_count=arguments.min_count, max_vocabulary=arguments.max_vocabulary
        )
        held_out = _held_out(valid, reader, vocabulary)
        # Only a checkpoint of the first release has the first rules, and its run must end as it would have.
        has_speller = text_rules != LISTED_MARKS_RULES
        speller = core.runtime.Speller(vocabulary.native, stream.replaced.data) if has_speller else None
        return cls(reader.tokenizer, vocabulary, stream, held_out, speller)

    @classmethod
    def for_model(cls, model: Trained, train: Corpus, valid: Corpus | None, options: FitOptions) -> Texts:
        """Read the texts as `model` reads."""
        reader = Reader(model.tokenizer, options.encoding, options.errors)
        stream = read_corpus(train, reader, model.vocabulary, "training")
        warn_of_unlearnable_words(
            describe(train, "training"), stream.n_replaced, stream.n_words, stream.commonest_replaced
        )
        return cls(
            model.tokenizer,
            model.vocabulary,
            stream,
            _held_out(valid, reader, model.vocabulary),
            model.native.speller,
            model.native.mixing,
        )


def _held_out(valid: Corpus | None, reader: Reader, vocabulary: Vocabulary) -> TokenStream | None:
    if valid is None:
        return None
    stream = read_corpus(valid, reader, vocabulary, "validation")
    warn_if_mostly_unknown(describe(valid, "validation"), stream.n_unknown, stream.n_words)
    return stream
