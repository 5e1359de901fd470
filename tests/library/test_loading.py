"""A damaged file is an error. .ci/fuzz looks further, under sanitizers."""

import contextlib
import struct

import numpy as np
import pytest
from binding import Loaded, Refused, signed
from helpers import ROOT

MODELS = ROOT / "tests" / "model"
ODD = [0, -1, 0.5, 1, 2, 3, 7, 2**31, 1e100, -1e100, 1e308, 5e-324, np.inf, -np.inf, np.nan]


def test_every_truncation_and_every_changed_byte_is_refused(library):
    whole = (MODELS / "v2" / "kos.dsfast").read_bytes()
    for at in range(len(whole)):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            with pytest.raises(Refused, match=r"NOT_A_MODEL|DAMAGED|FORMAT"):
                Loaded(library, data)


def test_other_versions_are_named(library):
    whole = (MODELS / "v1" / "auto.dsfast").read_bytes()
    with pytest.raises(Refused, match="OLD_FORMAT"):
        Loaded(library, whole)
    with pytest.raises(Refused, match="NEW_FORMAT"):
        Loaded(library, whole[:8] + struct.pack("<I", 4) + whole[12:])


def test_the_checksum_at_every_length_of_a_block(library):
    whole = (MODELS / "v2" / "kos.dsfast").read_bytes()
    for n_spaces in range(64):
        assert Loaded(library, signed(whole[:21] + b" " * n_spaces + whole[21:-32])).n_classes == 2


@pytest.mark.parametrize("path", sorted(MODELS.glob("v2/*.dsfast")), ids=lambda path: path.stem)
def test_an_odd_number_behind_a_valid_checksum_gives_probabilities_or_an_error(library, path):
    body, rng, n_scored = path.read_bytes()[:-32], np.random.default_rng(0), 0
    end = len(body) - 16
    for at in range(end - struct.unpack_from("<Q", body, end + 8)[0], end, 8):
        for number in rng.choice(ODD, 2):
            with contextlib.suppress(Refused):
                loaded = Loaded(
                    library, signed(body[:at] + struct.pack("<d", number) + body[at + 8 :])
                )
                _, proba = loaded.score_batch([0, 1, 5], [0, 1, 2, -1, 0], [0, 1, 1, 0, 1])
                assert (proba >= 0).all() and proba.sum(axis=1) == pytest.approx(1)
                n_scored += 1
    assert n_scored
