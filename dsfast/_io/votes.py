"""The fourth stage: deciding which answers vote, and keeping account of the rest."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from .._labels.cells import (
    Fault,
    Offer,
    Refusal,
    check_names,
    find_blanks,
    identifier_key,
    listed,
    matcher,
    number_of,
    numbers_of,
    respell,
    without_decimals,
)
from .._labels.classes import Classes, declared_classes
from .._labels.coded import UNKNOWN_WORKER, Coded, assemble
from .._labels.columns import Column, encode_column
from .._labels.matrix import LabelMatrix, matrix_of
from .._labels.multi_select import (
    Joined,
    assemble_options,
    cleaned_answers,
    find_joined,
    options_matcher,
    split,
)
from .._utils.libraries import no_warnings
from .._utils.literals import parse_json
from .._utils.types import Flags, Floats, Values
from .._utils.values import counted, preview, to_array, to_list
from ..errors import Note
from .checks import check_one_question, check_tasks
from .formats import FORMATS, NO_OPTION
from .layout import Layout, Question
from .options import Choices, option
from .table import (
    codes_of,
    equals,
    first_where,
    in_use,
    is_blank,
    joint,
    mapped,
    replaced,
    texts_of,
    to_cells,
    where,
)
from .text import NO_CLASS, UNSAVED, as_text, by_question, labels_in

_OFTEN = 0.2
"""If so many answers tick nothing, the options are no single choice."""
_NO_TASK = re.compile(r"\W+|\(.*\)|\[[^\"]*\]")  # a fence or a unit
_DASHES = re.compile(r":?-+:?")  # a ruled line, or a row of no units
_TOTAL = re.compile(
    r"(grand )?totals?:?|sum|all|count|average|mean|median|sd|std|kappa", re.IGNORECASE
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]")
_ROLES = "task", "worker", "label"


class VoteSelector:
    """Turns one question's answers into votes. `choices` hold its own classes and order."""

    def __init__(self, layout: Layout, question: Question, frame: Any, choices: Choices) -> None:
        self._layout, self._question, self._choices = layout, question, choices
        self._kind, self._table, self.frame = layout.kind, layout.table, frame
        self.left_out, self.remarks = Counter[tuple[str, str]](), list[str]()
        self.doubts: list[Note] = []
        """What the caller may want to know, though the votes are right."""
        self._separator: str | None = None
        self._is_several, declared = False, choices.classes
        if declared is None and choices.ordered and question.columns[0] in self._table.orders:
            declared = self._table.orders[question.columns[0]]()
            declared = [x for x in declared if x not in (choices.missing or ())]
        self._declared = None if declared is None else declared_classes(declared)
        self._known = None if self._declared is None else to_list(self._declared)

    def select(self, used: set[int], gold: list[int], must_order: bool) -> LabelMatrix:
        """`used` are the columns that have a role in any question."""
        try:
            self._drop_strays()
            tasks, entries = self._tidy("task"), self._gold_entries(gold)
            self.kept = {name: self._own_cells(at) for name, at in self._layout.kept.items()}
            self._drop_non_votes()
            self._read_answers(must_order)
            self._drop_blanks()
            self._check_summaries()
            self._tidy("worker")
            n_dropped = self._settle_repeats(used)
            task = Column(codes_of(self.frame["task"]).astype(np.int32), tasks)
            votes = self._assemble(task, must_order)
        except Fault as error:
            error.at = error.at if error.value is None else self._row_with(str(error.value))
            raise
        matrix = matrix_of(
            votes._replace(n_repeats=votes.n_repeats + n_dropped, repeats_kept=not n_dropped)
        )
        self._match_gold(matrix, entries)
        return matrix

    def _row_with(self, text: str) -> int | None:
        for role in reversed(_ROLES):
            if (rows := where(self.frame[role], lambda x: text in (x, *split(x, None)))).any():
                return first_where(rows, self.frame)
        return None

    def _drop(self, rows: Flags, why: str = "", counted: Flags | None = None) -> None:
        """Only the `counted` ones are reported, if those are given."""
        if why and (size := np.count_nonzero(rows if counted is None else counted)):
            self.left_out["row" if self.frame["row"].is_unique else "answer", why] += int(size)
        self.frame = self.frame[~rows] if rows.any() else self.frame

    def _require(self, lacking: Flags, role: str) -> None:
        if lacking.any():
            count = counted(self.frame["row"][lacking].nunique(), "row")
            cause = f"the {role} is blank ({count} in all). Fill it in, or delete the row."
            raise Fault(cause, at=first_where(lacking, self.frame))

    def _drop_strays(self) -> None:
        """Blank rows and footnotes."""
        if self._kind.across == "task":  # whose headings and previews make no task
            self._drop_non_votes()
        no_task, no_worker, no_label = (is_blank(self.frame[role]) for role in _ROLES)
        stray = no_task & (no_label | equals(self.frame["label"], "[]"))
        footnotes = no_worker & no_label & ~no_task
        if self._kind.lists_all_tasks and footnotes.any():
            footnotes &= where(self.frame["task"], _NO_TASK.fullmatch)
        if self._kind.across and (dashes := where(self.frame["label"], _DASHES.fullmatch)).any():
            footnotes |= dashes & where(self.frame["task"], _DASHES.fullmatch)
        self._require(no_task & ~stray, "task")
        self._drop(footnotes, "with neither worker nor label")
        why = "" if self._kind.across else "with neither task nor label"
        self._drop(stray[~footnotes], why, stray & ~no_worker)

    def _drop_non_votes(self) -> None:
        for why in filter(None, texts_of(self.frame["why"])):
            self._drop(equals(self.frame["why"], why), why)

    def _tidy(self, role: str) -> Values:
        """An identifier written both as 7 and as 7.0, or with two encodings of é, is one."""
        codes, texts = in_use(self.frame[role])
        together = "\n".join([*texts, ""])
        if ".0\n" in together or not together.isascii():
            known, keys = set(texts), map(identifier_key, texts)
            texts = [key if key in known else x for key, x in zip(keys, texts, strict=True)]
            _check_texts(role, texts)
        if texts != texts_of(self.frame[role]):
            self.frame = self.frame.assign(**{role: to_cells(codes, texts)})
        names = self.frame[role].dtype.categories.to_numpy()
        # The name of a column is never a missing one.
        check_names(names, role, [""] if role == self._kind.across else self._choices.missing)
        return names

    def _read_answers(self, must_order: bool) -> None:
        """Each label becomes a class, a JSON list of options if it is multi-select, or blank."""
        choices, (codes, texts) = self._choices, in_use(self.frame["label"])
        parsed = [labels_in(parse_json(text)) for text in texts]
        self.frame = self.frame.assign(label=to_cells(codes, texts := list(map(as_text, parsed))))
        _check_texts("label", texts)
        answers: dict[str, Any] = dict(zip(texts, map(listed, parsed), strict=True))
        singles = list({each[0] for each in answers.values() if len(each) == 1} - {""})
        sheet = {"is_sheet": bool(self._kind.across), "ordered": bool(choices.ordered)}
        if self._kind.across:
            filled = self.frame[~is_blank(self.frame["label"])]
            sheet["has_gaps"] = (
                len(filled) < filled["row"].nunique() * filled[self._kind.across].nunique()
            )
        is_none = find_blanks(singles, choices.missing, self._known, **sheet)
        blanks = {"", *to_array(singles)[is_none]}
        answers |= {x: None for x, each in answers.items() if len(each) == 1 and each[0] in blanks}
        takes_several = choices.questions is not None and not must_order
        declared, texts = list(map(as_text, self._known or ())), [x for x in answers if answers[x]]
        separator, is_forced = choices.separator or (self._kind.separator, False)
        sign = find_joined(texts + declared * takes_several, separator)
        if takes_several:
            is_shown = sign and (
                sign.is_clear or (choices.separator and sign.separator == separator)
            )
            self._separator = (
                separator if is_forced else sign.separator if sign and is_shown else None
            )
            known = {text.casefold() for text in declared}
            answers |= {
                x: split(x, self._separator, known) for x in texts if x.casefold() not in known
            }
            if self._read_ticks(answers):
                return
        if several := [x for x in texts if answers[x][1:]]:
            sign = Joined(several[0], None, True)
        if sign and (several or not (declared or (choices.ordered and not takes_several))):
            self._refuse_joined(sign, [] if several else sorted(texts))
        is_vote = self._kind is FORMATS["prodigy:choice"] and NO_OPTION not in (
            choices.missing or ()
        )
        classes = {
            x: "".join(each or ()) or NO_OPTION * (is_vote and each == [])
            for x, each in answers.items()
        }
        self.frame = self.frame.assign(label=mapped(self.frame["label"], classes.__getitem__))

    def _read_ticks(self, answers: dict[str, Any]) -> bool:
        """Decide whether it is multi-select, and if so, make each answer a JSON list."""
        given, workers = self.frame["label"], codes_of(self.frame["worker"])
        is_empty, is_given = where(given, lambda text: answers[text] == []), ~is_blank(given)
        # Most tools write nothing where nothing is ticked. Who never answers was not asked.
        is_none = (
            ~is_given
            & (np.bincount(workers, is_given)[workers] > 0)
            & ~is_blank(self.frame["worker"])
        )
        is_none &= not (is_empty.any() or self._kind.across or "" in (self._choices.missing or ()))
        lists = list(filter(None, answers.values()))
        n_none = np.count_nonzero(is_empty | (is_none & (len(lists) == 1)))
        often = 0 if self._kind is FORMATS["prodigy:choice"] else _OFTEN
        if n_none > often * np.count_nonzero(is_none | is_given) or any(x[1:] for x in lists):
            ticks = replaced(mapped(given, lambda text: as_text(answers[text])), is_none, "[]")
            self.frame, self._is_several = self.frame.assign(label=ticks), True
            if is_none.any():
                self.remarks.append(f"{counted(is_none.sum(), 'blank answer')} as nothing ticked")
        return self._is_several

    def _refuse_joined(self, sign: Joined, classes: list[str]) -> None:
        options: dict[str, Any] = {} if sign.is_clear else {"separator": sign.separator}
        if self._choices.questions is None:
            options["questions"] = []
        offers: list[Offer] = [("To get a yes or no for each option", options)] if options else []
        offers += [("If the whole answer is one class", {"classes": classes})] if classes else []
        if self._layout.is_guess and self._layout.worker:
            offers.append(("If they are votes without workers", {"format": "anonymous"}))
        verb = "holds" if sign.is_clear else "may hold"
        cause = f"the answer {preview([sign.example])} {verb} several labels."
        raise Refusal(cause, *offers, value=sign.example)

    def _drop_blanks(self) -> None:
        no_worker, no_label = is_blank(self.frame["worker"]), is_blank(self.frame["label"])
        if self._kind.across == "task":  # where several people may give no name
            named = mapped(
                self.frame["worker"], lambda x: UNKNOWN_WORKER if x.lower() == "anonymous" else x
            )
            self.frame = self.frame.assign(worker=named)
        if self._kind.needs_workers:
            self._require(no_worker & ~no_label, "worker")
        elif (unknown := no_worker & ~no_label).any():
            named = mapped(self.frame["worker"], lambda name: name or UNKNOWN_WORKER)
            self.frame = self.frame.assign(worker=named)
            size = self.frame["count"][unknown].sum() if "count" in self.frame else unknown.sum()
            self.remarks.append(f"{counted(size, 'label')} without a worker, as {UNKNOWN_WORKER!r}")
        gaps = no_worker & bool(self._question.across)
        # A row that has a worker stays, as a missing label.
        self._drop(no_label & no_worker, "without a label", no_label & ~gaps)

    def _check_summaries(self) -> None:
        """A row of sums or means at the end has numbers that no task has."""
        frame = self.frame
        for last in filter(_TOTAL.fullmatch, frame["task"].dtype.categories[-3:]):
            own, labels = equals(frame["task"], last), np.asarray(frame["label"])
            workers = codes_of(frame["worker"])
            if not self._question.across and np.isin(workers[own], workers[~own]).all():
                continue
            new = numbers_of(to_array(list({*labels[own]} - {"", *labels[~own]})))
            is_sum = "count" in frame and 2 * frame["count"][own].sum() == frame["count"].sum()
            if is_sum or (len(new) and np.isfinite(new).all() and not (own.all() or self._known)):
                raise Fault(f"the task {last!r} looks like a summary. Delete its row.", value=last)

    def _settle_repeats(self, used: set[int]) -> int:
        """Leave one answer of each worker to each task, if that is wanted. Returns how many go."""
        frame, duplicates = self.frame, self._choices.duplicates
        has_label = ~is_blank(frame["label"])
        check_one_question(self._layout, self._question, frame["row"].to_numpy()[has_label])
        counts = has_label & ~equals(frame["worker"], UNKNOWN_WORKER)
        votes = frame if counts.all() else frame[counts]
        task, worker = codes_of(votes["task"]), codes_of(votes["worker"])
        keys = np.sort(task.astype(np.int64) << 32 | worker)
        n_repeats = int(np.count_nonzero(keys[1:] == keys[:-1]))
        if not duplicates:
            check_tasks(self._layout, used, votes, n_repeats)
        if (duplicates := duplicates or self._kind.duplicates) == "keep" or not n_repeats:
            return 0
        pair, first = joint(task, worker)
        if duplicates == "error":
            at = (first[pair] != np.arange(len(pair))).argmax()
            again, earlier = votes.iloc[at], self._table.place(votes["row"].iloc[first[pair[at]]])
            raise Fault(
                f"the worker {again.worker!r} labels the task {again.task!r} again, after "
                f"{earlier}. Set {option('duplicates')} to keep, first or last.",
                at=again.row,
            )
        step, age = (-1, "earlier") if duplicates == "last" else (1, "later")
        order, is_loser = np.lexsort(self._times(votes, pair, first)[::-1])[::step], counts.copy()
        is_loser[np.flatnonzero(counts)[order[joint(pair[order])[1]]]] = False
        self._drop(is_loser, f"with a worker's {age} answer to the same task")
        return n_repeats

    def _times(self, votes: Any, pair: Values, first: Values) -> list[Values]:
        """Keys to sort by, best first. Only repeats that disagree need their order."""
        labels, rows, keys = codes_of(votes["label"]), votes["row"].to_numpy(), []
        is_open = np.bincount(pair, labels != labels[first[pair]]) > 0
        matters, is_timed = is_open[pair], False
        for name in filter(self._layout.marks.__contains__, self._kind.times.split()):
            codes, texts = in_use(cells := self._table[self._layout.marks[name]][rows[matters]])
            moments, is_timed = np.zeros(len(rows)), is_timed or any(texts_of(cells))
            moments[matters] = _moments(texts, [] if self._kind.marks else texts_of(cells))[codes]
            is_known = np.bincount(pair, np.isnan(moments)) == 0
            keys.append(np.where(is_known[pair], moments, 0))
            is_open &= ~is_known
        if is_timed and is_open.any() and not self._choices.duplicates:
            cause = (
                "a worker changed an answer, and the timestamps do not show which answer came last."
            )
            offer = "If the rows are in time order", {"duplicates": "last"}
            raise Refusal(cause, offer, at=rows[is_open[pair].argmax()])
        return [*keys, np.arange(len(rows))]

    def _assemble(self, task: Column, must_order: bool) -> Coded:
        workers, names = in_use(self.frame["worker"])
        worker, known = Column(workers, to_array(names)), self._known
        for key in [x for x, n in Counter(map(str.casefold, names)).items() if n > 1][:1]:
            alike = preview([name for name in names if name.casefold() == key])
            doubt = (
                f"{alike} differ only in upper and lower case, but were read as separate workers."
            )
            self.doubts.append(Note("workers_alike", doubt))
        spell = str if known else without_decimals
        if self._is_several:
            codes, texts = in_use(self.frame["label"])
            lists = [list(map(spell, split(text, None))) if text else None for text in texts]
            lists = cleaned_answers(task, worker, codes, lists, [""], known, self.doubts.append)
            options = self._classes(list({x for each in lists for x in each or ()}))
            return assemble_options(task, worker, codes, lists, options, "keep")
        codes, texts = in_use(mapped(self.frame["label"], spell))
        given = [text or None for text in texts]
        spelt, note = respell(given, known, lambda: (task.codes, workers, codes))
        self.doubts += [note] if note else []
        label = Column(codes, to_array(texts)).through(encode_column(spelt, "label"))
        classes = self._classes(to_list(label.values))
        counts = self.frame["count"].to_numpy() if "count" in self.frame else None
        is_ordered = self._is_ordered(classes, must_order)
        votes = assemble((task, worker, label), classes, "keep", is_ordered, counts)
        if is_ordered or known is not None:
            return votes
        return votes._replace(classes=Classes(votes.classes.values))  # sorted, but not declared

    def _is_ordered(self, classes: Any, must_order: bool) -> bool:
        if not self._choices.ordered:
            return False
        if not (words := [] if self._known else [x for x in classes if np.isnan(number_of(x))]):
            return must_order or len(classes) > 0
        cause = (
            f"the classes cannot be put in order, since {preview(words)} is not a number. Declare "
            f"them from low to high with {option('classes')}, or name the labels that mean no "
            f"answer with {option('missing')}."
        )
        if must_order:
            raise Refusal(cause)
        if len(classes) > len(words) + 1:
            self.doubts.append(Note("not_ordered", cause))
        return False

    def _classes(self, given: list[Any]) -> Any:
        """As they are declared, or else numbers first, by value."""
        if self._known is None:
            numbers = np.nan_to_num(numbers_of(to_array(given)), nan=np.inf)
            return [text for _, text in sorted(zip(numbers, given, strict=True))]
        known = set(self._known)
        if (text := next((x for x in given if x not in known), None)) is not None:
            classes = preview(self._known, 20)
            cause = f"the label {preview([text])} is not among the classes {classes}."
            raise Refusal(cause, ("If it means no answer", {"missing": text}), value=text)
        return self._declared

    def _own_cells(self, at: int) -> dict[str, str]:
        """Each task's text in this column. It may be blank in some of the task's rows."""
        rows, tasks = self.frame["row"].to_numpy(), self.frame["task"]
        cells, found = self._table[at][rows], dict.fromkeys(texts_of(tasks), "")
        first = joint(codes_of(tasks), codes_of(cells))[1]
        columns = rows[first], tasks.array[first], cells[first]
        for row, task, text in zip(*(x.tolist() for x in columns), strict=True):
            if text == UNSAVED:
                raise Fault(f"{self._table.names[at]!r} holds {text[1:]}.", at=row)
            if text and found[task]:
                name, own = self._table.names[at], self._layout.names.of(self._layout.task)
                cause = f"the task {task!r} has both {preview([found[task], text])} in {name!r}."
                offer = "If those are different tasks", {"task": [*own, name]}
                raise Refusal(
                    f"{cause} A column can be kept only if it has one value per task.",
                    offer,
                    at=row,
                )
            found[task] = text or found[task]
        return found

    def _gold_entries(self, columns: list[int]) -> list[tuple[str, str, int]]:
        """Each distinct pair of a task and its gold, with the row. Rows that do not vote count."""
        if not columns:
            return []
        rows, key = self.frame["row"].to_numpy(), str(self._question.label).rpartition(".")[2]
        codes, texts = in_use(self._table[columns[0]][rows])
        answers = (labels_in(by_question(text).get(key, parse_json(text))) for text in texts)
        texts = ["".join(answer) if len(answer) < 2 else as_text(answer) for answer in answers]
        tasks, names = codes_of(self.frame["task"]), texts_of(self.frame["task"])
        first = (at for at in joint(tasks, codes)[1].tolist() if texts[codes[at]])
        return [(names[tasks[at]], texts[codes[at]], rows[at]) for at in first]

    def _match_gold(self, votes: LabelMatrix, entries: list[tuple[str, str, int]]) -> None:
        """Gold that contradicts itself is an error only once it is used."""
        known = to_list(votes.classes if votes.options is None else votes.options)
        match = (
            options_matcher(votes.options, self._separator) if self._is_several else matcher(known)
        )
        texts = list({text for _, text, _ in entries})
        blanks = {*to_array(texts)[find_blanks(texts, self._choices.missing, known)]}
        self.gold, self.gold_conflict = dict[str, Any](), ""
        for task, text, row in (entry for entry in entries if entry[1] not in blanks):
            before = self.gold.setdefault(task, label := match(text))
            if (before != label or text == UNSAVED) and not self.gold_conflict:
                cause = f"both {before!r} and {label!r}" if before != label else UNSAVED[1:]
                self.gold_conflict = f"{self._table.place(row)}: the gold of {task!r} is {cause}"


def _check_texts(role: str, texts: list[str]) -> None:
    known = set(texts)
    for text in known & {NO_CLASS, UNSAVED}:
        raise Fault(f"the {role} is {text[1:]}.", value=text)
    for text in (text for text in texts if not text.isascii()):
        if (
            (garbled := text.encode().decode("cp1252", "ignore")) in known
            and garbled[1:]
            and not garbled.isascii()
        ):
            cause = f"{garbled!r} is {text!r} in another encoding. Save the whole file as UTF-8."
            raise Fault(cause, value=garbled)


def _moments(texts: list[str], column: list[str]) -> Floats:
    """Times or serial numbers, as numbers to sort by. NaN for anything else.

    Whether 1/2/2020 is in January shows in the whole `column`: in a day past 12, or by its order.
    Platforms put the month first.
    """
    dates = [(int(x[1]), int(x[2])) for x in map(_DAY_AND_MONTH.match, column) if x]
    is_day_first = bool(dates) and max(dates)[0] > 12
    if dates and max(map(max, dates)) <= 12:
        is_day_first = sorted(dates) != dates == sorted(dates, key=lambda x: x[::-1])
    cells = pd.Series(
        [x.replace("PST", "-0800").replace("PDT", "-0700") for x in texts], dtype=object
    )
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    numeric = "%d/%m/%Y %H:%M:%S" if is_day_first else "%m/%d/%Y %H:%M:%S"
    for form in ("%a %b %d %H:%M:%S %z %Y", numeric, "mixed"):  # the last is a hundred times slower
        with no_warnings():
            times = pd.to_datetime(
                cells[numbers.isna()], "coerce", is_day_first, utc=True, format=form
            )
        numbers = numbers.fillna(
            (times - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds()
        )
    return numbers.to_numpy(float)
