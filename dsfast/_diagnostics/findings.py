"""Every figure of a diagnosis, as fields that `report` can render."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.score import decide
from .._evaluation.agreement import Agreement
from .._labels.frames import build_frame
from .._labels.matrix import LabelMatrix
from .._labels.pairs import declared_classes
from .._labels.scale import MOST_POINTS, scale_of
from .._labels.scores import MOST_GRADES
from .._methods.projected_em import ProjectedEM
from .._model.audit.estimates import Audit
from .._model.audit.sample import NOT_RANDOM
from .._model.prediction import Prediction
from .._model.result import Result
from .._utils.checks import one_of, real_number
from .._utils.intervals import critical_value, score_interval
from .._utils.memory import require_memory
from .._utils.types import (
    ArrayLike,
    Backend,
    ColumnLike,
    Flags,
    Floats,
    Frame,
    Values,
)
from .._utils.values import index_of, preview, to_array, to_list
from ..errors import InputError
from . import crowd as _crowd
from . import tasks as _tasks
from . import workers as _workers
from .labels import FlatLabels, ratio
from .pairs import MOST_PAIRS, find_pairs
from .planning import ErrorCurve
from .posteriors import VOTING_METHODS, match, posteriors, sharpened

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


class Findings:
    """`Diagnosis` documents the fields."""

    def __init__(self, votes: LabelMatrix, result: Any) -> None:
        answers, given = match(votes, result), votes
        votes, prediction, method = answers[:3]
        fit = result if isinstance(result, Result) else None
        self.tasks: Values = prediction.tasks
        self.workers: Values = votes.workers
        self.classes: Values = prediction.classes
        require_memory(120 * votes.n_labels + 32 * prediction.proba.size, "the diagnosis")
        self.method: str = method
        self.labels: Values = prediction.labels
        self.audit: Audit | None = fit.audit if fit else None
        self._labels = labels = FlatLabels.of(votes)
        self.labels_per_task: Values = labels.per_task
        self.labels_per_worker: Values = labels.per_worker
        self._is_known: Flags = answers.known >= 0
        self.n_known = int(np.count_nonzero(self._is_known))
        self._proba = posteriors(answers, labels)
        n_tasks = (labels.per_task > 0) @ self._proba
        self.class_shares: Floats = ratio(n_tasks, n_tasks.sum())
        sharp = sharpened(votes, self._proba, method)
        self._accuracies = _workers.Accuracies(labels, self._proba, sharp)
        distinct = labels.distinct
        self.has_overlap = bool((distinct.per_task > 1).any())
        self.coverage: Floats = distinct.per_worker / max(labels.n_tasks, 1)
        self.score: Floats | None = prediction.score
        self.score_error: Floats | None = prediction.score_error
        self.offset, self.slope, self.noise = (getattr(fit, x, None) for x in _RATER)
        self._measure_agreement(given)
        self._judge_workers(distinct, prediction._scale)
        self.n_checked, self.checked_accuracy = _workers.on_truth(labels, answers.checked)
        self._judge_tasks(prediction)
        self._judge_crowd(votes, fit)
        self.notes: tuple[str, ...] = self._notes(answers.is_revised)

    def _measure_agreement(self, votes: LabelMatrix) -> None:
        nominal = Agreement(votes, "nominal")
        self.alpha: float = nominal.alpha
        self.agreement: Agreement = nominal
        self.ordinal_alpha = math.nan
        if votes.n_classes > 2 and scale_of(votes.classes, votes._order) is not None:
            ordinal = Agreement(votes, "ordinal")
            self.ordinal_alpha = ordinal.alpha
            if self.score is not None:
                is_fine = votes.n_classes > (MOST_POINTS if votes.ordered else MOST_GRADES)
                self.agreement = Agreement(votes, "interval") if is_fine else ordinal

    def _judge_workers(self, distinct: FlatLabels, scale: Floats | None) -> None:
        self.accuracy: Floats = self._accuracies.estimate
        self.accuracy_low, self.accuracy_high = self.intervals()
        self.ability: Floats = np.maximum(self.accuracy, 1 - self.accuracy)
        if len(self.classes) != 2:
            self.ability[:] = np.nan
        if self.slope is None or scale is None:
            self._record = _workers.accuracy_record(distinct, self._accuracies, self.class_shares)
        else:  # a steady offset makes every label wrong, and costs nothing
            self._record = _workers.rating_record(distinct, scale, self.slope)
        self.flags: Values = _workers.flag_workers(distinct, self._record)
        if self.method == "rules":  # which give one answer by design, when they fire
            self.flags[(self.flags == "constant") & (self.coverage < 1)] = ""
        found, expected, complete = find_pairs(distinct, self._proba, self._accuracies.sharp)
        self._all_pairs_found = complete and len(expected) < MOST_PAIRS
        names = to_list(self.workers[found.first]), to_list(self.workers[found.second])
        figures = found.shared, found.agreed / found.shared, expected
        self.pairs: tuple[WorkerPair, ...] = tuple(map(WorkerPair, *names, *map(to_list, figures)))

    def _judge_tasks(self, result: Prediction) -> None:
        tally, answered = self._labels.tally(), np.flatnonzero(result.confidence > 0)
        answers = answered, decide(result.proba)[0][answered]
        self.confidence: Floats = np.zeros(len(self.tasks))
        self.confidence[answered] = self._proba[answers]
        self._is_answered = result.confidence > 0
        self.misfit: Floats = _tasks.misfit(self._labels, self._accuracies.steadied)
        self.overruled: Flags = np.zeros(len(self.tasks), bool)
        self.overruled[answered] = tally[answers] < _tasks.highest(tally)[answered]
        self.relabel_order: Values = _tasks.relabel_order(self.confidence, self.misfit)
        self.expected_error = float(ratio((1 - self.confidence[answered]).sum(), len(answered)))
        if self.audit:
            n_open = np.count_nonzero(self._is_answered & ~self._is_known)
            self.expected_error = (1 - self.audit.accuracy) * int(n_open) / len(answered)

    def _judge_crowd(self, votes: LabelMatrix, fit: Result | None) -> None:
        labels = self._labels
        projection = getattr(fit and fit.model._method, "projection", ProjectedEM.projection)
        wisdom = _crowd.collective_wisdom(labels, self.accuracy, projection)
        self.nu, self.mu, self.mu_lambda, self.kl, self.exponent, self.ruling_term = wisdom
        steadied = self._accuracies.steadied
        self.error_bound: float = _crowd.bhattacharyya_bound(labels, steadied, self._is_known)
        groups = _crowd.group_sizes(labels)
        self.n_groups = len(groups)
        self.mean_accuracy = float(ratio(np.nansum(self.accuracy * labels.per_worker), len(labels)))
        warnings = [note for note in fit.notes if note.startswith(NOT_RANDOM)] if fit else []
        warnings += (self.slope is None) * _workers.contradictions(
            self.workers,
            self.accuracy,
            self.n_checked,
            self.checked_accuracy,
            bool(self.audit),
        )
        if not self.audit and labels.per_task[~self._is_known].any():  # or they have been answered
            warnings += _crowd.balance_warnings(votes, fit.init if fit else "given")
            if self.has_overlap:
                warnings += _crowd.crowd_warnings(
                    labels, self.mean_accuracy, self.agreement, groups
                )
            else:
                warnings.append(
                    "No task has two workers. Without overlap, the accuracies and the expected "
                    "error rest on no evidence. Have some tasks labelled by three workers or more, "
                    "or have a random sample checked, and give it as an audit."
                )
        self.warnings: tuple[str, ...] = (*warnings, *self._warnings_on_pairs(fit))

    def _warnings_on_pairs(self, fit: Result | None) -> list[str]:
        if not self.pairs:
            return []
        group = (fit.model._stats if fit else {}).get("group", np.zeros(len(self.workers)))
        ends = ([group[self._worker_index[worker]] for worker in pair[:2]] for pair in self.pairs)
        remark = (
            "The fit counts each as separate evidence, so it overrates them and its answers. If "
            "they are copies, keep one of each pair and fit again."
        )
        if self.method == "rules" or all(first == second > 0 for first, second in ends):
            remark = "The fit allows for that: it counts copies once, and the similar as fewer."
        elif self.audit:
            remark = "The audit's figures hold all the same."
        return [f"Some workers agree far more than their accuracies explain. {remark}"]

    def _notes(self, is_revised: bool) -> tuple[str, ...]:
        n_classes = len(self.classes)
        applies = {
            f"{self.method} gives shares of the vote, not probabilities, so its answers and the "
            "workers are judged by a fit of the default method.": (
                self.method in VOTING_METHODS and not is_revised
            ),
            "mu, mu_lambda, kl, the exponent and ability are defined for two classes only.": (
                n_classes > 2 and self.slope is None
            ),
            "With one class nothing can be wrong, so nu, mu, kl, the exponent and misfit have no "
            "meaning.": n_classes == 1,
            "Workers mostly differ by neighbouring classes. If these are ratings, say so with "
            "ordered=True or --ordered, or use the method ratings.": (
                self.score is None and self.ordinal_alpha > self.alpha + _ORDER_SHOWS
            ),
            **dict.fromkeys(self.agreement.notes, True),
            "There were too many pairs of workers to test them all, so some that agree too much "
            "may be missing.": not self._all_pairs_found,
        }
        return tuple(note for note, holds in applies.items() if holds and len(self._labels))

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

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> low, high = report.intervals(0.99)
        >>> ((low < crowd.accuracy) & (crowd.accuracy < high)).tolist()
        [True, True, True, True, True]
        """
        level = real_number(level, "level", 0.01, 0.999999)
        observed = one_of(variance, "variance", ["observed", "paper"]) == "observed"
        counts = self._labels.per_worker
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
        ValueError
            If the worker or a class is unknown.

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> report.confusion(0).round(1).tolist()
        [[0.9, 0.1], [0.1, 0.9]]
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

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> report.error_with([1, 9]).round(1).tolist()
        [0.3, 0.0]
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

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> report.labels_needed(0.1)
        5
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

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> report.worker_frame().query("flag != ''")["worker"].tolist()
        [4]
        """
        checked = {"n_checked": self.n_checked, "checked_accuracy": self.checked_accuracy}
        return build_frame(
            {
                "worker": self.workers,
                "n_labels": self._labels.per_worker,
                "accuracy": self.accuracy,
                "accuracy_low": self.accuracy_low,
                "accuracy_high": self.accuracy_high,
                "ability": self.ability,
                "flag": self.flags,
                **(checked if self.n_known else {}),
                **{name: getattr(self, name) for name in _RATER if self.slope is not None},
            },
            backend,
        )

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

        Examples
        --------
        >>> import dsfast
        >>> votes = dsfast.LabelMatrix.from_dense([[0, -1], [0, 1], [0, -1], [-1, 1]], missing=-1)
        >>> frame = dsfast.diagnose(votes, dsfast.aggregate(votes, "rules")).rule_frame()
        >>> frame["coverage"].tolist()
        [0.75, 0.5]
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
            relabel_rank, which is 1 for the most doubtful.

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> report.task_frame().shape
        (1000, 8)
        """
        return build_frame(
            {
                "task": self.tasks,
                "label": self.labels,
                "n_labels": self._labels.per_task,
                "confidence": self.confidence,
                "margin": self.margin,
                "misfit": self.misfit,
                "overruled": self.overruled,
                "relabel_rank": np.argsort(self.relabel_order) + 1,
            },
            backend,
        )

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

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> len(report.pair_frame())
        0
        """
        fields = WorkerPair._fields
        columns = {name: to_array([getattr(x, name) for x in self.pairs]) for name in fields}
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

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> report.confusion_frame(0).round(1)
        given    0    1
        true
        0      0.9  0.1
        1      0.1  0.9
        """
        import pandas

        frame = pandas.DataFrame(self.confusion(worker), index=self.classes, columns=self.classes)
        return frame.rename_axis(index="true", columns="given")

    @property
    def error_floor(self) -> float:
        """The error that more labels would not remove: that at 10,000 labels a task."""
        return self._curve.floor if self._curve else math.nan

    @property
    def shared_errors_assumed(self) -> bool:
        """Whether plans assume a typical crowd's shared errors, as the labels cannot show them."""
        return bool(self._curve and self._curve.is_assumed)

    @cached_property
    def margin(self) -> Floats:
        """The likeliest class's probability less that of the next: shape (n_tasks,)."""
        return _tasks.margin(self._proba) * self._is_answered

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
        return _workers.overlap_and_conflict(self._labels.distinct)

    @cached_property
    def _worker_index(self) -> dict[Any, int]:
        return index_of(self.workers)

    @cached_property
    def _curve(self) -> ErrorCurve | None:
        is_open = (self._labels.per_task > 0) & ~self._is_known
        if (
            math.isnan(self.alpha)
            or not self.has_overlap
            or not is_open.any()
            or self.slope is not None
        ):
            return None
        expected = 1 - _tasks.highest(self._proba)[is_open].mean()
        measured = 1 - self.audit.accuracy if self.audit else None
        crowd = self._labels, self._accuracies.steadied, self.class_shares
        return ErrorCurve(*crowd, expected, measured)
