"""The texts of one training run, as word ids."""

from __future__ import annotations

import dataclasses
from typing import Any

from lightkern._native import core
from lightkern.lightrnn._text.advice import warn_if_mostly_unknown, warn_of_unlearnable_words
from lightkern.lightrnn._text.corpus import TokenStream, read_corpus
from lightkern.lightrnn._text.sources import Corpus, Reader, describe
from lightkern.lightrnn._text.tokenizers import LISTED_MARKS_RULES, Tokenizer
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._trained_model import Mixing, Trained
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.site import OpenSite, Site, ThisMachine, Words


@dataclasses.dataclass(frozen=True)
class Texts:
    """The training and validation texts, with all that a model holds beside its network."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    site: Site
    valid: TokenStream | None
    speller: core.runtime.Speller | None = None
    mixing: Mixing | None = None

    @property
    def train(self) -> TrainingText:
        return self.site.text

    @classmethod
    def for_new_model(
        cls,
        open_site: OpenSite,
        train: Any,
        valid: Corpus | None,
        words: Words,
        text_rules: int,
        options: FitOptions,
    ) -> Texts:
        """Choose a vocabulary from the training text, unless `words` gives it."""
        reader = Reader(options.arguments.new_tokenizer(text_rules), options.encoding, options.errors)
        vocabulary, site = open_site(train, reader, words, options)
        held_out = _held_out(valid, reader, vocabulary)
        # Only a checkpoint of the first release has the first rules, and its run must end as it would have.
        has_speller = text_rules != LISTED_MARKS_RULES
        speller = core.runtime.Speller(vocabulary.native, site.text.replaced.data) if has_speller else None
        return cls(reader.tokenizer, vocabulary, site, held_out, speller)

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
            ThisMachine(stream, options.n_threads),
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
