"""What a researcher's method may return, and the tables that come out."""

import numpy as np
import pandas as pd
import pytest

import dsfast
from dsfast import LabelMatrix, simulate
from dsfast.cli import main


def crowd(classes, **options):
    drawn = simulate.one_coin(300, 5, 0.85, n_classes=len(classes))
    names = np.array(classes, object)
    cells = names[drawn.votes.to_csr()[2].reshape(300, 5)].tolist()
    votes = LabelMatrix.from_dense(cells, classes=classes, **options)
    return votes, dict(enumerate(names[drawn.truth]))


def shares(votes):
    return dsfast.aggregate(votes, "majority").proba


def scored(method, votes, truth):
    return dsfast.compare(votes, truth, {"mine": method}).rows["mine"]


@pytest.mark.parametrize(
    "change",
    [lambda x: 5 * x, lambda x: x - 0.5, lambda x: np.log(x), lambda x: (5 * x).astype(int)],
)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_any_scores_have_an_accuracy_and_no_log_loss(change):
    votes, truth = crowd(list("abc"))
    expected, table = scored(shares, votes, truth), change(shares(votes))
    for found in (
        scored(lambda _: table, votes, truth),
        vars(dsfast.evaluate(table, truth, votes=votes)),
    ):
        assert found["accuracy"] == expected["accuracy"] > 0.9
        assert np.isnan(found["log_loss"]) and np.isnan(found["calibration_error"])
    assert expected["log_loss"] > 0


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_of_scores_goes_by_its_columns_names(library):
    votes, truth = crowd(["a", "b"])
    table = shares(votes) - 1
    frame = pytest.importorskip(library).DataFrame({"b": table[:, 1], "a": table[:, 0]})
    expected = scored(shares, votes, truth)["accuracy"]
    assert scored(lambda _: frame, votes, truth)["accuracy"] == expected
    assert dsfast.evaluate(frame, truth, votes=votes).accuracy == expected


def test_a_frames_default_index_and_one_position_for_all_are_asked_about():
    votes = LabelMatrix.from_triples([1, 0], ["w", "w"], [2, 2], classes=[1, 2])
    with pytest.raises(ValueError, match="could be task names or just row numbers"):
        scored(lambda x: pd.DataFrame(shares(x), columns=[1, 2]), votes, {0: 2})
    with pytest.raises(ValueError, match="positions"):
        scored(lambda x: shares(x).argmax(axis=1), votes, {0: 2})


def test_a_mean_that_lacks_a_set_is_marked_in_that_row_alone():
    def partly(votes):
        table = shares(votes).copy()
        table[: votes.n_classes - 2] = np.nan
        return table

    found = dsfast.benchmark({"a": crowd([0, 1]), "b": crowd([0, 1, 2])}, [partly], n_seeds=1)
    marked = [line.split("|")[1] for line in found.to_markdown().splitlines() if "\\*" in line]
    assert marked == [" Log-loss ", " Calibration error "]


def test_a_row_without_numbers_is_no_answer():
    votes, truth = crowd([0, 1])
    for blank, factor in (np.nan, 1), (0, 1), (np.nan, 5):
        table = factor * shares(votes)
        table[:30] = blank
        assert scored(lambda _, table=table: table, votes, truth)["coverage"] == 0.9
        assert dsfast.evaluate(table, truth, votes=votes).coverage == 0.9
    table[40, 0] = np.nan
    with pytest.raises(ValueError, match="the scores of mine"):
        scored(lambda _: table, votes, truth)


@pytest.mark.parametrize("classes", [[0, 1], ["0", "1"], ["cat", "dog"], [1, 2, 3], [-1, 1]])
@pytest.mark.parametrize("kind", [int, float])
def test_positions_are_taken_where_they_cannot_be_other_classes(classes, kind):
    votes, truth = crowd(classes)
    assert scored(lambda x: shares(x).argmax(axis=1).astype(kind), votes, truth)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("classes", "options"),
    [([1, 0], {}), (["1", "0"], {}), ([0, 1, 3, 2], {}), ([0, 2, 4], {"ordered": True})],
)
def test_positions_never_pass_for_classes(classes, options):
    votes, truth = crowd(classes, **options)
    codes = shares(votes).argmax(axis=1)
    for answers in codes, dict(enumerate(codes)):
        with pytest.raises(ValueError, match=r"positions.*votes\.classes\[positions\]"):
            scored(lambda _, answers=answers: answers, votes, truth)
    assert scored(lambda x: x.classes[codes].astype(int), votes, truth)["accuracy"] > 0.9


def test_whole_scores_between_the_classes_stay_scores():
    votes, truth = crowd([0, 2, 4, 6, 8], ordered=True)
    found = scored(lambda _: [3] * 300, votes, truth)["mean_absolute_error"]
    assert found == pytest.approx(np.abs(np.array([*truth.values()]) - 3).mean())


def test_the_table_for_a_paper_keeps_names_as_text_and_marks_what_is_incomplete():
    def flaky(votes):
        assert votes.n_classes == 2
        return shares(votes)

    def broken(votes):
        raise RuntimeError

    sets = {"[a]_|<b>\n": crowd([0, 1]), r"50% \input{x}": crowd([0, 1, 2])}
    found = dsfast.benchmark(sets, {"*one*": flaky, "no_good": broken}, n_seeds=1, progress=False)
    head, _, first, second, mean, gain, margin, *_ = found.to_markdown().splitlines()
    accuracy = f"{100 * scored(shares, *crowd([0, 1]))['accuracy']:.2f}"
    assert head == r"| Accuracy (%) | majority | \*one\* | no_good |"
    assert first == rf"| \[a\]\_\|\<b\>\\n | **{accuracy}** | **{accuracy}** | failed |"
    assert second.endswith("** | failed | failed |") and f"** | {accuracy}\\* |" in mean
    assert gain == "| Gain over majority |  | +0.00 |  |" and margin == "| ± at 95% |  | 0.00 |  |"
    latex = found.to_latex()
    assert latex.startswith("\\begin{tabular}{lrrr}") and latex.isascii()
    assert r"50\% \textbackslash{}input\{x\} & " in latex and "\n{[}a]" in latex


@pytest.mark.parametrize("flag", ["--summary-table", "--run-table", "-o"])
def test_the_ending_chooses_the_format(flag, tmp_path, capsys):
    line = ["benchmark", "--projects", "--sets", "panel/spammers 80:20", "--n-seeds", "1", flag]
    for name, start in ("x.md", "| "), ("x.TEX", r"\begin{tabular}"):
        assert main([*line, str(tmp_path / name)]) == 0
        assert (tmp_path / name).read_text("utf-8").startswith(start)
    assert main([*line, str(tmp_path / "x.latex")]) == 2 and ".tex" in capsys.readouterr().err
    assert not (tmp_path / "x.latex").exists()
