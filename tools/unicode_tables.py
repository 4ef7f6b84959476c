"""Writes the tokenizer's Unicode tables, cpp/lightrnn/runtime/text/unicode_tables.inc.

A saved model's scores depend on these tables, so they stay at Unicode 14.0, which the first models were
trained with. Python 3.11 and Perl 5.36 both carry that version; Perl supplies the properties that
`unicodedata` lacks.
"""

from __future__ import annotations

import itertools
import subprocess
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path

VERSION = "14.0.0"
TARGET = Path(__file__).parents[1] / "cpp/lightrnn/runtime/text/unicode_tables.inc"
CODES = range(sys.maxunicode + 1)
ASCII = set(range(128))
JOIN_CONTROLS = {0x200C, 0x200D}
GENERAL_PUNCTUATION = set(range(0x2000, 0x2070))
KHMER_STOPS = {0x17D4, 0x17D5}  # missing from Sentence_Terminal in this version


def perl(expression: str) -> str:
    command = ["perl", "-MUnicode::UCD=prop_invlist", "-e", f"print join ' ', {expression}"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def having(*properties: str) -> set[int]:
    """The code points with any of these Unicode properties."""
    codes: set[int] = set()
    for name in properties:
        edges = [*map(int, perl(f"prop_invlist('{name}')").split()), len(CODES)]
        if len(edges) == 1:
            sys.exit(f"Perl knows no property {name}")
        for first, stop in zip(edges[::2], edges[1::2], strict=False):
            codes.update(range(first, stop))
    return codes


def where(test: Callable[[str], bool]) -> set[int]:
    return {code for code in CODES if test(chr(code))}


def codes_of(characters: str) -> set[int]:
    return set(map(ord, characters))


def property_sets() -> dict[str, set[int]]:
    """The members of each `Property` in unicode.hpp."""
    alphanumeric = where(str.isalnum) | codes_of("_")
    full_stops = having("Sentence_Break=ATerm")
    stops = having("Sentence_Terminal") | KHMER_STOPS | codes_of("…")
    wide = having("East_Asian_Width=W", "East_Asian_Width=F", "East_Asian_Width=H")
    hyphens = having("Hyphen") & having("gc=Pd")
    inside_words = having("Word_Break=MidLetter", "Word_Break=MidNumLet") - full_stops | hyphens
    inside_numbers = having("Word_Break=MidNum") | full_stops
    # Wide punctuation takes the place of a space, so it parts words.
    return {
        "kSpace": where(str.isspace),
        "kAlphanumeric": alphanumeric,
        "kDigit": where(str.isdecimal),
        "kMark": having("gc=M"),
        "kLowercase": where(str.islower),
        "kCased": having("Cased"),
        "kCaseIgnorable": having("Case_Ignorable"),
        "kMayChangeInNfc": having("NFC_QC=N", "NFC_QC=M"),
        "kInvisible": having("Default_Ignorable_Code_Point") - JOIN_CONTROLS,
        "kLetter": alphanumeric | having("gc=Pc", "Word_Break=ALetter", "Word_Break=Numeric"),
        "kExtender": having("gc=M", "Emoji_Modifier") | JOIN_CONTROLS,
        "kInsideWords": inside_words - wide - ASCII | codes_of("'-"),
        "kInsideNumbers": inside_numbers - wide - ASCII | codes_of(".,:"),
        "kPictograph": having("Extended_Pictographic"),
        "kFlagHalf": having("Regional_Indicator"),
        "kStop": stops,
        "kAmbiguousStop": stops & (ASCII | GENERAL_PUNCTUATION) | full_stops,
        "kOpening": having("gc=Ps", "gc=Pd") | codes_of("¿¡"),
        "kClosing": having("gc=Pe", "gc=Pf"),
        "kQuote": having("Quotation_Mark"),
        "kContinuesSentence": having("Sentence_Break=Lower"),
        "kWide": wide,
    }


def character_runs() -> tuple[list[str], list[str], list[int]]:
    """The distinct `Character` records; and the start and record of each run of like code points."""
    properties: list[tuple[str, ...]] = [()] * len(CODES)
    for name, codes in property_sets().items():
        for code in codes:
            properties[code] += (name,)

    def record(code: int) -> str:
        # Only İ has a longer lower case, and lower_case() adds its dot.
        to_lower = ord(chr(code).lower()[0]) - code
        return f"{{{' | '.join(properties[code]) or 0}, {to_lower}, {unicodedata.combining(chr(code))}}}"

    numbers: dict[str, int] = {}
    starts, records = [], []
    for text, run in itertools.groupby(CODES, record):
        starts.append(f"0x{next(run):X}")
        records.append(numbers.setdefault(text, len(numbers)))
    return list(numbers), starts, records


def decompositions() -> list[tuple[int, int, int]]:
    """Each canonical decomposition but Hangul's, as (whole, first, second or 0)."""
    rows = []
    for code in CODES:
        parts = unicodedata.decomposition(chr(code))
        if parts and not parts.startswith("<"):
            first, second, *_ = (int(part, 16) for part in f"{parts} 0".split())
            rows.append((code, first, second))
    return rows


def array(declaration: str, items: Iterable[object]) -> str:
    unbroken = " ".join(f"{item},".replace(" ", "\0") for item in items)
    body = textwrap.fill(unbroken, 110, initial_indent="  ", subsequent_indent="  ", break_long_words=False)
    return f"constexpr {declaration}[] = {{\n{body}\n}};\n".replace("\0", " ")


def tables() -> str:
    characters, starts, records = character_runs()
    rows = decompositions()
    composing = [i for i, row in enumerate(rows) if unicodedata.is_normalized("NFC", chr(row[0]))]
    return "\n".join(
        [
            f"// Unicode {VERSION}, written by tools/unicode_tables.py. Terms: licenses/Unicode.txt.\n",
            array("Character kCharacters", characters),
            array("char32_t kRunStarts", starts),
            array("std::uint16_t kRunCharacters", records),
            array(
                "Decomposition kDecompositions", ("{{0x{:X}, 0x{:X}, 0x{:X}}}".format(*row) for row in rows)
            ),
            array("std::uint16_t kCompositions", sorted(composing, key=lambda i: rows[i][1:])),
        ]
    )


if __name__ == "__main__":
    if {unicodedata.unidata_version, perl("Unicode::UCD::UnicodeVersion()")} != {VERSION}:
        sys.exit(f"this needs a Python and a Perl with Unicode {VERSION}, such as 3.11 and 5.36")
    TARGET.write_text(tables())
