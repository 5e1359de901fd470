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

UNCHECKED_PER_CHECKED = 10.0
"""A source's labels are together worth at most this many times those that something checked."""
HALF_DOUBT = 100.0
"""With so many checked labels, the vote and the model count equally."""
CLASS_POWER = 0.75
"""In the counts, that number grows by this power of the wrong answers that a task can have."""
IN_USE = 0.2
"""A class with under this much of an even share of the labels takes fewer of the errors."""
LEAST_VARIETY, VARIETY_STRENGTH = 0.25, 2.0
"""A source that varies its answer less than this, relative to all the labels, starts with less."""
LEAST_TILT = 0.4
"""The start lowers no class by more."""
SKEW_STRENGTH = 2.0
FIRST_STEPS, SETTLING_STEPS = 3, 12
"""Newton steps in the first round of a fit, and from nothing on a model's finished counts."""
HALF_CAUTION, SPREAD_AS_DEPENDENCE, NOISE_ERRORS, FEW_TASKS = 0.01, 0.08, 1.5, 2.0
SATURATION, VOTE_POWER, FLOOR, LEAST_FLOOR = 0.7, 0.4, 0.025, 1e-4

_DEPENDENCE = "shared_errors", "shared_error_squares", "most_shared_errors"


class Crowd:
    """The M-step for some sources, and all else that follows from their counts.

    The vote keeps the share 1 - `scale` of the counts. The tables that `fit` takes are those counts
    over `scale`, in which each task's own posterior has the weight 1 that the E-step takes out.
    """

    def __init__(
        self, sources: Sources, given: Floats, checked: Floats, class_prior: Any, is_final: bool
    ) -> None:
        """`given` is by pair and `checked` by source. Final counts are taken as they are."""
        pairs = self.pairs = sources.pairs
        unchecked = (sum_by_worker(pairs, given) - checked).clip(0)
        trust = checked / (checked + unchecked / UNCHECKED_PER_CHECKED + 1e-100)
        # A source's first label says nothing about it that another task could use, and nameless
        # votes, however many, are no reason to overturn their own plurality.
        n_checks = float((checked - 1).clip(0) @ (sources.worth < UNLIMITED))
        self.doubt = 1 / (1 + (n_checks / HALF_DOUBT) ** 2)
        self.by_class = _normalised(np.bincount(pairs.label, given, pairs.n_classes) + 1e-9)
        self.in_use = (self.by_class * (pairs.n_classes / IN_USE)).clip(1e-6, 1)
        self.n_in_use = max(float(self.in_use.sum()), 2)
        enough = HALF_DOUBT * (self.n_in_use - 1) ** CLASS_POWER
        self.scale = 1.0 if is_final else max(n_checks**2 / (n_checks**2 + enough**2), 1e-3)
        self.trust = self.scale * trust.clip(1e-6)
        self.class_prior = None if class_prior is None else np.array(class_prior)
        self.guess = _normalised(self.in_use) if self.class_prior is None else self.class_prior
        self.tilts = _core.kernels.Tilts(pairs, self.trust, self.in_use, self.n_in_use)

    def fit(self, counts: Counts, n_steps: int, is_last: bool = False) -> tuple[Any, ...]:
        """The arguments of `leave_one_out_step`. It overwrites the counts.

        `class_prior` enters only the last step. In the rounds, a wrong one would bend the workers'
        matrices until they agreed with it.
        """
        pairs, tilts = self.pairs, self.tilts
        shares = _normalised(self.scale * counts.by_state[: pairs.n_classes] + self.in_use)
        skews, unevenness = _core.kernels.class_skews(
            pairs, counts.by_pair, shares, self.trust, self.n_in_use, SKEW_STRENGTH
        )
        tilts.fit(counts.by_pair, n_steps, unevenness)
        prior = padded(self.class_prior if is_last and self.class_prior is not None else shares)
        return counts.by_pair, tilts.totals, prior, tilts.smallest, 0, skews

    def tempering(self, stats: Stats) -> tuple[Floats, float, float, float, float]:
        """The arguments of `temper`, which move the answers towards the vote."""
        shared, squares, most = (stats[name] for name in _DEPENDENCE)
        dependence = max(shared - NOISE_ERRORS * abs(squares) ** 0.5, 0) / (abs(most) + 1e-9)
        dependence += FEW_TASKS / (stats["confusion"].by_state.sum() + 1)
        dependence += SPREAD_AS_DEPENDENCE * min(self.tilts.spread, 0.3)
        caution, belief = 1 / (1 + (HALF_CAUTION / dependence) ** 2), 1 - self.doubt**2
        floors = 1 - belief + belief * FLOOR * caution, belief * (FLOOR * caution + LEAST_FLOOR)
        return self.guess, SATURATION * caution, VOTE_POWER * caution, *floors


class _Run(Run):
    """The rounds for one set of sources. Its parameters are the next E-step's arguments."""

    def __init__(self, shards: Shards, groups: Groups, class_prior: Any) -> None:
        super().__init__(shards.given_start or "votes", None)
        sources = self.sources = Sources(shards.pairs, groups)
        merged = self.merged = SourceShards(shards, sources)
        pairs, kernels, previous = sources.pairs, _core.kernels, shards.previous
        given, alone = merged.sum(kernels.count_votes)
        self.n_votes = sum_by_worker(pairs, given)
        self.checked = (self.n_votes - alone).clip(0)
        if previous:
            earlier = sources.pooled(previous["confusion"])
            given += earlier.by_pair.sum(axis=1)
            self.checked += sources.pooled_by_worker(previous["checked"])
        crowd = self.crowd = Crowd(sources, given, self.checked, class_prior, is_final=False)
        if shards.given_start is None:
            weights = _variety(pairs, given, crowd.by_class)
            weights *= 1 if shards.start_weights is None else shards.start_weights
            merged.sum(kernels.write_vote_shares, weights[pairs.worker])
        voted = merged.sum(kernels.count_classes)
        is_first = not (previous or shards.given_start)
        tilt = (
            _prevalence_tilt(pairs, voted, crowd.in_use) if is_first else np.ones(pairs.n_classes)
        )
        self.state = merged.map(kernels.tilted_start, tilt)
        self.fixed: Any = _scaled(voted, 1 / crowd.scale - 1)
        if previous:
            self.fixed += _scaled(earlier, 1 / crowd.scale)
        counts = merged.sum(kernels.count_responsibilities, state=self.state)
        counts += self.fixed
        self.parameters = crowd.fit(counts, SETTLING_STEPS if previous else FIRST_STEPS)

    def step(self) -> float:
        """An E-step, whose counts are kept for `fit`. Returns how far the posteriors moved."""
        if self.counts is not None:
            self.parameters = self.crowd.fit(self.counts, 1)
        kernel = _core.kernels.leave_one_out_step
        self.counts = self.merged.sum(kernel, *self.parameters, state=self.state)
        self.counts += self.fixed
        return float(self.counts.change)

    def answer(self, shards: Shards) -> dict[str, Any]:
        """Store the tempered posteriors, and return the statistics."""
        sources, crowd, kernels = self.sources, self.crowd, _core.kernels
        self.parameters = self.fixed = None  # with many classes, each is a large table
        kept = Counts(crowd.scale * self.counts.by_pair, crowd.scale * self.counts.by_state)
        stats = sources.groups._asdict()
        stats["confusion"] = sources.shared_out(kept)
        stats["checked"] = sources.shared_by_worker(self.checked)
        last = crowd.fit(self.counts, 1, is_last=True)
        sums = self.merged.sum(kernels.dependence_sums, crowd.tilts.right, state=self.state)
        for name, value in zip(_DEPENDENCE, sums.tolist(), strict=True):
            stats[name] = shards.with_previous(name, value)
        self.merged.sum(kernels.leave_one_out_step, *last, True, state=self.state)
        self.merged.sum(kernels.temper, *crowd.tempering(stats))
        return stats | {"correct": count_correct(shards)}


class Auto(TableMethod):
    name = "auto"
    identifiers = Groups._fields
    max_iter = options.max_iter(30)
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
        if with_bloc := find_bloc(run.merged, run.sources, run.n_votes, run.crowd.tilts.skill):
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
        sources, crowd, tables = self._settled(pairs, stats)
        tempered = predictors.tempered(table_in_logs(tables), *crowd.tempering(stats))
        return predictors.by_source(tempered, sources.of_worker, sources.worth)

    def _settled(self, pairs: Pairs, stats: Stats) -> tuple[Sources, Crowd, Confusions]:
        """From a model's counts. One more worker, without labels, stands for any new one."""
        n_classes, n_workers = pairs.n_classes, pairs.n_workers
        pairs = Pairs(pairs.worker, pairs.label, pairs.count, n_workers + 1, n_classes)
        groups = Groups(np.append(stats["group"], 0), np.append(stats["worth"], UNLIMITED))
        sources = Sources(pairs, groups)
        counts = sources.pooled(stats["confusion"])
        checked = sources.pooled_by_worker(np.append(stats["checked"], 0))
        crowd = Crowd(sources, counts.by_pair.sum(axis=1), checked, self.class_prior, is_final=True)
        table, totals, prior, _, _, skews = crowd.fit(counts, SETTLING_STEPS, is_last=True)
        table /= totals[sources.pairs.worker]
        own, tilts = np.s_[sources.of_worker, :n_classes], crowd.tilts
        skew = None if skews is None else (skews[0] - skews[1][:, None])[own].clip(1e-6)
        seen, errors = table[sources.pair_at, :n_classes], tilts.off_diagonal[:, :n_classes]
        tables = Confusions(
            prior[:n_classes], seen, tilts.right[own], tilts.wrong[own], errors, skew
        )
        return sources, crowd, tables


def _variety(pairs: Pairs, given: Floats, by_class: Floats) -> Floats:
    """[source]: its weight in the first vote, which is 1 unless it seldom varies its answer.

    One with few labels is judged by the typical source, so that a pool of users who only ever
    report a fault does not outvote the moderator who checks them.
    """
    n, usual = sum_by_worker(pairs, given), 1 - by_class @ by_class + 1e-9
    others = (n - 1).clip(0)
    differing = n - sum_by_worker(pairs, given * given) / n.clip(1e-100)
    has_two = n > 1.5
    typical = ((differing[has_two] / others[has_two]).sum() + usual) / (has_two.sum() + 1)
    variety = (differing + VARIETY_STRENGTH * typical) / (others + VARIETY_STRENGTH)
    return (variety / (LEAST_VARIETY * usual)).clip(1e-3, 1)


def _prevalence_tilt(pairs: Pairs, voted: Counts, in_use: Floats) -> Floats:
    """[class]: its share of the tasks over its share of the vote, were all sources alike.

    Errors make a rare class look commoner in a vote, and rounds are slow to undo that.
    """
    even, n_tasks = _normalised(in_use), voted.by_state.sum()
    agreeing = voted.by_pair[np.arange(pairs.size), pairs.label].sum() - n_tasks
    agreement, chance = (agreeing + 1) / (voted.by_pair.sum() - n_tasks + 1), even @ even
    knowing = min(max((agreement - chance) / (1 - chance), 0.01), 1) ** 0.5
    shares = voted.by_state[: pairs.n_classes] / n_tasks + 1e-9
    return ((1 - (1 - knowing) * even / shares) / knowing).clip(LEAST_TILT)


def _scaled(counts: Counts, factor: float) -> Counts:
    """In place."""
    counts.by_pair[...] *= factor
    counts.by_state[...] *= factor
    return counts


def _normalised(weights: Values) -> Floats:
    return weights / weights.sum()
