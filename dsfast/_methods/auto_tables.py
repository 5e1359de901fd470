"""The default with few classes, where each source has a whole confusion matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _core
from .._core.shard import Counts, Pairs
from .._em import predictors
from .._em.predictors import Predictor
from .._em.stats import Stats, count_tasks
from .._em.tables import Confusions, TableMethod, require_table_room, table_in_logs
from .._utils.types import Floats
from .auto import Auto, Rounds, Tempering, scaled, tempering
from .sources import Sources

if TYPE_CHECKING:
    from .._core.baseline import Trust

FIRST_STEPS, SETTLING_STEPS = 3, 12
"""Newton steps in the first round of a fit, and from nothing on a model's finished counts."""
FIRST_STRIDE, STRIDE = 1.4, 2.5
"""Every other round goes so many times the way to the new posteriors. The plain rounds between
settle what was overshot, and a fit that needs few rounds has only the first."""


class _TableRounds(Rounds):
    @staticmethod
    def pooled(sources: Sources, stats: Stats) -> tuple[Counts, Floats]:
        counts = sources.pooled(stats["confusion"])
        return counts, counts.by_pair.sum(axis=1)

    def start(self, weights: Floats | None, earlier: Counts | None) -> None:
        merged, trust, kernels = self.merged, self.trust, _core.kernels
        self._state = merged.map(kernels.new_responsibilities, weights is None)
        voted = merged.sum(kernels.start_step, weights, None, state=self._state)
        tilt = None if earlier or weights is None else trust.prevalence_tilt(voted)
        counts = merged.sum(kernels.start_step, None, tilt, state=self._state)
        self.fixed = scaled(voted, 1 / trust.scale - 1)
        if earlier:
            self.fixed += scaled(earlier, 1 / trust.scale)
        counts += self.fixed
        self._tilts = kernels.Tilts(trust)
        self.parameters = self._tilts.fit(counts, SETTLING_STEPS if earlier else FIRST_STEPS)

    def step(self) -> float:
        if self.counts is not None:
            self.parameters = self._tilts.fit(self.counts, 1)
        stride = 1 if self.n_iter % 2 == 0 else FIRST_STRIDE if self.n_iter == 1 else STRIDE
        kernel = _core.kernels.leave_one_out_step
        self.counts = self.merged.sum(kernel, *self.parameters, stride, state=self._state)
        self.counts += self.fixed
        return float(self.counts.change)

    def skill(self) -> Floats:
        return self._tilts.skill

    def kept_counts(self) -> dict[str, Any]:
        scale = self.trust.scale
        kept = Counts(scale * self.counts.by_pair, scale * self.counts.by_state)
        return {"confusion": self.sources.shared_out(kept)}

    def settle(self, class_prior: Floats | None) -> tuple[Floats, float]:
        self.parameters = self._tilts.fit(self.counts, 1, class_prior)
        accuracy = self._tilts.right / self.parameters[1]
        sums = self.merged.sum(_core.kernels.dependence_sums, accuracy, state=self._state)
        return sums, self._tilts.spread

    def write(self, class_prior: Floats | None, settings: Tempering) -> None:
        guess = self.trust.even if class_prior is None else class_prior
        arguments = *self.parameters, 1, (guess, *settings)
        self.merged.sum(_core.kernels.leave_one_out_step, *arguments, state=self._state)


class TableAuto(Auto, TableMethod):
    rounds = _TableRounds

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        rows = 2 * n_tasks + 4 * pairs.size + 12 * pairs.n_workers + pairs.n_classes
        return 8.0 * self.table_width(pairs) * rows

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        tables = self._tables(*self.settled(pairs, stats))[0]
        return tables._replace(right=tables.right[:-1], wrong=tables.wrong[:-1])

    def tempered(self, sources: Sources, trust: Trust, counts: Counts, stats: Stats) -> Predictor:
        require_table_room(sources.by_worker, self.table_width(sources.pairs))
        tables, spread = self._tables(sources, trust, counts)
        settings = tempering(trust.doubt, spread, stats, count_tasks(stats))
        guess = trust.even if (fixed := self.fixed_shares) is None else fixed
        if fixed is None:
            # A class that nobody has given is so seldom expected as an error. With a prior to
            # match, the first vote for it counts as any other would.
            least = _core.kernels.LEAST_USE / len(guess)
            tables = tables._replace(prior=tables.prior.clip(least))
        return predictors.tempered(table_in_logs(tables), guess, *settings)

    def _tables(self, sources: Sources, trust: Trust, counts: Counts) -> tuple[Confusions, float]:
        """With a last row for a new worker. Also returns the spread of the rows."""
        tilts, n_classes = _core.kernels.Tilts(trust), sources.pairs.n_classes
        table, totals, prior, _, _, skews = tilts.fit(counts, SETTLING_STEPS, self.fixed_shares)
        table /= totals[sources.pairs.worker]
        own, skew = (sources.of_worker, slice(n_classes)), None
        if skews is not None:
            skew = (skews[0].reshape(totals.shape) - skews[1][:, None])[own].clip(1e-6)
        seen, errors = table[sources.pair_at, :n_classes], tilts.off_diagonal[:, :n_classes]
        right, wrong = (tilts.right / totals)[own], (tilts.wrong / totals)[own]
        return Confusions(prior[:n_classes], seen, right, wrong, errors, skew), tilts.spread
