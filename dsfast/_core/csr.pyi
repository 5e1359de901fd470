from .._utils.types import Codes, Offsets
from .shard import Pairs

def number_pairs(
    workers: Codes, labels: Codes, class_of: Codes, n_workers: int, n_classes: int
) -> Pairs: ...
def build(
    tasks: Codes, pair_codes: Codes, n_tasks: int, n_pairs: int
) -> tuple[Offsets, Codes, Codes]: ...
def count_repeats(indptr: Offsets, codes: Codes, pairs: Pairs) -> int: ...
