"""A fitted crowd without its tasks: for scoring new ones, updating and saving."""

from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from .._core.score import Advisor, Rule, Scorer, decide, in_order
from .._em.posteriors import blank_lists, blank_posteriors
from .._em.shards import Part
from .._em.stats import worker_accuracy
from .._labels.classes import Classes
from .._labels.known import (
    gold_mapping,
    known_labels,
    notes_on_unmatched,
    rounded_distributions,
    task_groups,
    task_probabilities,
)
from .._labels.matrix import LabelMatrix, coded
from .._labels.rows import Rows
from .._utils.checks import aligned, real_number
from .._utils.memory import require_memory
from .._utils.types import ArrayLike, ColumnLike, Floats, FrameLike, MappingLike, PathLike, Values
from .._utils.values import (
    as_array,
    counted,
    expanded,
    index_of,
    preview,
    read_only,
    to_list,
)
from ..errors import InputError, Note, warn
from . import updating
from .classifier import ClassifierWeight
from .correction import GroupCorrection
from .parts import Parts, admit_worker, refuse_mistyped
from .prediction import Advice, Answer, Prediction, expected_scores, scored_answer


class Model:
    """What a fit learnt about the workers. It is immutable, and safe to share among threads.

    Get one from `result.model`, `load`, `one_coin_model` or `confusion_model`. It holds nothing
    about the tasks of its fit, and never a task's identifier.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(200, 10, 0.8, labels_per_task=5)
    >>> dsfast.aggregate(crowd.votes).model
    <Model of auto: 10 workers, 2 classes>
    """

    __slots__ = ("_advisor", "_index", "_is_ordered", "_parts", "_rule", "_scorer", "_silent")

    def __init__(self, parts: Parts, rule: Rule | None = None) -> None:
        # A model that is given a rule, as a saved one is, keeps predicting by it, whatever its
        # method would make of the statistics today.
        self._parts, self._rule = parts, rule
        self._is_ordered = parts.classes.scale is not None
        self._silent = parts.silent_proba() if rule is None else rule.silent
        self._index: dict[Any, int] = {}
        self._scorer: Scorer | None = None
        self._advisor: Advisor | None = None

    @property
    def method(self) -> str:
        """The name of the method that made the fit."""
        return self._parts.method.name

    @property
    def workers(self) -> Values:
        """[worker]: the caller's own identifiers, in the order of the other arrays."""
        return read_only(self._parts.workers)

    @property
    def classes(self) -> Values:
        """[class]: the caller's own labels, in the order of the probabilities."""
        return read_only(self._parts.classes.values)

    @property
    def accuracy(self) -> Floats:
        """float64[worker]: the expected share of right labels; NaN without labels."""
        return worker_accuracy(self._parts.pairs, self._parts.stats)

    @property
    def class_prior(self) -> Floats:
        """float64[class]: the probability of each class before any label is seen."""
        method, _, pairs, stats, *_ = self._parts
        return np.ones(pairs.n_classes) if pairs.n_classes < 2 else method.class_shares(stats)

    @property
    def confusion(self) -> Floats:
        """float64[worker, true, given]: the probability of each answer. Built on each call."""
        method, _, pairs, stats, *_ = self._parts
        if (n_classes := pairs.n_classes) < 2:
            return np.ones((pairs.n_workers, n_classes, n_classes))
        require_memory(24 * pairs.n_workers * n_classes**2, "the confusion matrices")
        return method.confusion(pairs, stats)

    def predict(
        self,
        votes: LabelMatrix | FrameLike,
        *,
        classifier: ArrayLike | FrameLike | None = None,
        groups: MappingLike | None = None,
    ) -> Prediction:
        """Score new tasks. A new worker counts as a typical one.

        Parameters
        ----------
        votes : LabelMatrix or frame
            The labels. A frame has the columns task, worker and label.
        classifier : array_like of shape (n_tasks, n_classes) or frame, optional
            A classifier's probabilities, for a model that was fitted with `classifier`.
        groups : dict or pandas Series, optional
            Each task's group, for a model that was fitted with `groups`. Without them, or for a
            new group, a task gets the correction that the audit's groups have in common.

        Returns
        -------
        Prediction
            An answer for each task. Its `notes` say so if the model knows none of the workers.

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
        classes = self._parts.classes
        own = coded(votes, classes.values).on_scale(classes)
        rows, workers = own.rows, to_list(own.workers)
        proba, scores = self._score(workers, own.classes, rows, classifier is None)
        notes, outside = list[Note](), ""
        if groups is not None and len(classes) > 1:
            named = task_groups(groups, own.selectable)
            known = self._group_codes(to_list(named.names))
            part = Part(own.tasks, rows, None, proba).grouped(named)
            own, proba = own._replace(rows=(rows := part.rows)), part.proba
            self._group_correction().apply(proba[:-1], known[rows.by_row(part.groups())])
            if new := [x for x in np.unique(part.groups()) if known[x] < 0]:
                outside = f"The model's audit had no group {preview(named.names[new])}, so those"
        elif self._parts.group_correction is not None:
            outside = "The model was fitted with groups, but none were given, so these"
        if outside:
            text = f"{outside} tasks get only the correction that all of the audit's groups share."
            notes.append(Note("unknown_groups", text))
        if classifier is not None:
            weight, tasks = self._classifier_weight(), as_array(own.tasks)
            table, others = task_probabilities(classifier, "the classifier", tasks, classes.values)
            own, scores = own.with_blank_tasks(others), None
            at = own.rows.of_task
            joined = weight.join(expanded(proba, at), table, at < rows.size)
            rows, proba = own.rows.one_for_each(joined)
        prediction = Prediction(
            *(own.tasks, rows, classes, proba, self._silent, scores),
            selectable=own.selectable,
            given=own.classes,
        )
        if own.n_labels and self._index.keys().isdisjoint(workers):
            text = (
                f"The model knows none of these workers ({preview(own.workers)}), so it treats "
                f"each as a typical worker. The workers that it knows are {preview(self.workers)}."
            )
            notes.append(Note("unknown_workers", text))
        prediction.notes = tuple(notes)
        return prediction

    def predict_one(
        self,
        workers: ColumnLike,
        labels: ColumnLike,
        classifier: ArrayLike | Mapping[Any, float] | None = None,
        group: Any = None,
    ) -> Answer:
        """Score one task. This is the fastest way to do so, especially if you pass lists.

        Parameters
        ----------
        workers : sequence of length n_labels
            Who gave each label. A new worker counts as a typical one.
        labels : sequence of length n_labels
            Their labels. A missing one, such as None, is skipped.
        classifier : array_like of shape (n_classes,) or mapping from class, optional
            A classifier's probabilities, for a model that was fitted with `classifier`.
        group : hashable, optional
            The task's group, as in `predict`.

        Returns
        -------
        Answer
            The label and its confidence, and for ordered classes a score.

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
        if not self._is_ordered and classifier is None and group is None:
            return tuple.__new__(Answer, scorer.score_one(workers, labels))
        given = self._parts.classes.read_task(in_order(labels, "labels"))
        found, n_labels, *scores = scorer.rate_one(workers, *given)
        answer = scored_answer(found, *scores) if self._is_ordered else Answer(*found)
        if group is not None and len(answer.proba) > 1:
            proba, codes = np.array([found[-1]]), self._group_codes([group])
            if n_labels:
                self._group_correction().apply(proba, codes)
                answer = self._answer(proba)
        if classifier is not None:
            return self._with_classifier(answer.proba, n_labels > 0, classifier)
        return answer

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
            The workers who could be asked. It may include new workers, and workers who have already
            answered.
        confidence : float, default 0.7
            An answer is settled once its confidence is at least this high.

        Returns
        -------
        Advice
            Whether it is settled, whom to ask, and the answer so far.

        Raises
        ------
        ValueError
            If the model is for rules, has a single class, or gives only shares of a vote.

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
        if not self._is_ordered:
            found, _, *advice = advisor.advise(workers, labels, None, available, confidence)
            return tuple.__new__(Advice, (*advice, tuple.__new__(Answer, found)))
        given = self._parts.classes.read_task(in_order(labels, "labels"))
        found, scores, *advice = advisor.advise(workers, *given, available, confidence)
        return tuple.__new__(Advice, (*advice, scored_answer(found, *scores)))

    def update(
        self,
        votes: LabelMatrix | FrameLike,
        *,
        forget: float = 0.0,
        gold: MappingLike | None = None,
        n_threads: int = 1,
    ) -> "Model":
        """Learn from new tasks, and from any new workers and classes.

        The running time depends on the size of the batch and of the model, not on how many labels
        came before. What the model learnt from an audit or a classifier is kept as it is. For votes
        that come one at a time, use a `Stream`.

        Parameters
        ----------
        votes : LabelMatrix or frame
            Tasks that the model has not seen, each with all of its labels.
        forget : float, default 0.0
            The share of the earlier evidence to drop first, from 0 to 1. A worker leaves the
            model once their remaining evidence is less than a millionth of a label.
        gold : mapping from task to label, optional
            Known answers.
        n_threads : int, default 1
            As in `aggregate`.

        Returns
        -------
        Model
            A new model, in which any new classes come last. This one is unchanged.

        Raises
        ------
        ValueError
            For a new class, if the model has ordered classes, a `class_prior`, an audit or a
            classifier.

        Examples
        --------
        >>> import dsfast
        >>> model = dsfast.one_coin_model({"a": 0.9}, ["cat", "dog"])
        >>> batch = {"task": [1, 1], "worker": ["a", "b"], "label": ["cat", "cat"]}
        >>> model.update(batch).workers.tolist()
        ['a', 'b']
        """
        keep, classes = 1 - real_number(forget, "forget", 0, 1), self._parts.classes
        batch, index = coded(votes, classes.values).on_scale(classes), index_of(self.workers)
        for worker in to_list(batch.workers):
            if worker not in index:
                admit_worker(worker, index)
        labels = to_list(batch.classes.values)
        if gold is not None and classes.scale is None and not batch.selectable:
            gold = gold_mapping(gold)
            labels += gold.values()
        parts = updating.with_classes(self._parts, labels, batch.classes.are_declared)
        known = known_labels(gold, "gold", parts.classes, batch.selectable)
        if (codes := known.by_task(batch.tasks)) is not None:
            n_found = int(np.count_nonzero(codes >= 0))
            for note in notes_on_unmatched(known.codes, n_found, "gold", batch.width):
                warn(note)
        keeps = np.full(len(index), keep)
        return Model(updating.updated(parts, index, keeps, keep, batch, codes, n_threads))

    def without(self, workers: Any) -> "Model":
        """Erase workers: their names, their counts, and all that was learnt of them.

        The model keeps what it learnt about other workers from tasks shared with the erased ones.

        Parameters
        ----------
        workers : identifier, or sequence or set of identifiers
            The workers to erase. A worker that the model does not know causes a warning.

        Returns
        -------
        Model
            A new model, which treats the erased workers as new ones. This one is unchanged.

        Examples
        --------
        >>> import dsfast
        >>> model = dsfast.one_coin_model({"a": 0.9, "b": 0.6}, ["cat", "dog"])
        >>> model.without(["b"]).workers.tolist()
        ['a']
        """
        names = updating.named_workers(workers, index_of(self._parts.workers))
        return Model(updating.without(self._parts, names)) if names else self

    def save(self, path: PathLike | IO[bytes]) -> None:
        """Write the model to a file, which `load` and the C library read.

        Parameters
        ----------
        path : str, path or binary file
            A path is written atomically. An open file is written from its current position,
            flushed and left open.

        Raises
        ------
        TypeError
            If the file is open for text, or a worker or a class has a type that cannot be saved.
        OSError
            If it cannot be written.

        Examples
        --------
        >>> import dsfast
        >>> dsfast.one_coin_model({"a": 0.9}, ["cat", "dog"]).save("crowd.dsfast")
        >>> dsfast.load("crowd.dsfast").workers.tolist()
        ['a']
        """
        from . import file  # whose libraries are slow to import

        rule = self._rule if self._scorer is None else self._scorer.rule
        file.save(path, self._parts, rule or self._parts.rule())

    def _score(
        self, workers: list[Any], classes: Classes, rows: Rows, may_list: bool = False
    ) -> tuple[Any, Floats | None]:
        """The probabilities of rows of these workers and classes. Then the scores of ratings."""
        scorer = self._scorer or self._prepare()
        is_listed = may_list and scorer.rule.is_listed and self._parts.method.lists_classes
        proba = (blank_lists if is_listed else blank_posteriors)(rows, self._parts.pairs.n_classes)
        scores = np.empty((rows.size, 2)) if self._parts.method.is_rating else None
        scorer.score_rows(workers, to_list(classes.values), *rows[:3], proba, rows.values, scores)
        return proba, scores

    def _classifier_weight(self) -> ClassifierWeight:
        if self._parts.classifier is None:
            raise InputError(
                "this model has not learnt how far to trust a classifier. Fit it again with the "
                "option classifier."
            )
        return self._parts.classifier

    def _with_classifier(self, proba: tuple[float, ...], has_votes: bool, given: Any) -> Answer:
        name, weight = "the classifier", self._classifier_weight()
        if isinstance(given, Mapping):
            by_class = {value: [share] for value, share in given.items()}
            own = task_probabilities(by_class, name, np.arange(1), self.classes)[0]
        else:
            given = aligned(given, name, self.classes)
            own = rounded_distributions(given, name, self.classes.shape)[None]
        return self._answer(weight.join(np.array([proba]), own, np.array([has_votes])))

    def _group_correction(self) -> GroupCorrection:
        if self._parts.group_correction is None:
            raise InputError(
                "this model was fitted without groups. Fit it again with an audit and groups."
            )
        return self._parts.group_correction

    def _group_codes(self, groups: list[Any]) -> Values:
        """Their positions among the model's, or -1."""
        index = index_of(self._group_correction().names)
        for group in (x for x in groups if x not in index):
            refuse_mistyped("group", group, index)
        return np.array([index.get(group, -1) for group in groups], int)

    def _answer(self, proba: Floats) -> Answer:
        """From a table with one row."""
        [best], [confidence], [tied] = (x.tolist() for x in decide(proba))
        [label] = to_list(self.classes[[best]])
        answer = Answer(label, confidence, tied, tuple(proba[0].tolist()))
        if (scale := self._parts.classes.scale) is not None:
            [[answer.score, answer.score_error]] = expected_scores(proba, scale).tolist()
        return answer

    def _prepare(self) -> Scorer:
        """Build the scorer on first use. Threads that race here build equal ones."""
        self._index = index = index_of(self._parts.workers)
        self._scorer = scorer = self._parts.scorer(self._rule or self._parts.rule(), index)
        return scorer

    def _prepare_advisor(self) -> Advisor:
        self._advisor = advisor = self._parts.advisor(self._scorer or self._prepare())
        return advisor

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._parts, self._rule)

    def __repr__(self) -> str:
        sizes = f"{counted(len(self.workers), 'worker')}, {counted(len(self.classes), 'class')}"
        sizes += "; audited" * (self._parts.correction is not None)
        sizes += "; with a classifier" * (self._parts.classifier is not None)
        return f"<Model of {self.method}: {sizes}>"


def load(path: PathLike | IO[bytes]) -> Model:
    """Read a model that `Model.save` wrote, in this release or an earlier one.

    No code in the file is ever run.

    Parameters
    ----------
    path : str, path or binary file
        An open file is read from its current position to its end, and is left open.

    Returns
    -------
    Model
        It predicts as the saved one did, and can be updated.

    Raises
    ------
    dsfast.errors.ModelFileError
        If the file is not a model, is truncated or altered, or is from a newer dsfast.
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
    from . import file

    return Model(*file.load(path)[:2])
