"""Running several methods on the same labels, side by side."""

import warnings
from typing import Any

import numpy as np

from .._core.score import decide
from .._utils.display import aligned_lines, cell, html_table
from .._utils.values import to_list
from ..labels.frames import build_frame
from ..labels.matrix import LabelMatrix, as_label_matrix
from ..methods import METHODS
from .entrants import as_entrants
from .scores import Truth

MOST_SQUARED_CLASSES = 100
_SQUARED = ("ebcc", "minimax_entropy")
"""Their work grows as the square of the classes, over hundreds of passes."""
_NO_TRUTH = "With no truth, the columns give the share of tasks on which two agree."


class Comparison:
    """A table of methods. `rows` maps each name to its columns; `str` lays them out.

    Every row has seconds and n_iter. With a truth it has the fields of `Scores`; without, it
    has agreement_<name>, the share of tasks on which it agrees with each method.
    """

    def __init__(self, rows: dict[str, dict[str, Any]]) -> None:
        self.rows = rows

    def to_frame(self, *, backend: str = "pandas") -> Any:
        """The table as a frame. `method` is its index in pandas, and else its first column."""
        frame = build_frame(self._columns(), backend)
        return frame.set_index("method") if backend == "pandas" else frame

    def _columns(self) -> dict[str, list[Any]]:
        rows = list(self.rows.values())
        return {"method": list(self.rows)} | {name: [row[name] for row in rows] for name in rows[0]}

    def _repr_html_(self) -> str:
        columns = self._columns()
        return html_table("Comparison", columns, [_NO_TRUTH] * ("accuracy" not in columns), 1000)

    def __repr__(self) -> str:
        columns = self._columns()
        table = [[name.removeprefix("agreement_") for name in columns]]
        table += [[name, *map(cell, row.values())] for name, row in self.rows.items()]
        return "\n".join(aligned_lines(table) + [_NO_TRUTH] * ("accuracy" not in columns))


def compare(
    votes: Any, truth: Any = None, methods: Any = None, *, n_threads: int = 1
) -> Comparison:
    """Run methods on the same labels, and score them against a mapping from task to true label.

    `methods` is a list of names, functions and crowd-kit's classes, or a dict from your names to
    those. By default it is every method that suits the classes. A function takes the LabelMatrix.
    It returns a result, a mapping from task to label, a label for each of `votes.tasks`, or
    probabilities [task, class]. For many data sets, see `benchmark`.
    """
    votes = as_label_matrix(votes)
    entrants = as_entrants(default_methods(votes) if methods is None else methods, n_threads)
    rows: dict[str, dict[str, Any]] = {}
    winners, known, index = {}, None, dict[Any, int]()
    for name, entrant in entrants.items():
        answers, rows[name] = entrant.run(votes)
        if truth is None:
            codes = np.array(
                [index.setdefault(x, len(index)) for x in to_list(answers.classes)] + [-1]
            )
            winners[name] = codes[np.where(answers.is_answered, decide(answers.proba)[0], -1)]
            continue
        if known is None or not known.is_for(answers.classes, answers.scale):
            known = Truth(truth, votes.tasks, answers.classes, answers.scale)
        rows[name] = answers.scores(known) | rows[name]
    for name, own in winners.items():
        for other, theirs in winners.items():
            both = (own >= 0) & (theirs >= 0)
            rows[name][f"agreement_{other}"] = (
                float((own == theirs)[both].mean()) if both.any() else np.nan
            )
    widest = max(rows.values(), key=lambda row: len(row))  # only some may have scores
    blanks = dict.fromkeys(widest, np.nan)
    return Comparison({name: blanks | row for name, row in rows.items()})


def default_methods(votes: LabelMatrix) -> list[str]:
    names = [
        name
        for name, method in METHODS.items()
        if (votes.ordered or not method.is_rating) and votes.n_classes <= method.most_classes
    ]
    if votes.n_classes <= MOST_SQUARED_CLASSES:
        return names
    warnings.warn(
        f"{' and '.join(_SQUARED)} are left out, since they are very slow with "
        f"{votes.n_classes:,} classes. Name them among the methods to run them.",
        stacklevel=3,
    )
    return [name for name in names if name not in _SQUARED]
