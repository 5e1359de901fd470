"""An option is declared once, and shows everywhere."""

import pytest
from helpers import ROOT, parse

import dsfast
from dsfast._methods.registry import METHODS
from dsfast.cli import main

OWN = [
    (name, option)
    for name, method in METHODS.items()
    for option in method.declared
    if option not in ("max_iter", "tol", "init")
]


@pytest.mark.parametrize(("method", "option"), OWN)
def test_an_option_is_checked_and_a_flag(method, option, capsys):
    with pytest.raises((TypeError, ValueError), match=option):
        dsfast.aggregate(parse("a=x b=y"), method, **{option: "many"})
    with pytest.raises(SystemExit):
        main(["aggregate", "--help"])
    assert f"--{option.replace('_', '-')}" in capsys.readouterr().out


def test_a_switch_reaches_the_method(capsys):
    path = ROOT / "examples" / "reviews.csv"
    for flag, blend in (("--blend", True), ("--no-blend", False)):
        assert main(["aggregate", str(path), "--method", "shrunk", flag]) == 0
        confidence = dsfast.aggregate(dsfast.read(path), "shrunk", blend=blend).confidence[0]
        assert f"{confidence:.6f}" in capsys.readouterr().out.splitlines()[1]
