"""Each worker's accuracy, how well it is known, and whether it is cause for a flag."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.score import decide
from .._labels.rows import pair_keys
from .._utils.intervals import critical_value, score_interval
from .._utils.types import Flags, Floats, Values
from .._utils.values import counted, expanded, preview
from ..errors import Note
from .labels import Checked, FlatLabels, ratio

FALSE_ALARM = 0.01
"""The chance, under the model, that a search over all workers or pairs flags one wrongly."""

_PSEUDO_LABELS = 4
_MOST_JOINT = 24
_BUSY = 100
"""With fewer labels, chance outweighs a cautious fit's bias, and a sharp fit adds only noise."""
_SPAMMER_SKILL = 0.15
_USEFUL_SKILL = 1 / 3
_FAR_APART = 0.1


class Accuracies:
    """[worker] arrays of what the posteriors say about the workers.

    Attributes
    ----------
    estimate : the expected share of right labels; NaN without labels
    steadied : that share pulled towards the crowd's, so that three lucky labels make no oracle
    evidence : how many labels of known truth would give the same observed information
    """

    def __init__(
        self, labels: FlatLabels, proba: Floats, sharp: Floats | None = None, n_options: int = 1
    ) -> None:
        """`sharp` holds the maximum-likelihood posteriors, if `proba` is more cautious."""
        self.proba = proba
        self._audit_error: Floats | None = None
        self.sharp = None if sharp is None else Accuracies(labels, sharp, None, n_options)
        self._is_busy = labels.per_worker >= _BUSY
        right = proba.take(labels.cell)
        correct, counts = labels.sum_by_worker(right), labels.per_worker
        self.estimate: Floats = np.minimum(ratio(correct, counts), 1)
        typical = (correct.sum() + 1) / (labels.total + 2)
        self.steadied: Floats = (correct + _PSEUDO_LABELS * typical) / (counts + _PSEUDO_LABELS)
        self.evidence: Floats
        if self.sharp is not None:  # doubt that a fit adds on purpose is no lack of information
            self.evidence = self.sharp.evidence
        else:
            p = (correct + 1) / (counts + 2)  # so that a worker who is always right has a variance
            if not (checked := _is_checked(labels, proba)).all():
                checked = expanded(checked, labels.task)
                labels, right = labels.where(checked), right[checked]
            self.evidence = _evidence(labels, right, p)
            if n_options > 1:
                self.evidence /= _design_effect(labels, right - p[labels.worker], n_options)

    def allow_for_audit(self, labels: FlatLabels, size: int) -> None:
        """The posteriors were learnt from so many checks, whose luck moves them all together."""
        right = self.proba.take(labels.cell)
        doubt = ratio(labels.sum_by_worker(right * (1 - right)), labels.per_worker)
        self._audit_error = np.sqrt(np.nan_to_num(doubt).clip(0) / size)

    def interval(self, z: float) -> tuple[Floats, Floats]:
        low, high = score_interval(self.estimate, self.evidence, z)
        if self._audit_error is not None:
            p = np.nan_to_num(self.estimate, nan=0.5)
            below, above = np.hypot([p - low, high - p], z * self._audit_error)
            low, high = (p - below).clip(0), (p + above).clip(max=1)
        elif self.sharp is not None:
            sharp_low, sharp_high = self.sharp.interval(z)
            np.minimum(low, sharp_low, out=low, where=self._is_busy)
            np.maximum(high, sharp_high, out=high, where=self._is_busy)
        return low, high


def _evidence(labels: FlatLabels, right: Floats, p: Floats) -> Floats:
    """The observed information times p (1 - p): the labels, less what doubt about the truth costs.

    With a the probability that a label is right, sum (a - p)^2 / (p (1 - p)) is the same as
    sum (1 - a (1 - a) / (p (1 - p))), but only the second holds up as p nears 1.
    """
    variance = p * (1 - p)
    evidence = labels.per_worker - labels.sum_by_worker(right * (1 - right)) / variance
    # That takes the others' accuracies as known, which in a small crowd they are not. So the
    # busiest workers get the whole information matrix, and the diagonal of its inverse.
    least = np.sort(labels.per_worker)[-_MOST_JOINT - 1] if labels.n_workers > _MOST_JOINT else 0
    if len(joint := np.flatnonzero(labels.per_worker > least)):
        theirs = expanded(labels.per_worker > least, labels.worker)
        covariance = _covariance_of_correct(labels.where(theirs), right[theirs], joint)
        scale = np.sqrt(np.outer(variance[joint], variance[joint]))
        values, vectors = np.linalg.eigh(np.diag(labels.per_worker[joint]) - covariance / scale)
        evidence[joint] = np.minimum(evidence[joint], 1 / (vectors**2 @ (1 / values.clip(1))))
    return evidence.clip(0)


def _design_effect(labels: FlatLabels, residuals: Floats, n_options: int) -> Floats:
    """[worker]: the factor by which erring on several options of a task raises their variance."""
    keys = labels.task // n_options * np.int64(labels.n_workers) + labels.worker
    answer = np.unique(keys, return_inverse=True)[1]
    together = labels.sum_by_worker(residuals * np.bincount(answer, residuals)[answer])
    return np.fmax(ratio(together, labels.sum_by_worker(residuals**2)), 1)


def _covariance_of_correct(labels: FlatLabels, right: Floats, workers: Any) -> Floats:
    """[worker, worker]: the posterior covariance of these workers' counts of right labels."""
    columns = np.searchsorted(workers, labels.worker)
    scale = 1 if labels.weights is None else np.sqrt(labels.weights)

    def products(values: Floats, rows: Any) -> Any:
        matrix = sparse.csr_array((scale * values, (rows, columns)), (rows.max() + 1, len(workers)))
        return (matrix.T @ matrix).toarray()

    task = np.cumsum(np.diff(labels.task, prepend=labels.task[0]) > 0)
    return products(np.sqrt(right), task * labels.n_classes + labels.given) - products(right, task)


def _is_checked(labels: FlatLabels, proba: Floats) -> Flags:
    """[task]: whether it has gold or two workers. If not, its labels only confirm themselves."""
    checked = labels.distinct.per_task != 1
    checked[~checked] = decide(proba[~checked])[1] == 1
    return checked


def skill(accuracy: Any, n_classes: int) -> Any:
    """0 for a worker who guesses evenly, and 1 for one who is always right."""
    return ratio(n_classes * accuracy - 1, n_classes - 1)


def overlap_and_conflict(labels: FlatLabels) -> tuple[Floats, Floats]:
    """[worker]: the shares of all tasks that they share, and are contradicted on."""
    n_labels, n_tasks = labels.per_task[labels.task], max(labels.count(), 1)
    is_contested = labels.tally().take(labels.cell) < n_labels
    shared, contested = (labels.sum_by_worker(x) / n_tasks for x in (n_labels > 1, is_contested))
    return shared, contested


def on_truth(checked: Checked) -> tuple[Floats, Floats]:
    """[worker]: the share of their checked labels that are right, and how many those are worth."""
    labels, truth, weights = checked
    total, squares = (labels.sum_by_worker(x, labels.task) for x in (weights, weights**2))
    right = labels.sum_by_worker(weights[labels.task] * (labels.given == truth[labels.task]))
    return ratio(right, total), np.nan_to_num(ratio(total**2, squares))


def clearest_mistakes(own: FlatLabels, truth: Values) -> Values:
    """[4, mistake]: the true class, the label given, how often, and on how many such tasks.

    They go by the lower end of each rate's interval, so a rare class counts and chance does not.
    """
    own = own.where(truth[own.task] >= 0)
    true, counts = truth[own.task], own.counts[own.task]
    is_wrong, met = true != own.given, np.bincount(true, counts)
    keys, cell = np.unique(pair_keys(true, own.given, own.n_classes)[is_wrong], return_inverse=True)
    (true, given), n_wrong = np.divmod(keys, own.n_classes), np.bincount(cell, counts[is_wrong])
    low, _ = score_interval(ratio(n_wrong, met[true]), met[true], critical_value(0.95))
    return np.array([true, given, n_wrong, met[true]], np.int64)[:, np.argsort(-low, kind="stable")]


def contradictions(workers: Values, accuracy: Floats, known: Checked, is_audit: bool) -> list[Note]:
    """A warning, if some worker's record on the known tasks is clearly far from their accuracy."""
    (checked, worth), n_checked = on_truth(known), known.labels.per_worker
    z = critical_value(1 - FALSE_ALARM, int(np.count_nonzero(n_checked)))
    low, high = score_interval(checked, worth, z)
    excess = np.maximum(low - accuracy, accuracy - high)
    if not len(found := np.flatnonzero((excess > 0) & (np.abs(accuracy - checked) > _FAR_APART))):
        return []
    worst, source = found[[excess[found].argmax()]], "the audit" if is_audit else "the gold"
    advice = (
        "Believe the audit."
        if is_audit
        else "Either the gold tasks are unusual, or the workers share errors that the votes cannot "
        "show. If the gold is a random sample, give it as an audit."
    )
    text = (
        f"The fit contradicts {source} for {counted(len(found), 'worker')}: it rates "
        f"{preview(workers[worst])} at {accuracy[worst][0]:.0%}, who is right on "
        f"{checked[worst][0]:.0%} of {counted(n_checked[worst][0], 'label')} there. {advice}"
    )
    return [Note("contradicts_known_labels", text)]


class Record(NamedTuple):
    """[worker]: the shares that decide a flag. Questions are pooled by averaging them."""

    share: Floats
    """Of right labels."""
    high: Floats
    """The upper end of its interval, which holds for all the workers at once."""
    chance: Floats
    """What the worker's own answers would score on shuffled tasks."""
    room: Floats
    """What knowing can add to that."""

    def flags(self) -> Values:
        (p, high, chance, room), flags = self, np.full(len(self.share), "", "U9")
        is_useless = (p < chance + _SPAMMER_SKILL * room) & (high < chance + _USEFUL_SKILL * room)
        flags[is_useless] = "spammer"
        flags[(high < chance) & (p < (1 - _SPAMMER_SKILL) * chance)] = "adversary"
        return flags


def accuracy_record(labels: FlatLabels, accuracies: Accuracies, class_shares: Floats) -> Record:
    _, high = accuracies.interval(critical_value(0.95, int(np.count_nonzero(labels.per_worker))))
    chance = ratio(labels.sum_by_worker(class_shares, labels.given), labels.per_worker)
    room = np.full(labels.n_workers, 1 - class_shares @ class_shares)
    return Record(accuracies.estimate, high, chance, room)


def rating_record(labels: FlatLabels, scale: Floats, slope: Floats) -> Record:
    """From the correlation r of a worker's ratings with the others', as the share (1 + r) / 2."""
    x, weight = scale[labels.given], np.nan_to_num(slope)[labels.worker]
    x = x - ratio(labels.sum_by_worker(x), labels.per_worker)[labels.worker]
    total, weights = (labels.sum_by_task(z)[labels.task] - z for z in (weight * x, weight**2))
    is_shared = labels.per_task[labels.task] > 1
    shared, x, others = labels.where(is_shared), x[is_shared], (total / (weights + 1))[is_shared]
    n, z = shared.per_worker, critical_value(0.95, int(np.count_nonzero(labels.per_worker)))
    x, others = (y - ratio(shared.sum_by_worker(y), n)[shared.worker] for y in (x, others))
    xy, xx, yy = map(shared.sum_by_worker, (x * others, x * x, others * others))
    r = np.where(n > 3, np.nan_to_num(ratio(xy, np.sqrt(xx * yy))), np.nan).clip(-0.999, 0.999)
    high = np.tanh(np.arctanh(r) + z / np.sqrt((n - 3).clip(1)))
    usual = ratio(np.nansum(n * r.clip(0) ** 2), np.nansum(n * r.clip(0)))
    return Record((1 + r) / 2, (1 + high) / 2, np.full(len(r), 0.5), np.full(len(r), usual / 2))


def flag_workers(labels: FlatLabels, record: Record) -> Values:
    """[worker]: "constant", "adversary", "spammer" or ""."""
    if labels.n_classes < 2 or not len(labels):
        return np.full(labels.n_workers, "", "U9")
    flags, n_active = record.flags(), np.count_nonzero(labels.per_worker)
    flags[_constant(labels, np.log(FALSE_ALARM / n_active))] = "constant"
    return flags


def _constant(labels: FlatLabels, log_level: float) -> Flags:
    """Workers who gave one answer only, on tasks that cannot all be of that class."""
    answer = np.zeros(labels.n_workers, np.int32)
    answer[labels.worker] = labels.given
    suspects = labels.sum_by_worker(labels.given != expanded(answer, labels.worker)) == 0
    if not suspects.any():
        return suspects
    theirs = labels.of_workers(suspects)
    shares = labels.tally()[theirs.task, theirs.given] / labels.per_task[theirs.task]
    suspects &= theirs.sum_by_worker(np.log(shares)) < log_level
    if not suspects.any():
        return suspects
    # Such workers may have decided the fit, so the others alone judge their tasks.
    others = labels.of_workers(~suspects)
    theirs = labels.where(suspects[labels.worker] & (others.per_task > 0)[labels.task])
    # No one task is enough to flag a worker: even a good one errs now and then.
    chances = others.refit()[theirs.task, theirs.given].clip(0.3)
    return theirs.sum_by_worker(np.log(chances)) < log_level
