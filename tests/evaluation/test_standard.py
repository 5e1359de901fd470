"""The standard sets arrive whole or not at all, and the rivals match their published figures."""

import hashlib
import re
from pathlib import Path

import pytest
from helpers import ROOT, standard_folder

import dsfast
from dsfast._evaluation import standard
from dsfast.cli import main
from dsfast.errors import DownloadError

FILES = {
    "label": b"item,worker,label\n0,0,1\n0,1,1\n0,1,1\n1,0,0\n1,1,0\n1,1,1\n",
    "truth": b"item,truth\n0,1\n1,0\n",
}
FOLDER = "data/some sets/tiny"


@pytest.fixture
def server(serve_sets, tmp_path, monkeypatch):
    """It serves the only standard set, which is made up, from the folder `site`."""
    monkeypatch.chdir(tmp_path)
    (folder := Path("site", FOLDER)).mkdir(parents=True)
    row = {"name": "tiny", "folder": FOLDER, "credit": "this test"}
    for part, content in FILES.items():
        (folder / f"{part}.csv").write_bytes(content)
        row[part] = hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(standard, "standard_sets", lambda: {"tiny": row})
    return serve_sets(tmp_path / "site")


def cached():
    return sorted(path.name for path in Path("cache").rglob("*") if path.is_file())


def test_a_set_is_fetched_once_and_then_needs_no_connection(server, capfd):
    votes, truth = dsfast.fetch_sets()["tiny"]
    assert (votes.n_labels, truth) == (5, {"0": "1", "1": "0"})
    assert "Left out: 1 row that exactly" in votes.summary and "by this test" in votes.summary
    assert cached() == ["label.csv", "truth.csv"] and capfd.readouterr() == ("", "")
    server.shutdown(), server.server_close()
    assert dsfast.fetch_sets("tiny")["tiny"][1] == truth and len(server.requests) == 2
    assert dsfast.fetch_sets(cache="site")["tiny"][1] == truth


@pytest.mark.parametrize("content", [FILES["label"][:-6], b"<html>Sign in</html>", b""])
def test_a_damaged_download_is_refused_and_not_kept(server, content):
    Path("site", FOLDER, "label.csv").write_bytes(content)
    with pytest.raises(DownloadError, match=r"label\.csv: the download is not the published file"):
        dsfast.fetch_sets()
    assert cached() == []


def test_a_damaged_file_in_the_cache_is_fetched_again(server):
    dsfast.fetch_sets()
    Path("cache", FOLDER, "truth.csv").write_text("item,truth\n0,0\n")
    assert dsfast.fetch_sets()["tiny"][1] == {"0": "1", "1": "0"} and len(server.requests) == 3


def test_a_wrong_address_a_wrong_name_and_no_connection_are_explained(server, capsys):
    with pytest.raises(DownloadError, match="answered 404"):
        dsfast.fetch_sets(url=f"http://127.0.0.1:{server.server_port}/elsewhere/")
    with pytest.raises(ValueError, match="tiny"):
        dsfast.fetch_sets(["Tiny"])
    server.shutdown(), server.server_close()
    assert main(["benchmark", "--standard", "-o", "table.md"]) == 2
    assert re.fullmatch("dsfast: error: cannot fetch .*DSFAST_CACHE.*\n", capsys.readouterr().err)
    assert cached() == [] and not Path("table.md").exists()


def test_the_command_ends_in_a_table(server, capsys):
    assert main(["benchmark", "--standard", "-o", "table.docx"]) == 2
    assert ".md, .tex" in capsys.readouterr().err and not server.requests
    assert main(["benchmark", "--standard", "-o", "table.tex", "--run-table", "runs.md"]) == 0
    assert "tiny: this test" in capsys.readouterr().err
    assert re.search(r"(?m)^tiny & .*\\textbf\{100\.00\}", Path("table.tex").read_text())
    assert Path("runs.md").read_text().count("| tiny | tiny | 0 |") == 8


def test_every_checksum_is_that_of_the_published_file(serve_sets):
    serve_sets(standard_folder())
    sets = dsfast.fetch_sets()
    assert len(sets) == 19 and all(name in dsfast.fetch_sets.__doc__ for name in sets)
    assert (sets["rte"][0].n_labels, len(sets["rte"][1])) == (8000, 800)
    assert sets["ZenCrowd_us"][0].n_labels == 11271


def test_the_rivals_reach_their_published_accuracy(serve_sets):
    serve_sets(standard_folder())
    sets = dsfast.fetch_sets(["ZenCrowd_us", "web", "bird"])
    for name, options, published in [
        ("ZenCrowd_us", {"method": "ebcc"}, 0.912),
        ("ZenCrowd_us", {"method": "ebcc", "n_subtypes": 1}, 0.827),
        ("bird", {"method": "ebcc", "n_subtypes": 1}, 0.889),
        ("web", {"method": "ebcc", "n_subtypes": 1}, 0.751),
        ("web", {"method": "minimax_entropy"}, 0.889),  # as the paper's equations give it
    ]:
        votes, truth = sets[name]
        found = dsfast.evaluate(dsfast.aggregate(votes, **options), truth).accuracy
        assert found == pytest.approx(published, abs=0.005), name


def test_the_readme_has_the_commands_figures(serve_sets):
    serve_sets(standard_folder())
    rows = [x.split("|") for x in (ROOT / "README.md").read_text("utf-8").splitlines()]
    cells = {row[1].strip(): [x.strip(" *") for x in row] for row in rows if len(row) > 8}
    column = cells["Accuracy (%)"].index("auto")
    for name, (votes, truth) in dsfast.fetch_sets().items():
        found = 100 * dsfast.evaluate(dsfast.aggregate(votes), truth).accuracy
        assert found == pytest.approx(float(cells[name][column]), abs=0.02), name
