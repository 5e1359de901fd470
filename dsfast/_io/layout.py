"""The second stage: the layout, the columns of the task and the worker, and those of each question.

Names and options decide these.
"""

import re
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

from .._labels.cells import Fault, Offer, Refusal, find_blanks
from .._utils.literals import parse_json
from .._utils.values import preview
from ..errors import Note
from .formats import (
    ANONYMOUS,
    COUNT,
    FILE,
    FORMATS,
    GOLD_WORD,
    KEY,
    LONG,
    NOT_RATERS,
    NOT_VOTES,
    NOTES,
    NUMBERED_RATER,
    PLATFORM_DATA,
    QUESTION,
    QUESTION_OR_ANSWER,
    TASK_DATA,
    VERDICT_WORD,
    VOTERS,
    VOTES,
    WIDE,
    Names,
    comma_list,
    field_of,
    find_format,
    name_key,
)
from .options import Choices, option
from .table import (
    Cells,
    Table,
    codes_of,
    combined,
    is_blank,
    mapped,
    texts_of,
    to_cells,
    where,
)
from .text import NO_CLASS, as_text, by_question, labels_in, number_in

IDENTIFIER = re.compile(r"(?:[\W_](?i:id)|[a-z]I[dD])$")
ENOUGH_REPEATS = 20
"""Among this many further answers to tasks, some workers would be expected to disagree."""
_MARKS = {"x", "y", "yes", "on", "checked", "selected", "✓", "✔"}
_BEFORE_OPTION = re.compile(r"[.:\[]\s*\*")
_OPTION = re.compile(r"(?i)(.+?)\s*[.:/\[]+\s*(.+?)\]?|(?!(?:is|has|q|question)_)(.+?)_+(.+)")


class Layout:
    def __init__(self, table: Table, choices: Choices) -> None:
        self.table, self.choices, self.names = table, choices, Names(table.names)
        self.where = {self.names.named(x, "where"): values for x, values in choices.where.items()}
        self.remarks, self.label = list(table.remarks), choices.label
        self._find_format()
        # What the caller has named goes first, so that no column is taken twice.
        labels = self._named(choices.label) | self._named(choices.questions)
        given = labels | self._named(choices.raters)
        self.taken = given | self._named(choices.task)
        self.kept = {x: self.names.named(x, "keep", PLATFORM_DATA) for x in choices.keep or ()}
        """The tasks' own columns. They are no labels, but may still name the task."""
        self.worker = self._find_worker()
        self.is_guess = self.kind is LONG and not self.worker
        """Whether no column is named as the worker's, and no option says what to make of that."""
        if self.is_guess:
            self._do_without_worker()
        self.taken |= {*self.worker, *self._named(self.label)}
        self.task = self._find_task()
        if {*self.task} & {*self.worker} or labels & {*self.task[:1], *self.worker}:
            raise Fault(f"task, worker and label must be three different columns. {self.names}")
        if self.kept and self.kind.across == "task":
            raise Fault(
                "a form has one row per worker, so it has no columns that describe a task and can "
                "be kept"
            )
        self.taken |= {*self.task, *self.kept.values()}
        self.count = self._find_count() if self.kind is ANONYMOUS else []
        self.taken, kind = {*self.task, *self.worker, *self.count, *self.kept.values()}, self.kind
        marks = [name for name, _, _ in kind.not_votes]
        marks += f"{kind.times} {kind.statuses} {kind.steady}".split()
        but = set() if kind.marks or kind.across == "task" else self.taken | given
        but -= {*self.kept.values()} - {*self.task}  # keeping a status does not let more rows vote
        self.marks = {name: at for name in marks for at in self.names.matching(name, but=but)[:1]}
        """The columns that say whether and when a row counts, by their names in the format."""
        self.by: list[int] = []
        """The column whose values are the questions, if the one question is to be split by it."""
        given |= {*self.usual("label")}
        self.taken |= {*self.marks.values(), *self.where, *self._named(choices.gold_column)} - given

    def _find_format(self) -> None:
        choices = self.choices
        self.kind = find_format(self.names, choices.format) if choices.raters is None else WIDE
        if self.kind.across == "task" and choices.label and not choices.format:
            self.kind = LONG
        if self.kind is FORMATS["prodigy"] and name_key(str(choices.label or "answer")) != "answer":
            self.kind = FORMATS["prodigy:choice"]  # in which a rejected label is no vote for it
        if self.kind is WIDE and (choices.worker or choices.label):
            raise Fault(
                "a wide sheet has one column per rater, so you cannot name a worker column or a "
                "label column"
            )
        if self.kind.across and choices.label:
            raise Fault(
                f"a form has no label column. Name the columns of its tasks with {option('task')}."
            )

    def _named(self, given: str | list[str] | None) -> set[int]:
        if isinstance(given, str):
            given = [given] if self.names.like(given) else comma_list(given.replace("\n", " "))
        found = (self.names.like(name) for name in given or () if "*" not in name)
        return {each[0] for each in found if len(each) == 1}

    def _take(self, *choices: str) -> list[int]:
        return self.names.matching(*choices, but=self.taken)

    def usual(self, role: str) -> list[int]:
        """The free columns that are named for a role. Task, worker and label leave no doubt."""
        is_plain = self.kind is LONG and all(map(self.names.matching, ("task", "worker", "label")))
        return self._take(*[role] * is_plain, *getattr(self.kind, role))

    @property
    def free(self) -> list[int]:
        """The named columns that have no role."""
        names = enumerate(self.names.names)
        return [at for at, name in names if name not in ("", FILE, KEY) and at not in self.taken]

    def _find_worker(self) -> list[int]:
        if self.choices.worker:
            return [self.names.named(self.choices.worker, "worker", *self.kind.worker)]
        found = self.usual("worker")
        if self.kind.across == "task":  # an address shows who sent a form twice, unlike a number
            is_number = found in ([], self._take("id"))
            for at in self._take("email email_address") if is_number else ():
                texts = texts_of(self.table[at])
                if len(texts) < len(self.table) and all("@" in text for text in texts):
                    return [at]
            found = found or self._row_names()
        return found and [self.names.only(found, "worker")]

    def _do_without_worker(self) -> None:
        """The votes are listed in a cell, counted, in a file for each worker, or side by side."""
        names, choices = self.names, self.choices
        is_numbered = sum(bool(NUMBERED_RATER.fullmatch(name)) for name in names.names) > 1
        lists, labels = ([], []) if is_numbered else (self._lists(VOTES), self._take(*LONG.label))
        lists, labels = ([x for x in own if x not in self.kept.values()] for own in (lists, labels))
        is_named = any("*" not in name for name in choices.questions or ())
        if lists and not (self.label or is_named):
            self.label = names.names[names.only(lists, "label")]
        is_one = is_named or len(self._named(self.label)) == 1
        if is_one and self._lists(VOTERS):
            self.worker = self._lists(VOTERS)[:1]
        elif (is_one or labels) and self._take(FILE) and not (lists or self._take(COUNT)):
            self.worker = self._take(FILE)
        elif self.label or is_named or (labels and self._take(COUNT)):
            self.kind = ANONYMOUS
        elif choices.format:
            raise names.lacking("worker")
        else:
            self.kind = WIDE

    def _lists(self, choice: str) -> list[int]:
        """A column of plain numbers counts the votes, or the workers, and does not list them."""
        return [at for at in self._take(choice) if not self.holds_counts(at)]

    def holds_counts(self, at: int) -> bool:
        texts = (text for text in texts_of(self.table[at]) if text != self.table.names[at])
        return all(number_in(text) >= 0 for text in texts)

    def _find_count(self) -> list[int]:
        """Only a table with one row for each task and class, and no other counts, has one."""
        counts = list(filter(self.holds_counts, self._take(COUNT)))[:1]
        labels = [*self._named(self.label)] or self.usual("label")
        if not counts or len(labels) != 1 or self.count_columns():
            return []
        n_keys = self.table.n_distinct(self.task + labels + self._take(FILE))
        has_lists = any(text.startswith(("[", "{")) for text in texts_of(self.table[labels[0]]))
        has_lists |= labels[0] in self.names.matching(VOTES)
        return counts if n_keys > 0.9 * len(self.table) and not has_lists else []

    def count_columns(self) -> list[str]:
        """The names of those that could each count a class, if there are several."""
        labels = self.names.among(*LONG.label, COUNT)
        found = [x for x in self.side_by_side()[:200] if x not in labels and self.holds_counts(x)]
        return self.names.of(found) if len(found) > 1 else []

    def _find_task(self) -> list[int]:
        names, kind = self.names, self.kind
        if kind.across == "task":
            return []
        if self.choices.task:
            return names.several(self.choices.task, "task", *kind.task)
        found = self.usual("task") or (self._take(KEY) if kind is LONG else self._row_names())
        if found and kind.joins_tasks:
            return found
        if kind is LONG and found and found == self._take("id"):
            # A bare id may only number the rows, so any other identifier has as good a claim.
            others = {at for at in self.free if IDENTIFIER.search(names.names[at])}
            found = sorted(others.difference(self._take(" ".join(kind.worker))).union(found))
        if not found and kind is not WIDE:
            offers = (("", {"task": name}) for name in names.of(self.free[:4]))
            raise names.lacking("task", *offers)
        for at in self._take(kind.alias)[:1]:
            is_same = self.is_constant(at, found) and self.is_constant(found[0], [at])
            found = [at] if is_same and "" not in texts_of(self.table[at]) else found
        return found and [names.only(found, "task")]

    def _row_names(self) -> list[int]:
        """The column of them, as pandas, R or a JSON object has it."""
        if self.kind.marks and not self.kind.across:
            return []
        if self.names.names[0] in ("", "Unnamed: 0"):
            return [0]
        numbers = [] if self.kind.across == "task" else self._take("idx index")
        unique = [at for at in numbers if len(texts_of(self.table[at])) == len(self.table)]
        return (self._take(KEY, "__index_level_0__") or unique)[:1]

    def side_by_side(self) -> list[int]:
        """The free columns whose names do not show them to be something other than votes."""
        names, free = self.names, self.free
        usual = NOT_VOTES if self.kind.across == "task" else NOT_RATERS
        others = {*names.among(usual, *LONG.gold, self.kind.others)}
        if self.kind.across != "task":
            for at, name in zip(free, names.of(free), strict=True):
                is_consensus = names.like(f"{name}1") and names.like(f"{name}2")  # pet, beside pet1
                if VERDICT_WORD.search(name) or (is_consensus and not name[-1].isdigit()):
                    others.add(at)
        return [at for at in free if at not in others]

    def question_column(self) -> list[int]:
        """One that is named so, and differs within a task. Otherwise it is the task's wording."""
        named = self.names.matching(
            QUESTION, but={*self.task, *self._named(self.label), *self.where}
        )
        for at in named if self.task and not self.kind.marks else ():
            rows = ~is_blank(self.table[at])
            count = partial(self.table.n_distinct, rows=rows)
            if count(self.task) < count([*self.task, at]) and count([at]) < max(rows.sum(), 10):
                return [at]
        return []

    def is_constant(self, at: int, within: list[int], least_repeats: int = 0) -> bool:
        """Whether it never differs within these columns, with enough repeats to show that."""
        if not within or len(self.table) - (n := self.table.n_distinct(within)) < least_repeats:
            return False
        return self.table.n_distinct([*within, at]) == n


class Question(NamedTuple):
    label: Any
    """The value of that option which picks it."""
    columns: list[int]
    answers: dict[str, Cells]
    """Each row's answer. Where a row has several tasks, the answers by the name of each."""
    across: str = ""
    """Or else what each of the columns stands for: a worker, a task, or a class that is counted."""
    slots: tuple[str, ...] = ()
    """The names of those."""


Questions = dict[str, Question]


class QuestionFinder:
    def __init__(self, layout: Layout, doubts: list[Note]) -> None:
        self._layout, self._table, self._names = layout, layout.table, layout.names
        self._kind, self._choices, self._doubts = layout.kind, layout.choices, doubts
        self._has_prefix = bool(self._kind.marks) and not self._kind.others
        others = {*self._names.matching(self._kind.others)}
        free = [at for at in layout.free if at not in others]
        self._candidates = self._names.matching(*self._kind.label) if self._has_prefix else free
        are_voters = {*layout.worker} & {*self._names.matching(VOTERS)}
        self._has_lists = self._kind in (ANONYMOUS, FORMATS["argilla"]) or bool(are_voters)

    def find(self) -> Questions:
        layout, label, wanted = self._layout, self._layout.label, self._choices.questions
        if wanted is not None and not (wanted and all(map(self._names.like, wanted))):
            layout.by = layout.question_column() or self._aspect_column()
            self._candidates = [at for at in self._candidates if at not in layout.by]
        if self._kind.across:
            return dict(map(self._side_by_side, wanted if wanted and not layout.by else [""]))
        if wanted is None or layout.by:
            return {"label": self._only(self._named(label) if label else self._usual())}
        if not (wanted or label):
            return self._supported(self._in_columns(self._likely(self._doubts)))
        found: Questions = {}
        names: list[Any] = wanted or [label]
        for name in names:
            own = self._named(name, has_parts=not wanted)
            is_column = isinstance(self._choices.label, str) and self._names.like(name)
            if len(own) == 1 and not (wanted and "*" in name):
                own = {name if wanted or is_column else "label": own.popitem()[1]}
            found |= own
        return found

    def _aspect_column(self) -> list[int]:
        layout = self._layout
        found = self._names.matching(QUESTION_OR_ANSWER)[:1] if self._kind is LONG else []
        n_rows, roles = len(self._table), layout.task + layout.worker
        return found if found and 1.25 * self._table.n_distinct(roles) < n_rows else []

    def _side_by_side(self, pattern: str) -> tuple[str, Question]:
        """A star in the pattern stands for the worker, or in a form for the task."""
        layout, names, across = self._layout, self._names, self._kind.across
        role, given = (
            ("task", self._choices.task) if across == "task" else ("raters", self._choices.raters)
        )
        if pattern:
            slots = {at: x for at, x in names.starred(pattern).items() if at not in layout.taken}
            stems = Names([*slots.values()])
            others = {*stems.of(stems.matching(NOT_VOTES))}
            others.update(filter(VERDICT_WORD.search, stems.names))
            if not (slots := {at: x for at, x in slots.items() if x not in others}):
                raise Fault(
                    f"no columns match the pattern {pattern!r} (for example, '*_mood' matches "
                    f"ana_mood). {names}"
                )
        else:
            columns = names.several(given, role) if given else layout.side_by_side()
            slots = {
                at: names.names[at] for at in sorted({*columns} - {*layout.task, *layout.worker})
            }
            numbered = {at: x for at, x in slots.items() if NUMBERED_RATER.fullmatch(x)}
            slots = numbered if len(numbered) > 1 and across == "worker" and not given else slots
        uses, seen = Counter(slots.values()), Counter[str]()
        for at, name in slots.items() if across == "task" else ():
            seen[name] += 1
            slots[at] = f"{name} ({seen[name]})" if uses[name] > 1 else name
        return _bare(pattern) or "label", Question(None, [*slots], {}, across, (*slots.values(),))

    def _usual(self) -> Questions:
        """Those that `read` may mean, where the caller has not said."""
        if self._kind.marks:
            columns = self._candidates if self._has_prefix else self._varying(self._candidates)
            return self._supported(self._in_columns(columns))
        if columns := self._layout.usual("label"):
            return self._in_columns([self._names.only(columns, "label")])
        found = self._in_columns(self._likely([]))
        if self._layout.by and len(found) == 1:
            return found
        if self._kind is ANONYMOUS:
            when, classes = (
                "If each column counts the votes for one class",
                self._layout.count_columns(),
            )
        else:
            ticked = [x.label for x in found.values() if self._tick(x.columns[0]) is not None]
            when, classes = (
                "If each column is a tick box for one class",
                ticked if ticked[1:] else [],
            )
        offers = _offers(found)
        if classes and all(len(question.columns) == 1 for question in found.values()):
            others = (offer for offer in offers if offer[1].get("label") not in classes)
            offers = [(when, {"label": classes}), *others]
        raise self._names.lacking("label", *offers)

    def _varying(self, columns: list[int]) -> list[int]:
        """Where a task's data stands among the answers: it is the same in all the task's rows."""
        names, layout, is_appen = self._names, self._layout, self._kind is FORMATS["appen"]
        twins = [at for at in columns if is_appen and names.like(f"{names.names[at]}_gold")]
        columns = twins or columns
        plain = [at for at in columns if not _holds_shapes(self._table[at])]
        varying = [at for at in plain if not layout.is_constant(at, layout.task)]
        named = {*varying} & {*names.matching(*self._kind.label)}
        # A few workers may just agree, so a constant column needs another sign that it is data.
        if len(named) == 1 and not is_appen:
            varying = [*named]
        elif not (varying and layout.is_constant(layout.task[0], layout.task, ENOUGH_REPEATS)):
            data = {*names.matching(TASK_DATA)} - {*varying}
            varying = [at for at in plain if at not in data]
        return varying + sorted({*columns} - {*plain}) or columns

    def _likely(self, doubts: list[Note]) -> list[int]:
        """Not the data of a task or of a worker, nor what is named like a note or a time."""
        names, layout = self._names, self._layout
        if self._has_prefix:
            return self._candidates
        others = {*names.matching(f"{TASK_DATA} {NOTES} batch split *_id")}
        others.update(at for at, name in enumerate(names.names) if GOLD_WORD.search(name))
        labels, constant = names.matching(*LONG.label), []
        for at in (at for at in self._candidates if at not in others):
            # A rare option or a label column is a question even if nobody disagrees.
            if self._tick(at) is None and at not in labels:
                groups = layout.task, layout.worker
                constant += [at] * any(layout.is_constant(at, x, ENOUGH_REPEATS) for x in groups)
        if constant:
            reason = "it is constant for each task or for each worker"
            doubts.append(no_question(names.show(constant), reason))
        return sorted({*self._candidates} - others - {*constant})

    def _supported(self, found: Questions) -> Questions:
        kept = {name: x for name, x in found.items() if not _holds_shapes(x.answers[""])}
        if others := [name for name in found if name not in kept]:
            self._layout.remarks.append(f"{preview(others)} holds {NO_CLASS[1:]}")
            if not kept:
                raise Fault(f"{self._layout.remarks[-1]}.")
        return kept

    def _only(self, found: Questions) -> Question:
        if len(found) == 1:
            return found.popitem()[1]
        if not found:
            raise self._names.lacking("label")
        labels, offers = [question.label for question in found.values()], _offers(found)
        pattern = re.sub(r"\d+(\.\*)?", "*", str(labels[0]), count=1)
        stems = self._names.starred(pattern).values()
        if len(stems) > 1 and all(re.fullmatch(r"\d+(\..+)?", stem) for stem in stems):
            offers.append(("If each number is a task of its own", {"label": pattern}))
        cause = f"the label could be in any of {preview(labels, 30)}."
        raise Refusal(f"{cause} Choose one with {option('label')}.", *offers)

    def _named(self, name: Any, has_parts: bool = True) -> Questions:
        """A name is that of a column, of some, of a group of ticked ones, or of a key in JSON."""
        names, usual = self._names, self._kind.label
        if not isinstance(name, str):
            columns = names.several(name, "label", *usual)
            return self._listed(columns) if len(columns) > 1 else self._in_columns(columns)
        if stems := {x: y for x, y in names.starred(name).items() if x not in self._layout.taken}:
            return self._starred(name, stems, has_parts)
        if names.like(name):
            at = names.named(name, "label", *usual)
            texts = sorted(texts_of(self._table[at]))
            if self._tick(at) is None or len(texts) != 2 or texts[0] or not number_in(texts[1]):
                return self._in_columns([at])
            near = [x for x in self._candidates if self._option(x)[0] == self._option(at)[0]]
            return self._in_columns(near if len(near) > 1 and has_parts else [at])  # not one class
        column, _, key = name.rpartition(".")
        for at in names.like(column)[:1] or (self._candidates if self._has_prefix else ()):
            if keyed := self._keyed(at, key):
                return {key: Question(name, [at], {"": keyed[key]})}
        if len(stems := names.starred(f"{name}.*")) > 1:
            return self._starred(f"{name}.*", stems, has_parts)
        if "," in name and has_parts:
            return self._named(comma_list(name))
        known = self._in_columns(self._candidates)
        if found := {x: known[x] for x in known if name_key(x) == name_key(name)}:
            return {name: found[name]} if name in found else found
        others = f" The questions are {preview([*known], 30)}." if self._has_prefix else ""
        raise Fault(f"there is no column {name!r}. {names}{others}")

    def _listed(self, columns: list[int]) -> Questions:
        """A column for each class, which holds one worker's ticks, or counts of votes."""
        names = self._names.of(columns)
        if self._kind is ANONYMOUS:
            return {"label": Question(names, columns, {}, "class", (*names,))}
        for at, name in zip(columns, names, strict=True):
            odd = where(self._table[at], lambda text: not 0 <= number_in(text) <= 1)
            if self._tick(at) is None and odd.any():
                text = self._table[at][odd][0]
                raise Fault(f"{text!r} in {name!r} is not a tick", at=odd.argmax())
        return {"label": self._ticked(names, dict(zip(columns, names, strict=True)))}

    def _starred(self, pattern: str, stems: dict[int, str], has_parts: bool) -> Questions:
        """The star in pet.* stands for an option, and that in Answer.q* for a task."""
        if self._kind is ANONYMOUS and has_parts:
            classes = {*self._layout.side_by_side()} if pattern == "*" else stems  # not a total
            stems = {at: stem for at, stem in stems.items() if at in classes}
            return {"label": Question(pattern, [*stems], {}, "class", (*stems.values(),))}
        ticked = {at: _bare(stem) for at, stem in stems.items() if self._tick(at) is not None}
        group = {_bare(pattern): self._ticked(pattern, ticked)} if len(ticked) > 1 else {}
        if not has_parts:
            return group | self._in_columns([at for at in stems if not group or at not in ticked])
        is_prefix = self._has_prefix and field_of(pattern) == "*"
        is_numbered = any(re.fullmatch(r"\d+(\..+)?", stem) for stem in ticked.values())
        if group and _BEFORE_OPTION.search(pattern) and not (is_prefix or is_numbered):
            return group
        parts: dict[str, dict[int, str]] = {}
        for at, stem in stems.items():
            part, _, own = stem.partition(".") if at in ticked else (stem, "", "")
            parts.setdefault(part, {})[at] = own
        lists = texts_of(group[_bare(pattern)].answers[""]) if len(parts) == len(ticked) > 1 else []
        if (
            lists
            and not any(map(str.isdecimal, parts))
            and not any(parse_json(x)[1:] for x in lists)
        ):
            cause = (
                f"no row has two ticks in {pattern!r}, so these columns may be classes rather "
                "than tasks."
            )
            raise Refusal(cause, ("If so", {"label": self._names.of(ticked)}))
        answers = {
            part: self._ticked(pattern, own).answers[""] if len(own) > 1 else self._table[min(own)]
            for part, own in parts.items()
        }
        return {"label": Question(pattern, [*stems], answers)}

    def _in_columns(self, columns: list[int]) -> Questions:
        """Each column, each key of its JSON, or each group of ticked columns with one stem."""
        options = {at: self._option(at) for at in columns if self._tick(at) is not None}
        groups, found = dict[str, dict[int, str]](), dict[str, Question]()
        for at, (stem, own) in options.items():
            groups.setdefault(stem, {})[at] = own
        for at, full in zip(columns, self._names.of(columns), strict=True):
            if at in options and len(group := groups[stem := options[at][0]]) > 1:
                asked = {stem: self._group(group)} if at == next(iter(group)) else {}
            elif not self._has_lists and (keyed := self._keyed(at)):
                asked = {x: Question(f"{full}.{x}", [at], {"": keyed[x]}) for x in keyed}
            else:
                short = field_of(full) if self._has_prefix else full
                asked = {short: Question(full, [at], {"": self._table[at]})}
            for name, question in asked.items():  # two questions may have one short name
                found[str(question.label) if name in found else name] = question
        return found

    def _group(self, group: dict[int, str]) -> Question:
        """It is picked by a star where that stands for options, or else by its columns."""
        full, own = self._names.names[min(group)], group[min(group)]
        pattern = "*".join(full.rsplit(own, 1))
        is_clear = _BEFORE_OPTION.search(pattern) and not own.isdecimal()
        return self._ticked(pattern if is_clear else self._names.of(group), group)

    def _keyed(self, at: int, key: str = "") -> dict[str, Cells]:
        """The answers under each key of a column's JSON. Plain text answers every one."""
        codes, texts = codes_of(self._table[at]), texts_of(self._table[at])
        plain, found = [x if parse_json(x) is x else "" for x in texts], dict[str, list[str]]()
        for code, text in enumerate(texts):
            for name, answer in by_question(text, bool(key)).items():
                if key in ("", name):
                    found[name] = found.get(name) or plain.copy()
                    found[name][code] = as_text(answer)
        return {name: to_cells(codes, own) for name, own in found.items()}

    def _option(self, at: int) -> tuple[str, str]:
        """The question and the option that a ticked column's name may hold."""
        name = field_of(self._names.names[at]) if self._has_prefix else self._names.names[at]
        if name.endswith(".on"):  # MTurk's buttons, of which each has a name of its own
            return "label", name.removesuffix(".on")
        match = _OPTION.fullmatch(name)
        return (match[1] or match[3], match[2] or match[4]) if match else (name, name)

    def _marks(self, at: int) -> set[str]:
        texts = texts_of(self._table[at])
        is_blank = find_blanks(texts, self._choices.missing or [], None)
        return {text for text, blank in zip(texts, is_blank, strict=True) if not blank}

    def _tick(self, at: int) -> str | None:
        """The text that ticks a column, or "" for true or a mere mark. None for other columns."""
        if len(texts := texts_of(self._table[at])) > 10 or not (marks := self._marks(at)):
            return None
        marks.discard(self._names.names[at])
        if all(0 <= number_in(text) <= 1 for text in marks):
            return ""
        if len({text.lower() for text in marks}) == 1 and "" in texts:
            return "" if min(marks).lower() in _MARKS else min(marks)
        return None

    def _ticked(self, label: Any, group: dict[int, str]) -> Question:
        """As JSON lists. Where the columns can say false, a row of blanks is no answer."""
        ticks = [self._tick(at) or "" for at in group]
        spare = "1" if any(map(str.isdecimal, ticks)) else ""  # as when each holds its own number
        options = [x or spare or own for x, own in zip(ticks, group.values(), strict=True)]
        options = options if len({*options}) == len(options) else [*group.values()]

        def states(at: int) -> Cells:
            marks = {x: "yes" if number_in(x) else "no" for x in self._marks(at)}
            return mapped(self._table[at], lambda text: text and marks.get(text, "missing"))

        def chosen(row: list[str]) -> str:
            if {*row}.isdisjoint(["yes", "no"]) and (is_strict or any(row)):
                return ""
            return as_text([x for x, state in zip(options, row, strict=True) if state == "yes"])

        columns = list(map(states, group))
        is_strict = any("no" in texts_of(cells) for cells in columns)
        return Question(label, [*group], {"": combined(columns, chosen)})


def no_question(columns: str, reason: str) -> Note:
    return Note(
        "not_a_question",
        f"{columns} was not read as a question, since {reason}. If it is one, list all the "
        f"questions with {option('questions')}.",
    )


def _offers(found: Questions) -> list[Offer]:
    offers: list[Offer] = [("", {"label": question.label}) for question in [*found.values()][:4]]
    return offers + [("To read each as its own question", {"questions": []})] * (len(found) > 1)


def _holds_shapes(cells: Cells) -> bool:
    texts = (text for text in texts_of(cells) if text.startswith(("[", "{", NO_CLASS)))
    return any(labels_in(parse_json(text)) == NO_CLASS for text in texts)


def _bare(name: str) -> str:
    return " ".join(re.sub(r"[*\[\]]", " ", name).split()).strip("_.:/- ")
