"""Updates that bring new classes or come a few tasks at a time, and erasing workers."""

import io
import pickle

import numpy as np
import pytest
from helpers import (
    METHODS,
    ROOT,
    arrivals,
    audit_of,
    classifier_of,
    frame_of,
    random_votes,
    share_right,
)

import dsfast
from dsfast.errors import InputError, InputWarning


def saved(model):
    model.save(buffer := io.BytesIO())
    return buffer.getvalue()


def reloaded(model):
    return dsfast.load(io.BytesIO(saved(model)))


def in_batches(model, tasks, size):
    for first in range(0, len(tasks), size):
        model = model.update(frame_of(tasks[first : first + size]))
    return model


@pytest.mark.parametrize("size", [1, 7, 100])
@pytest.mark.parametrize("n_workers", [3, 1000])
def test_three_colluders_are_found_however_small_the_batches(n_workers, size):
    model = dsfast.aggregate(frame_of(arrivals(0, 200, n_workers))).model
    model = in_batches(model, arrivals(1, 300, n_workers, ring=(3, 3)), size)
    assert share_right(model, arrivals(2, 2000, n_workers, ring=(3, 3))) > 0.91
    assert model.predict_one(["c0", "c1", "c2"], [1, 1, 1]).confidence < 0.8


def test_the_evidence_of_small_batches_outlasts_saving():
    model = dsfast.aggregate(frame_of(arrivals(0, 200))).model
    for first in range(5):
        model = reloaded(in_batches(model, arrivals(first + 1, 20, ring=(3, 3)), 2))
    assert model._parts.stats["group"].tolist() == [0, 0, 0, 1, 1, 1]


def test_a_bloc_is_found_in_small_batches():
    crowd = {"n_workers": 70, "per_task": 4}
    model = dsfast.aggregate(frame_of(arrivals(0, 2000, **crowd))).model
    model = in_batches(model, arrivals(1, 2000, ring=(30, 3), **crowd), 10)
    assert share_right(model, arrivals(2, 2000, ring=(30, 3), **crowd)) > 0.91


def test_a_fit_keeps_no_votes_and_updates_keep_a_bounded_number():
    model, sizes = dsfast.aggregate(frame_of(arrivals(0, 200))).model, []
    assert not len(model._parts.recent)
    for seed in range(40):
        model = model.update(frame_of(arrivals(seed, 100)))
        sizes.append(len(model._parts.recent))
    assert 0 < max(sizes) < 2048
    many = dsfast.LabelMatrix.from_dense([[0, 1, 1]], counts=[10**8])
    assert not len(model.update(many)._parts.recent)


@pytest.mark.parametrize("method", [x for x in METHODS if x != "ratings"])
@pytest.mark.parametrize(("before", "after"), [(1, 3), (2, 3), (3, 7)])
def test_an_update_takes_new_classes(method, before, after):
    first = frame_of(arrivals(0, 100, 6, 5, 2 if before == 1 else before))
    first["label"] = [label % before for label in first["label"]]
    model = dsfast.aggregate(first, method).model
    newer = in_batches(model, arrivals(1, 900, 6, 5, after), 300)
    assert model.classes.tolist() == list(range(before))
    assert newer.classes.tolist() == list(range(after))
    assert share_right(reloaded(newer), arrivals(2, 500, 6, 5, after)) > 0.93


def test_the_default_changes_its_form_past_32_classes():
    model = dsfast.aggregate(frame_of(arrivals(0, 1000, 6, 5, 30))).model
    newer = reloaded(model.update(frame_of(arrivals(1, 1000, 6, 5, 50))))
    assert len(newer.classes) == 50 and newer._parts.pairs.n_labels == 10_000
    assert share_right(newer, arrivals(2, 500, 6, 5, 50)) > 0.98


def test_new_classes_come_last_and_spellings_are_not_new():
    model = dsfast.aggregate({"task": [1, 2], "worker": ["a", "a"], "label": ["m", "n"]}).model
    batch = {"task": [1, 2, 3, 4], "worker": ["a"] * 4, "label": ["b", "M", "NA", "B"]}
    assert model.update(batch, gold={1: "a"}).classes.tolist() == ["m", "n", "b", "a"]


def test_the_models_that_have_no_place_for_a_new_class():
    crowd = dsfast.simulate.one_coin(200, 3, 0.8)
    ordered = dsfast.LabelMatrix.from_frame(crowd.votes.to_frame(), ordered=True)
    for result, reason in [
        (dsfast.aggregate(ordered), "order"),
        (dsfast.aggregate(crowd.votes, class_prior=[0.5, 0.5]), "class_prior"),
        (dsfast.aggregate(crowd.votes, audit=audit_of(crowd.votes, crowd.truth)), "audit"),
        (dsfast.aggregate(crowd.votes, classifier=classifier_of(crowd.truth, 2)), "classifier"),
        (dsfast.aggregate(crowd.votes, "kos"), "at most 2 classes"),
    ]:
        with pytest.raises(InputError, match=reason):
            result.model.update({"task": [0], "worker": [0], "label": [2]})
    with pytest.raises(InputError, match="both 1 and '1'"):
        dsfast.aggregate(crowd.votes).model.update(dsfast.LabelMatrix.from_triples([0], [0], ["1"]))


def named(votes):
    frame = votes.to_frame()
    return frame.assign(worker=[f"name-{w}-" for w in frame["worker"]])


@pytest.mark.parametrize(("method", "n_classes"), [*((x, 3) for x in METHODS), ("auto", 40)])
def test_nothing_is_left_of_an_erased_worker(method, n_classes):
    votes = named(random_votes(0, n_classes, n_tasks=400))
    model = dsfast.aggregate(votes, method).model.update(named(random_votes(1, n_classes)))
    erased = model.without(["name-3-", "name-5-"])
    stays = ~np.isin(model.workers, ["name-3-", "name-5-"])
    assert erased.workers.tolist() == model.workers[stays].tolist()
    assert erased.accuracy == pytest.approx(model.accuracy[stays])
    assert erased._parts.pairs.n_labels == model._parts.pairs.worker_count[stays].sum()
    for data in saved(erased), pickle.dumps(erased):
        assert b"name-4-" in data and b"name-3-" not in data and b"name-5-" not in data
    assert erased.predict_one(["name-3-"], [1]) == erased.predict_one(["stranger"], [1])
    assert len(reloaded(erased).update(votes).workers) == len(model.workers)


def test_erasing_takes_their_recent_votes_and_what_an_audit_learnt():
    crowd = dsfast.simulate.one_coin(300, 4, 0.8)
    model = dsfast.aggregate(crowd.votes, audit=audit_of(crowd.votes, crowd.truth)).model
    model = model.update({"task": [0] * 3, "worker": [0, 1, 3], "label": [1, 0, 1]})
    before, after = model._parts, model.without(1)._parts
    assert after.workers[after.recent[:, 1]].tolist() == [0, 3]
    assert after.correction.trust.tolist() == before.correction.trust[[0, 2, 3]].tolist()


@pytest.mark.parametrize("path", sorted((ROOT / "tests/model").glob("v*/*.dsfast")), ids=str)
def test_a_worker_can_be_erased_from_a_released_model(path):
    model = dsfast.load(path)
    erased = reloaded(model.without(model.workers[:1]))
    assert erased.workers.tolist() == model.workers[1:].tolist()
    assert sum(erased.predict_one(model.workers[1:2], model.classes[:1]).proba) == pytest.approx(1)


def test_whom_to_erase():
    model = dsfast.one_coin_model({"ab": 0.9, "a": 0.8, "7": 0.7}, ["x", "y"])
    assert model.without("ab").workers.tolist() == ["a", "7"]
    assert model.without({"ab", "a", "7"}).predict_one(["a"], ["y"]).proba == (0.5, 0.5)
    assert model.without(x for x in ["a"]).workers.tolist() == ["ab", "7"]
    with pytest.warns(InputWarning, match="Nothing was erased for 'b'"):
        assert model.without(["a", "b"]).workers.tolist() == ["ab", "7"]
    teams = dsfast.one_coin_model({("a", 1): 0.9, "a": 0.8, 1: 0.7}, ["x", "y"])
    assert teams.without(("a", 1)).workers.tolist() == ["a", 1]
    assert teams.without((1, "a")).workers.tolist() == [("a", 1)]
    with pytest.raises(InputError, match="the model knows '7'"):
        model.without([7])
    with pytest.raises(TypeError, match="single value"):
        model.without([["a"]])
