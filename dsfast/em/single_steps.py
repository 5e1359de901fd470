"""One E-step or M-step on a LabelMatrix, from the caller's own parameters or posteriors."""

import numpy as np

from .. import _core
from .._core import capi
from .._core.shard import Pairs
from .._utils.memory import require_memory
from .._utils.types import Floats, Values
from ..labels.matrix import LabelMatrix
from ..labels.rows import Rows
from .local import blank_posteriors
from .shards import LocalShards
from .tables import padded, padded_table

_SMALLEST = 1e-200
"""The least probability that `table_step` takes."""
_FEW_CLASSES = 8
"""With more, accuracies are cheaper without a table."""


def write_posteriors(
    votes: LabelMatrix, skill: Floats, priors: Floats | None, proba: Floats
) -> float:
    """`skill` is accuracies or confusion matrices. Returns the log-likelihood."""
    rows, n_classes = votes._rows, votes.n_classes
    priors = np.full((1, n_classes), 1 / max(n_classes, 1)) if priors is None else priors
    if len(priors) == 1 and n_classes > 1 and (skill.ndim == 3 or n_classes <= _FEW_CLASSES):
        table, total = _pair_table(rows.pairs, skill), priors.sum()
        if _are_positive(table) and _are_positive(priors) and abs(total - 1) < 1e-9:
            return _by_table(rows, table, priors[0] / total, proba)
    # The loop on arrays takes zeros and a prior for each task, and says what is wrong with either.
    csr = votes.to_csr()
    if rows.task_counts is None:
        return capi.write_posteriors(csr, skill, priors, proba)
    priors = np.broadcast_to(priors, proba.shape).copy()  # since proba may be the same array
    capi.write_posteriors(csr, skill, priors, proba)
    return _counted_log_likelihood(csr, rows.task_counts, skill, priors)


def write_skill(votes: LabelMatrix, proba: Floats, option: float, skill: Floats) -> None:
    """`skill` gets accuracies, with `option` as the projection, or matrices with that smoothing."""
    rows, pairs, n_classes = votes._rows, votes._pairs, votes.n_classes
    require_memory(8 * (rows.size + 2 * pairs.size) * n_classes, "the expected labels")
    by_row = capi.sum_by_row(proba, rows.of_task, rows.task_counts, rows.size)
    shards = LocalShards(rows._replace(counts=None), None, by_row)
    if skill.ndim == 3:
        by_pair = shards.sum(_core.kernels.count_classes).by_pair
        skill[:] = 0
        skill[pairs.worker, pairs.label] = by_pair[:, :n_classes]
        capi.confusion_from_counts(skill, option)
    else:
        correct = shards.sum(_core.kernels.count_correct).by_pair
        skill[:] = _core.kernels.projected_accuracy(pairs, correct, option)


def _pair_table(pairs: Pairs, skill: Floats) -> Floats:
    """[pair, true]: the probability of the pair's label."""
    require_memory(32 * pairs.size * pairs.n_classes, "the table of the labels' probabilities")
    if skill.ndim == 3:
        return skill[pairs.worker, :, pairs.label]
    right = skill[pairs.worker, None]
    is_right = pairs.label[:, None] == np.arange(pairs.n_classes)
    return np.where(is_right, right, (1 - right) / (pairs.n_classes - 1))


def _are_positive(probabilities: Floats) -> bool:
    return bool(probabilities.size and _SMALLEST <= probabilities.min() <= probabilities.max() <= 1)


def _by_table(rows: Rows, table: Floats, prior: Floats, proba: Floats) -> float:
    n_classes = len(prior)
    require_memory(8 * rows.size * n_classes, "the probabilities")
    by_row = blank_posteriors(rows, n_classes)
    by_row[-1] = prior
    counts = LocalShards(rows, None, by_row).sum(
        _core.kernels.table_step, padded_table(table), padded(prior), table.min(), 1, True, False
    )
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
        total += 2**digit * capi.write_posteriors(part, skill, prior, prior)
    return total
