"""The parts of the public interface that no signature shows: JSON keys, attributes and the C header."""

import contextlib
import dataclasses
import json
import numbers
import re
import tempfile
from pathlib import Path

import numpy as np

# Objects whose keys are the names of a user's columns.
KEYED_BY_COLUMN = (".left_out", ".n_missing")
JSON_COMMANDS = {
    "independence": "independence first.csv --json",
    "independence --lags": "independence first.csv --serial --lags 1 --ignore kind --json",
    "independence --y": "independence first.csv --y y --json",
    "independence --x": "independence first.csv --x x --y y --json",
    "independence --x --lags": "independence first.csv --x x --y y --serial --lags 1 --json",
    "independence --x --given": "independence first.csv --x x --y y --given kind --json",
    "compare": "compare first.csv second.csv --json",
    "monitor": "monitor first.csv second.csv --run-length 100 --cooldown 1000 --json",
    "evaluate": "evaluate model.lk text.txt --json",
    "score": "score model.lk text.txt --per-word --json",
    "score --field": "score model.lk records.jsonl --field text",
    "predict": "predict model.lk the --json",
    "inspect": "inspect model.lk --word cat --json",
}


def kind_of(value):
    """None says nothing of the kind, so any kind may follow it."""
    kinds = {
        "boolean": bool | np.bool_,
        "number": numbers.Number,
        "text": str,
        "sequence": list | tuple,
        "mapping": dict,
    }
    if value is None:
        return None
    return next((name for name, types in kinds.items() if isinstance(value, types)), type(value).__name__)


def describe_json(name, value):
    entries = {name: kind_of(value)}
    if isinstance(value, dict) and not name.endswith(KEYED_BY_COLUMN):
        for key, item in value.items():
            entries |= describe_json(f"{name}.{key}", item)
    elif isinstance(value, list):
        for item in (each for each in value if isinstance(each, dict)):
            found = describe_json(f"{name}[]", item)
            entries |= {key: entries.get(key) or kind for key, kind in found.items()}
    return entries


def describe_attributes(value):
    """A result's fields, or an estimator's fitted attributes."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = [name for name in dir(value) if name.endswith("_")]
    return {
        f"attribute {type(value).__name__}.{name}": kind_of(getattr(value, name))
        for name in names
        if not name.startswith("_")
    }


def describe_outputs():
    """Fit each estimator, and run each command that prints JSON, on tiny data."""
    import pandas as pd

    import lightkern as lk
    from lightkern.cli import main
    from lightkern.integrations.pgmpy import IndependenceTest

    x, noise = np.random.default_rng(0).normal(size=(2, 120))
    first = pd.DataFrame({"x": x, "y": x + noise, "kind": np.where(noise > 0, "up", "down")})
    second = first.assign(x=x + 5, kind=np.where(noise > 0, "UP", "new"))
    columns, text = first[["x", "y"]], ["the cat sat on the mat", "a dog lay by a log"] * 10
    model = lk.LightRNN(8, epochs=2, reallocations=1, progress=False).fit(text, text[:2])
    report = lk.compare(first, second)
    edge_test = IndependenceTest(first)
    edge_test("x", "y")
    objects = [
        lk.RandomFourierFeatures(8).fit(columns),
        lk.FourierRidge(8).fit(columns, x),
        lk.FourierSVC(8, random_state=0).fit(columns, x > 0),
        lk.FourierRegressor(8, max_steps=10, random_state=0).fit(first, x),
        lk.FourierClassifier(8, max_steps=10, random_state=0).fit(first, x > 0),
        lk.hsic_test(x, noise, lags=1),
        lk.hsic_matrix(columns, lags=1),
        lk.assign_table(np.eye(2), np.eye(2)),
        lk.DriftMonitor(first, run_length=100).update(second),
        report,
        edge_test,
        model,
        model.evaluate(text),
        model.score_documents(text),
    ]
    entries = {f"attribute DriftReport.columns[{name}]": None for name in report.columns}
    for each in objects:
        entries |= describe_attributes(each)

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        first.to_csv("first.csv", index=False)
        second.to_csv("second.csv", index=False)
        model.save("model.lk")
        Path("text.txt").write_text("the cat sat\n")
        Path("records.jsonl").write_text('{"text": "the cat sat"}\n')
        for name, command in JSON_COMMANDS.items():
            with open("printed", "w", encoding="utf-8") as output, contextlib.redirect_stdout(output):
                assert main(command.split()) == 0, command
            first_line = Path("printed").read_text(encoding="utf-8").splitlines()[0]
            entries |= describe_json(f"json {name} ", json.loads(first_line))
    return entries


def describe_header(text):
    """Each macro's name, and each constant, type and function as it is declared."""
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    entries = {f"c {name}": None for name in re.findall(r"#define (LK_\w+)", text)}
    code = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())
    entries |= {f"c {name}": value for name, value in re.findall(r"(LK_\w+) = (\w+)", code)}
    entries |= {f"c {name}": "opaque" for name in re.findall(r"typedef struct \w+ (\w+);", code)}
    for declaration, name in re.findall(r"LK_API ([^;(]*?(\w+)\([^;]*);", code):
        entries[f"c {name}"] = declaration
    for body, name in re.findall(r"typedef struct \w+ \{ (.*?); \} (\w+);", code):
        fields = body.split("; ")
        if fields[0] == "size_t size":  # it says how long it is, so it may gain fields at its end
            entries |= {f"c {name}, field {place}": field for place, field in enumerate(fields)}
        else:
            entries[f"c {name}"] = body
    return entries
