"""Running anything that aggregates: our methods, a caller's functions, and crowd-kit's classes."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from .._labels.gold import gold_mapping, place_in
from .._labels.matrix import LabelMatrix
from .._labels.scale import nearest, rating_numbers, rating_scale, takes_numbers
from .._methods import METHODS
from .._model.aggregate import aggregate
from .._model.prediction import Prediction
from .._utils.checks import aligned, distributions, offers, one_of
from .._utils.types import Flags, Floats, Values
from .._utils.values import index_of, preview, to_array, to_list
from ..errors import InputError
from .scores import Truth


class Aggregator(Protocol):
    """An instance of one of crowd-kit's classes."""

    def fit_predict(self, *args: Any, **kwargs: Any) -> Any: ...


MethodLike: TypeAlias = str | Callable[..., Any] | Aggregator
Methods: TypeAlias = MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike]


class EntrantOutput(NamedTuple):
    """What an entrant returned, in the order of the votes' tasks."""

    classes: Values
    proba: Floats
    """All zero for a task without an answer."""
    is_graded: bool
    """Whether those are probabilities."""
    scale: Floats | None
    score: Floats | None

    @property
    def is_answered(self) -> Flags:
        return self.proba.sum(axis=1) > 0

    def scores(self, truth: Truth) -> dict[str, float]:
        found = truth.scores(self.proba, self.is_answered, self.score)
        if not self.is_graded:
            found = replace(found, log_loss=np.nan, calibration_error=np.nan)
        return {name: value for name, value in asdict(found).items() if value is not None}


class Entrant:
    def __init__(self, name: str, method: Any, n_threads: int) -> None:
        self.name, self._method, self._n_threads = name, method, n_threads
        if not (callable(method) or hasattr(method, "fit_predict")):
            one_of(method, "method", METHODS)

    def run(
        self, votes: LabelMatrix, quiet: bool = False, **offered: Any
    ) -> tuple[EntrantOutput, dict[str, Any]]:
        """Also returns its seconds and n_iter. It is given those of `offered` that it takes."""
        call, decode = self._prepare(votes, offered)
        with warnings.catch_warnings(action="ignore") if quiet else nullcontext():
            started = perf_counter()
            answer = call()
            seconds = perf_counter() - started
        figures = {"seconds": seconds, "n_iter": getattr(answer, "n_iter", None)}
        return _as_answers(decode(answer), votes, self.name), figures

    def _prepare(self, votes: LabelMatrix, offered: dict[str, Any]) -> tuple[Any, Any]:
        method = self._method
        if hasattr(method, "fit_predict"):
            return _in_crowd_kit(method, votes, offered.get("audit"))
        if isinstance(method, str):
            method = partial(aggregate, method=method, n_threads=self._n_threads)
        bound = method.keywords if isinstance(method, partial) else {}
        taken = set(_parameters(method) if offered else ())
        if getattr(method, "func", method) is aggregate:
            taken |= set(METHODS[one_of(bound.get("method", "auto"), "method", METHODS)].declared)
        given = {key: offered[key] for key in taken.intersection(offered).difference(bound)}
        return partial(method, votes, **given), lambda answer: answer


def as_entrants(methods: Any, n_threads: int = 1) -> dict[str, Entrant]:
    if isinstance(methods, str) or callable(methods) or hasattr(methods, "fit_predict"):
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
    task, worker, label = votes._triples()
    if (votes.counts > 1).any():
        raise InputError("crowd-kit's classes take no counts")
    arguments = [pandas.DataFrame({"task": task, "worker": worker, "label": label}, dtype="int64")]
    if audit and "true_labels" in _parameters(aggregator.fit_predict):
        tasks, classes = index_of(votes.tasks), index_of(votes.classes)
        arguments.append(
            pandas.Series({tasks[x]: classes[y] for x, y in audit.items()}).rename_axis("task")
        )

    def decode(answer: Any) -> Any:
        if answer.ndim == 1:
            coded = answer.dropna().astype(int)
            return dict(
                zip(to_list(votes.tasks[coded.index]), to_list(votes.classes[coded]), strict=True)
            )
        proba = np.zeros((votes.n_tasks, votes.n_classes))
        proba[np.ix_(answer.index.astype(int), answer.columns.astype(int))] = answer.fillna(0)
        totals = proba.sum(axis=1, keepdims=True)
        return _graded(votes, proba / np.where(totals > 0, totals, 1), True)

    fit = getattr(aggregator, "fit_predict_proba", aggregator.fit_predict)
    return partial(fit, *arguments), decode


def _graded(votes: LabelMatrix, proba: Floats, is_graded: bool) -> EntrantOutput:
    scale = votes._scale
    return EntrantOutput(
        votes.classes, proba, is_graded, scale, None if scale is None else proba @ scale
    )


def _as_answers(answer: Any, votes: LabelMatrix, name: str) -> EntrantOutput:
    shape = votes.n_tasks, votes.n_classes
    if isinstance(answer, EntrantOutput):
        return answer
    if offers(answer, "reindex") and answer.ndim == 2:
        answer = aligned(answer, f"the frame from {name}", votes.tasks, votes.classes).to_numpy()
    if isinstance(answer, Prediction):
        if to_list(answer.tasks) == to_list(votes.tasks):
            proba = answer.proba * (answer.confidence > 0)[:, None]
            if answer._scale is not None:
                return EntrantOutput(answer.classes, proba, True, answer._scale, answer.score)
            if to_list(answer.classes) == to_list(votes.classes):
                return _graded(votes, proba, True)
        answer = dict(zip(to_list(answer.tasks), to_list(answer.labels), strict=True))
    elif not hasattr(answer, "items"):
        if isinstance(answer, tuple) and any(map(np.ndim, answer[:1])) and len(answer) != shape[0]:
            raise InputError(f"{name} must return its answers alone, not a tuple of {len(answer)}")
        if np.shape(answer) == shape:
            return _graded(
                votes, distributions(answer, f"the probabilities of {name}", shape), True
            )
        if np.shape(answer) != shape[:1]:
            raise InputError(
                f"{name} must return a result, a mapping from task to label, {shape[0]} labels "
                f"or probabilities of the shape {shape}, not something of shape {np.shape(answer)}"
            )
        answer = dict(zip(to_list(votes.tasks), answer, strict=True))
    elif type(getattr(answer, "index", None)).__name__ == "RangeIndex" and not np.array_equal(
        answer.index, votes.tasks[: len(answer)]
    ):
        warnings.warn(
            f"{name} returned a Series with a default index, which was taken for the tasks. If it "
            "is in the order of votes.tasks, return an array.",
            stacklevel=4,
        )
    return _from_labels(gold_mapping(answer, name), votes, name)


def _from_labels(labels: dict[Any, Any], votes: LabelMatrix, name: str) -> EntrantOutput:
    """On a scale of numbers, they may be scores between the classes."""
    at, n_found = place_in(labels, votes.tasks, name)
    if n_found < len(labels):
        strangers = list(labels.keys() - set(to_list(votes.tasks)))
        warnings.warn(f"{name} answered {preview(strangers)}, which is no task", stacklevel=5)
    if votes.ordered and takes_numbers(*(grid := rating_scale(votes.classes, votes._order))):
        classes, scale = grid
        numbers = rating_numbers(to_array(list(labels.values())), scale)
        is_off = (numbers < scale.min()) | (numbers > scale.max())
        if is_off.any() and (numbers == numbers.round()).all():
            warnings.warn(
                f"{name} returned {numbers[is_off][0]:g}, off the scale. Give classes, not codes.",
                stacklevel=5,
            )
        codes, score = np.append(nearest(scale, numbers), -1)[at], np.append(numbers, np.nan)[at]
        return EntrantOutput(
            classes, 1.0 * (codes[:, None] == np.arange(len(classes))), False, scale, score
        )
    index = index_of(votes.classes)
    if unknown := list(set(labels.values()) - index.keys()):
        raise InputError(f"{name} returned the label {preview(unknown)}, which is not a class")
    codes = np.array([*(index[label] for label in labels.values()), -1])[at]
    return _graded(votes, 1.0 * (codes[:, None] == np.arange(votes.n_classes)), False)
