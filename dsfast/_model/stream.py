"""Votes one at a time: the open tasks, and a model that learns from each as it closes."""

from __future__ import annotations

import io
from collections.abc import Callable, Container
from functools import partial
from math import inf, nan
from threading import Lock
from typing import IO, Any

import numpy as np

from .._core.tasks import Tasks
from .._labels.classes import Classes, declared_classes
from .._labels.coded import UNKNOWN_WORKER, is_nameless
from .._labels.rows import pairs_from_keys
from .._methods.auto import Auto
from .._methods.registry import create_method
from .._utils.checks import MAX_COUNT, is_missing, probabilities, real_number, whole_number
from .._utils.types import ColumnLike, Floats, PathLike
from .._utils.values import counted, to_array, to_list
from ..errors import InputError, InputTypeError, ModelFileError
from . import updating
from .learners import Fields, entries_of, learner_for
from .model import Model
from .parts import Parts, admit_worker, class_of, refuse_mistyped
from .prediction import Answer, expected_scores, scored_answer

HALF_LIFE, MAX_OPEN = 500, 100_000
_LEAST_REMEMBERED, _MOST_PROBABILITIES = 10_000, 3_200_000
"""Of the closed tasks, whose answers are kept for late votes."""


class Stream:
    """A model of the default method that takes votes one at a time, and learns as tasks close.

    The cost of a vote does not grow with the crowd or the history. Threads may share a stream.

    Parameters
    ----------
    model : Model, optional
        The model to start from, whose `method` must be "auto". It is not changed.
    classes : sequence, optional
        In place of a model, the classes with which to start from nothing.
    half_life : float or None, default 500
        A worker's earlier evidence counts half after they give this many more checked labels. A
        label is checked if its task has another worker or gold. With None, nothing fades.
    max_open : int, default 100,000
        When more than this many tasks are open, the one that opened first is closed.

    Raises
    ------
    ValueError
        If the model's method is not "auto".

    Examples
    --------
    >>> import dsfast
    >>> stream = dsfast.Stream(classes=["ok", "spam"])
    >>> stream.add("post-1", "ana", "spam").confidence
    0.75
    >>> stream.add("post-1", "ben", "spam").label
    'spam'
    >>> stream.close("post-1").label
    'spam'
    >>> stream.model
    <Model of auto: 2 workers, 2 classes>
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        classes: ColumnLike | None = None,
        half_life: float | None = HALF_LIFE,
        max_open: int = MAX_OPEN,
    ) -> None:
        if (model is None) == (classes is None):
            raise InputTypeError("a stream needs either a model or classes=[...], and not both")
        if not isinstance(model, Model | None):
            raise InputTypeError(
                "a stream starts from a Model, such as result.model, but this is a "
                f"{type(model).__name__}. For a file, use Stream(dsfast.load(path)) or "
                "Stream.load(path). To start from nothing, give classes=[...]."
            )
        self._set_up(_blank(classes) if model is None else model._parts, half_life, max_open)

    def _set_up(
        self, model: Parts, half_life: Any, max_open: Any, state: list[Floats] | None = None
    ) -> None:
        if not isinstance(model.method, Auto):
            raise InputError(
                "a stream needs a model whose method is 'auto', but this model's method is "
                f"{model.method.name!r}. Use Model.update instead, or start a stream from nothing "
                "with classes=[...]."
            )
        if half_life is not None:
            half_life = real_number(half_life, "half_life", 1, inf)
        self._half_life, self._max_open = half_life, whole_number(max_open, "max_open", 1)
        self._tasks = Tasks(self._max_open, UNKNOWN_WORKER, admit_worker, _check_task)
        self._lock, self._save_lock = Lock(), Lock()
        scale = model.classes.scale
        self._answer: Callable[[Any], Answer] = (
            partial(tuple.__new__, Answer) if scale is None else partial(_scored, scale)
        )
        self._start(updating.current(model), not model.pairs.size, state)

    def _start(self, model: Parts, is_young: bool, state: list[Floats] | None = None) -> None:
        decay = 0.5 ** (1 / (self._half_life or inf))
        self._learner, self._classes = learner_for(model, decay, is_young, state), model.classes
        self._tasks.latest.clear()
        self._follow()

    def _follow(self) -> None:
        most = _MOST_PROBABILITIES // max(len(self._classes), 1)
        n_remembered = min(max(self._max_open, _LEAST_REMEMBERED), most)
        self._tasks.follow(self._learner, self._classes.index, n_remembered)

    @property
    def model(self) -> Model:
        """The model learnt from the closed tasks. It takes longer to build with more workers."""
        with self._lock:
            return Model(self._learner.model())

    @property
    def n_open(self) -> int:
        """The number of open tasks."""
        return len(self._tasks.open)

    @property
    def n_late(self) -> int:
        """The number of votes and gold labels that came after their task had closed."""
        return self._tasks.n_late

    def add(self, task: Any, worker: Any, label: Any) -> Answer:
        """Take a vote, which replaces any earlier one of that worker on the task.

        Parameters
        ----------
        task : hashable
            A new task is opened. A vote for a recently closed task is only counted in `n_late`.
        worker : hashable
            A new worker is treated as a typical one. The votes of "(unknown)" never replace one
            another.
        label : hashable
            A new label becomes the last class. A missing label, such as None, changes nothing.

        Returns
        -------
        Answer
            The task's answer so far, or its final one if it has closed. Without any vote, its
            label is None.

        Raises
        ------
        ValueError
            If an argument differs from a known one only in type, as "7" does from 7, or for a new
            class that `Model.update` would refuse. The vote is then not taken.
        """
        with self._lock:
            add = self._tasks.add
            return self._answer(add(task, worker, label) or add(task, worker, self._class(label)))

    def add_gold(self, task: Any, label: Any) -> Answer:
        """Give a task's true class, before or after its votes, in place of any earlier one.

        Parameters
        ----------
        task : hashable
            As in `add`.
        label : hashable
            As in `add`.

        Returns
        -------
        Answer
            That label with a confidence of 1, or the task's final answer if it has closed.
        """
        with self._lock:
            add = self._tasks.add_gold
            return self._answer(add(task, label) or add(task, self._class(label)))

    def close(self, task: Any) -> Answer:
        """Learn from a task, and forget its votes. Closing it again changes nothing.

        Parameters
        ----------
        task : hashable
            A task that was never opened stays unopened, and its answer has the label None.

        Returns
        -------
        Answer
            Its final answer.
        """
        with self._lock:
            return self._answer(self._tasks.close(task))

    def without(self, workers: Any) -> Stream:
        """Erase workers from this stream, as `Model.without` does, and their votes on open tasks.

        Each call takes time for every worker in the model, so erase many workers in one call.

        Parameters
        ----------
        workers : identifier, or sequence or set of identifiers
            The workers to erase. A worker that the stream does not know causes a warning.

        Returns
        -------
        Stream
            This stream, which has changed. Save it again to replace its file.
        """
        with self._lock:
            tasks, learner = self._tasks, self._learner
            if names := updating.named_workers(workers, learner.known, tasks.arriving):
                model = updating.without(learner.model(), names)
                for votes in tasks.open.values():
                    for worker in names.intersection(votes):
                        del votes[worker]
                self._start(model, learner.is_young)
        return self

    def save(self, path: PathLike | IO[bytes]) -> None:
        """Write the stream with its open tasks. `dsfast.load` reads the same file as a model.

        Parameters
        ----------
        path : str, path or binary file
            A path is written atomically. Other threads can add votes while it is written.

        Raises
        ------
        TypeError
            If a task, a worker or a class has a type that cannot be saved.
        OSError
            If it cannot be written.
        """
        from . import file

        with self._save_lock:  # so that an earlier state never replaces a later one
            with self._lock:
                model, state, tasks = self._learner.model(), self._learner.state(), self._tasks
                fields = {
                    "half_life": self._half_life,
                    "max_open": self._max_open,
                    "n_late": tasks.n_late,
                    "open": tuple((task, *entries_of(votes)) for task, votes in tasks.open.items()),
                    "gold": tasks.gold.copy(),
                    "latest": {task: n_left for task, (n_left, _) in tasks.latest.items()},
                    "closed": tuple(tasks.closed),
                }
                answers = [*(proba for _, proba in tasks.latest.values()), *tasks.closed.values()]
            table = np.zeros((len(answers), len(model.classes)))
            for row, proba in zip(table, answers, strict=True):
                row[: len(proba)] = proba
            file.save(path, model, model.rule(), file.Resumable(fields, [table, *state]))

    @classmethod
    def load(cls, path: PathLike | IO[bytes]) -> Stream:
        """Resume a stream that `save` wrote.

        Parameters
        ----------
        path : str, path or binary file
            As in `dsfast.load`.

        Returns
        -------
        Stream
            It has the same options and open tasks, and gives the same answers.

        Raises
        ------
        dsfast.errors.ModelFileError
            If the file is damaged, or holds only a model.
        OSError
            If it cannot be read.
        """
        from . import file

        model, _, saved = file.load(path)
        if saved is None:
            raise ModelFileError(
                "the file holds a model but no stream. To start a stream from it, use "
                "Stream(dsfast.load(path))."
            )
        stream = cls.__new__(cls)
        try:
            stream._resume(model, *saved)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelFileError(f"cannot load the stream, which is damaged ({error!r})") from None
        return stream

    def _resume(self, model: Parts, fields: dict[str, Any], arrays: list[Floats]) -> None:
        (table, *state), n_classes = arrays, len(model.classes)
        self._set_up(model, fields["half_life"], fields["max_open"], state)
        tasks, as_class = (
            self._tasks,
            partial(whole_number, name="a class", low=0, high=n_classes - 1),
        )
        tasks.n_late = whole_number(fields["n_late"], "n_late", 0)
        for task, *entries in fields["open"]:
            votes = tasks.open[task] = {}
            for worker, code, number in entries:
                if is_nameless(worker):
                    counts = votes.setdefault(worker, {})
                    counts[as_class(code)] = whole_number(number, "a count", 1, MAX_COUNT)
                else:
                    votes[worker] = as_class(code)
        tasks.gold.update({task: as_class(code) for task, code in fields["gold"].items()})
        table = probabilities(table, "its answers").reshape(len(table), n_classes)
        rows = list(map(tuple, table.tolist()))
        for (task, n_left), proba in zip(fields["latest"].items(), rows, strict=False):
            tasks.latest[task] = whole_number(n_left, "a count", 0), proba
        tasks.closed.update(zip(fields["closed"], rows[len(tasks.latest) :], strict=True))
        self._follow()

    def _class(self, label: Any) -> Any:
        """The class that a label is another spelling of, or becomes. None if it means no vote."""
        if (code := class_of(self._classes, label)) == -1:
            model = updating.with_classes(self._learner.model(), [label])
            self._start(model, self._learner.is_young or not model.pairs.size)
        return None if code is None else to_list(self._classes.values[[code]])[0]

    def __reduce__(self) -> tuple[Any, ...]:
        self.save(buffer := io.BytesIO())
        return Stream.load, (io.BytesIO(buffer.getvalue()),)

    def __repr__(self) -> str:
        return (
            f"<Stream: {counted(self.n_open, 'open task')}, {counted(len(self._classes), 'class')}>"
        )


def _blank(classes: Any) -> Parts:
    method = create_method(Auto.name, {}, Classes(declared_classes(classes), True))
    pairs = pairs_from_keys(np.arange(0), np.empty(0), 0, len(method.classes))
    return Parts(method, to_array([]), pairs, method.blank_stats(pairs))


def _check_task(task: Any, *known: Container[Any]) -> None:
    if is_missing(task):
        raise InputError("the task is missing")
    refuse_mistyped("task", task, *known, holder="the stream has")


def _scored(scale: Floats, fields: Fields) -> Answer:
    [scores] = expected_scores(np.array([fields[-1]]), scale).tolist()
    return scored_answer(fields, *(scores if fields[1] else (nan, nan)))
