"""The default: three models, trusted by how well they predict labels. See docs/default.md."""

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._core.score import MixedRule, Rule
from .._core.shard import Pairs, Shard, Totals
from .._crowd import Crowd
from .._method import Learnt, Run, count_hits, typical_accuracy, write_vote_shares
from .._types import Floats, Values
from . import shrunk_coin
from .held_out import PLAIN, HeldOutModel, blend, find_patterns, only_mass
from .tables import TableMethod, Tables, padded_width, table_rule

TIERED = HeldOutModel("tiers", [-1.25, 0.0, 1.25])
"""Hard, usual and easy tasks. Workers who err on the same tasks then count for less."""
TIER_ROUNDS = 10
"""The tiers settle in this many. More lets a group of ambiguous tasks drift to the wrong class."""
TIER_SHARE = 0.8
"""The rest is the plain model's, so that where the two are sure and differ, the votes decide."""
MOST_TIERED_CLASSES = 32
"""With more, a worker has too few labels in each class to split them three ways."""

MISFIT = 0.02
"""The log-likelihood a label by which the one-coin model may trail before it counts for nothing."""
BURDEN_OF_PROOF = 10.0
"""It starts this far behind, so that a small sample gets the cautious answer."""

_TRIAL_ROUNDS = 2


class Auto(TableMethod):
    """`max_iter` bounds each model's rounds. `n_iter` and `converged` are the plain model's."""

    name = "auto"
    defaults: ClassVar[dict[str, Any]] = {"max_iter": 30, "tol": 1e-3}

    def layout(self, n_classes: int) -> dict[str, tuple[int, int]]:
        layout = {**super().layout(n_classes), "coin": (1, n_classes), "losses": (0, 2)}
        if n_classes <= MOST_TIERED_CLASSES:
            layout["tiers"] = (padded_width(TIERED.n_tiers * n_classes),) * 2
        return layout

    def fit(self, crowd: Crowd) -> Run:
        init = "votes" if crowd.past else crowd.given_start or "votes"
        if init == "votes":
            write_vote_shares(crowd, _starting_weights(crowd.pairs))
        agreement = (crowd.total(find_patterns).mass[0] + 1) / (crowd.n_labels + 2)
        run = self.advance(crowd, PLAIN.begin(crowd, init, _unchanged))
        PLAIN.release(crowd)
        run.learnt["states"] = run.totals
        loss = -run.totals.log_likelihood
        if crowd.pairs.n_classes <= MOST_TIERED_CLASSES:
            tiered = TIERED.begin(crowd, init, _split_by_agreement, agreement)
            for _ in range(min(TIER_ROUNDS, self.max_iter)):
                TIERED.iterate(crowd, tiered)
            TIERED.release(crowd, TIER_SHARE)
            run.learnt["tiers"] = tiered.totals
            loss += TIER_SHARE * (-tiered.totals.log_likelihood - loss)
        blend(crowd, run.parameters)
        self._try_one_coin(crowd, run.learnt, loss)
        return run

    def iterate(self, crowd: Crowd, run: Run) -> float:
        return PLAIN.iterate(crowd, run)

    def tables(self, pairs: Pairs, learnt: Learnt) -> Tables:
        return PLAIN.tables(pairs, learnt["states"])

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        caution = _caution(pairs, learnt["losses"])
        sharp = shrunk_coin.rule(pairs, learnt["coin"])
        if caution == 0:
            return sharp
        rule = super().rule(pairs, workers, learnt)
        if "tiers" in learnt:
            tables = TIERED.tables(pairs, learnt["tiers"])
            tiered = table_rule(pairs, tables, typical_accuracy(pairs, learnt))
            rule = MixedRule(rule, tiered, TIER_SHARE)
        cautious = PLAIN.blended(rule, pairs, learnt["states"])
        return cautious if caution == 1 else MixedRule(sharp, cautious, caution)

    def _try_one_coin(self, crowd: Crowd, learnt: dict[str, Totals], loss: float) -> None:
        """Where independent one-coin workers explain the labels as well, believe that model."""
        hits = crowd.total(_core.kernels.count_hits)
        coin = crowd.with_past("coin", Totals(hits.counts.copy(), hits.mass.copy()))
        for n_rounds in range(1, self.max_iter + 1):
            previous, coin = coin, shrunk_coin.step(crowd, coin)
            losses = Totals(np.empty((crowd.pairs.size, 0)), np.array([loss, -coin.log_likelihood]))
            losses = crowd.with_past("losses", losses)
            gain = abs(coin.log_likelihood - previous.log_likelihood)
            is_hopeless = _caution(crowd.pairs, losses, hope=_TRIAL_ROUNDS * gain) == 1
            if n_rounds > 1 and (is_hopeless or gain < 1e-6 * crowd.n_labels):
                break
        learnt.update(coin=coin, losses=losses)
        caution = _caution(crowd.pairs, losses)
        if caution == 1:
            learnt["hits"] = crowd.with_past("hits", hits)
            return
        crowd.total(_keep_posteriors)
        shrunk_coin.step(crowd, coin, write=True)
        crowd.total(_mix_in_kept, caution)
        learnt["hits"] = count_hits(crowd)


def _caution(pairs: Pairs, losses: Totals, hope: float = 0.0) -> float:
    """From 0, where the one-coin model predicts the labels best, to 1, where it clearly fails."""
    rich, coin = losses.mass.tolist()
    behind = coin - rich + BURDEN_OF_PROOF - hope
    return min(max(behind / (MISFIT * max(pairs.n_labels, 1)), 0.0), 1.0)


def _starting_weights(pairs: Pairs) -> Floats:
    """One, except for a worker who nearly always gives one answer where the crowd does not.

    Such a worker varies their answer less than a quarter as often as the crowd. Four
    pseudo-labels keep a worker with few labels, or on a rare class, above suspicion.
    """
    favourite = np.zeros(pairs.n_workers)
    np.maximum.at(favourite, pairs.worker, pairs.count)
    variety = 1 - np.bincount(pairs.label, pairs.count).max() / pairs.n_labels
    varied, expected = pairs.worker_count - favourite, pairs.worker_count * variety
    return np.minimum((4 * varied + 4) / (expected + 4), 1)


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


def _keep_posteriors(shard: Shard) -> Totals:
    shard.state["kept"] = shard.proba.take(shard.task, axis=0)
    return only_mass(())


def _mix_in_kept(shard: Shard, share: float) -> Totals:
    own = shard.proba.take(shard.task, axis=0)
    shard.proba[shard.task] = own + share * (shard.state.pop("kept") - own)
    return only_mass(())
