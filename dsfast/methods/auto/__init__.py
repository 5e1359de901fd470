"""The default: three models, trusted by how well they predict labels. See docs/default.md."""

from typing import Any

import numpy as np

from ... import _core
from ..._core.score import BlendedPredictor, MixedPredictor, Predictor, VotePredictor, decide
from ..._core.shard import Counts, Pairs, Shard, padded_width
from ..._utils.types import Floats, Values
from ...em import options
from ...em.leave_one_out import (
    LeaveOneOutModel,
    LeaveOneOutRun,
    blend,
    count_agreeing,
    find_patterns,
    memory_needed,
)
from ...em.method import Fit, count_correct, write_vote_shares
from ...em.shards import Shards
from ...em.stats import SCALAR, Shapes, Stats, counts_shapes, typical_accuracy
from ...em.tables import Confusions, TableMethod, table_predictor
from . import screened_start, shrunk_coin

PLAIN = LeaveOneOutModel("confusion", [0.0], local_prior=True)
TIERED = LeaveOneOutModel("tiers", [-1.25, 0.0, 1.25], local_prior=True)
"""Hard, usual and easy tasks. Workers who err on the same tasks then count for less."""
TIER_ROUNDS = 10
"""The tiers settle in this many. More lets a group of ambiguous tasks drift to the wrong class."""
TIER_SHARE = 0.8
"""The rest is the plain model's, so that where the two are sure and differ, the votes decide."""
MOST_TIERED_CLASSES = 32
"""With more, a worker has too few labels in each class to split them three ways."""

MISFIT = 0.03
"""How far the one-coin model's log-likelihood may trail before it counts for nothing.
It is per label beyond each task's first, since only those can put a model to the test."""
DISSENT = 0.02
"""That allowance shrinks once it would mend more than this share of the other models' answers.
Biased workers can lead it to a very different answer that fits nearly as well."""
BURDEN_OF_PROOF = 10.0
"""It starts this far behind, so that a small sample gets the cautious answer."""

_GAINS_AHEAD = 2
"""It is dropped once this many times its latest gain would not bring it within reach."""


class Auto(TableMethod):
    """`max_iter` bounds each model's rounds. `n_iter` and `converged` are the plain model's."""

    name = "auto"
    max_iter = options.max_iter(30)
    tol = options.tol(1e-3)

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        layout = {**super().layout(pairs), "coin": counts_shapes(pairs, 1, pairs.n_classes)}
        layout |= dict.fromkeys(("loss", "coin_loss", "regret"), SCALAR)
        if pairs.n_classes <= MOST_TIERED_CLASSES:
            width = padded_width(TIERED.n_tiers * pairs.n_classes)
            layout["tiers"] = counts_shapes(pairs, width, width)
        return layout

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        return memory_needed(pairs, n_tasks, 1 + 2 * ("tiers" in self.layout(pairs)))

    def fit(self, shards: Shards) -> Fit:
        init = shards.given_start or screened_start.write(shards)
        patterns = shards.map(find_patterns)
        agreement = (shards.sum(count_agreeing, state=patterns) + 1) / (shards.n_labels + 2)
        run = self.advance(shards, PLAIN.begin(shards, init, patterns, _unchanged))
        PLAIN.write(shards, run)
        stats = {"confusion": run.counts}
        loss = -run.counts.log_likelihood
        if shards.pairs.n_classes <= MOST_TIERED_CLASSES:
            tiered = TIERED.begin(shards, init, patterns, _split_by_agreement, agreement)
            for _ in range(min(TIER_ROUNDS, self.max_iter)):
                TIERED.iterate(shards, tiered)
            TIERED.write(shards, tiered, TIER_SHARE)
            stats["tiers"] = tiered.counts
            loss += TIER_SHARE * (-tiered.counts.log_likelihood - loss)
        accuracy = run.parameters
        if _nobody_varies(shards.pairs):
            accuracy = np.ones(shards.pairs.n_workers)
            write_vote_shares(shards, 0 * accuracy)  # even, so that the blend is all votes
        blend(shards, accuracy)
        self._try_one_coin(shards, stats, loss)
        return run.finish(**stats)

    def iterate(self, shards: Shards, run: LeaveOneOutRun) -> float:
        return PLAIN.iterate(shards, run)

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        return PLAIN.confusions(pairs, stats["confusion"])

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        if _nobody_varies(pairs):
            everyone = np.ones(pairs.n_workers + 1)
            return BlendedPredictor(
                VotePredictor(pairs, 0 * everyone), VotePredictor(pairs, everyone)
            )
        caution = _caution(pairs, stats)
        sharp = shrunk_coin.predictor(pairs, stats["coin"])
        if caution == 0:
            return sharp
        predictor = super().predictor(pairs, workers, stats)
        if "tiers" in stats:
            confusions = TIERED.confusions(pairs, stats["tiers"])
            tiered = table_predictor(pairs, confusions, typical_accuracy(pairs, stats))
            predictor = MixedPredictor(predictor, tiered, TIER_SHARE)
        cautious = PLAIN.blended(predictor, pairs, stats["confusion"])
        return cautious if caution == 1 else MixedPredictor(sharp, cautious, caution)

    def _try_one_coin(self, shards: Shards, stats: dict[str, Any], loss: float) -> None:
        """Where independent one-coin workers explain the labels as well, believe that model."""
        correct = shards.sum(_core.kernels.count_correct)
        coin = shards.with_previous("coin", Counts(correct.by_pair.copy(), correct.by_state.copy()))
        for n_rounds in range(1, self.max_iter + 1):
            previous, coin = coin, shrunk_coin.step(shards, coin)
            stats.update(
                coin=coin,
                loss=shards.with_previous("loss", loss),
                coin_loss=shards.with_previous("coin_loss", -coin.log_likelihood),
                regret=shards.with_previous("regret", 0.0),
            )
            gain = abs(coin.log_likelihood - previous.log_likelihood)
            is_out_of_reach = _caution(shards.pairs, stats, expected_gain=_GAINS_AHEAD * gain) == 1
            if n_rounds > 1 and (is_out_of_reach or gain < 1e-6 * shards.n_labels):
                break
        if _caution(shards.pairs, stats) == 1:
            stats["correct"] = shards.with_previous("correct", correct)
            return
        kept = shards.map(_posteriors)
        shrunk_coin.step(shards, coin, write=True)
        stats["regret"] += shards.sum(_regret, state=kept)
        shards.sum(_mix_in_kept, _caution(shards.pairs, stats), state=kept)
        stats["correct"] = count_correct(shards)


def _caution(pairs: Pairs, stats: Stats, expected_gain: float = 0.0) -> float:
    """From 0, where the one-coin model predicts the labels best, to 1, where it clearly fails."""
    if _nobody_varies(pairs):
        return 1.0
    rich, coin, regret = stats["loss"], stats["coin_loss"], stats["regret"]
    n_tasks = float(stats["coin"].by_state.sum())
    behind = (coin - rich + BURDEN_OF_PROOF - expected_gain) / max(pairs.n_labels - n_tasks, 1)
    allowance = MISFIT / max(regret / max(n_tasks, 1) / DISSENT, 1)
    return min(max(behind / allowance, 0.0), 1.0) ** 2


def _nobody_varies(pairs: Pairs) -> bool:
    """Whether each worker has only one answer, as rules that fire or abstain do.

    A label then says nothing beyond who gave it, so these models have nothing to go on.
    """
    return pairs.size <= pairs.n_workers and not (pairs.worker[1:] == pairs.worker[:-1]).any()


def _unchanged(shares: Floats, sizes: Floats) -> Floats:
    return shares


def _split_by_agreement(shares: Floats, sizes: Floats, agreement: float) -> Floats:
    """Divide each class's share among the tiers, by how many of the labels agree with it."""
    log_odds = np.log(agreement / (1 - agreement)) + TIERED.offsets[:, None, None]
    scores = sizes[:, None] * (
        shares * (log_odds + np.log(shares.shape[1] - 1)) - np.log1p(np.exp(log_odds))
    )
    tiers = np.exp(scores - scores.max(axis=0))
    return np.concatenate(tiers * (shares / tiers.sum(axis=0)), axis=1)


def _posteriors(shard: Shard) -> Floats:
    return shard.proba.take(shard.task, axis=0)


def _regret(shard: Shard, kept: Floats) -> float:
    """By the stored posteriors, how many more errors the kept ones make."""
    own, choice = _posteriors(shard), decide(kept)[0]
    return float((decide(own)[1] - own[np.arange(len(own)), choice]).sum())


def _mix_in_kept(shard: Shard, kept: Floats, share: float) -> None:
    own = _posteriors(shard)
    shard.proba[shard.task] = own + share * (kept - own)
