"""What a model is made from, and what follows from that: its scoring rule and its updates."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.score import Advisor, Rule, Scorer
from .._core.shard import Counts, Pairs
from .._em import predictors
from .._em.method import Method, run_method
from .._em.shards import LocalShards
from .._em.stats import CellCounts, Stats, sum_by_worker, typical_accuracy
from .._labels.cells import find_blanks
from .._labels.classes import Classes
from .._labels.coded import Coded, is_nameless
from .._labels.rows import gathered_pairs
from .._utils.checks import is_missing
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Values
from .._utils.values import index_of, lookalike, preview, to_array, to_list
from ..errors import InputError
from .classifier import ClassifierWeight
from .correction import Correction


class Parts(NamedTuple):
    method: Method
    workers: Values
    pairs: Pairs
    stats: Stats
    correction: Correction | None = None
    classifier: ClassifierWeight | None = None

    @property
    def classes(self) -> Classes:
        return self.method.classes

    def rule(self) -> Rule:
        method, workers, pairs, stats, correction, _ = self
        if len(classes := self.classes) < 2:
            root = predictors.vote(np.ones(len(workers) + 1))
        else:
            root = method.predictor(pairs, workers, stats)
        if correction is not None:
            root = correction.predictor(root)
        silent = self.silent_proba()
        return predictors.build_rule(root, pairs, classes.scale, classes.takes_numbers, silent)

    def silent_proba(self) -> Floats | None:
        """[class]: the probabilities of a task without labels, if silence is evidence."""
        method, _, pairs, stats, correction, _ = self
        silent = method.silent_proba(pairs, stats) if pairs.n_classes > 1 else None
        return (
            silent if correction is None or silent is None else correction.of_blank(pairs, silent)
        )

    def scorer(self, rule: Rule, known: dict[Any, int]) -> Scorer:
        """`known` is the index of the workers."""
        checks = partial(_admit_worker, known), partial(_read_label, self.classes)
        return Scorer(rule, known, self.classes.index, *checks)

    def advisor(self, scorer: Scorer) -> Advisor:
        method, _, pairs, stats, correction, _ = self
        if (n_classes := pairs.n_classes) < 2:
            raise InputError("advice needs a model with two classes or more")
        if method.counts_silence:
            raise InputError(
                "rules fire or abstain by themselves, so there is no advice on whom to ask"
            )
        if not method.gives_probabilities and correction is None:
            raise InputError(
                f"{method.name} gives no probabilities, so no task can be judged settled. "
                "Fit another method, or give this one an audit."
            )
        require_memory(32 * (pairs.n_workers + 1) * n_classes**2, "the confusion matrices")
        typical = typical_accuracy(pairs, stats)
        newcomer = np.where(np.eye(n_classes), typical, (1 - typical) / (n_classes - 1))
        confusion = np.vstack([method.confusion(pairs, stats), [newcomer]]).clip(1e-300)
        confusion[np.append(pairs.worker_count == 0, False)] = newcomer
        entropy = -np.einsum("wtg,wtg->wt", confusion, np.log(confusion))
        group = np.append(stats.get("group", np.zeros(pairs.n_workers)), 0)
        return Advisor(scorer, confusion, entropy, method.class_shares(stats), group)

    def updated(
        self, keep: float, votes: Coded, gold: Codes | None, proba: Floats, n_threads: Any
    ) -> Parts:
        """From the share `keep` of its statistics, and a batch with room for its posteriors."""
        method, stats = self.method.for_update(self.pairs, self.stats)
        shards = _batch_shards(self._replace(method=method, stats=stats), keep, votes, gold, proba)
        method.require_room(shards.pairs, votes.rows.size)
        with shards.threads(n_threads):
            fit = run_method(method, shards)
        if (correction := self.correction) is not None:
            correction = correction.moved(self.pairs, self.workers, shards.pairs, shards.workers)
        return Parts(method, shards.workers, shards.pairs, fit.stats, correction, self.classifier)


def _admit_worker(known: dict[Any, int], worker: Any) -> bool:
    """Whether this new worker has a name."""
    if is_missing(worker):
        raise InputError("a worker is missing")
    if (twin := lookalike(worker, known)) is not None:
        raise InputError(
            f"the worker {worker!r} is new, but the model knows {twin!r}. Give both the same type."
        )
    return not is_nameless(worker)


def _read_label(classes: Classes, label: Any) -> int | None:
    """The class of a label that is spelt another way, or None if it means no vote."""
    if is_missing(label):
        return None
    if (code := classes.encode([label])[0]) >= 0:
        return code
    if isinstance(label, str) and find_blanks([label], None, list(classes.index))[0]:
        return None
    raise InputError(
        f"the label {label!r} is not among the model's classes: {preview(classes.values, 20)}"
    )


def _batch_shards(
    model: Parts, keep: float, votes: Coded, gold: Codes | None, proba: Floats
) -> LocalShards:
    """The batch, with pairs and previous statistics that include the share `keep` of a model's."""
    (method, workers, old, stats, _, _), new = model, votes.pairs
    # Counts that have all but faded go altogether, before rounding can distort their ratios.
    is_present = keep * old.worker_count > 1e-6
    alive = is_present[old.worker] & (keep * old.count > 1e-100)
    index = index_of(workers)
    worker_at = np.array([index.setdefault(w, len(index)) for w in to_list(votes.workers)], int)
    n_new = len(index) - old.n_workers
    stays = np.append(is_present | (keep == 1), np.ones(n_new, bool))
    stays[worker_at] = True  # the others leave, or updates would grow slower for ever
    renumbered, n_workers = stays.cumsum() - 1, int(stays.sum())
    worker_at = renumbered[worker_at]
    class_at = np.array(model.classes.encode(to_list(votes.classes.values)), int)
    pairs, at = gathered_pairs(
        np.append(renumbered[old.worker[alive]], worker_at[new.worker]),
        np.append(old.label[alive], class_at[new.label]),
        np.append(keep * old.count[alive], new.count),
        n_workers,
        old.n_classes,
    )
    old_at, new_at = np.split(at, [np.count_nonzero(alive)])

    def carried(name: str, statistic: Any) -> Any:
        if isinstance(statistic, Counts):
            by_pair = np.zeros((pairs.size, statistic.by_pair.shape[1]))
            by_pair[old_at] = keep * statistic.by_pair[alive]
            return Counts(by_pair, keep * statistic.by_state)
        if isinstance(statistic, CellCounts):
            cells = statistic.where(alive[statistic.pair])
            pair = old_at[alive.cumsum()[cells.pair] - 1]
            return CellCounts(pair, cells.true, keep * cells.count)
        if np.ndim(statistic):
            faded = ((1 if name in method.identifiers else keep) * is_present * statistic.T).T
            return np.concatenate([faded, np.zeros((n_new, *faded.shape[1:]))])[stays]
        return keep * statistic

    return LocalShards(
        votes.rows.with_pairs(pairs, new_at),
        gold,
        proba,
        tasks=votes.tasks,
        workers=(to_array(list(index)) if n_new else workers)[stays],
        previous={name: carried(name, statistic) for name, statistic in stats.items()},
        own_labels=np.bincount(worker_at, new.worker_count, n_workers).astype(float),
        start_weights=np.append(_start_weights(old, stats, keep), np.ones(n_new))[stays],
    )


def _start_weights(pairs: Pairs, stats: Stats, keep: float) -> Floats:
    """A full vote for all but the workers whom the model has found no better than chance.

    The model's own posteriors would be a worse start: they never find a class that earlier
    batches lacked. Four right pseudo-labels give a worker with few the benefit of the doubt.
    """
    right = keep * sum_by_worker(pairs, stats["correct"].by_pair[:, 0])
    accuracy = (right + 4) / (keep * pairs.worker_count + 4)
    skill = (pairs.n_classes * accuracy - 1) / max(pairs.n_classes - 1, 1)
    return (skill / 0.3).clip(1e-3, 1)
