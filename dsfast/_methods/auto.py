"""The default: one leave-one-out Dawid-Skene model, which learns how simple its workers are.

docs/methods/default.md has the equations.
"""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs
from .._em import options, predictors
from .._em.method import Fit, Method, Run, count_correct
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import SCALAR, Shapes, Stats, sum_by_worker
from .._em.tables import Confusions, TableMethod, padded, require_table_room, table_in_logs
from .._utils.types import Floats, Values
from .copies import find_bloc, find_copies, notes_on_copies
from .rules import Rules, are_rules
from .sources import UNLIMITED, Groups, Sources, SourceShards

FIRST_STEPS, SETTLING_STEPS = 3, 12
"""Newton steps in the first round of a fit, and from nothing on a model's finished counts."""
STRIDES = 1.0, 2.0
"""In turn, how many times the way to the new posteriors a round goes. Twice in every round would
swing."""
HALF_CAUTION, SPREAD_AS_DEPENDENCE, NOISE_ERRORS, FEW_TASKS = 0.01, 0.08, 1.5, 2.0
SATURATION, VOTE_POWER, FLOOR, LEAST_FLOOR = 0.7, 0.4, 0.025, 1e-4

_DEPENDENCE = "shared_errors", "shared_error_squares", "most_shared_errors"


def tempering(
    trust: Any, class_prior: Floats | None, spread: float, stats: Stats, n_tasks: float
) -> tuple[Floats, float, float, float, float]:
    """The settings of kernels/caution.pxi, which move the answers towards the vote."""
    shared, squares, most = (stats[name] for name in _DEPENDENCE)
    dependence = max(shared - NOISE_ERRORS * abs(squares) ** 0.5, 0) / (abs(most) + 1e-9)
    dependence += FEW_TASKS / (n_tasks + 1) + SPREAD_AS_DEPENDENCE * min(spread, 0.3)
    caution, belief = 1 / (1 + (HALF_CAUTION / dependence) ** 2), 1 - trust.doubt**2
    floors = 1 - belief + belief * FLOOR * caution, belief * (FLOOR * caution + LEAST_FLOOR)
    guess = trust.even if class_prior is None else class_prior
    return guess, SATURATION * caution, VOTE_POWER * caution, *floors


class _Run(Run):
    """The rounds for one set of sources. Its parameters are the next E-step's arguments."""

    def __init__(self, shards: Shards, groups: Groups, class_prior: Any) -> None:
        super().__init__(shards.given_start or "votes", None)
        self.class_prior = None if class_prior is None else np.array(class_prior)
        sources = self.sources = Sources(shards.pairs, groups)
        merged = self.merged = SourceShards(shards, sources)
        pairs, kernels, previous = sources.pairs, _core.kernels, shards.previous
        given, self.n_votes, self.checked = merged.sum(kernels.count_votes)
        if previous:
            earlier = sources.pooled(previous["confusion"])
            given += earlier.by_pair.sum(axis=1)
            self.checked += sources.pooled_by_worker(previous["checked"])
        trust = self.trust = kernels.Trust(pairs, given, self.checked, sources.is_named, False)
        self.tilts, weights = kernels.Tilts(trust), None
        if shards.given_start is None:
            weights = trust.variety()
            if shards.start_weights is not None:
                weights *= shards.start_weights
            weights = weights.take(pairs.worker)
        self.state = merged.map(kernels.new_responsibilities, weights is None)
        voted = merged.sum(kernels.start_step, weights, None, state=self.state)
        tilt = None if previous or shards.given_start else trust.prevalence_tilt(voted)
        counts = merged.sum(kernels.start_step, None, tilt, state=self.state)
        self.fixed: Any = _scaled(voted, 1 / trust.scale - 1)
        if previous:
            self.fixed += _scaled(earlier, 1 / trust.scale)
        counts += self.fixed
        self.parameters = self.tilts.fit(counts, SETTLING_STEPS if previous else FIRST_STEPS)

    def step(self) -> float:
        """An E-step, whose counts are kept for `fit`. Returns how far the posteriors moved."""
        if self.counts is not None:
            self.parameters = self.tilts.fit(self.counts, 1)
        kernel, stride = _core.kernels.leave_one_out_step, STRIDES[self.n_iter % len(STRIDES)]
        self.counts = self.merged.sum(kernel, *self.parameters, stride, state=self.state)
        self.counts += self.fixed
        return float(self.counts.change)

    def answer(self, shards: Shards) -> dict[str, Any]:
        """Store the tempered posteriors, and return the statistics.

        `class_prior` enters only here. In the rounds, a wrong one would bend the workers' matrices
        until they agreed with it.
        """
        sources, tilts, scale, kernels = self.sources, self.tilts, self.trust.scale, _core.kernels
        self.parameters = self.fixed = None  # with many workers, each is a large table
        kept = Counts(scale * self.counts.by_pair, scale * self.counts.by_state)
        stats = sources.groups._asdict()
        stats["confusion"] = sources.shared_out(kept)
        stats["checked"] = sources.shared_by_worker(self.checked)
        last = tilts.fit(self.counts, 1, self.class_prior)
        sums = self.merged.sum(kernels.dependence_sums, tilts.right / last[1], state=self.state)
        for name, value in zip(_DEPENDENCE, sums.tolist(), strict=True):
            stats[name] = shards.with_previous(name, value)
        n_tasks = sum(kept.by_state.tolist())
        settings = tempering(self.trust, self.class_prior, tilts.spread, stats, n_tasks)
        self.merged.sum(kernels.leave_one_out_step, *last, 1, settings, state=self.state)
        return stats | {"correct": count_correct(shards)}


class Auto(TableMethod):
    name = "auto"
    identifiers = Groups._fields
    max_iter = options.max_iter(20)
    tol = options.tol(1e-3)
    class_prior = options.class_prior()

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        by_worker = dict.fromkeys(("checked", *Groups._fields), ((pairs.n_workers,),))
        return super().layout(pairs) | by_worker | dict.fromkeys(_DEPENDENCE, SCALAR)

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        rows = 2 * n_tasks + 4 * pairs.size + 6 * pairs.n_workers + pairs.n_classes
        return 8.0 * self.table_width(pairs) * rows

    def for_labels(self, shards: Shards) -> Method:
        if not are_rules(shards):
            return self
        prior = {"class_prior": self.class_prior, "label_silent": False}
        return Rules(self.classes, prior)

    def fit(self, shards: Shards) -> Fit:
        groups, unchecked = find_copies(shards)
        run = self.advance(shards, _Run(shards, groups, self.class_prior))
        if with_bloc := find_bloc(run.merged, run.sources, run.n_votes, run.tilts.skill):
            del run
            run = self.advance(shards, _Run(shards, groups := with_bloc, self.class_prior))
        notes = [] if shards.previous else notes_on_copies(shards.workers, groups, unchecked)
        return run.finish(**run.answer(shards))._replace(notes=notes)

    def iterate(self, shards: Shards, run: _Run) -> float:
        return run.step() / shards.n_tasks

    def class_shares(self, stats: Stats) -> Floats:
        return np.array(self.class_prior or super().class_shares(stats))

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        tables = self._settled(pairs, stats)[2]
        return tables._replace(right=tables.right[:-1], wrong=tables.wrong[:-1])

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        require_table_room(pairs, self.table_width(pairs))
        sources, settings, tables = self._settled(pairs, stats)
        tempered = predictors.tempered(table_in_logs(tables), *settings)
        return predictors.by_source(tempered, sources.of_worker, sources.worth)

    def _settled(self, pairs: Pairs, stats: Stats) -> tuple[Sources, Any, Confusions]:
        """From a model's counts. One more worker, without labels, stands for any new one."""
        n_classes, n_workers = pairs.n_classes, pairs.n_workers
        pairs = Pairs(pairs.worker, pairs.label, pairs.count, n_workers + 1, n_classes)
        groups = Groups(np.append(stats["group"], 0), np.append(stats["worth"], UNLIMITED))
        sources = Sources(pairs, groups)
        counts = sources.pooled(stats["confusion"])
        checked = sources.pooled_by_worker(np.append(stats["checked"], 0))
        given, prior = counts.by_pair.sum(axis=1), self.class_prior and np.array(self.class_prior)
        trust = _core.kernels.Trust(sources.pairs, given, checked, sources.is_named, True)
        tilts = _core.kernels.Tilts(trust)
        table, totals, shares, _, _, skews = tilts.fit(counts, SETTLING_STEPS, prior)
        table /= totals[sources.pairs.worker]
        own, skew = np.s_[sources.of_worker, :n_classes], None
        if skews is not None:
            skew = (skews[0].reshape(totals.shape) - skews[1][:, None])[own].clip(1e-6)
        seen, errors = table[sources.pair_at, :n_classes], tilts.off_diagonal[:, :n_classes]
        right, wrong = (tilts.right / totals)[own], (tilts.wrong / totals)[own]
        settings = tempering(trust, prior, tilts.spread, stats, counts.by_state.sum())
        return sources, settings, Confusions(shares[:n_classes], seen, right, wrong, errors, skew)


def _scaled(counts: Counts, factor: float) -> Counts:
    """In place."""
    counts.by_pair[...] *= factor
    counts.by_state[...] *= factor
    return counts
