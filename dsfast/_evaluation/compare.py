"""Running and scoring methods side by side: ours, a caller's functions, and crowd-kit's classes."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from itertools import product
from time import perf_counter
from typing import Any, Protocol, TypeAlias

import numpy as np

from .._core.score import decide
from .._labels.cells import numbers_of
from .._labels.columns import build_frame
from .._labels.known import place_in
from .._labels.matrix import LabelMatrix, as_label_matrix, coded
from .._methods.registry import METHODS
from .._model.aggregate import aggregate
from .._model.prediction import Prediction
from .._model.questions import Selection
from .._report.sections import Report, Section, Table
from .._utils.checks import offers, one_of
from .._utils.display import cell
from .._utils.memory import require_memory
from .._utils.types import Backend, Frame, FrameLike, MappingLike
from .._utils.values import index_of, preview, to_array, to_list, unrolled
from ..errors import InputError, Note, warn
from .scores import Output, Truth, labels_by_task, task_scores

_MOST_SQUARED_CLASSES = 100
_SQUARED = ("ebcc", "minimax_entropy")
"""Their work grows as the square of the classes, over hundreds of passes."""
_NO_TRUTH = (
    "No truth was given, so the columns show the share of tasks on which each pair of methods "
    "agree."
)


class Aggregator(Protocol):
    """An instance of one of crowd-kit's classes."""

    def fit_predict(self, *args: Any, **kwargs: Any) -> Any: ...


MethodLike: TypeAlias = str | Callable[..., Any] | Aggregator
Methods: TypeAlias = MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike]


class Comparison:
    """A table of methods, from `compare`. Print it to see the table.

    Attributes
    ----------
    rows : dict
        A mapping from each method's name to a dict of its columns. All have seconds and n_iter.
        With a truth they have the fields of `Scores`. Without, they have `agreement_<name>`: the
        share of tasks on which the two methods agree.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
    >>> list(dsfast.compare(crowd.votes, methods=["auto", "majority"]).rows["auto"])
    ['seconds', 'n_iter', 'agreement_auto', 'agreement_majority']
    """

    def __init__(self, rows: dict[str, dict[str, Any]]) -> None:
        self.rows = rows

    def to_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return the table as a frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            A row for each method. The method is the index in pandas, and else the first column.
        """
        rows = list(self.rows.values())
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        frame = build_frame({"method": list(self.rows)} | columns, backend)
        return frame.set_index("method") if backend == "pandas" else frame

    def _report(self) -> Report:
        columns = next(iter(self.rows.values()))
        headings = ["method", *(name.removeprefix("agreement_") for name in columns)]
        rows = [[name, *map(cell, row.values())] for name, row in self.rows.items()]
        legend = [] if "accuracy" in columns else [_NO_TRUTH]
        return Report("", [Section("", [Table(headings, rows), *legend])])

    def _repr_html_(self) -> str:
        return self._report().notebook("Comparison")

    def __repr__(self) -> str:
        return self._report().text()


def compare(
    votes: LabelMatrix | FrameLike,
    truth: MappingLike | None = None,
    methods: Methods | None = None,
    *,
    n_threads: int = 1,
) -> Comparison:
    """Run several methods on the same labels. For many data sets, see `benchmark`.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels. A frame needs the columns task, worker and label.
    truth : dict or pandas Series, optional
        As for `evaluate`. Without it, the methods are compared with one another.
    methods : list or dict, optional
        Names, functions and crowd-kit's classes, or a dict from your names to those. A function
        takes the LabelMatrix. It returns a result, a mapping from task to label, a label for each
        of `votes.tasks`, or probabilities or other scores of shape (n_tasks, n_classes). By
        default, all of dsfast's methods that suit the classes are run: ratings if they are ordered,
        kos if there are two, and ebcc and minimax_entropy if there are at most 100.
    n_threads : int, default 1
        The number of threads for each of dsfast's methods.

    Returns
    -------
    Comparison
        Each method's scores, time and iterations.

    Raises
    ------
    ValueError
        If a method is unknown, two have one name, or a function's answer does not fit the votes.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
    >>> table = dsfast.compare(crowd.votes, dict(enumerate(crowd.truth)), ["auto", "majority"])
    >>> {name: round(row["accuracy"], 2) for name, row in table.rows.items()}
    {'auto': 0.93, 'majority': 0.9}
    """
    votes = as_label_matrix(votes)
    entrants = as_entrants(default_methods(votes) if methods is None else methods, n_threads)
    known = None if truth is None else Truth(truth, votes)
    rows, winners, index = {}, {}, dict[Any, int]()
    for name, entrant in entrants.items():
        answers, rows[name] = entrant.run(votes, known)
        if known is None:  # a method may have classes of its own, so all go in one index
            codes = np.array(
                [index.setdefault(x, len(index)) for x in to_list(answers.classes.values)] + [-1]
            )
            winners[name] = codes[np.where(answers.is_answered, decide(answers.proba)[0], -1)]
    for (name, own), (other, theirs) in product(winners.items(), repeat=2):
        counts = votes.counts * ((own >= 0) & (theirs >= 0))
        share = np.average(own == theirs, weights=counts) if counts.any() else np.nan
        rows[name][f"agreement_{other}"] = float(share)
    widest = max(rows.values(), key=lambda row: len(row))  # only some may have scores
    blanks = dict.fromkeys(widest, np.nan)
    return Comparison({name: blanks | row for name, row in rows.items()})


def default_methods(votes: LabelMatrix) -> list[str]:
    names = [
        name
        for name, method in METHODS.items()
        if (votes.ordered or not method.is_rating) and votes.n_classes <= method.most_classes
    ]
    if votes.n_classes <= _MOST_SQUARED_CLASSES:
        return names
    text = (
        f"The methods {' and '.join(_SQUARED)} were left out, since they are very slow with "
        f"{votes.n_classes:,} classes. To run ebcc anyway, name it among the methods."
    )
    warn(Note("slow_methods_left_out", text))
    return [name for name in names if name not in _SQUARED]


class Entrant:
    """A method of any kind, as `compare` and `benchmark` run it."""

    def __init__(self, name: str, method: Any, n_threads: int) -> None:
        self.name, self._method, self._n_threads = name, method, n_threads
        if not (callable(method) or hasattr(method, "fit_predict")):
            one_of(method, "method", METHODS)

    def run(
        self, votes: LabelMatrix, truth: Truth | None, quiet: bool = False, **offered: Any
    ) -> tuple[Output, dict[str, Any]]:
        """Its answers, and its scores, seconds and n_iter. It gets what it takes of `offered`."""
        if hasattr(self._method, "fit_predict"):
            call, decode = _in_crowd_kit(self._method, votes, offered.get("audit"))
        else:
            call, decode = self._bound(votes, offered), _as_answers
        with warnings.catch_warnings(action="ignore") if quiet else nullcontext():
            started = perf_counter()
            returned = call()
            seconds = perf_counter() - started
        answers = decode(returned, votes, self.name)
        scores = truth.scores(answers)._figures() if truth else {}
        return answers, scores | {"seconds": seconds, "n_iter": getattr(returned, "n_iter", None)}

    def _bound(self, votes: LabelMatrix, offered: dict[str, Any]) -> Callable[[], Any]:
        method = self._method
        if isinstance(method, str):
            method = partial(aggregate, method=method, n_threads=self._n_threads)
        bound = method.keywords if isinstance(method, partial) else {}
        taken = set(_parameters(method) if offered else ())
        if getattr(method, "func", method) is aggregate:
            taken |= set(METHODS[one_of(bound.get("method", "auto"), "method", METHODS)].declared)
        given = {key: offered[key] for key in taken.intersection(offered).difference(bound)}
        return partial(method, votes, **given)


def as_entrants(methods: Any, n_threads: int = 1) -> dict[str, Entrant]:
    if isinstance(methods, str) or callable(methods) or not isinstance(methods, Iterable):
        methods = [methods]
    if not isinstance(methods, Mapping):
        listed = list(methods)
        methods = {_name_of(method): method for method in listed}
        if len(methods) < len(listed):
            raise InputError("two methods have the same name; give a dict from names to methods")
    if not methods:
        raise InputError("there are no methods to compare")
    return {str(name): Entrant(str(name), method, n_threads) for name, method in methods.items()}


def _name_of(method: Any) -> str:
    if isinstance(method, str):
        return method
    other = type(method).__name__ if hasattr(method, "fit_predict") else repr(method)
    return getattr(method, "__name__", other)


def _parameters(function: Callable[..., Any]) -> Any:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # a compiled function need not have one
        return ()


def _in_crowd_kit(method: Any, votes: LabelMatrix, audit: Any) -> tuple[Any, Any]:
    """It gets a frame of integer codes, on which it is quickest. Making that is not timed."""
    import pandas

    aggregator = method() if isinstance(method, type) else deepcopy(method)
    indptr, worker, label = votes.to_csr()
    # It knows no counts, so a row becomes that many tasks, of which the first keeps its number.
    sizes, n_more = np.diff(indptr), (votes.counts - 1).clip(0)
    require_memory(64 * int(n_more @ sizes), "the counted labels in crowd-kit's frame")
    rows = np.append(
        np.arange(votes.n_tasks), np.repeat(np.arange(votes.n_tasks), n_more * (sizes > 0))
    )
    task, at = unrolled(rows, sizes.tolist())
    columns = {"task": task, "worker": worker[at], "label": label[at]}
    arguments = [pandas.DataFrame(columns, dtype="int64")]
    if audit and "true_labels" in _parameters(aggregator.fit_predict):
        tasks, classes = index_of(votes.tasks), index_of(votes.classes)
        known = {tasks[task]: classes[label] for task, label in audit.items()}
        arguments.append(pandas.Series(known).rename_axis("task"))
    fit = getattr(aggregator, "fit_predict_proba", aggregator.fit_predict)
    return partial(fit, *arguments), _from_crowd_kit


def _from_crowd_kit(answer: Any, votes: LabelMatrix, name: str) -> Output:
    answer = answer[answer.index < votes.n_tasks]
    if answer.ndim == 1:
        coded = answer.dropna().astype(int)
        tasks, labels = to_list(votes.tasks[coded.index]), to_list(votes.classes[coded])
        return _from_labels(dict(zip(tasks, labels, strict=True)), votes, name)
    proba = np.zeros((votes.n_tasks, votes.n_classes))
    proba[np.ix_(answer.index.astype(int), answer.columns.astype(int))] = answer.fillna(0)
    totals = proba.sum(axis=1, keepdims=True)
    return Output.of_proba(proba / np.where(totals > 0, totals, 1), votes)


def _as_answers(answer: Any, votes: LabelMatrix, name: str) -> Output:
    """From whatever a function returned."""
    shape = votes.n_tasks, votes.n_classes
    if isinstance(answer, Selection):
        answer = answer.result
    if offers(answer, "columns"):
        answer = task_scores(answer, f"the frame from {name}", votes)
    if isinstance(answer, Prediction):
        if to_list(answer.tasks) == to_list(votes.tasks):
            if answer.score is not None:
                return Output.of(answer)
            if to_list(answer.classes) == to_list(votes.classes):
                return Output.of_proba(answer.proba * (answer.confidence > 0)[:, None], votes)
        labels = dict(zip(to_list(answer.tasks), to_list(answer.labels), strict=True))
        return _from_labels(labels_by_task(labels, votes, name), votes, name)
    if not hasattr(answer, "items"):
        if isinstance(answer, tuple) and any(map(np.ndim, answer[:1])) and len(answer) != shape[0]:
            raise InputError(f"{name} must return its answers alone, not a tuple of {len(answer)}")
        if np.shape(answer) == shape:
            return Output.of_scores(np.asarray(answer, float), votes, f"the scores of {name}")
        if np.shape(answer) != shape[:1]:
            raise InputError(
                f"{name} must return a result, a mapping from task to label, {shape[0]} labels "
                f"or scores of the shape {shape}, not something of shape {np.shape(answer)}"
            )
        answer = dict(zip(to_list(votes.tasks), answer, strict=True))
    elif type(getattr(answer, "index", None)).__name__ == "RangeIndex" and not np.array_equal(
        answer.index, votes.tasks[: len(answer)]
    ):
        text = (
            f"{name} returned a Series with a default index, which was read as the task "
            "identifiers. If the answers are in the order of votes.tasks, return an array instead."
        )
        warn(Note("answers_by_default_index", text))
    return _from_labels(_decoded(labels_by_task(answer, votes, name), votes, name), votes, name)


def _decoded(answers: dict[Any, Any], votes: LabelMatrix, name: str) -> dict[Any, Any]:
    """Whole numbers may be classes, or their positions as `to_csr` and `argmax` give them.

    If only one reading is possible, it is taken. Where both are, they are the classes, unless the
    positions fit the votes better.
    """
    given = to_array(list(answers.values()))
    if not answers or given.dtype.kind not in "iuf" or not np.isfinite(given).all():
        return answers
    if (given % 1).any():
        return answers
    (numbers, at), classes = np.unique(given, return_inverse=True), coded(votes).classes
    whole = list(map(int, numbers.tolist()))
    as_classes = np.maximum(classes.encode(whole), classes.encode(list(map(str, whole))))
    if classes.are_numbers:  # so a score may lie between them
        scale = numbers_of(classes.values)
        is_within = (scale.min() <= numbers) & (numbers <= scale.max())
        as_classes[is_within] = classes.place(numbers[is_within])[0]
    are_codes = whole[0] >= 0 and whole[-1] < len(classes)
    if (as_classes < 0).any():
        labels = to_list(classes.values[given.astype(int)]) if are_codes else answers.values()
        return dict(zip(answers, labels, strict=True))
    codes = as_classes[at]
    if are_codes and (codes != given).any():
        task, _, label = coded(votes).triples()
        place = place_in(answers, votes.tasks, name)[task]
        label, place = label[place >= 0], place[place >= 0]
        # One answer for every task may be a baseline, unless it is nearly all that the votes say.
        least = 0.9 * len(label) * (len(whole) == 1)
        if (given[place] == label).sum() > max((codes[place] == label).sum(), least):
            raise InputError(
                f"{name} seems to return the positions of the classes {preview(votes.classes)}, "
                "and not the classes. Return votes.classes[positions], or a table of scores."
            )
    labels = answers.values() if classes.are_numbers else to_list(classes.values[codes])
    return dict(zip(answers, labels, strict=True))


def _from_labels(labels: dict[Any, Any], votes: LabelMatrix, name: str) -> Output:
    """On a scale of numbers, they may be scores between the classes."""
    if (votes.counts > 1).any() and labels.keys().isdisjoint(tasks := to_list(votes.tasks)):
        # `to_frame` names the tasks of row 7 "7:0", "7:1" and so on. The first answers for all.
        labels = {task: labels[f"{task}:0"] for task in tasks if f"{task}:0" in labels} or labels
    at = place_in(labels, votes.tasks, name)
    if np.count_nonzero(at >= 0) < len(labels):
        strangers = preview(list(labels.keys() - set(to_list(votes.tasks))))
        text = f"{name} returned answers for tasks that are not in the votes: {strangers}"
        warn(Note("answer_without_task", text))
    if votes.ordered and (grid := coded(votes).classes.as_ratings()).takes_numbers:
        nearest, numbers = grid.place(to_array(list(labels.values())))
        scale = numbers_of(grid.values)
        off = numbers[(numbers < scale.min()) | (numbers > scale.max())]
        if len(off) and (numbers == numbers.round()).all():
            text = (
                f"{name} returned {off[0]:g}, which is outside the rating scale. Return the "
                "classes themselves, not their codes."
            )
            warn(Note("answer_off_scale", text))
        codes, score = np.append(nearest, -1)[at], np.append(numbers, np.nan)[at]
        proba = 1.0 * (codes[:, None] == np.arange(len(grid)))
        return Output(grid, proba, codes >= 0, score, is_graded=False)
    if -1 in (found := coded(votes).classes.encode(given := list(labels.values()))):
        unknown = preview([given[found.index(-1)]])
        raise InputError(f"{name} returned the label {unknown}, which is not a class")
    codes = np.array([*found, -1])[at]
    proba = 1.0 * (codes[:, None] == np.arange(votes.n_classes))
    return Output.of_proba(proba, votes)._replace(is_graded=False)
