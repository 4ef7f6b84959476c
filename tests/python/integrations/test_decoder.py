"""ctc.build_decoder and ctc.load_decoder, in pyctcdecode's real beam search."""

import json
import math
import multiprocessing
from pathlib import Path

import numpy as np
import pytest

import lightkern as lk
from lightkern.integrations import ctc

pyctcdecode = pytest.importorskip("pyctcdecode")

TEXT = ["The cat sat on the mat", "The cat ate"] * 150
LABELS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ACEHKMNOST'"]  # laid out as wav2vec2's
SAID, MISHEARD = "THE|CAT|SAT|ON|THE|MAT", {4: "K", 8: "M", 19: "C"}
STORED = Path(__file__).with_name("decoder-1")


def train(text, **options):
    return lk.LightRNN(24, epochs=15, allocation="random", reallocations=0, n_threads=1, **options).fit(text)


@pytest.fixture(scope="module")
def model():
    return train(TEXT)


def frames(said=SAID, misheard=MISHEARD, labels=LABELS):
    """Log probabilities in which each label in `misheard` sounds a little more like another."""
    rows = []
    for position, label in enumerate(said):
        sounds = {label: 0.4, misheard[position]: 0.6} if position in misheard else {label: 1.0}
        rows += [[sounds.get(each, 1e-9) for each in labels], [1.0] + [1e-9] * (len(labels) - 1)]
    return np.log(rows)


def models_share(decoder, logits):
    """What the language model added to the best hypothesis."""
    *_, acoustic, combined = decoder.decode_beams(logits)[0]
    return combined - acoustic


@pytest.mark.parametrize(
    ("case", "options"),
    [
        (str, {}),
        (str.lower, {}),
        (str.upper, {}),
        (str, {"lowercase": True}),
        (str.lower, {"tokenizer": "char"}),
    ],
    ids=["cased", "lower", "upper", "lowering", "char"],
)
def test_errors_are_corrected_whatever_the_case_of_the_model_and_the_labels(case, options):
    model = train([case(line) for line in TEXT], **options)
    assert ctc.build_decoder(LABELS, model, alpha=0, beta=0).decode(frames()) == "THE KAT MAT ON THE CAT"
    assert ctc.build_decoder(LABELS, model).decode(frames()) == "THE CAT SAT ON THE MAT"
    lower = {label.lower(): number for number, label in reversed(list(enumerate(LABELS)))}
    assert ctc.build_decoder(lower, model).decode(frames()) == "the cat sat on the mat"


@pytest.mark.parametrize("blank", ["", "_", "-", "<blank>", "<blk>"])
def test_each_toolkits_blank_is_known(model, blank):
    labels = [blank, *LABELS[4:]]
    assert ctc.build_decoder(labels, model).decode(frames(labels=labels)) == "THE CAT SAT ON THE MAT"


def test_labels_may_be_pieces_of_words(model):
    labels = ["<pad>", "<unk>", "▁THE", "▁C", "▁K", "▁S", "AT", "▁ON", "▁M"]
    assert (
        ctc.build_decoder(labels, model).decode(frames(["▁THE", "▁C", "AT"], {1: "▁K"}, labels)) == "THE CAT"
    )


@pytest.mark.parametrize("boundary", [False, True])
def test_a_finished_hypothesis_has_the_models_score_and_nothing_foreseen(model, boundary):
    decoder = ctc.build_decoder(LABELS, model, alpha=0.7, beta=2, score_boundary=boundary)
    expected = 0.7 * math.log(10) * model.score("cat sat on", boundary, boundary) + 6
    for said in ("CAT|SAT|ON", "CAT|SAT|ON|"):
        assert models_share(decoder, frames(said, {})) == pytest.approx(expected, abs=1e-3)


def test_the_cases_of_a_word_add_up_unless_the_labels_tell_them_apart():
    model = train(["Cat", "cat"] * 100)
    both = math.log(10 ** model.score("Cat") + 10 ** model.score("cat"))
    assert models_share(
        ctc.build_decoder(LABELS, model, alpha=1, beta=0), frames("CAT", {})
    ) == pytest.approx(both, abs=0.05)
    labels = ["", " ", *"Ccat"]
    share = models_share(ctc.build_decoder(labels, model, alpha=1, beta=0), frames("Cat", {}, labels))
    assert share == pytest.approx(math.log(10) * model.score("Cat"), abs=1e-3)


@pytest.mark.parametrize(
    ("word", "said"), [("ılık", "ILIK"), ("iyi", "İYİ"), ("straße", "STRASSE"), ("l’été", "L'ÉTÉ")]
)
def test_case_is_matched_in_other_languages(word, said):
    model, labels = lk.LightRNN(8, epochs=1, allocation="random").fit([word]), ["", " ", *sorted(set(said))]
    share = models_share(ctc.build_decoder(labels, model, alpha=1, beta=0), frames(said, {}, labels))
    assert share == pytest.approx(math.log(10) * model.score(word), abs=1e-3)


def test_an_unknown_word_pays_for_its_letters_and_the_offset(model):
    decoder = ctc.build_decoder(LABELS, model, alpha=1, unk_score_offset=0)
    short, long, mark = (models_share(decoder, frames(said, {})) for said in ("KO", "KOHNEKOS", ["</s>"]))
    assert short > long + 5
    assert mark < models_share(decoder, frames("CAT", {})) - 5
    decoder.reset_params(unk_score_offset=-2.0)
    assert models_share(decoder, frames("KO", {})) == pytest.approx(short - 2 * math.log(10), abs=1e-3)


def test_labels_are_checked_against_the_model(model):
    with pytest.raises(ValueError, match=r"cannot write about 100%.*'cat'"):
        ctc.build_decoder(["", " ", *"абв"], model)
    with pytest.warns(UserWarning, match=r"cannot write.*','"):
        ctc.build_decoder(LABELS, train(["the cat , the mat ."], tokenizer="punctuation"))
    with pytest.raises(ValueError, match="no label parts words"):
        ctc.build_decoder([label for label in LABELS if label != "|"], model)
    for labels in ("ACE", set(LABELS), [1, 2], {"a": 0, " ": 2}, ["a", "a", " "]):
        with pytest.raises((TypeError, ValueError), match=r"labels|duplicate"):
            ctc.build_decoder(labels, model)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_saved_decoder_decodes_as_it_did(model, tmp_path, precision):
    model.save(tmp_path / "model")
    decoder = ctc.build_decoder(LABELS, lk.LightRNN.load(tmp_path / "model", precision=precision))
    decoder.save_to_dir(tmp_path / "new" / "folder")
    decoder.reset_params(alpha=0.9, lm_score_boundary=False)
    decoder.save_to_dir(tmp_path / "new" / "folder")
    loaded = ctc.load_decoder(tmp_path / "new" / "folder")
    assert models_share(loaded, frames()) == models_share(decoder, frames())


@pytest.mark.parametrize("penalty", [4, "auto"])
def test_a_decoder_made_by_hand_saves_too(model, tmp_path, penalty):
    scorer = ctc.LanguageModel(model, alpha=0.3, unknown_penalty=penalty)
    decoder = pyctcdecode.BeamSearchDecoderCTC(pyctcdecode.Alphabet.build_alphabet(LABELS), scorer)
    decoder.save_to_dir(tmp_path)
    assert models_share(ctc.load_decoder(tmp_path), frames()) == models_share(decoder, frames())


def test_the_first_format_keeps_opening():
    assert ctc.load_decoder(STORED).decode(frames()) == "THE CAT SAT ON THE MAT"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("language_model/lightkern.json", "{", "damaged"),
        ("language_model/lightkern.json", json.dumps({"format": 2}), "upgrade"),
        ("language_model/lightkern.json", None, "no decoder of lightkern's"),
        ("alphabet.json", "[]", "damaged"),
    ],
)
def test_a_damaged_folder_is_named(model, tmp_path, name, content, message):
    ctc.build_decoder(LABELS, model).save_to_dir(tmp_path)
    (tmp_path / name).write_text(content) if content else (tmp_path / name).unlink()
    with pytest.raises(ValueError, match=message):
        ctc.load_decoder(tmp_path)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_pool_of_forks_decodes(model):
    decoder = ctc.build_decoder(LABELS, model)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert decoder.decode_batch(pool, [frames()]) == ["THE CAT SAT ON THE MAT"]
