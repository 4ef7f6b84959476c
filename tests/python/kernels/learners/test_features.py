import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits, load_wine
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from lightkern import RandomFourierFeatures

WINE = scale(load_wine().data)[::3]
COUNTS = np.random.default_rng(0).poisson(0.7, (120, 6))
KERNELS_AND_SAMPLINGS = [
    (kernel, sampling)
    for kernel in ("gaussian", "laplacian", "matern")
    for sampling in ("iid", "orthogonal", "sobol")
    if (kernel, sampling) != ("laplacian", "orthogonal")
]


def features(x, n_components=64, random_state=0, **options):
    return RandomFourierFeatures(n_components, random_state=random_state, **options).fit_transform(x)


def gram(x, n_components, **options):
    mapped = features(x, n_components, **options)
    return mapped @ mapped.T


def exact(x, kernel, gamma, nu=1.5):
    if kernel == "matern":
        return Matern(1 / np.sqrt(2 * gamma), nu=nu)(x)
    return (rbf_kernel if kernel == "gaussian" else laplacian_kernel)(x, gamma=gamma)


@pytest.mark.parametrize("feature_map", ["cos_sin", "cos_bias"])
@pytest.mark.parametrize(("kernel", "sampling"), KERNELS_AND_SAMPLINGS)
def test_many_features_give_the_exact_kernel(kernel, sampling, feature_map):
    model = RandomFourierFeatures(
        20_000, kernel=kernel, sampling=sampling, feature_map=feature_map, random_state=0
    )
    mapped = model.fit_transform(WINE)
    assert np.abs(mapped @ mapped.T - exact(WINE, kernel, model.gamma_)).max() < 0.05


@pytest.mark.parametrize("nu", [0.05, 0.5, 2.5, np.inf])
@pytest.mark.parametrize("sampling", ["iid", "orthogonal", "sobol"])
def test_matern_smoothness(nu, sampling):
    x = WINE[:12, :3]
    estimate = gram(x, 20_000, kernel="matern", nu=nu, gamma=0.3, sampling=sampling)
    assert np.abs(estimate - exact(x, "matern", 0.3, nu)).max() < 0.03


@pytest.mark.parametrize(("kernel", "expected"), [("rbf", [0.368, 0.082]), ("laplacian", [0.368, 0.223])])
def test_known_values(kernel, expected):
    assert gram([[0, 0], [1, 1], [2, 1]], 100_000, kernel=kernel, gamma=0.5)[0, 1:] == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize(
    ("width", "kernel", "sampling"),
    [
        (1, "gaussian", "iid"),
        (1, "laplacian", "sobol"),
        (3, "gaussian", "orthogonal"),
        (3, "matern", "sobol"),
        (5, "matern", "orthogonal"),
    ],
)
def test_odd_widths_are_exact_and_unbiased(width, kernel, sampling):
    x = np.array([[0.0, 0], [1, 0.5], [-1, 1]])
    draws = [features(x, width, seed, gamma=0.4, kernel=kernel, sampling=sampling) for seed in range(400)]
    assert draws[0].shape == (3, width)
    grams = np.array([draw @ draw.T for draw in draws])
    assert (np.abs(grams.mean(0) - exact(x, kernel, 0.4)) < 4 * grams.std(0) / 20).all()


def test_defaults_beat_rbf_sampler():
    x = load_digits().data[:300]
    ours = RandomFourierFeatures(random_state=0).fit(x)
    theirs = RBFSampler(gamma=ours.gamma_, n_components=512, random_state=0).fit(x)
    truth = rbf_kernel(x, gamma=ours.gamma_)
    our_error, their_error = (
        np.linalg.norm(z @ z.T - truth) for z in (ours.transform(x), theirs.transform(x))
    )
    assert our_error < 0.5 * their_error


def read_only(x):
    x = x.astype(float)
    x.flags.writeable = False
    return x


FORMS = {
    "integer": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "fortran": lambda x: np.asfortranarray(x, float),
    "strided": lambda x: np.repeat(x.astype(float), 2, axis=1)[:, ::2],
    "big-endian": lambda x: x.astype(">f8"),
    "read-only": read_only,
    "csr": lambda x: sparse.csr_matrix(x.astype(float)),
    "csr32": lambda x: sparse.csr_array(x.astype(np.float32)),
    "coo": sparse.coo_array,
    "frame": pd.DataFrame,
    "list": lambda x: x.tolist(),
}


@pytest.mark.parametrize("gamma", ["median", "scale"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_values_of_a_clean_copy(form, gamma):
    x = FORMS[form](COUNTS)
    mapped = features(x, gamma=gamma)
    assert mapped.dtype == (np.float32 if form.endswith("32") else np.float64)
    np.testing.assert_allclose(
        mapped, features(COUNTS.astype(float), gamma=gamma), atol=1e-6 if form.endswith("32") else 1e-13
    )
    np.testing.assert_array_equal(x.toarray() if sparse.issparse(x) else x, COUNTS)


def test_booleans_are_zeros_and_ones():
    np.testing.assert_array_equal(features(COUNTS > 0), features((COUNTS > 0).astype(float)))


def test_dense_and_sparse_rows_share_a_fit():
    model = RandomFourierFeatures(33, random_state=0).fit(COUNTS + 2)
    np.testing.assert_allclose(model.transform(sparse.csr_array(COUNTS)), model.transform(COUNTS), atol=1e-13)


def test_sparse_input_too_large_to_be_dense():
    n = 200_000  # 320 GB if dense
    x = sparse.eye_array(n, format="csr")
    model = RandomFourierFeatures(8, random_state=0).fit(x)
    assert model.gamma_ == pytest.approx(0.25)
    np.testing.assert_allclose(model.transform(x)[:3], model.transform(x[:3].toarray()), atol=1e-12)


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e9), (np.float64, 1e15), (np.float32, 1e6)])
def test_an_offset_leaves_the_kernel_alone(kernel, dtype, offset):
    x = COUNTS.astype(dtype)
    np.testing.assert_allclose(
        gram(x + dtype(offset), 256, kernel=kernel),
        gram(x, 256, kernel=kernel),
        atol=1e-5 if dtype == np.float32 else 1e-12,
    )


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_leave_float32_features_alone(unit):
    np.testing.assert_allclose(features((WINE * unit).astype(np.float32)), features(WINE), atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("dtype", "wild"), [(np.float32, 1e12), (np.float32, -3e38), (np.float64, 1e20), (np.float64, 1e308)]
)
def test_a_wild_value_is_far_from_everything(form, dtype, wild):
    x = WINE.astype(dtype)
    x[0, 0] = wild
    kernel = gram(form(x), 4096, gamma=0.05)
    assert kernel[0, 0] == pytest.approx(1, abs=1e-4)
    assert np.abs(kernel[0, 1:]).max() < 0.1
    assert np.abs(kernel[1:, 1:] - rbf_kernel(WINE[1:], gamma=0.05)).max() < 0.05


def test_one_seed_and_gamma_give_the_same_features_whatever_fit_saw():
    seen = (WINE[:1], np.tile(WINE, (30, 1)) * 5 + 1000)
    first, second = (
        RandomFourierFeatures(31, gamma=0.1, random_state=3).fit(x).transform(WINE) for x in seen
    )
    np.testing.assert_allclose(first, second, atol=1e-10)


def test_threads_chunks_and_pickling_change_nothing():
    x = np.random.default_rng(0).normal(size=(1001, 9)).astype(np.float32)
    model = RandomFourierFeatures(77, random_state=0, n_threads=1).fit(x)
    copy = pickle.loads(pickle.dumps(model)).set_params(n_threads=3)
    np.testing.assert_array_equal(
        model.transform(x), np.vstack([copy.transform(x[:1]), copy.transform(x[1:])])
    )


def test_bandwidths():
    def gamma(x, **options):
        return RandomFourierFeatures(2, random_state=0, **options).fit(x).gamma_

    assert gamma(WINE) == pytest.approx(0.5 / np.median(pdist(WINE)) ** 2)
    assert gamma(WINE, kernel="laplacian") == pytest.approx(1 / np.median(pdist(WINE, "cityblock")))
    assert gamma(COUNTS, gamma="scale") == pytest.approx(1 / (6 * COUNTS.var()))
    assert gamma(np.ones((5, 2))) == gamma(np.ones((5, 2)), gamma="scale") == gamma([[3.0]]) == 1
    assert gamma(np.arange(100_000.0)[:, None]) == pytest.approx(0.5 / 29_289**2, rel=0.15)  # sorted
    rare = np.zeros((100_000, 1))
    rare[777] = 10
    assert gamma(rare) == gamma(sparse.csr_array(rare)) == pytest.approx(0.005)


def test_names_and_pandas_output():
    frame = pd.DataFrame(WINE[:4, :2], columns=["a", "b"], index=list("wxyz"))
    mapped = RandomFourierFeatures(3).set_output(transform="pandas").fit_transform(frame)
    assert list(mapped.columns) == [f"randomfourierfeatures{i}" for i in range(3)]
    assert list(mapped.index) == list("wxyz")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 0}, "n_components"),
        ({"n_components": 2.5}, "n_components"),
        ({"gamma": -1}, "gamma"),
        ({"gamma": np.nan}, "gamma"),
        ({"gamma": "multi"}, "gamma"),
        ({"kernel": "poly"}, "kernel"),
        ({"kernel": "matern", "nu": 0}, "nu"),
        ({"kernel": "laplacian", "sampling": "orthogonal"}, "rotation"),
        ({"feature_map": "sin"}, "feature_map"),
        ({"sampling": "halton"}, "sampling"),
        ({"random_state": "seed"}, "random_state"),
        ({"n_threads": 0}, "n_threads"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        RandomFourierFeatures(**options).fit(WINE)


def test_bad_data():
    model = RandomFourierFeatures(8).fit(WINE)
    with pytest.raises(ValueError, match=r"3 features.*13 features"):
        model.transform(WINE[:, :3])
    with pytest.raises(ValueError, match="0 sample"):
        model.transform(WINE[:0])
    with pytest.raises(ValueError, match="masked"):
        model.transform(np.ma.masked_greater(WINE, 2))
    with pytest.raises(ValueError, match="rescale"):
        features(WINE * 1e200)
    for value, word in ((np.nan, "NaN"), (-np.inf, "infinity")):
        x = WINE.copy()
        x[7, 2] = value
        for call in (model.transform, features):
            for form in (x, sparse.csr_array(x)):
                with pytest.raises(ValueError, match=f"X contains {word}, first in row 7"):
                    call(form)


@given(
    x=arrays(
        np.float32,
        st.tuples(st.integers(1, 9), st.integers(1, 5)),
        elements=st.floats(width=32, allow_nan=False, allow_infinity=False),
    ),
    n_pairs=st.integers(1, 20),
    kernel=st.sampled_from(["gaussian", "laplacian", "matern"]),
)
def test_any_finite_row_maps_to_a_unit_vector(x, n_pairs, kernel):
    np.testing.assert_allclose(np.linalg.norm(features(x, 2 * n_pairs, kernel=kernel), axis=1), 1, atol=1e-5)


def test_scikit_learn_conventions():
    check_estimator(RandomFourierFeatures(16), on_skip=None)


def test_drawing_a_basis_needs_no_scikit_learn():
    code = "from lightkern.kernels._fourier import basis, bandwidth; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", f"import sys; {code}"], check=False).returncode == 0
