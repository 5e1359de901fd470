"""The default: one leave-one-out Dawid-Skene model, which learns how simple its workers are.

This is the course of its fit. auto_tables.py keeps whole matrices, for few classes, and
auto_lists.py only what occurs. docs/methods/default.md has the equations.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .. import _core
from .._core.shard import UNLIMITED, Counts, Pairs
from .._em import options, predictors
from .._em.method import Fit, Method, Run, count_correct
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import SCALAR, Shapes, Stats, count_tasks
from .._utils.types import Floats, Values
from .copies import find_bloc, find_copies, notes_on_copies
from .rules import Rules, are_rules
from .sources import Groups, Sources, SourceShards

if TYPE_CHECKING:
    from .._core.baseline import Trust

HALF_CAUTION, SPREAD_AS_DEPENDENCE, NOISE_ERRORS, FEW_TASKS = 0.01, 0.08, 1.5, 2.0
SATURATION, VOTE_POWER, FLOOR, LEAST_FLOOR = 0.7, 0.4, 0.025, 1e-4

DEPENDENCE = "shared_errors", "shared_error_squares", "most_shared_errors"

Tempering = tuple[float, float, float, float]


def tempering(doubt: float, spread: float, stats: Stats, n_tasks: float) -> Tempering:
    """The settings of kernels/caution.pxi, which move the answers towards the vote."""
    shared, squares, most = (stats[name] for name in DEPENDENCE)
    dependence = max(shared - NOISE_ERRORS * abs(squares) ** 0.5, 0) / (abs(most) + 1e-9)
    dependence += FEW_TASKS / (n_tasks + 1) + SPREAD_AS_DEPENDENCE * min(spread, 0.3)
    caution, belief = 1 / (1 + (HALF_CAUTION / dependence) ** 2), 1 - doubt**2
    floors = 1 - belief + belief * FLOOR * caution, belief * (FLOOR * caution + LEAST_FLOOR)
    return SATURATION * caution, VOTE_POWER * caution, *floors


def scaled(counts: Counts, factor: float) -> Counts:
    """In place."""
    counts.by_pair[...] *= factor
    counts.by_state[...] *= factor
    return counts


class Rounds(Run, ABC):
    """The rounds for one set of sources. Its parameters are the next E-step's arguments.

    Its counts are over the trust's `scale`, and include the part that is `fixed`: the vote's share
    and any earlier batches.
    """

    fixed: Any

    def __init__(self, shards: Shards, groups: Groups) -> None:
        super().__init__(shards.given_start or "votes", None)
        sources = self.sources = Sources(shards.pairs, groups)
        self.merged, earlier, weights = SourceShards(shards, sources), None, None
        given, self.n_votes, self.checked = self.merged.sum(_core.kernels.count_votes)
        if shards.previous:
            earlier, earlier_votes = self.pooled(sources, shards.previous)
            given += earlier_votes
            self.checked += sources.pooled_by_worker(shards.previous["checked"])
        self.trust = _core.kernels.Trust(
            sources.pairs, given, self.checked, sources.is_named, False
        )
        if shards.given_start is None:
            weights = self.trust.variety()
            if shards.start_weights is not None:
                weights *= shards.start_weights
            weights = weights.take(sources.pairs.worker)
        self.start(weights, earlier)

    @staticmethod
    @abstractmethod
    def pooled(sources: Sources, stats: Stats) -> tuple[Any, Floats]:
        """A copy of a model's counts by source, and the votes of each of their pairs."""

    @abstractmethod
    def start(self, weights: Floats | None, earlier: Any) -> None:
        """From a vote with weights[pair], or else from the stored posteriors."""

    @abstractmethod
    def step(self) -> float:
        """An M-step and an E-step. Returns how far the posteriors moved."""

    @abstractmethod
    def skill(self) -> Floats:
        """[source]: higher for those that the fit rates better."""

    @abstractmethod
    def kept_counts(self) -> dict[str, Any]:
        """The statistics of its counts, by worker."""

    @abstractmethod
    def settle(self, class_prior: Floats | None) -> tuple[Floats, float]:
        """The last M-step. Returns the sums of dependence, and the spread of the sources' rows."""

    @abstractmethod
    def write(self, class_prior: Floats | None, settings: Tempering) -> None:
        """Store the answers."""

    def answer(self, shards: Shards, class_prior: Floats | None) -> dict[str, Any]:
        """Store the tempered posteriors, and return the statistics.

        `class_prior` enters only here. In the rounds, a wrong one would bend the workers' matrices
        until they agreed with it.
        """
        self.parameters = self.fixed = None  # each may be a large table
        stats = self.sources.groups._asdict() | self.kept_counts()
        stats["checked"] = self.sources.shared_by_worker(self.checked)
        n_tasks = shards.n_tasks + (count_tasks(shards.previous) if shards.previous else 0)
        sums, spread = self.settle(class_prior)
        for name, value in zip(DEPENDENCE, sums.tolist(), strict=True):
            stats[name] = shards.with_previous(name, value)
        self.write(class_prior, tempering(self.trust.doubt, spread, stats, n_tasks))
        return stats | {"correct": count_correct(shards)}


class Auto(Method):
    name = "auto"
    identifiers = Groups._fields
    max_iter = options.max_iter(20)
    tol = options.tol(1e-3)
    class_prior = options.class_prior()
    rounds: ClassVar[type[Rounds]]

    @property
    def fixed_shares(self) -> Floats | None:
        return None if self.class_prior is None else np.array(self.class_prior)

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        by_worker = dict.fromkeys(("checked", *Groups._fields), ((pairs.n_workers,),))
        return super().layout(pairs) | by_worker | dict.fromkeys(DEPENDENCE, SCALAR)

    def for_labels(self, shards: Shards) -> Method:
        if not are_rules(shards):
            return self
        rules = Rules(self.classes, {"class_prior": self.class_prior, "label_silent": False})
        rules.require_room(shards.pairs, 0)
        shards.use_table()
        return rules

    def fit(self, shards: Shards) -> Fit:
        groups, unchecked = find_copies(shards)
        run, with_bloc = self.fit_and_find_bloc(shards, groups)
        if with_bloc:
            del run
            run = self.advance(shards, self.rounds(shards, groups := with_bloc))
        notes = [] if shards.previous else notes_on_copies(shards.workers, groups, unchecked)
        return run.finish(**run.answer(shards, self.fixed_shares))._replace(notes=notes)

    def fit_and_find_bloc(self, shards: Shards, groups: Groups) -> tuple[Rounds, Groups | None]:
        run = self.advance(shards, self.rounds(shards, groups))
        return run, find_bloc(run.merged, run.sources, run.n_votes, run.skill())

    def iterate(self, shards: Shards, run: Rounds) -> float:
        return run.step() / shards.n_tasks

    def class_shares(self, stats: Stats) -> Floats:
        tasks, shares = stats["correct"].by_state, self.fixed_shares
        return _core.kernels.smoothed_shares(tasks, len(tasks)) if shares is None else shares

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        sources, trust, counts = self.settled(pairs, stats)
        inner = self.tempered(sources, trust, counts, stats)
        return predictors.by_source(inner, sources.of_worker, sources.worth)

    @abstractmethod
    def tempered(self, sources: Sources, trust: Trust, counts: Any, stats: Stats) -> Predictor:
        """How to score labels that have their weights, from what `settled` gives."""

    def settled(self, pairs: Pairs, stats: Stats) -> tuple[Sources, Trust, Any]:
        """A model's sources, with one more for any new worker, their `Trust` and their counts."""
        pairs = Pairs(pairs.worker, pairs.label, pairs.count, pairs.n_workers + 1, pairs.n_classes)
        groups = Groups(np.append(stats["group"], 0), np.append(stats["worth"], UNLIMITED))
        sources = Sources(pairs, groups)
        counts, given = self.rounds.pooled(sources, stats)
        checked = sources.pooled_by_worker(np.append(stats["checked"], 0))
        trust = _core.kernels.Trust(sources.pairs, given, checked, sources.is_named, True)
        return sources, trust, counts
