"""The Dask adapters against one machine, on worker processes."""

import os
import signal
import warnings

import numpy as np
import pandas as pd
import pytest

import lightkern as lk
from lightkern.integrations import dask

dask_config = pytest.importorskip("dask").config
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


@pytest.mark.parametrize("kind", [lk.FourierRegressor, lk.FourierClassifier])
def test_a_learner_equals_one_fit(data, kind):
    frame = pd.DataFrame({"a": data[0][:, 0], "site": np.repeat(["x", "y", "z"], 1000)})
    y = frame.a * (frame.site == "y") + 0.1 * data[1]
    y = y if kind is lk.FourierRegressor else pd.cut(y, [-9, 0, 1, 9], labels=False).astype(str)
    weights = pd.Series(np.arange(3000.0) % 3)
    expected = kind(16, max_steps=30, random_state=0).fit(frame, y, weights)
    lazy = (dd.from_pandas(each, npartitions=n) for each, n in [(frame, 3), (y, 2), (weights, 1)])
    learner = dask.fit_learner(kind(16, max_steps=30, random_state=0), *lazy)
    method = "predict" if kind is lk.FourierRegressor else "predict_proba"
    np.testing.assert_allclose(getattr(learner, method)(frame), getattr(expected, method)(frame), atol=0.01)


def test_a_class_outside_the_sample_is_kept(data, monkeypatch):
    monkeypatch.setattr("lightkern.integrations._partitions._SAMPLE_CELLS", 1)
    x, y = data[0], (data[0][:, 0] > 0).astype(int)
    y[:20] = np.arange(2, 22)
    learner = dask.fit_learner(
        lk.FourierClassifier(16, max_steps=60), da.from_array(x, 900), da.from_array(y)
    )
    assert learner.classes_.tolist() == list(range(22))
    assert learner.score(x, y) > 0.95


def shuffled(how):
    """A frame in which b is nearly a, after an operation that moves rows between partitions."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"key": rng.permutation(2000), "tied": rng.integers(9, size=2000)})
    frame["a"] = rng.normal(size=2000)
    frame["b"] = frame.a + 0.05 * rng.normal(size=2000)
    if how == "merge":
        right = dd.from_pandas(frame[["key", "b"]].sort_values("key", ignore_index=True), npartitions=3)
        return dd.from_pandas(frame[["key", "a"]], npartitions=4).merge(right, on="key", broadcast=False)
    return getattr(dd.from_pandas(frame, npartitions=4), how)("tied")


ON_THREADS = {"scheduler": "threads", "num_workers": 4, "dataframe.shuffle.method": "disk"}


@pytest.mark.filterwarnings("error:.*different shuffles")
@pytest.mark.parametrize(
    ("how", "settings"),
    [("merge", {}), ("merge", ON_THREADS), ("set_index", ON_THREADS), ("sort_values", ON_THREADS)],
)
def test_a_shuffle_keeps_rows_paired(how, settings):
    with dask_config.set(settings):
        frame = shuffled(how)
        assert dask.hsic_test(frame.a, frame.b, n_components=16).normalized > 0.98
        ridge = dask.fit_ridge(lk.FourierRidge(16, random_state=0), frame[["a"]], 2 * frame.b)
    assert ridge.predict(pd.DataFrame({"a": [-1.0, 1.0]})) == pytest.approx([-2, 2], abs=0.05)


def test_arrays_of_a_shuffled_frame_pair_up_or_warn():
    with dask_config.set(ON_THREADS), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frame = shuffled("merge")
        result = dask.hsic_test(frame.a.to_dask_array(), frame.b.to_dask_array(), n_components=16)
    assert result.normalized > 0.98 or any("persist()" in str(each.message) for each in caught)


def test_dask_columns_given_to_the_plain_test_get_a_warning(data):
    frame = dd.from_pandas(pd.DataFrame(data[0], columns=["a", "b"]), npartitions=2)
    with pytest.warns(UserWarning, match="computed apart"):
        lk.hsic_test(frame.a, frame.b)


def test_ridge_compares_indexes(data):
    x, y = pd.DataFrame(data[0]), pd.Series(data[1])[::-1]
    lazy = (dd.from_pandas(each, npartitions=2, sort=False) for each in (x, y))
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        dask.fit_ridge(lk.FourierRidge(8), *lazy)


def test_integer_categories_that_differ_between_partitions(data):
    frame = pd.DataFrame({"site": np.arange(3000) // 500, "y": data[1]})
    lazy, frame = (
        dd.from_pandas(frame, npartitions=3).astype({"site": "category"}),
        frame.astype({"site": "category"}),
    )
    assert_same(dask.hsic_test(lazy.site, lazy.y), in_memory(lk.HSICAccumulator, frame.site, frame.y))
    assert_same(
        dask.mmd_test(lazy, lazy[lazy.y > -2]), in_memory(lk.MMDAccumulator, frame, frame[frame.y > -2])
    )


def test_scores_come_back_in_order():
    sentences = ["a b c", "", "c a", "skip", "skip", "skip", "b unseen"]
    model = lk.LightRNN(8, epochs=1, progress=False).fit(["a b c", "c b a"] * 5)
    bag = db.from_sequence(sentences, partition_size=2).filter(lambda sentence: sentence != "skip")
    expected = [model.score(sentence, eos=False) for sentence in sentences if sentence != "skip"]
    assert dask.score(model, bag, eos=False).compute() == pytest.approx(expected, rel=1e-5)
    assert dask.score(model, bag, n_threads=1, eos=False).compute() == pytest.approx(expected, rel=1e-5)
    assert model.n_threads is None
    with pytest.raises(ValueError, match="n_threads"):
        dask.score(model, bag, n_threads=0)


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


@pytest.mark.parametrize("form", ["bag", "series"])
def test_documents_get_one_machines_figures_in_order(form):
    model = lk.LightRNN(8, epochs=1, allocation="random", n_threads=1).fit(["a b", "b a"])
    texts = pd.Series(["a b\nb", "", "skip", "skip", "a c", "b b b"], index=list("uvwxyz"))
    kept = texts[texts != "skip"]
    expected = pd.DataFrame(vars(model.score_documents(kept, unknown_penalty=2)), index=kept.index)
    if form == "bag":
        bag = db.from_sequence(texts, npartitions=3).filter(lambda text: text != "skip")
        found = dask.score_documents(model, bag, unknown_penalty=2).compute(scheduler="threads")
        assert found == expected.to_dict("records")
    else:
        series = dd.from_pandas(texts, npartitions=3)
        found = dask.score_documents(model, series[series != "skip"], unknown_penalty=2)
        pd.testing.assert_frame_equal(found.compute(), expected, check_index_type=False)
        with pytest.raises(ValueError, match="pick a column"):
            dask.score_documents(model, series.to_frame())
