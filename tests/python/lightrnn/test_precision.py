import pickle

import numpy as np
import pytest

import lightkern as lk


@pytest.fixture
def in_integers(model, tmp_path):
    model.save(tmp_path / "model.lk", quantize="int8", compact=True)
    return lk.LightRNN.load(tmp_path / "model.lk", precision="int8")


def test_integers_cost_under_one_percent(model, in_integers, chain_text, tmp_path):
    perplexity = in_integers.evaluate(chain_text).perplexity
    assert perplexity == pytest.approx(model.evaluate(chain_text).perplexity, rel=0.01)
    assert perplexity != lk.LightRNN.load(tmp_path / "model.lk").evaluate(chain_text).perplexity
    with pytest.raises(ValueError, match="precision"):
        lk.LightRNN.load(tmp_path / "model.lk", precision="int4")


def test_every_way_to_score_agrees_in_integers(in_integers, chain_text):
    lines = [*chain_text[:20], "w1 never seen"]
    for line, in_batch in zip(lines, in_integers.score_batch(lines), strict=True):
        state, total = in_integers.start_state(), 0.0
        for word in [*line.split(), "</s>"]:
            log10, state = in_integers.advance(state, word)
            total += log10
        assert in_integers.score(line) == in_batch == pytest.approx(total, abs=1e-5)


def test_a_model_keeps_its_precision(in_integers, chain_text, tmp_path):
    expected = in_integers.score_batch(chain_text)
    assert np.array_equal(pickle.loads(pickle.dumps(in_integers)).score_batch(chain_text), expected)
    in_integers.set_weights(in_integers.get_weights())
    assert np.array_equal(in_integers.score_batch(chain_text), expected)
    in_integers.fine_tune(chain_text, max_steps=2).save(tmp_path / "tuned.lk")
    tuned = lk.LightRNN.load(tmp_path / "tuned.lk", precision="int8")
    assert np.array_equal(in_integers.score_batch(chain_text), tuned.score_batch(chain_text))
