"""All that is kept for the sake of model files of version 1: their layout, and their default."""

from typing import Any

import numpy as np

from .._core.shard import Counts, Pairs
from .._utils.types import Values
from ..em import predictors
from ..em.leave_one_out import ONE_TIER, LeaveOneOutModel
from ..em.method import Method, only_tasks
from ..em.predictors import Predictor
from ..em.stats import SCALAR, Shapes, Stats, sum_by_worker, typical_accuracy
from ..em.tables import Confusions, require_table_room, sum_rows_by_worker, table_predictor
from ..methods.auto import Auto
from ..methods.auto.one_answer import nobody_varies
from ..methods.auto.one_coin import OneCoinModel

_RENAMED = {"hits": "correct", "states": "confusion"}
_COUNTS = ("correct", "confusion", "tiers", "coin")
_LOSSES = ("loss", "coin_loss", "regret")
_PLAIN = LeaveOneOutModel("confusion", ONE_TIER)
_TIERED = LeaveOneOutModel("tiers", np.array([-1.25, 0.0, 1.25]))
_BLEND = 0.35, 0.7, 0.0


def entries(header: dict[str, Any], n_pairs: int) -> list[Any]:
    """The names and shapes of the arrays. Version 1 stores every statistic as a `Counts`."""
    return [[name, (n_pairs, columns), (length,)] for name, columns, length in header["totals"]]


def migrate(pairs: Pairs, saved: Stats) -> dict[str, Any]:
    stats = {_RENAMED.get(name, name): value for name, value in saved.items()}
    if (glad := stats.pop("ability", None)) is not None:
        by_worker = (sum_by_worker(pairs, column) for column in glad.by_pair.T)
        stats["weighted_ability"], stats["information"] = by_worker
        stats["easiness"] = float(glad.by_state[0])
    if (losses := stats.pop("losses", None)) is not None:
        stats.update(zip(_LOSSES, losses.by_state.tolist(), strict=True))
    return stats


def method_of(method: Method, stats: Stats) -> Method:
    """Such a model keeps its statistics when it is saved again, and they tell it apart."""
    if isinstance(method, Auto) and "regret" in stats:
        return _FirstAuto(np.empty(0), {"max_iter": method.max_iter, "tol": method.tol})
    return method


class _FirstAuto(Auto):
    """It predicts as it did, until an update hands its counts to today's default."""

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        counts = {name: x for name, x in super().layout(pairs).items() if name in _COUNTS}
        return counts | dict.fromkeys(_LOSSES, SCALAR)

    def for_update(self, pairs: Pairs, stats: Stats) -> tuple[Method, Stats]:
        # One loss stood for both richer models. The one-coin model's lag behind it is all the
        # evidence of shared errors that there is, so it serves as the tiers' gain.
        rich, coin = -stats["loss"], -stats["coin_loss"]
        known = {
            **stats,
            "start": only_tasks(pairs, stats["confusion"].by_state[: pairs.n_classes]),
            "effective_labels": pairs.worker_count,
            "group": np.zeros(pairs.n_workers),
            "plain_log_likelihood": min(rich, coin) if "tiers" in stats else rich,
            "tiered_log_likelihood": rich,
            "coin_log_likelihood": coin,
        }
        method = Auto(np.empty(0), vars(self))
        return method, {name: known[name] for name in method.layout(pairs)}

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        return _confusions(_PLAIN, pairs, stats["confusion"])

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        if nobody_varies(pairs):
            ones = np.ones(pairs.n_workers + 1)
            return predictors.blended(predictors.vote(0 * ones), ones, *_BLEND)
        n_tasks = float(stats["coin"].by_state.sum())
        behind = (stats["coin_loss"] - stats["loss"] + 10) / max(pairs.n_labels - n_tasks, 1)
        allowance = 0.03 / max(stats["regret"] / max(n_tasks, 1) / 0.02, 1)
        caution = min(max(behind / allowance, 0.0), 1.0) ** 2
        sharp = OneCoinModel().predictor(pairs, stats["coin"])
        if caution == 0:
            return sharp
        require_table_room(pairs, self.table_width(pairs))
        newcomer = typical_accuracy(pairs, stats)
        model = table_predictor(pairs, self.confusions(pairs, stats), newcomer)
        if "tiers" in stats:
            tiered = table_predictor(pairs, _confusions(_TIERED, pairs, stats["tiers"]), newcomer)
            model = predictors.mixed(model, tiered, 0.8)
        cautious = predictors.blended(model, _PLAIN.vote(pairs, stats["confusion"]), *_BLEND)
        return cautious if caution == 1 else predictors.mixed(sharp, cautious, caution)


def _confusions(model: LeaveOneOutModel, pairs: Pairs, counts: Counts) -> Confusions:
    """A task's prior is summed over the tasks of its workers, who have 4 more in each tier."""
    confusions = model.confusions(pairs, counts)
    n_states = len(confusions.prior)
    met = np.vstack([sum_rows_by_worker(pairs, counts.by_pair[:, :n_states]), np.zeros(n_states)])
    return confusions._replace(worker_prior=met + 4 * model.n_tiers * confusions.prior)
