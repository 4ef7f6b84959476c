import collections

import numpy as np
import pytest
from scipy import stats


@pytest.mark.parametrize("prefix", ["", "w1", "w3 unseen w22"])
def test_probabilities_sum_to_one_though_the_table_has_empty_cells(model, prefix):
    assert (model.table_ < 0).any()
    log_probs = model.next_word_log_probs(prefix)
    assert log_probs.shape == (len(model.vocabulary_),)
    assert np.exp(log_probs).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("k", [1, 3, 20, 10**12])
@pytest.mark.parametrize(
    ("skip_special", "starts_with"), [(True, ""), (False, ""), (True, "w1"), (True, "x")]
)
def test_the_top_k_is_that_of_the_whole_distribution(model, chain_text, k, skip_special, starts_with):
    for prefix in chain_text[:15]:
        pairs = list(zip(model.vocabulary_, np.exp(model.next_word_log_probs(prefix)), strict=True))
        allowed = [pair for pair in pairs[2 * skip_special :] if pair[0].startswith(starts_with)]
        expected = sorted(allowed, key=lambda pair: -pair[1])[:k]
        best = model.predict_next(prefix, k, skip_special=skip_special, starts_with=starts_with)
        assert [word for word, _ in best] == [word for word, _ in expected]
        assert [p for _, p in best] == pytest.approx([p for _, p in expected])


@pytest.mark.parametrize("temperature", [0, 1e-6, 1e-320])
def test_no_temperature_takes_the_likeliest_word(model, temperature):
    words = ["w1"]
    while len(words) < 7 and (best := model.predict_next(words, 1, skip_special=False)[0][0]) != "</s>":
        words.append(best)
    assert model.generate("w1", max_words=6, temperature=temperature) == " ".join(words[1:])


@pytest.mark.parametrize("temperature", [0.6, 1.0, 2.5])
@pytest.mark.parametrize("skip_unknown", [False, True])
def test_samples_follow_the_tempered_word_distribution(model, temperature, skip_unknown):
    n_draws, rng = 2_000, np.random.default_rng(0)
    options = {"max_words": 1, "temperature": temperature, "skip_unknown": skip_unknown, "random_state": rng}
    drawn = collections.Counter(model.generate("w2", **options) or "</s>" for _ in range(n_draws))
    weights = np.exp(model.next_word_log_probs("w2") / temperature)
    if skip_unknown:
        weights[1] = 0
        assert "<unk>" not in drawn
    expected = n_draws * weights / weights.sum()
    observed = np.array([drawn[word] for word in model.vocabulary_])
    rare = expected < np.sort(expected)[5].clip(5)
    pooled = [np.append(counts[~rare], counts[rare].sum()) for counts in (observed, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-3


def test_a_seed_repeats_a_sample(model):
    samples = [model.generate(random_state=seed) for seed in (1, 1, 2, 3, 4)]
    assert samples[0] == samples[1]
    assert len(set(samples)) > 2
    assert model.generate(max_words=0) == ""


@pytest.mark.parametrize(
    "options", [{"temperature": -1}, {"temperature": float("nan")}, {"max_words": -1}, {"random_state": -1}]
)
def test_bad_sampling_options_are_named(model, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        model.generate(**options)
