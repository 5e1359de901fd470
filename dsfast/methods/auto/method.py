"""The default's fit, and its predictor."""

from math import log
from typing import Any

import numpy as np

from ... import _core
from ..._core.shard import Counts, Pairs, Shard, padded_width
from ..._utils.types import Floats, Values
from ...em import options, predictors
from ...em.leave_one_out import (
    ONE_TIER,
    LeaveOneOutModel,
    LeaveOneOutRun,
    Patterns,
    count_agreeing,
    count_start_tasks,
    find_patterns,
    memory_needed,
)
from ...em.method import Fit, Method, count_correct, only_tasks
from ...em.predictors import Predictor
from ...em.shards import Shards
from ...em.shared_tasks import mean_weights
from ...em.stats import SCALAR, Shapes, Stats, counts_shapes, typical_accuracy
from ...em.tables import Confusions, TableMethod, table_predictor
from ..rules import Rules
from . import one_answer, second_opinion
from .copies import find_copies
from .mixture import mixture
from .one_coin import OneCoinModel

TIERS = np.array([-1.25, 0.0, 1.25])
"""Hard, usual and easy tasks. Workers who err on the same tasks then count for less."""
TIER_ROUNDS = 8
"""The tiers settle in this many. More lets a group of ambiguous tasks drift to the wrong class."""
TIER_TOLERANCE = 15
"""Times `tol`. A task goes on moving between tiers after its class has settled."""
DISPERSED = 2.0
"""The standard errors by which errors must bunch on tasks, for tiers to rival a one-coin fit."""
MOST_TIERED_CLASSES = 32
"""With more, a worker has too few labels in each class to split them three ways."""


class Auto(TableMethod):
    """`max_iter` bounds each model's rounds. `n_iter` and `converged` are the plain model's."""

    name = "auto"
    identifiers = ("group",)
    max_iter = options.max_iter(30)
    tol = options.tol(1e-3)
    class_prior = options.class_prior()

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        layout = super().layout(pairs) | {
            "start": counts_shapes(pairs, 0, pairs.n_classes),
            "coin": counts_shapes(pairs, 1, pairs.n_classes),
            "effective_labels": ((pairs.n_workers,),),
            "group": ((pairs.n_workers,),),
            "plain_log_likelihood": SCALAR,
            "coin_log_likelihood": SCALAR,
        }
        if pairs.n_classes <= MOST_TIERED_CLASSES:
            width = padded_width(len(TIERS) * pairs.n_classes)
            layout |= {"tiers": counts_shapes(pairs, width, width), "tiered_log_likelihood": SCALAR}
        return layout

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        return memory_needed(pairs, n_tasks, len(TIERS) if "tiers" in self.layout(pairs) else 1)

    def for_labels(self, shards: Shards) -> Method:
        if not one_answer.are_rules(shards):
            return self
        prior = {"class_prior": self.class_prior, "label_silent": False}
        return Rules(np.arange(shards.pairs.n_classes), prior)

    def fit(self, shards: Shards) -> Fit:
        pairs, copies = shards.pairs, find_copies(shards)
        stats: dict[str, Any] = {"group": copies.group}

        def keep(name: str, statistic: Any) -> None:
            stats[name] = shards.with_previous(name, statistic)

        keep("effective_labels", copies.weights * shards.own_labels)
        weights = copies.weights if copies.group.any() else None
        init = shards.given_start or one_answer.write_start(shards, copies.weights)
        patterns = shards.map(find_patterns, weights)
        patterns = _with_ties_broken(shards, patterns, self.class_prior)
        keep("start", only_tasks(pairs, shards.sum(count_start_tasks, state=patterns)))
        plain, coin = self._plain(stats, weights), OneCoinModel(weights, self.class_prior)

        run = self.advance(shards, plain.begin(shards, init, patterns, _unchanged))
        run.write(shards)
        stats["confusion"] = run.counts
        keep("plain_log_likelihood", run.counts.log_likelihood)
        stats["coin"] = coin.fit(shards, self.max_iter, run.counts.log_likelihood)
        keep("coin_log_likelihood", stats["coin"].log_likelihood)
        correct = None if shards.previous else _one_coin_answer(shards, stats, run, coin)
        run.responsibilities = tier_run = None

        if pairs.n_classes <= MOST_TIERED_CLASSES and correct is not None:
            stats["tiers"] = _all_usual(pairs, run.counts)
            stats["tiered_log_likelihood"] = stats["plain_log_likelihood"]
        elif pairs.n_classes <= MOST_TIERED_CLASSES:
            n_labels = (copies.weights * shards.own_labels).sum()
            agreement = (shards.sum(count_agreeing, state=patterns) + 1) / (n_labels + 2)
            tiered = _tiered(pairs, stats, plain)
            tier_run = tiered.begin(shards, init, patterns, _split_by_agreement, agreement)
            self._advance_tiers(shards, tier_run, run.counts.log_likelihood)
            stats["tiers"] = tier_run.counts
            keep("tiered_log_likelihood", tier_run.counts.log_likelihood)
        del patterns

        if correct is None:
            tier_share, blend, coin_share = mixture(pairs, stats, plain)
            if tier_run:
                tier_run.write(shards, tier_share)
            vote = plain.vote_weights(pairs, run.parameters)
            if one_answer.nobody_varies(pairs):
                vote, no_odds = np.ones(pairs.n_workers), np.zeros(pairs.size)
                shards.sum(_core.kernels.vote_step, no_odds, self._log_prior(pairs), 1)
            if coin_share < 1:
                by_pair = (vote * copies.weights)[pairs.worker]
                shards.sum(_core.kernels.blend_with_votes, by_pair, *blend)
            if coin_share > 0:
                coin.step(shards, stats["coin"], coin_share)
            correct = count_correct(shards)
        fit = run.finish(correct=correct, **stats)
        if shards.previous:
            return fit
        is_settled = weights is not None or self.class_prior is not None or not shards.is_final
        doubts = [] if is_settled else second_opinion.notes(shards)
        return fit._replace(notes=copies.notes(shards.workers) + doubts)

    def iterate(self, shards: Shards, run: LeaveOneOutRun) -> float:
        return run.step(shards)

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        plain = self._plain(stats, mean_weights(pairs, stats))
        return plain.confusions(pairs, stats["confusion"])

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        predictor = self._mixed_predictor(pairs, workers, stats)
        if not stats["group"].any():
            return predictor
        group = np.unique(np.append(np.abs(stats["group"]), 0), return_inverse=True)[1]
        return predictors.grouped(predictor, group)

    def class_shares(self, stats: Stats) -> Floats:
        return np.array(self.class_prior or super().class_shares(stats))

    def _advance_tiers(self, shards: Shards, run: LeaveOneOutRun, plain: float) -> None:
        """Until both the posteriors and the lead over the plain log-likelihood stand still."""
        before, tol = -np.inf, TIER_TOLERANCE * self.tol
        for _ in range(min(TIER_ROUNDS, self.max_iter)):
            change, lead = run.step(shards), run.counts.log_likelihood - plain
            if change < tol and abs(lead - before) < tol * lead:
                break
            before = lead

    def _plain(self, stats: Stats, weights: Floats | None) -> LeaveOneOutModel:
        start_tasks = stats["start"].by_state
        return LeaveOneOutModel("confusion", ONE_TIER, weights, self.class_prior, start_tasks)

    def _log_prior(self, pairs: Pairs) -> Floats:
        return np.log(self.class_prior or np.ones(pairs.n_classes))

    def _mixed_predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        plain = self._plain(stats, mean_weights(pairs, stats))
        tier_share, blend, coin_share = mixture(pairs, stats, plain)
        if one_answer.nobody_varies(pairs):
            ones = np.ones(pairs.n_workers + 1)
            prior = predictors.vote(0 * ones, log_prior=self._log_prior(pairs))
            return predictors.blended(prior, ones, *blend)
        sharp = OneCoinModel(plain.weights, self.class_prior).predictor(pairs, stats["coin"])
        if coin_share == 1:
            return sharp
        model = super().predictor(pairs, workers, stats)
        if "tiers" in stats:
            confusions = _tiered(pairs, stats, plain).confusions(pairs, stats["tiers"])
            by_tiers = table_predictor(pairs, confusions, typical_accuracy(pairs, stats))
            model = predictors.mixed(model, by_tiers, tier_share)
        blended = predictors.blended(model, plain.vote(pairs, stats["confusion"]), *blend)
        return predictors.mixed(blended, sharp, coin_share) if coin_share else blended


def _with_ties_broken(shards: Shards, patterns: Any, prior: tuple[float, ...] | None) -> Any:
    """Tied classes start in proportion to how common they are.

    Where a reviewer sees only positives, the labels cannot tell whether a dispute is the first
    worker's error or the reviewer's, and the fit stays where it starts.
    """
    if shards.given_start:
        return patterns
    n_tasks = shards.sum(count_start_tasks, state=patterns)
    n_tasks += shards.previous["start"].by_state if shards.previous else 0
    return shards.map(_break_ties, np.array(prior or n_tasks + 1, float), state=patterns)


def _break_ties(shard: Shard, patterns: Patterns, prior: Floats) -> Patterns:
    return patterns._replace(shares=_core.kernels.break_ties(patterns.shares, prior))


def _unchanged(shares: Floats, sizes: Floats) -> Floats:
    return shares


def _split_by_agreement(shares: Floats, sizes: Floats, agreement: float) -> Floats:
    return _core.kernels.split_among_tiers(shares, sizes, log(agreement / (1 - agreement)) + TIERS)


def _tiered(pairs: Pairs, stats: Stats, plain: LeaveOneOutModel) -> LeaveOneOutModel:
    """It looks for a skew only where the plain model found one."""
    start_tasks = None if plain.skews(pairs, stats["confusion"]) is None else plain.start_tasks
    return LeaveOneOutModel("tiers", TIERS, plain.weights, plain.class_prior, start_tasks)


def _one_coin_answer(
    shards: Shards, stats: Stats, plain: LeaveOneOutRun, coin: OneCoinModel
) -> Counts | None:
    """Store its posteriors and return its counts, if it leaves the tiers nothing to explain."""
    if mixture(shards.pairs, stats, plain.model).coin_share < 1:
        return None
    correct = coin.step(shards, stats["coin"], 1)
    if coin.dispersion(shards, stats["coin"]) < DISPERSED:
        return correct
    plain.write(shards)
    return None


def _all_usual(pairs: Pairs, plain: Counts) -> Counts:
    """The tiers' counts where no task is hard or easy, from which an update can go on."""
    n_classes, width = pairs.n_classes, padded_width(len(TIERS) * pairs.n_classes)
    counts = Counts(np.zeros((pairs.size, width)), np.zeros(width))
    counts.by_pair[:, n_classes : 2 * n_classes] = plain.by_pair[:, :n_classes]
    counts.by_state[n_classes : 2 * n_classes] = plain.by_state[:n_classes]
    return counts
