"""The nodes of a scoring rule, which is all that is left of a method when new tasks are scored.

docs/model-format.md gives their formulas, and csrc/score.c applies them. An array by worker has
a last row for a new worker.
"""

from typing import NamedTuple

import numpy as np

from .._core.score import BLEND_FLOOR, CORRECTION_FLOOR, Rule
from .._core.shard import Pairs
from .._utils.types import Floats, Values

_VOTE, _TABLE, _RATINGS, _MIX, _BLEND, _, _CORRECT, _SOURCES, _TEMPER, _LISTED = range(1, 11)


class Predictor(NamedTuple):
    head: tuple[float, ...]
    """Its kind, and its settings."""
    arrays: tuple[Values | None, ...] = ()
    children: tuple["Predictor", ...] = ()


def vote(
    by_worker: Floats, by_pair: Floats | None = None, log_prior: Floats | None = None
) -> Predictor:
    """A label adds its pair's weight, or else its worker's, to its own class.

    With a log_prior the sums are log-odds. Without one they are votes, and give shares.
    """
    return Predictor((_VOTE,), (log_prior, by_worker, by_pair))


def table(*logs: Floats, skew: Floats | None, worker_prior: Floats | None) -> Predictor:
    """`logs` are those of the first five arrays of `Confusions`."""
    return Predictor((_TABLE,), (*logs, skew, worker_prior))


def ratings(raters: Floats, prior: Floats) -> Predictor:
    return Predictor((_RATINGS,), (prior, raters))


def mixed(first: Predictor, second: Predictor, share: float) -> Predictor:
    """`share` is the second's."""
    return Predictor((_MIX, share), (), (first, second))


def blended(model: Predictor, weights: Floats, model_power: float, vote_power: float) -> Predictor:
    """A model's probabilities, tempered with a weighted vote as in kernels/blend.pxi."""
    head = _BLEND, model_power, vote_power, 0, BLEND_FLOOR
    return Predictor(head, (weights,), (model,))


def by_source(inner: Predictor, source: Values, worth: Floats) -> Predictor:
    """A source's labels on a task are together worth at most worth[source] votes."""
    return Predictor((_SOURCES,), (source, worth), (inner,))


def tempered(table: Predictor, guess: Floats, *settings: float) -> Predictor:
    """With the settings of `temper_block` in kernels/caution.pxi."""
    return Predictor((_TEMPER, *settings), (guess,), (table,))


def sparse(rows: Values, n_rows: int, columns: Values, values: Floats) -> tuple[Values, ...]:
    """The three arrays of a sparse table, from its entries in order."""
    return np.append(0, np.bincount(rows, minlength=n_rows).cumsum()), columns, values


def listed(source: Values, arrays: tuple[Values, ...], *settings: float) -> Predictor:
    """With the arrays of csrc/shortlist.h, and then those of the sparse tables."""
    return Predictor((_LISTED, *settings), (source, *arrays))


def corrected(
    inner: Predictor, power: float, mixing: Floats, trust: Floats, bias: Floats
) -> Predictor:
    """With an audit's correction, as in kernels/correction.pxi."""
    return Predictor((_CORRECT, power, CORRECTION_FLOOR), (mixing, trust, bias), (inner,))


def build_rule(
    root: Predictor,
    pairs: Pairs,
    scale: Floats | None = None,
    takes_numbers: bool = False,
    silent: Floats | None = None,
) -> Rule:
    sizes = np.array([pairs.n_classes, pairs.n_workers, pairs.size, takes_numbers])
    arrays = [sizes, pairs.worker_start, pairs.label, scale, silent, *_arrays(root)]
    flat = [np.empty(0) if array is None else array.ravel() for array in arrays]
    return Rule(np.concatenate([x for array in flat for x in ([len(array)], array)], dtype=float))


def _arrays(node: Predictor) -> list[Values | None]:
    below = [array for child in node.children for array in _arrays(child)]
    return [np.array(node.head), *node.arrays, *below]
