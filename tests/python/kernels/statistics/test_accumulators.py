import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lightkern as lk

PAIRS = [(lk.HSICAccumulator, lk.hsic_test), (lk.MMDAccumulator, lk.mmd_test)]


def tables(n=700):
    rng = np.random.default_rng(0)
    return [pd.DataFrame({"label": rng.choice(list("abc"), n), "number": rng.normal(size=n)}) for _ in "xy"]


@pytest.mark.parametrize(("accumulator", "test"), PAIRS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(cuts=st.lists(st.integers(0, 700), min_size=3, max_size=3), order=st.permutations(range(4)))
def test_any_split_and_order_gives_the_one_shot_result(accumulator, test, cuts, order):
    x, y = tables()
    total = accumulator.from_sample(x, y)
    assert total.n_samples == 0
    edges = [0, *sorted(cuts), 700]
    for part in order:
        rows = slice(edges[part], edges[part + 1])
        assert total.merge(pickle.loads(pickle.dumps(total.empty_like().update(x[rows], y[rows])))) is total
    expected = test(x, y)
    assert tuple(total.test()) == pytest.approx(tuple(expected), rel=1e-8)
    assert total.test().n_samples == expected.n_samples


def test_one_reference_serves_many_batches():
    x, y = tables()
    reference = lk.MMDAccumulator.from_sample(x).update(x=x)

    def pvalue(batch):
        return reference.empty_like().merge(reference).update(y=batch).test().pvalue

    assert pvalue(y.assign(number=y["number"] + 1)) < 1e-9
    assert pvalue(y.replace("a", "never seen")) < 1e-9
    assert pvalue(y[["number", "label"]]) == pvalue(y) > 0.01
    assert reference.n_samples == 700


@pytest.mark.parametrize("accumulator", [lk.HSICAccumulator, lk.MMDAccumulator])
def test_refusals_leave_the_sums_alone(accumulator):
    x, y = np.random.default_rng(1).normal(size=(2, 100, 2))
    total = accumulator.from_sample(x, y)
    with pytest.raises(ValueError, match="call update"):
        total.test()
    before = total.update(x, y).test()
    with pytest.raises(ValueError, match="same features"):
        total.merge(accumulator.from_sample(x, y, random_state=1))
    with pytest.raises(ValueError, match="not 2 and 1"):
        total.update(x, y[:, 0])
    y[3] = np.nan
    with pytest.raises(ValueError, match="row 3"):
        total.update(x, y)
    assert total.test() == before
    assert accumulator.from_sample(x, y, nan_policy="omit").update(x, y).test().n_omitted == 1


def test_degenerate_sums_warn():
    x, y = np.random.default_rng(2).standard_normal((2, 5000), np.float32)
    with pytest.warns(UserWarning, match="constant"):
        assert lk.HSICAccumulator.from_sample(x, y).update(np.full_like(x, 2), y).test().pvalue == 1
    with pytest.warns(UserWarning, match="too few rows"):
        lk.MMDAccumulator.from_sample(x).update(x, y[:1]).test()


def test_a_memory_map_is_never_loaded_whole(tmp_path):
    rows = np.lib.format.open_memmap(
        tmp_path / "rows.npy", "w+", np.int16, (2_000_000, 8), fortran_order=True
    )
    rows[::3] = 1
    lk.hsic(rows[:9], rows[:9])
    tracemalloc.start()
    total = lk.HSICAccumulator.from_sample(rows, rows[:, 0], n_components=4).update(rows, rows[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total.n_samples == len(rows)
    assert peak < rows.nbytes
    assert len(pickle.dumps(total)) < 10_000
