"""Rules that fire or abstain, whose silence is evidence too, and telling them from people.

docs/methods/rules.md has the equations.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs, Shard
from .._em import options, predictors
from .._em.method import (
    Fit,
    count_correct,
    only_tasks,
    write_vote_shares,
)
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.shared_tasks import (
    SharedTasks,
    components,
    count_shared_tasks,
    group_numbers,
    mean_weights,
    name_groups,
)
from .._em.stats import SCALAR, Shapes, Stats, count_tasks, counts_shapes, sum_by_worker
from .._em.tables import Confusions, TableMethod, padded, padded_table, sum_rows_by_worker
from .._utils.types import Flags, Floats, Values
from ..errors import Note

EM_ROUNDS = 40
"""For independent rules. EM is slow to find a rare class."""
ANCHORED_ROUNDS = 3
"""For dependent rules, whose classes would drift away from the start with more."""
PRECISION_STRENGTH, USUAL_SKILL = 5.0, 0.6
"""Pseudo-firings of each rule, of which this share is right and the rest follow the prior."""
FIRING_BOUNDS = 1e-5, 0.95
"""On a rule's chance of firing, so that neither firing nor silence can rule a class out."""
VOTE_STRENGTH = 20.0
"""The plain vote weighs as much as a fit to this many tasks."""
_NO_PRIOR = Note(
    "guessed_prior",
    "These rules do not show how common each class is, so the class shares were guessed. The guess "
    "is usually too even. If a class is rare, give class_prior.",
)
INDEPENDENT, TOLERANCE = 1.0, 0.05
"""The most that a pair's chi-squared may be on average, beyond this share of its expected count."""
LEAST_EVIDENCE = 500
"""The joint firings that the test needs. With fewer, dependent rules pass it too."""
LEAST_SHARED = 5
"""The tasks that a pair must share, or be expected to, for that statistic to mean anything."""
NEAR_COPY = 0.8
"""A Jaccard similarity that independent rules hardly reach."""
_LEAST_FIRINGS = 10  # for the note alone
SURPRISE = 5.0
"""The nats by which a run of one answer must be unlikely, at the crowd's shares, to be a habit."""
MANY_LABELS = 0.25
"""The share of the labels from which rules matter, and other workers are enough to judge them."""
BROAD = 0.02
"""Rules that are all for one class must each fire on this share of the tasks, on average."""


class Rules(TableMethod):
    """Each rule fires for each label with a chance that depends on the true class."""

    name = "rules"
    counts_silence = True
    class_prior = options.class_prior()
    label_silent = options.switch(
        True, "when a class prior is given, also label the tasks on which no rule fired"
    )

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        return super().layout(pairs) | {
            "classes": counts_shapes(pairs, 0, pairs.n_classes),
            "effective_labels": ((pairs.n_workers,),),
            "independent_tasks": SCALAR,
        }

    def fit(self, shards: Shards) -> Fit:
        pairs, previous = shards.pairs, shards.previous
        overlap = RuleOverlap(count_shared_tasks(shards, 1), pairs.n_workers)
        given = shards.map(_copy_posteriors) if shards.given_start else None
        n_before = count_tasks(previous) if previous else 0
        if n_before > shards.n_tasks:  # a smaller batch does not reopen the question
            is_independent = previous["independent_tasks"] > n_before / 2
            stats = self._em(shards, overlap)[0] if is_independent else {}
        else:
            stats, is_independent = self._em(shards, overlap)
        if not is_independent:
            stats = self._anchored(shards, overlap, given)
        vote_share = _vote_share(n_before + shards.n_tasks)
        weights = mean_weights(pairs, stats)[pairs.worker]
        shards.sum(_core.kernels.write_vote_shares, weights, vote_share)
        stats["correct"] = count_correct(shards)
        n_independent = float(is_independent * shards.n_tasks)
        stats["independent_tasks"] = shards.with_previous("independent_tasks", n_independent)
        is_guess = self.class_prior is None and not is_independent
        notes = overlap.notes(shards.workers) + [_NO_PRIOR] * is_guess
        return Fit(stats, shards.given_start or "votes", notes=notes)

    def _em(self, shards: Shards, overlap: RuleOverlap) -> tuple[dict[str, Any], bool]:
        """Take the rules for independent. Also returns whether they then look it."""
        pairs, weights = shards.pairs, overlap.copy_weights
        if not shards.given_start:
            write_vote_shares(shards, weights)
        counts = shards.sum(_core.kernels.count_classes)
        silent = shards.n_blank * self._given_or_even(pairs)
        for n_rounds in range(EM_ROUNDS + 1):
            n_tasks = counts.by_state[: pairs.n_classes] + silent
            stats = _with_previous(shards, counts.by_pair, n_tasks, n_tasks, weights)
            if n_rounds == EM_ROUNDS:
                break
            confusions, log_chances = self._model(pairs, stats)
            counts = _e_step(shards, confusions, write=n_rounds == EM_ROUNDS - 1)
            # Tasks on which nothing fired need not be in the data, so their number is inferred.
            n_silent = n_tasks.sum() * np.exp(log_chances).sum()
            silent = max(n_silent, shards.n_blank) * confusions.prior
        firing = sum_rows_by_worker(pairs, self._firing_rates(pairs, stats))
        return stats, overlap.look_independent(firing, n_tasks)

    def _anchored(self, shards: Shards, overlap: RuleOverlap, kept: Any) -> dict[str, Any]:
        """Stay near the start that was `kept`, or a vote in which rare rules count for more."""
        pairs, given = shards.pairs, self._given_or_even(shards.pairs)
        # A given prior describes all the tasks. A guess knows only those on which a rule fired.
        n_silent = 0 if self.class_prior is None else shards.n_blank
        n_all = shards.n_tasks + n_silent
        n_all += shards.previous["confusion"].by_state.sum() if shards.previous else 0
        rarity = overlap.weights[pairs.worker] * np.log((n_all + 1) / pairs.count).clip(0)
        if kept is None:
            shards.sum(_core.kernels.vote_step, rarity, np.log(given), 1)
        else:
            shards.sum(_restore_posteriors, state=kept)
        start = latest = shards.sum(_core.kernels.count_classes)
        classes, silent = start.by_state[: pairs.n_classes], given
        for n_rounds in range(ANCHORED_ROUNDS + 1):
            by_pair = (start.by_pair + latest.by_pair) / 2
            n_tasks = classes + latest.by_state[: pairs.n_classes] + n_silent * (given + silent)
            stats = _with_previous(shards, by_pair, n_tasks / 2, classes, overlap.weights)
            if n_rounds < ANCHORED_ROUNDS:
                confusions = self.confusions(pairs, stats)
                latest = _e_step(shards, confusions, write=n_rounds == ANCHORED_ROUNDS - 1)
                silent = confusions.prior
        return stats

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        """Its prior is that of a silent task, and each entry is the odds of firing to silence."""
        return self._model(pairs, stats)[0]

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        vote = predictors.vote(np.append(mean_weights(pairs, stats), 1))
        return predictors.mixed(
            super().predictor(pairs, workers, stats),
            vote,
            _vote_share(count_tasks(stats)),
        )

    def silent_proba(self, pairs: Pairs, stats: Stats) -> Floats | None:
        if self.class_prior is None or not self.label_silent:
            return None
        return self.confusions(pairs, stats).prior

    def class_shares(self, stats: Stats) -> Floats:
        n_tasks = stats["classes"].by_state
        return np.array(self.class_prior or _core.kernels.smoothed_shares(n_tasks, len(n_tasks)))

    def confusion(self, pairs: Pairs, stats: Stats) -> Floats:
        """Given that the rule fires."""
        confusion = np.zeros((pairs.n_workers, pairs.n_classes, pairs.n_classes))
        confusion[pairs.worker_count == 0] = 1
        confusion[pairs.worker, :, pairs.label] = self._firing_rates(pairs, stats)
        return confusion / confusion.sum(axis=2, keepdims=True)

    def _given_or_even(self, pairs: Pairs) -> Floats:
        return np.array(self.class_prior or np.full(pairs.n_classes, 1 / pairs.n_classes))

    def _model(self, pairs: Pairs, stats: Stats) -> tuple[Confusions, Floats]:
        """The confusions, and the log chance of each class with all the rules silent."""
        fire, weights = self._firing_rates(pairs, stats), mean_weights(pairs, stats)[:, None]
        log_silent = np.log1p(-sum_rows_by_worker(pairs, fire))
        log_chances = np.log(self.class_shares(stats)) + (weights * log_silent).sum(axis=0)
        prior = np.exp(log_chances - log_chances.max()).clip(1e-300)
        odds = np.exp(weights[pairs.worker] * (np.log(fire) - log_silent[pairs.worker]))
        wrong = np.full(log_silent.shape, (1 - USUAL_SKILL) / pairs.n_classes)
        spread = np.ones((pairs.n_classes,) * 2)
        confusions = Confusions(prior / prior.sum(), odds, wrong + USUAL_SKILL, wrong, spread)
        return confusions, log_chances

    def _firing_rates(self, pairs: Pairs, stats: Stats) -> Floats:
        """[pair, true]: the chance that the rule fires for that label."""
        n_classes, counts = pairs.n_classes, stats["confusion"]
        guess = np.tile((1 - USUAL_SKILL) * self.class_shares(stats), (pairs.size, 1))
        guess[np.arange(pairs.size), pairs.label] += USUAL_SKILL
        firings = counts.by_pair[:, :n_classes] + PRECISION_STRENGTH * guess
        firings *= (pairs.count / (pairs.count + PRECISION_STRENGTH))[:, None]
        least, most = FIRING_BOUNDS
        fire = (firings / counts.by_state[:n_classes].clip(1e-100)).clip(least)
        return fire * (most / sum_rows_by_worker(pairs, fire).clip(most))[pairs.worker]


def _e_step(shards: Shards, confusions: Confusions, write: bool) -> Counts:
    odds = confusions.seen
    table = padded_table((odds / odds.max(axis=1, keepdims=True)).clip(1e-200))
    prior = padded(confusions.prior)
    return shards.sum(_core.kernels.table_step, table, prior, table.min(), 1, write)


def _with_previous(
    shards: Shards, by_pair: Floats, n_tasks: Floats, for_prior: Floats, weights: Floats
) -> dict[str, Any]:
    """The statistics from which the firing rates follow."""
    own = {
        "confusion": Counts(by_pair, padded(n_tasks)),
        "classes": only_tasks(shards.pairs, for_prior.copy()),
        "effective_labels": weights * shards.own_labels,
    }
    return {name: shards.with_previous(name, value) for name, value in own.items()}


def _copy_posteriors(shard: Shard) -> Floats:
    """[row, class]. For `shards.map`, to keep them while others are stored."""
    return shard.proba.copy()


def _restore_posteriors(shard: Shard, kept: Floats) -> None:
    shard.proba[:] = kept


def _vote_share(n_tasks: float) -> float:
    return VOTE_STRENGTH / (VOTE_STRENGTH + n_tasks)


class RuleOverlap:
    """What the tasks that rules share say: which are copies, and whether they are independent.

    `weights` discount each rule for all that resemble it, and `copy_weights` for near copies.
    Both are by worker. A rule that was not compared is like no other.
    """

    def __init__(self, tables: SharedTasks, n_workers: int) -> None:
        self._compared, links = tables
        own, self._shared, agreed = links.own, np.diag(links.own), np.diag(links.own)
        for ends in ((links.first, links.second), (links.second, links.first)):
            self._shared[ends], agreed[ends] = links.shared, links.shared - links.differing
        self._jaccard = agreed / (own[:, None] + own - self._shared).clip(1)
        np.fill_diagonal(self._jaccard, 1)
        # Exact copies are first taken for one rule, so that adding some changes no other's weight.
        shares = 1 / (self._jaccard == 1).sum(axis=1)
        self.copy_weights, self.weights = np.ones((2, n_workers))
        squares = self._jaccard**2 * shares
        self.weights[self._compared] = shares / squares.sum(axis=1)
        self.copy_weights[self._compared] = shares / squares.sum(
            axis=1, where=self._jaccard >= NEAR_COPY
        )

    def look_independent(self, firing: Floats, n_tasks: Floats) -> bool:
        """Whether rules fire together as often as firing[worker, true] and n_tasks[true] imply."""
        firing = firing[self._compared]
        expected = np.einsum("ik,jk->ij", firing * n_tasks, firing)
        is_first = ~np.tril(self._jaccard >= NEAR_COPY, -1).any(axis=1)  # of its copies
        tested = np.triu(np.maximum(expected, self._shared) >= LEAST_SHARED, 1)
        tested &= is_first[:, None] & is_first
        seen, expected = self._shared[tested], expected[tested]
        squares = (np.abs(seen - expected) - TOLERANCE * expected).clip(0) ** 2 / expected.clip(1)
        return bool(seen.sum() >= LEAST_EVIDENCE and squares.mean() < INDEPENDENT)

    def notes(self, workers: Values) -> list[Note]:
        alike = (self._jaccard >= NEAR_COPY) & (self._shared >= _LEAST_FIRINGS)
        root = components(len(alike), *np.nonzero(alike))
        group = np.zeros(len(workers), int)
        group[self._compared] = group_numbers(self._compared, root)
        if not group.any():
            return []
        text = "These rules are copies or near copies, so each group counts as one rule"
        return [Note("copies", f"{text}: {name_groups(workers, group)}.")]


def are_rules(shards: Shards) -> bool:
    """Whether workers who fire for one class or abstain are the most, or give many labels."""
    pairs = shards.pairs
    is_varied = np.diff(pairs.worker_start) > 1
    many = MANY_LABELS * pairs.n_labels

    def are_enough(is_rule: Flags) -> bool:
        is_most = np.count_nonzero(is_rule) > np.count_nonzero(is_varied)
        return bool(is_most or pairs.worker_count[is_rule].sum() >= many)

    is_rule = ~is_varied & (pairs.worker_count < shards.n_tasks)
    if shards.n_labels <= shards.n_tasks or not are_enough(is_rule):
        return False
    shares = np.bincount(pairs.label, pairs.count) / pairs.n_labels
    is_rule &= sum_by_worker(pairs, (1 - pairs.count) * np.log(shares[pairs.label])) > SURPRISE
    if not are_enough(is_rule) or pairs.worker_count[is_varied].sum() < many:
        return are_enough(is_rule)
    is_rule &= _is_borne_out(shards, is_varied.astype(float))
    return are_enough(is_rule) and not _are_reports(shards, is_rule)


def _is_borne_out(shards: Shards, voters: Floats) -> Flags:
    """Who agrees with a vote of these weights three standard errors more than by chance.

    A rule that only fires on one class does, and a worker who is not looking does not.
    """
    pairs = shards.pairs
    correct = shards.sum(_core.kernels.count_vote_shares, voters[pairs.worker])
    chance = (correct.by_state / shards.n_tasks)[pairs.label]
    excess = sum_by_worker(pairs, correct.by_pair[:, 0] - pairs.count * chance)
    return excess > 3 * np.sqrt(sum_by_worker(pairs, pairs.count * chance * (1 - chance)) + 1)


def _are_reports(shards: Shards, is_rule: Flags) -> bool:
    """Whether they are users who report a fault, whom `rules` would let outvote a moderator.

    Rules for one class are broader than users are, and serve a classifier that sees every task.
    """
    counts, labels = shards.pairs.worker_count, shards.pairs.label[is_rule[shards.pairs.worker]]
    are_broad = counts[is_rule].mean() >= BROAD * shards.n_tasks
    has_classifier = counts.max() >= shards.n_tasks + shards.n_blank
    return bool(np.ptp(labels) == 0 and not (are_broad and has_classifier))
