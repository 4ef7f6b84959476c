import bz2
import gzip
import lzma
import os
import threading

import pytest

from lightkern import _text

TEXT = "café au lait\nдва слова\n\nend\n"


def read(path, **options):
    return "".join(_text.read_blocks(path, **options))


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_form_of_a_file_gives_the_same_text(tmp_path, compress, encoding, line_end):
    path = tmp_path / "text"
    path.write_bytes(compress(TEXT.replace("\n", line_end).encode(encoding)))
    assert read(path) == TEXT
    assert _text.decode_table(_text.read_bytes(path, 1, ""), path) == (TEXT, encoding)


@pytest.mark.parametrize("block_bytes", [1, 2, 3, 5])
def test_blocks_may_split_characters_and_line_ends(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(_text, "_BLOCK_BYTES", block_bytes)
    path = tmp_path / "text"
    path.write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig") + b"last")
    batches = _text.read_line_batches(path, encoding="utf-8")
    assert [line for batch in batches for line in batch] == [*TEXT.splitlines(), "last"]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("n_good_lines", [2, 70_000])
def test_an_invalid_byte_names_its_file_line_and_remedy(tmp_path, line_end, n_good_lines):
    path = tmp_path / "latin.txt"
    path.write_bytes((b"good words" + line_end) * n_good_lines + b"caf\xe9 noir")
    with pytest.raises(ValueError, match=rf"latin.txt, line {n_good_lines + 1}: .*encoding=.*replace"):
        read(path)
    assert read(path, encoding="latin-1").endswith("café noir")
    assert read(path, errors="replace").endswith("caf\ufffd noir")


def test_only_a_table_may_be_cp1252():
    assert _text.decode_table("prix\n5 € à Noël\n".encode("cp1252"), "t") == ("prix\n5 € à Noël\n", "cp1252")


@pytest.mark.parametrize("data", [TEXT.encode("utf-16-le"), b"a b\n" * 100_000 + b"\0\0", bytes(range(256))])
def test_what_is_not_text_is_refused(tmp_path, data):
    (tmp_path / "text").write_bytes(data)
    with pytest.raises(ValueError, match="encoding="):
        read(tmp_path / "text")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_truncated_archive_is_an_error(tmp_path, compress):
    (tmp_path / "cut").write_bytes(compress(TEXT.encode() * 100)[:-12])
    with pytest.raises(ValueError, match="cut is damaged"):
        read(tmp_path / "cut")


@pytest.mark.parametrize("options", [{"encoding": "klingon"}, {"encoding": "hex"}, {"errors": "guess"}])
def test_unknown_codecs_are_value_errors(tmp_path, options):
    (tmp_path / "text").write_text("a")
    with pytest.raises(ValueError, match=next(iter(options.values()))):
        read(tmp_path / "text", **options)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_read_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[gzip.compress(TEXT.encode())])
    writer.start()
    assert read(tmp_path / "pipe") == TEXT
    writer.join()


@pytest.mark.parametrize("name", ["table.csv.gz", "table.bz2", "table.xz", "table.zst"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress])
def test_the_content_tells_the_compression_and_the_name_does_not(tmp_path, name, compress):
    (tmp_path / name).write_bytes(compress(TEXT.encode()))
    assert read(tmp_path / name) == TEXT


@pytest.mark.parametrize("text", ["\x1b[31mred\x1b[0m café\n", "a\x01b\n", "b\bbold\a\n", "a\x1ab\n"])
def test_control_characters_do_not_make_a_file_binary(tmp_path, text):
    (tmp_path / "text").write_bytes(text.encode())
    assert read(tmp_path / "text") == text


@pytest.mark.parametrize("block_bytes", [1, 100])
def test_only_a_closing_ctrl_z_is_dropped(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(_text, "_BLOCK_BYTES", block_bytes)
    (tmp_path / "text").write_bytes(b"a\x1ab\r\n\x1a")
    assert read(tmp_path / "text") == "a\x1ab\n"


def test_a_closed_standard_input_is_named(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(ValueError, match="standard input is closed"):
        read("-")
