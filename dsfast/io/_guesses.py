"""Checking a guess of the columns against their cells."""

import re

import numpy as np

from .._core.overlap import connect
from .._utils.types import Flags, Values
from .._utils.values import counted
from ..labels.matrix import LabelMatrix
from ._cells import pairs
from ._counts import are_totals, numbers_in
from ._errors import FileError, option
from ._formats import FORM, LONG
from ._names import Names
from ._responses import Responses
from ._spelling import label_key
from ._table import Block

_QUESTION = re.compile(r"(q|question|item|task)[\W_]*\d+", re.IGNORECASE)
_HALVES = re.compile(r"(.+?)\s*[_.:\[]+([^_.:\[]+)")
_LEAST_SHARED = 0.2


class CountColumns(Exception):
    """The columns are classes, and their cells count votes."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(names)
        self.names = names


def check_task(responses: Responses, votes: LabelMatrix) -> None:
    """Where workers keep repeating a task, or never share one, look for a better column."""
    names, groups, n_repeats = responses.names, responses.groups, votes.n_repeats
    is_row_number = votes.n_tasks == votes.n_labels > 3 and groups["task"] == names.matching("id")
    if n_repeats <= max(votes.n_labels / 3, 3) and not is_row_number:
        return
    others = [at for at, name in enumerate(names.without(groups).names) if name][:50]
    loaded = responses.table.load(groups["task"] + groups["worker"] + others)
    tasks, workers, *candidates = (cells.codes[responses.rows] for cells in loaded)

    def fits(codes: Values) -> bool:  # workers share these tasks, and do not repeat them
        n_again = len(codes) - len(pairs(codes, workers)[1])
        return n_again <= n_repeats / 4 and len(np.unique(codes)) <= len(codes) / 1.5

    [name], found = names.of(groups["task"]), list(zip(names.of(others), candidates, strict=True))
    sign = f"workers repeat a task {counted(n_repeats, 'time')}"
    sign = f"with the task in {name!r}, {'no task has two labels' if is_row_number else sign}"
    for other in (other for other, codes in found if fits(codes)):
        better, own = option("task", other), option("task", name)
        raise FileError(f"{sign}, and {other!r} fits better. Set {better}, or else {own}.")
    parts = [other for other, codes in found if fits(pairs(tasks, codes)[0])]
    if not is_row_number and (parts or n_repeats > 0.9 * votes.n_labels):
        remedy = option("task", name, parts[0]) if parts else option("task")
        responses.table.doubts.append(
            f"{sign}. If those are different tasks, set {remedy}. If they are repeats, say "
            f"which count with {option('duplicates')}."
        )


class RaterChecks:
    """Checks of columns that were taken for raters, who should use the same labels and agree."""

    def __init__(self, responses: Responses, block: Block, columns: list[int]) -> None:
        self._responses, self._names, self._columns = responses, responses.names, np.array(columns)
        cells = block.cells.renamed([label_key(text) for text in block.cells.texts])
        self._block = block._replace(cells=cells)

    def _share(self, flags: Flags) -> Values:
        """Of each column's cells. NaN where it has none."""
        sizes = np.bincount(self._block.slots, minlength=len(self._columns))
        return np.bincount(self._block.slots, flags, len(sizes)) / np.where(sizes, sizes, np.nan)

    def _named(self, flags: Flags) -> list[str]:
        return self._names.of(self._columns[flags])

    def check_numbered(self, is_rater: Flags) -> None:
        """A column with another name may be one more rater."""
        self._check_counts(is_numbered=True)
        rows, slots, (codes, _) = self._block
        own, answers = is_rater[slots], pairs(rows, codes)[0]
        alike, agrees = (self._share(np.isin(x, x[own])) for x in (codes, answers))
        if (more := ~is_rater & (alike >= 0.8) & (agrees >= 0.5)).any():
            raise FileError(
                f"{self._names.show(self._columns[more])} holds labels like the numbered raters'. "
                f"To let it vote, set {option('raters', *self._named(more | is_rater))}. To leave "
                "it out, list only the others."
            )

    def check_alike(self, is_guess: bool, role: str) -> None:
        """`is_guess` is for when nothing says that this is a wide sheet. `role` is the rows'."""
        names, (_, slots, (codes, _)) = self._names, self._block
        users = np.bincount(codes[pairs(codes, slots)[1]])
        alike = ~(self._share(users[codes] > 1) < _LEAST_SHARED)
        if is_guess:
            if names.names[:3] == ["1", "2", "3"] and not self._responses.table.has_header:
                self._check_triples()
            if names.matching("CompletionTime") and names.matching("StartTime"):
                raise FileError(
                    f"it has the columns of Microsoft Forms. If a row is one worker, set "
                    f"{option('format', 'form')}, or else --raters."
                )
            self._check_counts()
            tasks = self._responses.columns.get(role)
            is_repeated = tasks and tasks.where(bool).sum() > 1.2 * len({*tasks.texts} - {""})
            if alike.sum() < 2 or is_repeated or names.matching(*LONG.label):
                raise no_layout(names)
            if all(map(_QUESTION.fullmatch, self._named(alike))):
                raise FileError(
                    f"the columns {names.show(self._columns[alike])} are named like tasks. If a "
                    f"row is one worker, set {option('format', 'form')}, or else --format wide."
                )
        if not alike.all() and len(alike) > 1:
            remedy = option("raters" if role == "task" else "task", *self._named(alike))
            raise FileError(
                f"the cells of {names.show(self._columns[~alike])} are unlike the others' labels. "
                f"{names} To leave them out, set {remedy}. If one names the {role}, also set "
                f"{option(role)}."
            )
        self._check_one_question(is_guess)
        if is_guess and len(self._responses.lines) >= 50 and kappa(self._block) < 0.02:
            self._responses.table.doubts.append(
                "its columns were taken for raters, but they agree no more than by chance. Check "
                f"them in the summary, and name the right ones with {option('raters')} or --worker."
            )

    def _check_one_question(self, is_guess: bool) -> None:
        """Columns such as ana_mood and ben_size may be several questions."""
        names, (_, slots, (codes, _)) = self._names.of(self._columns), self._block
        order = codes.argsort(kind="stable")
        by_label = codes[order].astype(np.int32), slots[order].astype(np.int32)
        groups = connect(*by_label, len(names))[slots]  # columns that share labels
        n_labels = np.bincount(groups[np.unique(codes, return_index=True)[1]])
        are_apart = np.count_nonzero(n_labels > 1) > 1
        halves = [match.groups() for name in names if (match := _HALVES.fullmatch(name))]
        sizes = [len(set(each)) for each in zip(*halves, strict=True)] or [0]
        if are_apart or (min(sizes) > 1 and np.prod(sizes) == len(names)):
            doubt = (
                f"the columns {self._names.show(self._columns)} may answer several questions. If "
                "so, name each with a star for the rest of its columns' names, as in --questions "
                "'*_mood,*_size' (in Python, read_questions). If not, list the columns with "
                f"{option('task' if self._responses.format is FORM else 'raters')}."
            )
            if are_apart and is_guess:
                raise FileError(doubt)
            self._responses.table.doubts.append(doubt)

    def _check_counts(self, is_numbered: bool = False) -> None:
        """Whole numbers may be counts, if they have one sum, or compete and do not agree."""
        slots, numbers = self._block.slots, numbers_in(self._block.cells)
        is_label = np.isin(self._columns, self._names.matching(*LONG.label))
        is_count = (self._share(numbers >= 0) > 0.5) & ~is_label
        if is_count.sum() < 2:
            return
        is_count &= ~are_totals(self._block, numbers, is_count)
        block, numbers = self._block.part(is_count[slots]), numbers[is_count[slots]].clip(0)
        sums, found = np.bincount(block.rows, numbers)[np.unique(block.rows)], self._named(is_count)
        if len(found) < 2 or len(sums) < 3 or numbers.max() < 2:
            return
        has_zero, has_blank = not numbers.all(), len(numbers) < len(sums) * len(found)
        has_one_sum, agreement = not np.ptp(sums), kappa(block)
        is_likely = (has_zero or has_blank) and agreement <= 0 and not is_numbered
        if is_likely and has_one_sum and has_zero != has_blank and len(sums) * len(found) > 8:
            raise CountColumns(found)
        # Raters rise and fall together, so their sum varies more than they do. Counts compete.
        means, squares = (np.bincount(block.slots, numbers**x) / len(sums) for x in (1.0, 2.0))
        do_compete = sums.var() < (squares - means**2).sum() / 4
        doubt = (
            f"the columns {self._names.show(self._columns[is_count])} may count the votes for "
            f"each class. If so, set {option('label', *found)}, and if not, --raters."
        )
        is_clear = (is_likely and do_compete) or (has_one_sum and np.ptp(numbers))
        if (is_clear and len(sums) > 4) or (is_likely and is_label.any()):
            raise FileError(doubt)
        if is_likely or (has_zero and agreement < 0.05 and not is_numbered):
            self._responses.table.doubts.append(doubt)

    def _check_triples(self) -> None:
        """Numbered columns may be a task, a worker and a label, whose first two never recur."""
        rows, slots, (codes, _) = self._block
        one, other = codes[slots == 0], codes[slots == 1]
        is_full = len(one) == len(other) == len(np.unique(rows)) > 5
        n_values = max(len(np.unique(one)), len(np.unique(other)))
        if is_full and len(pairs(one, other)[1]) == len(one) >= 2 * n_values:
            raise FileError(
                "a row may be one label. If so, give the numbers of its columns, as in --task 1 "
                f"--worker 2 --label 3. If they are raters, set {option('format', 'wide')}."
            )


def kappa(block: Block) -> float:
    """The columns' agreement beyond chance. NaN if no row has two cells, or all are the same."""
    rows, slots, (codes, _) = block
    groups = pairs(rows, codes)[0], rows, codes, pairs(slots, codes)[0], 0 * rows, slots
    agreed, met, same, own_same, total, own = (n @ (n - 1.0) for n in map(np.bincount, groups))
    with np.errstate(all="ignore"):
        chance = (same - own_same) / (total - own)
        return float((agreed / met - chance) / (1 - chance))


def no_layout(names: Names) -> FileError:
    return FileError(
        f"found no worker column. {names} If a row is one label, name the columns with --task, "
        "--worker and --label. If each rater has a column, name those with --raters. If a row is "
        "one worker, set --format form, and if the votes have no workers, --format anonymous. If "
        "the file has no header, set --no-header or --header. (In Python: task=, worker=, label=, "
        "raters=, format=, header=False.)"
    )
