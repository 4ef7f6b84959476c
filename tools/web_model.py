"""Trains the small model that the web page starts with, on Python's own language reference."""

import re
import sys
from pydoc_data.topics import topics

import lightkern as lk


def prose() -> list[str]:
    """Each distinct paragraph that is neither code nor a table, as one line."""
    paragraphs = (paragraph for topic in topics.values() for paragraph in topic.split("\n\n"))
    lines = (" ".join(re.sub(r'["*]', "", paragraph).split()) for paragraph in paragraphs)
    return list(dict.fromkeys(line for line in lines if re.fullmatch(r"[A-Z][^|=>{}]{40,}[.:]", line)))


if __name__ == "__main__":
    model = lk.LightRNN(96, tokenizer="punctuation", lowercase=True, split_sentences=True, epochs=20)
    model.fit(prose()).save(sys.argv[1], quantize="int8", compact=True)
