"""The checks that are too slow for CI. Run it as `make release-check`, on x86-64 Linux, with all committed.

It needs Debian 12 with clang, libclang-rt-dev, g++-aarch64-linux-gnu, g++-arm-linux-gnueabihf, qemu-user,
nodejs, chromium and chromium-driver; emscripten, or micromamba to fetch it; and the oldest and the newest
Python that lightkern supports: python3.11 and python3.15, or those that OLDEST_PYTHON and NEWEST_PYTHON name.
Every step runs even if one fails. Steps that use the wheel need an earlier `wheel` step.
"""

import argparse
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "release"
OLDEST_PYTHON = os.environ.get("OLDEST_PYTHON", "python3.11")
NEWEST_PYTHON = os.environ.get("NEWEST_PYTHON", "python3.15")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
EXTRAS = ["plot", "tables", "dask"]  # those that every Python has
FUZZ_MINUTES = 10

FOR_AARCH64 = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DCMAKE_SYSTEM_NAME=Linux",
    "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
    "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
)
# The emulated Python is Debian 12's, whose C and C++ libraries are those of the cross compiler.
DEBIAN_RELEASE = "bookworm"
DEBIAN_PYTHON = "3.11"
DEBIAN_WHEEL_TAGS = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 37))]  # to glibc 2.36
# Emulation is too slow for the whole suite. These reach the solvers, the features and the model's file.
EMULATED_TESTS = [
    "tests/python/test_native.py",
    "tests/python/assignment/test_linear_sum_assignment.py",
    "tests/python/stored/test_pickles.py",
]

SMOKE_TEST = """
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
        side_by_side = ("--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile")
        run(programs / "python", "-m", "pytest", "--quiet", *side_by_side, OPENBLAS_NUM_THREADS="1")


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
    run("qemu-x86_64", "-cpu", "Nehalem", wheel_python(), "-c", SMOKE_TEST, cwd=WORK)


def package_folder(name: str) -> Path:
    return Path(importlib.util.find_spec(name).origin).parent


def configure(name: str, source: Path, *options: str) -> Path:
    headers = (
        f"-DLIGHTKERN_EIGEN_DIR={package_folder('eigency') / 'eigen'}",
        f"-DLIGHTKERN_JSON_DIR={package_folder('nlohmann_json') / 'include'}",
    )
    run("cmake", "-S", source, "-B", WORK / name, "-G", "Ninja", *headers, *options)
    return WORK / name


def build(name: str, source: Path, *options: str) -> Path:
    """Build with CMake alone. Python only says where the libraries' headers lie."""
    folder = configure(name, source, "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", *options)
    run("cmake", "--build", folder)
    return folder


def core_tests(name: str, *options: str) -> None:
    folder = build(name, ROOT, "-DLIGHTKERN_TESTS=ON", "-DLIGHTKERN_BEST_ISA_ONLY=ON", *options)
    run("ctest", "--test-dir", folder, "--output-on-failure", "--no-tests=error")


def sanitized(name: str, sanitizers: str) -> None:
    """With no build type, Eigen's assertions are on too."""
    flags = f"-O1 -g1 -fsanitize={sanitizers} -fno-sanitize-recover=all"
    core_tests(name, "-DCMAKE_CXX_COMPILER=g++", f"-DCMAKE_CXX_FLAGS={flags}")


def aarch64() -> None:
    """The C++ tests, cross-compiled and emulated."""
    emulator = "qemu-aarch64;-L;/usr/aarch64-linux-gnu"
    core_tests("aarch64", *FOR_AARCH64, f"-DCMAKE_CROSSCOMPILING_EMULATOR={emulator}")


def debian_mirror() -> str:
    """The one that this system uses."""
    query = ("indextargets", "--no-release-info", "--format=$(REPO_URI)", f"Release: {DEBIAN_RELEASE}")
    mirrors = subprocess.check_output(("apt-get", *query, "Component: main"), text=True).split()
    if not mirrors:
        raise CheckError(f"apt has no source for Debian {DEBIAN_RELEASE}; run this step on that release")
    return mirrors[0]


def unpack_arm64_python(folder: Path) -> Path:
    """Debian's Python and all that it needs. apt gets lists of its own, so the system's stay as they are."""
    apt, sysroot = folder / "apt", folder / "sysroot"
    for name in ("lists/partial", "archives/partial", "no-sources"):
        (apt / name).mkdir(parents=True)
    (apt / "status").touch()  # nothing counts as installed, so every dependency is fetched
    (apt / "sources.list").write_text(f"deb {debian_mirror()} {DEBIAN_RELEASE} main\n")
    (apt / "apt.conf").write_text(f"""
        #clear APT::Architectures;
        #clear APT::Update;  // its hooks work on the system's own folders
        APT {{ Architecture "arm64"; Architectures {{ "arm64"; }}; Install-Recommends "false"; }};
        Dir {{ State "{apt}"; State::status "{apt}/status"; Cache "{apt}"; }};
        Dir::Etc {{ SourceList "{apt}/sources.list"; SourceParts "{apt}/no-sources"; }};
    """)
    apt_get = ("apt-get", "--config-file", apt / "apt.conf", "--quiet", "--yes")
    run(*apt_get, "update", "--error-on=any")
    packages = (f"python{DEBIAN_PYTHON}", f"libpython{DEBIAN_PYTHON}-dev", "libstdc++6")
    run(*apt_get, "install", "--download-only", *packages)
    for package in sorted(apt.glob("archives/*.deb")):
        run("dpkg-deb", "--extract", package, sysroot)
    return sysroot


def install_aarch64_wheels(site: Path) -> None:
    platforms = [f"--platform={tag}_aarch64" for tag in DEBIAN_WHEEL_TAGS]
    target = (f"--python-version={DEBIAN_PYTHON}", *platforms, "--only-binary=:all:", f"--target={site}")
    packages = PROJECT["project"]["dependencies"] + PROJECT["dependency-groups"]["test"]
    run(sys.executable, "-m", "pip", "install", "--quiet", *target, *packages)


def write_launcher(launcher: Path, sysroot: Path, site: Path) -> None:
    """A script that acts as that Python. It is also its sys.executable, so tests can start processes."""
    home, python = sysroot / "usr", sysroot / f"usr/bin/python{DEBIAN_PYTHON}"
    variables = [f"PYTHONHOME={home}", f"PYTHONPATH={site}", "PYTHONNOUSERSITE=1"]
    command = ["env", *variables, "qemu-aarch64", "-L", sysroot, "-0", launcher, python]
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    launcher.chmod(0o755)


def configure_aarch64_module(python: Path, sysroot: Path) -> Path:
    return configure(
        "aarch64-python/module",
        ROOT,
        *FOR_AARCH64,
        "-DLIGHTKERN_PYTHON=ON",
        f"-DPython_EXECUTABLE={python}",
        f"-DPython_INCLUDE_DIR={sysroot}/usr/include/python{DEBIAN_PYTHON}",
        f"-Dpybind11_DIR={package_folder('pybind11') / 'share/cmake/pybind11'}",
        f"-DCMAKE_CXX_FLAGS=-idirafter {sysroot}/usr/include",  # for Debian's pyconfig.h of each processor
    )


def aarch64_python() -> None:
    """The Python package, cross-compiled and emulated."""
    folder = WORK / "aarch64-python"
    shutil.rmtree(folder, ignore_errors=True)
    python, site = folder / "python", folder / "site-packages"
    sysroot = unpack_arm64_python(folder)
    install_aarch64_wheels(site)
    write_launcher(python, sysroot, site)

    module = configure_aarch64_module(python, sysroot)
    run("cmake", "--build", module)
    host_files = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "python/lightkern", site / "lightkern", ignore=host_files)
    run("cmake", "--install", module, "--prefix", site)

    run(python, "-c", SMOKE_TEST, cwd=folder)
    run(python, "-m", "pytest", "--quiet", *EMULATED_TESTS)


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


class Step(NamedTuple):
    check: Callable[[], None]
    programs: list[str]  # looked for before the first step, as a late failure would waste the wait


AARCH64_TOOLS = ["aarch64-linux-gnu-g++", "qemu-aarch64"]
ARM32_TOOLS = ["arm-linux-gnueabihf-g++", "qemu-arm"]
STEPS = {
    "wheel": Step(wheel, [OLDEST_PYTHON, "g++"]),
    "oldest": Step(oldest, [OLDEST_PYTHON]),
    "newest": Step(newest, [NEWEST_PYTHON, "clang++"]),
    "no-avx": Step(no_avx, [OLDEST_PYTHON, "qemu-x86_64"]),
    "aarch64": Step(aarch64, AARCH64_TOOLS),
    "aarch64-python": Step(aarch64_python, [*AARCH64_TOOLS, "apt-get", "dpkg-deb"]),
    "asan-ubsan": Step(lambda: sanitized("asan-ubsan", "address,undefined"), ["g++"]),
    "tsan": Step(lambda: sanitized("tsan", "thread"), ["g++"]),
    "example": Step(example, []),
    "c-library-and-web": Step(lambda: run("make", "test-devices"), ["node", "chromium", "chromedriver"]),
    "c-library-on-arm": Step(lambda: run("make", "test-arm"), AARCH64_TOOLS + ARM32_TOOLS),
    "fuzz": Step(fuzz, [OLDEST_PYTHON]),
    "fuzz-runtime": Step(fuzz_runtime, ["clang++"]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(STEPS))
    names = parser.parse_args().steps or list(STEPS)
    if unknown := set(names) - set(STEPS):
        parser.error(f"there is no step {unknown.pop()}; pick from {', '.join(STEPS)}")
    needed = {program for name in names for program in STEPS[name].programs}
    if absent := sorted(program for program in needed if not shutil.which(program)):
        parser.error(f"{', '.join(absent)} not found; --help says what to install")
    verdicts, n_failed = [], 0
    for name in names:
        print(f"\n== {name}", flush=True)
        began, verdict = time.monotonic(), "passed"
        try:
            STEPS[name].check()
        except (subprocess.CalledProcessError, CheckError) as error:
            verdict, n_failed = f"FAILED: {error}", n_failed + 1
        verdicts.append(f"{name}, {(time.monotonic() - began) / 60:.1f} minutes: {verdict}")
        print(verdicts[-1], flush=True)
    print("\n== summary", *verdicts, sep="\n")
    return 1 if n_failed else 0


if __name__ == "__main__":
    sys.exit(main())
