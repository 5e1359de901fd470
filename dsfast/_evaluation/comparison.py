"""Running several methods on the same labels, side by side."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from .._core.score import decide
from .._labels.frames import build_frame
from .._labels.matrix import LabelMatrix, as_label_matrix
from .._methods import METHODS
from .._utils.display import aligned_lines, cell, html_table
from .._utils.types import (
    Backend,
    Frame,
    FrameLike,
    MappingLike,
)
from .._utils.values import to_list
from .entrants import Methods, as_entrants
from .scores import Truth

MOST_SQUARED_CLASSES = 100
_SQUARED = ("ebcc", "minimax_entropy")
"""Their work grows as the square of the classes, over hundreds of passes."""
_NO_TRUTH = "With no truth, the columns give the share of tasks on which two agree."


class Comparison:
    """A table of methods, from `compare`. Print it to lay it out.

    Attributes
    ----------
    rows : dict
        From each method's name to a dict of its columns. All have seconds and n_iter. With a
        truth they have the fields of `Scores`. Without, they have `agreement_<name>`: the share
        of tasks on which the two methods agree.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
    >>> list(dsfast.compare(crowd.votes, methods=["auto", "majority"]).rows["auto"])
    ['seconds', 'n_iter', 'agreement_auto', 'agreement_majority']
    """

    def __init__(self, rows: dict[str, dict[str, Any]]) -> None:
        self.rows = rows

    def to_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return the table as a frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            A row for each method. The method is the index in pandas, and else the first column.

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> dsfast.compare(crowd.votes, methods=["auto", "majority"]).to_frame().index.tolist()
        ['auto', 'majority']
        """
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
    votes: LabelMatrix | FrameLike,
    truth: MappingLike | None = None,
    methods: Methods | None = None,
    *,
    n_threads: int = 1,
) -> Comparison:
    """Run several methods on the same labels. For many data sets, see `benchmark`.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels. A frame needs the columns task, worker and label.
    truth : dict or pandas Series, optional
        From task to true label. Without it, the methods are compared with one another.
    methods : list or dict, optional
        Names, functions and crowd-kit's classes, or a dict from your names to those. A function
        takes the LabelMatrix. It returns a result, a mapping from task to label, a label for each
        of `votes.tasks`, or probabilities of shape (n_tasks, n_classes). By default, all of ours
        that suit the classes: ratings if they are ordered, kos if there are two, and ebcc and
        minimax_entropy up to 100.
    n_threads : int, default 1
        The threads for each of our methods.

    Returns
    -------
    Comparison
        Each method's scores, time and iterations.

    Raises
    ------
    ValueError
        If a method is unknown, two have one name, or a function's answer does not fit the votes.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
    >>> table = dsfast.compare(crowd.votes, dict(enumerate(crowd.truth)), ["auto", "majority"])
    >>> {name: round(row["accuracy"], 2) for name, row in table.rows.items()}
    {'auto': 0.93, 'majority': 0.9}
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
