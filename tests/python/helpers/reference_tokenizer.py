"""Text rules 1 in plain Python, as the first models were trained with them. They never change."""

import functools
import re
import unicodedata
from dataclasses import dataclass

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
KINDS = ("whitespace", "punctuation", "words", "char")

_CHARACTER = re.compile(f"{UNKNOWN}|.")
_SENTENCE_END = re.compile(
    r"""(?<![.!?…])[.!?…]+["'”’»)\]]*(?=\s+["'“‘«(\[—–-]*\s*(?P<next>\w))|[。！？।]+[”’」』）]*"""
)
_ABBREVIATION = re.compile(r"\b(?:[^\W\d]|Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs|Fig|No)$")


@dataclass(frozen=True)
class ReferenceTokenizer:
    kind: str
    lowercase: bool
    split_sentences: bool

    def normalize(self, text):
        text = text.replace("\ufeff", "")
        return unicodedata.normalize("NFC", text.lower() if self.lowercase else text)

    def words(self, sentence):
        if not isinstance(sentence, str):
            return _join_sentences(self._listed_sentences(sentence))
        if self.split_sentences:
            sentence = _SENTENCE_END.sub(_mark_sentence_end, sentence)
        return _join_sentences(map(self._split, sentence.replace(START, " ").split(END)))

    def _split(self, text):
        text = self.normalize(text)
        if self.kind == "whitespace":
            return text.split()
        if self.kind == "char":
            return _CHARACTER.findall(" ".join(text.split()))
        return _word_pattern(self.kind).findall(text)

    def _listed_sentences(self, tokens):
        sentences = [[]]
        for token in tokens:
            if token == END:
                sentences.append([])
            elif token != START and (word := self.normalize(token)):
                sentences[-1].append(word)
        return sentences


def _join_sentences(sentences):
    words = []
    for sentence in filter(None, sentences):
        words += sentence
        words.append(END)
    return words[:-1]


def _mark_sentence_end(match):
    stop, start = match.group(), match.start()
    goes_on = (match["next"] or "").islower()
    shortened = stop == "." and _ABBREVIATION.search(match.string, max(0, start - 4), start)
    return stop if goes_on or shortened else stop + END


@functools.cache
def _word_pattern(kind):
    # \w leaves out combining marks and joiners, without which Hindi or Persian words fall apart.
    marks = "".join(c for c in map(chr, range(0x300, 0x10000)) if unicodedata.category(c)[0] == "M")
    letters = rf"[\w{marks}\u200c\u200d]+"
    word = rf"{UNKNOWN}|{letters}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){letters})*"
    return re.compile(word if kind == "words" else rf"{word}|\S")
