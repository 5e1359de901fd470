"""All that is kept for the sake of model files of versions 1 and 2.

Their default mixed three models: a plain one, one with three tiers of difficulty, and a one-coin
model. Such a model keeps its statistics and predicts as it did, until an update hands the plain
model's counts to today's default.
"""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs, padded_width
from .._em import predictors
from .._em.method import Method
from .._em.predictors import Predictor
from .._em.shared_tasks import mean_weights
from .._em.stats import (
    SCALAR,
    Shapes,
    Stats,
    counts_shapes,
    log_odds,
    sum_by_worker,
    typical_accuracy,
)
from .._em.tables import (
    Confusions,
    TableMethod,
    require_table_room,
    sum_rows_by_worker,
    table_predictor,
)
from .._methods import shrunk
from .._methods.auto import Auto
from .._methods.auto_lists import MOST_TABLED, ListAuto, listed_counts
from .._methods.auto_tables import TableAuto
from .._utils.types import Floats, Values

_RENAMED = {"hits": "correct", "states": "confusion"}
_LOSSES = ("loss", "coin_loss", "regret")
_ONE_TIER, _TIERS = np.zeros(1), np.array([-1.25, 0.0, 1.25])
_MOST_TIERED_CLASSES = 32


def version1_entries(header: dict[str, Any], n_pairs: int) -> list[Any]:
    """The names and shapes of the arrays. Version 1 stores every statistic as a `Counts`."""
    return [[name, (n_pairs, columns), (length,)] for name, columns, length in header["totals"]]


def from_version1(pairs: Pairs, saved: Stats) -> dict[str, Any]:
    stats = {_RENAMED.get(name, name): value for name, value in saved.items()}
    if (glad := stats.pop("ability", None)) is not None:
        by_worker = (sum_by_worker(pairs, column) for column in glad.by_pair.T)
        stats["weighted_ability"], stats["information"] = by_worker
        stats["easiness"] = float(glad.by_state[0])
    if (losses := stats.pop("losses", None)) is not None:
        stats.update(zip(_LOSSES, losses.by_state.tolist(), strict=True))
    return stats


def from_version2(stats: Stats) -> dict[str, Any]:
    """Its minimax_entropy never had the paper's settings."""
    return {**stats, "published": 0.0} if "n_effects" in stats else dict(stats)


def method_of(method: Method, stats: Stats) -> Method:
    """The statistics tell an earlier default apart, also once it has been saved again."""
    if not (isinstance(method, Auto) and "coin" in stats):
        return method
    return _recast(method, _Version1Auto if "regret" in stats else _Version2Auto)


def _recast(method: Method, kind: type[Auto]) -> Method:
    """With the same options and classes."""
    other = kind(method.classes, {})
    vars(other).update(vars(method))
    return other


class _Version2Auto(TableAuto):
    """It predicts by the rule in its file."""

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        layout = _counts_layout(self, pairs) | {"start": counts_shapes(pairs, 0, pairs.n_classes)}
        models = ["plain", "coin"] + ["tiered"] * ("tiers" in layout)
        layout |= dict.fromkeys(("effective_labels", "group"), ((pairs.n_workers,),))
        return layout | {f"{model}_log_likelihood": SCALAR for model in models}

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        return _confusions(pairs, stats["confusion"], _ONE_TIER, mean_weights(pairs, stats))

    def for_update(self, pairs: Pairs, stats: Stats) -> tuple[Method, Stats]:
        gain = stats.get("tiered_log_likelihood", stats["plain_log_likelihood"])
        gain -= stats["plain_log_likelihood" if "tiers" in stats else "coin_log_likelihood"]
        return self._handed_over(pairs, stats, mean_weights(pairs, stats), stats["group"], gain)

    def _handed_over(
        self, pairs: Pairs, stats: Stats, weights: Floats, group: Floats, gain: float
    ) -> tuple[Method, Stats]:
        """`gain` is the nats by which a model of shared errors led, in the earlier fit."""
        counts, n_votes = stats["confusion"], weights * pairs.worker_count
        n_tasks = float(counts.by_state.sum())
        # Which labels were checked was not kept. All were, where tasks average two labels.
        n_extra = max(float(n_votes.sum()) - n_tasks, 0)
        checked = n_votes * min(2 * n_extra / max(n_votes.sum(), 1e-100), 1)
        # A correlation c among the n labels of a task gains about c^2 n (n - 1) / 4 nats.
        n_meetings = n_extra * (1 + n_extra / max(n_tasks, 1e-100))
        correlation = min((4 * max(gain, 0) / max(n_meetings, 1)) ** 0.5, 1)
        most = n_extra * (accuracy := typical_accuracy(pairs, stats)) * (1 - accuracy)
        counts = Counts(counts.by_pair * weights[pairs.worker, None], counts.by_state)
        is_listed = pairs.n_classes > MOST_TABLED
        return _recast(self, ListAuto if is_listed else TableAuto), {
            "correct": stats["correct"],
            **(listed_counts(pairs, counts) if is_listed else {"confusion": counts}),
            "checked": checked,
            "group": np.abs(group),
            "worth": np.ones(pairs.n_workers),
            "shared_errors": correlation * most,
            "shared_error_squares": 0.0,
            "most_shared_errors": most,
        }


class _Version1Auto(_Version2Auto):
    """Its file has no rule, so the rule is made here."""

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        return _counts_layout(self, pairs) | dict.fromkeys(_LOSSES, SCALAR)

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        return _with_worker_prior(pairs, stats["confusion"], _ONE_TIER)

    def for_update(self, pairs: Pairs, stats: Stats) -> tuple[Method, Stats]:
        ones, gain = np.ones(pairs.n_workers), stats["coin_loss"] - stats["loss"]
        return self._handed_over(pairs, stats, ones, 0 * ones, gain)

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        if (np.diff(pairs.worker_start) <= 1).all():  # nobody varied their answer
            ones = np.ones(pairs.n_workers + 1)
            return predictors.blended(predictors.vote(0 * ones), ones, *shrunk.POWERS)
        coin, counts = stats["coin"], stats["confusion"]
        n_tasks = float(coin.by_state.sum())
        behind = (stats["coin_loss"] - stats["loss"] + 10) / max(pairs.n_labels - n_tasks, 1)
        allowance = 0.03 / max(stats["regret"] / max(n_tasks, 1) / 0.02, 1)
        caution = min(max(behind / allowance, 0.0), 1.0) ** 2
        odds = log_odds(_accuracy(pairs, coin.by_pair[:, 0]), pairs.n_classes)
        prior = _core.kernels.smoothed_shares(coin.by_state, pairs.n_classes)
        sharp = predictors.vote(odds, log_prior=np.log(prior))
        if caution == 0:
            return sharp
        require_table_room(pairs, self.table_width(pairs))
        newcomer = typical_accuracy(pairs, stats)
        model = table_predictor(pairs, self.confusions(pairs, stats), newcomer)
        if "tiers" in stats:
            tiered = _with_worker_prior(pairs, stats["tiers"], _TIERS)
            model = predictors.mixed(model, table_predictor(pairs, tiered, newcomer), 0.8)
        accuracy = _accuracy(pairs, counts.by_pair[np.arange(pairs.size), pairs.label])
        cautious = predictors.blended(model, shrunk.vote_weights(pairs, accuracy), *shrunk.POWERS)
        return cautious if caution == 1 else predictors.mixed(sharp, cautious, caution)


def _counts_layout(method: TableMethod, pairs: Pairs) -> dict[str, Shapes]:
    layout = TableMethod.layout(method, pairs) | {"coin": counts_shapes(pairs, 1, pairs.n_classes)}
    if pairs.n_classes <= _MOST_TIERED_CLASSES:
        width = padded_width(len(_TIERS) * pairs.n_classes)
        layout["tiers"] = counts_shapes(pairs, width, width)
    return layout


def _accuracy(pairs: Pairs, right: Floats, weights: Any = 1) -> Floats:
    """From each pair's right labels: each worker's shrunk accuracy, and then the crowd's."""
    right, counts = sum_by_worker(pairs, right), pairs.worker_count
    mean = ((weights * right).sum() + 1) / ((weights * counts).sum() + 2)
    strength = shrunk.ACCURACY_STRENGTH
    return np.append((right + strength * mean) / (counts + strength), mean)


def _confusions(pairs: Pairs, counts: Counts, offsets: Floats, weights: Floats) -> Confusions:
    """Those of `shrunk`, with workers' weights, and tiers that add `offsets` to the log-odds."""
    k, n_tiers, same = pairs.n_classes, len(offsets), np.eye(pairs.n_classes, dtype=bool)
    by_class = counts.by_pair[:, : k * n_tiers].reshape(-1, n_tiers, k).sum(axis=1)
    accuracy = _accuracy(pairs, by_class[np.arange(pairs.size), pairs.label], weights)
    mean = accuracy[-1]
    even = np.where(same, mean, (1 - mean) / (k - 1))
    pooled = k * even
    np.add.at(pooled, pairs.label, by_class * weights[pairs.worker, None])
    crowd = (1 - shrunk.POOLING) * even + shrunk.POOLING * pooled / pooled.sum(axis=0)
    right = crowd.diagonal()
    odds = np.outer(np.exp(offsets), right / (1 - right) * (1 - mean) / mean).ravel()
    spread = np.tile(crowd * ~same / (1 - right), n_tiers)
    return shrunk.shrunk_confusions(pairs, counts, accuracy[:-1], odds, spread)


def _with_worker_prior(pairs: Pairs, counts: Counts, offsets: Floats) -> Confusions:
    """A task's prior is summed over the tasks of its workers, who have 4 more in each tier."""
    confusions = _confusions(pairs, counts, offsets, np.ones(pairs.n_workers))
    n_states = len(confusions.prior)
    met = np.vstack([sum_rows_by_worker(pairs, counts.by_pair[:, :n_states]), np.zeros(n_states)])
    return confusions._replace(worker_prior=met + 4 * len(offsets) * confusions.prior)
