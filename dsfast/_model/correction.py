"""What an audit adds to a model, and learning it. kernels/correction.pxi has the formula."""

from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.score import CORRECTION_FLOOR
from .._core.shard import Pairs, Shard, padded_width
from .._em import predictors
from .._em.predictors import Predictor
from .._labels.rows import pair_keys
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Offsets, Values
from .._utils.values import index_of, members, sort_order, to_list

MOST_MIXED_CLASSES = 32
"""With more, an audit says next to nothing about each two classes."""
SPREADS = (0.25, 0.5, 1.0, 2.0)
"""Of the coefficients' prior: from barely moving the fit to mostly replacing it."""
POWER_SPREAD = 0.4
"""Halving the fit's confidence is then cheap, and reversing it takes strong evidence."""
N_FOLDS = 5


class Sample(NamedTuple):
    """The audited tasks that have no gold, in the order of their identifiers."""

    tasks: list[Any]
    truth: Codes
    proba: Floats
    """[task, class], by the fit."""
    indptr: Offsets
    codes: Codes
    unit: Codes
    """[task], rising from 0: what was drawn. The options of a multi-select task share one."""
    group: Codes
    """[task]. It is 0 if there are no groups."""
    rating: Floats
    """[task]: the number that was checked, which may lie between the classes. Or 0."""


class Correction(NamedTuple):
    power: Floats
    """[]: of the method's own probabilities."""
    mixing: Floats
    """[class, class]: what one class's probability adds to another's score."""
    trust: Floats
    """[worker]: what their label adds to its own class."""
    bias: Floats
    """[pair, class]: what one worker's label adds to each class."""

    @staticmethod
    def layout(pairs: Pairs) -> list[tuple[int, ...]]:
        n_classes = pairs.n_classes
        n_mixed = n_classes * (n_classes <= MOST_MIXED_CLASSES)
        return [(), (n_mixed, n_classes), (pairs.n_workers,), (pairs.size, n_classes)]

    def arguments(self, pairs: Pairs) -> tuple[float, Floats, Floats]:
        """Those of the kernel `correct_posteriors`."""
        padding = (0, 0), (0, padded_width(pairs.n_classes) - pairs.n_classes)
        table = np.pad(self.bias, padding)
        table[np.arange(pairs.size), pairs.label] += self.trust[pairs.worker]
        return float(self.power), np.pad(self.mixing, padding), table

    def of_rows(self, pairs: Pairs, indptr: Offsets, codes: Codes, proba: Floats) -> Floats:
        shard = Shard(pairs, indptr, codes, None, None, proba.copy())
        _core.kernels.correct_posteriors(shard, *self.arguments(pairs))
        return shard.proba

    def of_blank(self, pairs: Pairs, proba: Floats) -> Floats:
        """[class], for a task without labels."""
        return self.of_rows(pairs, *_no_labels(1), proba[None])[0]

    def predictor(self, inner: Predictor) -> Predictor:
        trust = np.append(self.trust, 0)
        return predictors.corrected(inner, float(self.power), self.mixing, trust, self.bias)

    def moved(self, old: Pairs, old_workers: Values, new: Pairs, workers: Values) -> "Correction":
        """For a model that has gained or lost workers and pairs. The new ones add nothing."""
        require_memory(24 * new.size * new.n_classes, "the audit's correction")
        index = index_of(old_workers)
        worker_at = np.array([index.get(worker, -1) for worker in to_list(workers)], int)
        _, source, target = np.intersect1d(
            pair_keys(old.worker, old.label, old.n_classes),
            pair_keys(worker_at[new.worker], new.label, old.n_classes),
            return_indices=True,
        )
        bias = np.zeros((new.size, new.n_classes))
        bias[target] = self.bias[source]
        return self._replace(trust=np.append(self.trust, 0)[worker_at], bias=bias)


class GroupCorrection(NamedTuple):
    """A second `Correction` for each group, of the probabilities alone."""

    names: Values
    power: Floats
    """[group]"""
    mixing: Floats
    """[group, class, class]"""

    @staticmethod
    def layout(pairs: Pairs, n_groups: int) -> list[tuple[int, ...]]:
        return [(n_groups, *shape) for shape in Correction.layout(pairs)[:2]]

    def apply(self, proba: Floats, group: Values) -> None:
        """In place, by row. The group -1 stays as it is."""
        pairs = _no_pairs(n_classes := proba.shape[1])
        for code, at in enumerate(members(group, len(self.names))):
            if len(own := proba[at]):
                terms = self.power[code], self.mixing[code], np.zeros(0), np.zeros((0, n_classes))
                proba[at] = Correction(*terms).of_rows(pairs, *_no_labels(len(own)), own)


def _no_pairs(n_classes: int) -> Pairs:
    return Pairs(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0), 0, n_classes)


def _no_labels(n_tasks: int) -> tuple[Offsets, Codes]:
    return np.zeros(n_tasks + 1, np.int64), np.zeros(0, np.int32)


def folds(pairs: Pairs, workers: Values, sample: Sample, means: Floats) -> Values:
    """[task]: its fold. The units are shuffled from an order that their names do not decide.

    `means` are each group's mean probabilities. The workers' names break only the last ties.
    """
    met, worker = np.unique(pairs.worker[sample.codes], return_inverse=True)
    rank = sort_order(workers[met]).argsort()[worker]
    said = pair_keys(rank, pairs.label[sample.codes], pairs.n_classes).tolist()
    own = sample.proba[np.arange(len(sample.truth)), sample.truth]
    usual = means[sample.group, sample.truth]
    columns = (x.tolist() for x in (sample.unit, sample.truth, own.round(4), usual.round(4)))
    keys: list[list[Any]] = [[] for _ in range(sample.unit[-1] + 1)]
    for (start, stop), unit, *key in zip(pairwise(sample.indptr.tolist()), *columns, strict=True):
        keys[unit].append((*key, sorted(said[start:stop])))
    places = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
    return (np.random.default_rng(0).permutation(len(keys)) % N_FOLDS)[places[sample.unit]]


def learn(pairs: Pairs, sample: Sample, fold: Values) -> tuple[Correction, Floats]:
    """Also returns each audited task's probabilities [task, class] with its fold held out.

    Both are means over the spreads, which weigh by how well they predict the held-out tasks.
    """
    n_classes, width = pairs.n_classes, padded_width(pairs.n_classes)
    _, (n_mixed, _), *_ = layout = Correction.layout(pairs)
    require_memory(8 * width * (3 * pairs.size + 20 * len(sample.codes)), "the audit's correction")
    # Only the workers and the pairs on the audit get coefficients.
    met, codes = np.unique(sample.codes, return_inverse=True)
    workers, worker_of = np.unique(pairs.worker[met], return_inverse=True)
    own = Pairs(worker_of.astype("i4"), pairs.label[met], pairs.count[met], len(workers), n_classes)
    labels = sample.indptr, codes.astype("i4")
    fits, held_out = _fits(own, labels, sample.proba, sample.truth, fold)
    mean, held_out = _averaged(fits, held_out, sample.truth)
    rows, trust = np.split(mean, [(n_mixed + len(met)) * width])
    mixing, bias = np.split(rows.reshape(-1, width)[:, :n_classes].copy(), [n_mixed])
    correction = Correction(np.array(1 + mean[-1]), mixing, *map(np.zeros, layout[2:]))
    correction.trust[workers], correction.bias[met] = trust[: len(workers)], bias
    return correction, held_out


def learn_groups(
    names: Values, group: Values, proba: Floats, sample: Sample, fold: Values
) -> tuple[GroupCorrection, Floats]:
    """As `learn`, from its held-out probabilities. The group -1 is left as it is.

    All the groups share the spreads' weights, and one more spread is 0. So groups that the workers
    treat alike keep the correction that they learnt together.
    """
    pairs = _no_pairs(n_classes := proba.shape[1])
    (n_mixed, _), width = Correction.layout(pairs)[1], padded_width(n_classes)
    shape = 1 + len(SPREADS), len(names), n_mixed * width + 2
    require_memory(8 * prod(shape), "the groups' corrections")
    fits, scores = np.zeros(shape), np.log(proba + CORRECTION_FLOOR / n_classes)
    held_out = np.repeat(scores[None], len(fits), axis=0)
    for code, at in enumerate(members(group, len(names))):
        if len(truth := sample.truth[at]):
            found = _fits(pairs, _no_labels(len(truth)), proba[at], truth, fold[at])
            fits[1:, code], held_out[1:, at] = found
    mean, held_out = _averaged(fits, held_out, sample.truth)
    mixing = mean[:, :-2].reshape(len(names), n_mixed, width)[:, :, :n_classes].copy()
    held_out[group < 0] = proba[group < 0]
    return GroupCorrection(names, 1 + mean[:, -1], mixing), held_out


def _fits(
    pairs: Pairs, labels: tuple[Offsets, Codes], proba: Floats, truth: Codes, fold: Values
) -> tuple[Floats, Floats]:
    """By spread: the coefficients, and the scores [task, class] with each task's fold held out.

    The coefficients are the mean of the folds'. A fit to all the tasks would go further than any of
    them, so that the held-out errors would not be those of the answers.
    """
    n_mixed, fits, start = Correction.layout(pairs)[1][0], [], None
    shards = [Shard(pairs, *labels, (fold != out) * 1.0, None, proba) for out in range(N_FOLDS)]
    held_out = np.empty((len(SPREADS), *proba.shape))
    for scores, spread in zip(held_out, SPREADS, strict=True):
        options = truth, n_mixed, spread, POWER_SPREAD
        for out, shard in enumerate(shards):
            start, found = _core.kernels.fit_correction(shard, *options, start)
            scores[fold == out] = found[fold == out, : pairs.n_classes]
            fits.append(start)
    return np.reshape(fits, (len(SPREADS), N_FOLDS, -1)).mean(axis=1), held_out


def _averaged(fits: Floats, held_out: Floats, truth: Codes) -> tuple[Floats, Floats]:
    log_proba = _log_softmax(held_out)[:, np.arange(len(truth)), truth]
    weights = np.exp(_log_softmax(log_proba.sum(axis=1)))
    mean, scores = (np.einsum("s,s...->...", weights, x) for x in (fits, held_out))
    return mean, np.exp(_log_softmax(scores))


def _log_softmax(scores: Floats) -> Floats:
    scores = scores - scores.max(axis=-1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=-1, keepdims=True))
