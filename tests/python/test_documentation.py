"""Every docstring example, manual snippet and example program runs, and every link leads somewhere."""

import doctest
import importlib
import pkgutil
import re
import runpy
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import lightkern as lk
from lightkern.cli import main

ROOT = Path(__file__).parents[2]
MODULES = ["lightkern", *(module.name for module in pkgutil.walk_packages(lk.__path__, "lightkern."))]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PEERS = {"torch", "causallearn", "pgmpy", "tigramite", "dask", "distributed", "pyctcdecode", "kenlm", "hyppo"}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


@contextmanager
def skipping_absent_peers():
    try:
        yield
    except (ImportError, doctest.UnexpectedException) as error:
        cause = error.exc_info[1] if isinstance(error, doctest.UnexpectedException) else error
        name = getattr(cause.__cause__ or cause, "name", None) or ""
        if not isinstance(cause, ImportError) or name.partition(".")[0] not in PEERS:
            raise
        pytest.skip(f"{name} is not installed")


@pytest.mark.parametrize(
    "name", [name for name in MODULES if not name.startswith(("lightkern._core", "lightkern._cpu"))]
)
def test_docstring_examples(name):
    """Every example in a module's source is found and run."""
    with skipping_absent_peers():
        module = importlib.import_module(name)
    # Public names say that they live in `lightkern`, so doctest would pass them by in their own modules.
    public = [each for each, home in lk._MODULES.items() if f"lightkern.{home}" == name]
    finder, runner = doctest.DocTestFinder(), doctest.DebugRunner(optionflags=doctest.ELLIPSIS)
    owners = [getattr(lk, each) for each in public]
    if module is lk:
        tests = doctest.DocTestFinder(recurse=False).find(lk)
    else:
        tests = finder.find(module)
        tests += [test for owner in owners for test in finder.find(owner, module=False, globs=vars(module))]
    n_written = len(re.findall(r"^\s*>>> ", Path(module.__file__).read_text(encoding="utf-8"), re.MULTILINE))
    assert sum(len(test.examples) for test in tests) == n_written
    with skipping_absent_peers():
        for test in tests:
            runner.run(test)


@pytest.mark.parametrize("name", lk.__all__)
def test_public_names_have_examples(name):
    assert doctest.DocTestParser().get_examples(getattr(lk, name).__doc__)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links_of(page):
    """Each file of the project that a page links to, with the anchor."""
    found = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)#?([^)"\s]*)', prose_of(page))
    return [((page.parent / path).resolve() if path else page.resolve(), anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_links(page):
    assert len(set(anchors_of(page))) == len(anchors_of(page)), "two headings share an anchor"
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), target


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links_of(PAGES[0])}


def test_the_pages_that_code_names_exist():
    folders = ["benchmarks", "cpp", "examples", "python", "tests", "tools", "web"]
    suffixes = {".py", ".cpp", ".hpp", ".c", ".h", ".js", ".ts"}
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in suffixes]
    for source in sources:
        for name in re.findall(r"docs/[\w/-]+\.md", source.read_text(encoding="utf-8")):
            assert (ROOT / name).exists(), source


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_snippets(page):
    """A page's snippets run in order. One that lacks its peer does not keep the others from running."""
    snippets = re.findall(
        r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )
    namespace, skips = {}, []
    for snippet in snippets:
        try:
            with skipping_absent_peers():
                exec(compile(snippet, page.name, "exec"), namespace)
        except pytest.skip.Exception as skip:
            skips.append(skip.msg)
    if skips:
        pytest.skip("; ".join(skips))


@pytest.mark.parametrize("program", sorted(ROOT.glob("examples/[!_]*.py")), ids=lambda program: program.name)
def test_example_programs(program, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(program)])
    monkeypatch.syspath_prepend(program.parent)
    with skipping_absent_peers():
        runpy.run_path(str(program), run_name="__main__")
    assert capsys.readouterr().out


def test_the_demo_shows_what_it_claims(capsys):
    assert main(["demo"]) == 0
    kernels, dependence, language = re.split(r"\n\d\. ", capsys.readouterr().out)[1:]
    errors = [float(error) for error in re.findall(r"0\.\d{4}", kernels)]
    assert errors == sorted(errors, reverse=True)
    assert float(re.findall(r"\de-\d+", dependence)[0]) < 1e-3
    perplexities = [float(each) for each in re.findall(r"perplexity +([\d.]+)", language)]
    assert perplexities[-1] < 0.8 * perplexities[0]
    assert "solver moved" in language
