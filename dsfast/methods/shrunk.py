"""Shrunk leave-one-out Dawid-Skene, blended with the votes of better-than-chance workers."""

from typing import Any, ClassVar

import numpy as np

from .._core.score import Rule
from .._core.shard import Pairs, Shard, Totals
from .._crowd import Crowd
from .._method import Learnt, Run, count_hits, start_from_votes
from .._types import Floats, Values
from .held_out import HeldOutModel, blend, find_patterns, memory_needed, only_mass
from .tables import TableMethod, Tables

PLAIN = HeldOutModel("states", [0.0], local_prior=False)
_PREVALENCE_ROUNDS = 10
_PREVALENCE_STRENGTH = 0.4


class Shrunk(TableMethod):
    """With blend=False, the probabilities are the model's own, which are sharper."""

    name = "shrunk"
    defaults: ClassVar[dict[str, Any]] = {"max_iter": 30, "tol": 1e-4, "blend": True}
    blend: bool

    def check_options(self) -> None:
        if not isinstance(self.blend, bool):
            raise TypeError(f"blend must be True or False, not {self.blend!r}")

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        return memory_needed(pairs, n_tasks, 1)

    def fit(self, crowd: Crowd) -> Run:
        init = start_from_votes(crowd)
        agreeing = crowd.total(find_patterns).mass[0]
        tilt = _prevalence_tilt(crowd, agreeing) if crowd.given_start is None else 1.0
        run = self.advance(crowd, PLAIN.begin(crowd, init, _tilted, tilt))
        PLAIN.release(crowd)
        if self.blend:
            blend(crowd, run.parameters)
        run.learnt = {"hits": count_hits(crowd), "states": run.totals}
        return run

    def iterate(self, crowd: Crowd, run: Run) -> float:
        return PLAIN.iterate(crowd, run)

    def tables(self, pairs: Pairs, learnt: Learnt) -> Tables:
        return PLAIN.tables(pairs, learnt["states"])

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        rule = super().rule(pairs, workers, learnt)
        return PLAIN.blended(rule, pairs, learnt["states"]) if self.blend else rule


def _prevalence_tilt(crowd: Crowd, agreeing: float) -> Floats:
    """Votes understate the commonest class. One accuracy for all workers estimates by how much."""
    voted = mass = crowd.total(_voted_mass).mass
    for _ in range(_PREVALENCE_ROUNDS):
        accuracy = (agreeing + 1) / (crowd.n_labels + 2)
        log_odds = max(np.log(accuracy / (1 - accuracy) * (crowd.pairs.n_classes - 1)), 0.1)
        sums = crowd.total(_all_alike_step, log_odds, np.log1p(mass)).mass
        agreeing, mass = sums[0], sums[1:]
    return ((1 + mass) / (1 + voted)) ** _PREVALENCE_STRENGTH


def _voted_mass(shard: Shard) -> Totals:
    return only_mass(np.einsum("p,pk->k", shard.state["repeats"], shard.state["shares"]))


def _all_alike_step(shard: Shard, log_odds: float, log_prior: Floats) -> Totals:
    """Returns, as mass, the expected right labels and then the expected tasks in each class."""
    votes = shard.state["shares"] * shard.state["sizes"][:, None]
    scores = votes * log_odds + log_prior
    q = np.exp(scores - scores.max(axis=1, keepdims=True))
    q *= (shard.state["repeats"] / q.sum(axis=1))[:, None]
    return only_mass(np.append((q * votes).sum(), q.sum(axis=0)))


def _tilted(shares: Floats, sizes: Floats, tilt: Floats) -> Floats:
    start = shares * tilt
    return start / start.sum(axis=1, keepdims=True)
