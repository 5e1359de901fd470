"""Inputs that many tests share."""

import os
from pathlib import Path

import numpy as np
import pytest

import dsfast

ROOT = Path(__file__).parent.parent


def triples(text):
    """`a=x b=y | a=y` is two tasks; on the first, worker a says x and worker b says y."""
    rows = [
        (task, *vote.split("="))
        for task, part in enumerate(text.split("|"))
        for vote in part.split()
    ]
    return tuple(list(column) for column in zip(*rows, strict=True))


def parse(text, **options):
    return dsfast.LabelMatrix.from_triples(*triples(text), **options)


def data_file(name, kind="labels"):
    """The path of a real data set's labels or truth. Skips the test where it is absent."""
    folder = os.environ.get("DSFAST_DATA")
    if not folder or not (path := Path(folder, name, f"{kind}.csv.gz")).exists():
        pytest.skip(f"set DSFAST_DATA to a folder that holds {name}/{kind}.csv.gz")
    return path


def data_names():
    """The real data sets that have a truth. Skips the test where there are none."""
    return sorted(p.parent.name for p in data_file("rte").parent.parent.glob("*/truth.csv.gz"))


def real_columns(name, kind="labels"):
    return np.loadtxt(data_file(name, kind), int, delimiter=",", skiprows=1).T


def real_votes(name):
    return dsfast.LabelMatrix.from_triples(*real_columns(name))


def real_truth(name):
    return dict(zip(*real_columns(name, "truth").tolist(), strict=True))
