"""Everything that training produces, as one immutable object that many threads may share."""

from __future__ import annotations

import dataclasses
import functools
import json
import zlib
from collections.abc import Mapping
from typing import Any

from lightkern._checks import check_flag
from lightkern._native import core
from lightkern._resources import require_memory
from lightkern.lightrnn._text.tokenizers import Sentence, Tokenizer, check_sentence
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._weights import Network, Shape

PRECISIONS = ("float32", "int8")
Mixing = list[list[float]]  # the weights by which a memory is mixed with the network


class NotTrainedError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "vocabulary_")` works."""


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    """The runtime's model. Its parts become Python's objects only when they are asked for."""

    native: core.runtime.LanguageModel

    @classmethod
    def of(
        cls,
        network: Network,
        vocabulary: Vocabulary,
        tokenizer: Tokenizer,
        history: list[dict[str, Any]],
        precision: str = "float32",
        *,
        speller: core.runtime.Speller | None = None,
        mixing: Mixing | None = None,
    ) -> Trained:
        """A network, with the words and the reading rules that it was trained on."""
        parts = network.native, vocabulary.native, tokenizer.native
        return cls(
            core.runtime.LanguageModel(*parts, json.dumps(history), precision == "int8", speller, mixing)
        )

    def with_network(self, network: Network) -> Trained:
        return Trained.of(
            network,
            self.vocabulary,
            self.tokenizer,
            self.history,
            self.precision,
            speller=self.native.speller,
            mixing=self.native.mixing,
        )

    def with_mixing(self, mixing: Mixing) -> Trained:
        native = self.native
        parts = native.network, native.vocabulary, native.tokenizer, native.history
        return Trained(core.runtime.LanguageModel(*parts, native.is_int8, native.speller, mixing))

    def to_plain(self) -> dict[str, Any]:
        """What a pickle holds."""
        network, speller = self.network, self.native.speller
        return {
            "network": {
                "shape": dataclasses.asdict(network.shape),
                "table": network.table,
                "weights": network.weights,
            },
            "vocabulary": self.vocabulary.to_plain(),
            "tokenizer": dataclasses.asdict(self.tokenizer),
            "history": self.history,
            "precision": self.precision,
            "speller": speller and speller.to_bytes(),
            "mixing": self.native.mixing,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Trained:
        network, speller = plain["network"], plain.get("speller")
        return cls.of(
            Network(Shape(**network["shape"]), network["table"], network["weights"]),
            Vocabulary.from_plain(plain["vocabulary"]),
            Tokenizer(**plain["tokenizer"]),
            plain["history"],
            plain.get("precision", "float32"),
            speller=speller and core.runtime.Speller.from_bytes(speller),
            mixing=plain.get("mixing"),
        )

    @property
    def precision(self) -> str:
        return "int8" if self.native.is_int8 else "float32"

    @property
    def history(self) -> list[dict[str, Any]]:
        """A new copy each time."""
        return list(json.loads(self.native.history))

    @functools.cached_property
    def shape(self) -> Shape:
        return Shape(**self.native.shape)

    @functools.cached_property
    def network(self) -> Network:
        """The table and the weights as arrays, in float32 whatever the precision."""
        shape = self.shape
        n_numbers = shape.n_rows * shape.n_columns + 2 * shape.n_parameters
        require_memory(4 * n_numbers, "this model's table and weights", "use a machine with more memory")
        return Network(shape, self.native.table(), self.native.weights())

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.native.vocabulary)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        native = self.native.tokenizer
        return Tokenizer(*(getattr(native, field.name) for field in dataclasses.fields(Tokenizer)))

    @functools.cached_property
    def identity(self) -> int:
        """Tells this model's states from those of another of the same size. Pickled states hold it."""
        return zlib.crc32(self.native.weights().data, int(self.native.is_int8))

    def state_after(self, prefix: Sentence, bos: bool = True) -> tuple[bytes, bytes]:
        """The native state once `prefix` has been read."""
        return self.native.state_after(check_sentence(prefix), check_flag("bos", bos))
