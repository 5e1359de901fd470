"""Inputs that many tests share."""

import os
from pathlib import Path

import numpy as np
import pytest

import dsfast

LABELS = "task,worker,label\n1,7,2\n1,8,2\n1,9,10\n2,7,10\n2,8,10\n2,9,10\n"
ROOT = Path(__file__).parent.parent


def needs_posix(what):
    return pytest.mark.skipif(os.name != "posix", reason=f"needs POSIX, for {what}")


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
    for folder in filter(None, map(os.environ.get, ("DSFAST_DATA", "DSFAST_MORE_DATA"))):
        if (path := Path(folder, name, f"{kind}.csv.gz")).exists():
            return path
    pytest.skip(f"set DSFAST_DATA or DSFAST_MORE_DATA to a folder with {name}/{kind}.csv.gz")


def standard_folder():
    """A copy of the repository of the standard sets. Skips the test where there is none."""
    if not (folder := os.environ.get("DSFAST_STANDARD_DATA")):
        pytest.skip("set DSFAST_STANDARD_DATA to a copy of yuan-li/truth-inference-at-scale")
    return Path(folder)


def data_names():
    """The real data sets that have a truth. Skips the test where there are none."""
    return sorted(p.parent.name for p in data_file("rte").parent.parent.glob("*/truth.csv.gz"))


def real_columns(name, kind="labels"):
    return np.loadtxt(data_file(name, kind), int, delimiter=",", skiprows=1).T


def real_votes(name):
    return dsfast.LabelMatrix.from_triples(*real_columns(name))


def real_truth(name):
    return dict(zip(*real_columns(name, "truth").tolist(), strict=True))


METHODS = [
    "auto",
    "projected_em",
    "dawid_skene",
    "majority",
    "shrunk",
    "wawa",
    "mace",
    "glad",
    "ebcc",
    "rules",
    "ratings",
    "minimax_entropy",
]
"""Those that take any number of classes. kos has tests of its own."""
ITERATIVE = [method for method in METHODS if method not in ("majority", "wawa", "rules", "ratings")]


def random_triples(seed, n_classes=3, n_tasks=60, n_workers=12, most_labels=7):
    """Uneven rows, classes and workers, with some repeats. Returns three arrays and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(n_classes, n_tasks, p=rng.dirichlet(np.full(n_classes, 4)))
    tasks = np.repeat(np.arange(n_tasks), rng.integers(1, most_labels + 1, n_tasks))
    workers = rng.integers(n_workers, size=len(tasks))
    knows = rng.random(len(tasks)) < rng.uniform(0.2, 0.95, n_workers)[workers]
    labels = np.where(knows, truth[tasks], rng.integers(n_classes, size=len(tasks)))
    order = rng.permutation(len(tasks))
    return tasks[order], workers[order], labels[order], truth


def random_votes(seed, n_classes=3, **sizes):
    columns = random_triples(seed, n_classes, **sizes)[:3]
    return dsfast.LabelMatrix.from_triples(*columns, classes=range(n_classes))


def columns_of(votes):
    """The codes of each label's task, worker and class."""
    indptr, workers, labels = votes.to_csr()
    return np.repeat(np.arange(votes.n_tasks), np.diff(indptr)), workers, labels


def with_copies(votes, worker, n_copies=5, noise=0.0):
    """The labels as codes, with copies of one worker that are numbered after all the others."""
    tasks, workers, labels = columns_of(votes)
    rng, own = np.random.default_rng(0), workers == worker
    copied = np.tile(labels[own], n_copies)
    copied = (copied + (rng.random(len(copied)) < noise)) % votes.n_classes
    return dsfast.LabelMatrix.from_triples(
        np.append(tasks, np.tile(tasks[own], n_copies)),
        np.append(workers, votes.n_workers + np.arange(n_copies).repeat(own.sum())),
        np.append(labels, copied),
        classes=range(votes.n_classes),
    )


def accuracy(votes, truth, method="auto", **options):
    result = dsfast.aggregate(votes, method, **options)
    return dsfast.evaluate(result, dict(enumerate(truth))).accuracy


def noted(result, words):
    return any(words in note for note in result.notes)


def by_task(result, field="labels"):
    return dict(zip(result.tasks.tolist(), getattr(result, field).tolist(), strict=True))


def lenient_judges(n_tasks=5000, n_judges=3):
    """Each passes 90% of the good tasks and 30% of the bad, and 20% are good."""
    confusion = [[[0.7, 0.3], [0.1, 0.9]]] * n_judges
    return dsfast.simulate.confusion(n_tasks, n_judges, confusion, class_prior=[0.8, 0.2])


def favoured(rates=(0.6, 0.5), share_errors=True):
    """The votes, truth and groups of two systems. The judges pass 60% of B's bad answers."""
    rng, is_b = np.random.default_rng(0), np.arange(2000) >= 1000
    truth = rng.random(2000) < np.take(rates, is_b)
    fooled = rng.random((2000, 1 if share_errors else 3)) < np.where(is_b, 0.6, 0.05)[:, None]
    passed = (truth[:, None] | fooled) ^ (rng.random((2000, 3)) < [0.03, 0.05, 0.08])
    groups = dict(enumerate("A" * 1000 + "B" * 1000))
    return dsfast.LabelMatrix.from_dense(passed.astype(int)), truth.astype(int), groups


def audit_of(votes, truth, size=100, seed=0, groups=None):
    tasks = dsfast.draw_audit(votes, size, groups=groups, seed=seed)
    return {task: truth[task] for task in tasks.tolist()}


def arrivals(seed, n_tasks, n_workers=3, per_task=3, n_classes=2, ring=(0, 0), accuracy=0.85):
    """Each task's truth and {worker: label}. Of a `ring`'s members, so many share one guess."""
    rng, tasks = np.random.default_rng(seed), []
    for truth, guess in rng.integers(n_classes, size=(n_tasks, 2)).tolist():
        errors = rng.integers(1, n_classes, per_task) * (rng.random(per_task) > accuracy)
        workers = rng.choice(n_workers, per_task, replace=False)
        votes = {f"w{w}": int(truth + e) % n_classes for w, e in zip(workers, errors, strict=True)}
        tasks.append((truth, votes | {f"c{w}": guess for w in rng.choice(*ring, replace=False)}))
    return tasks


def frame_of(tasks):
    rows = [(task, *vote) for task, (_, votes) in enumerate(tasks) for vote in votes.items()]
    return dict(zip(("task", "worker", "label"), map(list, zip(*rows, strict=True)), strict=True))


def share_right(model, tasks):
    return np.mean(model.predict(frame_of(tasks)).labels == [truth for truth, _ in tasks])


def replay(stream, tasks, first=0):
    """Adds and closes the tasks of `arrivals`. Returns their final answers."""
    answers = []
    for task, (_, votes) in enumerate(tasks, first):
        for vote in votes.items():
            stream.add(task, *vote)
        answers.append(stream.close(task))
    return answers


def classifier_of(truth, n_classes, strength=1.5, seed=0):
    """Simulated probabilities, whose errors are independent of any worker's."""
    noise = np.random.default_rng(seed).normal(size=(len(truth), n_classes))
    scores = np.exp(strength * np.eye(n_classes)[truth] + noise)
    return scores / scores.sum(axis=1, keepdims=True)
