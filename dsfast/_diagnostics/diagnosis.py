"""The diagnosis of a fit: all its figures, from which the report is written."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.overlap import connect
from .._core.score import decide
from .._core.tally import highest
from .._evaluation.agreement import Agreement, ordinal_alpha
from .._labels.classes import MOST_POINTS, declared_classes
from .._labels.coded import are_all_nameless
from .._labels.columns import build_frame
from .._labels.matrix import LabelMatrix, as_label_matrix, coded
from .._labels.scores import MOST_GRADES
from .._methods.projected_em import ProjectedEM
from .._model.estimates import Audit
from .._model.prediction import Prediction
from .._model.questions import Selection
from .._model.result import Result
from .._model.strata import LEAST_CHECKS
from .._utils.checks import one_of, real_number, whole_number
from .._utils.display import name
from .._utils.intervals import critical_value, score_interval
from .._utils.memory import require_memory
from .._utils.types import ArrayLike, Backend, ColumnLike, Flags, Floats, Frame, FrameLike, Values
from .._utils.values import index_of, preview, to_array, to_list
from ..errors import InputError, Note
from .answers import (
    are_dependent_rules,
    checked_labels,
    margin,
    matched,
    misfit,
    posteriors,
    relabel_order,
    sharpened,
)
from .conditions import ON_COPIES, notes_on, warnings_on
from .labels import FlatLabels, ratio
from .pairs import find_pairs
from .planning import (
    ErrorCurve,
    SharedErrors,
    bhattacharyya_bound,
    collective_wisdom,
    find_shared_errors,
)
from .report import build_report, can_judge
from .teams import Team, best_teams
from .workers import (
    Accuracies,
    accuracy_record,
    clearest_mistakes,
    flag_workers,
    on_truth,
    overlap_and_conflict,
    rating_record,
)

_RATER = "offset", "slope", "noise"
_LEAST_FIRINGS = 10
_PANEL = 0.5
"""On a panel, the typical label is from a worker who labels at least this share of the tasks."""


class Mistake(NamedTuple):
    """A worker gave the label `given` on `n_wrong` of their `n_tasks` of the class `true`."""

    true: Any
    given: Any
    n_wrong: int
    n_tasks: int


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
    kept : dict
        The text that `read` kept for the tasks, as in `LabelFile.kept`.
    fit_notes : tuple of Note
        The result's notes, except those that a warning repeats or an audit has settled.
    warnings, notes : tuple of Note
        The reasons to doubt the figures, and remarks on how to read them.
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
    has_overlap, is_nameless : bool
        Whether any task has two workers, and whether the votes name no workers at all.
    n_groups : int
        The groups of workers that no chain of shared tasks joins.
    accuracy, accuracy_low, accuracy_high : float64 array of shape (n_workers,)
        The expected share of right labels, or NaN without any, and its 95% interval. That is all
        of 0 to 1 without evidence.
    ability : float64 array of shape (n_workers,)
        For two classes, max(p, 1 - p): an adversary helps once inverted.
    flags : str array of shape (n_workers,)
        "constant", "adversary", "spammer" or "".
    flags_withheld : bool
        Whether some worker would be called a spammer or an adversary, but is not. That is so on a
        panel that `shares_errors` and has no audit, where the one who disagrees may be the best.
    chance_accuracy : float64 array of shape (n_workers,)
        The accuracy that a worker's labels would have if they were shuffled among the tasks.
    precision : float64 array of shape (n_workers,)
        It is `accuracy`, except for rules that were not shown to be independent. The fit ranks
        those wrongly, so they get `checked_accuracy`, or NaN with fewer than 10 checked labels.
    precision_is_estimated : bool
        Whether it is `accuracy`.
    labels_per_worker, n_checked : int64 array of shape (n_workers,)
        Their labels, and their tasks in the audit, or without one in the gold.
    checked_accuracy : float64 array of shape (n_workers,)
        The share of those that they got right, with an audit's groups weighed by their size.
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
        self.kept: dict[str, dict[Any, str]] = getattr(given, "kept", {})
        self.method: str = fit.method if fit else "given probabilities"
        self.labels: Values = prediction.labels
        self.score: Floats | None = prediction.score
        self.score_error: Floats | None = prediction.score_error
        self.offset, self.slope, self.noise = (getattr(fit, x, None) for x in _RATER)
        self.audit: Audit | None = fit.audit if fit else None
        self.labels_per_task: Values = labels.per_task
        self.labels_per_worker: Values = labels.per_worker
        self.is_nameless = are_all_nameless(self.workers)
        self.has_overlap = bool((labels.distinct.per_task > 1).any())
        self.coverage: Floats = labels.distinct.per_worker / max(labels.count(), 1)
        known = np.full(labels.n_tasks, -1) if fit is None or fit._known is None else fit._known
        self._is_known: Flags = known >= 0
        self._checked, self._checked_at = _, at = checked_labels(labels, fit)
        self._audited = self._checked if self.audit else None
        self.n_checked: Values = self._checked.labels.per_worker
        self.checked_accuracy: Floats = on_truth(self._checked)[0]
        self._drawn = at[~self._is_known[at]]
        self._rests_on_votes = not self.audit and labels.per_task[~self._is_known].any()
        self.n_known = labels.count(self._is_known) + len(self._drawn)
        self._proba = posteriors(votes, prediction, labels, known)
        n_tasks = ((labels.per_task > 0) * self.counts) @ self._proba
        self.class_shares: Floats = ratio(n_tasks, n_tasks.sum())
        sharp = sharpened(votes, self._proba, self.method)
        self._accuracies = Accuracies(labels, self._proba, sharp, votes.width)
        if self.audit:
            self._accuracies.allow_for_audit(labels, self.audit.size)
        own = fit.notes if fit else ()
        self._has_copies = any(note.code in ON_COPIES for note in own)
        self._measure_agreement(given)
        self._judge_workers(labels.distinct, prediction._classes.scale, are_dependent_rules(fit))
        self._judge_tasks(prediction)
        self._judge_crowd(fit)
        self.warnings: tuple[Note, ...] = tuple(warnings_on(self, votes, fit))
        self.notes: tuple[Note, ...] = tuple(notes_on(self, fit)) if len(labels) else ()
        said = {note.code for note in self.warnings} | (ON_COPIES if self.audit else set())
        self.fit_notes: tuple[Note, ...] = tuple(note for note in own if note.code not in said)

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

    def _judge_workers(self, distinct: FlatLabels, scale: Floats | None, are_rules: bool) -> None:
        sharp = self._accuracies.sharp
        found, expected, self._all_pairs_found = find_pairs(
            distinct, self._proba, sharp, self._audited
        )
        names = to_list(self.workers[found.first]), to_list(self.workers[found.second])
        figures = found.shared, found.agreed / found.shared, expected
        self.pairs: tuple[WorkerPair, ...] = tuple(map(WorkerPair, *names, *map(to_list, figures)))
        self.accuracy: Floats = self._accuracies.estimate
        self.precision_is_estimated = not are_rules
        measured = np.where(self.n_checked >= _LEAST_FIRINGS, self.checked_accuracy, np.nan)
        self.precision: Floats = measured if are_rules else self.accuracy
        self.accuracy_low, self.accuracy_high = self.intervals()
        self.ability: Floats = np.maximum(self.accuracy, 1 - self.accuracy)
        if len(self.classes) != 2:
            self.ability[:] = np.nan
        self._record = accuracy_record(distinct, self._accuracies, self.class_shares)
        self.chance_accuracy: Floats = self._record.chance
        if self.slope is not None and scale is not None:
            # A steady offset makes every label wrong, and costs nothing.
            self._record = rating_record(distinct, scale, self.slope)
        is_panel = self.coverage @ distinct.per_worker >= _PANEL * distinct.total
        self.flags: Values = flag_workers(distinct, self._record)
        self.flags_withheld = False
        if self._rests_on_votes and (are_rules or (is_panel and self.shares_errors)):
            is_accused = ~np.isin(self.flags, ["", "constant"])
            self.flags[is_accused], self.flags_withheld = "", bool(is_accused.any())
            # Without an upper bound, this question adds nothing to a flag across the questions.
            self._record = self._record._replace(high=np.full(len(self.workers), np.nan))
        if self.method == "rules":  # which give one answer by design, when they fire
            self.flags[(self.flags == "constant") & (self.coverage < 1)] = ""

    def _judge_tasks(self, result: Prediction) -> None:
        tally, answered = self._labels.tally(), np.flatnonzero(result.confidence > 0)
        winners, _, is_tied = decide(result.proba)
        answers, self._answers = (answered, winners[answered]), np.where(is_tied, -1, winners)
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
        labels = self._labels if worker is None else self._labels.of_worker(self._position(worker))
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

    def mistakes(self, worker: object) -> list[Mistake]:
        """List the classes that a worker confuses, with the clearest habit first.

        If an audit has 20 or more of the worker's labels, those alone are counted, against their
        truth. Otherwise all their tasks are counted, against the answers that are not tied.

        Parameters
        ----------
        worker : hashable
            Whose labels.

        Returns
        -------
        list
            Named tuples of true, given, n_wrong and n_tasks. The worker gave the label `given` on
            `n_wrong` of the `n_tasks` that they met of the class `true`.

        Raises
        ------
        InputError
            If the worker is unknown.
        """
        at, (labels, truth, _) = self._position(worker), self._checked
        if not self.audit or self.n_checked[at] < LEAST_CHECKS:
            labels, truth = self._labels.distinct, self._answers
        found = clearest_mistakes(labels.of_worker(at), truth)
        true, given = (to_list(self.classes[codes]) for codes in found[:2])
        return list(map(Mistake, true, given, *found[2:].tolist()))

    def votes_at(self, position: int) -> dict[Any, list[Any]]:
        """Look up who gave a task each of its labels.

        Parameters
        ----------
        position : int
            The task's position in `tasks`, as in `relabel_order`.

        Returns
        -------
        dict
            From each label to a list of its workers, with the commonest label first.
        """
        labels, found = self._labels, dict[Any, list[Any]]()
        position = whole_number(position, "position", 0, len(self.tasks) - 1)
        at = slice(*labels.task.searchsorted(np.array([position, position + 1], labels.task.dtype)))
        columns = self.classes[labels.given[at]], self.workers[labels.worker[at]]
        for label, worker in zip(*map(to_list, columns), strict=True):
            found.setdefault(label, []).append(worker)
        return dict(sorted(found.items(), key=lambda item: -len(item[1])))

    def error_with(self, n_labels: ArrayLike) -> Floats:
        """Estimate the error with so many labels on every task, from workers like these.

        Parameters
        ----------
        n_labels : array_like
            Numbers from 0 up.

        Returns
        -------
        float64 array
            The error at each. It is NaN if the labels cannot tell, or if the crowd `shares_errors`.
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
            It is None where `error_with` is NaN, or if the target is under `error_floor`.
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
            The columns are rule, coverage, overlap, conflict and precision.
        """
        shares = {"coverage": self.coverage, "overlap": self.overlap, "conflict": self.conflict}
        return build_frame({"rule": self.workers, **shares, "precision": self.precision}, backend)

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
        return build_report(self, has_charts=False).text()

    @property
    def error_floor(self) -> float:
        """The error that more labels would not remove: that at 10,000 labels per task."""
        return self._curve.floor if self._curve else math.nan

    @property
    def shared_errors_assumed(self) -> bool:
        """Whether plans assume a typical crowd's shared errors, as the labels cannot show them."""
        return bool(self._curve and self._shared and self._shared.rho)

    @cached_property
    def shares_errors(self) -> bool:
        """Whether the votes or the audit show that the workers err on the same tasks."""
        if self.pairs or self._has_copies:
            return True
        return bool(self._shared and self._shared.is_clear)

    @cached_property
    def best_teams(self) -> tuple[Team, ...]:
        """The best one, two and three workers, and the accuracy that they would reach alone.

        Each is a named tuple of workers, accuracy, accuracy_low and accuracy_high. The accuracy is
        cross-validated on the audit. There are none without an audit of 20 tasks, of which two
        workers labelled four fifths each, and there are none for ratings.
        """
        if not self.audit or self.slope is not None or len(self.classes) < 2:
            return ()
        unit = np.arange(len(self._checked_at))
        if self.options is not None:
            unit = np.unique(self._checked_at // len(self.options), return_inverse=True)[1]
        return best_teams(self._checked, self.workers, unit)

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

    def _position(self, worker: object) -> int:
        if (position := self._worker_index.get(worker)) is None:
            raise InputError(f"{worker!r} is not among the workers: {preview(self.workers)}")
        return position

    @cached_property
    def _shared(self) -> SharedErrors | None:
        """None where the labels cannot be judged as classes."""
        if not can_judge(self) or self.slope is not None:
            return None
        proba = (self._accuracies.sharp or self._accuracies).proba
        return find_shared_errors(self._labels.distinct, proba, self._audited)

    @cached_property
    def _curve(self) -> ErrorCurve | None:
        is_open = (self._labels.per_task > 0) & ~self._is_known
        if self.method == "rules" or not is_open.any() or self.shares_errors or not self._shared:
            return None
        if self.audit:
            now = 1 - self.audit.accuracy
        else:
            now = 1 - self._labels.mean(highest(self._proba), is_open)
        crowd = self._labels, self._accuracies.steadied, self.class_shares
        return ErrorCurve(*crowd, now, self._shared)
