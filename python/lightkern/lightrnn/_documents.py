"""Scores whole documents: each line as a sentence, and the lines summed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lightkern._pickling import public
from lightkern.lightrnn._text.tokenizers import END, UNKNOWN, is_collection, python_items

# Documents are taken this many characters at a time, so that memory does not grow with their number.
_BATCH_CHARACTERS = 1 << 20
# A literal <unk> has no letters to pay for, so a document that is mostly those would pass any filter. Corpora
# that were prepared with that mark do have short titles of one or two, which keep their perplexity.
_FEWEST_MARKS_TO_DOUBT = 3


@public
@dataclass(frozen=True, kw_only=True, eq=False)
class DocumentScores:
    """What `LightRNN.score_documents` returns: four arrays, each with an entry for each document.

    Attributes
    ----------
    score : ndarray of float
        The log10 probability of the document's lines.
    perplexity : ndarray of float
        10 ** (-score / n_tokens). It is infinite for a document without words, for one that is mostly
        the literal `<unk>`, and where it overflows.
    n_tokens : ndarray of int
        The words, and an end mark for each sentence.
    n_unknown : ndarray of int
        The words that the model does not know.

    Examples
    --------
    >>> import lightkern as lk
    >>> scores = lk.LightRNN(8, epochs=1).fit(["a b"]).score_documents(["a c\\nb", ""])
    >>> isinstance(scores, lk.DocumentScores), scores.n_tokens.tolist(), scores.n_unknown.tolist()
    (True, [5, 0], [1, 0])
    """

    score: NDArray[np.float64]
    perplexity: NDArray[np.float64]
    n_tokens: NDArray[np.int64]
    n_unknown: NDArray[np.int64]


class ScoredLines(Protocol):
    """Some lines' tokens, end to end, and how many each line has."""

    @property
    def words(self) -> list[str]: ...
    @property
    def log10(self) -> NDArray[np.float64]: ...
    @property
    def is_unknown(self) -> list[bool]: ...
    @property
    def lengths(self) -> list[int]: ...


def score_documents(
    documents: Iterable[str],
    score_lines: Callable[[list[str]], Iterable[ScoredLines]],
    *,
    apart: bool = False,
) -> DocumentScores:
    """`score_lines` scores lines with both marks. If `apart`, each call gets the lines of one document."""
    if not is_collection(documents) or hasattr(documents, "columns") or isinstance(documents, Mapping):
        raise TypeError("score_documents takes a list or a column of strings; put a single one in a list")
    sums = [np.zeros((5, 0))]
    for lines, n_lines in _batches(documents, 0 if apart else _BATCH_CHARACTERS):
        by_line = np.concatenate([_line_sums(scored) for scored in score_lines(lines)], axis=1)
        owners = np.repeat(np.arange(len(n_lines)), n_lines)
        sums.append(np.array([np.bincount(owners, figure, len(n_lines)) for figure in by_line]))
    score, n_tokens, n_unknown, n_words, n_marks = np.concatenate(sums, axis=1)
    is_mostly_marks = (n_marks >= _FEWEST_MARKS_TO_DOUBT) & (2 * n_marks > n_words)
    has_text = (n_tokens > 0) & ~is_mostly_marks
    with np.errstate(over="ignore"):
        perplexity = np.where(has_text, 10 ** (-score / np.maximum(n_tokens, 1)), np.inf)
    return DocumentScores(
        score=score,
        perplexity=perplexity,
        n_tokens=n_tokens.astype(np.int64),
        n_unknown=n_unknown.astype(np.int64),
    )


def _batches(documents: Iterable[str], n_characters: int) -> Iterator[tuple[list[str], list[int]]]:
    """The lines of consecutive documents, and how many each has."""
    lines: list[str] = []
    n_lines: list[int] = []
    filled = 0
    for position, document in enumerate(python_items(documents)):
        if not isinstance(document, str):
            raise TypeError(
                f"a document must be a string, with a line end between its lines, but the one at position "
                f'{position} is {document!r:.80}; join a list with "\\n", and fill a gap with ""'
            )
        own = [line for line in document.replace("\r", "\n").split("\n") if line.strip()]
        lines += own
        n_lines.append(len(own))
        filled += len(document) + 1
        if filled > n_characters:
            yield lines, n_lines
            lines, n_lines, filled = [], [], 0
    if n_lines:
        yield lines, n_lines


def _line_sums(scored: ScoredLines) -> NDArray[np.float64]:
    """Each line's score, tokens, unknown words, words and literal <unk>s. One without words has none."""
    lengths = np.array(scored.lengths, np.int64)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    score = np.bincount(owners, scored.log10, len(lengths))
    n_unknown = np.bincount(owners, scored.is_unknown, len(lengths))
    words = np.array(scored.words, object)
    n_words = np.bincount(owners, words != END, len(lengths))
    n_marks = np.bincount(owners, words == UNKNOWN, len(lengths))
    has_words = lengths > 1
    return np.where(has_words, np.array([score, lengths, n_unknown, n_words, n_marks], np.float64), 0.0)
