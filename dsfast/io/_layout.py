"""Telling how a table is laid out."""

from .._utils.literals import parse_literal
from ._formats import ANONYMOUS, FORM, FORMATS, LONG, VOTERS, VOTES, WIDE
from ._guesses import CountColumns, no_layout
from ._long import lay_out_long
from ._names import Names, name_key
from ._responses import Choices, Responses
from ._table import Table
from ._wide import lay_out_wide


def lay_out(table: Table, choices: Choices) -> Responses:
    names = Names(table.names)
    kind = WIDE if choices.raters is not None else names.format(choices.format)
    if kind is FORM and not choices.format and choices.label:
        kind = LONG
    if kind is FORMATS["prodigy"] and name_key(str(choices.label or "answer")) != "answer":
        kind = FORMATS["prodigy:choice"]  # in which a rejected label is no vote for it
    if kind is WIDE and (choices.worker or choices.label):
        raise ValueError("a wide sheet has raters in place of a worker and a label column")
    if kind is FORM and choices.label:
        raise ValueError("a form has no label column. Name its tasks' columns with task.")
    if kind in (WIDE, FORM):
        return lay_out_wide(table, names, kind, choices)
    if kind is not LONG or choices.format or choices.worker or names.matching(*LONG.worker):
        return lay_out_long(table, names, kind, choices)

    # No column is a worker's, so the votes are side by side, listed or counted.
    votes = names.several(choices.label, "label") if choices.label else names.matching(VOTES)
    if len(votes) == 1:
        voters = names.matching(VOTERS)[:1]
        cells, *others = table.load(votes + voters)
        label = names.names[votes[0]]
        if any("," in text for each in others for text in each.texts):
            return lay_out_long(
                table, names, LONG, choices._replace(label=label, worker=names.names[voters[0]])
            )
        if any(isinstance(parse_literal(text), list | dict) for text in cells.texts):
            return lay_out_long(table, names, ANONYMOUS, choices._replace(label=label))
    if choices.label:
        if len(votes) == 1 or "*" in choices.label:
            raise no_layout(names)
        return lay_out_long(table, names, ANONYMOUS, choices)
    try:
        return lay_out_wide(table, names, WIDE, choices)
    except CountColumns as counts:
        return lay_out_long(table, names, ANONYMOUS, choices._replace(label=counts.names))
