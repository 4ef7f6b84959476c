"""Public names, signatures, flags, outputs and C declarations are kept for good.

public_interface.json maps each name to its arguments, or to null if a user does not call it. A flag's
"arguments" are its settings. It also maps each "json" key and each "attribute" to its kind of value, and
each "c" name to its declaration. Run this file to record an addition there; it refuses to record a break.
A new function, argument or flag must be recorded, and listed in the manual. Other additions may be.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).with_name("helpers")))  # pytest does this, but --record runs without it
from interface_in_use import describe_attributes, describe_header, describe_json, describe_outputs

SNAPSHOT = Path(__file__).with_name("public_interface.json")
DOCS = Path(__file__).parents[2] / "docs" / "reference"
HEADER = Path(__file__).parents[2] / "cpp" / "capi" / "lightkern.h"
HOW_TO_RECORD = "run `python tests/python/test_public_interface.py --record`, and add it to the manual"
PEERS = [
    "torch",
    "dask",
    "distributed",
    "causallearn",
    "pgmpy",
    "tigramite",
    "pyctcdecode",
    "kenlm",
    "matplotlib",
]
MADE_BY_METHODS = {"State", "HSICAccumulator", "MMDAccumulator"}
PUBLIC_DUNDERS = {"__call__", "__contains__", "__iter__", "__len__", "__getitem__"}


def arguments_of(function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and not name.startswith("_")
    ]
    words = []
    for parameter in parameters:
        if parameter.kind >= parameter.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words += ["*"] * (parameter.kind == parameter.KEYWORD_ONLY)
        words.append(str(parameter))
    n_positional_only = sum(parameter.kind == parameter.POSITIONAL_ONLY for parameter in parameters)
    return words[:n_positional_only] + ["/"] * bool(n_positional_only) + words[n_positional_only:]


def describe_object(name, value):
    if not inspect.isclass(value):
        return {name: arguments_of(value) if callable(value) else None}
    is_result = dataclasses.is_dataclass(value) or value.__name__ in MADE_BY_METHODS
    entries = {name: None if is_result else arguments_of(value)}
    echoes = {word.partition("=")[0] for word in entries[name] or ()}  # arguments, kept as attributes
    # What scikit-learn's base classes add depends on its version.
    ours = [base for base in value.__mro__ if base.__module__.split(".")[0] == value.__module__.split(".")[0]]
    for base in reversed(ours):
        for member in [*inspect.get_annotations(base), *vars(base)]:
            is_public = not member.startswith("_") or member in PUBLIC_DUNDERS
            if is_public and member not in echoes and not re.fullmatch(r"set_\w+_request", member):
                found = getattr(value, member, None)
                entries[f"{name}.{member}"] = arguments_of(found) if callable(found) else None
    return entries


def describe_parser(name, parser):
    entries = {name: []}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                entries |= describe_parser(f"{name} {command}", inner)
        elif not action.option_strings:
            entries[name].append(f"{action.metavar}{action.nargs or ''}")
        elif not isinstance(action, argparse._HelpAction):
            default = "unset" if action.default == argparse.SUPPRESS else repr(action.default)
            settings = ["*", f"nargs={action.nargs}", f"default={default}", f"required={action.required}"]
            settings += [f"choice={choice}" for choice in action.choices or ()]
            entries |= {f"{name} {flag}": settings for flag in action.option_strings}
    return entries


def describe_lightkern():
    """The same with or without the optional peers, as it hides them. It needs a process of its own."""
    sys.modules.update(dict.fromkeys(PEERS))
    import lightkern
    from lightkern import cli

    entries = describe_parser("lightkern", cli._parser(cli._COMMANDS))
    found = [module.name for module in pkgutil.walk_packages(lightkern.__path__, "lightkern.")]
    for path in ["lightkern", *(path for path in found if "._" not in path)]:
        sys.modules["torch"] = types.ModuleType("torch") if path.endswith(".torch") else None
        if sys.modules["torch"] is None:
            del sys.modules["torch"]  # SciPy looks into whatever has that name.
        module = importlib.import_module(path)
        for name in getattr(module, "__all__", []) if hasattr(module, "__path__") else module.__all__:
            entries |= describe_object(f"{path}.{name}", getattr(module, name))
    sys.modules.pop("torch", None)
    return entries | describe_outputs() | describe_header(HEADER.read_text(encoding="utf-8"))


def is_kept(old, new):
    """Whether every call that suits the `old` arguments means the same with the `new`."""
    if old is None or new is None:
        return old is None
    if isinstance(old, str):  # a kind of value, or a C declaration
        return old == new
    n_positional = next((place for place, word in enumerate(old) if word[0] == "*"), len(old))
    added = [word for word in new if word not in old]
    return (
        new[:n_positional] == old[:n_positional]
        and [word for word in new if word in old] == old
        and all("=" in word or word[0] == "*" for word in added)
    )


def compare(old, new):
    """The breaks, and the additions."""
    breaks = [f"{name} is gone" for name in old if name not in new]
    changed = [name for name in old if name in new and old[name] != new[name]]
    breaks += [
        f"{name} was {old[name]}, is {new[name]}" for name in changed if not is_kept(old[name], new[name])
    ]
    additions = [name for name in new if name not in old]
    additions += [name for name in changed if is_kept(old[name], new[name])]
    return breaks, additions


def must_be_recorded(name, entries):
    """A new key, attribute, field or C declaration need not be."""
    is_member = name.rpartition(".")[0] in entries
    return name.startswith("lightkern") and not (is_member and entries[name] is None)


def verdict_on(old, new):
    breaks, additions = compare(old, new)
    return "break" if breaks else "record" if any(must_be_recorded(name, new) for name in additions) else None


@pytest.fixture(scope="module")
def snapshot():
    return json.loads(SNAPSHOT.read_text())


def test_the_interface_is_the_recorded_one(snapshot):
    present = json.loads(subprocess.check_output([sys.executable, __file__]))
    breaks, additions = compare(snapshot, present)
    additions = [name for name in additions if must_be_recorded(name, present)]
    assert not breaks, "this would break users' code; undo it"
    assert not additions, f"this is public but not recorded: make it private, or {HOW_TO_RECORD}"


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        (lambda a, b=1, *, c=2, d=3: 0, None),
        (lambda a, *, c=2, d=3: 0, "break"),
        (lambda a, b=1, *, c=2: 0, "break"),
        (lambda x, b=1, *, c=2, d=3: 0, "break"),
        (lambda a, b=1, *, x=2, d=3: 0, "break"),
        (lambda b, a=1, *, c=2, d=3: 0, "break"),
        (lambda a, b=1, *, d=3, c=2: 0, "break"),
        (lambda a, b=2, *, c=2, d=3: 0, "break"),
        (lambda a, b, *, c=2, d=3: 0, "break"),
        (lambda a, *, b=1, c=2, d=3: 0, "break"),
        (lambda a, /, b=1, *, c=2, d=3: 0, "break"),
        (lambda a, x=0, b=1, *, c=2, d=3: 0, "break"),
        (lambda a, b=1, *, c=2, d=3, x: 0, "break"),
        (property(), "break"),
        (lambda a, b=1, x=0, *, c=2, d=3: 0, "addition"),
        (lambda a, b=1, *, x=0, c=2, d=3: 0, "addition"),
    ],
)
def test_the_comparison_catches_each_change_of_a_method(new, verdict):
    def described(method):
        return describe_object("Model", type("Model", (), {"__init__": lambda self: None, "fit": method}))

    breaks, additions = compare(described(lambda a, b=1, *, c=2, d=3: 0), described(new))
    assert (bool(breaks), bool(additions)) == (verdict == "break", verdict == "addition")


def test_the_comparison_catches_a_renamed_field():
    old, new = (describe_object("R", dataclasses.make_dataclass("R", [field])) for field in ("p", "pvalue"))
    assert compare(old, new) == (["R.p is gone"], ["R.pvalue"])


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, None),
        ({"flags": ["--mode"]}, "break"),
        ({"flags": ["-m", "--kind"]}, "break"),
        ({"default": "b"}, "break"),
        ({"choices": ["a"]}, "break"),
        ({"nargs": "+"}, "break"),
        ({"required": True}, "break"),
        ({"files": ["TEXT", "MODEL"]}, "break"),
        ({"files": ["MODEL", "TEXT", "MORE"]}, "break"),
        ({"command": "go"}, "break"),
        ({"flags": ["-m", "--mode", "--kind"]}, "addition"),
        ({"choices": ["a", "b", "c"]}, "addition"),
    ],
)
def test_the_comparison_catches_each_change_of_a_command(change, verdict):
    def described(command="run", files=("MODEL", "TEXT"), flags=("-m", "--mode"), **settings):
        parser = argparse.ArgumentParser()
        inner = parser.add_subparsers().add_parser(command)
        for file in files:
            inner.add_argument(file.lower(), metavar=file)
        inner.add_argument(*flags, **{"default": "a", "choices": ["a", "b"]} | settings)
        return describe_parser("tool", parser)

    breaks, additions = compare(described(), described(**change))
    assert ("break" if breaks else "addition" if additions else None) == verdict


def test_a_new_field_passes_but_a_new_method_must_be_recorded():
    def described(*fields, **methods):
        return describe_object("lightkern.R", dataclasses.make_dataclass("R", fields, namespace=methods))

    assert verdict_on(described("p"), described("p", "q")) is None
    assert verdict_on(described("p"), described("p", plot=lambda self: 0)) == "record"


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ({"p": 1, "words": [{"word": "b", "rank": 1}], "more": True}, None),
        ({"pvalue": 0.5, "words": [{"word": "a"}]}, "break"),
        ({"p": "0.5", "words": [{"word": "a"}]}, "break"),
        ({"p": 0.5, "words": [{"text": "a"}]}, "break"),
        ({"p": 0.5, "words": {"word": "a"}}, "break"),
    ],
)
def test_the_comparison_catches_each_change_of_json(new, verdict):
    old = {"p": 0.5, "words": [{"word": "a"}]}
    assert verdict_on(describe_json("json run", old), describe_json("json run", new)) == verdict


@pytest.mark.parametrize(
    ("new", "verdict"),
    [({"gamma_": 2.0, "n_iter_": 3}, None), ({"_gamma": 0.5}, "break"), ({"gamma_": "median"}, "break")],
)
def test_the_comparison_catches_each_change_of_a_fitted_attribute(new, verdict):
    before, after = (describe_attributes(types.SimpleNamespace(**each)) for each in ({"gamma_": 0.5}, new))
    assert verdict_on(before, after) == verdict


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("LK_API void lk_close(", "LK_API int lk_more(void);\nLK_API void lk_close(", None),
        ("LK_INT8 = 2,", "LK_INT8 = 2, LK_MORE = 4096,", None),
        ("} lk_tuning;", "int more; } lk_tuning;", None),
        ("#define LK_INTERFACE_VERSION ", "#define LK_INTERFACE_VERSION 9", None),
        ("LK_API void lk_close(lk_model* model);", "", "break"),
        ("double lk_score(", "float lk_score(", "break"),
        ("lk_open(const char* path)", "lk_open(const char* path, int flags)", "break"),
        ("LK_INT8 = 2,", "LK_INT8 = 4096,", "break"),
        ("int epochs;", "int more; int epochs;", "break"),
        ("} lk_suggestion;", "int more; } lk_suggestion;", "break"),  # callers step through arrays of it
        ("#define LK_TUNING_INIT", "#define LK_DEFAULTS", "break"),
    ],
)
def test_the_comparison_catches_each_change_of_the_c_header(old, new, verdict):
    header = HEADER.read_text(encoding="utf-8")
    assert old in header
    assert verdict_on(describe_header(header), describe_header(header.replace(old, new))) == verdict


def test_the_reference_gives_exactly_the_public_signatures(snapshot):
    listed, owner = set(), ""
    for cell in re.findall(r"^\| (`.*?) \|", (DOCS / "api.md").read_text(encoding="utf-8"), re.MULTILINE):
        for entry in re.findall("`(.*?)`", cell.replace('"', "'")):
            owner = owner if entry[0] == "." else entry.partition("(")[0]
            listed.add(owner + entry if entry[0] == "." else entry)
    assert listed == {
        re.sub(r"^lightkern\.(integrations\.)?", "", name)
        + ("" if words is None else f"({', '.join(words)})")
        for name, words in snapshot.items()
        if name.startswith("lightkern.")
    }


def test_the_manual_has_exactly_the_flags_of_each_command(snapshot):
    opening, *sections = re.split("^## ", (DOCS / "commands.md").read_text(encoding="utf-8"), flags=re.M)
    pages = {section.split()[0]: section for section in sections}
    for command in ("independence", "compare", "monitor"):
        pages[command] += pages["Options"]  # for tables
    known = {"--help"}
    for name in snapshot:
        if name.startswith("lightkern "):
            command, flag = name.split()[1], name.split()[-1]
            assert re.search(rf"(?<![\w-]){flag}(?![\w-])", pages.get(command, opening)), name
            known.add(flag)
    guide = (DOCS.with_name("guides") / "tables.md").read_text(encoding="utf-8")
    assert set(re.findall(r"--[a-z][a-z-]*", "".join([opening, guide, *pages.values()]))) <= known


if __name__ == "__main__":
    present = describe_lightkern()
    if sys.argv[1:] != ["--record"]:
        print(json.dumps(present))
    elif faults := compare(json.loads(SNAPSHOT.read_text()), present)[0]:
        sys.exit("\n".join(["Not recorded, as this would break users' code:", *faults]))
    else:
        lines = (f"  {json.dumps(name)}: {json.dumps(present[name])}" for name in sorted(present))
        SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
