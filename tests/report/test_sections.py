"""One list of sections gives the text, the page and the notebook view."""

import numpy as np

from dsfast._report import charts
from dsfast._report.charts import Interval
from dsfast._report.sections import Report, Section, Table

HOSTILE = "<i>\x1b[2J\n\ud800"


def test_the_text():
    table = Table(["Name", "Size", ""], [["007", "1e5", Interval(0, 0.5, 1)], ["b", "2", ""]])
    sections = [
        Section("Sizes", ["Two of them.", table]),
        Section("Empty", []),
        Section("Drawn", [charts.histogram(np.ones(2), "x", "y")]),
        Section("Detail", ["For the page."], brief=[]),
        Section("Long", ["At length."], brief=[Table([], [["In", "short"]])]),
    ]
    report = Report("The input.", sections, ["Good."], ["Careful."], ["Aside."])
    assert report.text().split("\n\n") == [
        "The input.",
        "Read this first\n  Careful.",
        "Good.",
        "Sizes\n  Two of them.\n  Name  Size\n  007    1e5\n  b        2",
        "Long\n  In  short",
        "Note: Aside.",
    ]
    page = report.page("Title")
    assert page.startswith("<!DOCTYPE html>") and page.count("<svg") == 2
    assert "For the page." in page and "At length." in page
    assert "Empty" not in page and "short" not in page
    assert report.notebook("Title").startswith("<iframe sandbox")


def test_a_long_table_says_what_it_leaves_out():
    table = Table.of(["Number"], range(1500), lambda i: [f"n{i}."], rest="frame()")
    report = Report("", [Section("", [table])])
    assert report.text().endswith("n9.\nAnd 1,490 more: see frame().")
    page = report.page("Title")
    assert "190 more, of 1,500 in all" in page and "n199." in page and "n200." not in page


def test_every_string_stays_text():
    section = Section(HOSTILE, [HOSTILE, Table([HOSTILE], [[HOSTILE]])])
    report = Report(HOSTILE, [section], [HOSTILE], [HOSTILE], [HOSTILE])
    assert report.text().count(r"<i>\x1b[2J\n\ud800") == 8
    escaped = r"&lt;i&gt;\x1b[2J\n\ud800"
    assert report.page(HOSTILE).count(escaped) == 11  # a cell repeats its heading
    assert report.notebook(HOSTILE).count(escaped) == 10
