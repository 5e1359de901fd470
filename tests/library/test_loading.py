"""A damaged file is an error. .ci/fuzz looks further, under sanitizers."""

import contextlib
import struct

import numpy as np
import pytest
from binding import Loaded, Refused, saved, signed
from helpers import ROOT, random_votes

import dsfast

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


def todays_default(n_classes):
    return saved(dsfast.aggregate(random_votes(0, n_classes, n_tasks=30, n_workers=4)).model)


@pytest.mark.parametrize(
    "source", [*sorted(MODELS.glob("v[2-9]/*.dsfast")), 3, 33], ids=lambda x: getattr(x, "stem", x)
)
def test_an_odd_number_behind_a_valid_checksum_gives_probabilities_or_an_error(library, source):
    whole = todays_default(source) if isinstance(source, int) else source.read_bytes()
    body, rng, n_scored = whole[:-32], np.random.default_rng(0), 0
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
