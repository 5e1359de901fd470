"""All that is kept for the sake of model files of version 1."""

from typing import Any

from .._core.shard import Pairs
from ..em.stats import Stats, sum_by_worker

_RENAMED = {"hits": "correct", "states": "confusion"}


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
        stats["loss"], stats["coin_loss"], stats["regret"] = losses.by_state.tolist()
    return stats
