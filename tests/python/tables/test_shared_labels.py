"""Columns that share their labels read as each would alone."""

import numpy as np
import pandas as pd
import pytest

import lightkern as lk


@pytest.mark.parametrize("answers", [["yes", "no", "?"], ["TRUE", "false"], [" a", "b", "-"]])
def test_each_column_reads_as_it_does_alone(tmp_path, answers):
    frame = pd.DataFrame(np.random.default_rng(0).choice(answers, (30, 4))).add_prefix("q")
    frame.to_csv(tmp_path / "all.csv", index=False)
    together = lk.read_table(tmp_path / "all.csv", header=True)
    for name in frame:
        others = [other for other in frame if other != name]
        alone = lk.read_table(tmp_path / "all.csv", header=True, ignore=others)
        pd.testing.assert_series_equal(together[name], alone[name])


def test_each_column_counts_in_a_note(tmp_path):
    (tmp_path / "twins.csv").write_text("p,q,r\n" + "Yes,yes,Yes\nyes,Yes,yes\n" * 5)
    with pytest.warns(UserWarning, match="likewise in 2 more"):
        lk.read_table(tmp_path / "twins.csv", header=True)
