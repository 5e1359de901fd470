"""One E-step or M-step on a LabelMatrix, from the caller's own parameters or posteriors."""

from typing import Any

import numpy as np

from .. import _core
from .._core import baseline
from .._core.csr import tasks_of_rows
from .._core.shard import Counts, Pairs
from .._labels.matrix import LabelMatrix, coded
from .._labels.rows import Rows
from .._utils.memory import require_memory
from .._utils.types import Floats, Values
from .posteriors import blank_posteriors
from .shards import Kernel, LocalShards
from .stats import one_coin_table
from .tables import padded, padded_table

_SMALLEST = 1e-200
"""The least probability that `table_step` takes."""
_FEW_CLASSES = 8
"""With more, accuracies are cheaper without a table."""


def write_posteriors(
    votes: LabelMatrix, skill: Floats, priors: Floats | None, proba: Floats
) -> float:
    """`skill` is accuracies or confusion matrices. Returns the log-likelihood."""
    rows, n_classes = coded(votes).rows, votes.n_classes
    priors = np.full((1, n_classes), 1 / max(n_classes, 1)) if priors is None else priors
    if len(priors) == 1 and n_classes > 1 and (skill.ndim == 3 or n_classes <= _FEW_CLASSES):
        table, total = _pair_table(rows.pairs, skill), priors.sum()
        if _are_positive(table) and _are_positive(priors) and abs(total - 1) < 1e-9:
            return _by_table(rows, table, priors[0] / total, proba)
    # The loop on arrays takes zeros and a prior for each task, and says what is wrong with either.
    csr = votes.to_csr()
    if rows.task_counts is None:
        return baseline.write_posteriors(csr, skill, priors, proba)
    priors = np.broadcast_to(priors, proba.shape).copy()  # since proba may be the same array
    baseline.write_posteriors(csr, skill, priors, proba)
    return _counted_log_likelihood(csr, rows.task_counts, skill, priors)


def write_skill(votes: LabelMatrix, proba: Floats, option: float, skill: Floats) -> None:
    """`skill` gets accuracies, with `option` as the projection, or matrices with that smoothing."""
    rows, pairs, n_classes = coded(votes).rows, coded(votes).pairs, votes.n_classes
    require_memory(8 * (rows.size + 2 * pairs.size) * n_classes, "the expected labels")
    by_class = skill.ndim == 3 or n_classes <= _FEW_CLASSES
    if by_class and rows.counts is None and baseline.are_posteriors(proba):
        counts = _on_tasks(rows, _core.kernels.count_classes, proba).by_pair
    else:  # which passes over the tasks without labels, and says what is wrong with any other
        by_row = baseline.sum_by_row(proba, rows.of_task, rows.task_counts, rows.size)
        kernel = _core.kernels.count_classes if by_class else _core.kernels.count_correct
        counts = LocalShards(rows._replace(counts=None), None, by_row).sum(kernel).by_pair
    if skill.ndim == 3:
        skill[:] = 0
        skill[pairs.worker, pairs.label] = counts[:, :n_classes]
        baseline.confusion_from_counts(skill, option)
    else:
        correct = counts[np.arange(pairs.size), pairs.label] if by_class else counts
        skill[:] = _core.kernels.projected_accuracy(pairs, correct, option)


def _on_tasks(rows: Rows, kernel: Kernel, *args: Any) -> Counts:
    """The sum of a kernel whose last argument is the task of each row."""
    tasks = tasks_of_rows(rows.of_task, rows.size)
    return LocalShards(rows).sum(lambda s: kernel(s, *args, tasks[s.first : s.first + s.size]))


def _pair_table(pairs: Pairs, skill: Floats) -> Floats:
    """[pair, true]: the probability of the pair's label."""
    require_memory(32 * pairs.size * pairs.n_classes, "the table of the labels' probabilities")
    if skill.ndim == 3:
        return skill[pairs.worker, :, pairs.label]
    return one_coin_table(pairs, skill, pairs.n_classes)


def _are_positive(probabilities: Floats) -> bool:
    return bool(probabilities.size and _SMALLEST <= probabilities.min() <= probabilities.max() <= 1)


def _by_table(rows: Rows, table: Floats, prior: Floats, proba: Floats) -> float:
    parameters = padded_table(table), padded(prior), table.min(), 1, True, False
    if rows.counts is None:
        if rows.n_blank:
            proba[rows.of_task == rows.size] = prior
        return _on_tasks(rows, _core.kernels.table_step, *parameters, proba).log_likelihood
    require_memory(8 * rows.size * len(prior), "the probabilities")
    by_row = blank_posteriors(rows, len(prior))
    by_row[-1] = prior
    counts = LocalShards(rows, None, by_row).sum(_core.kernels.table_step, *parameters)
    by_row.take(rows.of_task, 0, proba, "clip")
    return counts.log_likelihood


def _counted_log_likelihood(
    csr: tuple[Values, ...], counts: Floats, skill: Floats, priors: Floats
) -> float:
    """That loop counts each task once, so it runs on the tasks of each binary digit of `counts`."""
    indptr, workers, labels = csr
    total, sizes, whole = 0.0, np.diff(indptr), counts.astype(np.int64)
    for digit in range(int(whole.max(initial=0)).bit_length()):
        tasks = (whole >> digit & 1).astype(bool)
        kept, prior = tasks.repeat(sizes), priors[tasks]
        part = np.append(0, sizes[tasks].cumsum()), workers[kept], labels[kept]
        total += 2**digit * baseline.write_posteriors(part, skill, prior, prior)
    return total
