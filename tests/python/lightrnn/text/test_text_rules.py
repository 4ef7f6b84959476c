"""The runtime's tokenizers: rules 1 against their first statement in Python, and rules 2 by example."""

import itertools
import random
import sys
import unicodedata

import pytest
from reference_tokenizer import KINDS, ReferenceTokenizer

from lightkern._native import core
from lightkern.lightrnn._text.spellings import Spellings
from world_text import random_lines

SETTINGS = list(itertools.product(KINDS, [False, True], [False, True]))
needs_pinned_unicode = pytest.mark.skipif(
    unicodedata.unidata_version != "14.0.0", reason="the reference takes its Unicode from this Python"
)


def tokenizer(kind="punctuation", lowercase=False, split_sentences=False, *, rules=2, blank_lines=False):
    return core.text.Tokenizer(kind, lowercase, split_sentences, blank_lines, rules)


@needs_pinned_unicode
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_rules_1_are_those_of_the_reference(settings):
    native, reference = tokenizer(*settings, rules=1), ReferenceTokenizer(*settings)
    for line in random_lines(400, seed=SETTINGS.index(settings), surrogates=True):
        assert native.words(line) == reference.words(line), ascii(line)
        assert native.listed_words(line.split(" ")) == reference.words(line.split(" ")), ascii(line)


@needs_pinned_unicode
def test_rules_1_treat_every_character_as_the_reference_does():
    settings = ("punctuation", True, True)
    native, reference = tokenizer(*settings, rules=1), ReferenceTokenizer(*settings)
    assigned = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c) not in ("Cn", "Co")]
    # The ideographs and syllables are all alike.
    distinct = [c for c in assigned if unicodedata.east_asian_width(c) != "W" or ord(c) % 13 == 0]
    line = " ".join(f"{c}Σ{c} {c}.{c}. {c}{unicodedata.normalize('NFD', c)}\u0323" for c in distinct)
    assert native.words(line) == reference.words(line)


@pytest.mark.parametrize("text", ["J\n. Next", "Mrs\n. Next", "Prof\n. Next", "xProf. Next", "1. Next"])
def test_rules_1_keep_their_odd_abbreviations(text):
    expected = ReferenceTokenizer("whitespace", False, True).words(text)
    assert tokenizer("whitespace", False, True, rules=1).words(text) == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "hidden", "\u00ad\u2060\u200e\u200f\u061c\u202a\u2066\ufe0f\u034f\ufeff\u200c\u200d", ids=ascii
)
def test_an_invisible_character_changes_no_word(kind, hidden):
    words = tokenizer(kind, split_sentences=True).words
    assert words(f"{hidden}Regie{hidden}rung.{hidden} Ja {hidden} so") == words("Regierung. Ja so")
    assert tokenizer(kind).listed_words([f"regie{hidden}rung", hidden]) == ["regierung"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("می\u200cخواهم\u200c بروم", "می\u200cخواهم|بروم"),
        ("ශ්\u200dරී", "ශ්\u200dරී"),
        ("ภาษา\u200bไทย", "ภาษา|ไทย"),
        ("𑄌𑄋𑄴𑄟𑄳𑄦 𞤀𞥄𞤣", "𑄌𑄋𑄴𑄟𑄳𑄦|𞤀𞥄𞤣"),
        ("col·lecció well\u2011made צה״ל ג׳ינס ինչպե՞ս", "col·lecció|well\u2011made|צה״ל|ג׳ינס|ինչպե՞ս"),
        ("٣٫١٤ ١٬٠٠٠ 1，2", "٣٫١٤|١٬٠٠٠|1|，|2"),
        ("ok👍🏽👩\u200d👩\u200d👧🇫🇷🇩🇪❤\ufe0f", "ok|👍🏽|👩\u200d👩\u200d👧|🇫🇷|🇩🇪|❤"),
    ],
)
def test_words_and_symbols_stay_whole(text, words):
    assert tokenizer().words(text) == words.split("|")


@pytest.mark.parametrize("spelling", ["İyi", "I\u0307yi", "İYİ", "i\u0307yi", "iyi"])
def test_a_dotted_capital_i_lowers_to_a_plain_i(spelling):
    assert tokenizer(lowercase=True).words(spelling) == ["iyi"]


def test_lowering_keeps_other_dots_and_the_final_sigma():
    assert tokenizer(lowercase=True).normalize("ŻE q\u0307 ΟΔΟΣ Maße") == "że q\u0307 οδος maße"


@pytest.mark.parametrize(
    "sentences",
    [
        "كيف حالك؟| أنا بخير.",
        "یہ کتاب ہے۔| وہ قلم ہے۔",
        "ሰላም ነው።|ደህና ነኝ፧| አዎ",
        "բարև։| ինչպես ես։",
        "राम आया॥| यह किताब.| वह",
        "ကောင်းပါတယ်။| ខ្ញុំទៅ។| ᐊᐃ᙮| ᠰᠠᠢᠨ᠃| ｱ｡|ｲ",
        "გამარჯობა.| როგორ ხარ?",
        "Τι κάνεις;| Καλά; ναι",
        "Hola.| ¿Qué tal?| ¡Bien!",
        "Er ging.| „Warum?“| Sie schwieg.| »Nun?« fragte er.",
        "« Bonjour. »| Il part‼| Oui",
        "「你好。」|再见!|我走了．|３．５元",
        "네.| 좋아요.",
        'قال "نعم؟"| ثم د. أحمد',
        'Dr. Lee met J. Smith.| "Why?" she asked at 3.50 e.g. here.| No!',
    ],
)
def test_sentences_end_in_every_script(sentences):
    words = tokenizer("whitespace", split_sentences=True).words(sentences.replace("|", ""))
    assert " ".join(words).split(" </s> ") == [sentence.strip() for sentence in sentences.split("|")]


@pytest.mark.parametrize("kind", KINDS)
def test_both_rules_find_the_same_words_in_ascii(kind):
    rng = random.Random(0)
    pieces = [*map(chr, range(128)), *"aB1'-., " * 10, "<unk>", "<s>", "</s>"]
    for _ in range(300):
        line = "".join(rng.choices(pieces, k=40))
        assert tokenizer(kind, True).words(line) == tokenizer(kind, True, rules=1).words(line)


@needs_pinned_unicode
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_rules_2_read_composed_and_decomposed_text_alike(settings):
    words = tokenizer(*settings).words
    for line in random_lines(150, seed=1):
        assert words(unicodedata.normalize("NFD", line)) == words(line), ascii(line)


@pytest.mark.parametrize("lowercase", [False, True])
def test_a_word_is_already_in_its_normal_spelling(lowercase):
    native = tokenizer("whitespace", lowercase)
    for line in random_lines(1000, seed=2):
        for word in native.words(line):
            assert native.normalize(word) == word, ascii(line)


@pytest.mark.parametrize(
    ("kind", "line", "unfinished"),
    [
        ("whitespace", "a (b,", "(b,"),
        ("whitespace", "a b\u00a0", ""),
        ("punctuation", "он (ска", "ска"),
        ("punctuation", "it isn'", "isn'"),
        ("punctuation", "at 3.5", "3.5"),
        ("punctuation", "the end.", ""),
        ("punctuation", "so--", ""),
        ("words", "❤\ufe0fregie\u00adr", "regie\u00adr"),
        ("char", "ab", ""),
    ],
)
def test_the_word_being_typed(kind, line, unfinished):
    assert tokenizer(kind).unfinished_word(line) == unfinished


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize(("rules", "blank_lines"), [(1, False), (2, True)])
def test_a_corpus_is_numbered_as_its_lines_are_split(settings, rules, blank_lines):
    native = tokenizer(*settings, rules=rules, blank_lines=blank_lines)
    lines = [line.replace("\n", " ") for line in random_lines(200, seed=3)]
    lines += ["", " ", "a a\0 a\0\0", "a </\u00ads> b", " ".join("x" * length for length in range(40))]
    lines *= 2  # the second time, chunks come from the cache
    numbering = core.text.CorpusNumbering(native)
    numbers = numbering.read("".join(f"{line}\n" for line in lines))
    split = [native.words(line) for line in lines]
    expected = [word for words in split if words or blank_lines for word in (*words, "</s>")]
    spellings = Spellings(numbering.spellings()).strings()
    assert spellings == list(dict.fromkeys(["</s>", "<unk>", *expected]))
    assert [spellings[number] for number in numbers] == expected


def test_a_line_may_come_in_pieces_or_as_tokens():
    numbering = core.text.CorpusNumbering(tokenizer())
    numbering.add(["b"])
    assert [numbering.read(piece).tolist() for piece in ("a b", " ", "\n\n")] == [[3, 2], [], [0]]
    assert numbering.read_listed(["a b", "a"]).tolist() == [4, 3, 0]
    assert Spellings(numbering.spellings()).strings()[3:] == ["a", "a b"]
