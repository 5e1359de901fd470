"""A fitted crowd without its tasks: for scoring new ones, updating and saving."""

import os
import warnings
from collections.abc import Iterable, Mapping, Set
from functools import partial
from typing import Any

import numpy as np

from .._core.score import Advisor, Scorer, VotePredictor, decide
from .._core.shard import Pairs
from .._utils.checks import aligned, is_missing, offers, real_number
from .._utils.memory import require_memory
from .._utils.types import Floats, Values
from .._utils.values import counted, expanded, index_of, lookalike, preview, read_only, to_list
from ..em.local import blank_posteriors, require_room, rows_to_fit
from ..em.method import Method, run_method
from ..em.stats import Stats, worker_accuracy
from ..labels.gold import encode_gold
from ..labels.matrix import LabelMatrix, as_label_matrix
from ..labels.probabilities import rounded_distributions, task_probabilities
from ..labels.rows import Rows
from . import file
from .advice import Advice, build_advisor
from .classifier import ClassifierWeight
from .correction import Correction
from .prediction import Answer, Prediction, row_for_each
from .ratings import ScaleReader, on_scale, snapped_labels
from .update import batch_shards


class Model:
    """What a fit learnt about the workers. It is immutable, and safe to share among threads.

    Get one from `result.model`, `dsfast.load`, `dsfast.one_coin_model` or
    `dsfast.confusion_model`.
    """

    __slots__ = (
        "_advisor", "_classes", "_classifier", "_correction", "_method", "_pairs", "_reader",
        "_scorer", "_silent", "_stats", "_workers",
    )  # fmt: skip

    def __init__(
        self,
        method: Method,
        workers: Values,
        classes: Values,
        pairs: Pairs,
        stats: Stats,
        correction: Correction | None = None,
        classifier: ClassifierWeight | None = None,
    ) -> None:
        self._method, self._pairs, self._stats = method, pairs, stats
        self._workers, self._classes = workers, classes
        self._correction, self._classifier = correction, classifier
        self._scorer: Scorer | None = None
        self._advisor: Advisor | None = None
        self._reader = (
            None if method.scale is None else ScaleReader(classes, method.scale, method.is_rating)
        )
        self._silent = method.silent_proba(pairs, stats) if len(classes) > 1 else None
        if correction is not None and self._silent is not None:
            self._silent = correction.of_blank(pairs, self._silent)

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

    def predict(self, votes: Any, *, classifier: Any = None) -> Prediction:
        """Score the tasks of a LabelMatrix or a frame. A new worker counts as a typical one.

        A model that was fitted with `classifier` takes it here too, in the same forms.
        """
        votes = on_scale(self._method, self._classes, as_label_matrix(votes))
        rows, (proba, scores) = votes._rows, self._score(votes, votes._rows)
        if classifier is not None:
            weight = self._classifier_weight()
            own, others = task_probabilities(
                classifier, "the classifier", votes.tasks, self.classes
            )
            votes = votes._with_blank_tasks(others)
            at = votes._rows.of_task
            rows, proba = row_for_each(rows, weight.join(expanded(proba, at), own, at < rows.size))
        scale = self._method.scale
        prediction = Prediction(votes._tasks, rows, self._classes, proba, None, self._silent, scale)
        if classifier is None:
            prediction._rate(scores)
        return prediction

    def predict_one(self, workers: Any, labels: Any, classifier: Any = None) -> Answer:
        """Score one task, given its workers and their labels. This is the fastest way.

        `classifier` is float[class] or a mapping from class, for a model that was fitted with one.
        For ordered classes, the answer also has the attributes score and score_error.
        """
        if type(workers) is not list or type(labels) is not list:
            workers, labels = _in_order(workers, "workers"), _in_order(labels, "labels")
        scorer = self._scorer or self._prepare()
        if self._reader is not None:
            return self._scored_answer(
                scorer, self._reader, tuple(workers), tuple(labels), classifier
            )
        answer = scorer.score_one(tuple(workers), tuple(labels))
        if classifier is not None:
            return self._with_classifier(answer, classifier)
        return self._without_labels() if answer is None else tuple.__new__(Answer, answer)

    def advise(
        self, workers: Any, labels: Any, available: Any = (), *, confidence: float = 0.7
    ) -> Advice:
        """Say whether a task is settled, and if not, which available worker would tell it most.

        It is settled once its answer has this confidence. `available` may hold new workers, and
        those who have labelled it already.
        """
        if type(workers) is not list or type(labels) is not list or type(available) is not list:
            workers, labels = _in_order(workers, "workers"), _in_order(labels, "labels")
            if not isinstance(available, Set):  # whose order matters only to ties
                available = _in_order(available, "available", "worker")
        if type(confidence) is not float or not 0 <= confidence <= 1:
            confidence = real_number(confidence, "confidence", 0, 1)
        advisor = self._advisor or self._prepare_advisor()
        found, *advice = advisor.advise(tuple(workers), tuple(labels), tuple(available), confidence)
        answer = self._without_labels() if found is None else tuple.__new__(Answer, found)
        return tuple.__new__(Advice, (*advice, answer))

    def update(
        self, votes: Any, *, forget: float = 0.0, gold: Any = None, n_threads: int = 1
    ) -> "Model":
        """A new model that has also learnt from these new tasks, and from any new workers.

        `forget` is the share of the earlier evidence to drop first, from 0 to 1. A worker leaves
        the model once less than a millionth of a label is left of them. What an audit or a
        classifier taught is kept as it is.
        """
        votes = on_scale(self._method, self._classes, as_label_matrix(votes))
        keep = 1 - real_number(forget, "forget", 0, 1)
        gold = snapped_labels(self._method, self._classes, gold, "gold")
        _, gold_codes, notes = encode_gold(gold, votes._tasks, self._classes)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        method, stats = self._method.for_update(self._pairs, self._stats)
        rows = rows_to_fit(method, votes, gold_codes)
        proba, _ = self._score(votes, rows)  # which also checks the workers and the labels
        parts = self._workers, self._classes, self._pairs, stats, method.identifiers
        shards = batch_shards(*parts, keep, votes, rows, gold_codes, proba)
        require_room(method, shards.pairs, rows.size)
        with shards.threads(n_threads):
            fit = run_method(method, shards)
        if (correction := self._correction) is not None:
            correction = correction.moved(self._pairs, self._workers, shards.pairs, shards.workers)
        fitted = method, shards.workers, self._classes, shards.pairs, fit.stats
        return Model(*fitted, correction, self._classifier)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, atomically. `dsfast.load` reads it."""
        file.save(path, self._parts())

    def _parts(self) -> file.Parts:
        fitted = self._method, self._workers, self._classes, self._pairs, self._stats
        return file.Parts(*fitted, self._correction, self._classifier)

    def _with(self, **parts: Any) -> "Model":
        return Model(*self._parts()._replace(**parts))

    def _score(self, votes: LabelMatrix, rows: Rows) -> tuple[Floats, Floats | None]:
        """[row, class], for any arrangement of the votes' rows. Then the scores of ratings."""
        n_classes = len(self._classes)
        require_memory(8 * len(rows.indptr) * n_classes, "the probabilities")
        proba = blank_posteriors(rows, n_classes)
        scores = (self._scorer or self._prepare()).score_rows(
            to_list(votes._workers), to_list(votes._classes), *rows[:3], proba, rows.values
        )
        return proba, scores

    def _scored_answer(
        self,
        scorer: Scorer,
        reader: ScaleReader,
        workers: tuple[Any, ...],
        labels: tuple[Any, ...],
        classifier: Any,
    ) -> Answer:
        found, figures = scorer.rate_one(workers, *reader.read(labels))
        if classifier is not None:
            found, figures = self._with_classifier(found, classifier), None
        return reader.answer(found or self._without_labels(), figures)

    def _worker_figures(self) -> dict[str, Floats]:
        return self._method.worker_figures(self._pairs, self._stats)

    def _without_labels(self) -> Answer:
        n_classes = len(self._classes)
        if self._silent is None:
            return Answer(None, 0.0, n_classes > 1, (1.0 / max(n_classes, 1),) * n_classes)
        return self._answer(self._silent)

    def _answer(self, proba: Floats) -> Answer:
        [best], [confidence], [tied] = (x.tolist() for x in decide(proba[None].copy()))
        return Answer(to_list(self._classes[[best]])[0], confidence, tied, tuple(proba.tolist()))

    def _classifier_weight(self) -> ClassifierWeight:
        if self._classifier is None:
            raise ValueError(
                "this model has not learnt how far to trust a classifier. Fit it with classifier."
            )
        return self._classifier

    def _with_classifier(self, answer: Any, classifier: Any) -> Answer:
        name, weight = "the classifier", self._classifier_weight()
        if isinstance(classifier, Mapping):
            by_class = {value: [share] for value, share in classifier.items()}
            own = task_probabilities(by_class, name, np.arange(1), self.classes)[0]
        else:
            given = aligned(classifier, name, self.classes)
            own = rounded_distributions(given, name, self.classes.shape)[None]
        proba = own if answer is None else np.array([answer[-1]])
        return self._answer(weight.join(proba, own, np.array([answer is not None]))[0])

    def _prepare_advisor(self) -> Advisor:
        self._advisor = build_advisor(self._scorer or self._prepare(), self._parts())
        return self._advisor

    def _prepare(self) -> Scorer:
        """Build the scorer on first use. Threads that race here build equal ones."""
        if len(self._classes) < 2:
            predictor: Any = VotePredictor(self._pairs, np.ones(len(self._workers) + 1))
        else:
            predictor = self._method.predictor(self._pairs, self._workers, self._stats)
        if self._correction is not None:
            predictor = self._correction.predictor(self._pairs, predictor)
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
        return Model, tuple(self._parts())

    def __repr__(self) -> str:
        sizes = f"{counted(len(self._workers), 'worker')}, {counted(len(self._classes), 'class')}"
        sizes += "; audited" * (self._correction is not None)
        sizes += "; with a classifier" * (self._classifier is not None)
        return f"<Model of {self.method}: {sizes}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is ever run."""
    return Model(*file.load(path))


def _in_order(values: Any, name: str, entry: str = "label") -> Any:
    if offers(values, "to_pylist"):
        return values.to_pylist()
    if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
        raise TypeError(
            f"{name} must be a sequence with one entry for each {entry}, not {values!r}"
        )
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
