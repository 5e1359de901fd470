from .._utils.types import Codes, Floats

def count_votes(
    tasks: Codes,
    labels: Codes,
    n_tasks: int,
    n_classes: int,
    workers: Codes,
    weights: Floats | None,
) -> Floats: ...
def sum_by(
    groups: Codes, n_groups: int, values: Floats | None = None, index: Codes | None = None
) -> Floats: ...
def first_best(scores: Floats, classes: Codes) -> Codes: ...
def highest(table: Floats) -> Floats: ...
def agreement(
    tasks: Codes, workers: Codes, labels: Codes, winners: Codes, n_workers: int, n_classes: int
) -> Floats: ...
