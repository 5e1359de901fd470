"""The diagnosis of a fit: its figures, and what it warns of."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.overlap import connect
from .._core.score import decide
from .._core.tally import highest
from .._em.shards import LocalShards
from .._evaluation.agreement import Agreement, ordinal_alpha
from .._labels.classes import MOST_POINTS, declared_classes
from .._labels.coded import Coded
from .._labels.columns import build_frame
from .._labels.matrix import LabelMatrix, as_label_matrix, coded
from .._labels.scores import MOST_GRADES
from .._methods.projected_em import IMBALANCE, ProjectedEM, moment_start
from .._model.estimates import Audit
from .._model.prediction import Prediction
from .._model.questions import Selection
from .._model.result import Result
from .._utils.checks import one_of, real_number
from .._utils.display import name
from .._utils.intervals import critical_value, score_interval
from .._utils.memory import require_memory
from .._utils.types import ArrayLike, Backend, ColumnLike, Flags, Floats, Frame, FrameLike, Values
from .._utils.values import index_of, preview, to_array, to_list
from ..errors import InputError, Note
from .answers import (
    checked_tasks,
    gives_shares,
    margin,
    matched,
    misfit,
    posteriors,
    relabel_order,
    sharpened,
)
from .labels import FlatLabels, ratio
from .pairs import find_pairs
from .planning import ErrorCurve, bhattacharyya_bound, collective_wisdom
from .report import build_report, can_judge
from .workers import (
    Accuracies,
    accuracy_record,
    contradictions,
    flag_workers,
    on_truth,
    overlap_and_conflict,
    rating_record,
    skill,
)

_NEAR_CHANCE, _NO_AGREEMENT, _NEARLY_ALL = 0.1, 0.02, 0.8
_RATER = "offset", "slope", "noise"
_ORDER_SHOWS = 0.05
"""By so much, errors that fall on neighbouring classes raise the ordinal alpha."""


class WorkerPair(NamedTuple):
    """Two workers, the share of their shared tasks on which they agree, and the share expected."""

    first: Any
    second: Any
    n_shared: int
    agreement: float
    expected: float


def diagnose(
    votes: LabelMatrix | FrameLike, result: Result | Selection | ArrayLike | FrameLike
) -> Diagnosis:
    """Say how good a fit's answers are, whom to trust, and which tasks to label again.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels that were given to `aggregate`. A row with a count weighs as its tasks do.
    result : Result or Selection, or array_like or frame of shape (n_tasks, n_classes)
        What it returned, or plain probabilities such as those of `steps.e_step`.

    Returns
    -------
    Diagnosis
        Print it for a summary.

    Raises
    ------
    InputError
        If the result is not a fit of these votes.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
    >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
    >>> report.flags.tolist()
    ['', '', '', '', 'spammer']
    """
    fit = result.result if isinstance(result, Selection) else result
    return Diagnosis(as_label_matrix(votes), fit)


class Diagnosis:
    """What a fit says about the crowd, from `diagnose`. Print it for a summary.

    A figure that has no meaning for these labels is NaN or None, and `notes` says why. Below, p is
    a worker's accuracy and K the number of classes. Means count a worker once for each label.

    Attributes
    ----------
    tasks, workers, classes : array
        The caller's own values, which give the order of the arrays.
    counts, options
        Those of the votes. A multi-select question has a task for each task and option.
    method, labels, score, score_error, offset, slope, noise, audit
        The result's.
    warnings, notes : tuple of Note
        Conditions that fail; and how to read the figures, followed by the result's own notes.
    expected_error : float
        The mean of 1 - confidence over the answers, or the error that an audit measures.
    n_known : int
        The tasks with gold or in the audit, which count as right.
    error_bound : float
        The Bhattacharyya bound, which holds only for independent one-coin workers. With two
        classes, it is the mean over tasks of half the product of 2 sqrt(p (1 - p)).
    mean_accuracy : float
        The expected share of all the labels that are right.
    class_shares : float64 array of shape (n_classes,)
        The expected share of the tasks in each class.
    agreement : Agreement
        Ordinal if the result has scores, interval for continuous ratings, and otherwise nominal.
    alpha, ordinal_alpha : float
        Krippendorff's for categories, and for three or more classes that are numbers or declared.
    nu : float
        The mean of ((K p - 1) / (K - 1))², which is about the share of experts.
    mu, mu_lambda : float
        For two classes, the mean of max(p, 1 - p), and the same with each capped at 1 - λ, where
        λ is the fit's `projection` or 0.01.
    kl : float
        For two classes, (2 a - 1) log(a / (1 - a)) at a = `mu_lambda`.
    exponent : float
        The labels per task times the larger of `nu` and `kl`. The error falls exponentially in it.
    ruling_term : str or None
        The name of that larger one.
    has_overlap : bool
        Whether any task has two workers.
    n_groups : int
        The groups of workers that no chain of shared tasks joins.
    accuracy, accuracy_low, accuracy_high : float64 array of shape (n_workers,)
        The expected share of right labels, or NaN without any, and its 95% interval. That is all
        of 0 to 1 without evidence.
    ability : float64 array of shape (n_workers,)
        For two classes, max(p, 1 - p): an adversary helps once inverted.
    flags : str array of shape (n_workers,)
        "constant", "adversary", "spammer" or "".
    labels_per_worker, n_checked : int64 array of shape (n_workers,)
        Their labels, and those on the audit, or without one on the gold.
    checked_accuracy : float64 array of shape (n_workers,)
        The share of those checked labels that are right.
    coverage : float64 array of shape (n_workers,)
        The share of all the tasks that they label.
    pairs : tuple
        The workers who agree far more than their accuracies explain, clearest first. Each is a
        named tuple of first, second, n_shared, agreement and expected.
    labels_per_task : int64 array of shape (n_tasks,)
        The number of labels.
    confidence : float64 array of shape (n_tasks,)
        The probability of the answer, or 0 without evidence.
    misfit : float64 array of shape (n_tasks,)
        The winner's weighted vote, in standard deviations from what these workers should give the
        truth. Below -3, the task is more divided than their accuracies explain.
    overruled : bool array of shape (n_tasks,)
        Whether another class has more votes than the answer.

    References
    ----------
    Gao and Zhou. Minimax Optimal Convergence Rates for Estimating Ground Truth from
    Crowdsourced Labels. arXiv:1310.5764.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
    >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
    >>> report.accuracy.round(1).tolist()
    [0.9, 0.8, 0.8, 0.7, 0.5]
    """

    def __init__(self, given: LabelMatrix, result: Any) -> None:
        votes, prediction = matched(given, result)
        fit = result if isinstance(result, Result) else None
        require_memory(120 * votes.n_labels + 32 * prediction.proba.size, "the diagnosis")
        self._labels = labels = FlatLabels.of(votes)
        self.tasks: Values = prediction.tasks
        self.workers: Values = given.workers
        self.classes: Values = prediction.classes
        self.counts: Values = labels.counts
        self.options: Values | None = given.options
        self.method: str = fit.method if fit else "given probabilities"
        self.labels: Values = prediction.labels
        self.score: Floats | None = prediction.score
        self.score_error: Floats | None = prediction.score_error
        self.offset, self.slope, self.noise = (getattr(fit, x, None) for x in _RATER)
        self.audit: Audit | None = fit.audit if fit else None
        self.labels_per_task: Values = labels.per_task
        self.labels_per_worker: Values = labels.per_worker
        self.has_overlap = bool((labels.distinct.per_task > 1).any())
        self.coverage: Floats = labels.distinct.per_worker / max(labels.count(), 1)
        known = np.full(labels.n_tasks, -1) if fit is None or fit._known is None else fit._known
        self._is_known: Flags = known >= 0
        # Gold is of all the tasks that a row stands for, and an audit of those that it drew.
        at, truth = checked_tasks(fit)
        counts = np.ones(len(at)) if self.audit else self.counts[at]
        self.n_checked, self.checked_accuracy = on_truth(labels, at, truth, counts)
        self._drawn = at[~self._is_known[at]]
        self.n_known = labels.count(self._is_known) + len(self._drawn)
        self._proba = posteriors(votes, prediction, labels, known)
        n_tasks = ((labels.per_task > 0) * self.counts) @ self._proba
        self.class_shares: Floats = ratio(n_tasks, n_tasks.sum())
        sharp = sharpened(votes, self._proba, self.method)
        self._accuracies = Accuracies(labels, self._proba, sharp, votes.width)
        self._measure_agreement(given)
        self._judge_workers(labels.distinct, prediction._classes.scale)
        self._judge_tasks(prediction)
        self._judge_crowd(fit)
        own = fit.notes if fit else ()
        self.warnings: tuple[Note, ...] = tuple(self._warnings(votes, fit))
        notes = list(self._notes(fit)) if len(labels) else []
        said = {note.code for note in (*self.warnings, *notes)}
        self.notes: tuple[Note, ...] = (*notes, *(note for note in own if note.code not in said))

    def _measure_agreement(self, votes: LabelMatrix) -> None:
        nominal = Agreement(votes, "nominal")
        self.alpha: float = nominal.alpha
        self.agreement: Agreement = nominal
        self.ordinal_alpha = math.nan
        if votes.n_classes > 2 and coded(votes).classes.implied_scale() is not None:
            self.ordinal_alpha = ordinal_alpha(nominal)
            if self.score is not None:
                is_fine = votes.n_classes > (MOST_POINTS if votes.ordered else MOST_GRADES)
                self.agreement = Agreement(votes, "interval" if is_fine else "ordinal")

    def _judge_workers(self, distinct: FlatLabels, scale: Floats | None) -> None:
        self.accuracy: Floats = self._accuracies.estimate
        self.accuracy_low, self.accuracy_high = self.intervals()
        self.ability: Floats = np.maximum(self.accuracy, 1 - self.accuracy)
        if len(self.classes) != 2:
            self.ability[:] = np.nan
        if self.slope is None or scale is None:
            self._record = accuracy_record(distinct, self._accuracies, self.class_shares)
        else:  # a steady offset makes every label wrong, and costs nothing
            self._record = rating_record(distinct, scale, self.slope)
        self.flags: Values = flag_workers(distinct, self._record)
        if self.method == "rules":  # which give one answer by design, when they fire
            self.flags[(self.flags == "constant") & (self.coverage < 1)] = ""
        sharp = self._accuracies.sharp
        found, expected, self._all_pairs_found = find_pairs(distinct, self._proba, sharp)
        names = to_list(self.workers[found.first]), to_list(self.workers[found.second])
        figures = found.shared, found.agreed / found.shared, expected
        self.pairs: tuple[WorkerPair, ...] = tuple(map(WorkerPair, *names, *map(to_list, figures)))

    def _judge_tasks(self, result: Prediction) -> None:
        tally, answered = self._labels.tally(), np.flatnonzero(result.confidence > 0)
        answers = answered, decide(result.proba)[0][answered]
        self.confidence: Floats = np.zeros(len(self.tasks))
        self.confidence[answered] = self._proba[answers]
        self._is_answered = result.confidence > 0
        self.misfit: Floats = misfit(self._labels, self._accuracies.steadied)
        self.overruled: Flags = np.zeros(len(self.tasks), bool)
        self.overruled[answered] = tally[answers] < highest(tally)[answered]
        self.expected_error = self._labels.mean(1 - self.confidence, self._is_answered)
        if self.audit:
            n_open = self._labels.count(self._is_answered & ~self._is_known)
            n_open -= int(self._is_answered[self._drawn].sum())
            open_share = n_open / self._labels.count(self._is_answered)
            self.expected_error = (1 - self.audit.accuracy) * open_share

    def _judge_crowd(self, fit: Result | None) -> None:
        labels = self._labels
        projection = getattr(fit and fit.model._parts.method, "projection", ProjectedEM.projection)
        wisdom = collective_wisdom(labels, self.accuracy, projection)
        self.nu, self.mu, self.mu_lambda, self.kl, self.exponent, self.ruling_term = wisdom
        self.error_bound = bhattacharyya_bound(labels, self._accuracies.steadied, self._is_known)
        group = connect(labels.task, labels.worker, labels.n_workers)
        self._group_sizes = np.unique(group[labels.per_worker > 0], return_counts=True)[1]
        self.n_groups = len(self._group_sizes)
        n_right = np.nansum(self.accuracy * labels.per_worker)
        self.mean_accuracy = float(ratio(n_right, labels.total))

    def _warnings(self, votes: Coded, fit: Result | None) -> Iterator[Note]:
        if self.slope is None:
            record = self.accuracy, self.n_checked, self.checked_accuracy
            yield from contradictions(self.workers, *record, bool(self.audit))
        # An audit answers these doubts, and so does gold on every task.
        if not self.audit and self.labels_per_task[~self._is_known].any():
            if fit and fit.init.startswith("moments"):
                share, _ = moment_start(LocalShards(votes.rows), unbiased=True)
                if not abs(2 * share - 1) >= IMBALANCE:
                    yield Note(
                        "unreliable_moments",
                        "The fit began from the moment start, which fails on balanced classes such "
                        "as these. Fit again with init='auto'.",
                    )
            yield from self._broken_conditions()
        if self.pairs:
            text = "Some workers agree far more than their accuracies explain. "
            yield Note("dependent_workers", text + self._effect_of_pairs(fit))

    def _broken_conditions(self) -> Iterator[Note]:
        """Where the crowd breaks the paper's conditions."""
        if not self.has_overlap:
            yield Note(
                "no_overlap",
                "No task has two workers. Without overlap, the accuracies and the expected error "
                "rest on no evidence. Have some tasks labelled by three workers or more, or have a "
                "random sample checked, and give it as an audit.",
            )
            return
        if self.n_groups > 1:
            yield Note(
                "unconnected_groups",
                f"The workers form {self.n_groups:,} unconnected groups that share no task; the "
                f"largest has {self._group_sizes.max():,} of the {self._group_sizes.sum():,}. "
                "Accuracies cannot be compared between groups, unless a few tasks go to workers of "
                "several.",
            )
        n_classes, alpha, sizes = len(self.classes), self.agreement.alpha, self.labels_per_task
        is_nominal = self.agreement.level == "nominal"
        evidence = (sizes * (sizes - 1.0) / 2) @ self.counts * (n_classes - 1 if is_nominal else 1)
        is_slight = alpha < _NO_AGREEMENT or alpha**2 * evidence < 4  # two standard errors
        if is_nominal and skill(self.mean_accuracy, n_classes) < _NEAR_CHANCE:
            yield Note(
                "near_chance",
                f"The mean accuracy, {self.mean_accuracy:.0%}, is near chance "
                f"({1 / n_classes:.0%}) or below it, so the fit may have mistaken the wrong "
                "workers for the right ones. A few gold labels would settle it.",
            )
        elif is_slight and not self.agreement.ac1 > _NEARLY_ALL:  # or one class has nearly all
            yield Note(
                "no_agreement",
                "The workers agree no more than chance could explain, so their accuracies and the "
                "expected error may be far too good. Check some answers against gold labels.",
            )

    def _effect_of_pairs(self, fit: Result | None) -> str:
        group = (fit.model._parts.stats if fit else {}).get("group", np.zeros(len(self.workers)))
        ends = ([group[self._worker_index[worker]] for worker in pair[:2]] for pair in self.pairs)
        if self.method == "rules" or all(first == second > 0 for first, second in ends):
            return "The fit allows for that: it counts copies once, and the similar as fewer."
        if self.audit:
            return "The audit's figures hold all the same."
        return (
            "The fit counts each as separate evidence, so it overrates them and its answers. If "
            "they are copies, keep one of each pair and fit again."
        )

    def _notes(self, fit: Result | None) -> Iterator[Note]:
        if fit and gives_shares(fit):
            yield Note(
                "judged_by_default",
                f"{self.method} gives shares of the vote, not probabilities, so its answers and "
                "the workers are judged by a fit of the default method.",
            )
        if len(self.classes) > 2 and self.slope is None:
            text = "mu, mu_lambda, kl, the exponent and ability are defined for two classes only."
            yield Note("two_classes_only", text)
        if len(self.classes) == 1:
            yield Note(
                "one_class",
                "With one class nothing can be wrong, so nu, mu, kl, the exponent and misfit have "
                "no meaning.",
            )
        if self.score is None and self.ordinal_alpha > self.alpha + _ORDER_SHOWS:
            yield Note(
                "looks_ordered",
                "Workers mostly differ by neighbouring classes. If these are ratings, say so with "
                "ordered=True or --ordered, or use the method ratings.",
            )
        if self.options is not None:
            yield Note("options_as_tasks", "Each option of a task counts as a task of its own.")
        yield from self.agreement.notes
        if not self._all_pairs_found:
            yield Note(
                "too_many_pairs",
                "There were too many pairs of workers to test them all, so some that agree too "
                "much may be missing.",
            )

    def intervals(
        self,
        level: float = 0.95,
        *,
        variance: Literal["observed", "paper"] = "observed",
        simultaneous: bool = False,
    ) -> tuple[Floats, Floats]:
        """Compute Wilson's interval for each worker's accuracy.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        variance : {"observed", "paper"}
            From the observed information, or p (1 - p) / labels, which is too small unless the
            answers are nearly certain.
        simultaneous : bool, default False
            Whether the intervals must hold for all the workers at once.

        Returns
        -------
        low, high : float64 array of shape (n_workers,)
            The two ends.
        """
        level = real_number(level, "level", 0.01, 0.999999)
        observed = one_of(variance, "variance", ["observed", "paper"]) == "observed"
        counts = self.labels_per_worker
        z = critical_value(level, int(np.count_nonzero(counts)) if simultaneous else 1)
        if observed:
            return self._accuracies.interval(z)
        return score_interval(self.accuracy, counts, z)

    def confusion(self, worker: object = None, *, classes: ColumnLike | None = None) -> Floats:
        """Compute the shares of the answers that were given to each true class.

        Parameters
        ----------
        worker : hashable, optional
            Whose answers. By default, the whole crowd's.
        classes : sequence, optional
            The rows and columns to take, in this order.

        Returns
        -------
        float64 array of shape (n_classes, n_classes)
            `[true, given]`. The row of a class that the worker did not meet is NaN.

        Raises
        ------
        InputError
            If the worker or a class is unknown.
        """
        labels = self._labels
        if worker is not None:
            if (position := self._worker_index.get(worker)) is None:
                raise InputError(f"{worker!r} is not among the workers: {preview(self.workers)}")
            labels = labels.where(labels.worker == position)
        shown: Any = slice(None)
        if classes is not None:
            index, wanted = index_of(self.classes), to_list(declared_classes(classes))
            if unknown := [value for value in wanted if value not in index]:
                raise InputError(
                    f"{preview(unknown)} is not among the classes: {preview(self.classes)}"
                )
            shown = [index[value] for value in wanted]
        proba = self._proba[:, shown]
        require_memory(16 * labels.n_classes * proba.shape[1], "the confusion matrix")
        return labels.confusion(proba)[:, shown]

    def error_with(self, n_labels: ArrayLike) -> Floats:
        """Estimate the error with so many labels on every task, from workers like these.

        Parameters
        ----------
        n_labels : array_like
            Numbers from 0 up.

        Returns
        -------
        float64 array
            The error at each, or NaN if the labels cannot tell.
        """
        sizes = np.asarray(n_labels)
        if sizes.dtype.kind not in "iuf" or not (sizes >= 0).all():
            raise InputError(f"n_labels must hold numbers from 0 up, not {n_labels!r}")
        return self._curve(sizes) if self._curve else np.full(sizes.shape, np.nan)

    def labels_needed(self, target_error: float) -> int | None:
        """Estimate the labels on every task that would bring the error down to a target.

        Parameters
        ----------
        target_error : float
            The share of wrong answers, from 1e-12 to 1.

        Returns
        -------
        int or None
            None if the labels cannot tell, or if the target is under `error_floor`.
        """
        target = real_number(target_error, "target_error", 1e-12, 1)
        return self._curve.labels_needed(target) if self._curve else None

    def worker_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each worker.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are worker, n_labels, accuracy, accuracy_low, accuracy_high, ability and
            flag. Gold or an audit adds n_checked and checked_accuracy, and the method "ratings"
            offset, slope and noise.
        """
        checked = {"n_checked": self.n_checked, "checked_accuracy": self.checked_accuracy}
        columns = {
            "worker": self.workers,
            "n_labels": self.labels_per_worker,
            "accuracy": self.accuracy,
            "accuracy_low": self.accuracy_low,
            "accuracy_high": self.accuracy_high,
            "ability": self.ability,
            "flag": self.flags,
            **(checked if self.n_known else {}),
            **{x: getattr(self, x) for x in _RATER if self.slope is not None},
        }
        return build_frame(columns, backend)

    def rule_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each worker, taken as a rule that fires or abstains.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are rule, coverage, overlap, conflict and precision, which is `accuracy`.
        """
        shares = {"coverage": self.coverage, "overlap": self.overlap, "conflict": self.conflict}
        return build_frame({"rule": self.workers, **shares, "precision": self.accuracy}, backend)

    def task_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each task.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are task, label, n_labels, confidence, margin, misfit, overruled and
            relabel_rank, which is 1 for the most doubtful. Votes with counts add count.
        """
        columns = {
            "task": self.tasks,
            "label": self.labels,
            "n_labels": self.labels_per_task,
            "confidence": self.confidence,
            "margin": self.margin,
            "misfit": self.misfit,
            "overruled": self.overruled,
            "relabel_rank": np.argsort(self.relabel_order) + 1,
            **({"count": self.counts} if (self.counts != 1).any() else {}),
        }
        return build_frame(columns, backend)

    def pair_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return `pairs`, the workers who agree too much, as a frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are first, second, n_shared, agreement and expected.
        """
        fields = WorkerPair._fields
        columns = {field: to_array([getattr(x, field) for x in self.pairs]) for field in fields}
        return build_frame(columns, backend)

    def confusion_frame(self, worker: object = None) -> Frame:
        """Return `confusion` as a pandas frame.

        Parameters
        ----------
        worker : hashable, optional
            Whose answers. By default, the whole crowd's.

        Returns
        -------
        pandas.DataFrame
            Its index is named true, and its columns given.
        """
        import pandas

        frame = pandas.DataFrame(self.confusion(worker), index=self.classes, columns=self.classes)
        return frame.rename_axis(index="true", columns="given")

    def to_html(self, *, title: str = "Label report") -> str:
        """Render the diagnosis as one self-contained page. Each table holds up to 200 rows.

        Parameters
        ----------
        title : str, optional
            The page's heading.

        Returns
        -------
        str
            HTML, with no script and no request.
        """
        return build_report(self).page(name(title, 200))

    def _repr_html_(self) -> str:
        return build_report(self).notebook("Label report")

    def __repr__(self) -> str:
        return build_report(self, has_details=False).text()

    @property
    def error_floor(self) -> float:
        """The error that more labels would not remove: that at 10,000 labels per task."""
        return self._curve.floor if self._curve else math.nan

    @property
    def shared_errors_assumed(self) -> bool:
        """Whether plans assume a typical crowd's shared errors, as the labels cannot show them."""
        return bool(self._curve and self._curve.is_assumed)

    @cached_property
    def relabel_order(self) -> Values:
        """Positions in `tasks`, least confident first: shape (n_tasks,).

        A misfit task counts as at most 75% sure.
        """
        return relabel_order(self.confidence, self.misfit, self.counts)

    @cached_property
    def margin(self) -> Floats:
        """The likeliest class's probability less that of the next: shape (n_tasks,)."""
        return margin(self._proba) * self._is_answered

    @property
    def overlap(self) -> Floats:
        """The share of all tasks that a worker and another both label: shape (n_workers,)."""
        return self._overlap_and_conflict[0]

    @property
    def conflict(self) -> Floats:
        """The share of all tasks on which another contradicts a worker: shape (n_workers,)."""
        return self._overlap_and_conflict[1]

    @cached_property
    def _overlap_and_conflict(self) -> tuple[Floats, Floats]:
        return overlap_and_conflict(self._labels.distinct)

    @cached_property
    def _worker_index(self) -> dict[Any, int]:
        return index_of(self.workers)

    @cached_property
    def _curve(self) -> ErrorCurve | None:
        is_open = (self._labels.per_task > 0) & ~self._is_known
        if not (can_judge(self) and is_open.any()) or self.slope is not None:
            return None
        expected = 1 - self._labels.mean(highest(self._proba), is_open)
        measured = 1 - self.audit.accuracy if self.audit else None
        crowd = self._labels, self._accuracies.steadied, self.class_shares
        return ErrorCurve(*crowd, expected, measured)
