"""A quick, seeded subset of the conditional test's calibration study."""

import itertools

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, kstest

import lightkern as lk
from conditional_designs import DESIGNS, STRENGTHS


def pvalues(draw, trials=40, **options):
    samples = (draw(np.random.default_rng(trial)) for trial in range(trials))
    return np.array(
        [lk.conditional_independence_test(*data, n_threads=1, **options).pvalue for data in samples]
    )


def assert_level_holds(cells):
    """A few dozen trials cannot tell a level of 0.05 from 0.2, so the cells are also judged together."""
    pooled = np.concatenate(list(cells.values()))
    assert len(pooled) >= 300
    for name, values in {**cells, "pooled": pooled}.items():
        assert (values < 0.05).sum() <= binom.ppf(0.999, len(values), 0.05), name
    assert kstest(pooled, "uniform", alternative="greater").statistic < 0.12


def test_the_check_refuses_a_level_that_each_cell_alone_could_hide():
    valid = np.linspace(0.025, 0.975, 20)
    assert_level_holds(dict.fromkeys(range(15), valid))
    with pytest.raises(AssertionError, match="pooled"):
        assert_level_holds(dict.fromkeys(range(15), np.append(valid[:-1], 0.01)))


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


SHAPES = list(itertools.product(RESPONSES, [1, 3, 10]))


def test_level_holds_on_the_standard_models():
    assert_level_holds({(name, width): pvalues(model(RESPONSES[name], width), 20) for name, width in SHAPES})


@pytest.mark.parametrize(("name", "n_columns"), SHAPES)
def test_power(name, n_columns):
    assert (pvalues(model(RESPONSES[name], n_columns, shared=0.5), 5) < 0.05).sum() >= 4


def test_the_published_regression_fails_with_ten_columns():
    assert (pvalues(model(RESPONSES["additive"], 10), 10, regression="published") < 0.05).mean() > 0.7


def test_a_product_of_three_columns_among_ten_is_found_and_removed():
    draw = model(lambda z, e: z[:, 0] * z[:, 5] * z[:, 9] + e / 2, 10)
    assert (pvalues(draw, 20) < 0.05).sum() <= 3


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


def wide_z(rng):
    cause = rng.normal(size=50)
    return *(cause + rng.normal(size=(2, 50))), cause[:, None] + rng.normal(size=(50, 225))


def many_rows_in_float32(rng):
    z, e, f = rng.standard_normal((3, 100_000), dtype=np.float32)
    return np.sin(z) + e, np.sin(z) + f, z


SUBJECT = np.tile(np.arange(10), 20)


def subjects(rng, shared=0.0):
    z, common = rng.normal(size=(2, 200))
    effects = rng.normal(size=(2, 10))[:, SUBJECT]
    return *(effects + 0.1 * (z + shared * common + rng.normal(size=(2, 200)))), z


def test_level_holds_on_awkward_data_and_with_other_options():
    awkward = [coins, mostly_zero, sorted_binary, repeated_column, few_rows, wide_x]
    cells = {draw.__name__: pvalues(draw) for draw in awkward}
    with pytest.warns(UserWarning, match="principal components"):
        cells["wide z"] = pvalues(wide_z, 25)
    cells["float32"] = pvalues(many_rows_in_float32, 6)
    cells["strata"] = pvalues(subjects, strata=SUBJECT)
    cells["rcit"] = pvalues(model(RESPONSES["additive"], 3), method="rcit")
    cells["published"] = pvalues(model(RESPONSES["additive"], 1), regression="published")
    cells["ladder"] = pvalues(model(RESPONSES["additive"], 1, 300), 20, gamma="auto")
    assert_level_holds(cells)


def test_subject_effects_need_strata():
    assert (pvalues(subjects, 10, serial=False) < 0.05).mean() > 0.7
    assert (pvalues(lambda rng: subjects(rng, shared=1), 10, strata=SUBJECT) < 0.05).all()


def design_pvalues(name, strength, trials):
    draws = (DESIGNS[name](np.random.default_rng([len(name), trial]), strength) for trial in range(trials))
    return np.array([lk.conditional_independence_test(**data, n_threads=1).pvalue for data in draws])


DEPENDENT_ROWS = [
    *("AR(1), φ = 0.9, n = 200", "AR(2) cycles", "30% missing", "100 subjects of 8 steps"),
    *("4 rows, linear", "6 rows, curved", "6 rows, own slopes"),
    *("20 clusters", "200 pairs", "50 clusters, x varies within them"),
]


@pytest.mark.filterwarnings("ignore:a series wanders")
def test_level_holds_on_serial_rows_small_strata_and_clusters():
    assert_level_holds({name: design_pvalues(name, 0.0, 30) for name in DEPENDENT_ROWS})


@pytest.mark.filterwarnings("ignore:a series wanders")
def test_power_on_dependent_rows_is_near_that_of_the_right_parametric_test():
    rates = {name: (design_pvalues(name, STRENGTHS[name], 10) < 0.05).mean() for name in DEPENDENT_ROWS}
    assert min(rates.values()) >= 0.5, rates
    assert np.mean(list(rates.values())) >= 0.75, rates


def rare_events(rng, z_kind, link=0.0):
    """Most samples have no row with both events."""
    z = rng.normal(size=1500)
    z, rate = {
        "coin": (z > 0, 0.01),
        "normal": (z, 0.01),
        "subgroup": (z > 1.6, 0.08 * (z > 1.6)),  # both events gather in a few rows
    }[z_kind]
    x, y = rng.random((2, 1500)) < rate
    return x, y | (x & (rng.random(1500) < link)), z


@pytest.mark.parametrize("z_kind", ["coin", "normal", "subgroup"])
def test_rare_events_that_never_meet_are_no_sign_of_dependence(z_kind):
    assert (pvalues(lambda rng: rare_events(rng, z_kind)) < 0.05).mean() <= 0.1
    assert (pvalues(lambda rng: rare_events(rng, z_kind, link=0.9), trials=10) < 0.05).mean() >= 0.6


@pytest.mark.parametrize(
    "design",
    [{"serial": True}, {"clusters": np.arange(1500) // 15}, {"strata": np.arange(1500) // 15}],
    ids=min,
)
def test_rare_events_hold_the_level_in_each_design(design):
    assert (pvalues(lambda rng: rare_events(rng, "coin"), trials=20, **design) < 0.05).mean() <= 0.15
