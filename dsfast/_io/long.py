"""The third stage: a frame with a row for each answer, whether or not it will vote.

Its columns are task, worker and label; row, which is the table's; and why, the reason for which
an answer does not vote. Counted votes add their count.
"""

import re
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._labels.cells import Fault, Offer, Refusal, find_blanks, label_key
from .._utils.literals import parse_literal
from .._utils.types import Flags, Values
from .._utils.values import preview, unrolled
from .formats import (
    ACCEPTED,
    ANONYMOUS,
    FILE,
    FLAGS,
    FORMATS,
    KEY,
    LONG,
    QUESTION,
    REFUSED,
    VOTERS,
    Names,
    name_key,
)
from .layout import ENOUGH_REPEATS, Layout, Question
from .options import option
from .table import (
    Cells,
    codes_of,
    combined,
    in_use,
    joint,
    mapped,
    replaced,
    texts_of,
    to_cells,
    where,
)
from .text import ANSWER_KEYS, as_text, number_in, trimmed

_NUMBER = re.compile(r"[-+.,\d]*")


def select_rows(layout: Layout, question: Question, left_out: Counter[tuple[str, str]]) -> Any:
    """The table's rows but for headers and those that `where` rules out, without their labels."""
    table, tests = layout.table, layout.kind.not_votes
    reasons, kept = np.zeros(len(table), np.int8), np.ones(len(table), bool)
    for code, (name, test, _) in enumerate(tests, 1):
        if name in layout.marks and (layout.kind.marks or layout.marks[name] not in layout.where):
            passes = where(mapped(table[layout.marks[name]], str.lower), test)
            reasons[passes & (reasons == 0)] = code
    for at in question.columns[:1]:  # Qualtrics has two more headings, of which the last is JSON
        last = np.flatnonzero(where(table[at], lambda text: text.startswith('{"ImportId"')))
        kept[last] = kept[(last - 1).clip(0)] = False
    kept[_repeated_headers(layout, question.columns, kept & (reasons == 0))] = False
    n_headers = len(table) - int(kept.sum())
    for at, values in layout.where.items():
        cells = mapped(table[at], label_key)
        if absent := [value for value in values if label_key(value) not in texts_of(cells)]:
            cause = f"no row has {absent[0]!r} in {table.names[at]!r}. Check {option('where')}."
            raise Fault(cause)
        kept &= where(cells, set(map(label_key, values)).__contains__)
    left_out["row", "repeating the header"] = n_headers
    left_out["row", "ruled out by --where"] = len(table) - n_headers - int(kept.sum())
    why = to_cells(reasons, ["", *(reason for _, _, reason in tests)])
    for name in layout.kind.statuses.split():
        if name in layout.marks and layout.marks[name] not in layout.where:
            why = _with_status(layout, layout.marks[name], why, kept & (reasons == 0))
    rows = {"row": np.arange(len(table), dtype=np.int32), "why": why}
    for role, columns in ("task", layout.task), ("worker", layout.worker):
        if cells := [table[at] for at in columns]:
            rows[role] = (
                combined(cells, lambda x: as_text(x) if any(x) else "") if cells[1:] else cells[0]
            )
    frame = pd.DataFrame(rows, copy=False) if kept.all() else pd.DataFrame(rows)[kept]
    down = "worker" if layout.kind.across == "task" else "task"
    if down in rows:
        return frame
    if layout.where and down == "task":  # whose numbers would shift
        raise Refusal(f"to select rows, first name the task column with {option('task')}")
    numbers = np.arange(len(frame))
    return frame.assign(**{down: to_cells(numbers, list(map(str, numbers + 1)))})


def _with_status(layout: Layout, at: int, why: Cells, kept: Flags) -> Cells:
    """A status that is not known is asked about, and so is one that may describe the task."""
    cells, name = layout.table[at], layout.table.names[at]
    given = in_use(cells[kept])[1]
    is_flag = at in layout.names.matching(FLAGS)
    words = ({"", "false", "no", "0"}, {"true", "yes", "1"}) if is_flag else (ACCEPTED, REFUSED)
    good, bad = ([x for x in given if x.lower() in each] for each in words)
    is_data = layout.kind.across == "worker" or layout.is_constant(at, layout.task, ENOUGH_REPEATS)
    is_named = "status" in name.lower() and not layout.kind.across
    is_status = not is_data and len(given) > 1 and (any(good) or is_named)
    if (is_data and bad) or ((is_status or bad) and len(good) + len(bad) < len(given)):
        offers: list[Offer] = (
            [("If only the accepted rows count", {"where": {name: good}})] if any(good) else []
        )
        offers.append(
            (
                "If the rows with any of these values count",
                {"where": {name: [x for x in given if is_data or x not in bad]}},
            )
        )
        cause = (
            f"its rows have {preview(given)} in {name!r}. Say which rows should count with "
            f"{option('where')}."
        )
        raise Refusal(cause, *offers)
    return combined(
        [why, cells], lambda x: x[0] or (f"with {x[1]!r} in {name!r}" if x[1] in bad else "")
    )


def _header_key(name: str) -> str:
    return name if _NUMBER.fullmatch(name) else name_key(name) or name


def _repeated_headers(layout: Layout, labels: list[int], kept: Flags) -> list[int]:
    """Where files were joined end to end. Such a row names different columns, or usual roles."""
    table, names = layout.table, layout.table.names
    named = [at for at in layout.worker[:1] + layout.task[:1] if names[at] not in (FILE, KEY)]
    probes = labels[: 1 if named else 2] + named
    if not (
        table.has_header
        and any(x[1:] and not _NUMBER.fullmatch(x) for x in layout.names.of(probes))
    ):
        return []
    usual = " ".join([LONG.task[0], LONG.worker[0], LONG.label[0]]).split() if layout.worker else []
    known = {name_key(name) for name in names + usual if not _NUMBER.fullmatch(name)}
    keys = [known | {_header_key(names[at])} for at in probes]
    rows = np.flatnonzero(kept & where(table[probes[0]], lambda text: _header_key(text) in keys[0]))
    again = [
        row
        for row, *cells in zip(
            rows.tolist(), *(table[at][rows].tolist() for at in probes), strict=True
        )
        if len({*cells}) == len(cells) and all(map(set.__contains__, keys, map(_header_key, cells)))
    ]
    if not named and len(again) < len(rows):  # the raters' names are also labels
        return []
    for at in named + labels if again else ():
        for row, text in zip(again, table[at][again].tolist(), strict=True):
            if _header_key(text) != _header_key(names[at]):
                raise Fault(
                    f"this is another header, with {text!r} where the first has {names[at]!r}. "
                    "Give every part of the file the same columns, in the same order.",
                    at=row,
                )
    return again


def make_long(layout: Layout, question: Question, rows: Any) -> Any:
    if question.across:
        cells = layout.table.melt(question.columns)
        cells = cells[np.isin(cells["row"], rows["row"])]
        slots, label = to_cells(cells["slot"].to_numpy(), [*question.slots]), cells["label"]
        columns = (
            {"label": slots, "count": label}
            if question.across == "class"
            else {"label": label, question.across: slots}
        )
        frame = _spread(rows, rows["row"].searchsorted(cells["row"]), **columns)
    elif "" in question.answers:
        frame = _spread_lists(layout, question, rows.assign(label=_of(question.answers[""], rows)))
    else:
        frame = _with_parts(layout, question, rows)
    if layout.count and "count" not in frame:
        frame["count"] = _of(layout.table[layout.count[0]], frame)
    if "worker" not in frame:
        frame["worker"] = to_cells(np.zeros(len(frame), np.int8), [""])
    return _counted(frame, layout.choices.missing) if "count" in frame else frame


def _of(cells: Cells, frame: Any) -> Cells:
    """A column of the table, for the rows of a frame."""
    rows = frame["row"].to_numpy()
    return cells if np.array_equal(rows, np.arange(len(cells))) else cells[rows]


def _spread(rows: Any, owners: Values, **columns: Cells) -> Any:
    """A row for each item of these columns, whose `owners` rise. A row without any stays, blank."""
    sizes = np.bincount(owners, minlength=len(rows))
    at = np.arange(len(rows)).repeat(np.maximum(sizes, 1))
    source = np.where(sizes[at] > 0, np.cumsum(sizes[at] > 0) - 1, -1)
    for name, cells in columns.items():
        codes, texts = codes_of(cells), texts_of(cells)
        columns[name] = to_cells(np.append(codes, len(texts))[source], [*texts, ""])
    return rows.iloc[at].assign(**columns)


def _counted(frame: Any, missing: list[str] | None) -> Any:
    """With the counts as numbers. A class that nobody gave is no label."""
    codes, texts = in_use(frame["count"])
    counts = np.where(find_blanks(texts, missing or [], None), 0, list(map(number_in, texts)))
    counts = counts.astype(np.int64)[codes]
    for at in np.flatnonzero(counts < 0)[:1]:
        raise Fault(f"{texts[codes[at]]!r} is not a count", at=frame["row"].iloc[at])
    return frame.assign(count=counts, label=replaced(frame["label"], counts == 0, ""))


def _with_parts(layout: Layout, question: Question, rows: Any) -> Any:
    """A row answers several tasks, which have columns of their own or are named task:part."""
    given, parts = layout.choices.task, [*question.answers]
    own = {x: at for at, x in layout.names.starred(given).items()} if isinstance(given, str) else {}
    if own and (lacking := [part for part in parts if part not in own]):
        raise Fault(f"no column that matches {given!r} belongs to the answers {preview(lacking)}")
    codes, texts = codes_of(rows["task"]), texts_of(rows["task"])
    named = (to_cells(codes, [x and f"{x}:{part}" for x in texts]) for part in parts)
    tasks = [_of(layout.table[own[part]], rows) for part in parts] if own else list(named)
    labels = [_of(cells, rows) for cells in question.answers.values()]
    order = np.arange(len(parts) * len(rows)).reshape(len(parts), -1).T.ravel()
    task, label = (pd.api.types.union_categoricals(x)[order] for x in (tasks, labels))
    return _spread(rows, np.arange(len(rows)).repeat(len(parts)), task=task, label=label)


def _spread_lists(layout: Layout, question: Question, rows: Any) -> Any:
    """Give each vote a row, where a cell holds all of a task's votes, or all their workers."""
    names, column = layout.names, layout.table.names[question.columns[0]]
    cells = {role: rows[role].array for role in ("label", "worker") if role in rows}
    if layout.kind is FORMATS["argilla"]:
        for role, suffix in ("worker", "users"), ("why", "status"):
            for at in names.like(f"{column}.{suffix}"):
                cells.setdefault(role, _of(layout.table[at], rows))
    workers = texts_of(cells["worker"]) if "worker" in cells else []
    is_list = any(isinstance(parse_literal(text), list) for text in workers)
    # Commas may be part of a name, as in "Lee, Kim", so they need another sign of a list.
    is_joined = not {*layout.worker}.isdisjoint(names.matching(VOTERS))
    if layout.kind is ANONYMOUS and not layout.count:
        is_list, is_joined = True, len(in_use(rows["task"])[1]) == len(rows)
    if not (is_list or is_joined):
        return rows
    codes, first_rows = joint(*map(codes_of, cells.values()))
    lists = []
    for at in first_rows.tolist():
        found = {role: _items(each[at], is_joined) for role, each in cells.items()}
        if len({*map(len, found.values())}) > 1 and found["label"]:
            if not (is_list or "," in "".join(texts_of(rows["label"]))):
                return rows
            cause = "its lists of labels and of workers differ in length."
            offer = "If the file does not say who voted", {"format": "anonymous", "label": column}
            raise Refusal(cause, offer, at=rows["row"].iloc[at])
        lists.append(_votes_in(found, layout.choices.format == "anonymous"))
    (owners, items), votes = unrolled(codes, list(map(len, lists))), list(chain(*lists))
    columns = {
        role: to_cells(items, [trimmed(as_text(vote.get(role))) for vote in votes])
        for role in {*cells, *chain(*votes)}
    }
    if layout.kind is FORMATS["argilla"]:  # which writes a user that it has lost as None
        columns["worker"] = mapped(columns["worker"], lambda x: "" if x == "None" else x)
    if len(asked := texts_of(columns["question"]) if "question" in columns else []) > 1:
        raise Fault(f"its lists mix the questions {preview(asked)}. Give each vote its own row.")
    if "why" in columns:
        columns["why"] = mapped(
            columns["why"], lambda x: f"with the status {x!r}" if x.lower() in REFUSED else ""
        )
    return _spread(rows, owners, **columns)


def _items(text: str, is_joined: bool) -> Any:
    if isinstance(found := parse_literal(text), list | dict) or not text:
        return found
    return text.split(",") if is_joined else [text]


def _votes_in(found: dict[str, Any], are_counts: bool) -> list[dict[str, Any]]:
    """From a row's lists by role. A dict of labels has workers for keys, or else it counts."""
    if isinstance(labels := found["label"], dict):
        if are_counts and all(number_in(as_text(n)) >= 0 for n in labels.values()):
            return [{"label": label, "count": n} for label, n in labels.items()]
        return [{"worker": worker, "label": label} for worker, label in labels.items()]
    votes = [dict(zip(found, each, strict=True)) for each in zip(*found.values(), strict=False)]
    for vote in (x for x in votes if isinstance(x["label"], dict) and "worker" not in x):
        fields, values = Names(list(map(as_text, vote["label"]))), [*vote["label"].values()]
        roles = {"worker": LONG.worker, "why": ["status"], "question": [QUESTION]}
        if vote["label"].keys().isdisjoint(ANSWER_KEYS):
            roles["label"] = [*LONG.label, "value"]
        for role, usual in roles.items():
            vote |= {role: values[at] for at in fields.matching(*usual)[:1]}  # noqa: B035
    return votes
