"""Seeded lines of nonsense in every script, dense with the characters that text rules trip on."""

from __future__ import annotations

import functools
import random
import unicodedata

_AWKWARD = [
    *"""....,,:;!?…'’-"“”‘«»()[]—–_。！？।؟۔።։」）·""",
    *"ΣΣσİIiıßǅ0123٣५",
    *"\u0301\u0307\u0323\u0338\u0345\u093c\u1100\u1161\u11a8\u212b\U0001d165\U0001f3fd\U0001f1eb👩",
    *"\u00ad\u200b\u200c\u200d\u200e\u2060\ufe0f\ufeff",
    *"\t\n\x1c\x1f\x85\u00a0\u2028\u3000",
    *("<s>", "</s>", "</S>", "<unk>", "<UNK>", "Mr", "Prof", "vs", "No", "J", ". A", ". a", "3.5"),
]


@functools.cache
def _scripts() -> list[list[str]]:
    """The characters of the first two planes, grouped by the first word of their names."""
    groups: dict[str, list[str]] = {}
    for character in map(chr, range(0x20000)):
        if name := unicodedata.name(character, ""):
            groups.setdefault(name.split()[0], []).append(character)
    return [group for group in groups.values() if len(group) >= 20]


def random_lines(n_lines: int, *, seed: int, surrogates: bool = False) -> list[str]:
    rng = random.Random(seed)
    awkward = [*_AWKWARD, "\ud800", "\udfff"] if surrogates else _AWKWARD

    def line() -> str:
        script = rng.choice(_scripts())
        pieces = []
        for _ in range(rng.randrange(30)):
            letters = rng.choice([script, script, awkward, awkward, "abcABCéЖж"])
            pieces += [*rng.choices(letters, k=rng.randint(1, 3)), rng.choice(["", " "])]
        return "".join(pieces)

    return [line() for _ in range(n_lines)]
