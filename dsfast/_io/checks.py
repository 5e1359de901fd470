"""The cells can veto a layout, but never choose another. They only suggest what to offer."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .._core.overlap import connect
from .._labels.cells import Fault, Offer, Refusal, find_blanks, kappa, label_key, numbers_of
from .._labels.matrix import LabelMatrix, coded
from .._utils.literals import parse_json, parse_literal
from .._utils.types import Flags, Values
from .._utils.values import counted, preview, to_array
from .formats import (
    ANONYMOUS,
    FILE,
    FORMATS,
    KEY,
    LONG,
    NOTES,
    NUMBERED_RATER,
    PLATFORM_DATA,
    REPEATS,
    TASK_DATA,
    VERDICT_WORD,
    VOTES,
)
from .layout import IDENTIFIER, Layout, Question
from .options import option
from .table import codes_of, in_use, is_blank, joint, mapped, n_distinct, texts_of, where
from .text import number_in

_LIKE_A_TASK = re.compile(r"(q|question|item|task)[\W_]*\d+", re.IGNORECASE)
_HALVES = re.compile(r"(.+?)\s*[_.:\[]+([^_.:\[]+)|(\D{3,})(\d)")
_WIDE: Offer = "If a row is one task", {"format": "wide"}
_FORM: Offer = "If a row is one worker", {"format": "form"}
_NAMELESS: Offer = "If the file does not say who voted", {"format": "anonymous"}


class Sheet:
    """The cells of the columns that may be raters, who should use the same labels and agree."""

    def __init__(self, layout: Layout, rows: Values) -> None:
        labels = layout.names.among(*LONG.label, VOTES) if layout.is_guess else []
        self.columns = [at for at in layout.side_by_side() if at not in labels]
        self.names = to_array(layout.names.of(self.columns))
        cells = layout.table.melt(self.columns)
        is_none = find_blanks(
            texts_of(cells["label"]), [*(layout.choices.missing or ()), "NA"], None
        )
        cells = cells[np.isin(cells["row"], rows) & ~is_none[codes_of(cells["label"])]]
        self.rows, self.slots = cells["row"].to_numpy(), cells["slot"].to_numpy()
        self.codes, self.texts = in_use(mapped(cells["label"], label_key))
        self.numbers = numbers_of(to_array(self.texts))[self.codes]
        self.sizes = np.bincount(self.slots, minlength=len(self.columns))
        users = np.bincount(self.codes[joint(self.codes, self.slots)[1]])
        self.is_unlike = self.share(users[self.codes] > 1) < 0.2
        if layout.kind.across != "task":  # one label proves nothing, and sliders seldom meet
            self.is_unlike &= (self.sizes > 1) & np.isnan(self.numbers).any()
        self.agreement, _ = kappa(self.rows, self.slots, self.codes)

    def share(self, flags: Flags) -> Values:
        """Of each column's cells. NaN where it has none."""
        sums = np.bincount(self.slots, flags, len(self.sizes))
        return sums / np.where(self.sizes, self.sizes, np.nan)

    def groups(self) -> list[list[str]]:
        """The columns that share labels, split where their names are like ana_mood or pet1."""
        order, found = self.codes.argsort(kind="stable"), dict[int, list[str]]()
        roots = connect(self.codes[order], self.slots[order].astype(np.int32), len(self.sizes))
        for at in np.flatnonzero(~self.is_unlike & (self.sizes > 0)):
            found.setdefault(roots[at], []).append(self.names[at])
        groups = (part for group in found.values() for part in _by_question(group) if part[1:])
        return sorted(groups, key=len, reverse=True)

    def has_one_sum(self) -> bool:
        sums = np.bincount(self.rows, self.numbers)[np.unique(self.rows)]
        is_varied = len(sums) > 4 and np.ptp(self.numbers) and self.numbers.max() > 1
        return bool(is_varied and not np.ptp(sums))

    def are_triples(self) -> bool:
        """Whether the first two columns may be a task and a worker, who never meet twice."""
        one, other = self.codes[self.slots == 0], self.codes[self.slots == 1]
        if len(self.sizes) < 3 or not len(one) == len(other) == len(np.unique(self.rows)) > 2:
            return False
        n_values = max(n_distinct(one), n_distinct(other))
        is_odd = self.is_unlike.any() or len(one) >= max(2 * n_values, 6)
        return bool(is_odd and n_values < n_distinct(one, other) == len(one))


def _by_question(names: list[str]) -> list[list[str]]:
    """Names that are every pair of two kinds of half, by the half that is not a number."""
    halves = [
        list(filter(None, match.groups())) for match in map(_HALVES.fullmatch, names) if match
    ]
    sizes = [len({*each}) for each in zip(*halves, strict=True)] or [0]
    if min(sizes) < 2 or not len(halves) == len(names) == np.prod(sizes):
        return [names]
    side, groups = int(not halves[0][1][-1].isdigit()), dict[str, list[str]]()
    for name, half in zip(names, halves, strict=True):
        groups.setdefault(half[side], []).append(name)
    return list(groups.values())


def _refuse(layout: Layout, cause: str, *offers: Offer) -> NoReturn:
    advice = (
        "Name the columns with --task, --worker and --label, or name the raters' columns with "
        "--raters (in Python, task=, worker=, label=, raters=)."
    )
    if layout.kind.across == "task":
        advice = f"Name the tasks' columns with {option('task')}."
    raise Refusal(f"{cause}. {layout.names} {advice}", *offers)


def check_sheet(layout: Layout, question: Question, rows: Any) -> None:
    """Columns that the caller has named are taken at their word."""
    names, choices, slots = layout.names, layout.choices, question.slots
    is_form, kept = question.across == "task", rows["row"].to_numpy()[is_blank(rows["why"])]
    is_keyed = names.of(layout.worker if is_form else layout.task) == [KEY]
    if len({*slots}) < len(slots):
        twice = max(slots[:1000], key=slots.count)
        _refuse(
            layout,
            f"two raters' columns have the same name, {twice!r}",
            *_other_layouts(layout, kept),
        )
    is_named = (choices.task if is_form else choices.raters) or any(
        "*" in x for x in choices.questions or ()
    )
    if is_named or (is_keyed and choices.format):
        return
    words = {match and match[1].lower() for match in map(NUMBERED_RATER.fullmatch, slots)}
    is_numbered = len(slots) > 1 and None not in words and not is_form
    is_guess, has_header = layout.is_guess and not is_numbered, layout.table.has_header
    is_long = layout.usual("label") or len(slots) < 2 or (has_header and not layout.task)
    if is_numbered and len(words) > 1:
        _refuse(
            layout, "its numbered columns have different prefixes, so they may not all be raters"
        )
    if len(slots) == 1 and FILE in names.names and not (layout.task or is_form):
        raise Fault("each file has only a label column. Add a column that names the tasks.")
    if not slots or (is_guess and is_long):
        cause = "found no tasks" if is_form else "found no worker column"
        _refuse(layout, cause, *_other_layouts(layout, kept))
    if is_keyed:
        _refuse(layout, "its keys could be tasks or workers", _WIDE, _FORM)
    sheet = Sheet(layout, kept)
    if is_numbered:
        return _check_numbered(layout, sheet, np.isin(sheet.columns, question.columns))
    if is_guess and not has_header and sheet.are_triples():
        one, two, label = sheet.names[:3]
        orders = ({"task": x, "worker": y, "label": label} for x, y in [(one, two), (two, one)])
        offers = [(f"If the tasks are in column {x['task']}", x) for x in orders]
        _refuse(
            layout,
            "each row may hold a task, a worker and a label, but no header says so",
            *offers,
            _WIDE,
        )
    cause = ""
    if sheet.is_unlike.any() and len(slots) > 1:
        cause = (
            f"the cells of {preview(sheet.names[sheet.is_unlike])} do not look like the labels in "
            "the other columns"
        )
    elif len(sheet.groups()) > 1 and len(sheet.texts) > 3 * is_form and choices.format != "wide":
        cause = "its columns may answer several questions"
    elif is_guess and has_header and np.isfinite(sheet.numbers).sum() > 0.8 * len(sheet.rows):
        cause = "its columns of numbers may be raters, counts of votes, or other data"
    if cause:
        _refuse(layout, cause, *_other_layouts(layout, kept))
    if not is_guess:
        return
    across = kappa(sheet.slots, sheet.rows, sheet.codes)[0] if len(sheet.rows) > 15 else 0
    if _is_form(layout, slots) or (across > 0.3 and not sheet.agreement > 0.1):
        _refuse(layout, "its rows may be workers, and its columns tasks", _FORM, _WIDE)
    if len(kept) >= 50 and sheet.agreement < 0.02:
        _refuse(
            layout, "its columns agree no more than by chance, so they may not be raters", _WIDE
        )


def _check_numbered(layout: Layout, sheet: Sheet, is_rater: Flags) -> None:
    own, answers = is_rater[sheet.slots], joint(sheet.rows, sheet.codes)[0]
    alike, agrees = (sheet.share(np.isin(x, x[own])) for x in (sheet.codes, answers))
    raters = sheet.names[is_rater].tolist()
    if (more := ~is_rater & (alike >= 0.8) & (agrees >= 0.5)).any():
        cause = (
            f"{preview(sheet.names[more])} holds the same kind of labels as the numbered raters' "
            "columns"
        )
        offer = "If it is a rater too", {"raters": sheet.names[more | is_rater].tolist()}
        _refuse(layout, cause, offer, ("If not", {"raters": raters}))
    if layout.is_guess and is_rater.all() and sheet.has_one_sum():
        offer = "If each column counts the votes for one class", {"label": raters}
        _refuse(
            layout,
            "every row adds up to the same total, so the numbers may be counts of votes",
            offer,
            _WIDE,
        )


def _is_form(layout: Layout, names: Any) -> bool:
    return all(map(_LIKE_A_TASK.fullmatch, names)) or bool(layout.names.matching("CompletionTime"))


def _other_layouts(layout: Layout, rows: Values) -> Iterator[Offer]:
    """The readings that the cells make plausible, best first."""
    table, names, sheet = layout.table, layout.names, Sheet(layout, rows)
    groups, unlike = sheet.groups(), sheet.names[sheet.is_unlike].tolist()
    if layout.kind.across == "task":
        lengths = sheet.share(np.array(list(map(len, sheet.texts)), int)[sheet.codes])
        shortest = sheet.names[lengths.argsort()[:1]].tolist()  # which is least like free text
        yield from (("", {"task": group}) for group in groups[:3] or [shortest])
        return
    has_names = names.among(*LONG.task, *LONG.label, KEY, "Timestamp")
    is_from_pandas = names.names[1:3] == ["0", "1"]
    is_data = len({*names.names}) < len(names.names)
    is_data |= not {*sheet.texts}.isdisjoint(map(label_key, names.names))
    if table.has_header and is_data and not (has_names or is_from_pandas):
        yield "If the file has no header", {"header": False}
        return
    labels = layout.label or names.among(*LONG.label, VOTES)
    tasks = layout.task
    repeats = tasks and 1.2 * table.n_distinct(tasks, rows) < len(rows)
    if repeats and (labels or not groups or len(sheet.columns) == 2):
        others = names.matching(f"{FILE} {KEY}") + sheet.columns
        likely = [x for x in names.of(others) if x in (FILE, KEY) or IDENTIFIER.search(x)]
        yield from (("", {"worker": name}) for name in (likely or names.of(others))[:4])
        if labels:
            yield _NAMELESS
            return
    lists = [names.names[at] for at in layout.free[:50] if _lists_in(layout, at)]
    yield from (("If one column lists the votes", {"label": name}) for name in lists[:3])
    if len(groups) > 1 or unlike or labels or lists:
        named = {"task": unlike[0]} if unlike and not tasks else {}
        offers: list[Offer] = [
            ("If these are the raters", named | {"raters": x}) for x in groups[:3]
        ]
    else:
        offers = [] if len(sheet.columns) < 2 else [_WIDE] if tasks else [_WIDE, _FORM]
    is_timed = names.matching("Timestamp") and not tasks
    if is_timed or (sheet.columns and _is_form(layout, [*groups, sheet.names][0])):
        offers = [_FORM, _WIDE]
    is_numeric = len(groups) < 2 and not repeats and np.isfinite(sheet.numbers).any()
    if is_numeric and (counts := layout.count_columns()):
        is_likely = sheet.has_one_sum() or not sheet.agreement > 0.1
        offers.insert(
            0 if is_likely else 3,
            ("If each column counts the votes for one class", {"label": counts}),
        )
    yield from offers


def _lists_in(layout: Layout, at: int) -> set[str]:
    """Some of what a column lists."""
    cells = map(parse_literal, texts_of(layout.table[at])[:100])
    return {str(item) for each in cells if isinstance(each, list | dict) for item in each}


def check_nameless(layout: Layout, question: Question, frame: Any) -> None:
    """Where one column is to hold all the votes, since none is a worker's."""
    if layout.kind is not ANONYMOUS or question.columns[1:] or layout.count or frame.empty:
        return
    names, choices, [at] = layout.names, layout.choices, question.columns
    texts, name, listed = texts_of(frame["label"]), names.names[at], _lists_in(layout, at)
    if layout.is_guess and not listed:
        _refuse(layout, "found no worker column", *_other_layouts(layout, frame["row"].unique()))
    if not listed and (odd := [x for x in texts if x.count("{") != x.count("}")]):
        raise Fault(
            f"{name!r} does not hold lists of votes. Splitting it at its commas gives "
            f"{preview(odd)}."
        )
    if not (choices.label or choices.questions):
        others = names.of(
            x for x in layout.free[:50] if x != at and _lists_in(layout, x) & {*texts}
        )
        is_single = not listed and 1 < len(frame) == n_distinct(codes_of(frame["task"]))
        if is_single or (others and at not in names.matching(VOTES)):
            labels: list[Any] = [*others[:3], layout.count_columns(), name]
            cause = (
                f"the votes may not be in the column {name!r}. Name their column with "
                f"{option('label')}."
            )
            raise Refusal(cause, *(("", {"label": label}) for label in labels if label))
    votes = frame[~is_blank(frame["worker"])]
    if votes.empty or choices.format or not layout.table[at][votes["row"].iloc[0]].startswith("{"):
        return
    workers: Offer = "If they are workers", {"format": "long"}
    if at in names.matching("answers responses") and names.matching("name email respondent"):
        raise Refusal(
            f"the keys in {name!r} may be workers or tasks. If a record is one worker, save its "
            f"answers under that worker's name in one JSON object, and read it as a form.",
            workers,
        )
    are_counts = where(votes["label"], lambda text: number_in(text) >= 0).all()
    triples = (codes_of(votes[role]) for role in ("task", "worker", "label"))
    if are_counts and not kappa(*triples)[0] > 0.1:
        counts = "If they are classes with their counts", {"format": "anonymous", "label": name}
        raise Refusal(f"the keys in {name!r} may be workers or classes.", counts, workers)


def check_one_question(layout: Layout, question: Question, rows: Values) -> None:
    """Rows that answer different questions must not vote together."""
    table, key = layout.table, str(question.label).rpartition(".")[2]
    steady = [layout.marks[name] for name in layout.kind.steady.split() if name in layout.marks]
    if steady:  # the versions of a Zooniverse workflow differ only if their wording does
        lists = map(parse_json, in_use(table[question.columns[0]][rows])[1])
        entries = (
            x for each in lists if isinstance(each, list) for x in each if isinstance(x, dict)
        )
        wordings = {label_key(str(x.get("task_label"))) for x in entries if x.get("task") == key}
        steady = steady[: len(wordings) or 1]
    for at in steady + ([] if layout.by else layout.question_column()):
        name, values = table.names[at], in_use(table[at][rows])[1]
        if len(values) > 1 and at not in layout.where:
            offers: list[Offer] = [
                ("To read one of them", {"where": {name: [x]}}) for x in values[:3]
            ]
            offers += [("To read each as its own question", {"questions": []})] * (at not in steady)
            offers.append(("If they are all one question", {"where": {name: values}}))
            cause = (
                f"its rows have {preview(values)} in {name!r}, which may be different questions."
            )
            raise Refusal(f"{cause} Choose with {option('where')}.", *offers)


def check_tasks(layout: Layout, used: set[int], votes: Any, n_repeats: int) -> None:
    """The check for every layout: where workers often answer a task again, is it the same task?

    It is not if another column tells those answers apart. Nor is a bare id the task if no two
    workers ever share it, while they do share another column.
    """
    names, size, own = layout.names, len(votes), layout.names.of(layout.task)
    is_bare = layout.kind is LONG and layout.task == names.matching("id", KEY)
    if n_repeats >= max(2, size / 10):
        sign = f"workers label a task again {counted(n_repeats, 'time')}"
        offers = list(_other_tasks(layout, used, votes, n_repeats))
        same = "If these really are repeats", {"duplicates": layout.kind.duplicates}
        if not offers and layout.is_guess and n_repeats > size / 6:
            others = _other_layouts(layout, votes["row"].unique())
            offers = [offer for offer in others if "worker" in offer[1]] or [_NAMELESS]
    elif is_bare and not layout.choices.task and 3 < size == n_distinct(codes_of(votes["task"])):
        sign, same = "no task has two labels", ("If that is so", {"task": own[0]})
        offers = list(_other_tasks(layout, used, votes, 0))
    else:
        return
    if offers:
        where_in = f"with the task in {preview(own)}, " if own else ""
        cause = f"{where_in}{sign}. Name the tasks with {option('task')}."
        raise Refusal(cause, *offers[:4], same)


def _other_tasks(layout: Layout, used: set[int], votes: Any, n_repeats: int) -> Iterator[Offer]:
    names, kind, size, own = layout.names, layout.kind, len(votes), layout.names.of(layout.task)
    task, worker, rows = codes_of(votes["task"]), codes_of(votes["worker"]), votes["row"].to_numpy()
    others = used | {*names.matching(f"{NOTES} {REPEATS} {kind.others}")}
    of_tasks = {*names.among(*LONG.task, TASK_DATA, FILE, KEY)}
    candidates = [at for at, name in enumerate(names.names) if name and at not in others]
    if kind.marks and not kind.others:  # of a platform's columns, only a task's data can
        candidates = names.matching(f"{PLATFORM_DATA} {FILE}", but=others)
    for at in sorted(candidates, key=lambda at: at not in of_tasks)[:50]:
        name, (other, values) = names.names[at], in_use(layout.table[at][rows])
        # A time or a serial number also tells repeats apart, but no two workers share it.
        is_shared = n_distinct(task, other) <= 0.8 * size or at in of_tasks
        is_shared = is_shared if n_repeats else len(values) <= size / 1.5
        if not is_shared or size - n_distinct(task, other, worker) > n_repeats / 4:
            continue
        uses = np.bincount(other)
        if not own or (uses.max() == size - n_repeats > uses.min() and at not in of_tasks):
            yield "To read only these rows", {"where": {name: [values[uses.argmax()]]}}
        elif name == FILE:
            yield "If each file has its own tasks", {"task": [*own, name]}
            yield "If each file holds one worker's labels", {"worker": name}
        elif size - n_distinct(other, worker) <= n_repeats / 4:
            yield "", {"task": name}
        elif n_repeats:
            yield "", {"task": [name, *own] if at < layout.task[0] else [*own, name]}


def check_files(layout: Layout, labels: set[int]) -> None:
    """Each of several must have the columns, or its rows would pass for blank ones."""
    names, table, own = layout.names, layout.table, layout.names.of(layout.task)
    if len(table.parts) < 2:
        return
    file = len(names.names) - 1
    for part in table.parts:
        lacking = [
            at for at in layout.task + layout.worker if at != file and at not in part.columns
        ]
        if lacking := lacking or (sorted(labels) if labels.isdisjoint(part.columns) else []):
            error = Fault(
                f"it has no column {names.show(lacking)}. List only the files that have it."
            )
            error.place = part.name
            raise error
    if layout.choices.task or layout.choices.worker:
        return
    workers = texts_of(table[file]) if layout.worker == [file] else []
    if name := next(filter(VERDICT_WORD.search, workers), None):
        cause = (
            f"the file {name!r} has a name that suggests known labels, not a worker's. List only "
            "the workers' files."
        )
        raise Refusal(cause, ("If it does hold a worker's labels", {"worker": FILE}))
    for at in names.matching("text", but=layout.taken) if own else ():
        count, task = partial(table.n_distinct, rows=~is_blank(table[at])), layout.task[0]
        is_by_file = count([task, at, file]) == count([task, file])
        if is_by_file and count([task, at]) > 1.1 * count([task]):
            cause = f"the same task in {preview(own)} has different texts in different files."
            raise Refusal(
                cause, ("", {"task": names.names[at]}), ("If it really is one task", {"task": own})
            )


def check_labels(layout: Layout, question: Question, votes: LabelMatrix) -> None:
    """Signs that the labels are in another column. One that is named need only have some."""
    choices, names, flaw = layout.choices, layout.names, flaw_of(votes)
    is_named = choices.label or choices.questions or choices.classes is not None or question.across
    if not votes.n_tasks or (is_named and votes.n_labels):
        return
    others = [] if layout.kind.marks else [x for x in layout.free[:50] if x not in question.columns]
    if votes.n_classes == 1 and (votes.n_labels >= 50 or votes.classes[0] == "accept"):
        others = [x for x in others if texts_of(layout.table[x])[1:] and not layout.holds_counts(x)]
        if others or layout.kind is FORMATS["prodigy"]:
            flaw = f"every label is {votes.classes[0]!r}"
    rivals = [at for at in names.among(*LONG.label) if at in others]
    rivals = [
        at for at in rivals if layout.kind is LONG and not layout.is_constant(at, layout.task)
    ]
    if rivals and layout.is_constant(question.columns[0], layout.task, 2):
        others, flaw = rivals, "its value never varies within a task, while another column's does"
    if flaw:
        offers: list[Offer] = [("", {"label": name}) for name in names.of(others[:4])]
        offers.append(
            (f"If they really are in {names.show(question.columns)}", {"label": question.label})
        )
        cause = f"the labels may not be in {names.show(question.columns)}, since {flaw}."
        raise Refusal(f"{cause} Name their column with {option('label')}.", *offers)


def flaw_of(votes: LabelMatrix, is_guess: bool = False) -> str:
    """Why these are no answers. A column that is only guessed to be a question must do better."""
    width = 1 if votes.options is None else len(votes.options)
    size = votes.n_classes if votes.options is None else width
    if not (n_answers := votes.n_labels // max(width, 1)):
        return "nobody answered it"
    is_varied = size > max(0.8 * n_answers, 10)
    if is_guess:  # it may be a measurement, or a few remarks
        n_answered = votes.n_tasks - coded(votes).rows.n_blank
        is_varied |= size > 100 or 1 < size == votes.n_labels == n_answered < votes.n_missing
    are_scores = votes.ordered or (not is_guess and np.isfinite(numbers_of(votes.classes)).all())
    return f"it has {size:,} different answers" if is_varied and not are_scores else ""
