"""The adapters, inside the real libraries."""

import pickle
import subprocess
import sys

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
