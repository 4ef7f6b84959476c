"""polars, Arrow and PyTorch data get the answers that pandas and NumPy get."""

import numpy as np
import pandas as pd
import pytest

import lightkern as lk

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")


def with_string_views(frame):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    fields = [field.with_type(pa.string_view()) if field.name == "text" else field for field in table.schema]
    return table.cast(pa.schema(fields))


LIBRARIES = {
    "polars": lambda frame: pl.from_arrow(with_string_views(frame)),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "arrow batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
    "string views": with_string_views,
    "pandas on arrow": lambda frame: with_string_views(frame).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 200
    days = pd.to_timedelta(rng.integers(900, size=n), "D")
    return pd.DataFrame(
        {
            "number": rng.normal(size=n),
            "single": rng.normal(5, size=n).astype(np.float32),
            "count": rng.integers(9, size=n),
            "flag": rng.random(n) < 0.5,
            "text": rng.choice(["a", "b", "c"], n),
            "label": pd.Categorical(rng.choice(["u", "v"], n)),
            "when": pd.Timestamp("2020-01-01", tz="Europe/Paris") + days,
            "day": (pd.Timestamp("2001-01-01") + days[::-1]).date,
            "duration": days[rng.permutation(n)],
        }
    )


def test_columns_match_by_name(convert, frame):
    table, mirrored = convert(frame), convert(frame.iloc[:, ::-1])
    assert lk.mmd_test(table, mirrored).pvalue == lk.mmd_test(frame, mirrored).pvalue == 1
    assert lk.MMDAccumulator.from_sample(table).update(table, mirrored).test().pvalue == 1
    total = lk.HSICAccumulator.from_sample(table, frame.number)
    assert (
        total.empty_like().update(mirrored, frame.number).test() == total.update(frame, frame.number).test()
    )


def test_every_kind_of_column_with_gaps(convert, frame):
    frame = frame.astype({"count": "Int64", "flag": "boolean"})
    for row, name in enumerate(frame):
        frame.loc[row, name] = None
    options = {"strata": "label", "nan_policy": "omit", "n_components": 8}
    found, expected = lk.hsic_matrix(convert(frame), **options), lk.hsic_matrix(frame, **options)
    pd.testing.assert_frame_equal(found.pvalue, expected.pvalue)
    pd.testing.assert_frame_equal(found.n_samples, expected.n_samples)


def test_single_columns_and_the_conditional_test(convert, frame):
    def answers(table):
        x, y, z, strata = table["number"], table["when"], table["text"], table["label"]
        return [*lk.hsic_test(x, z, strata=strata), *lk.conditional_independence_test(x, y, z, strata=z)]

    assert answers(convert(frame)) == pytest.approx(answers(frame))


def test_arrow_dictionaries_of_integers_are_labels(frame):
    labels = pa.array(frame["count"]).dictionary_encode()
    assert lk.hsic(labels, frame.number) == lk.hsic(frame["count"].astype("category"), frame.number)


def test_estimators_keep_and_compare_names(convert, frame):
    numbers = frame[["number", "single", "count"]]
    for kind, target in ((lk.FourierRidge, "single"), (lk.FourierSVC, "text")):
        model = kind(16, random_state=0).fit(convert(numbers), convert(frame)[target])
        expected = kind(16, random_state=0).fit(numbers, frame[target]).predict(numbers)
        np.testing.assert_array_equal(model.predict(convert(numbers)), expected)
        with pytest.raises(ValueError, match="feature names"):
            model.predict(convert(numbers.iloc[:, ::-1]))


@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: lk.hsic_test(x, x[:, 0]).pvalue,
        lambda x: lk.MMDAccumulator.from_sample(x).update(x, x[:20]).test().pvalue,
        lambda x: lk.FourierRidge(8, random_state=0).fit(x, x[:, 0], abs(x[:, 1])).predict(x),
        lk.decorrelation_weights,
        lk.linear_sum_assignment,
    ],
)
def test_tensors_that_require_grad(call, dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(np.random.default_rng(0).normal(size=(60, 3))).to(getattr(torch, dtype))
    array = (tensor if dtype == "float64" else tensor.float()).numpy()
    np.testing.assert_array_equal(call(tensor.requires_grad_()), call(array))
