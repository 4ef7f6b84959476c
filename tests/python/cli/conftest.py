import json

import pandas as pd
import pytest

from lightkern.cli import main


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Runs a command, with each DataFrame saved as a file. Gives its output and its notes."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        argv = []
        for position, argument in enumerate(arguments):
            is_table = isinstance(argument, pd.DataFrame)
            if is_table:
                argument.to_csv(f"{position}.csv", index=False)
            argv.append(f"{position}.csv" if is_table else str(argument))
        found = main(argv)
        out, err = capsys.readouterr()
        assert found == status, err
        return json.loads(out) if "--json" in argv else out, err

    return run
