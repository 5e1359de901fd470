"""Other packages, and other ways to use dsfast, as functions that dsfast.benchmark can run."""

from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from snorkel.labeling.model import LabelModel

import dsfast


def dense(votes):
    """[task, worker] of class codes, with -1 for none."""
    indptr, workers, labels = votes.to_csr()
    cells = np.full((votes.n_tasks, votes.n_workers), -1)
    cells[np.arange(votes.n_tasks).repeat(np.diff(indptr)), workers] = labels
    return cells


def snorkel(votes, seed):
    model, cells = LabelModel(votes.n_classes, verbose=False), dense(votes)
    model.fit(cells, n_epochs=500, seed=seed, progress_bar=False)
    return model.predict_proba(cells)


def mean(votes):
    frame = votes.to_frame()
    return frame["label"].astype(float).groupby(frame["task"]).mean()


def in_batches(votes, method, n_batches=20):
    """Fit one batch of the tasks, update with the others, and predict them all."""
    batch = np.random.default_rng(0).permutation(votes.n_tasks) % n_batches
    model = dsfast.aggregate(votes.subset(batch == 0), method).model
    for number in range(1, n_batches):
        model = model.update(votes.subset(batch == number))
    return model.predict(votes)


def streamed(votes):
    """Give a stream the votes one by one, with the tasks in random order, and predict them all."""
    indptr, workers, labels = votes.to_csr()
    stream = dsfast.Stream(classes=votes.classes)
    for task in np.random.default_rng(0).permutation(votes.n_tasks).tolist():
        at = slice(indptr[task], indptr[task + 1])
        for worker, label in zip(
            votes.workers[workers[at]], votes.classes[labels[at]], strict=True
        ):
            stream.add(task, worker, label)
        stream.close(task)
    return stream.model.predict(votes)


def with_classifier(folder):
    """The first set that has out-of-fold probabilities, and the methods that take them."""
    path = min(Path(folder).glob("*/classifier.csv.gz"))
    sets = dsfast.read_sets(path.parent)
    [(votes, _)] = sets.values()
    proba = pd.read_csv(path, dtype={"task": str}).set_index("task").loc[votes.tasks].to_numpy()
    proba = proba / proba.sum(axis=1, keepdims=True)

    def crowdlab(votes):
        cells = pd.DataFrame(dense(votes)).replace(-1, np.nan)
        found = get_label_quality_multiannotator(cells, proba, verbose=False)
        return votes.classes[found["label_quality"]["consensus_label"].to_numpy(int)]

    return sets, {
        "auto": "auto",
        "auto with the classifier": lambda votes: dsfast.aggregate(votes, classifier=proba),
        "CROWDLAB": crowdlab,
        "the classifier alone": lambda _: proba,
    }
