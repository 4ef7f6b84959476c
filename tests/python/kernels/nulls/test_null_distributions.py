"""The parts of a p-value, against quadrature, enumeration and permutations."""

import itertools

import numpy as np
import pytest
from scipy import stats

import lightkern as lk
from lightkern.kernels._nulls.asymptotic import asymptotics_of
from lightkern.kernels._nulls.chi_square import weighted_chi_square_tail
from lightkern.kernels._nulls.spectrum import shape_of
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.stored import compare_stored
from lightkern.kernels._statistics.moments import FeatureSums
from lightkern.kernels._statistics.stored import StoredFeatures


@pytest.mark.parametrize("value", [1e-20, 0.01, 1, 3.2, 3.2001, 10, 40, 400])
def test_the_tail_matches_a_closed_form(value):
    # With two degrees each, the terms are exponential, and their sum's tail is a sum of exponentials.
    weights = np.array([1, 0.5, 0.1])
    expected = sum(np.exp(-value / 2 / w) * np.prod(w / (w - weights[weights != w])) for w in weights)
    assert weighted_chi_square_tail(value, weights, [2, 2, 2]) == pytest.approx(expected, rel=0.08, abs=0)


@pytest.mark.parametrize("count", [1, 2, 30, 3000])
def test_the_tail_of_equal_weights_is_chi_square(count):
    for tail in (0.9, 0.5, 0.05, 1e-3, 1e-30):
        value = 1e-9 * stats.chi2.isf(tail, count)
        assert weighted_chi_square_tail(value, np.full(count, 1e-9)) == pytest.approx(tail, rel=0.08, abs=0)


def test_the_tail_falls_from_one_and_stays_positive():
    tails = [
        weighted_chi_square_tail(value, [1, 1e-3, -1e-17, 0])
        for value in [-1, 0, *np.logspace(-40, 300, 700)]
    ]
    assert tails[0] == 1
    assert tails[-1] > 0
    assert (np.diff(tails) <= 1e-15).all()


@pytest.mark.parametrize("sizes", [[3], [4], [6], [4, 3, 2, 1]])
def test_the_mean_and_variance_are_those_of_all_permutations(sizes):
    rng = np.random.default_rng(0)
    strata = Strata.of_sizes(np.array(sizes))
    x, y = (StoredFeatures(rng.exponential(size=(sum(sizes), width)), strata, 1) for width in (3, 2))
    orders = itertools.product(*(itertools.permutations(range(s.start, s.stop)) for s in strata.slices()))
    values = [np.square(x.values.T @ y.values[np.concatenate(order)]).sum() for order in orders]
    asymptotics = compare_stored(x, y).asymptotics()
    assert (asymptotics.mean, asymptotics.variance) == pytest.approx((np.mean(values), np.var(values)))


def test_shifted_sums_give_the_centred_traces():
    u = np.random.default_rng(1).exponential(size=(50, 4))
    squares = np.square(u).sum(axis=1)
    spectrum = FeatureSums(50, u.sum(axis=0), u.T @ u, squares @ u, squares @ squares, 1e-16).spectrum()
    gram = (u - u.mean(axis=0)) @ (u - u.mean(axis=0)).T
    expected = np.trace(gram), np.square(gram).sum(), np.square(np.diag(gram)).sum()
    assert (spectrum.trace, spectrum.square, spectrum.diagonal_square) == pytest.approx(expected)


def test_the_expected_count_of_two_rare_events():
    events = np.zeros((10_000, 1))
    events[:100] = 1
    spectrum = StoredFeatures(events, Strata.single(10_000), 1).spectrum
    assert asymptotics_of(spectrum, spectrum).expected_count == pytest.approx(1, rel=0.05)


def test_a_large_spectrum_is_summarised_without_changing_its_tail():
    values = 1 / np.arange(1, 301)
    rotation = stats.ortho_group.rvs(300, random_state=0)
    shape = shape_of(rotation * values @ rotation.T)
    for value in (7, 12, 30):
        assert shape.tail(value) == pytest.approx(weighted_chi_square_tail(value, values), rel=0.02)


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"strata": np.arange(150) % 5}])
def test_the_asymptotic_null_agrees_with_permutations(options):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(150, 2)) * (1 + np.arange(150) % 5)[:, None]
    y = rng.normal(size=150) * (1 + np.arange(150) % 5)
    limit = lk.hsic_test(x, y, null="asymptotic", **options)._null
    permuted = lk.hsic_test(x, y, null="permutation", n_permutations=4000, **options)._null.sample(4000, rng)
    assert limit.tail(np.quantile(permuted, 0.95)) == pytest.approx(0.05, abs=0.012)
    assert np.mean(limit.sample(4000, rng)) == pytest.approx(permuted.mean(), rel=0.03)
