"""The checks that are too slow for CI. Run it as `make release-check`, on x86-64 Linux, with all committed.

It needs Debian's clang, libclang-rt-dev, g++-aarch64-linux-gnu, g++-arm-linux-gnueabihf and qemu-user, and
the oldest and the newest Python that lightkern supports: python3.11 and python3.15, or those that
OLDEST_PYTHON and NEWEST_PYTHON name.
Every step runs even if one fails. Steps that use the wheel need an earlier `wheel` step.
"""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "release"
OLDEST_PYTHON = os.environ.get("OLDEST_PYTHON", "python3.11")
NEWEST_PYTHON = os.environ.get("NEWEST_PYTHON", "python3.15")
PROGRAMS = [OLDEST_PYTHON, NEWEST_PYTHON, "g++", "clang++", "aarch64-linux-gnu-g++", "qemu-aarch64"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
EXTRAS = ["plot", "tables", "dask"]  # those that every Python has
FUZZ_MINUTES = 10

WITHOUT_AVX = """
import numpy as np, lightkern as lk
assert lk.build_info()["isa"] == "baseline", lk.build_info()
x = np.random.default_rng(0).normal(size=(300, 2))
assert abs(lk.hsic(x, x**2) / lk.hsic(x, x**2, exact=True) - 1) < 0.2
assert list(lk.linear_sum_assignment([[4, 1], [2, 9]])[1]) == [1, 0]
assert lk.LightRNN(16).fit(["the cat sat"] * 200).predict_next("the", k=1)[0][0] == "cat"
"""


class CheckError(Exception):
    """A step found a fault."""


def run(*command: str | Path, cwd: str | Path = ROOT, **variables: str) -> None:
    print("+", *command, flush=True)
    subprocess.run(command, cwd=cwd, env=os.environ | variables, check=True)


def new_environment(python: str, folder: Path, *packages: str | Path, **variables: str) -> Path:
    run(python, "-m", "venv", "--clear", folder)
    run(folder / "bin/python", "-m", "pip", "install", "--quiet", *packages, cwd=folder, **variables)
    return folder / "bin"


def demo_and_tests(python: str, *packages: str | Path, compiler: str, **variables: str) -> None:
    """Install into a new environment outside the checkout, and try what was installed."""
    with tempfile.TemporaryDirectory() as folder:
        tools = PROJECT["dependency-groups"]["test"]
        programs = new_environment(python, Path(folder), *packages, *tools, **variables)
        run(programs / "python", "-m", "pip", "list", "--format=freeze")
        check = f"import lightkern as lk; assert {compiler!r} in lk.build_info()['compiler']"
        run(programs / "python", "-c", check, cwd=folder)
        run(programs / "lightkern", "demo", cwd=folder)
        run(programs / "python", "-m", "pytest", "--quiet")


def repaired_wheel() -> Path:
    wheels = list(WORK.glob("wheel/repaired/*.whl"))
    if not wheels:
        raise CheckError("there is no wheel yet; run the `wheel` step")
    return wheels[0]


def wheel() -> None:
    """An sdist, a wheel from it by GCC, auditwheel's repair, and a look inside."""
    folder = WORK / "wheel"
    shutil.rmtree(folder, ignore_errors=True)
    run(sys.executable, "-m", "build", "--sdist", "--outdir", folder)
    pip = new_environment(OLDEST_PYTHON, folder / "builder", "pip") / "pip"
    run(
        pip,
        "wheel",
        "--quiet",
        "--no-deps",
        "--no-cache-dir",
        *folder.glob("*.tar.gz"),
        cwd=folder,
        CXX="g++",
    )
    run("auditwheel", "repair", "--wheel-dir", folder / "repaired", *folder.glob("*.whl"))

    with zipfile.ZipFile(repaired_wheel()) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    needed = [path.relative_to(ROOT / "python").as_posix() for path in ROOT.glob("python/**/*.pyi")]
    needed += ["lightkern/py.typed", "licenses/LICENSE", *(path.name for path in ROOT.glob("licenses/*"))]
    if missing := [each for each in needed if not any(name.endswith(each) for name in names)]:
        raise CheckError(f"the wheel lacks {missing}")
    allowed = re.compile(r"lightkern/.*\.(py|pyi|so|typed)|lightkern-.*\.dist-info/.*")
    if stray := [name for name in names if not allowed.fullmatch(name)]:
        raise CheckError(f"the wheel should not hold {stray}")
    for platform in ("linux", "macos", "windows"):  # fails if its configuration is invalid, or builds nothing
        run("cibuildwheel", "--platform", platform, "--print-build-identifiers")


def oldest() -> None:
    """The wheel on the oldest Python, with each dependency and each extra at its lower bound."""
    project = PROJECT["project"]
    bounds = project["dependencies"] + [
        each for extra in project["optional-dependencies"].values() for each in extra
    ]
    pins = [bound.replace(">=", "==") for bound in bounds]
    demo_and_tests(OLDEST_PYTHON, repaired_wheel(), *pins, compiler="GCC")


def newest() -> None:
    """`pip install git+file://…` by Clang, on the newest Python and dependencies."""
    source = f"lightkern[{','.join(EXTRAS)}] @ git+{ROOT.as_uri()}"
    demo_and_tests(NEWEST_PYTHON, source, compiler="Clang", CC="clang", CXX="clang++")


def wheel_python() -> Path:
    return new_environment(OLDEST_PYTHON, WORK / "environment", f"{repaired_wheel()}[tables]") / "python"


def no_avx() -> None:
    """The wheel on an emulated CPU without AVX."""
    run("qemu-x86_64", "-cpu", "Nehalem", wheel_python(), "-c", WITHOUT_AVX, cwd=WORK)


def build(name: str, source: Path, *options: str) -> Path:
    """Build with CMake alone. Python only says where the libraries' headers lie."""
    eigen = Path(importlib.util.find_spec("eigency").origin).with_name("eigen")
    options += ("-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", f"-DLIGHTKERN_EIGEN_DIR={eigen}")
    json_headers = Path(importlib.util.find_spec("nlohmann_json").origin).with_name("include")
    options += (f"-DLIGHTKERN_JSON_DIR={json_headers}",)
    run("cmake", "-S", source, "-B", WORK / name, "-G", "Ninja", *options)
    run("cmake", "--build", WORK / name)
    return WORK / name


def core_tests(name: str, *options: str) -> None:
    folder = build(name, ROOT, "-DLIGHTKERN_TESTS=ON", "-DLIGHTKERN_BEST_ISA_ONLY=ON", *options)
    run("ctest", "--test-dir", folder, "--output-on-failure", "--no-tests=error")


def sanitized(name: str, sanitizers: str) -> None:
    """With no build type, Eigen's assertions are on too."""
    flags = f"-O1 -g1 -fsanitize={sanitizers} -fno-sanitize-recover=all"
    core_tests(name, "-DCMAKE_CXX_COMPILER=g++", f"-DCMAKE_CXX_FLAGS={flags}")


def aarch64() -> None:
    """The C++ tests, cross-compiled and emulated."""
    core_tests(
        "aarch64",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
        "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;/usr/aarch64-linux-gnu",
    )


def example() -> None:
    """The C++ example, as a project of its own."""
    run(build("example", ROOT / "examples/cpp") / "match_points")


def fuzz() -> None:
    """The model loader and the table reader, side by side."""
    command = (wheel_python(), "tests/fuzz/fuzz.py")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: run(*command, name, "--minutes", str(FUZZ_MINUTES)), ("model", "table")))


def fuzz_runtime() -> None:
    """The C++ loader and tokenizer, under libFuzzer."""
    run("make", "demo")  # installs lightkern beside the headers that the fuzzers need
    for target in ("loader", "tokenizer"):
        run(sys.executable, "tools/fuzz_runtime.py", target, "--minutes", str(FUZZ_MINUTES))


STEPS = {
    "wheel": wheel,
    "oldest": oldest,
    "newest": newest,
    "no-avx": no_avx,
    "aarch64": aarch64,
    "asan-ubsan": lambda: sanitized("asan-ubsan", "address,undefined"),
    "tsan": lambda: sanitized("tsan", "thread"),
    "example": example,
    "c-library-on-arm": lambda: run("make", "test-arm"),
    "fuzz": fuzz,
    "fuzz-runtime": fuzz_runtime,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(STEPS))
    names = parser.parse_args().steps or list(STEPS)
    if unknown := set(names) - set(STEPS):
        parser.error(f"there is no step {unknown.pop()}; pick from {', '.join(STEPS)}")
    if absent := [program for program in PROGRAMS if not shutil.which(program)]:
        parser.error(f"{', '.join(absent)} not found; --help says what to install")
    verdicts, n_failed = [], 0
    for name in names:
        print(f"\n== {name}", flush=True)
        began, verdict = time.monotonic(), "passed"
        try:
            STEPS[name]()
        except (subprocess.CalledProcessError, CheckError) as error:
            verdict, n_failed = f"FAILED: {error}", n_failed + 1
        verdicts.append(f"{name}, {(time.monotonic() - began) / 60:.1f} minutes: {verdict}")
        print(verdicts[-1], flush=True)
    print("\n== summary", *verdicts, sep="\n")
    return 1 if n_failed else 0


if __name__ == "__main__":
    sys.exit(main())
