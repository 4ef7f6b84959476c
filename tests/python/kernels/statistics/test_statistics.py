"""hsic and mmd against kernel matrices built in NumPy."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.gaussian_process.kernels import Matern

import lightkern as lk

KERNELS = [("gaussian", 1.5), ("laplacian", 1.5), ("matern", 0.5), ("matern", 1.5), ("matern", 2.5)]


def kernel_matrix(a, b, gamma, kernel="gaussian", nu=1.5):
    if kernel == "matern":
        return Matern(1 / np.sqrt(2 * gamma), nu=nu)(a, b)
    return np.exp(-gamma * cdist(a, b, "cityblock" if kernel == "laplacian" else "sqeuclidean"))


def centred_product(first, second):
    centring = np.eye(len(first)) - 1 / len(first)
    return np.trace(first @ centring @ second @ centring) / len(first) ** 2


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(203, 3))
    return x, x**2 + 0.5 * rng.normal(size=x.shape)


@pytest.mark.parametrize(("kernel", "nu"), KERNELS)
def test_exact_statistics_equal_their_definitions(pair, kernel, nu):
    x, y = pair
    options = {"kernel": kernel, "nu": nu, "standardize": False, "exact": True}
    expected = centred_product(kernel_matrix(x, x, 0.3, kernel, nu), kernel_matrix(y, y, 0.7, kernel, nu))
    assert lk.hsic(x, y, gamma=(0.3, 0.7), **options) == pytest.approx(expected, rel=1e-10)
    y = y[:77]
    xx, yy, xy = (kernel_matrix(a, b, 0.3, kernel, nu).mean() for a, b in ((x, x), (y, y), (x, y)))
    assert lk.mmd(x, y, gamma=0.3, **options) == pytest.approx(xx + yy - 2 * xy, rel=1e-10)


@pytest.mark.parametrize("statistic", [lk.hsic, lk.mmd])
@pytest.mark.parametrize(("kernel", "nu"), KERNELS[:3])
def test_features_converge_to_the_exact_statistic(pair, statistic, kernel, nu):
    exact = statistic(*pair, kernel=kernel, nu=nu, exact=True)

    def error(width):
        found = [
            statistic(*pair, kernel=kernel, nu=nu, n_components=width, random_state=seed) for seed in range(4)
        ]
        return np.abs(np.array(found) / exact - 1).mean()

    assert error(1024) < min(0.04, error(16) / 2)


def test_the_median_bandwidth_and_the_normalised_statistic(pair):
    x, y = pair
    result = lk.hsic_test(x, y, standardize=False, exact=True)
    gammas = [0.5 / np.median(pdist(values)) ** 2 for values in pair]
    first, second = kernel_matrix(x, x, gammas[0]), kernel_matrix(y, y, gammas[1])
    assert result.gamma == pytest.approx(gammas)
    assert result.normalized == pytest.approx(
        centred_product(first, second)
        / np.sqrt(centred_product(first, first) * centred_product(second, second))
    )
    assert lk.hsic_test(x, x).normalized == pytest.approx(1)
    assert lk.mmd_test(x, y, standardize=False).gamma == pytest.approx(
        0.5 / np.median(pdist(np.vstack(pair))) ** 2
    )


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"n_components": 301}, {"n_components": 1}])
def test_a_test_reports_its_statistic(pair, options):
    for statistic, test in ((lk.hsic, lk.hsic_test), (lk.mmd, lk.mmd_test)):
        assert test(*pair, **options).statistic == pytest.approx(statistic(*pair, **options), rel=1e-9)


def test_one_wild_value_does_not_flatten_a_column(pair):
    x, y = pair
    wild = x.copy()
    wild[0] = 1e300
    for exact in (False, True):
        assert lk.hsic(wild, y, exact=exact) == pytest.approx(lk.hsic(x, y, exact=exact), rel=0.15)


def test_layouts_and_dtypes_give_the_values_of_a_clean_copy():
    from scipy import sparse

    x = np.random.default_rng(1).integers(9, size=(700, 2))
    y = x[:, 0] ** 2
    expected = lk.hsic(x.astype(float), y.astype(float))
    frozen = x.astype(float)
    frozen.flags.writeable = False
    for variant in (
        x,
        x.tolist(),
        np.asfortranarray(frozen),
        frozen.repeat(2, axis=1)[:, ::2],
        frozen,
        x.astype(">f8"),
        x.astype(np.uint8),
        x.astype(object),
        sparse.csr_array(x),
    ):
        assert lk.hsic(variant, y) == pytest.approx(expected, rel=1e-12)
    assert lk.hsic(x.astype(np.float32), y.astype(np.float32)) == pytest.approx(expected, rel=1e-4)


def test_memory_does_not_grow_with_the_rows():
    x = np.random.default_rng(2).integers(100, size=(1_500_000, 8), dtype=np.int16)
    lk.mmd(x[:9], x[9:20])
    tracemalloc.start()
    lk.mmd(x, x[:100], n_components=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6 < 8 * x.size / 2


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(4, 60), st.integers(1, 4), st.integers(1, 40), st.booleans(), st.integers(0, 2**31))
def test_symmetry_and_row_order(n, columns, width, exact, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.standard_cauchy((2, n, columns))
    order = rng.permutation(n)
    for statistic in (lk.hsic, lk.mmd):
        value = statistic(x, y, n_components=width, exact=exact)
        assert value >= 0
        assert statistic(y[order], x[order], n_components=width, exact=exact) == pytest.approx(
            value, rel=1e-7
        )


def test_far_more_features_than_rows_need_no_square_of_them(pair):
    x, y = (values[:40] for values in pair)
    assert lk.hsic(x, y, n_components=60_000) == pytest.approx(lk.hsic(x, y, exact=True), rel=0.005)


@pytest.mark.parametrize("exact", [False, True])
def test_a_very_wide_bandwidth_tends_to_the_linear_kernel(pair, exact):
    x, y = (values[:, 0] for values in pair)
    result = lk.hsic_test(x, y, gamma=1e-10, exact=exact)
    assert result.normalized == pytest.approx(np.corrcoef(x, y)[0, 1] ** 2, rel=1e-3)


def test_numbers_stored_as_text_get_a_warning():
    x = np.random.default_rng(0).normal(size=100)
    with pytest.warns(UserWarning, match="x is text that seldom repeats"):
        lk.hsic(x.astype(str), x)
