"""Deciding which answers vote, and keeping account of the rest."""

import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .._core import encode
from .._utils.types import Codes, Flags, Values
from .._utils.values import counted, preview, to_array, to_list
from ..labels.columns import Column
from ..labels.matrix import LabelMatrix, assemble
from ._cells import Cells, as_text
from ._classes import into_classes, signs_of_misreading
from ._errors import FileError, option
from ._formats import FORMATS
from ._responses import Responses
from ._spelling import NUMBER, identifier_key, label_key, matcher, unwrapped

_AMAZON_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) ([\d:]{8}) (\w{3}) (\d{4})")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"  # strptime would want the locale's
_ZONES = {"PST": "-08:00", "PDT": "-07:00", "GMT": "Z", "UTC": "Z"}


class LabelFile(LabelMatrix):
    """The labels that `dsfast.read` found in a file, with what else the file had to say."""

    __slots__ = ("_gold", "_gold_conflict", "_summary")
    _gold: dict[str, Any]
    _gold_conflict: str
    _summary: str

    @classmethod
    def _of(
        cls, votes: LabelMatrix, summary: str, gold: dict[str, Any], gold_conflict: str
    ) -> "LabelFile":
        own = {"_summary": summary, "_gold": gold, "_gold_conflict": gold_conflict}
        return cls._from_fields(**votes._fields(), **own)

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


class VoteSelector:
    """Turns a file's answers into votes. Afterwards, `doubts` holds what deserves a warning."""

    def __init__(self, responses: Responses, name: str, unit: str, n_above: int) -> None:
        self._responses, self._name, self._unit = responses, name, unit
        self._is_wide = responses.format is FORMATS["wide"]
        self.left_out: Counter[str] = Counter({"{} above the header": n_above})
        self.doubts: list[str] = []

    def __getitem__(self, role: str) -> Cells:
        return self._responses.columns[role]

    def count(self, missing: list[str] | None, classes: Any, duplicates: str | None) -> LabelFile:
        responses = self._responses
        self._drop_strays()
        self._merge_lookalikes("task")
        self._merge_lookalikes("worker")
        gold = self._gold_entries(missing)
        self._drop_non_votes()
        responses.columns["label"] = self._plain("label", missing)
        self._drop_blanks()
        duplicates = duplicates or ("last" if responses.format.times else "keep")
        n_dropped = 0 if duplicates == "keep" else self._drop_repeats(duplicates)
        labels, classes = into_classes(self["label"], responses.lines, classes, self.doubts)
        task, worker = (Column(c.codes, to_array(c.texts)) for c in (self["task"], self["worker"]))
        votes = assemble((task, worker, labels), classes, duplicates, n_dropped)
        self.doubts += signs_of_misreading(votes, self._is_wide, missing is not None)
        known, conflict = self._match_gold(votes, gold)
        return LabelFile._of(votes, self._summarise(votes, len(known)), known, conflict)

    def _keep(self, rows: Flags) -> None:
        """Drop the other rows. A task stays even if none of its answers does."""
        if not rows.all():
            tasks = self._responses.columns.pop("task")
            self._responses.keep(rows)
            self._responses.columns["task"] = tasks._replace(codes=tasks.codes[rows])

    def _drop_strays(self) -> None:
        """Blank rows and footnotes."""
        responses = self._responses
        no_task, no_worker, no_label = (
            self[role].equal("") for role in ("task", "worker", "label")
        )
        stray = no_task & no_label
        if not self._is_wide:
            self.left_out["{} with neither task nor label"] += int((stray & ~no_worker).sum())
        if not responses.format.lists_all_tasks:
            footnotes = no_worker & no_label & ~no_task
            self.left_out["{} with neither worker nor label"] += int(footnotes.sum())
            stray |= footnotes
        self.left_out["{} repeating the header"] += responses.n_headers
        self._require(no_task & ~stray, "task")
        responses.keep(~stray)

    def _require(self, lacking: Flags, role: str) -> None:
        if lacking.any():
            count = counted(len(np.unique(self._responses.lines[lacking])), "row")
            raise FileError(
                f"the {role} is blank ({count} in all). Fill it in, or delete the row.",
                self._responses.lines[lacking.argmax()],
            )

    def _merge_lookalikes(self, role: str) -> None:
        """An identifier written both as 7 and as 7.0, or with two encodings of é, is one."""
        cells = self[role]
        together = "\n".join([*cells.texts, ""])
        if ".0\n" in together or not together.isascii():
            known, keys = set(cells.texts), map(identifier_key, cells.texts)
            texts = [k if k in known else text for k, text in zip(keys, cells.texts, strict=True)]
            self._responses.columns[role] = cells.renamed(texts)

    def _drop_non_votes(self) -> None:
        votes = np.ones(len(self._responses.lines), bool)
        for column, test, reason in self._responses.format.not_votes:
            if cells := self._responses.columns.get(column):
                fails = votes & cells.renamed([text.lower() for text in cells.texts]).where(test)
                self.left_out[f"{{}} {reason}"] += int(fails.sum())
                votes &= ~fails
        self._keep(votes)

    def _plain(self, role: str, missing: list[str] | None) -> Cells:
        """The labels out of any JSON wrapping, with those that mean "missing" made blank."""
        cells, texts, responses = self[role], [], self._responses
        blanks = set(map(label_key, missing or ()))
        for code, text in enumerate(cells.texts):
            try:
                text = unwrapped(text, responses.sources.get("label", ""), responses.question)
            except FileError as error:
                if role != "gold":  # gold that cannot be a class fails only where it is used
                    raise FileError(
                        str(error), responses.lines[(cells.codes == code).argmax()]
                    ) from None
            texts.append("" if blanks and label_key(text) in blanks else text)
        return cells.renamed(texts)

    def _drop_blanks(self) -> None:
        no_worker, no_label = self["worker"].equal(""), self["label"].equal("")
        self._require(no_worker & ~no_label, "worker")
        if self._is_wide:
            self._keep(~no_label)
        else:  # the matrix takes these as missing labels
            self.left_out["{} without a label"] += int(no_label.sum())
            self._keep(~no_worker)

    def _drop_repeats(self, duplicates: str) -> int:
        """Leave one answer of each worker to each task, so that no other adds a class."""
        lines, rows = self._responses.lines, np.flatnonzero(~self["label"].equal(""))
        pairs, first_rows = _pairs(self["task"], self["worker"], rows)
        if len(first_rows) == len(rows):
            return 0
        if duplicates == "error":
            at = (first_rows[pairs] != np.arange(len(rows))).argmax()
            row, earlier = rows[at], rows[first_rows[pairs[at]]]
            raise FileError(
                f"the worker {self['worker'].at(row)!r} labels the task {self['task'].at(row)!r} "
                f"again, after {self._unit} {lines[earlier]}. "
                f"Set {option('duplicates')} to keep, first or last.",
                lines[row],
            )
        rows = self._by_time(rows[np.bincount(pairs)[pairs] > 1])
        rows = rows[::-1] if duplicates == "last" else rows
        losers = np.delete(rows, _pairs(self["task"], self["worker"], rows)[1])
        age = "earlier" if duplicates == "last" else "later"
        self.left_out[f"{{}} with a worker's {age} answer to the same task"] += len(losers)
        self._keep(np.bincount(losers, minlength=len(lines)) == 0)
        return len(losers)

    def _by_time(self, rows: Values) -> Values:
        names, times = self._responses.format.times.split(), []
        for name in filter(self._responses.columns.__contains__, names):
            cells = self[name].take(rows)
            with suppress(ValueError, OverflowError):
                times.append(np.array([_moment(text) for text in cells.texts])[cells.codes])
        if names and not times:
            self.doubts.append("no times could be read, so repeats are in the file's order.")
        return rows[np.lexsort([rows, *reversed(times)])]

    def _gold_entries(self, missing: list[str] | None) -> list[tuple[str, str, int]]:
        """Each distinct pair of a task and its gold, with the line."""
        if "gold" not in self._responses.columns:
            return []
        tasks, gold = self["task"], self._plain("gold", missing)
        rows = np.flatnonzero(~gold.equal(""))
        rows = rows[_pairs(tasks, gold, rows)[1]]
        return [(tasks.at(row), gold.at(row), self._responses.lines[row]) for row in rows.tolist()]

    def _match_gold(
        self, votes: LabelMatrix, entries: list[tuple[str, str, int]]
    ) -> tuple[dict[str, Any], str]:
        """Each task's gold label, and the first contradiction if there is one."""
        match = matcher(to_list(votes.classes), label_key)
        gold: dict[str, Any] = {}
        conflict = ""
        for task, text, line in entries:
            label = match(text)
            if (before := gold.setdefault(task, label)) != label:
                conflict = conflict or (
                    f"{self._name}, {self._unit} {line}: the gold of the task {task!r} is both "
                    f"{before!r} and {label!r}"
                )
        return gold, conflict

    def _summarise(self, votes: LabelMatrix, n_gold: int) -> str:
        classes = f" ({preview([as_text(each) for each in to_list(votes.classes[:7])])})"
        line = (
            f"Read {counted(votes.n_labels, 'label')} of {counted(votes.n_tasks, 'task')} by "
            f"{counted(votes.n_workers, 'worker')}, in {counted(votes.n_classes, 'class')}"
            f"{classes * bool(votes.n_classes)}, from {self._name} "
            f"({self._responses.format.title}; {self._responses.remark})."
        )
        if n_gold:
            line += f" It has gold for {counted(n_gold, 'task')}."
        reasons = [why.format(counted(n, "row")) for why, n in self.left_out.items() if n]
        return f"{line} Left out: {'; '.join(reasons) or 'nothing'}."


def _pairs(one: Cells, other: Cells, rows: Values) -> tuple[Codes, Codes]:
    """Among these rows, a code for each pair of cells, and where each pair first appears."""
    return encode.encode_integers(one.codes[rows].astype(np.int64) << 32 | other.codes[rows])


def _moment(text: str) -> float:
    """A time, or a serial number, as a number to sort by."""
    if NUMBER.fullmatch(text):
        return float(text)
    if amazon := _AMAZON_TIME.fullmatch(text):
        month, day, clock, zone, year = amazon.groups()
        text = f"{year}-{_MONTHS.index(month) // 3 + 1:02}-{day}T{clock}{_ZONES.get(zone, '')}"
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
