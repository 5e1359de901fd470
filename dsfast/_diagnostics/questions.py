"""Judging each worker across several questions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._labels.frames import build_frame
from .._utils.types import Backend, Floats, Frame, Values
from .._utils.values import preview, to_array, to_list
from .findings import Findings
from .labels import ratio
from .workers import Record


class PooledFindings:
    """`Diagnoses` documents the fields."""

    def __init__(
        self, questions: Mapping[Any, Findings], options: dict[Any, Values | None]
    ) -> None:
        self.questions, self.options, index = dict(questions), options, dict[Any, int]()
        places = [
            [index.setdefault(x, len(index)) for x in to_list(each.workers)]
            for each in questions.values()
        ]
        self.workers: Values = to_array(list(index))

        def table(columns: list[Any], blank: Any = np.nan) -> Any:
            """[question, worker]"""
            rows = np.full((len(places), len(index)), blank)
            for row, at, column in zip(rows, places, columns, strict=True):
                row[at] = column
            return rows

        found = list(questions.values())
        widths = [1 if x is None else max(len(x), 1) for x in options.values()]
        answers = table([each.labels_per_worker for each in found], 0.0) / np.c_[widths]
        self.n_answers: Values = answers.sum(axis=0).round().astype(np.int64)
        self._accuracy = table([np.nan if x.slope is not None else x.accuracy for x in found])
        self._slope = table([np.nan if x.slope is None else x.slope for x in found])
        weights = _shares(answers * ~np.isnan(self._accuracy))
        self.accuracy: Floats = _mean(weights, self._accuracy)
        self.crowd_accuracy: Floats = _mean(weights, np.c_[[x.mean_accuracy for x in found]])
        share, high, chance, room = (table([x._record[i] for x in found]) for i in range(4))
        weights = _shares(answers * ~np.isnan(share + high + chance) * (room > 0))
        margin = np.sqrt(_mean(weights**2, (high - share) ** 2))
        share, chance, room = (_mean(weights, x) for x in (share, chance, room))
        self.flags: Values = Record(share, share + margin, chance, room).flags()
        flags = table([each.flags for each in found], np.array("", "U9"))
        self.flags[(flags == "constant").sum(axis=0) > (answers > 0).sum(axis=0) / 2] = "constant"
        names = np.fromiter(questions, object)
        self.flagged_on: Values = np.fromiter((tuple(names[x != ""]) for x in flags.T), object)
        self.warnings, self.notes = (self._named(kind) for kind in ("warnings", "notes"))

    def _named(self, kind: str) -> tuple[str, ...]:
        found: dict[str, list[Any]] = {}
        for question, each in self.questions.items():
            for sentence in getattr(each if kind == "warnings" else each.agreement, kind):
                found.setdefault(sentence, []).append(question)
        return tuple(f"{preview(names)}: {sentence}" for sentence, names in found.items())

    def worker_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each worker.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are worker, n_answers, accuracy, crowd_accuracy and flag. Each question
            adds `accuracy_<question>`, or for a fit of ratings `slope_<question>`.

        Examples
        --------
        >>> import dsfast
        >>> export = {"task": [1, 1], "worker": ["a", "b"], "mood": ["x", "y"], "spam": [0, 0]}
        >>> report = dsfast.diagnose_questions(export, dsfast.aggregate_questions(export))
        >>> report.worker_frame().shape
        (2, 7)
        """
        columns = {
            "worker": self.workers,
            "n_answers": self.n_answers,
            "accuracy": self.accuracy,
            "crowd_accuracy": self.crowd_accuracy,
            "flag": self.flags,
        }
        for (name, each), accuracy, slope in zip(
            self.questions.items(), self._accuracy, self._slope, strict=True
        ):
            columns |= (
                {f"accuracy_{name}": accuracy} if each.slope is None else {f"slope_{name}": slope}
            )
        return build_frame(columns, backend)


def _shares(counts: Floats) -> Floats:
    return ratio(counts, counts.sum(axis=0))


def _mean(weights: Floats, values: Floats) -> Floats:
    """Over the questions. NaN for a worker without any weight."""
    return (weights * np.nan_to_num(values)).sum(axis=0)
