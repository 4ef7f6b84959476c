import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightkern.lightrnn._text.tokenizers import KINDS, Tokenizer


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        ("whitespace", " a\tb\u00a0 c, ", "a|b|c,"),
        ("whitespace", "<s> a b </s>", "a|b"),
        ("whitespace", "<s> a </s> <s> </s> b </s>", "a|</s>|b"),
        ("punctuation", 'It\'s "well-made", at 3.50!', 'It\'s|"|well-made|"|,|at|3.50|!'),
        ("punctuation", "a <unk>, b", "a|<unk>|,|b"),
        ("words", "Wait... what?! (1,000)", "Wait|what|1,000"),
        ("words", "हिन्दी भाषा।", "हिन्दी|भाषा"),
        ("char", " 你好  a<unk>\n", "你|好| |a|<unk>"),
        ("char", "<s> a b </s>", "a| |b"),
    ],
)
def test_words_of_a_line(kind, text, words):
    assert Tokenizer(kind).words(text) == words.split("|")


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (
            'Dr. Lee met J. Smith. "Why?" she asked. No!',
            ["Dr. Lee met J. Smith.", '"Why?" she asked.', "No!"],
        ),
        ("It costs 3.50 e.g. here. Он ушёл… Да.", ["It costs 3.50 e.g. here.", "Он ушёл…", "Да."]),
        ("你好。再见！", ["你好。", "再见！"]),
    ],
)
def test_paragraphs_split_into_sentences(text, sentences):
    assert " ".join(Tokenizer(split_sentences=True).words(text)).split(" </s> ") == sentences


def test_sentences_are_found_before_the_case_is_folded():
    tokenizer = Tokenizer("words", lowercase=True, split_sentences=True)
    assert tokenizer.words("One. Two.") == ["one", "</s>", "two"]


def test_a_token_list_is_normalised_but_never_split():
    tokens = ["<s>", "New York", "Cafe\u0301", "", "</s>"]
    assert Tokenizer(lowercase=True).words(tokens) == ["new york", "café"]


@pytest.mark.parametrize("sentence", [None, 3.5, b"a b", [1, 2], [["a"]]])
def test_what_is_not_a_sentence_is_refused(sentence):
    with pytest.raises(TypeError, match="string or a list of strings"):
        Tokenizer().words(sentence)


@given(st.text("aeé\u0301ü한 .,'\t"), st.sampled_from(KINDS), st.booleans())
def test_composed_and_decomposed_text_give_the_same_words(text, kind, lowercase):
    words = Tokenizer(kind, lowercase).words
    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))
