"""The stages in turn, from the files' contents to each question's votes and summary."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._labels.cells import Fault, Refusal, listed
from .._labels.coded import UNKNOWN_WORKER
from .._labels.matrix import LabelMatrix, coded
from .._utils.checks import by_question
from .._utils.values import counted, preview, to_list
from ..errors import Note
from .checks import check_files, check_labels, check_nameless, check_sheet, flaw_of
from .formats import FILE, FORMATS, LONG, field_of, header_score, name_key
from .layout import Layout, Question, QuestionFinder, no_question
from .long import make_long, select_rows
from .open import load_source, open_sources
from .options import Choices, advised, located, merged, option
from .table import Table, codes_of, is_blank, n_distinct, texts_of
from .text import as_text
from .votes import VoteSelector


class Reading(NamedTuple):
    votes: LabelMatrix
    summary: str
    gold: dict[str, Any]
    gold_conflict: str
    kept: dict[str, dict[str, str]]
    task_columns: list[str]
    """If several columns name a task, which is then a JSON list of its cells in them."""


def read_files(files: list[Any], choices: Choices) -> tuple[dict[str, Reading], list[Note]]:
    """Each question by its name, and the warnings."""
    usual = (
        [name for kind in FORMATS.values() for name in getattr(kind, role)]
        for role in ("task", "worker", "label")
    )
    given = choices.task, choices.worker, choices.label, choices.raters, choices.questions
    score = header_score(usual, [name for names in given for name in listed(names) or ()])

    @cache
    def opened(header: Any, sheet: str | None) -> Table:
        return open_sources(sources, choices._replace(header=header, sheet=sheet), score)

    def read(choices: Choices) -> tuple[dict[str, Reading], list[Note]]:
        table = opened(choices.header, choices.sheet)
        with located(table.place):
            found, doubts = _read_table(table, choices)
        return found, [Note(doubt.code, f"{table.name}: {doubt}") for doubt in doubts]

    def trial(options: dict[str, Any]) -> bool:
        tried = Choices(**merged(choices._asdict(), options))
        if "missing" in options:
            more = map(str, listed(options["missing"]) or ())
            tried = tried._replace(missing=[*(choices.missing or ()), *more])
        for votes, *_ in read(tried)[0].values():
            is_repeated = 2 * votes.n_repeats >= votes.n_labels > 3 and not tried.duplicates
            if flaw_of(votes) or (is_repeated and UNKNOWN_WORKER not in votes.workers):
                return False
        return True

    with advised():
        sources = list(map(load_source, files))
    with advised(trial):
        return read(choices)


def _read_table(table: Table, choices: Choices) -> tuple[dict[str, Reading], list[Note]]:
    layout, doubts, left_out = Layout(table, choices), list[Note](), table.left_out.copy()
    if not (questions := QuestionFinder(layout, doubts).find()):
        raise Refusal(f"found no question. {layout.names} Name some with {option('questions')}.")
    used = {at for question in questions.values() for at in question.columns}
    check_files(layout, used)
    rows = select_rows(layout, next(iter(questions.values())), left_out)
    frames = dict(_frames(layout, questions, rows))
    gold = {name: _gold_column(layout, name, x, len(questions)) for name, (x, _) in frames.items()}
    used |= layout.taken | {*layout.by, *(at for x in gold.values() for at in x)}
    unused = [x for at, x in enumerate(table.names) if x not in ("", FILE) and at not in used]
    found, by_doubt = {}, dict[Note, list[str]]()
    for name, own, must_order in _choices_of(choices, list(frames)):
        question, frame = frames.pop(name)
        selector = VoteSelector(layout, question, frame, own)
        is_optional = choices.questions == [] and len(gold) > 1
        try:
            votes = selector.select(used, gold[name], must_order)
            if not is_optional:
                check_labels(layout, question, votes)
        except Fault as error:
            if is_optional and n_distinct(codes_of(frame["label"])) > max(0.8 * len(frame), 10):
                doubts.append(no_question(repr(name), "nearly all its answers differ"))
                continue
            if choices.questions is None:
                raise
            error.cause = f"question {name!r}: {error.cause}"
            if isinstance(error, Refusal):
                error.offers = tuple((when, _for_question(x, name)) for when, x in error.offers)
            raise
        if is_optional and (flaw := flaw_of(votes, is_guess=True)):
            doubts.append(no_question(repr(name), flaw))
            continue
        selector.left_out = left_out + selector.left_out
        account = _summary(layout, question.columns, selector, unused)
        summary = f"Read {_sizes(votes, selector.frame)}, {account}"
        is_joined = len(layout.task) > 1 and not any(question.answers)  # which may add a part
        by_task = selector.gold, selector.gold_conflict, selector.kept
        found[name] = Reading(votes, summary, *by_task, layout.names.of(layout.task) * is_joined)
        for doubt in selector.doubts:
            by_doubt.setdefault(doubt, []).append(name)
    if not found:
        raise Refusal(" ".join(doubts))
    if choices.questions is None:
        return found, doubts + list(by_doubt)
    if choices.ordered is True and not any(each.votes.ordered for each in found.values()):
        advice = f"To order a question, declare its classes with {option('classes')}."
        doubts.append(Note("not_ordered", f"no question was read as ordered. {advice}"))
    doubts += [Note(x.code, f"in {preview(names)}, {x}") for x, names in by_doubt.items()]
    return found, doubts


def _frames(
    layout: Layout, questions: dict[str, Question], rows: Any
) -> Iterator[tuple[str, tuple[Question, Any]]]:
    """Each question's long frame. A column that names the questions splits one into several."""
    for name, question in questions.items():
        if layout.kind.across:
            check_sheet(layout, question, rows)
        frame = make_long(layout, question, rows)
        check_nameless(layout, question, frame)
        if not (by := layout.by):
            yield name, (question, frame)
            continue
        asked = layout.table[by[0]][frame["row"].to_numpy()]
        if (lacking := is_blank(asked) & ~is_blank(frame["task"])).any():
            cause = f"the row does not name its question in {layout.names.show(by)}"
            raise Fault(cause, at=frame["row"].iloc[lacking.argmax()])
        parts = {texts_of(asked)[code]: x for code, x in frame.groupby(codes_of(asked), sort=False)}
        keys = {name_key(value): value for value in parts}
        for wanted in layout.choices.questions or filter(None, parts):
            if (value := wanted if wanted in parts else keys.get(name_key(wanted))) is None:
                raise Fault(
                    f"there is no question {wanted!r}. The questions are {preview([*parts], 50)}."
                )
            yield wanted, (question, parts[value])


def _choices_of(choices: Choices, names: list[str]) -> Iterator[tuple[str, Choices, bool]]:
    """Each question's own, and whether it has to be ordered."""
    questions, ordered = dict.fromkeys(names), choices.ordered
    classes, separators = (
        by_question(x, name, questions) if isinstance(x, Mapping) else dict.fromkeys(names, x)
        for name, x in [("classes", choices.classes), ("separator", choices.separator)]
    )
    is_forced = isinstance(choices.separator, Mapping) or len(names) == 1
    must = by_question(
        dict.fromkeys(ordered if isinstance(ordered, list) else ()), "ordered", questions
    )
    for name in names:
        own = choices._replace(
            classes=classes.get(name),
            separator=separators.get(name) and (separators[name], is_forced),
            ordered=ordered is True or name in must,
        )
        yield name, own, name in must or (ordered is True and choices.questions is None)


def _for_question(options: dict[str, Any], name: str) -> dict[str, Any]:
    return options | {x: {name: options[x]} for x in ("classes", "separator") if x in options}


def _gold_column(layout: Layout, name: str, question: Question, n_questions: int) -> list[int]:
    """With several questions, a plain table's gold must say which it is for."""
    names, kind, given = layout.names, layout.kind, layout.choices.gold_column
    if given and ("*" not in given or given in names.names):
        if n_questions > 1:
            raise Fault(
                f"with several questions, {option('gold_column')} needs a * that stands for each "
                "question's name, as in '*_gold'"
            )
        return [names.named(given, "gold_column")]
    column = "".join("".join(names.of(question.columns[:1])).replace("*", "").split())
    usual = [x.format(y) for x in kind.gold for y in (field_of(column), column)]
    if given or (layout.choices.questions is not None and not kind.marks):
        forms = [form for word in LONG.gold[0].split() for form in (f"*_{word}", f"{word}_*")]
        own = [x.replace("*", name) for x in ([given] if given else forms)]
        found = next(filter(None, map(names.like, own)), [])
        if found or given or n_questions > 1:
            return found[:1]
    found = names.matching(*usual, but={*question.columns, *layout.task, *layout.worker})
    return found * (len(found) == 1)


def _sizes(votes: LabelMatrix, frame: Any) -> str:
    workers = counted(votes.n_workers, "worker")
    if choices := coded(votes).selectable:
        answers = counted(int(np.count_nonzero(~is_blank(frame["label"]))), "answer")
        return (
            f"{answers} to {counted(len(choices.tasks), 'task')} by {workers}, multi-select with "
            f"{counted(len(choices.options), 'option')} ({preview(choices.options)})"
        )
    classes = counted(votes.n_classes, "ordered class" if votes.ordered else "class")
    if votes.n_classes:
        classes += f" ({preview(list(map(as_text, to_list(votes.classes[:7]))))})"
    labels, tasks = counted(votes.n_labels, "label"), counted(votes.n_tasks, "task")
    return f"{labels} of {tasks} by {workers}, in {classes}"


def _summary(layout: Layout, columns: list[int], selector: VoteSelector, unused: list[str]) -> str:
    """What follows the sizes: how it was read, and what was left out."""
    names, across = layout.names, layout.kind.across
    roles = [
        f"{role} in {names.show(found, 3)}" if found else f"{role}s numbered from 1"
        for role, found in (("task", layout.task), ("worker", layout.worker))
        if found or (across and across != role)
    ]
    noun = counted(len(columns), "rater" if across == "worker" else "task") if across else "label"
    roles.append(f"{noun} in {names.show(columns, 50 if across else 3)}")
    how = "; ".join([layout.kind.title, *layout.remarks, ", ".join(roles + selector.remarks)])
    reasons = [f"{counted(n, noun)} {why}" for (noun, why), n in selector.left_out.items() if n]
    if unused:
        reasons.append(
            f"{counted(len(unused), 'column')} ({preview(unused, 50 if across else 10)})"
        )
    gold = f" It has gold for {counted(len(selector.gold), 'task')}." if selector.gold else ""
    return f"from {layout.table.name} ({how}).{gold} Left out: {'; '.join(reasons) or 'nothing'}."
