"""Cells that hold all the votes on a task, perhaps with their workers."""

from itertools import chain
from typing import Any

import numpy as np

from .._utils.literals import parse_literal
from . import _limits
from ._cells import as_text
from ._counts import number_in
from ._errors import FileError, option
from ._formats import ANONYMOUS, LONG, VOTERS
from ._guesses import kappa
from ._names import ROLES, Names
from ._responses import Responses
from ._table import Block


def spread_votes(responses: Responses, has_no_workers: bool) -> None:
    """Give each vote a row, if the cells are lists. `has_no_workers` if the caller said so."""
    columns, is_anonymous = responses.columns, responses.format is ANONYMOUS
    workers = columns["worker"].texts if "worker" in columns else []
    is_list = any(isinstance(parse_literal(text), list) for text in workers)
    # Commas may be part of a name, as in "Lee, Kim", so they need another sign of a list.
    is_joined = bool(workers) and responses.groups["worker"] == responses.names.matching(VOTERS)[:1]
    is_joined |= is_anonymous and np.bincount(columns["task"].codes).max(initial=0) == 1
    if not (is_list or is_joined or is_anonymous):
        return

    def items(text: str) -> Any:
        if isinstance(found := parse_literal(text), list | dict) or not text:
            return found
        return text.split(",") if is_joined else [text]

    roles = filter(columns.__contains__, ("label", "worker", "{}.status"))
    lists = {role: (columns[role].codes, list(map(items, columns[role].texts))) for role in roles}
    codes, answers = lists["label"]
    is_keyed = is_anonymous and any(answers) and all(isinstance(x, dict) for x in answers if x)
    counts = _as_counts(answers) if is_keyed else None
    if counts and has_no_workers:
        _limits.cells(0, 0, sum(sum(each.values()) for each in counts))
        answers = [[name for name, n in each.items() for _ in range(n)] for each in counts]
    elif is_keyed:
        lists["worker"] = codes, answers
    elif is_anonymous and (key := _worker_key(answers)):
        lists["worker"] = codes, [[vote.get(key) for vote in each] for each in answers]
    lists["label"] = codes, [[*x.values()] if isinstance(x, dict) else x for x in answers]
    sizes = np.array([np.array(list(map(len, x)), int)[codes] for codes, x in lists.values()])
    if not (uneven := (sizes != sizes[0]).any(axis=0)).any():
        responses.spread_lists(**lists)
    elif is_list:  # or else the commas are only part of some names
        raise FileError(
            "its lists of labels and of workers differ in length", responses.lines[uneven][0]
        )
    if counts and not has_no_workers:
        _warn_if_counts(responses, counts)


def _as_counts(answers: list[Any]) -> list[dict[Any, int]] | None:
    counts = [{key: number_in(as_text(each[key])) for key in each} for each in answers]
    return counts if all(n >= 0 for each in counts for n in each.values()) else None


def _warn_if_counts(responses: Responses, counts: list[dict[Any, int]]) -> None:
    """The keys may be classes if their numbers have one sum, or agree less than workers would."""
    task, worker, label = (responses.columns[role] for role in ROLES)
    has_one_sum = len({sum(each.values()) for each in counts if each}) == 1
    if has_one_sum or not kappa(Block(task.codes, worker.codes, label)) > 0.1:
        responses.table.doubts.append(
            "the keys in its cells were taken for workers. If they are classes with their counts, "
            f"set {option('format', 'anonymous')}."
        )


def _worker_key(answers: list[Any]) -> str | None:
    """Where each vote is an object, the field that names its worker."""
    votes = list(chain(*answers))
    if not all(isinstance(vote, dict) for vote in votes):
        return None
    fields = Names(list(dict.fromkeys(map(as_text, chain(*votes)))))
    return next(iter(fields.of(fields.matching(*LONG.worker))), None)
