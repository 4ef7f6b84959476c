"""What training may ask of its text, which may lie here or in shards on other machines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._text.spellings import Spellings

HEAD_TOKENS = 50_000


class Additive(Protocol):
    """A summary of some text. That of two texts is the sum of theirs."""

    def __add__(self, other: Self, /) -> Self: ...


Summary = TypeVar("Summary", bound=Additive)


class TrainingText(Protocol):
    """A text whose ids are reached only through sums."""

    @property
    def counts(self) -> NDArray[np.int64]:
        """How often each word occurs."""

    @property
    def n_tokens(self) -> int: ...

    @property
    def fingerprint(self) -> str:
        """Tells this text and its vocabulary from others."""

    @property
    def head(self) -> NDArray[np.int32]:
        """The first `HEAD_TOKENS` ids at most."""

    @property
    def replaced(self) -> Spellings:
        """Each distinct word that the vocabulary lacks."""

    def total(self, summarise: Callable[..., Summary], *arguments: Any, n_threads: int) -> Summary:
        """The sum over the shards of `summarise(ids, *arguments, n_threads=…)`.

        Another machine uses its own number of threads. All of these may be pickled, and `+` must leave
        its operands as they are.
        """


def commonest(counts: NDArray[np.int64], n: int) -> NDArray[np.intp]:
    """The ids of the `n` commonest words, commonest first."""
    return np.argsort(-counts, kind="stable")[:n]
