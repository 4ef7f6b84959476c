"""Pickles of every format open and go on working, and new ones name nothing private."""

import copy
import io
import json
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import lightkern as lk
from lightkern import _pickling

HERE = Path(__file__).parent
STORED = runpy.run_path(str(HERE / "stored_objects.py"))
CASES, answers = STORED["CASES"], STORED["answers"]
FILES = sorted(HERE.glob("pickles-*/*.pickle"))


def names_in(pickled):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickled)).load()
    return {name for name in names if name.startswith("lightkern")}


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_stored_pickle_gives_the_answers_that_it_gave(file):
    expected = json.loads(file.with_name("answers.json").read_text())[file.stem]
    opened = pickle.loads(file.read_bytes())
    saved_again = pickle.dumps(opened)
    # The tolerance is for other processors, and for float32 in the language model.
    assert answers(file.stem, opened) == pytest.approx(expected, rel=1e-4)
    assert answers(file.stem, pickle.loads(saved_again)) == pytest.approx(expected, rel=1e-4)
    assert not [name for name in names_in(saved_again) if "._" in name]


def test_the_first_pickles_open_in_a_process_that_has_imported_nothing():
    files = sorted(HERE.glob("pickles-1/*.pickle"))
    assert len(files) == 20
    code = "import pickle, sys; [pickle.load(open(path, 'rb')) for path in sys.argv[1:]]"
    subprocess.run([sys.executable, "-c", code, *files], check=True)


@pytest.mark.parametrize("name", CASES)
def test_a_new_pickle_names_only_public_things_and_loses_nothing(name):
    made = CASES[name][0]()
    pickled, twin = pickle.dumps(made), copy.deepcopy(made)
    names = names_in(pickled)
    assert names
    assert not [name for name in names if "._" in name]
    assert answers(name, pickle.loads(pickled)) == answers(name, twin) == answers(name, made)


@pytest.mark.parametrize("name", lk.__all__)
def test_every_public_name_pickles_as_itself(name):
    assert names_in(pickle.dumps(getattr(lk, name))) == {f"lightkern.{name}"}


def test_a_pickle_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(_pickling, "FORMAT", _pickling.FORMAT + 1)
        pickled = pickle.dumps(lk.FourierRidge())
    with pytest.raises(ValueError, match="upgrade lightkern"):
        pickle.loads(pickled)
