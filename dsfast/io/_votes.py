"""Deciding which answers vote, and keeping account of the rest."""

import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .._columns import Column
from .._core import encode
from .._label_matrix import LabelMatrix, assemble, declared_classes
from .._types import Flags, Values
from .._values import counted, preview, to_array, to_list
from ._answers import Answers
from ._cells import Cells, as_text
from ._errors import FileError, option
from ._formats import FORMATS, LONG
from ._spelling import NUMBER, class_order, label_key, matcher, unwrapped, whole

_MISSING_MARKS = {"na", "n/a", "#n/a", "nan", "null", "-", ".", "?", "-1"}
_IF_MISSING = f"If it means no answer, name it with {option('missing')}."
_AMAZON_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) ([\d:]{8}) (\w{3}) (\d{4})")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"  # strptime would want the locale's
_ZONES = {"PST": "-08:00", "PDT": "-07:00", "GMT": "Z", "UTC": "Z"}


class LabelFile(LabelMatrix):
    """The labels that `dsfast.read` found in a file, with what else the file had to say."""

    __slots__ = ("_gold", "_gold_conflict", "_summary")
    _gold: dict[str, Any]
    _gold_conflict: str
    _summary: str

    @property
    def summary(self) -> str:
        """One line on what was read, what was left out, and why."""
        return self._summary

    @property
    def gold(self) -> dict[str, Any]:
        """The known label of each task that the file has one for. `aggregate` takes it as gold."""
        if self._gold_conflict:
            raise ValueError(self._gold_conflict)
        return dict(self._gold)


class Tally:
    """Turns a file's answers into votes. Afterwards, `doubts` holds what deserves a warning."""

    def __init__(self, answers: Answers, name: str, unit: str) -> None:
        self._answers, self._name, self._unit = answers, name, unit
        self._is_wide = answers.format is FORMATS["wide"]
        self.left_out: Counter[str] = Counter()
        self.doubts: list[str] = []

    def __getitem__(self, role: str) -> Cells:
        return self._answers.columns[role]

    def count(self, missing: list[str] | None, classes: Any, duplicates: str | None) -> LabelFile:
        answers = self._answers
        self._drop_strays()
        for role in ("task", "worker"):
            self._merge_whole_numbers(role)
        # A task stays even if none of its answers votes, so it is set aside with its codes.
        tasks = answers.columns.pop("task")
        rows = self._drop_non_votes()
        tasks = tasks._replace(codes=tasks.codes[rows])
        answers.columns["label"] = self._plain("label", missing)
        self._require(self["worker"].equal("") & ~self["label"].equal(""), "worker")
        # A long table's blank labels stay, to be counted as missing.
        rows = ~self["label" if self._is_wide else "worker"].equal("")
        if not self._is_wide:
            self.left_out["{} without a label"] += int(self["label"].equal("").sum())
        gold = self._gold_entries(tasks, missing)
        answers.keep(rows)
        tasks = tasks._replace(codes=tasks.codes[rows])
        duplicates = duplicates or ("last" if answers.format.times else "keep")
        if duplicates != "keep" and (order := self._order(tasks, duplicates)) is not None:
            tasks = tasks._replace(codes=tasks.codes[order])
            answers.lines = answers.lines[order]
            answers.columns = {
                r: c._replace(codes=c.codes[order]) for r, c in answers.columns.items()
            }
        labels, classes = self._classes(classes)
        self._look_for_mistakes(labels, missing)
        task, worker = (Column(c.codes, to_array(c.texts)) for c in (tasks, self["worker"]))
        votes = assemble((task, worker, labels), classes, duplicates, LabelFile)
        if duplicates != "keep":
            age = "earlier" if duplicates == "last" else "later"
            self.left_out[f"{{}} with a worker's {age} answer to the same task"] += votes.n_repeats
        self._attach_gold(votes, gold)
        votes._summary = self._summarise(votes)
        return votes

    def _drop_strays(self) -> None:
        """Blank rows, footnotes, and the headers of files that were joined end to end."""
        answers = self._answers
        no_task, no_worker, no_label = (
            self[role].equal("") for role in ("task", "worker", "label")
        )
        stray = no_task & no_label & (no_worker | self._is_wide | bool(answers.format.times))
        if answers.format is LONG:
            stray |= no_worker & no_label
            self.left_out["{} with neither worker nor label"] += int((stray & ~no_task).sum())
        if answers.sources and all(
            n in self[r].texts for r, n in reversed(answers.sources.items())
        ):
            again = np.all([self[role].equal(name) for role, name in answers.sources.items()], 0)
            self.left_out["{} repeating the header"] += int(again.sum())
            stray |= again
        self._require(no_task & ~stray, "task")
        answers.keep(~stray)

    def _require(self, lacking: Flags, role: str) -> None:
        if lacking.any():
            count = counted(len(np.unique(self._answers.lines[lacking])), "row")
            raise FileError(
                f"the {role} is blank ({count} in all). Fill it in, or delete the row.",
                self._answers.lines[lacking.argmax()],
            )

    def _merge_whole_numbers(self, role: str) -> None:
        """An identifier written both as 7 and as 7.0 is one."""
        cells = self[role]
        if ".0\n" in "\n".join([*cells.texts, ""]):
            known = set(cells.texts)
            texts = [whole(text) if whole(text) in known else text for text in cells.texts]
            self._answers.columns[role] = cells.renamed(texts)

    def _drop_non_votes(self) -> Flags:
        votes = np.ones(len(self._answers.lines), bool)
        for column, test, reason in self._answers.format.not_votes:
            if cells := self._answers.columns.get(column):
                fails = votes & cells.renamed([text.lower() for text in cells.texts]).where(test)
                self.left_out[f"{{}} {reason}"] += int(fails.sum())
                votes &= ~fails
        self._answers.keep(votes)
        return votes

    def _plain(self, role: str, missing: list[str] | None) -> Cells:
        """The labels out of any JSON wrapping, with those that mean "missing" made blank."""
        cells, texts, answers = self[role], [], self._answers
        blanks = set(map(label_key, missing or ()))
        for code, text in enumerate(cells.texts):
            try:
                text = unwrapped(text, answers.sources.get("label", ""), answers.question)
            except FileError as error:
                if role != "gold":  # gold that cannot be a class fails only where it is used
                    raise FileError(
                        str(error), answers.lines[(cells.codes == code).argmax()]
                    ) from None
            texts.append("" if blanks and label_key(text) in blanks else text)
        return cells.renamed(texts)

    def _order(self, tasks: Cells, duplicates: str) -> Values | None:
        """The rows in an order that has each worker's answers to a task from first to last."""
        answers = self._answers
        rows = np.flatnonzero(~self["label"].equal(""))
        keys = tasks.codes[rows].astype(np.int64) << 32 | self["worker"].codes[rows]
        pairs, first_rows = encode.encode_integers(keys)
        if len(first_rows) == len(rows):
            return None
        if duplicates == "error":
            at = (first_rows[pairs] != np.arange(len(rows))).argmax()
            earlier = answers.lines[rows[first_rows[pairs[at]]]]
            raise FileError(
                f"the worker {self['worker'].at(rows[at])!r} labels the task "
                f"{tasks.at(rows[at])!r} again, after {self._unit} {earlier}. "
                f"Set {option('duplicates')} to keep, first or last.",
                answers.lines[rows[at]],
            )
        rows, times = rows[np.bincount(pairs)[pairs] > 1], []
        for name in filter(answers.columns.__contains__, answers.format.times.split()):
            cells = self[name].take(rows)
            with suppress(ValueError, OverflowError):
                times.append(np.array([_moment(text) for text in cells.texts])[cells.codes])
        if not times:
            if answers.format.times:
                self.doubts.append("no times could be read, so repeats are in the file's order.")
            return None
        order = np.arange(len(answers.lines))
        order[rows] = rows[np.lexsort(times[::-1])]
        return order

    def _classes(self, declared: Any) -> tuple[Column, Any]:
        cells = self["label"]
        if declared is None:
            values: list[Any] = self._commonest_spellings(cells)
            declared = sorted(set(values) - {""}, key=class_order)
        else:
            declared = declared_classes(declared)
            known = set(to_list(declared))
            match = matcher(to_list(declared), label_key)
            values = [text and match(text) for text in cells.texts]
            for code, value in enumerate(values):
                if value != "" and value not in known:
                    raise FileError(
                        f"the label {value[:80]!r} is not among the classes "
                        f"{preview(declared, 20)}. {_IF_MISSING}",
                        self._answers.lines[(cells.codes == code).argmax()],
                    )
        codes, values = cells.renamed(values)
        present = np.array([value != "" for value in values], bool)
        return Column(codes, to_array([v for v in values if v != ""]), present), declared

    def _commonest_spellings(self, cells: Cells) -> list[str]:
        cells = cells._replace(texts=[whole(text) for text in cells.texts])
        spellings: dict[str, Counter[str]] = {}
        for text, count in zip(cells.texts, np.bincount(cells.codes).tolist(), strict=True):
            spellings.setdefault(label_key(text), Counter())[text] += count
        chosen = {
            key: max(sorted(s, reverse=True), key=s.__getitem__) for key, s in spellings.items()
        }
        if merged := [key for key in spellings if len(spellings[key]) > 1]:
            examples = "; ".join(
                f"{preview(list(spellings[key]))} as {preview([chosen[key]])}" for key in merged[:3]
            )
            self.doubts.append(
                f"labels that differ only in case or spaces were read as one: {examples}. "
                f"To keep them apart, declare them with {option('classes')}."
            )
        return [chosen[label_key(text)] for text in cells.texts]

    def _look_for_mistakes(self, labels: Column, missing: list[str] | None) -> None:
        n_labels, n_classes = int((~self["label"].equal("")).sum()), len(labels.values)
        if n_labels >= 8 and n_classes > 0.8 * n_labels:
            setting = "raters" if self._is_wide else "label"
            self.doubts.append(
                f"nearly every label is its own class ({n_classes:,} in {n_labels:,}), so this may "
                f"be the wrong column. Choose with {option(setting)}."
            )
        marks = [text for text in self["label"].texts if text.lower() in _MISSING_MARKS]
        if marks and self._is_wide and missing is None:
            self.doubts.append(f"{preview(marks)} was read as a class. {_IF_MISSING}")
        workers = self["worker"].texts
        if len(set(map(str.casefold, workers))) < len(workers):
            key = Counter(map(str.casefold, workers)).most_common(1)[0][0]
            alike = [worker for worker in workers if worker.casefold() == key]
            self.doubts.append(
                f"{preview(alike)} differ only in case, but count as several workers."
            )

    def _gold_entries(self, tasks: Cells, missing: list[str] | None) -> list[tuple[str, str, int]]:
        """Each distinct pair of a task and its gold, with the line."""
        if "gold" not in self._answers.columns:
            return []
        gold = self._plain("gold", missing)
        rows = np.flatnonzero(~gold.equal(""))
        rows = rows[
            encode.encode_integers(tasks.codes[rows].astype(np.int64) << 32 | gold.codes[rows])[1]
        ]
        return [(tasks.at(row), gold.at(row), self._answers.lines[row]) for row in rows.tolist()]

    def _attach_gold(self, votes: LabelFile, entries: list[tuple[str, str, int]]) -> None:
        match = matcher(to_list(votes.classes), label_key)
        votes._gold, votes._gold_conflict = {}, ""
        for task, text, line in entries:
            label = match(text)
            if (before := votes._gold.setdefault(task, label)) != label:
                votes._gold_conflict = votes._gold_conflict or (
                    f"{self._name}, {self._unit} {line}: the gold of the task {task!r} is both "
                    f"{before!r} and {label!r}"
                )

    def _summarise(self, votes: LabelFile) -> str:
        classes = f" ({preview([as_text(each) for each in to_list(votes.classes[:7])])})"
        line = (
            f"Read {counted(votes.n_labels, 'label')} of {counted(votes.n_tasks, 'task')} by "
            f"{counted(votes.n_workers, 'worker')}, in {counted(votes.n_classes, 'class')}"
            f"{classes * bool(votes.n_classes)}, from {self._name} "
            f"({self._answers.format.title}; {self._answers.remark})."
        )
        if votes._gold:
            line += f" It has gold for {counted(len(votes._gold), 'task')}."
        reasons = [why.format(counted(n, "row")) for why, n in self.left_out.items() if n]
        return f"{line} Left out: {'; '.join(reasons) or 'nothing'}."


def _moment(text: str) -> float:
    """A time, or a serial number, as a number to sort by."""
    if NUMBER.fullmatch(text):
        return float(text)
    if amazon := _AMAZON_TIME.fullmatch(text):
        month, day, clock, zone, year = amazon.groups()
        text = f"{year}-{_MONTHS.index(month) // 3 + 1:02}-{day}T{clock}{_ZONES.get(zone, '')}"
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
