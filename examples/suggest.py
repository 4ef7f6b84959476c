"""Suggest the next word as a keyboard does, with a model of Python's own reference."""

import random
import re
from collections.abc import Callable
from pydoc_data.topics import topics

import lightkern as lk

N_SUGGESTIONS = 3
Suggest = Callable[[list[str], str], list[str]]


def keystrokes_saved(sentences: list[list[str]], suggest: Suggest) -> float:
    """The share of keys spared by someone who taps a word as soon as it is offered."""
    pressed = in_full = 0
    for words in sentences:
        for position, word in enumerate(words):
            offered = (n for n in range(len(word)) if word in suggest(words[:position], word[:n]))
            pressed += next(offered, len(word)) + 1
            in_full += len(word) + 1
    return 1 - pressed / in_full


def main() -> None:
    paragraphs = sorted({" ".join(text.split()) for topic in topics.values() for text in topic.split("\n\n")})
    random.Random(0).shuffle(paragraphs)
    model = lk.LightRNN(64, epochs=10, tokenizer="words", lowercase=True, split_sentences=True)
    model.fit(paragraphs[100:])

    def by_model(before: list[str], letters: str) -> list[str]:
        return [word for word, _ in model.predict_next(before, N_SUGGESTIONS, starts_with=letters)]

    def by_frequency(_: list[str], letters: str) -> list[str]:
        return [word for word in model.vocabulary_[2:] if word.startswith(letters)][:N_SUGGESTIONS]

    for typed in ("if an exception is ", "the return v", "this method should ", "a class d"):
        before, _, letters = typed.rpartition(" ")
        print(f"{typed + '|':22}", *by_model(before.split(), letters))

    held_out = [re.findall("[a-z]+", paragraph.split(". ")[0].lower()) for paragraph in paragraphs[:100]]
    print(f"keystrokes saved by the model      {keystrokes_saved(held_out, by_model):.1%}")
    print(f"keystrokes saved by word frequency {keystrokes_saved(held_out, by_frequency):.1%}")


if __name__ == "__main__":
    main()
