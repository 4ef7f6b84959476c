"""How a line of text becomes words. The same rules serve training and scoring."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from lightkern._checks import check_choice, check_flag

START = "<s>"
END = "</s>"
UNKNOWN = "<unk>"
KINDS = ("whitespace", "punctuation", "words", "char")

Sentence = str | Iterable[str]

_CHARACTER = re.compile(f"{UNKNOWN}|.")
_SENTENCE_END = re.compile(
    r"""(?<![.!?…])[.!?…]+["'”’»)\]]*(?=\s+["'“‘«(\[—–-]*\s*(?P<next>\w))|[。！？।]+[”’」』）]*"""
)
_ABBREVIATION = re.compile(r"\b(?:[^\W\d]|Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs|Fig|No)$")


@dataclass(frozen=True)
class Tokenizer:
    """A model's rules for reading text."""

    kind: str = "whitespace"
    lowercase: bool = False
    split_sentences: bool = False
    keep_blank_lines: bool = False

    def __post_init__(self) -> None:
        check_choice("tokenizer", self.kind, KINDS)
        for name in ("lowercase", "split_sentences", "keep_blank_lines"):
            object.__setattr__(self, name, check_flag(name, getattr(self, name)))

    def normalize(self, text: str) -> str:
        """The one spelling of `text` that the vocabulary uses."""
        text = text.replace("\ufeff", "")
        return unicodedata.normalize("NFC", text.lower() if self.lowercase else text)

    def words(self, sentence: Sentence) -> list[str]:
        """The words of a line or a token list, with an end mark only between two sentences."""
        if not isinstance(sentence, str):
            return _join_sentences(self._listed_sentences(sentence))
        if self.split_sentences:
            sentence = _SENTENCE_END.sub(_mark_sentence_end, sentence)
        if "s>" not in sentence:
            return self._split(sentence)
        return _join_sentences(map(self._split, sentence.replace(START, " ").split(END)))

    def spaced_words(self, line: str) -> str:
        """For the whitespace tokenizer, text whose `split()` is `words(line)`; empty if that is."""
        if self.split_sentences or "s>" in line:
            return " ".join(self.words(line))
        return self.normalize(line).strip()

    def join(self, words: Iterable[str]) -> str:
        """Words as a line of text."""
        return ("" if self.kind == "char" else " ").join(words)

    def _split(self, text: str) -> list[str]:
        text = self.normalize(text)
        if self.kind == "whitespace":
            return text.split()
        if self.kind == "char":
            return _CHARACTER.findall(" ".join(text.split()))
        return _word_pattern(self.kind).findall(text)

    def _listed_sentences(self, tokens: Iterable[str]) -> list[list[str]]:
        if isinstance(tokens, Mapping | Set) or not is_collection(tokens):
            raise TypeError(f"a sentence must be a string or a list of strings; got {tokens!r:.80}")
        sentences: list[list[str]] = [[]]
        for token in tokens:
            if not isinstance(token, str):
                raise TypeError(
                    "a sentence must be a string or a list of strings; "
                    f"got a {type(tokens).__name__} that holds {token!r:.80}"
                )
            if token == END:
                sentences.append([])
            elif token != START and (word := self.normalize(token)):
                sentences[-1].append(word)
        return sentences


def is_collection(value: object) -> bool:
    """Whether `value` has items to go through. A string or a NumPy scalar array only seems to."""
    is_single = isinstance(value, str | bytes | bytearray) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_single


def _join_sentences(sentences: Iterable[list[str]]) -> list[str]:
    words: list[str] = []
    for sentence in filter(None, sentences):
        words += sentence
        words.append(END)
    return words[:-1]


def _mark_sentence_end(match: re.Match[str]) -> str:
    stop, start = match.group(), match.start()
    goes_on = (match["next"] or "").islower()
    shortened = stop == "." and _ABBREVIATION.search(match.string, max(0, start - 4), start)
    return stop if goes_on or shortened else stop + END


@functools.cache
def _word_pattern(kind: str) -> re.Pattern[str]:
    # \w leaves out combining marks and joiners, without which Hindi or Persian words fall apart.
    marks = "".join(c for c in map(chr, range(0x300, 0x10000)) if unicodedata.category(c)[0] == "M")
    letters = rf"[\w{marks}\u200c\u200d]+"
    word = rf"{UNKNOWN}|{letters}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){letters})*"
    return re.compile(word if kind == "words" else rf"{word}|\S")
