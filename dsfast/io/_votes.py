"""Deciding which answers vote, and keeping account of the rest."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .._core import encode
from .._utils.types import Flags
from .._utils.values import counted, preview, to_array, to_list
from ..labels.columns import Column
from ..labels.joined import find_joined
from ..labels.matrix import UNKNOWN_WORKER, LabelMatrix, assemble
from ..labels.scale import Order, no_order, numbers_of
from ._answers import unwrapped
from ._cells import Cells, as_text, pairs
from ._classes import into_classes, signs_of_misreading
from ._errors import FileError, option
from ._formats import ACCEPTED, ANONYMOUS, FORM, WIDE
from ._names import ROLES
from ._responses import Responses
from ._spelling import NUMBER, identifier_key, label_key, matcher

_AMAZON_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) ([\d:]{8}) (\w{3}) (\d{4})")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"  # strptime would want the locale's
_ZONES = {"PST": "-08:00", "PDT": "-07:00", "GMT": "Z", "UTC": "Z"}


class LabelFile(LabelMatrix):
    """The `LabelMatrix` that `dsfast.read` found in a file, with a summary and the file's gold.

    Examples
    --------
    >>> import dsfast
    >>> import io
    >>> file = io.StringIO("task,worker,label,gold\\n007,ana,cat,cat\\n007,ben,dog,\\n")
    >>> dsfast.read(file).gold
    {'007': 'cat'}
    """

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
        """A dict from task to the known label that the file gives it.

        It is used only if you pass it on, as `gold` to `aggregate`. If the file's gold contradicts
        itself, asking for it raises ValueError.
        """
        if self._gold_conflict:
            raise ValueError(self._gold_conflict)
        return dict(self._gold)


class VoteSelector:
    """Turns a file's answers into votes."""

    _takes_several = _orders = False

    def __init__(self, responses: Responses, elsewhere: Iterable[int] = ()) -> None:
        """`elsewhere` are the columns of other questions."""
        self._elsewhere = elsewhere
        self._responses, self._table, self._format = responses, responses.table, responses.format
        self._is_wide = responses.format in (WIDE, FORM)

    def __getitem__(self, role: str) -> Cells:
        return self._responses.columns[role]

    def count(
        self, missing: list[str] | None, classes: Any, duplicates: str | None, ordered: bool
    ) -> LabelFile:
        responses, doubts = self._responses, self._table.doubts
        if classes is None and (ordered or self._orders):
            classes = self._table.order_of(responses.groups["label"][0])
            classes = classes and [x for x in classes if x not in (missing or ())]
        self._drop_strays()
        self._merge_lookalikes("task")
        self._merge_lookalikes("worker")
        gold = self._gold_entries(missing)
        self._drop_non_votes()
        labels = self._unwrapped("label")
        responses.columns["label"] = _blanked(labels, missing)
        self._check_joined(labels, missing, classes, ordered)
        self._drop_blanks()
        doubts += self._mixtures()
        duplicates = duplicates or ("last" if self._format.times else "keep")
        n_dropped = 0 if duplicates == "keep" else self._drop_repeats(duplicates)
        task, worker = (
            Column(c.codes.copy(), to_array(c.texts)) for c in (self["task"], self["worker"])
        )
        votes = self._assemble(task, worker, classes, ordered)
        votes._n_repeats, votes._repeats_kept = votes.n_repeats + n_dropped, not n_dropped
        doubts += signs_of_misreading(votes, self._is_wide, missing is not None)
        if self._format is ANONYMOUS and 1 < votes.n_labels <= len(np.unique(task.codes)):
            doubts.append(
                f"each task has one vote. Name the votes' columns with {option('label')}."
            )
        known, conflict = self._match_gold(votes, gold)
        return LabelFile._of(votes, self._summarise(votes, len(known)), known, conflict)

    def _check_joined(
        self, given: Cells, missing: list[str] | None, classes: Any, ordered: bool
    ) -> None:
        """`given` are the labels before any were taken for missing."""
        cells = self["label"]
        if (
            classes is None
            and not ordered
            and (sign := find_joined(cells.texts, self._format.separator))
        ):
            if sign.is_clear:
                raise FileError(str(sign), self._responses.lines[cells.equal(sign.example)][0])
            self._table.doubts.append(str(sign))

    def _assemble(self, task: Column, worker: Column, declared: Any, ordered: bool) -> LabelMatrix:
        lines, doubts = self._responses.lines, self._table.doubts
        labels, classes = into_classes(self["label"], lines, declared, doubts)
        if declared is None and ordered:
            if np.isnan(numbers := numbers_of(to_array(classes))).any():
                raise FileError(str(no_order(to_array(classes), "a scale")))
            classes = [classes[at] for at in numbers.argsort(kind="stable")]
        labels = labels._replace(codes=labels.codes.copy())
        votes = assemble((task, worker, labels), classes, "keep", ordered)
        if declared is None and not ordered:
            votes._order = Order.SORTED
        return votes

    def _leave_out(self, why: str, rows: Flags) -> None:
        self._table.left_out["row" if len(rows) <= len(self._table.lines) else "answer", why] += (
            int(np.count_nonzero(rows))
        )

    def _keep(self, rows: Flags) -> None:
        """Drop the other rows. A task stays even if none of its answers does."""
        if not rows.all():
            tasks = self._responses.columns.pop("task")
            self._responses.keep(rows)
            self._responses.columns["task"] = tasks._replace(codes=tasks.codes[rows])

    def _drop_strays(self) -> None:
        """Blank rows and footnotes."""
        no_task, no_worker, no_label = (self[role].equal("") for role in ROLES)
        stray = no_task & no_label
        if not self._is_wide:
            self._leave_out("with neither task nor label", stray & ~no_worker)
        if not self._format.lists_all_tasks:
            self._leave_out("with neither worker nor label", no_worker & no_label & ~no_task)
            stray |= no_worker & no_label
        self._require(no_task & ~stray, "task")
        self._responses.keep(~stray)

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
        for column, test, reason in self._format.not_votes:
            if cells := self._responses.columns.get(column):
                fails = votes & cells.renamed([text.lower() for text in cells.texts]).where(test)
                self._leave_out(reason, fails)
                votes &= ~fails
        self._keep(votes)

    def _mixtures(self) -> Iterator[str]:
        """Where rows of several statuses, or several versions of a question, all vote."""
        for column in filter(self._responses.columns.__contains__, self._format.steady.split()):
            cells, [name] = self[column], self._responses.names.of(self._responses.groups[column])
            commonest = [
                cells.texts[code] for code in np.argsort(-np.bincount(cells.codes), kind="stable")
            ]
            good = [text for text in commonest if text.lower() in (*ACCEPTED, "false", "no", "0")]
            if 1 < len(commonest) > len(good):
                wanted = good or commonest[:1]
                flag = shlex.quote(f"{name}={','.join(wanted)}")
                yield (
                    f"rows with {preview(commonest)} in {name!r} all vote. To choose among them, "
                    f"set --where {flag} (in Python, where={ {name: wanted} }), or the like."
                )

    def _unwrapped(self, role: str) -> Cells:
        """The labels out of any JSON wrapping."""
        responses = self._responses
        column = responses.names.names[responses.groups["label"][0]]
        return unwrapped(
            self[role],
            responses.lines,
            column,
            responses.question,
            role == "gold",
            self._takes_several,
        )

    def _drop_blanks(self) -> None:
        workers, no_label = self["worker"], self["label"].equal("")
        no_worker = workers.equal("")
        if self._format.needs_workers:
            self._require(no_worker & ~no_label, "worker")
        elif n_unknown := int(np.count_nonzero(no_worker & ~no_label)):
            self._responses.columns["worker"] = workers.renamed(
                [x or UNKNOWN_WORKER for x in workers.texts]
            )
            self._responses.remarks.append(
                f"{counted(n_unknown, 'label')} without a worker, as {UNKNOWN_WORKER!r}"
            )
        if not self._is_wide:  # the matrix takes these as missing labels
            self._leave_out("without a label", no_label)
        self._keep(~(no_label & (no_worker | self._is_wide)))

    def _drop_repeats(self, duplicates: str) -> int:
        """Leave one answer of each worker to each task, so that no other adds a class."""
        lines = self._responses.lines
        rows = np.flatnonzero(~self["label"].equal("") & ~self["worker"].equal(UNKNOWN_WORKER))
        pair, first_rows = pairs(self["task"].codes[rows], self["worker"].codes[rows])
        if len(first_rows) == len(rows):
            return 0
        if duplicates == "error":
            at = (first_rows[pair] != np.arange(len(rows))).argmax()
            row, earlier = rows[at], rows[first_rows[pair[at]]]
            raise FileError(
                f"the worker {self['worker'].at(row)!r} labels the task {self['task'].at(row)!r} "
                f"again, after {self._table.unit} {lines[earlier]}. "
                f"Set {option('duplicates')} to keep, first or last.",
                lines[row],
            )
        labels, is_repeated = self["label"].codes[rows], np.bincount(pair)[pair] > 1
        is_open = np.bincount(pair, labels != labels[first_rows[pair]]) > 0
        rows, pair, times = rows[is_repeated], pair[is_repeated], []
        for name in filter(self._responses.columns.__contains__, self._format.times.split()):
            cells = self[name].take(rows)
            moments = np.array([_moment(text) for text in cells.texts])[cells.codes]
            is_timed = np.bincount(pair, np.isnan(moments), len(is_open)) == 0
            times.append(np.where(is_timed[pair], moments, 0))
            is_open &= ~is_timed
        if self._format.times and is_open.any():
            self._table.doubts.append(
                "some repeats have no time that can be read, and are in the file's order."
            )
        order = np.lexsort([rows, *reversed(times)])[:: -1 if duplicates == "last" else 1]
        losers = np.delete(rows[order], encode.encode_integers(pair[order])[1])
        is_loser = np.bincount(losers, minlength=len(lines)) > 0
        age = "earlier" if duplicates == "last" else "later"
        self._leave_out(f"with a worker's {age} answer to the same task", is_loser)
        self._keep(~is_loser)
        return len(losers)

    def _gold_entries(self, missing: list[str] | None) -> list[tuple[str, str, int]]:
        """Each distinct pair of a task and its gold, with the line."""
        if "gold" not in self._responses.columns:
            return []
        tasks, gold = self["task"], _blanked(self._unwrapped("gold"), missing)
        rows = np.flatnonzero(~gold.equal(""))
        rows = rows[pairs(tasks.codes[rows], gold.codes[rows])[1]]
        return [(tasks.at(row), gold.at(row), self._responses.lines[row]) for row in rows.tolist()]

    def _gold_matcher(self, votes: LabelMatrix) -> Callable[[str], Any]:
        return matcher(to_list(votes.classes), label_key)

    def _match_gold(
        self, votes: LabelMatrix, entries: list[tuple[str, str, int]]
    ) -> tuple[dict[str, Any], str]:
        """Each task's gold label, and the first contradiction if there is one."""
        match = self._gold_matcher(votes)
        gold: dict[str, Any] = {}
        conflict = ""
        for task, text, line in entries:
            label = match(text)
            if (before := gold.setdefault(task, label)) != label:
                conflict = conflict or (
                    f"{self._table.name}, {self._table.unit} {line}: the gold of the task "
                    f"{task!r} is both {before!r} and {label!r}"
                )
        return gold, conflict

    def _sizes(self, votes: LabelMatrix) -> str:
        kind = "ordered class" if votes.ordered else "class"
        classes = f" ({preview([as_text(each) for each in to_list(votes.classes[:7])])})"
        return (
            f"{counted(votes.n_labels, 'label')} of {counted(votes.n_tasks, 'task')} by "
            f"{counted(votes.n_workers, 'worker')}, in {counted(votes.n_classes, kind)}"
            f"{classes * bool(votes.n_classes)}"
        )

    def _summarise(self, votes: LabelMatrix, n_gold: int) -> str:
        responses, table = self._responses, self._table
        layout = "; ".join([self._format.title, *table.remarks, ", ".join(responses.remarks)])
        line = f"Read {self._sizes(votes)}, from {table.name} ({layout})."
        if n_gold:
            line += f" It has gold for {counted(n_gold, 'task')}."
        reasons = [f"{counted(n, noun)} {why}" for (noun, why), n in table.left_out.items() if n]
        used = {at for group in responses.groups.values() for at in group}.union(self._elsewhere)
        if unused := [name for at, name in enumerate(table.names) if name and at not in used]:
            shown = preview(unused, 50 if self._is_wide else 10)
            reasons.append(f"{counted(len(unused), 'column')} ({shown})")
        return f"{line} Left out: {'; '.join(reasons) or 'nothing'}."


def _blanked(cells: Cells, missing: list[str] | None) -> Cells:
    blanks = set(map(label_key, missing or ()))
    return cells.renamed(["" if blanks and label_key(x) in blanks else x for x in cells.texts])


def _moment(text: str) -> float:
    """A time, or a serial number, as a number to sort by. NaN for anything else."""
    if amazon := _AMAZON_TIME.fullmatch(text):
        month, day, clock, zone, year = amazon.groups()
        text = f"{year}-{_MONTHS.find(month) // 3 + 1:02}-{day}T{clock}{_ZONES.get(zone, '')}"
    with suppress(ValueError, OverflowError):
        if NUMBER.fullmatch(text):
            return float(text)
        is_appen = "/" in text
        moment = (
            datetime.strptime(text, "%m/%d/%Y %H:%M:%S")
            if is_appen
            else datetime.fromisoformat(text.removesuffix(" UTC"))
        )
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.nan
