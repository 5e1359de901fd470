"""Ratings: a worker gives offset + slope * score + noise, and scores are normal."""

from typing import NamedTuple, cast

import numpy as np

from .. import _core
from .._core.shard import Pairs
from .._em import options, predictors
from .._em.method import Fit, Method, Run, count_correct
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import SCALAR, Shapes, Stats, sum_by_worker
from .._labels.classes import step_of
from .._utils.types import Floats, Values

STRENGTH = 20.0
"""Each worker's pseudo-ratings, with no offset, a slope of 1 and the crowd's noise."""
LEAST_NOISE = 0.01
"""As a share of the variance of all the ratings."""
LEAST_PULL = 1 / 3
"""Likewise, of the pseudo-ratings' scores. Without it, slopes run free where tasks are alike."""
REPORTED_PRIOR = 0.1
"""The prior's strength in a reported score. In full, it would pull all scores to the middle."""
CLASS_SPREAD = 0.5
"""The variance of a class around the score, in squared steps of the scale."""

_BY_WORKER = "ratings", "rating_squares", "scores", "score_squares", "products"
_BY_TASK = "tasks", "task_scores", "task_squares", "gold_tasks"


class Parameters(NamedTuple):
    """In units that put the scale's ends at -1 and 1. The arrays end with a new worker."""

    offset: Floats
    slope: Floats
    variance: Floats
    mean: float
    score_variance: float


class Ratings(Method):
    name = "ratings"
    is_rating = True
    max_iter = options.max_iter(30)
    tol = options.tol(1e-3)

    @property
    def scale(self) -> Floats:
        return cast(Floats, self.classes.scale)

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        own = dict.fromkeys(_BY_WORKER, ((pairs.n_workers,),)) | dict.fromkeys(_BY_TASK, SCALAR)
        return super().layout(pairs) | own

    def fit(self, shards: Shards) -> Fit:
        if shards.previous and shards.previous["tasks"] >= 1:
            start = regress(shards.pairs.worker_count - shards.own_labels, shards.previous)
        elif shards.given_start:
            start = regress(shards.pairs.worker_count, self._sums_of_start(shards))
        else:
            start = self._start(shards)
        name = shards.given_start or "votes"
        run = self.advance(shards, Run(name, self._e_step(shards, start), start))
        final = self._arguments(self.parameters(shards.pairs, run.counts), REPORTED_PRIOR)
        shards.sum(_core.kernels.write_rating_classes, *final)
        return run.finish(correct=count_correct(shards), **run.counts)

    def iterate(self, shards: Shards, run: Run) -> float:
        counts, old = shards.pairs.worker_count, run.parameters
        new = regress(counts, run.counts)
        if not shards.previous:  # an update stays on the scale of the earlier batches' sums
            new = anchored(new, counts, run.counts)
        run.parameters, run.counts = new, self._e_step(shards, new)
        moves = np.abs(new.slope - old.slope) + np.abs(np.log(new.variance / old.variance)) / 2
        shift = new.offset - old.offset + new.mean * (new.slope - old.slope)
        moves += np.abs(shift) / np.sqrt(new.variance)
        return float(counts @ moves[:-1] / counts.sum())

    def parameters(self, pairs: Pairs, stats: Stats) -> Parameters:
        return anchored(regress(pairs.worker_count, stats), pairs.worker_count, stats)

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        _, raters, prior = self._arguments(self.parameters(pairs, stats), REPORTED_PRIOR)
        return predictors.ratings(raters, prior)

    def worker_figures(self, pairs: Pairs, stats: Stats) -> dict[str, Floats]:
        found, (_, unit) = self.parameters(pairs, stats), self._units()
        figures = {
            "offset": unit * (found.offset + (found.slope - 1) * found.mean),
            "slope": found.slope,
            "noise": unit * np.sqrt(found.variance),
        }
        return {
            name: np.where(pairs.worker_count > 0, x[:-1], np.nan) for name, x in figures.items()
        }

    def class_shares(self, stats: Stats) -> Floats:
        n_tasks = stats["correct"].by_state
        return _core.kernels.smoothed_shares(n_tasks, len(n_tasks))

    def confusion(self, pairs: Pairs, stats: Stats) -> Floats:
        offset, slope, variance = (x[:-1, None, None] for x in self.parameters(pairs, stats)[:3])
        origin, unit = self._units()
        scale = (self.scale - origin) / unit
        distance = (scale - offset - slope * scale[:, None]) ** 2 / (2 * variance)
        chance = np.exp(distance.min(axis=2, keepdims=True) - distance)
        return chance / chance.sum(axis=2, keepdims=True)

    def _start(self, shards: Shards) -> Parameters:
        """Each score is the mean of its ratings, and all noise is their spread around it."""
        ones = np.ones(shards.pairs.n_workers + 1)
        plain = Parameters(0 * ones, ones, ones, 0.0, np.inf)
        sums, (n_tasks, _, _, n_gold) = shards.sum(
            _core.kernels.rating_step, *self._arguments(plain, 1)
        )
        x, xx, _, mm, xm = sums.sum(axis=0)
        n_means = n_tasks - n_gold  # each of which has put a variance of 1 into mm
        spread, n_spare = _spread(shards.n_labels, x, xx), shards.n_labels - n_means
        within = (xx - 2 * xm + mm - n_means) / n_spare if n_spare else spread / 2
        return plain._replace(variance=ones * max(within, LEAST_NOISE * spread))

    def _sums_of_start(self, shards: Shards) -> Stats:
        """As `_e_step` gives them, with each task's class by the stored posteriors as its score."""
        pairs, counts = shards.pairs, shards.sum(_core.kernels.count_classes)
        (origin, unit), size = self._units(), pairs.n_classes
        powers = ((self.scale - origin) / unit)[:, None] ** np.arange(3)
        (n, m, mm), x = (counts.by_pair[:, :size] @ powers).T, powers[pairs.label, 1]
        by_worker = (sum_by_worker(pairs, sums) for sums in (n * x, n * x * x, m, mm, m * x))
        sums = [*by_worker, *counts.by_state[:size] @ powers, 0]
        return dict(zip(_BY_WORKER + _BY_TASK, sums, strict=True))

    def _e_step(self, shards: Shards, parameters: Parameters) -> Stats:
        by_worker, by_task = shards.sum(_core.kernels.rating_step, *self._arguments(parameters, 1))
        sums = zip(_BY_WORKER + _BY_TASK, [*by_worker.T.copy(), *by_task.tolist()], strict=True)
        return {name: shards.with_previous(name, value) for name, value in sums}

    def _units(self) -> tuple[float, float]:
        low, high = (self.scale.min(), self.scale.max()) if len(self.scale) else (0, 0)
        return (low + high) / 2, (high - low) / 2 or 1.0

    def _arguments(self, found: Parameters, strength: float) -> tuple[Floats, Floats, Floats]:
        """The scale, each `ds_rater` and the `ds_score_prior` of csrc/ratings.h."""
        origin, unit = self._units()
        end, step = np.ptp(self.scale) / 2 / unit, step_of(self.scale) / unit
        prior = origin, unit, found.mean, strength / found.score_variance, -end, end
        raters = np.column_stack([found.offset, found.slope, 1 / found.variance])
        return self.scale, raters, np.array([*prior, CLASS_SPREAD * step**2])


def regress(counts: Floats, stats: Stats) -> Parameters:
    """The M-step, in which ratings and scores are measured from the mean rating."""
    n, x, xx, m, mm, xm = (np.append(sums, 0) for sums in (counts, *(stats[x] for x in _BY_WORKER)))
    n_labels, n_tasks = max(n.sum(), 1e-9), max(stats["tasks"], 1e-9)
    centre, spread = x.sum() / n_labels, _spread(n_labels, x.sum(), xx.sum())
    mean = stats["task_scores"] / n_tasks
    score_variance = max(stats["task_squares"] / n_tasks - mean**2, LEAST_NOISE * spread)
    xx, mm, xm = (
        z - centre * (a + b - centre * n) for z, a, b in [(xx, x, x), (mm, m, m), (xm, x, m)]
    )
    x, m, pull = x - centre * n, m - centre * n, STRENGTH * max(score_variance, LEAST_PULL * spread)
    slope = (xm + pull - x * m / (n + STRENGTH)) / ((mm - m * m / (n + STRENGTH)).clip(0) + pull)
    offset = (x - slope * m) / (n + STRENGTH)
    squares = (
        xx - 2 * slope * xm + slope**2 * mm + offset * (n * offset - 2 * x + 2 * slope * m)
    ).clip(0)
    variance = (squares + STRENGTH * squares.sum() / n_labels) / (n + STRENGTH)
    offset += (1 - slope) * centre
    return Parameters(offset, slope, variance.clip(LEAST_NOISE * spread), mean, score_variance)


def anchored(found: Parameters, counts: Floats, stats: Stats) -> Parameters:
    """On the scale of the workers who follow the scores, as far as gold has not fixed it."""
    weights = np.append(counts, 0) * found.slope.clip(0, 1) ** 2
    if not weights.sum() > 1e-9:
        return found
    weights /= weights.sum()
    free = 1 - min(stats["gold_tasks"] / max(stats["tasks"], 1e-9), 1)
    shift, stretch = free * (weights @ found.offset), 1 + free * (weights @ found.slope - 1)
    slope = found.slope / stretch
    offset = found.offset - slope * shift
    is_new = np.append(counts == 0, True)
    offset[is_new], slope[is_new] = 0, 1
    moved = shift + stretch * found.mean, stretch**2 * found.score_variance
    return Parameters(offset, slope, found.variance, *moved)


def _spread(count: float, total: float, squares: float) -> float:
    """The variance of the ratings."""
    return max(squares / count - (total / count) ** 2, 1e-8)
