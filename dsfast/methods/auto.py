"""The default: three models, trusted by how well they predict labels. See docs/default.md."""

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._core.score import BlendedRule, MixedRule, Rule, VoteRule, decide
from .._core.shard import Pairs, Shard, Totals, padded_width
from .._crowd import Crowd
from .._method import Learnt, Run, count_hits, typical_accuracy, write_vote_shares
from .._types import Floats, Values
from . import screened_start, shrunk_coin
from .held_out import HeldOutModel, blend, find_patterns, memory_needed, only_mass
from .tables import TableMethod, Tables, table_rule

PLAIN = HeldOutModel("states", [0.0], local_prior=True)
TIERED = HeldOutModel("tiers", [-1.25, 0.0, 1.25], local_prior=True)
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

_HOPE = 2
"""It is dropped once this many times its latest gain would not bring it within reach."""


class Auto(TableMethod):
    """`max_iter` bounds each model's rounds. `n_iter` and `converged` are the plain model's."""

    name = "auto"
    defaults: ClassVar[dict[str, Any]] = {"max_iter": 30, "tol": 1e-3}
    signed = ("losses",)

    def layout(self, n_classes: int) -> dict[str, tuple[int, int]]:
        layout = {**super().layout(n_classes), "coin": (1, n_classes), "losses": (0, 3)}
        if n_classes <= MOST_TIERED_CLASSES:
            layout["tiers"] = (padded_width(TIERED.n_tiers * n_classes),) * 2
        return layout

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        return memory_needed(pairs, n_tasks, 1 + 2 * ("tiers" in self.layout(pairs.n_classes)))

    def fit(self, crowd: Crowd) -> Run:
        init = crowd.given_start or screened_start.write(crowd)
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
        accuracy = run.parameters
        if _nobody_varies(crowd.pairs):
            accuracy = np.ones(crowd.pairs.n_workers)
            write_vote_shares(crowd, 0 * accuracy)  # even, so that the blend is all votes
        blend(crowd, accuracy)
        self._try_one_coin(crowd, run.learnt, loss)
        return run

    def iterate(self, crowd: Crowd, run: Run) -> float:
        return PLAIN.iterate(crowd, run)

    def tables(self, pairs: Pairs, learnt: Learnt) -> Tables:
        return PLAIN.tables(pairs, learnt["states"])

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        if _nobody_varies(pairs):
            everyone = np.ones(pairs.n_workers + 1)
            return BlendedRule(VoteRule(pairs, 0 * everyone), VoteRule(pairs, everyone))
        caution = _caution(pairs, learnt)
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
            losses = Totals(
                np.empty((crowd.pairs.size, 0)), np.array([loss, -coin.log_likelihood, 0])
            )
            learnt.update(coin=coin, losses=crowd.with_past("losses", losses))
            gain = abs(coin.log_likelihood - previous.log_likelihood)
            is_hopeless = _caution(crowd.pairs, learnt, hope=_HOPE * gain) == 1
            if n_rounds > 1 and (is_hopeless or gain < 1e-6 * crowd.n_labels):
                break
        if _caution(crowd.pairs, learnt) == 1:
            learnt["hits"] = crowd.with_past("hits", hits)
            return
        crowd.total(_keep_posteriors)
        shrunk_coin.step(crowd, coin, write=True)
        learnt["losses"].mass[2] += crowd.total(_regret).mass[0]
        crowd.total(_mix_in_kept, _caution(crowd.pairs, learnt))
        learnt["hits"] = count_hits(crowd)


def _caution(pairs: Pairs, learnt: Learnt, hope: float = 0.0) -> float:
    """From 0, where the one-coin model predicts the labels best, to 1, where it clearly fails."""
    if _nobody_varies(pairs):
        return 1.0
    rich, coin, regret = learnt["losses"].mass.tolist()
    n_tasks = float(learnt["coin"].mass.sum())
    behind = (coin - rich + BURDEN_OF_PROOF - hope) / max(pairs.n_labels - n_tasks, 1)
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


def _keep_posteriors(shard: Shard) -> Totals:
    shard.state["kept"] = shard.proba.take(shard.task, axis=0)
    return only_mass(())


def _regret(shard: Shard) -> Totals:
    """By the stored posteriors, how many more errors the kept ones make."""
    own, choice = shard.proba.take(shard.task, axis=0), decide(shard.state["kept"])[0]
    return only_mass((decide(own)[1] - own[np.arange(len(own)), choice]).sum())


def _mix_in_kept(shard: Shard, share: float) -> Totals:
    own = shard.proba.take(shard.task, axis=0)
    shard.proba[shard.task] = own + share * (shard.state.pop("kept") - own)
    return only_mass(())
