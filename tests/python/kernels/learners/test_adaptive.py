import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, r2_score
from sklearn.utils.estimator_checks import check_estimator

from lightkern import FourierClassifier, FourierRegressor, _progress
from lightkern.kernels._learners.adaptive import encoding, sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
QUICK = {"n_components": 32, "max_steps": 300, "random_state": 0, "n_threads": 1}


def regressor(**options):
    return FourierRegressor(**QUICK | options)


def classifier(**options):
    return FourierClassifier(**QUICK | options)


def shop(n_rows, seed=0):
    """A messy table, and the mean of its target."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "price": rng.lognormal(10, 2, n_rows),
            "town": rng.choice(["Ayr", "Bath", "Cork", None], n_rows),
            "when": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, n_rows), "D"),
            "age": np.where(rng.uniform(size=n_rows) < 0.2, np.nan, rng.uniform(18, 80, n_rows)),
            "receipt": [f"r{seed}-{row}" for row in range(n_rows)],
            "currency": "EUR",
            "noise": rng.normal(size=n_rows),
        }
    )
    slope = frame.town.map({"Ayr": 1, "Bath": -1, "Cork": 0}).fillna(0.5).to_numpy(float)
    mean = slope * (np.log(frame.price) - 10) + 3 * (frame.when.dt.day_of_week == 5) + 2 * frame.age.isna()
    return frame, mean.to_numpy()


FRAME, MEAN = shop(1000)
Y = MEAN + 0.3 * np.random.default_rng(5).normal(size=1000)
NEW, NEW_MEAN = shop(500, seed=1)


@pytest.fixture(scope="module")
def fitted():
    return FourierRegressor(random_state=0, n_threads=1).fit(FRAME, Y)


@pytest.mark.parametrize("make", [regressor, classifier])
def test_scikit_learn_conventions(make):
    with warnings.catch_warnings(action="ignore"):
        check_estimator(make(n_components=8, max_steps=80), on_skip=None)


def test_it_learns_from_labels_dates_gaps_and_skewed_numbers(fitted):
    assert r2_score(NEW_MEAN, fitted.predict(NEW)) > 0.98
    shares = dict(zip(fitted.feature_names_in_, fitted.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["receipt"] == shares["currency"] == 0
    assert shares["noise"] < 0.005 < 0.05 < min(shares[name] for name in ("price", "town", "when", "age"))


def test_whole_numbers_that_name_things_are_read_as_labels_too():
    rng = np.random.default_rng(0)
    x = rng.integers(100, size=(2000, 2))
    y = rng.normal(size=100)[x[:, 0]] + x[:, 1] / 30 + 0.2 * rng.normal(size=2000)
    model = regressor().fit(x[:1500], y[:1500])
    assert model.score(x[1500:], y[1500:]) > 0.95
    assert len(model._model.encoding.readings) == 3  # the second column's effect is smooth


def test_it_finds_a_few_columns_among_many():
    x, y = make_friedman1(1500, 60, noise=0.5, random_state=0)
    model = regressor(n_components=64, max_steps=600).fit(x[:500], y[:500])
    assert model.score(x[500:], y[500:]) > 0.93
    assert model.feature_importances_[:5].sum() > 0.97


@pytest.mark.parametrize(
    "change",
    [{"town": "York"}, {"price": 1e300}, {"price": -np.inf, "age": 500}, {"price": None}, {"when": pd.NaT}],
)
def test_rows_unlike_any_seen_get_tame_predictions_and_wide_bars(fitted, change):
    mean, std = fitted.predict(NEW.assign(**change), return_std=True)
    assert np.abs(mean).max() < 2 * np.abs(Y).max()
    assert np.median(std) > 2 * np.median(fitted.predict(NEW, return_std=True)[1])


def test_a_row_is_predicted_alike_alone_in_chunks_and_after_pickling(fitted, monkeypatch):
    whole = np.array(fitted.predict(NEW, return_std=True))
    alone = np.hstack([fitted.predict(NEW.iloc[[row]], return_std=True) for row in range(12)])
    np.testing.assert_allclose(alone, whole[:, :12], rtol=1e-4)
    monkeypatch.setattr(encoding, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(encoding, "_FEWEST_CHUNK_ROWS", 77)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(NEW, True), whole, rtol=1e-4)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frames_give_what_pandas_gives(library, monkeypatch):
    module = pytest.importorskip(library)
    pytest.importorskip("pyarrow")
    convert = module.from_pandas if library == "polars" else module.table
    monkeypatch.setattr(sample, "_MOST_ROWS", 400)
    monkeypatch.setattr(encoding, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(encoding, "_FEWEST_CHUNK_ROWS", 300)
    expected = regressor(max_steps=40).fit(FRAME, Y).predict(NEW)
    np.testing.assert_allclose(regressor(max_steps=40).fit(convert(FRAME), Y).predict(convert(NEW)), expected)


def test_threads_and_units_change_nothing():
    x, y = make_friedman1(300, 5, random_state=0)
    expected = regressor().fit(x, y).predict(x)
    np.testing.assert_array_equal(regressor(n_threads=3).fit(x, y).predict(x), expected)
    scaled = x * [1e-200, 1e200, 1, 1, 1] + [0, 0, 1e9, 0, 0]
    assert r2_score(expected, regressor().fit(scaled, 1e200 * y).predict(scaled) / 1e200) > 0.99


@pytest.mark.parametrize("noise", ["normal", "standard_cauchy"])
def test_intervals_cover_in_quiet_and_in_noisy_places(noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (7000, 3))
    is_noisy = np.abs(x[:, 1]) > 0.5
    y = 10 * np.sin(3 * x[:, 0]) + np.where(is_noisy, 1, 0.3) * getattr(rng, noise)(size=7000).clip(-50, 50)
    mean, std = regressor().fit(x[:3000], y[:3000]).predict(x[3000:], return_std=True)
    is_covered = np.abs(y[3000:] - mean) < 1.645 * std
    assert 0.87 < is_covered.mean() < 0.93
    assert all(0.83 < is_covered[is_noisy[3000:] == side].mean() < 0.97 for side in (False, True))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_come_near_the_true_ones(n_classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 4))
    logits = 2 * np.c_[x[:, 0] * x[:, 1], np.sin(2 * x[:, 2]), x[:, 0], np.full(6000, -1)][:, :n_classes]
    truth = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    y = np.array(list("abcd"))[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    found = classifier(n_components=64, max_steps=600).fit(x[:3000], y[:3000]).predict_proba(x[3000:])
    assert log_loss(y[3000:], found) < log_loss(y[3000:], truth[3000:]) + 0.03
    is_sure = found.max(axis=1) > 0.8
    is_right = np.array(list("abcd"))[found.argmax(axis=1)] == y[3000:]
    assert is_right[is_sure].mean() == pytest.approx(found.max(axis=1)[is_sure].mean(), abs=0.025)


def test_weights_count():
    x = np.random.default_rng(0).normal(size=(900, 1))
    groups = np.arange(900) % 3
    weights = np.array([1e50, 3e50, 0])[groups]
    line = regressor().fit(x, x[:, 0] + np.array([0, 4, 1e90])[groups], weights)
    assert np.mean(line.predict(x) - x[:, 0]) == pytest.approx(3, abs=0.15)
    shares = classifier().fit(x, groups, weights).predict_proba(x).mean(axis=0)
    np.testing.assert_allclose(shares, [0.25, 0.75, 0], atol=0.02)


@pytest.mark.parametrize("unit", [1, 10**6])
def test_a_table_of_counts_reads_as_its_rows_repeated(unit):
    model = classifier().fit([[0], [0], [1], [1]], [0, 1, 0, 1], unit * np.array([900, 100, 200, 800]))
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.1, 0.8], atol=0.02)


def test_a_handful_of_rows_gives_no_certainty():
    found = classifier().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).predict_proba([[1]])
    assert 0.8 < found[0, 0] < 0.99


def test_dates_that_are_not_read_get_a_warning():
    iso = FRAME.when.dt.strftime("%Y-%m-%d")
    for text in (FRAME.when.dt.strftime("%m/%d/%Y"), iso.mask(iso.index == 5, "unknown")):
        with pytest.warns(UserWarning, match="'when' of X is text that looks like dates"):
            regressor(max_steps=8).fit(FRAME.assign(when=text), Y)


def test_copies_of_rows_do_not_pass_for_signal():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 5)), rng.integers(2, size=200)
    model = classifier().fit(x.repeat(3, axis=0), y.repeat(3))
    assert model.predict_proba(rng.normal(size=(500, 5))).std() < 0.1


def test_repeats_of_a_few_possible_rows_are_signal():
    bits = np.random.default_rng(0).integers(2, size=(400, 3))
    assert classifier(max_steps=600).fit(bits, bits.sum(axis=1) % 2).score(bits, bits.sum(axis=1) % 2) == 1


@pytest.mark.parametrize("make", [regressor, classifier])
def test_the_last_fit_learns_from_rows_outside_the_sample(make, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 300)
    x, y = make_friedman1(22_000, 5, noise=1, random_state=0)
    y = y if make is regressor else np.digitize(y, [12, 17])
    few, many = (make(n_components=96).fit(x[:n], y[:n]).score(x[20_000:], y[20_000:]) for n in (300, 20_000))
    assert 1 - many < 0.9 * (1 - few)


def test_a_rare_class_gets_into_the_sample(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 500)
    x = np.random.default_rng(0).normal(size=(20_000, 2))
    y = x[:, 0] > 3
    rare = classifier().fit(x, y).predict_proba(x)[:, 1]
    assert rare[y].mean() > 0.3
    assert rare.mean() == pytest.approx(y.mean(), rel=0.5)


CELLS = [
    st.floats(),
    st.integers(-(2**63), 2**63 - 1),
    st.sampled_from(["a", "b", "c", None]),
    st.booleans(),
    st.none() | st.dates(),
    st.just(7),
]


@settings(max_examples=20)
@given(data=st.data(), n_rows=st.integers(1, 12))
def test_any_tiny_table_gives_finite_answers(data, n_rows):
    def column(cells):
        return data.draw(st.lists(cells, min_size=n_rows, max_size=n_rows))

    kinds = data.draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))
    frame, y = pd.DataFrame(dict(enumerate(map(column, kinds)))), column(st.floats(-1e300, 1e300))
    assert np.isfinite(regressor(max_steps=50).fit(frame, y).predict(frame, return_std=True)).all()
    if n_rows > 1:
        found = classifier(max_steps=50).fit(frame, np.arange(n_rows) % 3).predict_proba(frame)
        np.testing.assert_allclose(found.sum(axis=1), 1)


def test_a_column_may_be_constant_in_the_rows_that_fit_the_noise():
    """Those are half of a large table's, so some of these columns, with two rows each, have none there."""
    rng = np.random.default_rng(0)
    x = np.full((2600, 17), np.nan)
    x[:, 0] = rng.normal(size=2600)
    x[np.arange(32), 1 + np.arange(32) // 2] = np.arange(32)
    frame = pd.DataFrame(x).join(pd.DataFrame(np.isnan(x[:, 1:]), columns=range(17, 33)))
    model = regressor(max_steps=40).fit(frame, x[:, 0] + rng.normal(size=2600))
    assert np.isfinite(model.predict(frame, return_std=True)).all()


def test_with_nothing_to_learn_it_predicts_the_mean():
    model = regressor().fit(FRAME[["receipt", "currency"]], Y)
    mean, std = model.predict(NEW[["receipt", "currency"]], return_std=True)
    np.testing.assert_allclose(mean, Y.mean(), atol=0.02)
    np.testing.assert_allclose(std, Y.std(), rtol=0.15)
    assert not model.feature_importances_.any()
    np.testing.assert_array_equal(regressor().fit(FRAME, np.full(1000, 0.1)).predict(NEW), 0.1)


def test_a_long_fit_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_PATIENT_SECONDS", 0)
    regressor(max_steps=8, progress=False).fit(FRAME, Y)
    assert not capsys.readouterr().err
    regressor(max_steps=8).fit(FRAME, Y)
    assert "seeking frequencies" in capsys.readouterr().err


def test_numbers_written_as_text_get_a_warning():
    with pytest.warns(UserWarning, match="'price' of X is text that looks like numbers"):
        regressor(max_steps=8).fit(FRAME.assign(price=FRAME.price.astype(str)), Y)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (NEW.assign(price="cheap"), "'price' of X held numbers in fit, but now holds text"),
        (NEW.assign(when=3), "held times in fit, but now holds numbers"),
        (NEW.assign(town=3), "held labels such as"),
        (NEW.drop(columns="age"), "missing:\n- age"),
        (NEW.iloc[:, ::-1], "same order"),
        (NEW.iloc[:0], "no rows"),
    ],
)
def test_bad_rows_to_predict(fitted, new, message):
    with pytest.raises(ValueError, match=message):
        fitted.predict(new)


def test_columns_named_by_numbers_keep_their_order_too():
    years = pd.DataFrame({2023: Y, 2024: MEAN})
    with pytest.raises(ValueError, match="same order"):
        regressor(max_steps=8).fit(years, Y).predict(years[[2024, 2023]])


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (regressor(max_steps=0), (Y,), "max_steps"),
        (regressor(n_components=10**12), (Y,), "would need"),
        (regressor(), (np.c_[Y, Y],), "MultiOutputRegressor"),
        (regressor(), (np.r_[np.nan, Y[1:]],), "NaN, first in row 0"),
        (regressor(), (Y, np.zeros(1000)), "zero"),
        (classifier(), (np.ones(1000),), "1 class"),
        (classifier(), (FRAME.town,), "missing labels"),
        (classifier(), (["a", "b", "a", np.nan] * 250,), "missing labels"),
        (regressor(), (FRAME.currency,), "use FourierClassifier"),
    ],
)
def test_bad_arguments_to_fit(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(FRAME, *arguments)
    with pytest.raises(NotFittedError):
        model.predict(FRAME)
