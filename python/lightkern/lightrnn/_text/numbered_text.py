"""A text that has been read before its vocabulary is known: a whole corpus, or one piece of it."""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._text.renumbering import Renumbering
from lightkern.lightrnn._text.sources import Corpus, Reader
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._text.word_counts import WordCounter, WordCounts

_CHUNK_TOKENS = 1 << 20
_FIRST_WORDS = 10_000  # by which a text's spacing is judged


@dataclasses.dataclass(frozen=True, eq=False)
class NumberedText:
    """Each token as its place in `words`, with an end mark after each line. Messages call it `name`."""

    numbers: NDArray[np.int32]
    words: WordCounts
    name: str

    @classmethod
    def read(cls, corpus: Corpus, reader: Reader, name: str) -> NumberedText:
        """Read `corpus` once, into a temporary file. It may be empty."""
        counter = WordCounter(reader.tokenizer)

        def counted_blocks() -> Iterator[NDArray[np.int32]]:
            for numbers in reader.numbered_blocks(corpus, counter.numbering):
                counter.count(numbers)
                yield numbers

        numbers = in_temporary_file(counted_blocks(), name)
        return cls(numbers, counter.result(), name)

    def chunks(self) -> Iterator[NDArray[np.int32]]:
        """Views of `numbers`, each small enough to copy."""
        for start in range(0, len(self.numbers), _CHUNK_TOKENS):
            yield self.numbers[start : start + _CHUNK_TOKENS]

    def first_words(self) -> list[str]:
        distinct, places = np.unique(self.numbers[:_FIRST_WORDS], return_inverse=True)
        words = self.words.spellings.take(distinct).strings()
        return [words[place] for place in places.tolist()]

    def ids(self, vocabulary: Vocabulary) -> NDArray[np.int32]:
        """The text as ids of `vocabulary`, in a temporary file of their own."""
        id_of_number = Renumbering.of(self.words, vocabulary).ids
        return in_temporary_file((id_of_number[chunk] for chunk in self.chunks()), self.name)


def in_temporary_file(blocks: Iterable[NDArray[np.int32]], name: str) -> NDArray[np.int32]:
    """The blocks end to end, mapped from a file that lasts as long as the array."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closing may fail, as below)
    try:
        for block in blocks:
            with _explaining_failure(name):
                file.write(block.data)
                file.flush()
        is_empty = file.tell() == 0  # and so cannot be mapped
        return np.zeros(0, np.int32) if is_empty else np.asarray(np.memmap(file, np.int32, "r+"))
    finally:
        with contextlib.suppress(OSError):  # Closing retries a failed write, which has been reported.
            file.close()


@contextlib.contextmanager
def _explaining_failure(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"cannot write the temporary copy of {name} in {tempfile.gettempdir()}: "
            f"{str(error.strerror).lower()}; it takes 4 bytes a word, so point TMPDIR at a folder with "
            "room, and check `ulimit -f`",
        ) from None
