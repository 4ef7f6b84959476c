"""The C library as a user gets it: its files, and its numbers against Python's."""

import ctypes
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import lightkern as lk
from device_runners import BUILD, EMULATORS, TOLERANCES, Probe, emulator

ROOT = BUILD.parent
RUNTIME = BUILD / "runtime"
SHARED = RUNTIME / "lib/liblightkern.so"
ARM_TARGETS = [pytest.param(target, marks=pytest.mark.emulated) for target in EMULATORS]


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module", params=[pytest.param(None, id="native"), *ARM_TARGETS])
def any_probe(request, tmp_path_factory):
    return Probe.build(tmp_path_factory.mktemp("probe"), request.param)


@pytest.mark.parametrize("target", ARM_TARGETS)
def test_the_neon_kernels_give_the_scalar_kernels_bits(target):
    program = BUILD / f"c-library-{target}/test_int8_kernels"
    report = output_of(*emulator(target), program, "--success", "--no-colors")
    assert "logged: neon" in report
    assert "Status: SUCCESS" in report


@pytest.mark.parametrize("precision", TOLERANCES)
def test_scores_are_pythons(any_probe, model_file, precision, lines):
    lines = [*lines, "the \0cat sat"]
    expected = lk.LightRNN.load(model_file, precision=precision).score_batch(lines)
    scores = any_probe.run("score", model_file, precision, lines=lines)
    np.testing.assert_allclose(scores, expected, rtol=0, atol=TOLERANCES[precision])


def test_fine_tuning_learns_what_pythons_does(any_probe, model_files, tmp_path):
    text = ["The dog saw the cat"] * 200
    any_probe.run("tune", model_files["whitespace"], tmp_path / "tuned.lk", lines=text)
    in_python = lk.LightRNN.load(model_files["whitespace"])
    before = in_python.score(text[0])
    gain_in_python = in_python.fine_tune(text).score(text[0]) - before
    gain_in_c = lk.LightRNN.load(tmp_path / "tuned.lk").score(text[0]) - before
    assert gain_in_python > 0.1
    assert gain_in_c == pytest.approx(gain_in_python, rel=0.2)


def test_the_interface_from_c(model_files, tmp_path):
    program = tmp_path / "test_interface"
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsanitize=address,undefined"]
    library = [f"-I{RUNTIME}/include", RUNTIME / "lib/liblightkern.a", "-lstdc++", "-lm"]
    output_of("cc", *flags, Path(__file__).with_name("test_interface.c"), *library, "-o", program)
    assert output_of(program, model_files["punctuation"], tmp_path / "saved.lk") == "passed\n"


def test_cmake_finds_both_libraries_for_the_example(model_files, tmp_path):
    output_of("cmake", "-S", ROOT / "examples/c", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={RUNTIME}")
    output_of("cmake", "--build", tmp_path)
    model = lk.LightRNN.load(model_files["whitespace"])
    words, probabilities = zip(*model.predict_next("The cat", 3, starts_with="s"), strict=True)
    for program in ("suggest", "suggest_static"):
        score, *rows = output_of(tmp_path / program, model_files["whitespace"], "The cat s").splitlines()
        assert float(score.split()[-1]) == pytest.approx(model.score("The cat s"), abs=1e-3)
        assert tuple(row.split()[0] for row in rows) == words
        assert [float(row.split()[1]) for row in rows] == pytest.approx(probabilities, abs=1e-3)


def test_the_library_exports_its_header_and_nothing_else():
    declared = re.findall(
        r"^LK_API .*?(lk_\w+)\(", (RUNTIME / "include/lightkern.h").read_text(), re.MULTILINE
    )
    exported = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", SHARED).split()
    assert "lk_score" in declared
    assert sorted(exported) == sorted(declared)


def test_the_library_needs_no_python_and_starts_no_thread():
    needed = re.findall(r"NEEDED.*\[([a-z+-]+)", output_of("readelf", "--dynamic", SHARED))
    assert {name for name in needed if not name.startswith("ld-")} == {"libc", "libm"}
    undefined = output_of("nm", "--undefined-only", "--demangle", RUNTIME / "lib/liblightkern.a")
    assert "malloc" in undefined
    assert not re.search(r"pthread_create|std::thread|\bPy", undefined)


def test_one_model_serves_many_threads_each_with_its_own_error(model_files, lines):
    c = ctypes.CDLL(str(SHARED))
    c.lk_open.restype, c.lk_score.restype = ctypes.c_void_p, ctypes.c_double
    c.lk_last_error.restype = c.lk_version.restype = ctypes.c_char_p
    assert c.lk_version().decode() == lk.__version__
    model = ctypes.c_void_p(c.lk_open(bytes(model_files["words"])))

    def work(number):
        assert c.lk_open(b"absent-%d.lk" % number) is None
        scores = [c.lk_score(model, line.encode()) for line in lines * 3]
        assert b"absent-%d.lk" % number in c.lk_last_error()
        return scores

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(work, range(8)))
    assert together == [work(8)] * 8
    c.lk_close(model)
