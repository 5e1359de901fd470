"""The default's fit, and its predictor."""

from typing import Any

import numpy as np

from ... import _core
from ..._core.score import (
    BlendedPredictor,
    GroupedPredictor,
    MixedPredictor,
    Predictor,
    VotePredictor,
)
from ..._core.shard import Pairs, Shard, padded_width
from ..._utils.types import Floats, Values
from ...em import options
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
        plain, tiered, coin = self._models(stats, weights)

        run = self.advance(shards, plain.begin(shards, init, patterns, _unchanged))
        run.write(shards)
        stats["confusion"], best = run.counts, run.counts.log_likelihood
        keep("plain_log_likelihood", best)
        if pairs.n_classes <= MOST_TIERED_CLASSES:
            n_labels = (copies.weights * shards.own_labels).sum()
            agreement = (shards.sum(count_agreeing, state=patterns) + 1) / (n_labels + 2)
            tier_run = tiered.begin(shards, init, patterns, _split_by_agreement, agreement)
            for _ in range(min(TIER_ROUNDS, self.max_iter)):
                tier_run.step(shards)
            stats["tiers"], best = tier_run.counts, max(best, tier_run.counts.log_likelihood)
            keep("tiered_log_likelihood", tier_run.counts.log_likelihood)
        del patterns
        stats["coin"] = coin.fit(shards, self.max_iter, best)
        keep("coin_log_likelihood", stats["coin"].log_likelihood)

        tier_share, blend, coin_share = mixture(pairs, stats, plain)
        if "tiers" in stats:
            tier_run.write(shards, tier_share)
        vote = plain.vote_weights(pairs, run.parameters)
        if one_answer.nobody_varies(pairs):
            vote = np.ones(pairs.n_workers)
            shards.sum(_core.kernels.vote_step, np.zeros(pairs.size), self._log_prior(pairs), 1)
        if coin_share < 1:
            by_pair = (vote * copies.weights)[pairs.worker]
            shards.sum(_core.kernels.blend_with_votes, by_pair, *blend)
        if coin_share > 0:
            coin.step(shards, stats["coin"], coin_share)
        fit = run.finish(correct=count_correct(shards), **stats)
        if shards.previous:
            return fit
        is_settled = weights is not None or self.class_prior is not None
        doubts = [] if is_settled else second_opinion.notes(shards)
        return fit._replace(notes=copies.notes(shards.workers) + doubts)

    def iterate(self, shards: Shards, run: LeaveOneOutRun) -> float:
        return run.step(shards)

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        plain = self._models(stats, mean_weights(pairs, stats))[0]
        return plain.confusions(pairs, stats["confusion"])

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        predictor = self._mixed_predictor(pairs, workers, stats)
        if not stats["group"].any():
            return predictor
        group = np.unique(np.append(np.abs(stats["group"]), 0), return_inverse=True)[1]
        return GroupedPredictor(pairs, predictor, group.astype(np.int32))

    def class_shares(self, stats: Stats) -> Floats:
        return np.array(self.class_prior or super().class_shares(stats))

    def _models(
        self, stats: Stats, weights: Floats | None
    ) -> tuple[LeaveOneOutModel, LeaveOneOutModel, OneCoinModel]:
        """The plain model, the tiered one and the one-coin one."""
        common = weights, self.class_prior, stats["start"].by_state
        return (
            LeaveOneOutModel("confusion", ONE_TIER, *common),
            LeaveOneOutModel("tiers", TIERS, *common),
            OneCoinModel(weights, self.class_prior),
        )

    def _log_prior(self, pairs: Pairs) -> Floats:
        return np.log(self.class_prior or np.ones(pairs.n_classes))

    def _mixed_predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        plain, tiered, coin = self._models(stats, mean_weights(pairs, stats))
        tier_share, blend, coin_share = mixture(pairs, stats, plain)
        if one_answer.nobody_varies(pairs):
            ones = np.ones(pairs.n_workers + 1)
            prior = VotePredictor(pairs, 0 * ones, log_prior=self._log_prior(pairs))
            return BlendedPredictor(prior, VotePredictor(pairs, ones), *blend)
        sharp = coin.predictor(pairs, stats["coin"])
        if coin_share == 1:
            return sharp
        model = super().predictor(pairs, workers, stats)
        if "tiers" in stats:
            confusions = tiered.confusions(pairs, stats["tiers"])
            by_tiers = table_predictor(pairs, confusions, typical_accuracy(pairs, stats))
            model = MixedPredictor(model, by_tiers, tier_share)
        blended = BlendedPredictor(model, plain.vote(pairs, stats["confusion"]), *blend)
        return MixedPredictor(blended, sharp, coin_share) if coin_share else blended


def _with_ties_broken(shards: Shards, patterns: Any, prior: tuple[float, ...] | None) -> Any:
    """Tied classes start in proportion to how common they are.

    Where a reviewer sees only positives, the labels cannot tell whether a dispute is the first
    worker's error or the reviewer's, and the fit stays where it starts.
    """
    if shards.given_start:
        return patterns
    n_tasks = shards.sum(count_start_tasks, state=patterns)
    n_tasks += shards.previous["start"].by_state if shards.previous else 0
    return shards.map(_break_ties, np.array(prior or n_tasks + 1), state=patterns)


def _break_ties(shard: Shard, patterns: Patterns, prior: Floats) -> Patterns:
    shares = patterns.shares
    is_top = shares >= shares.max(axis=1, keepdims=True) * (1 - 1e-9)
    leaning = is_top * prior
    leaning *= ((is_top * shares).sum(axis=1) / leaning.sum(axis=1))[:, None]
    return patterns._replace(shares=np.where(is_top, leaning, shares))


def _unchanged(shares: Floats, sizes: Floats) -> Floats:
    return shares


def _split_by_agreement(shares: Floats, sizes: Floats, agreement: float) -> Floats:
    """Divide each class's share among the tiers, by how many of the labels agree with it."""
    log_odds = np.log(agreement / (1 - agreement)) + TIERS[:, None, None]
    scores = sizes[:, None] * (
        shares * (log_odds + np.log(shares.shape[1] - 1)) - np.log1p(np.exp(log_odds))
    )
    tiers = np.exp(scores - scores.max(axis=0))
    return np.concatenate(tiers * (shares / tiers.sum(axis=0)), axis=1)
