"""Running several methods on the same labels, side by side."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from .._core.score import decide
from .._utils.checks import aligned, distributions, one_of
from .._utils.types import Floats
from .._utils.values import index_of, preview, to_list
from ..labels.frames import build_frame
from ..labels.gold import gold_mapping, match_gold
from ..labels.matrix import LabelMatrix, as_label_matrix
from ..methods import METHODS
from ..models.aggregate import aggregate
from ..models.prediction import Prediction
from .scores import Truth

MOST_EBCC_CLASSES = 100
"""Its tables grow as the square of the classes, and it may rebuild them 1,500 times."""


class Comparison:
    """A table of methods. `rows` maps each name to its columns; `str` lays them out.

    Every row has seconds and n_iter. With a truth it has the fields of `Scores`; without, it
    has agreement_<name>, the share of tasks on which it agrees with each method.
    """

    def __init__(self, rows: dict[str, dict[str, Any]]) -> None:
        self.rows = rows

    def to_frame(self, *, backend: str = "pandas") -> Any:
        """The table as a frame. `method` is its index in pandas, and else its first column."""
        rows = list(self.rows.values())
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        frame = build_frame({"method": list(self.rows), **columns}, backend)
        return frame.set_index("method") if backend == "pandas" else frame

    def __repr__(self) -> str:
        columns = list(next(iter(self.rows.values())))
        table = [["method", *(column.removeprefix("agreement_") for column in columns)]]
        table += [[name, *map(_cell, row.values())] for name, row in self.rows.items()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in table
        ]
        if "accuracy" not in columns:
            lines.append("With no truth, the columns give the share of tasks on which two agree.")
        return "\n".join(lines)


def compare(
    votes: Any, truth: Any = None, methods: Any = None, *, n_threads: int = 1
) -> Comparison:
    """Run methods on the same labels, and score them against a mapping from task to true label.

    `methods` is a list of names and functions, or a dict from your names to either; by default,
    every method, but for ebcc above 100 classes. A function takes the LabelMatrix. It returns a
    result, a mapping from task to label, a label for each of `votes.tasks`, or probabilities
    [task, class].
    """
    votes = as_label_matrix(votes)
    entrants = _entrants(default_methods(votes) if methods is None else methods, n_threads)
    encoded = None if truth is None else Truth(truth, votes.tasks, votes.classes, None)
    rows: dict[str, dict[str, Any]] = {}
    winners = {}
    for name, function in entrants.items():
        started = perf_counter()
        answer = function(votes)
        rows[name] = {
            "seconds": perf_counter() - started,
            "n_iter": getattr(answer, "n_iter", None),
        }
        proba, has_probabilities = _as_probabilities(answer, votes, name)
        answered = proba.sum(axis=1) > 0
        if encoded is None:
            winners[name] = np.where(answered, decide(proba)[0], -1)
            continue
        scores = encoded.scores(proba, answered, None)
        if not has_probabilities:
            scores = replace(scores, log_loss=np.nan, calibration_error=np.nan)
        rows[name] = {k: x for k, x in asdict(scores).items() if x is not None} | rows[name]
    for name, own in winners.items():
        for other, theirs in winners.items():
            both = (own >= 0) & (theirs >= 0)
            rows[name][f"agreement_{other}"] = (
                float((own == theirs)[both].mean()) if both.any() else np.nan
            )
    return Comparison(rows)


def default_methods(votes: LabelMatrix) -> list[str]:
    names = [
        name
        for name in METHODS
        if (name != "ratings" or votes.ordered) and votes.n_classes <= METHODS[name].most_classes
    ]
    if votes.n_classes <= MOST_EBCC_CLASSES:
        return names
    warnings.warn(
        f"ebcc is left out, since it is very slow with {votes.n_classes:,} classes. Name it among "
        "the methods to run it.",
        stacklevel=3,
    )
    return [name for name in names if name != "ebcc"]


def _entrants(methods: Any, n_threads: int) -> dict[str, Callable[[LabelMatrix], Any]]:
    if isinstance(methods, str) or callable(methods):
        methods = [methods]
    if not isinstance(methods, Mapping):
        listed = list(methods)
        methods = {m if isinstance(m, str) else getattr(m, "__name__", repr(m)): m for m in listed}
        if len(methods) < len(listed):
            raise ValueError("two methods have the same name; give a dict from names to methods")
    if not methods:
        raise ValueError("there are no methods to compare")
    return {
        str(name): method
        if callable(method)
        else partial(aggregate, method=one_of(method, "method", METHODS), n_threads=n_threads)
        for name, method in methods.items()
    }


def _as_probabilities(answer: Any, votes: LabelMatrix, name: str) -> tuple[Floats, bool]:
    """[task, class], all zero for a task without an answer; and whether they are graded."""
    shape = votes.n_tasks, votes.n_classes
    if hasattr(answer, "reindex") and answer.ndim == 2:
        answer = aligned(answer, f"the frame from {name}", votes.tasks, votes.classes).to_numpy()
    if isinstance(answer, Prediction):
        tasks, classes = to_list(answer.tasks), to_list(answer.classes)
        if tasks == to_list(votes.tasks) and classes == to_list(votes.classes):
            return answer.proba * (answer.confidence > 0)[:, None], True
        answer = dict(zip(tasks, to_list(answer.labels), strict=True))
    elif not hasattr(answer, "items"):
        if np.shape(answer) == shape:
            return distributions(answer, f"the probabilities of {name}", shape), True
        if np.shape(answer) != shape[:1]:
            raise ValueError(
                f"{name} must return a result, a mapping from task to label, {shape[0]} labels "
                f"or probabilities of the shape {shape}, not something of shape {np.shape(answer)}"
            )
        answer = dict(zip(to_list(votes.tasks), answer, strict=True))
    labels, classes_at = gold_mapping(answer, name), index_of(votes.classes)
    if unknown := list(set(labels.values()) - classes_at.keys()):
        raise ValueError(f"{name} returned the label {preview(unknown)}, which is not a class")
    codes, _ = match_gold({task: classes_at[x] for task, x in labels.items()}, votes.tasks, name)
    return (codes[:, None] == np.arange(votes.n_classes)).astype(float), False


def _cell(value: Any) -> str:
    if value is None or value != value:
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.4f}"
