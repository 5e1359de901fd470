"""The diagnosis of a fit."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._checks import one_of, real_number
from .._core.score import decide
from .._extras import import_extra
from .._label_matrix import LabelMatrix, as_label_matrix
from .._memory import require_memory
from .._result import Result
from .._types import Flags, Floats, Values
from .._values import index_of, preview, to_list
from ..methods.projected_em import ProjectedEM
from . import _crowd, _tasks, _workers
from ._labels import Labels, ratio
from ._page import render_page
from ._pairs import MOST_PAIRS, find_pairs
from ._planning import ErrorCurve
from ._posteriors import check_belongs, posteriors, sharpened
from ._summary import can_judge, notes, render_text


class Pair(NamedTuple):
    """Two workers, the share of their shared tasks on which they agree, and the share expected."""

    first: Any
    second: Any
    n_shared: int
    agreement: float
    expected: float


def diagnose(votes: Any, result: Result) -> "Diagnosis":
    """Say how good a fit's answers are, whom to trust, and which tasks to label again.

    Parameters
    ----------
    votes : the LabelMatrix or frame that was given to `aggregate`
    result : what it returned
    """
    return Diagnosis(as_label_matrix(votes), result)


class Diagnosis:
    """What a fit says about the crowd. Get one from `diagnose`, and print it for a summary.

    A figure that has no meaning for these labels is NaN or None, and `notes` says why.

    Attributes
    ----------
    tasks, workers, classes : the caller's own values, in the order of the result's
    expected_error, error_bound : the share of wrong answers, and its Bhattacharyya bound
    alpha : Krippendorff's alpha for nominal classes
    nu, mu, mu_lambda, kl, exponent, ruling_term : Gao and Zhou's measures of the crowd
    n_groups : the groups of workers that no shared task connects
    warnings, notes : sentences on conditions that fail, and on how to read the figures
    accuracy, accuracy_low, accuracy_high : float64[worker], with 95% intervals
    ability : float64[worker], max(accuracy, 1 - accuracy); for two classes
    flags : str[worker], "constant", "adversary", "spammer" or ""
    pairs : the workers who agree far more than their accuracies explain, clearest first
    confidence, margin, misfit : float64[task]
    overruled : bool[task], whether another class has more votes than the answer
    relabel_order : int64[task], positions in `tasks`, the most doubtful first
    """

    def __init__(self, votes: LabelMatrix, result: Result) -> None:
        check_belongs(votes, result)
        self.tasks: Values = result.tasks
        self.workers: Values = result.workers
        self.classes: Values = result.classes
        require_memory(120 * votes.n_labels + 32 * result.proba.size, "the diagnosis")
        self._method, self._answers = result.method, result.labels
        self._labels = labels = Labels.of(votes)
        self._proba = posteriors(votes, result)
        self._class_shares = ratio(mass := (labels.per_task > 0) @ self._proba, mass.sum())
        rival = sharpened(labels, self._proba, result.method)
        self._accuracies = _workers.Accuracies(labels, self._proba, rival)
        distinct = labels.one_from_each(np.arange(votes.n_workers)) if votes.n_repeats else labels
        self._has_overlap = bool((distinct.per_task > 1).any())
        self._judge_workers(distinct)
        self._judge_tasks(result)
        self._judge_crowd(votes, result)
        self.notes: tuple[str, ...] = notes(self)

    def _judge_workers(self, distinct: Labels) -> None:
        self.accuracy: Floats = self._accuracies.estimate
        self.accuracy_low, self.accuracy_high = self.intervals()
        self.ability: Floats = np.maximum(self.accuracy, 1 - self.accuracy)
        if len(self.classes) != 2:
            self.ability[:] = np.nan
        self.flags: Values = _workers.flag_workers(distinct, self._accuracies, self._class_shares)
        found, expected, complete = find_pairs(distinct, self._proba)
        self._all_pairs_found = complete and len(expected) < MOST_PAIRS
        names = to_list(self.workers[found.first]), to_list(self.workers[found.second])
        figures = found.shared, found.agreed / found.shared, expected
        self.pairs: tuple[Pair, ...] = tuple(map(Pair, *names, *map(to_list, figures)))

    def _judge_tasks(self, result: Result) -> None:
        tally, answered = self._labels.tally(), np.flatnonzero(result.confidence > 0)
        answers = answered, decide(result.proba)[0][answered]
        self.confidence: Floats = np.zeros(len(self.tasks))
        self.confidence[answered] = self._proba[answers]
        self.margin: Floats = _tasks.margin(self._proba) * (result.confidence > 0)
        self.misfit: Floats = _tasks.misfit(self._labels, self._accuracies.steadied)
        self.overruled: Flags = np.zeros(len(self.tasks), bool)
        self.overruled[answered] = tally[answers] < tally.max(axis=1, initial=0)[answered]
        self.relabel_order: Values = _tasks.relabel_order(self.confidence, self.misfit)
        self.expected_error = float(ratio((1 - self.confidence[answered]).sum(), len(answered)))
        self.alpha: float = _crowd.krippendorff_alpha(tally)

    def _judge_crowd(self, votes: LabelMatrix, result: Result) -> None:
        labels = self._labels
        projection = getattr(result.model._method, "projection", ProjectedEM.defaults["projection"])
        wisdom = _crowd.collective_wisdom(labels, self.accuracy, projection)
        self.nu, self.mu, self.mu_lambda, self.kl, self.exponent, self.ruling_term = wisdom
        self.error_bound: float = _crowd.bhattacharyya_bound(labels, self._accuracies.steadied)
        groups = _crowd.group_sizes(labels)
        self.n_groups = len(groups)
        self._mean_accuracy = float(
            ratio(np.nansum(self.accuracy * labels.per_worker), len(labels))
        )
        warnings = _crowd.balance_warnings(votes, result.init)
        if self._has_overlap:
            warnings += _crowd.crowd_warnings(labels, self._mean_accuracy, self.alpha, groups)
        elif len(labels):
            warnings.append(
                "No task has two workers. Without overlap, the accuracies and the expected error "
                "rest on no evidence. Have some tasks labelled by three workers or more."
            )
        if self.pairs:
            warnings.append(
                "Some workers agree far more than their accuracies explain. The fit counts each as "
                "separate evidence, so it overrates them and its answers. If they are copies, keep "
                "one of each pair and fit again."
            )
        self.warnings: tuple[str, ...] = tuple(warnings)

    def intervals(
        self, level: float = 0.95, *, variance: str = "observed", simultaneous: bool = False
    ) -> tuple[Floats, Floats]:
        """The low and high ends of each worker's accuracy.

        `variance` is "observed", from the observed information, or "paper", p (1 - p) / labels,
        which is too small unless the answers are nearly certain. `simultaneous` gives the band
        that holds for all the workers at once.
        """
        level = real_number(level, "level", 0.01, 0.999999)
        observed = one_of(variance, "variance", ["observed", "paper"]) == "observed"
        counts = self._labels.per_worker
        z = _workers.critical_value(level, int(np.count_nonzero(counts)) if simultaneous else 1)
        if observed:
            return self._accuracies.interval(z)
        return _workers.score_interval(self.accuracy, counts, z)

    def confusion(self, worker: Any = None) -> Floats:
        """float64[true, given]: the shares of one worker's answers, or of the whole crowd's.

        The row of a class that the worker did not meet is NaN.
        """
        labels = self._labels
        if worker is not None:
            if (position := self._worker_index.get(worker)) is None:
                raise ValueError(f"{worker!r} is not among the workers: {preview(self.workers)}")
            labels = labels.where(labels.worker == position)
        require_memory(16 * labels.n_classes**2, "the confusion matrix")
        return labels.confusion(self._proba)

    def labels_needed(self, target_error: float) -> int | None:
        """The labels a task, from workers like these, that would bring the error to this target.

        None if the labels cannot tell, or if 10,000 would not be enough.
        """
        target = real_number(target_error, "target_error", 1e-12, 1)
        return self._curve.labels_needed(target) if self._curve else None

    def worker_frame(self) -> Any:
        """A pandas frame of worker, n_labels, accuracy, its interval, ability and flag."""
        return _frame(
            {
                "worker": self.workers,
                "n_labels": self._labels.per_worker,
                "accuracy": self.accuracy,
                "accuracy_low": self.accuracy_low,
                "accuracy_high": self.accuracy_high,
                "ability": self.ability,
                "flag": self.flags,
            }
        )

    def task_frame(self) -> Any:
        """A pandas frame of task, label, n_labels, the tasks' figures and relabel_rank, from 1."""
        return _frame(
            {
                "task": self.tasks,
                "label": self._answers,
                "n_labels": self._labels.per_task,
                "confidence": self.confidence,
                "margin": self.margin,
                "misfit": self.misfit,
                "overruled": self.overruled,
                "relabel_rank": np.argsort(self.relabel_order) + 1,
            }
        )

    def pair_frame(self) -> Any:
        """A pandas frame of `pairs`."""
        return _frame(list(self.pairs), columns=Pair._fields)

    def confusion_frame(self, worker: Any = None) -> Any:
        """`confusion` as a pandas frame whose index is named true, and whose columns given."""
        frame = _frame(self.confusion(worker), index=self.classes, columns=self.classes)
        return frame.rename_axis(index="true", columns="given")

    def to_html(self, *, title: str = "Label report") -> str:
        """The diagnosis as one self-contained page."""
        return render_page(self, str(title))

    def __repr__(self) -> str:
        return render_text(self)

    @cached_property
    def _worker_index(self) -> dict[Any, int]:
        return index_of(self.workers)

    @cached_property
    def _curve(self) -> ErrorCurve | None:
        if not can_judge(self):
            return None
        least_error = 1 - self._proba.max(axis=1)[self._labels.per_task > 0].mean()
        return ErrorCurve(self._labels, self._accuracies.steadied, self._class_shares, least_error)


def _frame(data: Any, **axes: Any) -> Any:
    return import_extra("pandas", "pandas").DataFrame(data, **axes)
