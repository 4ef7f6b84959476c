import collections
import copy
import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import lightkern as lk
from lightkern.lightrnn._files.storage import read_tensors, write_tensors

NOTES = ["w1 Zoryana w3 w7", "w30 w1 Zoryana w3 Zorro", "w2 <unk> w40 w40 w41", "w1 Zoryana w9"]
pytestmark = pytest.mark.filterwarnings("ignore:.*unknown to the model")


@pytest.fixture
def memory(model, chain_text):
    memory = lk.Memory(model)
    memory.learn(chain_text[:40] + NOTES)
    return memory


def saved_bytes(memory, folder):
    memory.save(folder / "me.memory")
    return (folder / "me.memory").read_bytes()


def by_the_manual(model, mixing, history, before, word):
    """A word's probability, by counting through the whole history."""
    index = {known: number for number, known in enumerate(model.vocabulary_)}
    zipf = 1 / (2.0 + np.array([0, 0, *range(2, len(index))]))
    network = np.exp(model.next_word_log_probs(before))
    rows = np.array([model.position(known)[0] for known in model.vocabulary_])
    of_row = np.bincount(rows, network)
    fits = np.sqrt(of_row / np.maximum(np.bincount(rows, zipf / zipf.sum()), 1e-30) + 0.01)

    def fit(held):
        return fits[rows[index.get(held, 1)]]

    counts = np.zeros((len(history), 8))
    phrase, past = [*reversed(before), "</s>"][:5], ["</s>", *history]
    for place, held in enumerate(history):
        age = len(history) - place
        decays = 2 ** (-1 / np.array([40, 300, 3000, 30_000]))
        counts[place, :4] = fit(held) * (1 - decays) * decays ** (age - 1)
        if n_agreeing := max(n for n in range(len(phrase) + 1) if phrase[:n] == past[place::-1][:n]):
            counts[place, 4 : [5, 6, 7, 7, 8][n_agreeing - 1]] = 100 / (100 + age)
    following = counts[:, 4]
    of_followers = [0, 0, np.log(1.001)]
    if following.any():
        favourite = history[
            max(np.flatnonzero(following), key=lambda place: (np.count_nonzero(counts[place]), place))
        ]
        of_followers = [
            np.average([held == favourite for held in history], weights=following),
            np.log(np.average([fit(held) for held in history], weights=following) + 1e-3),
            np.log(fit(favourite) + 1e-3),
        ]
    last = index.get(phrase[0], 1)
    unknown = counts[[index.get(held, 1) == 1 for held in history], 1].sum() / fit("<unk>")
    cues = [1, *np.log(counts.sum(axis=0) + 1e-3), np.log(zipf[last]), last == 1, last == 0]
    cues += [*np.log([of_row @ of_row + 1e-3, of_row[rows[1]] + 1e-3]), *of_followers, np.log(unknown + 0.05)]
    weighted = counts @ np.exp(mixing @ cues)
    alone = 10 ** (model.score([*before, word], eos=False) - model.score(before, eos=False))
    return (alone + weighted[[held == word for held in history]].sum()) / (1 + weighted.sum())


def test_the_mixture_is_that_of_the_manual(model, chain_text, tmp_path):
    mixing = np.random.default_rng(0).normal(0, 0.15, (8, 18)).astype(np.float32)
    model.save(tmp_path / "model.lk")
    tensors, content = read_tensors(tmp_path / "model.lk")
    write_tensors(tmp_path / "model.lk", tensors | {"memory.mixing": mixing}, content)
    model = pickle.loads(pickle.dumps(lk.LightRNN.load(tmp_path / "model.lk")))
    lines = NOTES + chain_text[:30] + NOTES[:2]
    memory = lk.Memory(model)
    memory.learn(lines)
    history = " </s> ".join([*lines, ""]).split()
    for words in map(str.split, ["w30 w1 Zoryana w3 Zorro", "w1 Zoryana w3 w7", "Yan w2 <unk> w40 w5"]):
        found = [10**log10 for log10, _, _ in model.full_scores(words, eos=False, memory=memory)]
        expected = [by_the_manual(model, mixing, history, words[:n], word) for n, word in enumerate(words)]
        assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("prefix", ["", "w1", "w30 w1 Zoryana", "Yan"])
def test_probabilities_sum_to_one_and_the_top_words_are_exact(model, memory, prefix):
    log_probs = model.next_word_log_probs(prefix, memory=memory)
    assert np.exp(log_probs).sum() == pytest.approx(1, abs=1e-5)
    state = model.advance(model.start_state(), prefix)[1]
    words = [*model.vocabulary_[2:], "Zoryana", "Zorro"]
    chances = {word: 10 ** model.advance(state, word, memory=memory)[0] for word in words}
    assert list(chances.values())[:-2] == pytest.approx(np.exp(log_probs[2:]), rel=1e-4)
    for letters in ("", "w4", "Zor", "x"):
        ranked = sorted((word for word in words if word.startswith(letters)), key=chances.get, reverse=True)
        for k in (1, 3, 100):
            found = model.predict_next(state, k, starts_with=letters, memory=memory)
            assert [word for word, _ in found] == ranked[:k]
            assert dict(found) == pytest.approx({word: chances[word] for word in ranked[:k]}, rel=1e-4)
            assert found == model.predict_next(prefix, k, starts_with=letters, memory=memory)


def test_a_name_is_suggested_where_it_was_written(model):
    memory = lk.Memory(model)
    assert model.score("w1 Zoryana", memory=memory) == pytest.approx(model.score("w1 Zoryana"), abs=1e-5)
    memory.learn("w8 w20 Zoryana w3")
    here, elsewhere = (dict(model.predict_next(prefix, 99, memory=memory)) for prefix in ("w8 w20", "w8 w3"))
    assert here["Zoryana"] > max(0.01, 3 * elsewhere["Zoryana"])
    assert (
        model.predict_next("w5", starts_with="zroy", ignore_case=True, max_typos=1, memory=memory)[0][0]
        == "Zoryana"
    )
    assert model.score("w1 Zoryana", memory=memory) > model.score("w1 Zoryana") + 5
    assert "Zoryana" not in model


def test_every_way_to_score_agrees_and_only_reads(model, memory, tmp_path):
    before = saved_bytes(memory, tmp_path)
    lines = [*NOTES, "", "Yan w1 </s> w2"]
    model.n_threads = 2
    for penalty, bos in (("auto", True), (2.0, False)):
        options = {"unknown_penalty": penalty, "memory": memory}
        for line, in_batch in zip(lines, model.score_batch(lines, bos, **options), strict=True):
            state, total = model.start_state(bos), 0.0
            for word in [*line.split(), "</s>"]:
                log10, state = model.advance(pickle.loads(pickle.dumps(state)), word, **options)
                total += log10
            assert model.score(line, bos, **options) == in_batch == pytest.approx(total)
    assert model.perplexity(NOTES[0], memory=memory) == pytest.approx(
        10 ** (-model.score(NOTES[0], memory=memory) / 5)
    )
    model.evaluate(NOTES, adapt=True, memory=memory)
    assert saved_bytes(memory, tmp_path) == before


def test_adapting_learns_each_word_only_after_scoring_it(model, chain_text):
    lines = NOTES + chain_text[:5] + NOTES
    memory, total, of_words = lk.Memory(model), 0.0, 0.0
    for line in lines:
        state = model.start_state()
        for word in [*line.split(), "</s>"]:
            of_words += model.next_word_log_probs(state, memory=memory)[model.table_[model.position(word)]]
            log10, state = model.advance(state, word, memory=memory)
            total += log10
            memory.learn(word, eos=word == "</s>")
    result = model.evaluate(lines, context="sentence", adapt=True)
    assert result.bits_per_word == pytest.approx(-total * math.log2(10) / result.n_tokens)
    assert result.perplexity == pytest.approx(math.exp(-of_words / result.n_tokens), rel=1e-5)
    scores = model.score_documents(["\n".join(lines), "", "\n".join(lines)], adapt=True).score
    assert scores == pytest.approx([total, 0, total])
    assert result.bits_per_word < 0.8 * model.evaluate(lines, context="sentence").bits_per_word


def test_a_state_crosses_lines_with_a_memory_as_it_does_without(model, chain_text):
    found = model.evaluate(chain_text[:50], memory=lk.Memory(model)).perplexity
    assert found == pytest.approx(model.evaluate(chain_text[:50]).perplexity, rel=1e-5)


def test_counts_stay_true_over_a_long_text(model, chain_text):
    memory = lk.Memory(model)
    memory.learn(["Zoryana"] + chain_text * 11)
    assert len(memory) > 40_000  # twice the span after which counts are rescaled
    assert np.exp(model.next_word_log_probs("w1", memory=memory)).sum() == pytest.approx(1, abs=1e-5)
    assert 1e-12 < model.predict_next("w1", starts_with="Z", memory=memory)[0][1] < 1e-3


def bursty_text(n_documents, seed):
    """Each document keeps to a few words of many, which no network this small can follow."""
    rng = np.random.default_rng(seed)
    topics = (rng.choice(200, 3) for _ in range(n_documents))
    return [" ".join(f"w{word}" for word in rng.choice(topic, 9)) for topic in topics for _ in range(10)]


def test_training_fits_the_mixing_on_its_validation_text(tmp_path):
    model = lk.LightRNN(4, epochs=8, reallocations=0, n_threads=1).fit(
        bursty_text(300, 0), bursty_text(60, 1)
    )
    model.save(tmp_path / "model.lk", compact=True)
    test = bursty_text(30, 2)
    fitted = lk.LightRNN.load(tmp_path / "model.lk").evaluate(test, adapt=True).perplexity
    model.save(tmp_path / "model.lk")
    tensors, content = read_tensors(tmp_path / "model.lk")
    del tensors["memory.mixing"]
    write_tensors(tmp_path / "model.lk", tensors, content)
    built_in = lk.LightRNN.load(tmp_path / "model.lk").evaluate(test, adapt=True).perplexity
    assert fitted < 0.9 * built_in < 0.5 * model.evaluate(test).perplexity


def test_text_may_come_in_any_form(model, tmp_path):
    (tmp_path / "notes.txt").write_text("\r\n".join(NOTES), encoding="utf-8-sig")
    files = set()
    for text in (NOTES, "\r\n\n".join(NOTES) + "\n", map(str.split, NOTES), tmp_path / "notes.txt"):
        memory = lk.Memory(model)
        memory.learn(text)
        files.add(saved_bytes(memory, tmp_path))
    assert len(files) == 1
    for wrong in (b"w1", 3, None, ["w1", None]):
        with pytest.raises(TypeError, match="must be a string"):
            memory.learn(wrong)
    assert saved_bytes(memory, tmp_path) in files


def test_a_forgotten_word_leaves_no_trace(model, memory, chain_text, tmp_path):
    memory.learn("Zoryana")
    assert (memory.forget("Zoryana"), memory.forget("Zoryana"), memory.forget("")) == (4, 0, 0)
    never = lk.Memory(model)
    never.learn(chain_text[:40] + [line.replace("Zoryana", "") for line in NOTES])
    assert saved_bytes(memory, tmp_path) == saved_bytes(never, tmp_path)
    assert model.predict_next("w1", 99, memory=memory) == model.predict_next("w1", 99, memory=never)
    assert ("Zoryana" in memory, "Zorro" in memory, 3 in memory) == (False, True, False)


@pytest.mark.parametrize("tokenizer", ["whitespace", "punctuation"])
def test_forgetting_takes_every_mention_and_leaves_the_punctuation(tokenizer, tmp_path):
    memory = lk.Memory(lk.LightRNN(4, epochs=1, tokenizer=tokenizer).fit(["a b ."]))
    memory.learn("Zoya, ZOYA's (zoya) . Zoyas <unk> 🙂")
    assert [memory.forget(word) for word in ("Zoya.", "s", "unk", "🙂")] == [3, 0, 0, 1]
    assert saved_bytes(memory, tmp_path).lower().count(b"zoya") == 1
    assert ("." in memory, "Zoyas" in memory) == (True, True)
    memory.learn("O’Brien O'Brien")
    assert memory.forget("o'brien") == 2


@pytest.mark.parametrize("max_words", [40, 10_000])
def test_its_words_are_listed_with_their_counts(model, max_words):
    words = [f"{letter}{number % 7}" for number in range(30) for letter in ("w", "new", "w")]
    memory = lk.Memory(model, max_words=max_words)
    assert memory.word_counts() == {}
    memory.learn([[*words, "<unk>"]])
    expected = collections.Counter(words[-(len(memory) - 2) :]).most_common()
    assert list(memory.word_counts().items()) == expected
    assert memory.word_counts(only_new=True) == {word: n for word, n in expected if word not in model}


@pytest.mark.parametrize("max_words", [1, 2, 100])
def test_a_memory_stays_within_its_bound(model, max_words, tmp_path):
    memory = lk.Memory(model, max_words=max_words)
    for number in range(500):
        memory.learn(f"{'x' * 1000}{number} bad\ud800 nul\0 name{number}", eos=False)
        assert 0.75 * min(max_words, 4 * number) <= len(memory) <= max_words
    assert ("name499" in memory, "name0" in memory) == (True, False)
    assert len(saved_bytes(memory, tmp_path)) < 1500
    loaded = lk.Memory.load(tmp_path / "me.memory", model)
    assert model.predict_next("w1", 99, memory=loaded) == model.predict_next("w1", 99, memory=memory)


def test_copies_files_and_pickles_are_alike_and_apart(model, memory, tmp_path):
    memory.save(tmp_path / "me.memory")
    expected = model.score_batch(NOTES, memory=memory)
    twins = [lk.Memory.load(tmp_path / "me.memory", model), copy.copy(memory), copy.deepcopy(memory)]
    for twin in [*twins, pickle.loads(pickle.dumps(memory))]:
        assert np.array_equal(model.score_batch(NOTES, memory=twin), expected)
        twin.clear()
    assert np.array_equal(model.score_batch(NOTES, memory=memory), expected)


def test_a_memory_follows_its_model_and_moves_to_another_by_its_file(model, memory, chain_text, tmp_path):
    model.fine_tune(chain_text, max_steps=2)
    assert model.predict_next("w1", starts_with="Zory", memory=memory)
    other = lk.LightRNN(4, epochs=1).fit(["Zoryana w1"])
    with pytest.raises(ValueError, match=r"another model.*Memory\.load"):
        other.score("w1", memory=memory)
    memory.save(tmp_path / "me.memory")
    moved = lk.Memory.load(tmp_path / "me.memory", other)
    assert sorted(dict(other.predict_next("w1", starts_with="Z", memory=moved))) == ["Zorro", "Zoryana"]
    with pytest.raises(
        ValueError, match="learned with the tokenizer 'whitespace', and this model has 'char'"
    ):
        lk.Memory.load(tmp_path / "me.memory", lk.LightRNN(4, epochs=1, tokenizer="char").fit(["ab"]))
    with pytest.raises(TypeError, match="must be a Memory"):
        model.score("w1", memory="me.memory")
    with pytest.raises(TypeError, match="trained LightRNN"):
        lk.Memory("model.lk")
    with pytest.raises(ValueError, match="not trained"):
        lk.Memory(lk.LightRNN())


def test_threads_may_read_while_one_learns(model, memory, chain_text):
    def total(_):
        return np.exp(model.next_word_log_probs("w1", memory=memory)).sum()

    with ThreadPoolExecutor(3) as pool:
        totals = pool.map(total, range(300))
        for number, line in enumerate(chain_text[:300]):
            memory.learn(f"{line} name{number}")
            memory.forget(f"name{number - 3}")
        assert list(totals) == pytest.approx([1] * 300, abs=1e-5)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda tensors, content: content.update(max_words=10**12), "max_words must be"),
        (lambda tensors, content: content.update(max_words=3), "longer than its max_words"),
        (lambda tensors, content: content.update(kind="model"), "not a memory"),
        (lambda tensors, content: tensors.update(history=tensors["history"] + 1), "does not list"),
        (lambda tensors, content: tensors.update(history=tensors["history"][:2]), "more words than"),
        (lambda tensors, content: tensors.update(words=tensors["words"] | 128), "UTF-8"),
        (lambda tensors, content: tensors.update(words=tensors["words"] * 0), "empty"),
        (lambda tensors, content: tensors.pop("words"), "lacks 'words'"),
    ],
)
def test_a_file_that_lies_is_refused(model, memory, tmp_path, spoil, cause):
    memory.save(tmp_path / "me.memory")
    tensors, content = read_tensors(tmp_path / "me.memory")
    spoil(tensors, content)
    write_tensors(tmp_path / "me.memory", tensors, content)
    with pytest.raises(ValueError, match=cause):
        lk.Memory.load(tmp_path / "me.memory", model)


def test_other_files_are_named_for_what_they_are(model, memory, tmp_path):
    data = saved_bytes(memory, tmp_path)
    with pytest.raises(ValueError, match="is a memory, not a model"):
        lk.LightRNN.load(tmp_path / "me.memory")
    for content, cause in ((data[:-1], "cut short"), (b"some notes", "not a lightkern memory file")):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            lk.Memory.load(tmp_path / "other", model)


def test_a_stored_memory_still_loads_beside_a_model_of_the_first_release():
    folder = Path(__file__).parent
    with safetensors.safe_open(folder / "format-1.memory", "np") as file:
        assert json.loads(file.metadata()["lightkern"])["version"] == 1
    model = lk.LightRNN.load(folder / "format-1.safetensors")
    memory = lk.Memory.load(folder / "format-1.memory", model)
    assert len(memory) == 7
    assert model.predict_next("the", starts_with="Zo", memory=memory)[0][0] == "zoryana"
