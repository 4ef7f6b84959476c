"""Whatever it is given, a public function returns a finite, right answer or explains its refusal."""

import functools
import inspect
import itertools
import traceback
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import lightkern as lk
from lightkern.integrations.pgmpy import IndependenceTest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

LARGEST = np.finfo(float).max
SCALES = [1, 1, 1, 1e9, 1e-9, 1e30, 1e150, 1e-160, 1e300, 1e-300, 1e-320, LARGEST]
WILD_VALUES = [0, 5e-324, 1e300, -LARGEST, LARGEST, np.nan, np.inf]
LAYOUTS = {
    "plain": np.asarray,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=0)[::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "swapped bytes": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": lambda x: np.frombuffer(b"-" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "objects": lambda x: x.astype(object),
    "lists": lambda x: x.tolist(),
    "frame": pd.DataFrame,
}
ODD_DATA = [
    None,
    3,
    "text",
    {},
    {1, 2},
    [],
    [[]],
    [[1, 2], [3]],
    np.array(1.0),
    np.ones((12, 2, 2)),
    np.ones((12, 2), complex),
    np.zeros(12, [("a", float), ("b", int)]),
    np.arange(24).reshape(12, 2).astype("datetime64[D]"),
    np.arange(24).reshape(12, 2).astype("timedelta64[s]"),
    np.arange(24).reshape(12, 2).astype(np.longdouble),
    np.arange(24).reshape(12, 2).astype(bytes),
    np.ma.masked_equal(np.arange(24).reshape(12, 2), 3),
    [[10**400, row] for row in range(12)],
    [10**400, *range(11)],
    [2**70 * row for row in range(12)],
    [[None, "a"]] * 12,
    [None] * 12,
    [{"a": row} for row in range(12)],
    pd.Series([[row] for row in range(12)]),
    pd.Series([*range(11), None], dtype="Int64"),
    pd.DataFrame(index=range(12)),
    sparse.csr_array(np.eye(12, 2)),
    sparse.coo_matrix(np.eye(12, 2, dtype=bool)),
]
ODD_SETTINGS = [
    *(
        None,
        True,
        -1,
        0,
        1,
        3,
        np.int8(100),
        0.5,
        1e-320,
        1e-300,
        1e270,
        LARGEST,
        np.nan,
        np.inf,
        2**63,
        10**400,
    ),
    *(1j, "", "auto", "multi", b"auto", [], [1, 2], (1, None), {"a": 1}, np.ones(2), np.array(2), object()),
]
# Those of the odd settings that any function with the argument must take.
VALID_SETTINGS = {"gamma": 0.5, "nu": 3, "n_threads": 3, "random_state": np.int8(100), "standardize": True}


@st.composite
def matrices(draw, n_rows, n_columns):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    dtype = draw(st.sampled_from([*[float] * 6, np.float32, np.float16, np.int64, np.uint64, np.int8, bool]))
    if np.dtype(dtype).kind != "f":
        return rng.integers(0, 2 if dtype is bool else 2**64, (n_rows, n_columns), np.uint64).astype(dtype)
    x = rng.uniform(-1, 1, (n_rows, n_columns))
    for column in x.T:
        shape = draw(st.sampled_from([np.positive, np.positive, np.abs, np.sign, np.round, np.ones_like]))
        column[:] = shape(column) * draw(st.sampled_from(SCALES))
    if x.size and draw(st.integers(0, 3)) == 3:
        x.flat[rng.integers(x.size)] = draw(st.sampled_from(WILD_VALUES))
    with np.errstate(over="ignore"):
        return (
            x.astype(dtype)
            if dtype is float
            else x.clip(-np.finfo(dtype).max, np.finfo(dtype).max).astype(dtype)
        )


@st.composite
def tables(draw, count, rows=(12, 40, 12, 40, 130, 600, 4, 2, 1, 0), columns=(2, 1, 2, 3, 1, 5, 0)):
    shape = draw(st.sampled_from(rows)), draw(st.sampled_from(columns))
    return [draw(matrices(*shape)) for _ in range(count)]


def answer_or_none(call, *arguments, **options):
    """Return None for a refusal that was written for the user, and let any other error through."""
    try:
        return call(*arguments, **options)
    except (ValueError, TypeError) as error:
        frames = traceback.extract_tb(error.__traceback__)
        is_ours = "lightkern" in frames[-1].filename and frames[-1].line.startswith("raise")
        is_solvers = "core.assignment." in frames[-1].line and isinstance(error, ValueError)
        is_scikit_learns = any("sklearn" in frame.filename and "utils" in frame.filename for frame in frames)
        if not (is_ours or is_solvers or is_scikit_learns):
            raise
    return None


def checked(result):
    assert 0 <= result.pvalue <= 1
    assert result.statistic >= 0
    assert result.normalized is None or 0 <= result.normalized <= 1
    assert result.gamma is None or np.isfinite(result.gamma).all()
    return [result.statistic, result.pvalue]


def features(x, n_components=16, random_state=0, **options):
    z = lk.RandomFourierFeatures(n_components, random_state=random_state, **options).fit_transform(x)
    if z.shape[1] == 16 and "feature_map" not in options:
        np.testing.assert_allclose(np.square(z).sum(axis=1), 1, rtol=1e-4)  # k(x, x)
    return z


def ridge(x, y, sample_weight=None, n_components=16, random_state=0, **options):
    model = lk.FourierRidge(n_components, random_state=random_state, **options)
    predictions = model.fit(x, y, sample_weight).predict(x)
    if sample_weight is None and predictions.size and not options:
        targets = sparse.csr_array(y).toarray() if sparse.issparse(y) else np.asarray(y, float)
        # With a free intercept, the residuals add up to zero.
        assert np.abs((predictions - targets).mean(axis=0)).max() <= 1e-2 * np.abs(targets).max() + 1e-300
    return predictions


def svc(x, y=None, sample_weight=None, n_components=16, random_state=0, max_iter=60, **options):
    model = lk.FourierSVC(n_components, random_state=random_state, max_iter=max_iter, **options)
    return model.fit(x, y, sample_weight).decision_function(x)


def valid_weights(weights):
    assert weights.min() > 0
    assert weights.mean() == pytest.approx(1)
    return weights


def online_weights(x, y, **options):
    decorrelator = lk.OnlineDecorrelator(**options)
    return [valid_weights(decorrelator.update(batch)).max() for batch in (x, y)]


def accumulated(kind, x, y, **options):
    return checked(kind.from_sample(x, y, **options).update(x, y).update(y, x).test())


def all_pairs(x, **options):
    result = lk.hsic_matrix(x, **options)
    matrices = np.array([result.normalized, result.pvalue, result.adjusted_pvalue])
    assert ((matrices >= 0) & (matrices <= 1)).all()
    return matrices


def search_step(x, **options):
    test = IndependenceTest(x, **options)
    test(0, 1, [2])
    return [test.statistic_, test.p_value_]


def conditional(x, y, z, **options):
    return checked(lk.conditional_independence_test(x, y, z, **options))


def hsic_test(x, y, **options):
    return checked(lk.hsic_test(x, y, **options))


def mmd_test(x, y, **options):
    return checked(lk.mmd_test(x, y, **options))


def weights(x, **options):
    return valid_weights(lk.decorrelation_weights(x, **options))


def table_cost(row_loss, column_loss, **options):
    result = lk.assign_table(row_loss, column_loss, **options)
    return [result.cost, result.gap]


GOOD = list(np.random.default_rng(0).normal(size=(3, 12, 4)))
LABELS = np.arange(12) % 3
FEW = {"n_components": 8}
KERNELS = {"kernel": ["gaussian", "laplacian", "matern"], "gamma": ["median", "scale", 1.0]}
STATISTICS = KERNELS | {"standardize": [True, False], "nan_policy": ["raise", "omit"]}
NULLS = STATISTICS | {"null": ["asymptotic", "auto", "permutation"], "n_permutations": [9]}
EXACT = {"exact": [False, True]}
CONDITIONAL = {"method": ["rcot", "rcit"], "regression": ["adaptive", "published"], "n_components": [4]}

# name: (the call, its number of tables, the function whose arguments it takes, settings to draw from)
ENTRIES = {
    "features": (features, 1, lk.RandomFourierFeatures, KERNELS),
    "ridge": (ridge, 2, lk.FourierRidge, {}),
    "svc": (lambda x, **options: svc(x, np.arange(len(x)) % 3, **options), 1, lk.FourierSVC, KERNELS),
    "hsic": (lk.hsic, 2, lk.hsic, STATISTICS | EXACT),
    "mmd": (lk.mmd, 2, lk.mmd, STATISTICS | EXACT),
    "hsic_test": (hsic_test, 2, lk.hsic_test, NULLS | EXACT | {"gamma": ["median", 1.0, "multi", "auto"]}),
    "mmd_test": (mmd_test, 2, lk.mmd_test, NULLS | EXACT | {"gamma": ["median", "scale", 1.0, "auto"]}),
    "hsic_matrix": (all_pairs, 1, lk.hsic_matrix, NULLS),
    "hsic_scores": (lk.hsic_scores, 2, lk.hsic_scores, NULLS),
    "conditional": (conditional, 3, lk.conditional_independence_test, CONDITIONAL),
    "pgmpy": (search_step, 1, lk.conditional_independence_test, CONDITIONAL),
    "hsic_sums": (
        functools.partial(accumulated, lk.HSICAccumulator),
        2,
        lk.HSICAccumulator.from_sample,
        STATISTICS,
    ),
    "mmd_sums": (
        functools.partial(accumulated, lk.MMDAccumulator),
        2,
        lk.MMDAccumulator.from_sample,
        STATISTICS,
    ),
    "weights": (weights, 1, lk.decorrelation_weights, {"max_iter": [5]}),
    "online_weights": (online_weights, 2, lk.OnlineDecorrelator, {}),
    "assign_table": (table_cost, 2, lk.assign_table, {}),
}


def assert_finite_or_refused(call, *arguments, **options):
    answer = answer_or_none(call, *arguments, **options)
    assert answer is None or np.isfinite(answer).all()
    return answer


def assert_answered(call, *arguments, **options):
    """A function that refused everything would pass the other checks."""
    assert np.isfinite(call(*arguments, **options)).all()


def is_ordinary(array):
    sizes = np.abs(array.astype(float))
    return (
        len(array) >= 12 and array.shape[1] >= 3 and ((sizes == 0) | ((sizes > 1e-40) & (sizes < 1e40))).all()
    )


@pytest.mark.parametrize("name", ENTRIES)
@settings(max_examples=15)
@given(data=st.data())
def test_any_numbers_in_any_layout(name, data):
    call, n_tables, _, choices = ENTRIES[name]
    arrays = data.draw(tables(n_tables))
    options = {key: data.draw(st.sampled_from(values)) for key, values in choices.items()}
    layout = data.draw(st.sampled_from(list(LAYOUTS)))
    before = [array.copy() for array in arrays]
    answer = assert_finite_or_refused(call, *map(LAYOUTS[layout], arrays), **options)
    # assign_table may refuse ordinary arrays too, if they have more words than cells.
    if all(map(is_ordinary, arrays)) and name != "assign_table":
        assert answer is not None
    assert_answered(call, *map(LAYOUTS[layout], GOOD[:n_tables]), **options)
    for array, copy in zip(arrays, before, strict=True):
        np.testing.assert_array_equal(array, copy)
    if all(array.dtype != np.float32 for array in arrays):
        clean = assert_finite_or_refused(call, *(array.astype(float) for array in arrays), **options)
        assert (answer is None) == (clean is None) or not arrays[0].size
        if answer is not None and clean is not None:
            np.testing.assert_allclose(answer, clean, rtol=1e-5, atol=1e-7)


def failures_among(calls):
    """Try every call, so that one run shows each fault."""
    failures = []
    for label, call in calls:
        try:
            assert_finite_or_refused(call)
        except Exception as error:
            failures.append(f"{label}: {error!r}"[:300])
    return failures


@pytest.mark.parametrize("name", [name for name in ENTRIES if name != "svc"])
def test_things_that_are_not_tables_of_numbers(name):
    call, n_tables, _, choices = ENTRIES[name]
    options = {key: choices[key][0] for key in choices.keys() & {"null", "n_components"}}
    good = [table[:, :2] for table in GOOD[:n_tables]]
    assert_answered(call, *(table.astype(np.longdouble) for table in GOOD[:n_tables]), **options)
    assert not failures_among(
        (f"{place} {odd!r:.60}", functools.partial(call, *good[:place], odd, *good[place + 1 :], **options))
        for odd, place in itertools.product(ODD_DATA, range(n_tables))
    )


@pytest.mark.parametrize(
    ("call", "valid"),
    [
        (lambda odd: svc(odd, LABELS), GOOD[0]),
        (lambda odd: svc(GOOD[0], odd), LABELS),
        (lambda odd: svc(GOOD[0], LABELS, odd), LABELS + 1),
        (lambda odd: ridge(*GOOD[:2], odd), LABELS + 1),
        (lambda odd: hsic_test(*GOOD[:2], strata=odd, n_permutations=9), LABELS),
        (lambda odd: all_pairs(GOOD[0], strata=odd, n_permutations=9), LABELS),
        (lambda odd: conditional(*GOOD, strata=odd, n_components=2), ["one"] * 12),
        (lambda odd: np.concatenate(lk.linear_sum_assignment(odd)), GOOD[0]),
    ],
)
def test_odd_labels_weights_strata_and_costs(call, valid):
    assert_answered(call, valid)
    assert not failures_among((f"{odd!r:.60}", functools.partial(call, odd)) for odd in ODD_DATA)


@pytest.mark.parametrize("name", ENTRIES)
def test_odd_settings(name):
    call, n_tables, documented, choices = ENTRIES[name]
    usual = {
        key: values[-1]
        for key, values in choices.items()
        if key in ("kernel", "n_permutations", "n_components")
    }
    keys = [
        key
        for key, each in inspect.signature(documented).parameters.items()
        if each.default is not each.empty and key != "y"
    ]
    assert_answered(call, *GOOD[:n_tables], **usual)
    for key in VALID_SETTINGS.keys() & keys:
        assert_answered(call, *GOOD[:n_tables], **usual | {key: VALID_SETTINGS[key]})
    assert not failures_among(
        (f"{key}={odd!r:.30}", functools.partial(call, *GOOD[:n_tables], **usual | {key: odd}))
        for key, odd in itertools.product(keys, ODD_SETTINGS)
        # These two are valid, and only slow.
        if not (key == "n_components" and (isinstance(odd, np.int8) or str(odd) == "auto"))
    )


def test_the_adapters_explain_what_they_cannot_take():
    array, torch = pytest.importorskip("dask.array"), pytest.importorskip("torch")
    from lightkern.integrations import dask
    from lightkern.integrations.torch import reweighted_loss

    def lazy(odd):
        return array.from_array(odd, chunks=7) if type(odd) is np.ndarray else odd

    def loss(odd):
        is_numbers = type(odd) is np.ndarray and odd.dtype in (float, complex)
        hidden = torch.from_numpy(odd) if is_numbers else odd
        return reweighted_loss(torch.ones(12), hidden, lk.OnlineDecorrelator()).item()

    good = lazy(GOOD[0][:, :2])
    calls = {
        "hsic": lambda odd: checked(dask.hsic_test(lazy(odd), good, n_components=8)),
        "mmd": lambda odd: checked(dask.mmd_test(good, lazy(odd), n_components=8)),
        "ridge": lambda odd: dask.fit_ridge(lk.FourierRidge(8), lazy(odd), good).coef_,
        "torch": loss,
    }
    for call in calls.values():
        assert_answered(call, GOOD[1][:, :2])
    inputs = [
        *ODD_DATA,
        np.ones((12, 0)),
        np.ones((0, 2)),
        *(GOOD[1][:, :2] * unit for unit in (1e-300, 1e300)),
    ]
    assert not failures_among(
        (f"{name} {odd!r:.60}", functools.partial(call, odd))
        for name, call in calls.items()
        for odd in inputs
    )


def exact_total(values):
    return sum(Fraction(float(value)) for value in values)


def assert_least(total, totals, costs):
    rounding = Fraction(float(np.abs(costs[np.isfinite(costs)]).max(initial=0))) / 10**13
    assert total <= min(totals) + rounding


@given(tables(1, rows=range(6), columns=range(6)), st.sampled_from(list(LAYOUTS)), st.booleans())
def test_matchings_are_the_best_of_all(arrays, layout, maximize):
    costs = (-1 if maximize else 1) * arrays[0].astype(float)
    wide = costs if len(costs) <= costs.shape[1] else costs.T
    choices = [
        wide[range(len(wide)), order] for order in itertools.permutations(range(wide.shape[1]), len(wide))
    ]
    totals = [exact_total(choice) for choice in choices if np.isfinite(choice).all()]
    answer = answer_or_none(lk.linear_sum_assignment, LAYOUTS[layout](arrays[0]), maximize)
    if answer is None:
        assert layout == "objects" or not costs.size or not totals or not (costs > -np.inf).all()
    else:
        assert len(set(answer[0])) == len(set(answer[1])) == len(wide)
        assert_least(exact_total(costs[answer]), totals, costs)


@given(tables(2, rows=range(1, 5), columns=[2]), st.sampled_from(list(LAYOUTS)))
def test_tables_are_the_best_of_all(arrays, layout):
    by_row, by_column = losses = np.array(arrays, float)
    result = answer_or_none(lk.assign_table, *map(LAYOUTS[layout], arrays))

    def losses_at(cells):
        return [loss for word, (i, j) in enumerate(cells) for loss in (by_row[word, i], by_column[word, j])]

    if result is None:
        assert not (np.abs(losses) < 1e280).all()
    else:
        choices = map(losses_at, itertools.permutations(itertools.product(range(2), repeat=2), len(by_row)))
        cells = list(zip(result.rows, result.columns, strict=True))
        assert len(set(cells)) == len(by_row)
        totals = [exact_total(choice) for choice in choices if np.isfinite(choice).all()]
        assert_least(exact_total(losses_at(cells)), totals, losses)
