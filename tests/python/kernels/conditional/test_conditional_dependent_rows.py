"""Serial rows, clusters and small strata: their arithmetic against NumPy, their warnings, and odd input."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag, toeplitz

import lightkern as lk
from conditional_designs import DESIGNS, autoregression
from lightkern._native import core
from lightkern.kernels._conditional.rows.row_maps import Filter, WithinGroups, group_sums
from lightkern.kernels._conditional.rows.whitening import _error_filters
from lightkern.kernels._samples.strata import Strata

run = lk.conditional_independence_test
seeded = settings(max_examples=25, deadline=None, derandomize=True)
group_sizes = st.lists(st.integers(1, 30) | st.just(150), min_size=1, max_size=80).map(np.array)


def draw(name, strength=0.0, seed=0, **changes):
    return {**DESIGNS[name](np.random.default_rng(seed), strength), **changes}


@seeded
@given(group_sizes, st.integers(1, 3))
def test_group_maps_equal_their_matrices(sizes, n_threads):
    groups, rng = Strata.of_sizes(sizes), np.random.default_rng(0)
    values, directions = rng.normal(size=(sizes.sum(), 3)), rng.normal(size=(sizes.sum(), 2))
    parts = zip(*(np.split(each, groups.starts[1:-1]) for each in (values, directions)), strict=True)
    expected = np.concatenate([rows - q @ (q.T @ rows) for rows, q in parts])
    np.testing.assert_allclose(
        WithinGroups(groups, directions).of_values(values, n_threads), expected, atol=1e-9
    )
    np.testing.assert_allclose(
        group_sums(values, groups), np.add.reduceat(values, groups.starts[:-1]), atol=1e-9
    )


def test_the_filter_makes_an_autoregression_white_and_starts_again_after_each_gap():
    correlations = [1, 0.8]
    while len(correlations) < 130:
        correlations.append(1.2 * correlations[-1] - 0.5 * correlations[-2])
    runs = [1, 130, 2, 7]
    covariance = block_diag(*(toeplitz(correlations[:length]) for length in runs))
    depths = np.concatenate([np.arange(length) for length in runs]).clip(max=2).astype(np.int32)
    matrix = Filter(depths, _error_filters(np.array([0.8, -0.5]))).of_values(np.eye(len(depths)), 2)
    innovation_variance = (1 - 0.8**2) * (1 - 0.5**2)
    np.testing.assert_allclose(matrix @ covariance @ matrix.T, innovation_variance * np.eye(140), atol=1e-12)


def test_partial_autocorrelations_do_not_reach_across_gaps():
    series = autoregression(np.random.default_rng(0), (4000, 5), 1.2, -0.5).reshape(-1, 1)
    depths = np.tile(np.arange(5, dtype=np.int32), 4000)
    found = core.conditional.partial_autocorrelations(series, depths, 6)
    np.testing.assert_allclose(found, [0.8, -0.5, 0, 0, 0, 0], atol=0.04)
    with pytest.raises(ValueError, match="gap"):
        core.conditional.partial_autocorrelations(series, depths[::-1].copy(), 6)


def warnings_of(**data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run(**data)
    assert all(each.filename == __file__ for each in caught)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("name", ["AR(1), φ = 0.9, n = 2,000", "AR(2) cycles", "4 subjects of 200 steps"])
def test_series_get_a_warning_unless_serial_is_given(name):
    assert "serial=True" in warnings_of(**draw(name, serial=None))
    assert not warnings_of(**draw(name, serial=False))
    assert not warnings_of(**draw(name, serial=True))


def test_repeated_subjects_get_a_warning_that_names_clusters():
    assert "clusters=" in warnings_of(**draw("200 clusters", clusters=None))
    assert not warnings_of(**draw("200 clusters"))


@pytest.mark.parametrize("seed", range(5))
def test_harmless_orders_get_no_warning(seed):
    rng = np.random.default_rng(seed)
    z, e, f = autoregression(rng, (3, 400), 0.9)
    shuffled, (u, v) = rng.permutation(400), rng.normal(size=(2, 400))
    assert not warnings_of(x=(z + e)[shuffled], y=(z + f)[shuffled], z=z[shuffled])
    assert not warnings_of(x=z + e, y=z + v, z=z)
    assert not warnings_of(x=np.sort(z) + u, y=np.sort(z) + v, z=np.sort(z))


def test_random_walks_get_a_warning_that_says_what_to_do():
    assert "differences" in warnings_of(**draw("random walks"))


def test_gaps_do_not_close_up_time():
    data = draw("30% missing")
    kept = np.isfinite(data["x"])
    closed = run(data["x"][kept], data["y"][kept], data["z"][kept], serial=True)
    gapped = run(**data)
    assert (gapped.n_samples, gapped.n_omitted, gapped.null) == (kept.sum(), (~kept).sum(), "long-run")
    assert gapped.pvalue != closed.pvalue
    in_z = {**data, "x": np.nan_to_num(data["x"]), "z": np.where(kept[:, None], data["z"], np.nan)}
    assert tuple(run(**in_z)) == tuple(gapped)


def test_a_panel_may_be_sorted_by_time_or_by_subject():
    data = draw("10 subjects of 50 steps")
    order = np.argsort(data["strata"], kind="stable")
    by_subject = {name: data[name][order] for name in ("x", "y", "z", "strata")}
    assert tuple(run(**by_subject, serial=True)) == pytest.approx(tuple(run(**data)))


def test_clusters_may_be_scattered_and_named_by_text():
    data = draw("50 clusters")
    order = np.random.default_rng(0).permutation(len(data["x"]))
    scattered = {name: values[order] for name, values in data.items()}
    names = pd.Series(scattered.pop("clusters")).map("school {}".format)
    result = run(**scattered, clusters=names)
    assert result.n_clusters == 50
    assert result.pvalue == pytest.approx(run(**data).pvalue, abs=0.05)
    with pytest.raises(ValueError, match="clusters"):
        run(**scattered, clusters=names.mask(names.index == 3))
    assert run(**scattered, clusters=names.mask(names.index == 3), nan_policy="omit").n_omitted == 1


def test_copies_of_a_row_add_no_evidence_if_they_are_its_cluster():
    def pvalue(seed):
        z, e, f = np.repeat(np.random.default_rng(seed).normal(size=(3, 60)), 6, axis=1)
        return run(z + e, z + f, z, clusters=np.arange(360) // 6).pvalue

    assert sum(pvalue(seed) < 0.05 for seed in range(20)) <= 3


@pytest.mark.parametrize("design", [{"serial": True}, {"clusters": np.arange(300) // 6}])
def test_with_nothing_given_the_design_goes_to_hsic(design):
    x, y = autoregression(np.random.default_rng(0), (2, 300), 0.5)
    assert tuple(run(x, y, None, **design)) == tuple(lk.hsic_test(x, y, **design))


@pytest.mark.parametrize("name", ["AR(1), φ = 0.9, n = 2,000", "200 clusters", "12 rows, curved"])
def test_neither_threads_nor_the_order_of_x_and_y_matter(name):
    data = draw(name)
    result = run(**data, n_threads=1)
    assert tuple(run(**data, n_threads=3)) == tuple(result)
    assert run(**{**data, "x": data["y"], "y": data["x"]}).pvalue == pytest.approx(result.pvalue, rel=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(seeded, max_examples=80)
@given(
    st.integers(12, 300),
    st.integers(1, 4),
    st.sampled_from([1, 2, 5, 10**6]),
    st.sampled_from([None, 1, 2, 3, 7, 120]),
    st.sampled_from(["independent", "serial", "clusters", "crossed clusters"]),
    st.sampled_from([{}, {"method": "rcit"}, {"regression": "published"}, {"gamma": "auto"}]),
)
def test_any_design_gives_a_probability(n_rows, n_columns, n_levels, stratum_size, design, options):
    rng, rows = np.random.default_rng(n_rows), np.arange(n_rows)
    table = (rng.integers(n_levels, size=(n_rows, n_columns + 2)).cumsum(axis=0) // 3).astype(float)
    table[5, n_rows % 3] = np.nan
    result = run(
        table[:, 0],
        table[:, 1],
        table[:, 2:],
        strata=stratum_size and rows // stratum_size,
        serial=design == "serial",
        clusters={"clusters": rows // 3, "crossed clusters": rows % 5}.get(design),
        nan_policy="omit",
        **options,
    )
    assert 0 <= result.pvalue <= 1
    assert 0 <= result.statistic < np.inf
