from .._utils.types import Codes, Flags, Floats, Offsets

def are_first(tasks: Codes, workers: Codes, n_workers: int) -> Flags: ...
def connect(tasks: Codes, workers: Codes, n_workers: int) -> Codes: ...
def count_meetings(
    indptr: Offsets, workers: Codes, labels: Codes, n_labels: Offsets, least: int
) -> Offsets: ...
def cohen_kappas(
    indptr: Offsets,
    workers: Codes,
    labels: Codes,
    counts: Floats,
    n_labels: Offsets,
    values: Floats,
    least: float,
    most: int,
) -> Floats: ...
