"""Reading each question of a table in turn, as one choice or as a set of options."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._utils.values import counted, preview, to_array, to_list
from ..labels.columns import Column
from ..labels.joined import find_joined, split
from ..labels.matrix import LabelMatrix, assemble_options
from ..labels.questions import by_question
from ..labels.scale import numbers_of
from ._cells import as_text, coded
from ._classes import into_classes
from ._errors import FileError, option
from ._formats import LONG
from ._guesses import check_task
from ._layout import lay_out
from ._names import Names
from ._questions import find_questions
from ._responses import Choices, Responses
from ._spelling import label_key, matcher
from ._table import Table
from ._votes import LabelFile, VoteSelector

_NOTHING = "[]"
_MOST_CLASSES = 100
"""A column with more, that nobody named, is taken for free text or a measurement."""


def read_each(
    table: Table,
    choices: Choices,
    wanted: list[str] | None,
    separator: str | None,
    missing: list[str] | None,
    classes: Any,
    duplicates: str | None,
    ordered: bool | list[str] | None,
) -> dict[str, LabelFile]:
    questions = find_questions(table, choices, wanted)
    if not questions:
        raise FileError(
            f"found no question. {Names(table.names)} Name some with {option('questions')}."
        )
    classes = (
        by_question(classes, "classes", questions)
        if isinstance(classes, Mapping)
        else dict.fromkeys(questions, classes)
    )
    listed = by_question(
        dict.fromkeys(ordered if isinstance(ordered, list) else ()), "ordered", questions
    )
    left_out, general, laid_out = table.left_out, table.doubts, {}
    for name, own in questions.items():  # each keeps its own account of what is left out
        table.left_out, table.doubts = left_out.copy(), []
        laid_out[name] = lay_out(table, own), table.left_out, table.doubts
    used = {at for each, *_ in laid_out.values() for group in each.groups.values() for at in group}
    found, doubts = {}, dict[str, list[str]]()
    for name, (responses, table.left_out, table.doubts) in laid_out.items():
        _name_raters(responses, questions[name])
        selector = _QuestionSelector(responses, used, separator, ordered is True)
        try:
            votes = selector.count(missing, classes.get(name), duplicates, name in listed)
        except FileError as error:
            raise FileError(f"question {name!r}: {error}", error.line) from None
        if not wanted and len(questions) > 1 and (flaw := _flaw(votes)):
            general.append(
                f"{name!r} was not taken for a question, since {flaw}. If it is one, "
                f"list them all with {option('questions')}."
            )
            continue
        if responses.format is LONG and not (choices.task or duplicates or votes._selectable):
            check_task(responses, votes)
        found[name] = votes
        for doubt in table.doubts:
            doubts.setdefault(doubt, []).append(name)
    if not found:
        raise FileError(" ".join(general))
    table.doubts = general + [f"in {preview(names)}, {doubt}" for doubt, names in doubts.items()]
    return found


def _name_raters(responses: Responses, choices: Choices) -> None:
    """ana_mood and ana_topic are one worker's."""
    if choices.raters and len(choices.raters) == 1:
        names, workers = responses.names, responses.columns["worker"]
        stems = {names.names[at]: x for x, at in names.starred(choices.raters[0]).items()}
        responses.columns["worker"] = workers.renamed([stems.get(x) or x for x in workers.texts])


def _flaw(votes: LabelMatrix) -> str:
    size = votes.n_classes if votes.options is None else len(votes.options)
    n_answers = votes.n_labels // (1 if votes.options is None else max(size, 1))
    if not n_answers:
        return "nobody answered it"
    is_varied = size > min(
        _MOST_CLASSES, max(0.8 * n_answers, 10)
    ) or 1 < size == n_answers == votes.n_labels <= np.count_nonzero(np.diff(votes._rows.indptr))
    return f"it has {size:,} different answers" if is_varied and not votes.ordered else ""


class _QuestionSelector(VoteSelector):
    _takes_several = True

    def __init__(
        self, responses: Responses, elsewhere: set[int], separator: str | None, orders: bool
    ) -> None:
        """`orders` makes the classes ordered if they can be."""
        super().__init__(responses, elsewhere)
        self._separator, self._orders, self._is_several = separator, orders, False

    def _check_joined(self, missing: list[str] | None, classes: Any, ordered: bool) -> None:
        """Decide whether it is multi-select, and if so, make each answer a JSON list."""
        cells = self["label"]
        texts = [text for text in cells.texts if text and text != _NOTHING]
        if classes is not None:  # a declared class is one, whatever it holds
            known = set(map(label_key, map(as_text, classes)))
            texts = [text for text in texts if label_key(text) not in known]
        elif self._orders and not np.isnan(numbers_of(to_array(texts))).any():
            texts = []
        sign = (
            find_joined(
                texts + list(map(as_text, () if classes is None else classes)),
                self._format.separator,
            )
            if texts
            else None
        )
        if not any(self._separator in text for text in texts if self._separator):
            self._separator = sign.separator if sign and sign.is_clear else None
        is_empty = cells.equal(_NOTHING)
        self._is_several = not ordered and (
            any(len(split(text, self._separator)) > 1 for text in texts)
            or bool(is_empty.sum() > 0.2 * np.count_nonzero(~cells.equal("")))
        )
        if not self._is_several:
            self._responses.columns["label"] = cells.renamed(
                ["" if x == _NOTHING else x for x in cells.texts]
            )
            self._table.doubts += [str(sign)] if sign and classes is None and not ordered else []
            return
        self._responses.columns["label"] = cells.renamed(
            [x and as_text(split(x, self._separator)) for x in cells.texts]
        )
        if not (is_empty.any() or self._is_wide or "" in (missing or ())):
            self._fill_blanks()

    def _fill_blanks(self) -> None:
        """Most tools write nothing where nothing is ticked. Who never answers was not asked."""
        cells, workers = self["label"], self["worker"].codes
        is_blank = self._blank & (np.bincount(workers, ~self._blank)[workers] > 0)
        if n_blank := int(np.count_nonzero(is_blank)):
            codes = np.where(is_blank, len(cells.texts), cells.codes).astype(np.int32)
            self._responses.columns["label"] = cells._replace(
                codes=codes, texts=[*cells.texts, _NOTHING]
            ).take(...)
            self._table.doubts.append(
                f"{counted(n_blank, 'blank answer')} counted as nothing ticked. If a blank means "
                f"no answer, set {option('missing', '')}."
            )

    def _plain(self, role: str, missing: list[str] | None) -> Any:
        if role == "label":  # unlike a label that is named as missing
            self._blank = super()._plain(role, None).equal("")
        return super()._plain(role, missing)

    def _assemble(self, task: Column, worker: Column, declared: Any, ordered: bool) -> LabelMatrix:
        cells = self["label"]
        if not self._is_several:
            numbers = numbers_of(to_array(list(filter(None, cells.texts))))
            has_order = declared is not None or (len(numbers) > 0 and not np.isnan(numbers).any())
            return super()._assemble(
                task, worker, declared, ordered or (self._orders and has_order)
            )
        lists = [split(text, None) for text in cells.texts]
        parts = coded([part for each in lists for part in each])
        lines = self._responses.lines[np.unique(cells.codes, return_index=True)[1]].repeat(
            list(map(len, lists))
        )
        found, options = into_classes(parts, lines, declared, self._table.doubts)
        spelt = iter(to_list(found.values[found.codes]))
        answers = [
            [next(spelt) for _ in each] if text else None
            for text, each in zip(cells.texts, lists, strict=True)
        ]
        return assemble_options(task, worker, cells.codes, answers, options, "keep")

    def _gold_matcher(self, votes: LabelMatrix) -> Callable[[str], Any]:
        return (
            options_matcher(votes, self._separator)
            if self._is_several
            else super()._gold_matcher(votes)
        )

    def _sizes(self, votes: LabelMatrix) -> str:
        if not (choices := votes._selectable):
            return super()._sizes(votes)
        n_answers = int(np.count_nonzero(~self["label"].equal("")))
        return (
            f"{counted(n_answers, 'answer')} to {counted(len(choices.tasks), 'task')} by "
            f"{counted(votes.n_workers, 'worker')}, multi-select with "
            f"{counted(len(choices.options), 'option')} ({preview(choices.options)})"
        )


def options_matcher(votes: LabelMatrix, separator: str | None) -> Callable[[str], frozenset[Any]]:
    """From the text of a known answer to its options, however it joins them."""
    options = to_list(np.asarray(votes.options))
    match = matcher(options, label_key)

    def to_options(text: str) -> frozenset[Any]:
        readings = [frozenset(map(match, split(text, x))) for x in (separator, *"|;\n,")]
        return next((x for x in readings if x.issubset(options)), readings[0])

    return to_options
