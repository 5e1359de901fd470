"""The second stage: the layout, and the columns of the task and the worker, from their names."""

import re

from .._labels.cells import Refusal
from .formats import (
    ANONYMOUS,
    COUNT,
    FORMATS,
    LONG,
    NOT_RATERS,
    NOT_VOTES,
    NUMBERED_RATER,
    QUESTION,
    VERDICT_WORD,
    VOTERS,
    VOTES,
    WIDE,
    find_format,
)
from .names import FILE, KEY, Names, comma_list, name_key
from .options import Choices, option
from .table import Table, codes_of, is_blank, n_distinct, texts_of
from .text import number_in

IDENTIFIER = re.compile(r"(?:[\W_](?i:id)|[a-z]I[dD])$")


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
        self.worker = self._find_worker()
        self.is_guess = self.kind is LONG and not self.worker
        """Whether no column is named as the worker's, and no option says what to make of that."""
        if self.is_guess:
            self._do_without_worker()
        self.taken |= {*self.worker, *self._named(self.label)}
        self.task = self._find_task()
        if {*self.task} & {*self.worker} or labels & {*self.task[:1], *self.worker}:
            raise Refusal(f"task, worker and label must be three different columns. {self.names}")
        self.taken |= {*self.task}
        self.count = self._find_count() if self.kind is ANONYMOUS else []
        self.taken, kind = {*self.task, *self.worker, *self.count}, self.kind
        marks = [
            x[0] for x in kind.not_votes
        ] + f"{kind.times} {kind.statuses} {kind.steady}".split()
        but = set() if kind.marks or kind.across == "task" else self.taken | given
        self.marks = {name: at for name in marks for at in self.names.matching(name, but=but)[:1]}
        """The columns that say whether and when a row counts, by their names in the format."""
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
            raise Refusal("a wide sheet has raters in place of a worker and a label column")
        if self.kind.across and choices.label:
            raise Refusal(f"a form has no label column. Name its tasks' with {option('task')}.")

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
        found = [] if self.kind is FORMATS["argilla"] else self.usual("worker")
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
            raise Refusal(f"found no worker column. {names} Name it with {option('worker')}.")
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
        keys = (codes_of(self.table[at]) for at in self.task + labels + self._take(FILE))
        has_lists = any(text.startswith(("[", "{")) for text in texts_of(self.table[labels[0]]))
        has_lists |= labels[0] in self.names.matching(VOTES)
        return counts if n_distinct(*keys) > 0.9 * len(self.table) and not has_lists else []

    def count_columns(self) -> list[str]:
        """The names of those that could each count a class, if there are several."""
        labels = self.names.matching(" ".join([*LONG.label, COUNT]))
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
            cause = f"found no task column. {names} Name it with {option('task')}."
            raise Refusal(cause, *(("", {"task": name}) for name in names.of(self.free[:4])))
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
        others = {*names.matching(" ".join([usual, *LONG.gold, self.kind.others]))}
        for at, name in (
            zip(free, names.of(free), strict=True) if self.kind.across != "task" else ()
        ):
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
            *tasks, asked = (codes_of(self.table[x])[rows] for x in [*self.task, at])
            if n_distinct(*tasks) < n_distinct(*tasks, asked) and n_distinct(asked) < max(
                len(asked), 10
            ):
                return [at]
        return []

    def is_constant(self, at: int, within: list[int], least_repeats: int = 0) -> bool:
        """Whether it never differs within these columns, with enough repeats to show that."""
        groups = [codes_of(self.table[each]) for each in within]
        if not groups or len(self.table) - (n_groups := n_distinct(*groups)) < least_repeats:
            return False
        return n_distinct(*groups, codes_of(self.table[at])) == n_groups
