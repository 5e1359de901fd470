"""A fitted crowd without its tasks: for scoring new ones, updating and saving."""

import os
import warnings
from collections.abc import Iterable, Mapping, Set
from functools import partial
from typing import Any

import numpy as np

from .._core.score import Scorer, VotePredictor, decide
from .._core.shard import Pairs
from .._utils.checks import is_missing, offers, real_number
from .._utils.memory import require_memory
from .._utils.types import Floats, Values
from .._utils.values import counted, index_of, lookalike, preview, read_only, to_list
from ..em.local import blank_posteriors, require_room, rows_to_fit
from ..em.method import Method, run_method
from ..em.stats import Stats, worker_accuracy
from ..labels.gold import encode_gold
from ..labels.matrix import LabelMatrix, as_label_matrix
from ..labels.rows import Rows
from . import file
from .prediction import Answer, Prediction
from .update import batch_shards


class Model:
    """What a fit learnt about the workers. It is immutable, and safe to share among threads.

    Get one from `result.model`, `dsfast.load`, `dsfast.one_coin_model` or
    `dsfast.confusion_model`.
    """

    __slots__ = ("_classes", "_method", "_pairs", "_scorer", "_silent", "_stats", "_workers")

    def __init__(
        self, method: Method, workers: Values, classes: Values, pairs: Pairs, stats: Stats
    ) -> None:
        self._method, self._pairs, self._stats = method, pairs, stats
        self._workers, self._classes = workers, classes
        self._scorer: Scorer | None = None
        self._silent = method.silent_proba(pairs, stats) if len(classes) > 1 else None

    @property
    def method(self) -> str:
        return self._method.name

    @property
    def workers(self) -> Values:
        return read_only(self._workers)

    @property
    def classes(self) -> Values:
        return read_only(self._classes)

    @property
    def accuracy(self) -> Floats:
        """float64[worker]: the expected share of right labels; NaN without labels."""
        return worker_accuracy(self._pairs, self._stats)

    @property
    def class_prior(self) -> Floats:
        """float64[class]: the probability of each class before any label is seen."""
        if len(self._classes) < 2:
            return np.ones(len(self._classes))
        return self._method.class_shares(self._stats)

    @property
    def confusion(self) -> Floats:
        """float64[worker, true, given]: the probability of each answer. Built on each call."""
        n_workers, n_classes = len(self._workers), len(self._classes)
        if n_classes < 2:
            return np.ones((n_workers, n_classes, n_classes))
        require_memory(24 * n_workers * n_classes**2, "the confusion matrices")
        return self._method.confusion(self._pairs, self._stats)

    def predict(self, votes: Any) -> Prediction:
        """Score the tasks of a LabelMatrix or a frame. A new worker counts as a typical one."""
        votes = as_label_matrix(votes)
        proba = self._score(votes, votes._rows)
        return Prediction(votes._tasks, votes._rows, self._classes, proba, None, self._silent)

    def predict_one(self, workers: Any, labels: Any) -> Answer:
        """Score one task, given its workers and their labels. This is the fastest way."""
        if type(workers) is not list or type(labels) is not list:
            workers, labels = _in_order(workers, "workers"), _in_order(labels, "labels")
        scorer = self._scorer or self._prepare()
        answer = scorer.score_one(tuple(workers), tuple(labels))
        return self._without_labels() if answer is None else tuple.__new__(Answer, answer)

    def update(
        self, votes: Any, *, forget: float = 0.0, gold: Any = None, n_threads: int = 1
    ) -> "Model":
        """A new model that has also learnt from these new tasks, and from any new workers.

        `forget` is the share of the earlier evidence to drop first, from 0 to 1. A worker leaves
        the model once less than a millionth of a label is left of them.
        """
        votes = as_label_matrix(votes)
        keep = 1 - real_number(forget, "forget", 0, 1)
        gold_codes, notes = encode_gold(gold, votes._tasks, self._classes)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        method, stats = self._method.for_update(self._pairs, self._stats)
        rows = rows_to_fit(method, votes, gold_codes)
        proba = self._score(votes, rows)  # which also checks the workers and the labels
        parts = self._workers, self._classes, self._pairs, stats, method.identifiers
        shards = batch_shards(*parts, keep, votes, rows, gold_codes, proba)
        require_room(method, shards.pairs, rows.size)
        with shards.threads(n_threads):
            fit = run_method(method, shards)
        return Model(method, shards.workers, self._classes, shards.pairs, fit.stats)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, atomically. `dsfast.load` reads it."""
        file.save(path, self._method, self._workers, self._classes, self._pairs, self._stats)

    def _score(self, votes: LabelMatrix, rows: Rows) -> Floats:
        """[row, class], for any arrangement of the votes' rows."""
        n_classes = len(self._classes)
        require_memory(8 * len(rows.indptr) * n_classes, "the probabilities")
        proba = blank_posteriors(rows, n_classes)
        (self._scorer or self._prepare()).score_rows(
            to_list(votes._workers), to_list(votes._classes), *rows[:3], proba
        )
        return proba

    def _without_labels(self) -> Answer:
        n_classes = len(self._classes)
        if self._silent is None:
            return Answer(None, 0.0, n_classes > 1, (1.0 / max(n_classes, 1),) * n_classes)
        [best], [confidence], [tied] = (x.tolist() for x in decide(self._silent[None].copy()))
        return Answer(to_list(self._classes)[best], confidence, tied, tuple(self._silent.tolist()))

    def _prepare(self) -> Scorer:
        """Build the scorer on first use. Threads that race here build equal ones."""
        if len(self._classes) < 2:
            predictor: Any = VotePredictor(self._pairs, np.ones(len(self._workers) + 1))
        else:
            predictor = self._method.predictor(self._pairs, self._workers, self._stats)
        workers = index_of(self._workers)
        self._scorer = Scorer(
            predictor,
            self._pairs,
            workers,
            index_of(self._classes),
            partial(_admit_worker, workers),
            partial(_refuse_label, self._classes),
        )
        return self._scorer

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._method, self._workers, self._classes, self._pairs, self._stats)

    def __repr__(self) -> str:
        sizes = f"{counted(len(self._workers), 'worker')}, {counted(len(self._classes), 'class')}"
        return f"<Model of {self.method}: {sizes}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is ever run."""
    return Model(*file.load(path))


def _in_order(values: Any, name: str) -> Any:
    if offers(values, "to_pylist"):
        return values.to_pylist()
    if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence with one entry for each label, not {values!r}")
    return values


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
