"""Everything that training produces, as one immutable object that many threads may share."""

from __future__ import annotations

import functools
import zlib
from dataclasses import dataclass
from typing import Any

from lightkern._checks import check_flag
from lightkern._native import core
from lightkern.lightrnn._network import Network
from lightkern.lightrnn._tokenizers import Sentence, Tokenizer
from lightkern.lightrnn._vocabulary import UNKNOWN_ID, Vocabulary


class NotTrainedError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "vocabulary_")` works."""


class State:
    """What a model remembers of a sentence so far. Its value never changes; it hashes and pickles.

    Only `LightRNN.start_state` and `LightRNN.advance` make one.

    >>> import lightkern as lk
    >>> isinstance(lk.LightRNN(8, epochs=1).fit(["a b"]).start_state(), lk.State)
    True
    """

    __slots__ = ("_forecast", "_owner", "_values")

    def __init__(self, values: bytes, owner: int) -> None:
        self._values = values
        self._owner = owner
        # Made when a first word follows this state, and then shared by every other that does.
        self._forecast: core.inference.Forecast | None = None

    def __reduce__(self) -> tuple[type[State], tuple[bytes, int]]:
        return State, (self._values, self._owner)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and (self._values, self._owner) == (other._values, other._owner)

    def __hash__(self) -> int:
        return hash(self._values)


@dataclass(frozen=True, eq=False)
class Trained:
    """A network, with the words and the reading rules that it was trained on."""

    network: Network
    vocabulary: Vocabulary
    tokenizer: Tokenizer
    history: list[dict[str, Any]]

    def __reduce__(self) -> tuple[type[Trained], tuple[object, ...]]:
        return Trained, (self.network, self.vocabulary, self.tokenizer, self.history)

    @functools.cached_property
    def predictor(self) -> core.inference.Predictor:
        return core.inference.Predictor(self.network.native)

    @functools.cached_property
    def identity(self) -> int:
        """Tells these weights' states from those of another model of the same size."""
        return zlib.crc32(self.network.weights.data)

    def state_after(self, prefix: Sentence, bos: bool = True) -> bytes:
        """The native state once `prefix` has been read."""
        ids = self.vocabulary.ids(self.tokenizer.words(prefix)).tolist()
        return self.predictor.read(ids if check_flag("bos", bos) else [UNKNOWN_ID, *ids])


class TrainedModel:
    """What the groups of LightRNN's methods share."""

    n_threads: int | None
    _result: Trained | None = None

    @property
    def _trained(self) -> Trained:
        if self._result is None:
            raise NotTrainedError("this model is not trained: call fit, or LightRNN.load(path)")
        return self._result
