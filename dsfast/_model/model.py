"""A fitted crowd without its tasks: for scoring new ones, updating and saving."""

import warnings
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from .._core.score import Advisor, Rule, Scorer, decide, in_order
from .._core.shard import Pairs
from .._em.local import blank_posteriors, require_room, rows_to_fit
from .._em.method import Method, run_method
from .._em.stats import Stats, worker_accuracy
from .._labels.gold import encode_gold
from .._labels.matrix import LabelMatrix, as_label_matrix
from .._labels.probabilities import rounded_distributions, task_probabilities
from .._labels.rows import Rows
from .._utils.checks import aligned, real_number
from .._utils.memory import require_memory
from .._utils.types import ArrayLike, ColumnLike, Floats, FrameLike, MappingLike, PathLike, Values
from .._utils.values import counted, expanded, read_only, to_list
from ..errors import InputError
from . import file
from .advice import Advice, build_advisor
from .classifier import ClassifierWeight
from .correction import Correction
from .prediction import Answer, Prediction, ScoredAnswer, expected_scores, row_for_each
from .ratings import RatingReader, on_scale, snapped_labels
from .scoring import build_scorer, rule_of, silent_proba
from .update import batch_shards


class Model:
    """What a fit learnt about the workers. It is immutable, and safe to share among threads.

    Get one from `result.model`, `load`, `one_coin_model` or `confusion_model`. It holds nothing
    about the tasks of its fit.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(200, 10, 0.8, labels_per_task=5)
    >>> dsfast.aggregate(crowd.votes).model
    <Model of auto: 10 workers, 2 classes>
    """

    __slots__ = (
        "_advisor", "_classes", "_classifier", "_correction", "_method", "_pairs", "_reader",
        "_rule", "_scorer", "_silent", "_stats", "_workers",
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
        rule: Rule | None = None,
    ) -> None:
        # A model that is given a rule, as a saved one is, keeps predicting by it, whatever its
        # method would make of the statistics today.
        self._rule = rule
        self._method, self._pairs, self._stats = method, pairs, stats
        self._workers, self._classes = workers, classes
        self._correction, self._classifier = correction, classifier
        self._scorer: Scorer | None = None
        self._advisor: Advisor | None = None
        self._reader = (
            None if method.scale is None else RatingReader(classes, method.scale, method.is_rating)
        )
        self._silent = silent_proba(self._parts()) if rule is None else rule.silent

    @property
    def method(self) -> str:
        """The name of the method that made the fit."""
        return self._method.name

    @property
    def workers(self) -> Values:
        """[worker]: the caller's own identifiers, in the order of the other arrays."""
        return read_only(self._workers)

    @property
    def classes(self) -> Values:
        """[class]: the caller's own labels, in the order of the probabilities."""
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

    def predict(
        self, votes: LabelMatrix | FrameLike, *, classifier: ArrayLike | FrameLike | None = None
    ) -> Prediction:
        """Score new tasks. A new worker counts as a typical one.

        Parameters
        ----------
        votes : LabelMatrix or frame
            The labels. A frame has the columns task, worker and label.
        classifier : array_like of shape (n_tasks, n_classes) or frame, optional
            A classifier's probabilities, for a model that was fitted with `classifier`.

        Returns
        -------
        Prediction
            An answer for each task.

        Raises
        ------
        ValueError
            If a label is not among `classes`, or if a worker differs from a known one only in
            type, as "7" does from 7.

        Examples
        --------
        >>> import dsfast
        >>> model = dsfast.one_coin_model({"a": 0.9, "b": 0.6}, ["cat", "dog"])
        >>> votes = {"task": [1, 1, 2], "worker": ["a", "b", "b"], "label": ["cat", "dog", "dog"]}
        >>> model.predict(votes).labels.tolist()
        ['cat', 'dog']
        """
        votes = on_scale(self._method, self._classes, as_label_matrix(votes, self._classes))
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

    def predict_one(
        self,
        workers: ColumnLike,
        labels: ColumnLike,
        classifier: ArrayLike | Mapping[Any, float] | None = None,
    ) -> Answer:
        """Score one task. This is the fastest way, and fastest with lists.

        Parameters
        ----------
        workers : sequence of length n_labels
            Who gave each label. A new worker counts as a typical one.
        labels : sequence of length n_labels
            Their labels. A missing one, such as None, is skipped.
        classifier : array_like of shape (n_classes,) or mapping from class, optional
            A classifier's probabilities, for a model that was fitted with `classifier`.

        Returns
        -------
        Answer
            For ordered classes it also has the attributes `score` and `score_error`.

        Raises
        ------
        ValueError
            If the lengths differ, or for the reasons that `predict` gives.

        Examples
        --------
        >>> import dsfast
        >>> model = dsfast.one_coin_model({"a": 0.9, "b": 0.6}, ["cat", "dog"])
        >>> answer = model.predict_one(["a", "b"], ["cat", "dog"])
        >>> answer.label, round(answer.confidence, 3)
        ('cat', 0.857)
        """
        scorer = self._scorer or self._prepare()
        if self._reader is None and classifier is None:
            return tuple.__new__(Answer, scorer.score_one(workers, labels))
        return self._full_answer(scorer, workers, in_order(labels, "labels"), classifier)

    def advise(
        self,
        workers: ColumnLike,
        labels: ColumnLike,
        available: ColumnLike = (),
        *,
        confidence: float = 0.7,
    ) -> Advice:
        """Say whether a task is settled, and if not, whose label would tell most about it.

        Parameters
        ----------
        workers : sequence of length n_labels
            Who has labelled the task so far.
        labels : sequence of length n_labels
            Their labels.
        available : sequence or set, optional
            The workers who could be asked. It may hold new ones, and those who have answered.
        confidence : float, default 0.7
            The confidence from which an answer is settled.

        Returns
        -------
        Advice
            Whether it is settled, whom to ask, and the answer so far.

        Raises
        ------
        ValueError
            For a model of rules, one with a single class, or one that gives only shares of a vote.

        Examples
        --------
        >>> import dsfast
        >>> model = dsfast.one_coin_model({"a": 0.9, "b": 0.6, "c": 0.7}, ["cat", "dog"])
        >>> advice = model.advise(["b"], ["dog"], available=["a", "c"])
        >>> advice.settled, advice.worker
        (False, 'a')
        """
        if type(confidence) is not float or not 0 <= confidence <= 1:
            confidence = real_number(confidence, "confidence", 0, 1)
        advisor = self._advisor or self._prepare_advisor()
        found, *advice = advisor.advise(workers, labels, available, confidence)
        return tuple.__new__(Advice, (*advice, tuple.__new__(Answer, found)))

    def update(
        self,
        votes: LabelMatrix | FrameLike,
        *,
        forget: float = 0.0,
        gold: MappingLike | None = None,
        n_threads: int = 1,
    ) -> "Model":
        """Learn from new tasks, and from any new workers.

        The time follows the batch and the parameters, not the history. What an audit or a
        classifier taught is kept as it is.

        Parameters
        ----------
        votes : LabelMatrix or frame
            Tasks that the model has not met, each with all of its labels.
        forget : float, default 0.0
            The share of the earlier evidence to drop first, from 0 to 1. A worker leaves the
            model once less than a millionth of a label is left of them.
        gold : mapping from task to label, optional
            Known answers.
        n_threads : int, default 1
            As in `aggregate`.

        Returns
        -------
        Model
            A new model. This one is unchanged.

        Raises
        ------
        ValueError
            If a label is not among `classes`.

        Examples
        --------
        >>> import dsfast
        >>> model = dsfast.one_coin_model({"a": 0.9}, ["cat", "dog"])
        >>> batch = {"task": [1, 1], "worker": ["a", "b"], "label": ["cat", "cat"]}
        >>> model.update(batch).workers.tolist()
        ['a', 'b']
        """
        votes = on_scale(self._method, self._classes, as_label_matrix(votes, self._classes))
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

    def save(self, path: PathLike | IO[bytes]) -> None:
        """Write the model to a file, which `load` and the C library read.

        Parameters
        ----------
        path : str, path or binary file
            A path is written atomically. An open file is written from where it stands,
            flushed and left open.

        Raises
        ------
        TypeError
            If the file is open for text, or cannot keep the type of a worker or a class.
        OSError
            If it cannot be written.

        Examples
        --------
        >>> import dsfast
        >>> dsfast.one_coin_model({"a": 0.9}, ["cat", "dog"]).save("crowd.dsfast")
        >>> dsfast.load("crowd.dsfast").workers.tolist()
        ['a']
        """
        rule = self._rule if self._scorer is None else self._scorer.rule
        file.save(path, self._parts(), rule or rule_of(self._parts()))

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
        scores = np.empty((rows.size, 2)) if self._method.is_rating else None
        (self._scorer or self._prepare()).score_rows(
            to_list(votes._workers), to_list(votes._classes), *rows[:3], proba, rows.values, scores
        )
        return proba, scores

    def _full_answer(
        self, scorer: Scorer, workers: ColumnLike, labels: tuple[Any, ...], classifier: Any
    ) -> Answer:
        """For ordered classes, or with a classifier."""
        given = (labels, None) if self._reader is None else self._reader.read(labels)
        found, n_labels, score, error = scorer.rate_one(workers, *given)
        if classifier is not None:
            found = self._with_classifier(found[-1], n_labels > 0, classifier)
            if self._reader is None:
                return Answer(*found)
            [[score, error]] = expected_scores(np.array([found[-1]]), self._method.scale).tolist()
        answer = tuple.__new__(ScoredAnswer, found)
        answer.score, answer.score_error = score, error
        return answer

    def _worker_figures(self) -> dict[str, Floats]:
        return self._method.worker_figures(self._pairs, self._stats)

    def _classifier_weight(self) -> ClassifierWeight:
        if self._classifier is None:
            raise InputError(
                "this model has not learnt how far to trust a classifier. Fit it with classifier."
            )
        return self._classifier

    def _with_classifier(
        self, proba: tuple[float, ...], has_votes: bool, classifier: Any
    ) -> Answer:
        name, weight = "the classifier", self._classifier_weight()
        if isinstance(classifier, Mapping):
            by_class = {value: [share] for value, share in classifier.items()}
            own = task_probabilities(by_class, name, np.arange(1), self.classes)[0]
        else:
            given = aligned(classifier, name, self.classes)
            own = rounded_distributions(given, name, self.classes.shape)[None]
        joined = weight.join(np.array([proba]), own, np.array([has_votes]))
        [best], [confidence], [tied] = (x.tolist() for x in decide(joined))
        [label] = to_list(self._classes[[best]])
        return Answer(label, confidence, tied, tuple(joined[0].tolist()))

    def _prepare_advisor(self) -> Advisor:
        self._advisor = build_advisor(self._scorer or self._prepare(), self._parts())
        return self._advisor

    def _prepare(self) -> Scorer:
        """Build the scorer on first use. Threads that race here build equal ones."""
        rule = self._rule or rule_of(self._parts())
        self._scorer = scorer = build_scorer(rule, self._workers, self._classes)
        return scorer

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (*self._parts(), self._rule)

    def __repr__(self) -> str:
        sizes = f"{counted(len(self._workers), 'worker')}, {counted(len(self._classes), 'class')}"
        sizes += "; audited" * (self._correction is not None)
        sizes += "; with a classifier" * (self._classifier is not None)
        return f"<Model of {self.method}: {sizes}>"


def load(path: PathLike | IO[bytes]) -> Model:
    """Read a model that `Model.save` wrote, in this release or an earlier one.

    No code in the file is ever run.

    Parameters
    ----------
    path : str, path or binary file
        An open file is read from where it stands to its end, and is left open.

    Returns
    -------
    Model
        It predicts as the saved one did, and can be updated.

    Raises
    ------
    ValueError
        If the file is no model, is truncated or altered, or is from a newer dsfast.
    OSError
        If it cannot be read.

    Examples
    --------
    >>> import io
    >>> import dsfast
    >>> buffer = io.BytesIO()
    >>> dsfast.one_coin_model({"a": 0.9}, ["cat", "dog"]).save(buffer)
    >>> dsfast.load(io.BytesIO(buffer.getvalue()))
    <Model of projected_em: 1 worker, 2 classes>
    """
    parts, rule = file.load(path)
    return Model(*parts, rule)
