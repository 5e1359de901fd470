"""GLAD (Whitehill, Ruvolo, Wu, Bergsma and Movellan, 2009): able workers and easy tasks."""

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._core.score import Rule, VoteRule
from .._core.shard import Pairs, Totals
from .._crowd import Crowd
from .._method import Learnt, Method, Run, count_hits, start_from_votes, sum_by_worker
from .._types import Floats, Values

MAX_STEP = 0.25
"""The furthest that one Fisher-scoring step moves an ability or an easiness."""


class GLAD(Method):
    """A label is right with probability sigmoid(ability * exp(easiness)); both are Normal(1, 1).

    Two clipped Fisher-scoring steps stand in for the paper's conjugate-gradient M-step.
    """

    name = "glad"
    defaults: ClassVar[dict[str, Any]] = {"max_iter": 100, "tol": 1e-5}
    signed = ("ability",)

    def layout(self, n_classes: int) -> dict[str, tuple[int, int]]:
        return {**super().layout(n_classes), "ability": (2, 2)}

    def fit(self, crowd: Crowd) -> Run:
        pairs = crowd.pairs
        ability = _ability(pairs, crowd.past["ability"]) if crowd.past else np.ones(pairs.n_workers)
        run = Run(start_from_votes(crowd), _step(crowd, ability, 0, False), ability)
        self.advance(crowd, run)
        run.learnt = {"hits": count_hits(crowd), "ability": run.totals}
        return run

    def iterate(self, crowd: Crowd, run: Run) -> float:
        for infer in (False, True):
            step = _ability(crowd.pairs, run.totals) - run.parameters
            run.parameters = run.parameters + step.clip(-MAX_STEP, MAX_STEP)
            run.totals = _step(crowd, run.parameters, MAX_STEP, infer)
        return run.totals.change / crowd.n_tasks

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        """A new task is taken to have the mean easiness, and a new worker the mean ability."""
        ability = _ability(pairs, learnt["ability"])
        typical = ((ability * pairs.worker_count).sum() + 1) / (pairs.n_labels + 1)
        easiness, n_tasks = learnt["ability"].mass + 1
        log_odds = np.append(ability, typical) * np.exp(min(easiness / max(n_tasks, 1), 30))
        even = np.zeros(pairs.n_classes)
        return VoteRule(pairs, log_odds + np.log(pairs.n_classes - 1), log_prior=even)


def _ability(pairs: Pairs, totals: Totals) -> Floats:
    """Where a full step leads. The ones are the prior's."""
    weighted, information = (sum_by_worker(pairs, column) + 1 for column in totals.counts.T)
    return weighted / information


def _step(crowd: Crowd, ability: Floats, max_step: float, infer: bool) -> Totals:
    return crowd.with_past(
        "ability", crowd.total(_core.kernels.glad_step, ability, max_step, infer)
    )
