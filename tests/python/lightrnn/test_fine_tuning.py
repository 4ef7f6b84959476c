import copy

import lightkern as lk

MESSAGES = ["see you at the bank", "call me at home", "i love you"]


def test_a_few_repeated_lines_are_learned_and_the_rest_is_kept(chain_text):
    start = lk.LightRNN(64, epochs=8, n_threads=1).fit(chain_text[:500])
    general, lines = chain_text[500:], ["w3 w2 w1 w5", "w8 w8 w4", "w1 w2 w3"]
    for n_copies in (30, 3000):
        tuned = copy.copy(start).fine_tune(lines * n_copies)
        assert tuned.evaluate(lines).perplexity < 0.8 * start.evaluate(lines).perplexity
        assert tuned.evaluate(general).perplexity < 1.5 * start.evaluate(general).perplexity
    unguarded = copy.copy(start).fine_tune(lines * 30, epochs=34)
    assert unguarded.evaluate(general).perplexity > 2 * start.evaluate(general).perplexity


def test_penn_treebanks_model_keeps_its_english(data_dir):
    start = lk.LightRNN.load(data_dir / "models" / "ptb-b96aed6.lk")
    general = (data_dir / "ptb" / "ptb.valid.txt").read_text().splitlines()[:300]
    for n_copies in (30, 300):
        tuned = copy.copy(start).fine_tune(MESSAGES * n_copies)
        assert tuned.evaluate(MESSAGES).perplexity < 0.5 * start.evaluate(MESSAGES).perplexity
        assert tuned.evaluate(general).perplexity < 1.15 * start.evaluate(general).perplexity
