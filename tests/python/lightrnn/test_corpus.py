import collections
import gzip
import hashlib
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightkern.lightrnn._text import sources
from lightkern.lightrnn._text.corpus import read_corpus, read_training_corpus
from lightkern.lightrnn._text.numbered_text import NumberedText
from lightkern.lightrnn._text.renumbering import choose_vocabulary, given_words
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.tokenizers import KINDS, Tokenizer
from lightkern.lightrnn._text.word_counts import WordCounts

PLAIN = Reader(Tokenizer())


def read(corpus, reader=PLAIN, **options):
    vocabulary, stream = read_training_corpus(corpus, reader, **options)
    return " ".join(vocabulary.words[i] for i in stream.ids)


@given(st.lists(st.lists(st.sampled_from(["a", "b", "c", "ä", "<unk>"]), min_size=1), min_size=1))
def test_ids_and_counts_match_plain_python(sentences):
    vocabulary, stream = read_training_corpus(sentences, PLAIN)
    words = [word for sentence in sentences for word in (*sentence, "</s>")]
    assert [vocabulary.words[i] for i in stream.ids] == words
    assert stream.counts.tolist() == [collections.Counter(words)[word] for word in vocabulary.words]
    assert np.all(np.diff(stream.counts[2:]) <= 0)
    assert vocabulary.words.count("<unk>") == 1
    assert stream.n_unknown == words.count("<unk>")


@pytest.mark.filterwarnings("ignore:this text has few spaces")
def test_native_splitting_knows_exactly_pythons_whitespace():
    characters = [
        chr(code) for code in [*range(1, 0x3100), 0xFFFF, 0x1F600, 0x12000] if chr(code) not in "\r\n"
    ]
    line = "x".join(characters)
    vocabulary, stream = read_training_corpus([line, ["a b"], "c"], PLAIN)
    expected = [*Tokenizer().words(line), "</s>", "a b", "</s>", "c", "</s>"]
    assert [vocabulary.words[i] for i in stream.ids] == expected


def test_every_kind_of_corpus_gives_the_same_stream(tmp_path):
    first, second, both = tmp_path / "1.txt", tmp_path / "2.gz", tmp_path / "both.txt"
    first.write_text("a b")
    second.write_bytes(gzip.compress(b"b c a\n"))
    both.write_text("a b\n\n  \nb c a\n")
    lines = ["a b", "b c a"]
    with both.open() as file:
        corpora = [both, str(both), [first, second], file, iter(lines), np.array(lines), ["a b\r\nb c a"]]
        corpora += [[line.split() for line in lines], ["<s> a b </s>", "<s> b c a </s>\n"]]
        assert {read(corpus) for corpus in corpora} == {"a b </s> b c a </s>"}


def test_blank_lines_count_only_when_asked(tmp_path):
    (tmp_path / "text").write_text(" \na\n\nb\n")
    reader = Reader(Tokenizer(keep_blank_lines=True))
    for corpus in (tmp_path / "text", ["", "a", "\n", "b"], [[], ["a"], [], ["b"]]):
        assert read(corpus) == "a </s> b </s>"
        assert read(corpus, reader) == "</s> a </s> </s> b </s>"


@pytest.mark.parametrize("kind", KINDS)
def test_cutting_a_long_line_changes_no_word(monkeypatch, kind):
    line = "Some words here. Another <unk> cafe\u0301 stands there </s> and ends, well. " * 40
    tokenizer = Tokenizer(kind, split_sentences=True)
    for size in range(40, 60):
        monkeypatch.setattr(sources, "_PIECE_CHARACTERS", size)
        assert read([line], Reader(tokenizer)) == " ".join([*tokenizer.words(line), "</s>"])


@pytest.mark.parametrize(("kind", "unit", "n_tokens"), [("whitespace", "some words ", 2), ("char", "ab", 2)])
def test_memory_does_not_grow_with_a_line(tmp_path, monkeypatch, kind, unit, n_tokens):
    monkeypatch.setattr(sources, "_PIECE_CHARACTERS", 2_000)
    monkeypatch.setattr(sources, "_BLOCK_SIZE", 2_000)
    monkeypatch.setattr("lightkern._text._BLOCK_BYTES", 2_000)
    monkeypatch.setattr("lightkern.lightrnn._text.numbered_text._CHUNK_TOKENS", 2_000)
    (tmp_path / "line").write_text(unit * 200_000)
    reader = Reader(Tokenizer(kind), "utf-8")
    read_training_corpus(tmp_path / "line", reader)
    tracemalloc.start()
    _, stream = read_training_corpus(tmp_path / "line", reader)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(stream.ids) == 200_000 * n_tokens + 1
    assert peak < stream.ids.nbytes / 2


def test_vocabulary_limits():
    text = ["a a a b b c"]
    assert read(text, min_count=2) == "a a a b b <unk> </s>"
    assert read(text, max_vocabulary=3) == "a a a <unk> <unk> <unk> </s>"
    vocabulary, stream = read_training_corpus(text, PLAIN, words=["z", "<s>", "c", "a", "a", "</s>"])
    assert vocabulary.words == ("</s>", "<unk>", "a", "c", "z")
    assert stream.counts.tolist() == [1, 2, 3, 1, 0]


def test_the_automatic_min_count():
    common = ["a b"] * 6_000
    assert read([*common, "rare"]).endswith("<unk> </s>")
    assert read([*common, "<unk> rare"]).endswith("rare </s>")
    assert read(["a a rare"]).endswith("rare </s>")
    assert read([f"w{i}" for i in range(12_000)]).endswith("w11999 </s>")


def test_fingerprints_tell_corpora_apart():
    texts = (["a b"], ["a  b\n"], ["b a"], ["a b", "a"])
    prints = [read_training_corpus(text, PLAIN)[1].fingerprint for text in texts]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 3


def test_chinese_warns_unless_split_into_characters(recwarn):
    text = ["今天的天气非常好我们一起去公园散步吧。"] * 3
    assert read(text, Reader(Tokenizer("char"))).startswith("今 天 的")
    assert read(["今天 的 天气 非常 好"]).startswith("今天 的")
    assert not recwarn
    with pytest.warns(UserWarning, match='tokenizer="char"'):
        read(text)


def test_each_error_names_its_cause(tmp_path):
    (tmp_path / "a.txt").write_text("a b")
    (tmp_path / "empty.txt").write_text("")
    for corpus, options, error, message in [
        (tmp_path, {}, OSError, "is a folder"),
        (tmp_path / "absent", {}, FileNotFoundError, "absent"),
        ("the cat sat on the mat", {}, FileNotFoundError, "put sentences in a list"),
        ([str(tmp_path / "a.txt")] * 2, {}, ValueError, "pass Path objects"),
        ([tmp_path / "a.txt", str(tmp_path / "a.txt")], {}, ValueError, "pass Path objects"),
        (tmp_path / "empty.txt", {}, ValueError, r"training text \(.*empty.txt\) is empty"),
        ([], {}, ValueError, "is empty"),
        (["", " "], {}, ValueError, "is empty"),
        (["a a b"], {"min_count": 3}, ValueError, "min_count=3 leaves no word"),
        (["a\0b"], {}, ValueError, "NUL"),
        (["a \udce9"], {}, ValueError, "not a Unicode character"),
        (["a", None], {}, TypeError, "None"),
        (7, {}, TypeError, "a corpus must be"),
        (["a"], {"words": 5}, TypeError, "vocabulary must be"),
    ]:
        with pytest.raises(error, match=message):
            read(corpus, **options)
    vocabulary, _ = read_training_corpus(["a"], PLAIN)
    with pytest.raises(ValueError, match="validation text is empty"):
        read_corpus([""], PLAIN, vocabulary, "validation")


def test_published_token_counts(data_dir):
    _, stream = read_training_corpus(data_dir / "ptb" / "ptb.valid.txt", PLAIN)
    assert len(stream.ids) == 73_760
    reader = Reader(Tokenizer(keep_blank_lines=True))
    _, stream = read_training_corpus(data_dir / "wikitext-2" / "valid.txt.gz", reader)
    assert len(stream.ids) == 217_646


def test_a_fingerprint_covers_the_words_and_then_the_ids():
    """Stored checkpoints hold it."""
    _, stream = read_training_corpus(["b a a c", "c b a"], PLAIN, max_vocabulary=4)
    ids = np.array([3, 2, 2, 1, 0, 1, 3, 2, 0], np.int32)
    assert stream.fingerprint == hashlib.sha256(b"</s>\0<unk>\0a\0b" + ids.tobytes()).hexdigest()


def travelled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    "options", [{}, {"min_count": 3}, {"max_vocabulary": 9}, {"words": ["ä7", "z", "ä1"]}]
)
def test_pieces_that_are_read_apart_give_the_stream_of_the_whole(options):
    rng = np.random.default_rng(0)
    lines = [" ".join(f"Ä{word}" for word in rng.zipf(1.5, 6)) for _ in range(60)]
    reader = Reader(Tokenizer(lowercase=True))
    vocabulary, stream = read_training_corpus(lines, reader, **options)

    pieces = [[], lines[:7], [" "], lines[7:40], lines[40:]]
    texts = [travelled(NumberedText.read(piece, travelled(reader), "a piece")) for piece in pieces]
    numbers = [text.numbers.tolist() for text in texts]
    words = WordCounts.merged(text.words for text in texts)
    expected = collections.Counter(" ".join(lines).lower().split())
    assert words.spellings.strings() == ["</s>", "<unk>", *expected]
    assert words.counts.tolist() == [len(lines), 0, *expected.values()]

    if "words" in options:
        options = {"given": given_words(options["words"], reader)}
    chosen = choose_vocabulary(words, **options)
    assert chosen.vocabulary.words == vocabulary.words
    assert chosen.counts.tolist() == stream.counts.tolist()
    assert chosen.replaced.strings() == [word for word in expected if word not in vocabulary.words]
    ids = [text.ids(travelled(chosen.vocabulary)) for text in texts]
    assert np.concatenate(ids).tolist() == stream.ids.tolist()
    assert [text.numbers.tolist() for text in texts] == numbers


def test_unknown_words_keep_their_letters_whatever_they_hold():
    vocabulary, _ = read_training_corpus(["a"], PLAIN)
    stream = read_corpus([["x\0y", "a", "<unk>", "\udcff", "ÿ", "\udcff"]], PLAIN, vocabulary, "evaluation")
    assert stream.replaced.strings() == ["x\0y", "\udcff", "ÿ"]
    assert stream.replaced_order.tolist() == [0, -1, 1, 2, 1]
    assert (stream.n_replaced, stream.commonest_replaced) == (4, ("\udcff", "x\0y", "ÿ"))
