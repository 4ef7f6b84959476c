"""The Dask adapters against one machine, on worker processes."""

import os
import signal

import numpy as np
import pandas as pd
import pytest

import lightkern as lk
from lightkern.integrations import dask

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
db = pytest.importorskip("dask.bag")
dd = pytest.importorskip("dask.dataframe")

UNEVEN = (0, 1, 700, 0, 1299, 1000, 0)


@pytest.fixture(scope="module", autouse=True)
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def data():
    x, noise = np.random.default_rng(0).normal(size=(2, 3000, 2))
    return x, 0.05 * x[:, 0] ** 2 + noise[:, 0]


def in_memory(kind, x, y, **options):
    return kind.from_sample(x, y, **options).update(x, y).test()


def assert_same(result, expected):
    assert tuple(result) == pytest.approx(tuple(expected), rel=1e-7)
    assert result.n_samples == expected.n_samples


def test_hsic_lines_up_empty_and_uneven_chunks(data):
    x, y = data
    result = dask.hsic_test(da.from_array(x, (UNEVEN, 1)), da.from_array(y, 230), n_components=20)
    assert_same(result, in_memory(lk.HSICAccumulator, x, y, n_components=20))


def test_hsic_on_chunks_of_unknown_size(data):
    x, y = (da.from_array(values, 500) for values in data)
    kept = data[0][:, 1] > 0
    result = dask.hsic_test(x[x[:, 1] > 0], y[x[:, 1] > 0])
    assert_same(result, in_memory(lk.HSICAccumulator, data[0][kept], data[1][kept]))


def test_frames_with_labels_gaps_and_empty_partitions(data):
    frame = pd.DataFrame({"a": data[0][:, 0], "label": np.repeat(list("uvw"), 1000), "y": data[1]})
    frame.loc[2500, "y"] = np.nan
    lazy = dd.from_pandas(frame, npartitions=6)
    lazy, frame = lazy[lazy.label != "u"], frame[frame.label != "u"]
    result = dask.hsic_test(lazy[["a", "label"]], lazy.y, nan_policy="omit")
    assert_same(result, in_memory(lk.HSICAccumulator, frame[["a", "label"]], frame.y, nan_policy="omit"))
    assert result.n_omitted == 1


def test_scales_come_from_all_partitions():
    x = np.sort(np.random.default_rng(0).exponential(size=300_000))
    result = dask.mmd_test(
        da.from_array(x, 20_000), da.from_array(x[::2], 50_000), standardize=False, n_components=8
    )
    assert result.gamma == pytest.approx(0.5 / np.log(2) ** 2, rel=0.3)


def test_mmd_on_samples_of_different_lengths(data):
    x, y = data[0], data[0][:900] + 0.1
    result = dask.mmd_test(da.from_array(x, (UNEVEN, 2)), da.from_array(y, 400))
    assert_same(result, in_memory(lk.MMDAccumulator, x, y))


def test_ridge_equals_one_fit(data):
    x, y = data
    weights = np.arange(3000.0) % 3
    expected = lk.FourierRidge(40, gamma=0.3, random_state=0).fit(x, y, sample_weight=weights)
    ridge = lk.FourierRidge(40, gamma=0.3, random_state=0)
    lazy = da.from_array(x, (UNEVEN, 2)), da.from_array(y, 800), da.from_array(weights, 3000)
    assert dask.fit_ridge(ridge, *lazy) is ridge
    np.testing.assert_allclose(ridge.predict(x), expected.predict(x), atol=1e-7)


def test_scores_come_back_in_order():
    sentences = ["a b c", "", "c a", "skip", "skip", "skip", "b unseen"]
    model = lk.LightRNN(8, epochs=1, progress=False).fit(["a b c", "c b a"] * 5)
    bag = db.from_sequence(sentences, partition_size=2).filter(lambda sentence: sentence != "skip")
    expected = [model.score(sentence, eos=False) for sentence in sentences if sentence != "skip"]
    assert dask.score(model, bag, eos=False).compute() == pytest.approx(expected, rel=1e-5)


def test_mistakes_are_named(data):
    x, y = data
    lazy = da.from_array(x, 1000)
    with pytest.raises(ValueError, match="x has 3,000 and y has 2,999"):
        dask.hsic_test(lazy, lazy[1:])
    with pytest.raises(ValueError, match="y must be a Dask array"):
        dask.hsic_test(lazy, y)
    with pytest.raises(ValueError, match="no rows"):
        dask.mmd_test(lazy, lazy[:0])
    with pytest.raises(ValueError, match="Dask bag"):
        dask.score(None, ["a b"])
    features = lk.HSICAccumulator.from_sample(x, y)
    y[2007] = np.nan
    with pytest.raises(ValueError, match=r"starts at row 2,000: y .* row 7"):
        dask.hsic_test(lazy, da.from_array(y, 1000), features=features)
    with pytest.raises(ValueError, match=r"sample of the rows: y .* row 2007"):
        dask.hsic_test(lazy, da.from_array(y, 1000))


def test_a_worker_killed_midway_changes_nothing(data, tmp_path):
    x, y = data
    marker, this_process = tmp_path / "killed", os.getpid()

    def die_once(block, block_id=None):
        if block_id[0] == 12 and os.getpid() != this_process and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    features = lk.HSICAccumulator.from_sample(x[:500], y[:500])
    fragile = da.from_array(x, (100, 2)).map_blocks(die_once, meta=x[:0])
    result = dask.hsic_test(fragile, da.from_array(y, 100), features=features)
    assert marker.exists()
    assert_same(result, features.update(x, y).test())
