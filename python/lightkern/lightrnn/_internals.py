"""LightRNN's methods that expose its words, table, weights and gradients."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lightkern.lightrnn._network import Network
from lightkern.lightrnn._tokenizers import END, Sentence, is_collection
from lightkern.lightrnn._trained import TrainedModel

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Internals(TrainedModel):
    """What a trained model is made of."""

    @property
    def vocabulary_(self) -> tuple[str, ...]:
        """`</s>`, `<unk>`, and then the words by falling count.

        >>> import lightkern as lk
        >>> lk.LightRNN(8, epochs=1).fit(["a b b"]).vocabulary_
        ('</s>', '<unk>', 'b', 'a')
        """
        return self._trained.vocabulary.words

    @property
    def table_(self) -> NDArray[np.int32]:
        """Rows × columns of indexes into `vocabulary_`, with -1 in empty cells.

        >>> import lightkern as lk
        >>> int((lk.LightRNN(8, epochs=1).fit(["a b b"]).table_ >= 0).sum())
        4
        """
        table = self._trained.network.table.view()
        table.flags.writeable = False
        return table

    @property
    def n_parameters_(self) -> int:
        """The number of trained weights.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b b"])
        >>> model.n_parameters_ == sum(array.size for array in model.get_weights().values())
        True
        """
        return self._trained.network.weights.size

    @property
    def history_(self) -> list[dict[str, Any]]:
        """What happened in the last `fit` or `fine_tune`: its start, epochs and reallocations.

        >>> import lightkern as lk
        >>> [record["event"] for record in lk.LightRNN(8, epochs=2).fit(["a b b"]).history_]
        ['start', 'epoch', 'reallocation', 'epoch']
        """
        return copy.deepcopy(self._trained.history)

    def position(self, word: str) -> tuple[int, int]:
        """A word's (row, column) in `table_`. An unknown word has the cell of `<unk>`.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b b"])
        >>> model.vocabulary_[model.table_[model.position("a")]]
        'a'
        """
        return self._trained.network.position(int(self._word_ids([word])[0]))

    def word_vectors(self, words: Iterable[str]) -> NDArray[np.float32]:
        """A row for each word: its input row vector and column vector, joined.

        An unknown word has the vectors of `<unk>`, and a dedicated word has zeros for its column.
        A single string gives a single vector.

        >>> import lightkern as lk
        >>> lk.LightRNN(8, embedding_size=8, epochs=1).fit(["a b b"]).word_vectors(["a", "b"]).shape
        (2, 16)
        """
        if isinstance(words, str):
            return self.word_vectors([words]).ravel()
        if not is_collection(words):
            raise TypeError(f"words must be a string or a list of strings, not {words!r:.80}")
        return self._trained.network.word_vectors(self._word_ids(words))

    def get_weights(self) -> dict[str, NDArray[np.float32]]:
        """Copies of the weights, by name. The manual's page on the file format describes each.

        >>> import lightkern as lk
        >>> {array.dtype.name for array in lk.LightRNN(8, epochs=1).fit(["a b"]).get_weights().values()}
        {'float32'}
        """
        return {name: array.copy() for name, array in self._trained.network.named_weights().items()}

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Replace all the weights with finite arrays, named and shaped as by `get_weights`.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b"])
        >>> model.set_weights({name: array / 2 for name, array in model.get_weights().items()})
        """
        old = self._trained
        if not isinstance(weights, Mapping):
            raise TypeError(f"weights must be a dict like get_weights(), not a {type(weights).__name__}")
        network = Network.from_named(old.network.shape, old.network.table, weights)
        self._result = dataclasses.replace(old, network=network)

    def loss_and_gradients(
        self, sentences: Iterable[Sentence]
    ) -> tuple[float, dict[str, NDArray[np.float32]]]:
        """The summed negative natural log likelihood, and its gradient as a dict like `get_weights`.

        Each sentence starts from the start state and includes its end mark. There is no dropout.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b"])
        >>> loss, gradients = model.loss_and_gradients(["a b", "b"])
        >>> loss > 0 and gradients.keys() == model.get_weights().keys()
        True
        """
        trained = self._trained
        if not is_collection(sentences) or hasattr(sentences, "columns"):
            raise TypeError("loss_and_gradients takes a list of sentences; put a single one in a list")
        words = [word for sentence in sentences for word in (*trained.tokenizer.words(sentence), END)]
        if not words:
            raise ValueError("loss_and_gradients needs at least one sentence")
        return trained.network.loss_and_gradients(trained.vocabulary.ids(words))

    def _word_ids(self, words: Iterable[str]) -> NDArray[np.int32]:
        trained = self._trained
        spellings = []
        for word in words:
            if not isinstance(word, str):
                raise TypeError(f"a word must be a string, not {word!r}")
            spellings.append(trained.tokenizer.normalize(word))
        return trained.vocabulary.ids(spellings)
