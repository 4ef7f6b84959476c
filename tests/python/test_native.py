import os
import subprocess
import sys

import numpy as np

import lightkern as lk

COMPUTE = """
import numpy as np, lightkern as lk
x = np.random.default_rng(0).normal(size=(700, 3))
model = lk.LightRNN(9, epochs=1, allocation="random").fit(["a b c d", "d c a"] * 40)
print(lk.build_info()["isa"], lk.hsic(x, x**2), lk.mmd(x, x + 1), model.score("a b c"))
"""


def run(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True, timeout=300
    )


def test_the_baseline_module_gives_the_same_numbers():
    baseline, best = run(COMPUTE, LIGHTKERN_ISA="baseline").stdout.split(), run(COMPUTE).stdout.split()
    assert baseline[0] == "baseline"
    np.testing.assert_allclose(np.array(baseline[1:], float), np.array(best[1:], float), rtol=1e-3)


def test_an_unknown_instruction_set_is_named():
    assert (
        "LIGHTKERN_ISA is 'avx9'"
        in run("import lightkern; lightkern.build_info()", LIGHTKERN_ISA="avx9").stderr
    )


def test_omp_num_threads_caps_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert lk.build_info()["threads"] == 1
