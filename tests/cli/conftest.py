import os
import shlex
from pathlib import Path

import pytest
from helpers import LABELS

from dsfast.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with labels.csv, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text(LABELS)

    def run(line, status=0):
        try:
            assert main(shlex.split(line.replace(os.sep, "/"))) == status, capsys.readouterr().err
        except SystemExit as stop:
            assert stop.code == status
        return capsys.readouterr()

    return run
