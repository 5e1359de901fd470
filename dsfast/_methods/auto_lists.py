"""The default with many classes, where work and memory follow the labels.

A task is scored on a shortlist of classes, and a model keeps only the cells that occur.
A cell is a pair with a true class, and its key is pair * n_classes + true.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._core.shard import Counts, ListedCrowd, Pairs
from .._em import predictors
from .._em.predictors import Predictor
from .._em.stats import NO_CELLS, CellCounts, Shapes, Stats, count_tasks, counts_shapes
from .._labels.rows import pair_keys
from .._utils.checks import count_within_limit
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Offsets, Values
from .._utils.values import unrolled
from .auto import Auto, Rounds, Tempering, scaled, tempering
from .sources import Sources

if TYPE_CHECKING:
    from .._core.baseline import CellFit, Trust

MOST_TABLED = 32
"""Up to so many classes, the default keeps whole matrices."""
LEAST_KEPT = 0.01
"""A model keeps an error's cell from this count up. Smaller ones join the errors on the rest."""
STRAY, LEAST_HINT = 2.0, 1 / 32
"""A hint is the share of a label on another class, less so many labels, from that share up."""
_BYTES_AN_ENTRY = 150


class Cells(NamedTuple):
    """How the cells add up: to rows, a source with a true class, and to the crowd's confusions."""

    pair: Codes
    """[cell], as are the next two."""
    row: Codes
    confusion: Codes
    row_source: Codes
    """[row], rising, as are the next two."""
    row_true: Codes
    row_pair: Codes
    """The pair in which its source gives that class, or -1."""
    confusion_true: Codes
    """[confusion], rising, as is the last."""
    confusion_label: Codes

    @classmethod
    def of(cls, pairs: Pairs, keys: Offsets) -> Cells:
        n_classes = pairs.n_classes
        pair, true = np.divmod(keys, n_classes)
        rows, row = np.unique(pair_keys(pairs.worker[pair], true, n_classes), return_inverse=True)
        kinds, kind = np.unique(pair_keys(true, pairs.label[pair], n_classes), return_inverse=True)
        given = np.append(pair_keys(pairs.worker, pairs.label, n_classes), -1)
        at = given[:-1].searchsorted(rows)
        by_row = *np.divmod(rows, n_classes), np.where(given[at] == rows, at, -1)
        arrays = pair, row, kind, *by_row, *np.divmod(kinds, n_classes)
        return cls(*(array.astype(np.int32) for array in arrays))

    @property
    def true(self) -> Codes:
        """[cell]"""
        return self.row_true[self.row]

    def hints(self, pairs: Pairs, counts: Floats) -> tuple[Values, ...]:
        """The other true classes that often lie behind a label, and how often, from flat counts.

        It is a sparse table, with a row for each label, from everyone, and then for each pair.
        """
        by_cell, rest = np.split(counts[:, 0], [len(self.pair)])
        by_pair = np.bincount(self.pair, by_cell, pairs.size) + rest
        by_kind = np.bincount(self.confusion, by_cell, len(self.confusion_true))
        totals = np.append(np.bincount(pairs.label, by_pair, pairs.n_classes), by_pair)
        shared, own = np.flatnonzero(by_kind > STRAY), np.flatnonzero(by_cell > STRAY)
        shared = shared[self.confusion_label[shared].argsort(kind="stable")]
        row = np.append(self.confusion_label[shared], pairs.n_classes + self.pair[own])
        label = np.append(self.confusion_label[shared], pairs.label[self.pair[own]])
        true = np.append(self.confusion_true[shared], self.row_true[self.row[own]])
        share = (np.append(by_kind[shared], by_cell[own]) - STRAY) / totals[row]
        kept = (true != label) & (share > LEAST_HINT * (1 - 1e-9))
        return predictors.sparse(row[kept], len(totals), true[kept], share[kept])


class _Pooled(NamedTuple):
    """A model's counts by source."""

    keys: Offsets
    """They may repeat."""
    counts: Floats
    rest: Counts

    def on(self, keys: Offsets) -> Counts:
        """Flat, as the kernels count, for cells that include its own."""
        by_cell: Values = np.bincount(keys.searchsorted(self.keys), self.counts, len(keys))
        return Counts(np.append(by_cell, self.rest.by_pair)[:, None], self.rest.by_state)


class _ListRounds(Rounds):
    @staticmethod
    def pooled(sources: Sources, stats: Stats) -> tuple[_Pooled, Floats]:
        cells, rest = stats["cells"], sources.pooled(stats["rest"])
        pair = sources.pair_at[cells.pair]
        given = rest.by_pair[:, 0] + np.bincount(pair, cells.count, sources.pairs.size)
        return _Pooled(pair_keys(pair, cells.true, len(rest.by_state)), cells.count, rest), given

    def start(self, weights: Floats | None, earlier: _Pooled | None) -> None:
        voted, before = self._count(weights, earlier, None)
        hints = self._cells.hints(self.sources.pairs, voted.by_pair + before.by_pair)
        if len(hints[1]):
            voted, before = self._count(weights, earlier, hints)
        scale, self._fit = self.trust.scale, _core.kernels.CellFit(self.trust, self._cells)
        self.fixed = scaled(Counts(voted.by_pair.copy(), voted.by_state.copy()), 1 / scale - 1)
        self.fixed += scaled(before, 1 / scale)
        self.counts = voted
        self.counts += self.fixed

    def _count(
        self, weights: Floats | None, earlier: _Pooled | None, hints: tuple[Values, ...] | None
    ) -> tuple[Counts, Counts]:
        """Make the shortlists and their cells. Returns the start's counts, and the earlier ones."""
        merged, kernels = self.merged, _core.kernels
        state = self._state = merged.map(kernels.list_classes, weights, hints)
        n_entries = merged.sum(kernels.count_entries, state=state)
        what = "scoring each label under each of its task's classes"
        require_memory(_BYTES_AN_ENTRY * n_entries, what)
        count_within_limit(n_entries, "pairs of a label and a candidate class of its task")
        found = merged.sum(kernels.find_cells, state=state) + ([earlier.keys] if earlier else [])
        keys = found[0] if len(found) == 1 else _distinct(np.concatenate(found))
        self._cells = Cells.of(self.sources.pairs, keys)
        voted = merged.sum(kernels.count_cells, keys, state=state)
        nothing = Counts(np.zeros(voted.by_pair.shape), np.zeros(voted.by_state.shape))
        return voted, earlier.on(keys) if earlier else nothing

    def step(self) -> float:
        crowd = self._fit.fit(self.counts)
        self.counts = self.merged.sum(_core.kernels.shortlist_step, crowd, state=self._state)
        self.counts += self.fixed
        self._miss = crowd.sources[:, 1]
        return float(self.counts.change)

    def skill(self) -> Floats:
        return -self._miss

    def kept_counts(self) -> dict[str, Any]:
        sources, cells, scale = self.sources, self._cells, self.trust.scale
        by_cell, rest = np.split(scale * self.counts.by_pair[:, 0], [len(cells.pair)])
        kept, rest = _pruned(sources.pairs, CellCounts(cells.pair, cells.true, by_cell), rest)
        if sources.pairs is not sources.by_worker:
            sizes = np.bincount(kept.pair, minlength=sources.pairs.size)
            pair, at = unrolled(sources.pair_at, sizes.tolist())
            kept = CellCounts(pair, kept.true[at], kept.count[at] * sources.shares()[pair])
        by_source = Counts(rest, scale * self.counts.by_state)
        return {"cells": kept, "rest": sources.shared_out(by_source)}

    def settle(self, class_prior: Floats | None) -> tuple[Floats, float]:
        self.parameters = self._fit.fit(self.counts, class_prior)
        sums = self.merged.sum(_core.kernels.listed_dependence, self.parameters, state=self._state)
        return sums, self._fit.spread

    def write(self, class_prior: Floats | None, settings: Tempering) -> None:
        self.merged.sum(_core.kernels.answer_listed, self.parameters, settings, state=self._state)


class ListAuto(Auto):
    rounds = _ListRounds
    lists_classes = True

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        rest = counts_shapes(pairs, 1, pairs.n_classes)
        return super().layout(pairs) | {"cells": NO_CELLS, "rest": rest}

    def widened(self, old: Pairs, stats: Stats, pairs: Pairs) -> dict[str, Any]:
        listed = listed_counts(old, stats["confusion"]) if "confusion" in stats else {}
        return super().widened(old, {**stats, **listed}, pairs)

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        """Before the shortlists are known, and checked in their turn."""
        return _BYTES_AN_ENTRY * (pairs.size + pairs.n_classes + n_tasks)

    def tempered(self, sources: Sources, trust: Trust, counts: _Pooled, stats: Stats) -> Predictor:
        pairs, (cells, flat, fit, crowd) = sources.pairs, self._fitted(trust, counts)
        is_error = fit.confused > 0
        true, label = cells.confusion_true[is_error], cells.confusion_label[is_error]
        arrays = (
            *crowd[:3],
            *predictors.sparse(pairs.worker, pairs.n_workers, pairs.label, crowd.errors),
            *predictors.sparse(cells.pair, pairs.size, cells.true, crowd.cells[:, 0]),
            *predictors.sparse(cells.row_source, pairs.n_workers, cells.row_true, fit.met),
            *predictors.sparse(true, pairs.n_classes, label, fit.confused[is_error]),
            *cells.hints(pairs, flat.by_pair),
        )
        settings = tempering(trust.doubt, fit.spread, stats, count_tasks(stats))
        return predictors.listed(sources.of_worker, arrays, *settings)

    def confusion(self, pairs: Pairs, stats: Stats) -> Floats:
        sources, trust, counts = self.settled(pairs, stats)
        pairs, (cells, _, fit, crowd) = sources.pairs, self._fitted(trust, counts)
        n_sources, size = pairs.n_workers, pairs.n_classes
        table, confused = np.zeros((n_sources, size, size)), np.zeros((size, size))
        errors, met = np.zeros((2, n_sources, size))
        table[pairs.worker[cells.pair], cells.true, pairs.label[cells.pair]] = crowd.cells[:, 0]
        errors[pairs.worker, pairs.label] = crowd.errors
        met[cells.row_source, cells.row_true] = fit.met
        confused[cells.confusion_true, cells.confusion_label] = fit.confused
        _core.kernels.listed_confusion(pairs, crowd, table, errors, met, confused)
        return table[sources.of_worker[:-1]]

    def _fitted(self, trust: Trust, counts: _Pooled) -> tuple[Cells, Counts, CellFit, ListedCrowd]:
        keys = _distinct(counts.keys)
        fit = _core.kernels.CellFit(trust, cells := Cells.of(trust.pairs, keys))
        return cells, (flat := counts.on(keys)), fit, fit.fit(flat, self.fixed_shares)


def listed_counts(pairs: Pairs, table: Counts) -> dict[str, Any]:
    """The statistics that stand for a whole table of counts."""
    pair, true = np.nonzero(table.by_pair[:, : pairs.n_classes])
    cells = CellCounts(pair, true, table.by_pair[pair, true])
    cells, rest = _pruned(pairs, cells, np.zeros(pairs.size))
    return {"cells": cells, "rest": Counts(rest, table.by_state[: pairs.n_classes])}


def _pruned(pairs: Pairs, cells: CellCounts, rest: Floats) -> tuple[CellCounts, Floats]:
    """The cells that a model keeps, and [pair, 1]: the rest with the others."""
    stays = (cells.count >= LEAST_KEPT) | (cells.true == pairs.label[cells.pair])
    rest = rest + np.bincount(cells.pair, cells.count * ~stays, pairs.size)
    return cells.where(stays), rest[:, None]


def _distinct(keys: Values) -> Offsets:
    """In rising order. np.unique would hash them first, which takes many times as long."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]
