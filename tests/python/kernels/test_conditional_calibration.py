"""A quick, seeded subset of the conditional test's calibration study."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, kstest

import lightkern as lk


def pvalues(draw, trials=40, **options):
    samples = (draw(np.random.default_rng(trial)) for trial in range(trials))
    return np.array(
        [lk.conditional_independence_test(*data, n_threads=1, **options).pvalue for data in samples]
    )


def assert_level_holds(values):
    assert (values < 0.05).sum() <= binom.ppf(0.998, len(values), 0.05)
    assert kstest(values, "uniform", alternative="greater").pvalue > 0.001


def model(respond, n_columns, n_rows=1000, shared=0.0):
    def draw(rng):
        z = rng.normal(size=(n_rows, n_columns))
        noises = rng.normal(size=(2, n_rows)) + shared * rng.normal(size=n_rows)
        return respond(z, noises[0]), respond(z, noises[1]), z

    return draw


RESPONSES = {
    "additive": lambda z, e: np.sin(2 * z[:, 0]) + z[:, -1] ** 2 / 2 + e / 2,
    "index": lambda z, e: np.tanh(z.sum(axis=1) / z.shape[1] ** 0.5) + 0.3 * e,
    "post-nonlinear": lambda z, e: (z.mean(axis=1) + e) ** 3,
    "heteroscedastic": lambda z, e: z[:, -1] + np.exp(z[:, 0] / 2) * e,
    "product": lambda z, e: z[:, 0] * z[:, -1] + e / 2,
}


@pytest.mark.parametrize("n_columns", [1, 3, 10])
@pytest.mark.parametrize("name", RESPONSES)
def test_level_and_power(name, n_columns):
    assert_level_holds(pvalues(model(RESPONSES[name], n_columns), 20))
    assert (pvalues(model(RESPONSES[name], n_columns, shared=0.5), 5) < 0.05).sum() >= 4


def test_rcit_holds_its_level():
    assert_level_holds(pvalues(model(RESPONSES["additive"], 3), method="rcit"))


def test_the_published_regression_holds_with_one_column_and_fails_with_ten():
    assert_level_holds(pvalues(model(RESPONSES["additive"], 1), regression="published"))
    assert (pvalues(model(RESPONSES["additive"], 10), 10, regression="published") < 0.05).mean() > 0.7


def coins(rng):
    z = rng.normal(size=(500, 2))
    return *(rng.random((2, 500)) < expit(2 * z.sum(axis=1))), z


def mostly_zero(rng):
    z = rng.normal(size=500)
    return *((rng.random((2, 500)) < 0.1) * (z + rng.normal(size=(2, 500)))), z


def sorted_binary(rng):
    z = np.arange(300) > 100
    return *(3 * z + rng.normal(size=(2, 300))), z


def repeated_column(rng):
    z = rng.normal(size=300)
    return *(z**2 + rng.normal(size=(2, 300))), np.column_stack([z, z, 2 * z])


def few_rows(rng):
    z = rng.normal(size=(20, 2))
    return *(z[:, 0] + rng.normal(size=(2, 20))), z


def wide_x(rng):
    z = rng.normal(size=(50, 1))
    return z + rng.normal(size=(50, 225)), z + rng.normal(size=(50, 1)), z


@pytest.mark.parametrize("draw", [coins, mostly_zero, sorted_binary, repeated_column, few_rows, wide_x])
def test_level_holds_on_awkward_data(draw):
    assert_level_holds(pvalues(draw))


def test_a_z_wider_than_its_rows_warns():
    def draw(rng):
        cause = rng.normal(size=50)
        return *(cause + rng.normal(size=(2, 50))), cause[:, None] + rng.normal(size=(50, 225))

    with pytest.warns(UserWarning, match="principal components"):
        assert_level_holds(pvalues(draw, 25))


def test_subject_effects_need_strata():
    subject = np.tile(np.arange(10), 20)

    def draw(rng, shared=0.0):
        z, common = rng.normal(size=(2, 200))
        effects = rng.normal(size=(2, 10))[:, subject]
        return *(effects + 0.1 * (z + shared * common + rng.normal(size=(2, 200)))), z

    assert_level_holds(pvalues(draw, strata=subject))
    assert (pvalues(draw, 10) < 0.05).mean() > 0.7
    assert (pvalues(lambda rng: draw(rng, shared=1), 10, strata=subject) < 0.05).all()


def test_many_rows_in_float32():
    def draw(rng):
        z, e, f = rng.standard_normal((3, 100_000), dtype=np.float32)
        return np.sin(z) + e, np.sin(z) + f, z

    assert_level_holds(pvalues(draw, 6))
