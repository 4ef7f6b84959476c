"""Input that would mislead gets a warning, and ordinary input gets none."""

import copy
import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import lightkern as lk

RECORDS = [json.dumps({"id": number, "text": "w1 w8"}) for number in range(3)]


@pytest.fixture(scope="module")
def knows_unknown(chain_text):
    """A model to which <unk> is a common word, as it is to any model of real text."""
    return lk.LightRNN(16, epochs=3, max_vocabulary=40, allocation="random", n_threads=1).fit(chain_text)


@pytest.fixture(scope="module")
def ptb(data_dir):
    """The published model, and a sample of general text."""
    general = (data_dir / "ptb" / "ptb.valid.txt").read_text().splitlines()[::30]
    return lk.LightRNN.load(data_dir / "models" / "ptb-b96aed6.lk", n_threads=1), general


def with_junk(lines, share):
    rng = np.random.default_rng(0)
    return [["xq" if rng.random() < share else word for word in line.split()] for line in lines]


def test_unknown_words_that_sway_a_perplexity_are_reported(knows_unknown, chain_text):
    for text in (["xq zzv wkk jjq"] * 5, with_junk(chain_text[:20], 0.4)):
        with pytest.warns(UserWarning, match="unknown to the model") as caught:
            knows_unknown.evaluate(text)
        assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        knows_unknown.evaluate(chain_text)


def test_a_real_model_warns_of_even_a_little_junk_but_not_of_its_own_text(ptb):
    model, general = ptb
    for text in (["xq zzv"], with_junk(general, 0.15)):
        with pytest.warns(UserWarning, match="unknown to the model"):
            model.evaluate(text)
    with warnings.catch_warnings(action="error"):
        model.evaluate(general)


def test_fine_tuning_counts_the_words_that_it_cannot_learn(knows_unknown):
    with pytest.warns(UserWarning, match="3 of the 7 words.*such as 'zoe', 'W1'"):
        copy.copy(knows_unknown).fine_tune(["w1 W1 zoe", "zoe w1 <unk> w1"], max_steps=1)
    with warnings.catch_warnings(action="error"):
        copy.copy(knows_unknown).fine_tune(["w1 <unk>"], max_steps=1)


@pytest.mark.filterwarnings("ignore:.*unknown to the model")
@pytest.mark.parametrize(
    "call",
    [
        lambda model, path: model.fit(path, max_steps=1),
        lambda model, path: model.fit(RECORDS, max_steps=1),
        lambda model, path: model.fit(["w1"], [path], max_steps=1),
        lambda model, path: model.evaluate(path),
        lambda model, path: model.score(RECORDS[0]),
        lambda model, path: model.score_batch(RECORDS),
    ],
)
def test_json_lines_are_not_taken_for_prose_in_silence(knows_unknown, tmp_path, call):
    (tmp_path / "records").write_text("\n".join(["", *RECORDS]), encoding="utf-8-sig")
    with pytest.warns(UserWarning, match="JSON Lines"):
        call(copy.copy(knows_unknown), tmp_path / "records")


def test_braces_and_quotes_in_prose_are_no_json(knows_unknown):
    with warnings.catch_warnings(action="error"):
        for line in ('{laughs} "well": no', '"a": 1', "[1] {see below}"):
            knows_unknown.score(line)


@pytest.mark.parametrize("path", ["m.lk", Path("models/m")])
def test_a_path_in_place_of_a_size_points_to_load(path):
    with pytest.raises(ValueError, match=r"LightRNN\.load\("):
        lk.LightRNN(path)
