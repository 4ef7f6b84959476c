"""The adapters, inside the real libraries."""

import pickle
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lightkern as lk
from lightkern.integrations import causallearn, pgmpy

EDGES = {"ab", "ac", "bd", "de"}


@pytest.fixture(scope="module")
def frame():
    a, *noise = np.random.default_rng(0).normal(size=(5, 700))
    b, c = a**2 + noise[0], 2 * np.abs(a) + noise[1]
    d = 2 * np.sin(b) + noise[2]
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": np.abs(d) + noise[3]})


@pytest.fixture
def pc():
    search = pytest.importorskip("causallearn.search.ConstraintBased.PC").pc
    return lambda data, test, **options: search(np.asarray(data), 0.01, test, show_progress=False, **options)


def edges_of(graph):
    return {"abcde"[i] + "abcde"[j] for i, j in np.argwhere(graph.graph) if i < j}


def test_pc_finds_a_nonlinear_graph_that_fishers_z_misses(frame, pc):
    found = pc(frame, causallearn.register())
    assert edges_of(found.G) == EDGES
    assert edges_of(pc(frame, "fisherz").G) != EDGES
    assert pickle.loads(pickle.dumps(found)).test(0, 4, [1, 2, 3]) == found.test(0, 4, [1, 2, 3])


def test_fci_finds_the_graph(frame):
    fci = pytest.importorskip("causallearn.search.ConstraintBased.FCI").fci
    assert edges_of(fci(frame.to_numpy(), causallearn.register(), 0.01, show_progress=False)[0]) == EDGES


def test_batches_do_not_pass_for_causes(pc):
    rng = np.random.default_rng(0)
    batch = rng.integers(4, size=500)
    data = 2 * rng.normal(size=(4, 3))[batch] + rng.normal(size=(500, 3))
    within, pooled = causallearn.register(strata=batch), causallearn.register()
    assert not edges_of(pc(data, within).G)
    assert edges_of(pc(data, pooled).G)
    assert not edges_of(pc(data, pooled, strata=batch).G)


def test_the_disk_cache_is_left_alone(frame, pc, tmp_path):
    with pytest.warns(UserWarning, match="cache_path"):
        pc(frame[["a", "b"]], causallearn.register(), cache_path=str(tmp_path / "cache.json"))
    assert not list(tmp_path.iterdir())


def test_a_bad_option_fails_on_registering():
    with pytest.raises(ValueError, match="method"):
        causallearn.register(method="kci")


@pytest.mark.parametrize("variant", ["stable", "parallel"])
def test_pgmpy_finds_the_graph(frame, variant):
    search = pytest.importorskip("pgmpy.causal_discovery").PC
    test = pgmpy.IndependenceTest(frame)
    found = search(ci_test=test, variant=variant, significance_level=0.01, n_jobs=1, show_progress=False).fit(
        frame
    )
    assert {"".join(sorted(edge)) for edge in found.skeleton_.edges()} == EDGES


def test_pgmpy_searches_a_frame_with_gaps_as_the_manual_says(frame):
    search = pytest.importorskip("pgmpy.causal_discovery").PC
    gappy = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.02)
    test = pgmpy.IndependenceTest(gappy, nan_policy="omit")
    found = search(ci_test=test, significance_level=0.01, n_jobs=1, show_progress=False).fit(gappy.dropna())
    assert {"".join(sorted(edge)) for edge in found.skeleton_.edges()} == EDGES


def test_fisher_c_accepts_the_true_graph_and_refuses_one_that_lacks_an_edge(frame):
    fisher_c = pytest.importorskip("pgmpy.metrics").FisherC
    from pgmpy.base import DAG

    metric = fisher_c(ci_test=pgmpy.IndependenceTest(frame, method="rcot"), show_progress=False)
    graph = DAG([tuple(edge) for edge in sorted(EDGES)])
    assert metric.evaluate(frame, graph) > 0.05
    graph.remove_edge("a", "b")
    assert metric.evaluate(frame, graph) < 0.01


def test_edge_strengths_are_near_the_partial_correlations():
    pytest.importorskip("pgmpy", minversion="1.1.2", reason="edge_strength takes no test in pgmpy 1.1.0")
    graph = pytest.importorskip("pgmpy.base").DAG([("a", "c"), ("b", "c"), ("noise", "c")])
    a, b, noise, e = np.random.default_rng(0).normal(size=(4, 3000))
    table = pd.DataFrame({"a": a, "b": b, "noise": noise, "c": a + 0.3 * b + e})
    strengths = graph.edge_strength(table, ci_test=pgmpy.IndependenceTest(table))
    for cause, partial_correlation in ("a", 0.5**0.5), ("b", 0.3 / 1.09**0.5):
        assert 0.7 < strengths[cause, "c"] / partial_correlation < 1
    assert strengths["noise", "c"] < 0.04


def test_the_expert_loop_finds_the_graph_with_its_default_thresholds(frame):
    search = pytest.importorskip("pgmpy.causal_discovery").ExpertInLoop
    found = search(
        ci_test=pgmpy.IndependenceTest(frame),
        orientation_fn=lambda first, second, **_: tuple(sorted([first, second])),
        show_progress=False,
    ).fit(frame)
    assert {"".join(edge) for edge in found.causal_graph_.edges()} == EDGES


def test_gaps_need_nan_policy_and_not_mvpc_as_the_manual_says(frame, pc):
    gappy = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.02)
    name = causallearn.register(nan_policy="omit")
    assert edges_of(pc(gappy, name).G) == EDGES
    if version("causal-learn") != "0.1.4.2":  # whose mvpc refuses every registered test
        assert edges_of(pc(gappy, name, mvpc=True).G) != EDGES


@pytest.mark.parametrize("design", [{"serial": True}, {"clusters": np.arange(700) % 50}])
def test_a_search_passes_on_how_the_rows_depend(frame, design):
    table = frame.assign(gaps=frame.c.where(frame.index % 9 > 0))
    options = {**design, "nan_policy": "omit", "method": "rcot"}
    test = pgmpy.IndependenceTest(table, **options)
    test("a", "e", ["d"])
    test = pickle.loads(pickle.dumps(test))
    for y in "c", "gaps":
        expected = lk.conditional_independence_test(table.b, table[y], table.a, **options).pvalue
        assert pvalue(test, "b", y, ["a"]) == pytest.approx(expected, rel=1e-3)


def pvalue(test, *names):
    assert test(*names) is (test.p_value_ >= 0.05)
    return test.p_value_


@pytest.mark.parametrize("method", ["auto", "rcot", "rcit"])
@pytest.mark.parametrize("given", [[], ["a", "b", "d"]])
def test_no_order_matters(frame, method, given):
    answers = {
        pvalue(pgmpy.IndependenceTest(table, method=method), x, y, z)
        for table in (frame, frame.iloc[:, ::-1])
        for x, y in ("ce", "ec")
        for z in (given, given[::-1])
    }
    assert len(answers) == 1


def test_answers_are_the_functions_with_labels_strata_and_gaps(frame):
    table = frame.assign(label=np.where(frame.e > 1, "high", "low"), gaps=frame.c.where(frame.index % 9 > 0))
    options = {"strata": frame.index % 2, "nan_policy": "omit", "method": "rcot"}
    test = pgmpy.IndependenceTest(table, **options)
    for x, y, z in [("b", "c", "a"), ("b", "label", "d"), ("b", "gaps", "a"), ("a", "d", "label")]:
        expected = lk.conditional_independence_test(table[x], table[y], table[z], **options).pvalue
        assert pvalue(test, x, y, [z]) == pytest.approx(expected, rel=1e-3)


def test_the_second_look_finds_a_link_that_cancels_and_keeps_the_level():
    rng = np.random.default_rng(0)

    def rejections(strength, **options):
        count = 0
        for z, e, f in rng.normal(size=(60, 3, 400)):
            table = pd.DataFrame({"z": z, "x": 2 * z + e, "y": f + strength * np.abs(2 * z + e)})
            count += not pgmpy.IndependenceTest(table, **options)("x", "y", ["z"])
        return count

    assert rejections(0.0) <= 8
    assert rejections(0.5) > 2 * rejections(0.5, method="rcot")


def test_mistakes_are_named(frame):
    with pytest.raises(ValueError, match="no column 'f'"):
        pgmpy.IndependenceTest(frame)("a", "f")
    with pytest.raises(ValueError, match="must differ"):
        pgmpy.IndependenceTest(frame)("a", "b", ["a"])
    with pytest.raises(ValueError, match="row 3"):
        pgmpy.IndependenceTest(frame.assign(a=frame.a.where(frame.index != 3)))


def test_a_missing_library_names_the_install_command():
    script = (
        "import sys; sys.modules.update(causallearn=None, pgmpy=None, dask=None)\n"
        "from lightkern.integrations import causallearn, dask, pgmpy\n"
        "causallearn.register()"
    )
    assert (
        '".[causal]"' in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


def test_a_test_that_was_pickled_in_format_1_goes_on_and_is_saved_under_public_names():
    library = pytest.importorskip("causallearn.utils.cit")
    opened = pickle.loads(Path(__file__).with_name("causallearn-test-1.pickle").read_bytes())
    saved_again = pickle.dumps(opened)
    assert b"lightkern.kernels" not in saved_again
    assert b"_blank_test" not in saved_again
    fresh = library.CIT(opened.data, causallearn.register())
    for test in (opened, pickle.loads(saved_again)):
        assert [test(0, 1, [2]), test(0, 3, [2])] == pytest.approx([fresh(0, 1, [2]), fresh(0, 3, [2])])
