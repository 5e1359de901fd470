"""The votes on one question of several, which may be one choice or a set of options."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils.values import counted, preview, to_array, to_list
from ..labels.columns import Column
from ..labels.joined import find_joined, split
from ..labels.matrix import LabelMatrix, assemble_options
from ..labels.scale import numbers_of
from ._cells import Cells, as_text, coded, merge_equal
from ._classes import into_classes
from ._errors import option
from ._responses import Responses
from ._spelling import label_key, matcher
from ._votes import VoteSelector

_NOTHING = "[]"
_OFTEN = 0.2
"""If so many answers tick nothing, the options are no single choice."""


class QuestionSelector(VoteSelector):
    _takes_several = True

    def __init__(
        self,
        responses: Responses,
        elsewhere: set[int],
        separator: str | None,
        forces_separator: bool,
        orders: bool,
    ) -> None:
        """Without `forces_separator`, the separator is used only if the answers look joined by it.

        With `orders`, classes that are numbers or declared become ordered.
        """
        super().__init__(responses, elsewhere)
        self._separator, self._forces_separator, self._orders = separator, forces_separator, orders

    def _check_joined(
        self, given: Cells, missing: list[str] | None, classes: Any, ordered: bool
    ) -> None:
        """Decide whether it is multi-select, and if so, make each answer a JSON list."""
        cells, declared = self["label"], [] if classes is None else list(map(as_text, classes))
        texts = [text for text in cells.texts if text]
        sign = find_joined(texts + declared, self._separator or self._format.separator)
        if not (self._forces_separator and self._separator):
            self._separator = (
                sign.separator
                if sign and (sign.is_clear or sign.separator == self._separator)
                else None
            )
        known = {text.casefold() for text in declared}
        lists = {
            x: [x] if x.casefold() in known else split(x, self._separator, known) for x in texts
        }
        is_empty = cells.where(lambda text: lists.get(text) == [])
        # Most tools write nothing where nothing is ticked. Who never answers was not asked.
        workers, is_given = self["worker"], ~given.equal("")
        is_blank = np.zeros(len(is_empty), bool)
        if not (is_empty.any() or self._is_wide or "" in (missing or ())):
            has_answered = np.bincount(workers.codes, is_given)[workers.codes] > 0
            is_blank = ~is_given & has_answered & ~workers.equal("")
        n_none = np.count_nonzero(is_empty | (is_blank & (len(texts) == 1)))
        is_optional = n_none > _OFTEN * np.count_nonzero(is_blank | is_given)
        self._is_several = not ordered and (
            bool(is_optional) or any(len(x) > 1 for x in lists.values())
        )
        if not self._is_several:
            singles = {text: "".join(x) if len(x) < 2 else text for text, x in lists.items()}
            self._responses.columns["label"] = cells.renamed(
                [x and singles[x] for x in cells.texts]
            )
            self._table.doubts += [str(sign)] if sign and classes is None and not ordered else []
            return
        codes = np.where(is_blank, len(cells.texts), cells.codes).astype(np.int32)
        texts = [*(x and as_text(lists[x]) for x in cells.texts), _NOTHING]
        self._responses.columns["label"] = merge_equal(codes, texts).take(...)
        if is_blank.any():
            self._table.doubts.append(
                f"{counted(int(is_blank.sum()), 'blank answer')} counted as nothing ticked. If a "
                f"blank means no answer, set {option('missing', '')}."
            )

    def _assemble(self, task: Column, worker: Column, declared: Any, ordered: bool) -> LabelMatrix:
        cells = self["label"]
        if not self._is_several:
            is_word = np.isnan(numbers_of(texts := to_array(list(filter(None, cells.texts)))))
            has_order = declared is not None or (len(texts) > 0 and not is_word.any())
            if self._orders and not has_order and np.count_nonzero(~is_word) > 1:
                self._table.doubts.append(
                    f"the classes are not ordered, since {preview(texts[is_word])} is no number. "
                    f"Name it with {option('missing')}, or declare the classes."
                )
            return super()._assemble(
                task, worker, declared, ordered or (self._orders and has_order)
            )
        lists = [split(text, None) for text in cells.texts]
        parts = coded([part for each in lists for part in each])
        first_rows = np.unique(cells.codes, return_index=True)[1]
        lines = self._responses.lines[first_rows].repeat(list(map(len, lists)))
        found, options = into_classes(parts, lines, declared, self._table.doubts)
        spelt = iter(to_list(found.values[found.codes]))
        answers = [
            [next(spelt) for _ in each] if text else None
            for text, each in zip(cells.texts, lists, strict=True)
        ]
        return assemble_options(task, worker, cells.codes, answers, options, "keep")

    def _gold_matcher(self, votes: LabelMatrix) -> Callable[[str], Any]:
        if self._is_several:
            return options_matcher(votes, self._separator)
        return super()._gold_matcher(votes)

    def _sizes(self, votes: LabelMatrix) -> str:
        if not (choices := votes._selectable):
            return super()._sizes(votes)
        n_answers = int(np.count_nonzero(~self["label"].equal("")))
        return (
            f"{counted(n_answers, 'answer')} to {counted(len(choices.tasks), 'task')} by "
            f"{counted(votes.n_workers, 'worker')}, multi-select with "
            f"{counted(len(choices.options), 'option')} ({preview(choices.options)})"
        )


def options_matcher(votes: LabelMatrix, *separators: str | None) -> Callable[[str], frozenset[Any]]:
    """From the text of a known answer to its options, however it joins them."""
    options = to_list(np.asarray(votes.options))
    match, known = matcher(options, label_key), {str(x).casefold() for x in options}

    def to_options(text: str) -> frozenset[Any]:
        readings = [
            frozenset(map(match, split(text, x, known))) for x in (*separators, None, *"|;\n,")
        ]
        return next((x for x in readings if x.issubset(options)), readings[0])

    return to_options
