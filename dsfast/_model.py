"""A fitted crowd without its tasks: for scoring new ones, updating and saving."""

import os
import warnings
from functools import partial
from typing import Any

import numpy as np

from . import _model_file
from ._checks import is_missing, real_number
from ._core.score import Scorer, VoteRule
from ._core.shard import Pairs, Totals
from ._crowd import LocalCrowd
from ._fit import blank_posteriors, encode_gold, fit_locally, impose_gold, require_room
from ._label_matrix import LabelMatrix, as_label_matrix, pairs_from_keys
from ._memory import require_memory
from ._method import Learnt, Method, worker_accuracy
from ._prediction import Answer, Prediction
from ._types import Codes, Floats, Values
from ._values import counted, frozen, index_of, lookalike, preview, to_array, to_list


class Model:
    """What a fit learnt about the workers. It is immutable, and safe to share among threads.

    Get one from `result.model`, `dsfast.load`, `dsfast.one_coin_model` or
    `dsfast.confusion_model`.
    """

    __slots__ = ("_classes", "_learnt", "_method", "_pairs", "_scorer", "_workers")

    def __init__(
        self, method: Method, workers: Values, classes: Values, pairs: Pairs, learnt: Learnt
    ) -> None:
        self._method, self._pairs, self._learnt = method, pairs, learnt
        self._workers, self._classes = frozen(workers), frozen(classes)
        self._scorer: Scorer | None = None

    @property
    def method(self) -> str:
        return self._method.name

    @property
    def workers(self) -> Values:
        return self._workers

    @property
    def classes(self) -> Values:
        return self._classes

    @property
    def accuracy(self) -> Floats:
        """float64[worker]: the expected share of right labels; NaN without labels."""
        return worker_accuracy(self._pairs, self._learnt)

    @property
    def class_prior(self) -> Floats:
        """float64[class]: the probability of each class before any label is seen."""
        if len(self._classes) < 2:
            return np.ones(len(self._classes))
        return self._method.class_shares(self._learnt)

    @property
    def confusion(self) -> Floats:
        """float64[worker, true, given]: the probability of each answer. Built on each call."""
        n_workers, n_classes = len(self._workers), len(self._classes)
        if n_classes < 2:
            return np.ones((n_workers, n_classes, n_classes))
        require_memory(24 * n_workers * n_classes**2, "the confusion matrices")
        return self._method.confusion(self._pairs, self._learnt)

    def predict(self, votes: Any) -> Prediction:
        """Score the tasks of a LabelMatrix or a frame. A new worker counts as a typical one."""
        votes = as_label_matrix(votes)
        n_classes = len(self._classes)
        require_memory(8 * len(votes._tasks) * n_classes, "the probabilities")
        proba = blank_posteriors(votes, n_classes)
        (self._scorer or self._prepare()).score_rows(
            to_list(votes._workers),
            to_list(votes._classes),
            votes._pairs,
            votes._indptr,
            votes._codes,
            votes._row_task,
            proba,
        )
        return Prediction(votes, self._classes, proba)

    def predict_one(self, workers: Any, labels: Any) -> Answer:
        """Score one task, given its workers and their labels. This is the fastest way."""
        if isinstance(workers, str) or isinstance(labels, str):
            raise TypeError("workers and labels must be sequences with one entry for each label")
        scorer = self._scorer or self._prepare()
        return tuple.__new__(Answer, scorer.score_one(tuple(workers), tuple(labels)))

    def update(
        self, votes: Any, *, forget: float = 0.0, gold: Any = None, n_threads: int = 1
    ) -> "Model":
        """A new model that has also learnt from these new tasks, and from any new workers.

        `forget` is the share of the earlier evidence to drop first, from 0 to 1.
        """
        votes = as_label_matrix(votes)
        keep = 1 - real_number(forget, "forget", 0, 1)
        gold_codes, notes = encode_gold(gold, votes.tasks, self._classes)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        proba = self.predict(votes).proba  # which also checks the workers and the labels
        impose_gold(proba, gold_codes)
        workers, pairs, old_at, new_at = self._joined_with(votes, keep)
        require_room(self._method, pairs, votes.n_tasks)
        rows = votes._indptr, new_at[votes._codes], votes._row_task
        crowd = LocalCrowd(pairs, rows, gold_codes, proba)
        crowd.tasks, crowd.workers = votes.tasks, workers
        crowd.past = past = {}
        for name, totals in self._learnt.items():
            counts = np.zeros((pairs.size, totals.counts.shape[1]))
            counts[old_at] = keep * totals.counts
            past[name] = Totals(counts, keep * totals.mass)
        run = fit_locally(self._method, crowd, n_threads)
        return Model(self._method, workers, self._classes, pairs, run.learnt)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, atomically. `dsfast.load` reads it."""
        options = vars(self._method)
        contents = self.method, options, self._workers, self._classes, self._pairs, self._learnt
        _model_file.write(path, _model_file.Contents(*contents))

    def _prepare(self) -> Scorer:
        """Build the scorer on first use. Threads that race here build equal ones."""
        if len(self._classes) < 2:
            rule: Any = VoteRule(self._pairs, np.ones(len(self._workers) + 1))
        else:
            rule = self._method.rule(self._pairs, self._workers, self._learnt)
        workers = index_of(self._workers)
        self._scorer = Scorer(
            rule,
            self._pairs,
            workers,
            index_of(self._classes),
            partial(_admit_worker, workers),
            partial(_refuse_label, self._classes),
        )
        return self._scorer

    def _joined_with(self, votes: LabelMatrix, keep: float) -> tuple[Values, Pairs, Codes, Codes]:
        """The workers and pairs of both, and where the model's and the batch's pairs went."""
        index, classes, n_classes = (
            index_of(self._workers),
            index_of(self._classes),
            len(self._classes),
        )
        worker_at = np.array([index.setdefault(w, len(index)) for w in to_list(votes.workers)], int)
        class_at = np.array([classes.get(label, -1) for label in to_list(votes.classes)], int)
        old, new = self._pairs, votes._pairs
        old_keys = old.worker.astype(np.int64) * n_classes + old.label
        new_keys = worker_at[new.worker] * n_classes + class_at[new.label]
        keys, at = np.unique(np.concatenate([old_keys, new_keys]), return_inverse=True)
        counts = np.bincount(at, np.concatenate([keep * old.count, new.count]), len(keys))
        workers = self._workers if len(index) == len(self._workers) else to_array(list(index))
        pairs = pairs_from_keys(keys, counts, len(index), n_classes)
        return workers, pairs, at[: old.size].astype(np.int32), at[old.size :].astype(np.int32)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._method, self._workers, self._classes, self._pairs, self._learnt)

    def __repr__(self) -> str:
        sizes = f"{counted(len(self._workers), 'worker')}, {counted(len(self._classes), 'class')}"
        return f"<Model of {self.method}: {sizes}>"


def _admit_worker(known: dict[Any, int], worker: Any) -> None:
    if is_missing(worker):
        raise ValueError("a worker is missing")
    if (twin := lookalike(worker, known)) is not None:
        raise ValueError(
            f"the worker {worker!r} is new, but the model knows {twin!r}. Give both the same type."
        )


def _refuse_label(classes: Values, label: Any) -> None:
    if not is_missing(label):
        raise ValueError(
            f"the label {label!r} is not among the model's classes: {preview(classes, 20)}"
        )
