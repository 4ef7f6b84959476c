import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lightkern as lk

LETTERS = "abAяЯ"


@pytest.fixture(scope="module")
def keyboard():
    """A model and a memory, with words that lie close together."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list(LETTERS), rng.integers(1, 7))) for _ in range(260)]
    model = lk.LightRNN(8, epochs=2, dedicated_words=3, n_threads=1).fit([words[:200]] * 3)
    memory = lk.Memory(model)
    memory.learn([words[150:]])
    return model, memory


@functools.cache
def distance(first, second):
    if not first or not second:
        return len(first + second)
    ways = [distance(first[1:], second) + 1, distance(first, second[1:]) + 1]
    ways.append(distance(first[1:], second[1:]) + (first[0] != second[0]))
    if first[:2] == second[1::-1]:
        ways.append(distance(first[2:], second[2:]) + 1)
    return min(ways)


@given(
    st.text(LETTERS, max_size=7),
    st.integers(0, 2),
    st.booleans(),
    st.booleans(),
    st.sampled_from([1, 3, 999]),
)
def test_suggestions_are_those_of_trying_every_word(keyboard, letters, max_typos, ignore_case, remembers, k):
    model, memory = keyboard[0], keyboard[1] if remembers else None
    fold = str.lower if ignore_case else str
    expected = {}
    for word, probability in model.predict_next("a", 999, memory=memory):
        n_typos = min(distance(fold(letters), fold(word[:n])) for n in range(len(word) + 1))
        if n_typos <= min(max_typos, max(len(letters) - 1, 0)):
            expected[word] = probability / 1000**n_typos
    options = {"max_typos": max_typos, "ignore_case": ignore_case, "memory": memory}
    found = model.predict_next("a", k, starts_with=letters, **options)
    assert [chance for _, chance in found] == pytest.approx(
        sorted(expected.values(), reverse=True)[:k], rel=1e-5, abs=0
    )
    assert dict(found) == pytest.approx({word: expected[word] for word, _ in found}, rel=1e-5, abs=0)


def test_case_is_ignored_in_each_script():
    model = lk.LightRNN(4, epochs=1).fit(["İzmir οδόσημο Ørsted"])
    for letters, word in (("iz", "İzmir"), ("ΟΔΌΣ", "οδόσημο"), ("οδός", "οδόσημο"), ("øR", "Ørsted")):
        assert list(dict(model.predict_next(starts_with=letters, ignore_case=True))) == [word]
        assert model.predict_next(starts_with=letters) == []


def test_wrong_arguments_are_refused(keyboard):
    model = keyboard[0]
    for name, value in (("max_typos", 3), ("max_typos", -1), ("max_typos", 0.5), ("ignore_case", "no")):
        with pytest.raises((ValueError, TypeError), match=name):
            model.predict_next(**{name: value})
    with pytest.raises(ValueError, match="this model's"):
        model.predict_next(lk.LightRNN(8, epochs=1).fit(["a b"]).start_state())
    assert model.predict_next(starts_with="ab" * 100_000, max_typos=2) == []
