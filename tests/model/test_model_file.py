"""Saved models come back whole, or are refused clearly."""

import datetime
import hashlib
import io
import json
import os
import pickle
import struct
import tempfile
import uuid
from dataclasses import astuple
from decimal import Decimal

import numpy as np
import pytest
from helpers import METHODS, ROOT, random_votes
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import dsfast

RELEASED = ROOT / "tests" / "model"
FILES = sorted(RELEASED.glob("v*/*.dsfast"))
OPTIONS = {
    "projected_em": {"class_prior": [0.2, 0.3, 0.5], "projection": 0.05},
    "majority": {"weights": {worker: worker + 0.5 for worker in np.arange(12)}},
    "ebcc": {"n_subtypes": 2},
}


def name_of(path):
    return f"{path.parent.name}-{path.stem}"


@pytest.mark.parametrize("method", METHODS)
def test_a_round_trip_predicts_and_updates_alike(method, tmp_path):
    model = dsfast.aggregate(random_votes(0), method, **OPTIONS.get(method, {})).model
    model.save(tmp_path / "model")
    loaded, batch = dsfast.load(tmp_path / "model"), random_votes(1, n_workers=15)
    assert loaded.method == method
    assert_array_equal(loaded.predict(batch).proba, model.predict(batch).proba)
    assert_allclose(loaded.update(batch).confusion, model.update(batch).confusion, rtol=1e-12)


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_released_files_still_open(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    model = dsfast.load(path)
    assert repr(model.workers.tolist()) == expected["workers"]
    assert repr(model.classes.tolist()) == expected["classes"]
    workers = [*model.workers[[0, 1, 2, 0]], "new", model.workers[3]]
    batch = {
        "task": [0, 0, 0, 1, 1, 2],
        "worker": workers,
        "label": model.classes[[0, 1, -1, 1, 1, -1]],
    }
    assert_allclose(model.accuracy, expected["accuracy"], atol=1e-9)
    assert_allclose(model.predict(batch).proba[:, :3], expected["proba"], atol=1e-9)
    if "confusion" in expected:
        assert_allclose(model.confusion[0], expected["confusion"], atol=1e-9)
    assert_allclose(model.update(batch).accuracy[:4], expected["accuracy"][:4], atol=0.03)


def test_a_released_file_keeps_its_classifier():
    expected = json.loads((RELEASED / "v2" / "expected.json").read_text())["audited"]
    model = dsfast.load(RELEASED / "v2" / "audited.dsfast")
    assert_allclose(model.predict_one([0], [1], [0.6, 0.1, 0.3]).proba, expected["joined"])


def test_a_released_file_keeps_its_groups():
    expected = json.loads((RELEASED / "v3" / "expected.json").read_text())["grouped"]
    model = dsfast.load(RELEASED / "v3" / "grouped.dsfast")
    for group, proba in expected["by_group"].items():
        assert_allclose(model.predict_one([0], [1], [0.6, 0.1, 0.3], group=group).proba, proba)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("v*/stream*")), ids=name_of)
def test_a_released_stream_resumes(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    stream = dsfast.Stream.load(path)
    answers = [stream.add(task, 2, 1).proba[:3] for task in ("open", "gold", "closed")]
    assert_allclose(answers, expected["resumed"], atol=1e-9)
    assert stream.n_late == 1


@pytest.mark.parametrize("path", sorted(RELEASED.glob("v[12]/auto*")), ids=name_of)
def test_an_earlier_default_is_saved_again_as_it_is_until_an_update(path, tmp_path):
    model = dsfast.load(path)
    batch = {
        "task": [0, 0, 1, 1],
        "worker": model.workers[:4],
        "label": model.classes[[0, 1, 1, 1]],
    }
    updated = model.update(batch)
    assert (model.method, updated.method) == ("auto", "auto")
    assert updated.predict(batch).labels[1] == model.predict(batch).labels[1]
    for each in (model, updated):
        each.save(tmp_path / "again")
        again = dsfast.load(tmp_path / "again")
        assert_array_equal(again.predict(batch).proba, each.predict(batch).proba)


def test_an_earlier_defaults_copies_outlast_an_update():
    model = dsfast.load(RELEASED / "v2" / "auto-copies.dsfast")
    model = model.update({"task": [0, 0], "worker": [1, 2], "label": [0, 0]})
    assert model.predict_one([0, 5, 6], [1] * 3).proba == pytest.approx(
        model.predict_one([0], [1]).proba
    )


def test_every_method_has_a_released_file():
    assert set(METHODS) <= {path.stem for path in RELEASED.glob("v*/*.dsfast")}


@pytest.mark.parametrize(
    "values",
    [
        ["007", "é\ud800\n"],
        [False, True],
        [2**80, 3],
        [0.1, float("inf")],
        [b"\0", b"a"],
        [1, "a"],
        [Decimal("1.10"), Decimal(2)],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        np.array([1, 2**64 - 1], np.uint64),
        np.array([0.1, 0.2], np.float32),
        np.array([1, 2], "datetime64[ns]"),
    ],
)
def test_identifiers_keep_their_types(values, tmp_path):
    model = dsfast.aggregate({"task": [0, 1], "worker": values, "label": values}).model
    model.save(tmp_path / "model")
    loaded = dsfast.load(tmp_path / "model")
    assert repr((loaded.workers, loaded.classes)) == repr((model.workers, model.classes))
    assert loaded.predict_one(values[1:], values[1:]).label == values[1]


def test_open_binary_files(tmp_path):
    model, path = dsfast.aggregate(random_votes(0)).model, tmp_path / "model"
    for buffering in (0, -1):
        with open(path, "wb", buffering) as file:
            file.write(b"before")
            model.save(file)
            assert not file.closed
        with open(path, "rb", buffering) as file:
            file.seek(6)
            assert dsfast.load(file).predict_one([0], [1]) == model.predict_one([0], [1])
            with pytest.raises(ValueError, match="already read to its end"):
                dsfast.load(file)
    for call in (model.save, dsfast.load):
        with pytest.raises(TypeError, match="binary file"):
            call(io.StringIO())


class Trickle:
    def __init__(self, most):
        self.most, self.data = most, b""

    def write(self, data):
        self.data += bytes(data[: self.most])
        return min(len(data), self.most)


def test_a_file_that_takes_part_of_a_write():
    model = dsfast.aggregate(random_votes(0)).model
    model.save(whole := io.BytesIO())
    model.save(slow := Trickle(7))
    assert slow.data == whole.getvalue()
    with pytest.raises(OSError, match="only part of the model was written"):
        model.save(Trickle(0))


def test_an_open_file_is_whole_before_it_is_closed(tmp_path):
    with open(tmp_path / "model", "wb") as file:
        dsfast.one_coin_model({"a": 0.9}, [0, 1]).save(file)
        assert dsfast.load(tmp_path / "model").workers.tolist() == ["a"]


def test_a_path_that_has_read_and_write_is_still_a_path(tmpdir):
    dsfast.one_coin_model({"a": 0.9}, [0, 1]).save(tmpdir / "model")
    assert dsfast.load(tmpdir / "model").workers.tolist() == ["a"]


def test_a_wrapper_of_a_text_file_is_refused(tmp_path):
    with tempfile.NamedTemporaryFile("w+", dir=tmp_path) as file:
        for call in (dsfast.one_coin_model({"a": 0.9}, [0, 1]).save, dsfast.load):
            with pytest.raises(TypeError, match="binary file"):
                call(file)


def test_a_loaded_model_predicts_by_its_rule_whatever_its_method_does_today(monkeypatch):
    path = RELEASED / "v2" / "audited.dsfast"
    expected = dsfast.load(path).predict_one([0, 1], [1, 2])
    monkeypatch.setattr(type(dsfast.load(path)._parts.method), "predictor", None)
    model = pickle.loads(pickle.dumps(dsfast.load(path)))
    model.save(buffer := io.BytesIO())
    assert model.predict_one([0, 1], [1, 2]) == expected
    assert buffer.getvalue()[12:-32] == path.read_bytes()[12:-32]  # but for the version


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(TypeError, match="cannot keep its type, object"):
        dsfast.one_coin_model({object(): 0.8}, [0, 1]).save(path)
    monkeypatch.setattr(os, "fsync", lambda _: os.stat("no space left"))
    with pytest.raises(OSError, match="no space left"):
        dsfast.one_coin_model({("team", 1): 0.8}, [0, 1]).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "old")]


def test_every_truncation_and_every_changed_byte_is_refused(tmp_path):
    whole, path = (RELEASED / "v1" / "projected_em.dsfast").read_bytes(), tmp_path / "model"
    for at in range(len(whole)):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(data)
            with pytest.raises(ValueError, match=r"cannot load .*(truncated|not a dsfast|newer)"):
                dsfast.load(path)
    path.write_bytes(whole[:8] + struct.pack("<I", 4) + whole[12:])
    with pytest.raises(ValueError, match=r"version 4, which is newer.*Upgrade"):
        dsfast.load(path)


def write_whole(path, prefix, header, arrays):
    text = json.dumps(header).encode()
    body = prefix + struct.pack("<Q", len(text)) + text + arrays
    path.write_bytes(body + hashlib.sha256(body).digest())


def read_parts(path):
    whole = path.read_bytes()
    end = 20 + struct.unpack_from("<Q", whole, 12)[0]
    return whole[:12], json.loads(whole[20:end]), bytearray(whole[end:-32])


@pytest.mark.parametrize("first_class", [None, "y", {"tuple": [1]}, [1]])
def test_classes_that_no_fit_could_have(first_class, tmp_path):
    prefix, header, arrays = read_parts(RELEASED / "v1" / "auto.dsfast")
    header["classes"]["values"][0] = first_class
    write_whole(tmp_path / "model", prefix, header, arrays)
    with pytest.raises(ValueError, match="cannot load"):
        dsfast.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("array", "number"), [(0, -1), (0, 1e6), (1, -1), (1, 33), (2, -1), (2, 99)]
)
def test_cells_that_no_fit_could_have(array, number, tmp_path):
    model = dsfast.aggregate(random_votes(0, 33)).model
    model.save(path := tmp_path / "model")
    prefix, header, arrays = read_parts(path)
    at = arrays.index(np.float64(astuple(model._parts.stats["cells"])[array]).tobytes())
    arrays[at : at + 8] = struct.pack("<d", number)
    write_whole(path, prefix, header, arrays)
    with pytest.raises(ValueError, match="its confusion cells are out of range"):
        dsfast.load(path)


def test_a_listed_rule_in_the_file_of_another_method_does_not_reach_its_kernels(tmp_path):
    votes = random_votes(0, 40)
    listed, other = (dsfast.aggregate(votes, method).model for method in ("auto", "majority"))
    dsfast.Model(other._parts, listed._parts.rule()).save(tmp_path / "model")
    assert dsfast.load(tmp_path / "model").update(votes).method == "majority"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*METHODS, "O", "V"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(
            st.sampled_from(["uuid", "tuple", "dict", "decimal", "float", "seed"]), inner
        )
    ),
    max_leaves=6,
)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(deadline=None, derandomize=True, max_examples=int(os.environ.get("DSFAST_EXAMPLES", 300)))
@given(st.sampled_from([p for p in FILES if p.stem in (*METHODS, "audited")]), st.data())
def test_damage_behind_a_valid_checksum_gives_a_model_or_an_error(tmp_path_factory, saved, data):
    prefix, header, arrays = read_parts(saved)
    if data.draw(st.booleans()):
        node, key = data.draw(st.sampled_from(list(places(header))))
        node[key] = data.draw(JSON)
    else:
        at = data.draw(st.integers(0, len(arrays) // 4 - 1)) * 4
        arrays[at : at + 4] = data.draw(st.binary(min_size=4, max_size=4))
    path = tmp_path_factory.getbasetemp() / "damaged"
    write_whole(path, prefix, header, arrays)
    try:
        model = dsfast.load(path)
    except ValueError as error:
        assert str(error).startswith("cannot load")
        return
    batch = {"task": [0] * 3, "worker": model.workers[:3], "label": model.classes[[0, 1, -1]]}
    assert model.predict(batch).proba.sum() == pytest.approx(1)
    assert model.update(batch).confusion.shape == (len(model.workers), *[len(model.classes)] * 2)
