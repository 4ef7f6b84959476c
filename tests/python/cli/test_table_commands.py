import numpy as np
import pandas as pd
import pytest
from scipy.stats import f_oneway
from scipy.stats.contingency import association

import lightkern as lk

pytestmark = pytest.mark.filterwarnings("always")


def survey(seed=0, size=300):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    return pd.DataFrame(
        {
            "x": x,
            "square": x**2 + 0.2 * rng.normal(size=size),
            "echo": x + 0.7 * rng.normal(size=size),
            "noise": rng.normal(size=size),
            "group": rng.choice(["north", "south", "east"], size),
            "answer": rng.choice(["yes", "no"], size),
        }
    )


def pair(result, x, y):
    return next(pair for pair in result["pairs"] if {pair["x"], pair["y"]} == {x, y})


def test_a_link_that_correlation_misses_is_ranked_high(run):
    frame = survey()
    result, notes = run("independence", frame, "--json")
    assert notes == ""
    np.testing.assert_allclose(result["normalized"], lk.hsic_matrix(frame).normalized)
    strengths = [pair["unbiased_normalized"] for pair in result["pairs"]]
    assert strengths == sorted(strengths, reverse=True)
    curved = pair(result, "x", "square")
    assert curved in result["pairs"][:2]
    assert curved["adjusted_pvalue"] < 1e-10 < 0.01 < pair(result, "x", "noise")["adjusted_pvalue"]
    text, _ = run("independence", frame, "--top", 2)
    assert f"{curved['unbiased_normalized']:.3f}" in text
    assert "noise" not in text


def test_the_familiar_measures_match_scipy(run):
    frame = survey()
    result, _ = run("independence", frame, "--json")
    assert pair(result, "x", "echo")["association"] == pytest.approx(frame["x"].corr(frame["echo"]))
    cramers_v = association(pd.crosstab(frame["group"], frame["answer"]))
    assert pair(result, "group", "answer")["association"] == pytest.approx(cramers_v)
    f = f_oneway(*(values for _, values in frame.groupby("group")["x"])).statistic
    assert pair(result, "x", "group")["association"] ** 2 == pytest.approx(2 * f / (2 * f + 297))


def test_one_test_equals_the_library_call_in_any_letter_case(run):
    frame = survey().assign(unused=["oops", *range(299)]).iloc[::-1]
    result, _ = run("independence", frame, "--x", "X", "Group", "--y", " square", "--json")
    expected = lk.hsic_test(frame[["x", "group"]], frame[["square"]])
    assert (result["statistic"], result["pvalue"]) == pytest.approx(tuple(expected), abs=0)


def test_given_and_strata_explain_a_link_away(run):
    frame = survey()
    for name in ("x", "noise"):
        frame[f"batch {name}"] = frame[name] + 3 * (frame["group"] == "north")
    for test, control in (
        (["--x", "square", "--y", "echo"], ["--given", "x"]),
        (["--x", "batch x", "--y", "batch noise"], ["--strata", "group"]),
    ):
        assert ": dependent" in run("independence", frame, *test)[0]
        assert "no dependence found" in run("independence", frame, *test, *control)[0]
    result, _ = run("independence", frame, "--strata", "group", "--json")
    assert pair(result, "batch x", "batch noise")["adjusted_pvalue"] > 0.05


def test_site_numbers_explain_a_link_away_as_labels(run):
    rng = np.random.default_rng(0)
    site, effects = rng.integers(40, size=800), 2 * rng.normal(size=40)
    frame = pd.DataFrame({"site": site, **{name: effects[site] + rng.normal(size=800) for name in "xy"}})
    test = ["independence", frame, "--x", "x", "--y", "y", "--given", "site"]
    assert "add it to --labels" in run(*test)[1]
    text, notes = run(*test, "--labels", "site")
    assert ("no dependence found" in text, notes) == (True, "")


def test_labels_hold_in_both_tables(run):
    first, second = (survey(seed).assign(answer=[1, 2, 3] * 100) for seed in (1, 2))
    second = second.assign(answer=["5+", *second["answer"][1:]]).rename(columns=str.upper)
    assert "--labels" in run("compare", first, second, status=2)[1]
    text, _ = run("compare", first, second, "--labels", "answer")
    assert "only in 2.csv: '5+'" in text


def test_independence_gives_the_readers_notes_and_takes_its_options(run):
    frame = survey()
    frame.loc[5, "group"] = "North."
    frame.loc[300] = [*frame.iloc[:, :4].sum(), "Total", "yes"]
    frame = frame[["group", "x", "echo"]]
    result, notes = run("independence", frame, "--json")
    assert "'North.'" in notes
    assert "skipped row 302" in notes
    assert result["n_rows"] == 300
    assert run("independence", frame, "--no-guess-layout", "--json")[0]["n_rows"] == 301
    assert run("independence", frame, "--skip-rows", 2, 302, "--json")[0]["n_rows"] == 299


def test_missing_rows_are_dropped_pair_by_pair_and_counted(run):
    frame = survey().astype(object)
    frame.loc[:29, "x"] = "?"
    frame.loc[20:59, "group"] = " ?"
    result, notes = run("independence", frame, "--json")
    counts = [
        pair(result, *names)["n_samples"] for names in (("x", "echo"), ("x", "group"), ("echo", "noise"))
    ]
    assert counts == [270, 240, 300]
    assert "30 in 'x', 40 in 'group'" in notes


def test_ids_and_free_text_are_left_out_and_dates_are_time(run):
    frame = survey()[["x"]].sort_values("x")
    frame = frame.assign(customer_id=range(300), remark=[f"call {n}" for n in range(300)], unit="kg")
    frame["day"] = pd.date_range("2024-01-01", periods=300).strftime("%d/%m/%Y")
    result, notes = run("independence", frame, "--json")
    assert result["columns"] == ["x", "day"]
    assert result["pairs"][0]["association"] > 0.9
    assert "left out 'remark', which is an ID or free text" in notes
    assert list(result["left_out"]) == ["customer_id", "remark", "unit"]


def test_numbers_with_a_unit_are_not_called_ids(run):
    frame = survey().assign(mass=[f"{n / 7:.2f} kg" for n in range(300)])
    for arguments in (["independence", frame], ["compare", frame, frame]):
        assert "left out 'mass', which is text that looks like numbers" in run(*arguments)[1]


def test_no_column_is_said_to_move_unless_the_tables_differ(run):
    tables = survey(1)[["x"]], survey(2)[["x"]]
    first, _ = run("compare", *tables, "--json")
    between = (first["columns"][0]["adjusted_pvalue"] + first["combined_pvalue"]) / 2
    assert first["columns"][0]["adjusted_pvalue"] < between < first["combined_pvalue"]
    assert run("compare", *tables, "--alpha", between, "--json")[0]["moved"] == []


def test_sample_draws_from_the_whole_of_a_sorted_file(run):
    frame = survey().sort_values("answer")
    result, _ = run("independence", frame, "--sample", 50, "--ignore", "noise,echo", "--json")
    assert (result["n_rows"], result["columns"]) == (50, ["x", "square", "group", "answer"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--x", "sqare", "--y", "x"], "no column 'sqare'; did you mean 'square'?"),
        (["--x", "x"], "both --x and --y"),
        (["--x", "x", "--y", "X"], "'x' can be in only one of"),
        (["--names", "a,b"], "has 7 columns, but 2 names"),
        (["--ignore", "x,square,echo,noise,group,ratio"], "needs two columns"),
        (["--sample", "0"], "--sample"),
        (["--plot", "picture.doc"], ".png"),
        ([], "row 4, column 'ratio': an infinite value"),
    ],
)
def test_a_mistake_is_one_line(run, arguments, message):
    frame = survey().assign(ratio=[1, 2, np.inf] * 100)
    out, notes = run("independence", frame, *arguments, status=2)
    assert (out, notes.count("\n")) == ("", 1)
    assert message in notes


def test_names_stay_text_in_every_output(run, tmp_path):
    matplotlib = pytest.importorskip("matplotlib")
    frame = survey().rename(columns={"x": "$x$", "square": "=1+1", "echo": "$\\bad{$", "noise": "\x1b[2J"})
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        text, _ = run("independence", frame, "--plot", "pairs.svg")
    picture = (tmp_path / "pairs.svg").read_text(encoding="utf-8")
    for name in ("$x$", "=1+1", "$\\bad{$", "\\x1b[2J"):
        assert name in text
        assert f">{name}<" in picture
    assert run("independence", frame, "--json")[0]["columns"] == list(frame)


def test_compare_matches_columns_by_name(run):
    first, second = survey(1), survey(2, 250)
    expected, notes = run("compare", first, second, "--json")
    assert (expected["moved"], notes) == ([], "")
    assert (expected["statistic"], expected["pvalue"]) == pytest.approx(tuple(lk.mmd_test(first, second)))
    shuffled = second.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1)
    result, notes = run("compare", first, shuffled, "--json")
    assert result == expected | {"left_out": {"extra": "only in 2.csv"}}
    assert "No difference found" in run("compare", first, second)[0]


@pytest.mark.parametrize(
    ("column", "change", "described"),
    [
        ("noise", lambda values: values + 0.8, "median"),
        ("noise", lambda values: values * 2.5, "percentile"),
        ("noise", lambda values: values.mask(values.index % 5 < 2), "missing 0.0% → 40.0%"),
        ("noise", lambda values: values * np.nan, "missing 0.0% → 100.0%"),
        ("group", lambda values: values.mask(values.index % 5 < 2), "missing 0.0% → 40.0%"),
        ("group", lambda values: values.mask(values.index >= 0), "missing 0.0% → 100.0%"),
        ("group", lambda values: values.replace("east", "East."), "'East.' nearly matches 'east'"),
    ],
)
def test_compare_names_the_column_that_moved(run, column, change, described):
    first, second = survey(1), survey(2)
    second[column] = change(second[column])
    result, _ = run("compare", first, second, "--json")
    assert result["moved"] == [column]
    assert max(result["pvalue"], result["combined_pvalue"]) < 0.01
    assert described in run("compare", first, second)[0]


def test_compare_sees_a_change_in_how_columns_go_together(run):
    first, second = survey(1)[["x", "echo"]], survey(2)[["x", "echo"]]
    result, _ = run("compare", first, second.assign(echo=-second["echo"]), "--json")
    assert result["moved"] == []
    assert result["combined_pvalue"] < 1e-4


def test_compare_holds_its_level_with_gaps(run):
    def table(seed):
        frame = survey(seed, 120)[["x", "group"]]
        return frame.mask(np.random.default_rng(1000 + seed).random(frame.shape) < 0.2)

    results = [run("compare", table(2 * k), table(2 * k + 1), "--json")[0] for k in range(40)]
    assert sum(result["combined_pvalue"] <= 0.1 for result in results) <= 8
    assert 0.35 < np.mean([result["pvalue"] for result in results]) < 0.65


def test_compare_refuses_what_it_cannot_match(run):
    frame = survey()
    assert "share no column name" in run("compare", frame, frame.add_prefix("new "), status=2)[1]
    assert "'x' holds numbers in 1.csv but text" in run("compare", frame, frame.assign(x="a"), status=2)[1]


def test_adults_education_columns_determine_each_other(run, data_dir):
    text, notes = run("independence", data_dir / "adult" / "adult-test.csv", "--sample", 2000)
    flagged = [line.split()[:2] for line in text.splitlines() if "determines" in line]
    assert flagged == [["4", "5"]]
    assert "numbered from 1" in notes


def test_adults_files_spell_their_labels_differently(run, data_dir):
    files = [data_dir / "adult" / f"adult-{part}.csv" for part in ("train", "test")]
    text, _ = run("compare", *files)
    assert "adult-test.csv: '<=50K.', '>50K.'" in text
    assert "'>50K.' nearly matches '>50K'" in text
    assert "Columns that moved: 1 of 15" in text
