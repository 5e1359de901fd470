"""The kernels. The modules avx2 and avx512 have the same functions."""

from .._utils.types import Codes, Floats
from .shard import Counts, Pairs, Responsibilities, Shard

_Skews = tuple[Floats, Floats, Floats]

def write_vote_shares(shard: Shard, weights: Floats, share: float = 1) -> None: ...
def count_correct(shard: Shard, winners_only: bool = False) -> Counts: ...
def count_classes(
    shard: Shard, source: Floats | None = None, index: Codes | None = None
) -> Counts: ...
def table_step(
    shard: Shard,
    table: Floats,
    prior: Floats,
    smallest: float,
    n_subtypes: int = 1,
    write: bool = False,
    count: bool = True,
    target: Floats | None = None,
    index: Codes | None = None,
) -> Counts: ...
def vote_step(shard: Shard, log_odds: Floats, log_prior: Floats, write: float = 0) -> Counts: ...
def projected_accuracy(pairs: Pairs, correct: Floats, projection: float) -> Floats: ...
def one_coin_step(
    shard: Shard, accuracy: Floats, prior: Floats, write: float = 0, weights: Floats | None = None
) -> Counts: ...
def moment_sums(shard: Shard) -> Floats: ...
def moment_start(pairs: Pairs, sums: Floats, unbiased: bool) -> tuple[float, Floats]: ...
def confusion_table(pairs: Pairs, counts: Floats, pseudo_count: float) -> tuple[float, float]: ...
def leave_one_out_step(
    shard: Shard,
    state: Responsibilities,
    table: Floats,
    worker_totals: Floats,
    slopes: Floats | None,
    prior: Floats,
    skews: _Skews | None,
    smallest: float,
    n_subtypes: int,
    start_share: float,
) -> Counts: ...
def write_responsibilities(
    shard: Shard, state: Responsibilities, n_subtypes: int, start_share: float, share: float
) -> None: ...
def shrinkage_targets(
    pairs: Pairs,
    counts: Floats,
    offsets: Floats,
    weights: Floats | None,
    accuracy_strength: float,
    pooling: float,
) -> tuple[Floats, float, Floats, Floats]: ...
def shrink_counts(
    pairs: Pairs,
    counts: Floats,
    accuracies: Floats,
    state_odds: Floats,
    spreads: Floats,
    n_subtypes: int,
    strength: float,
) -> tuple[Floats, float]: ...
def weigh_counts(pairs: Pairs, table: Floats, worker_totals: Floats, weights: Floats) -> Floats: ...
def dispersion_sums(
    shard: Shard, accuracy: Floats, weights: Floats | None
) -> tuple[float, float]: ...
def vote_patterns(shard: Shard, weights: Floats | None) -> Floats: ...
def break_ties(shares: Floats, prior: Floats) -> Floats: ...
def split_among_tiers(shares: Floats, sizes: Floats, log_odds: Floats) -> Floats: ...
def smoothed_shares(by_state: Floats, n_states: int) -> Floats: ...
def class_skews(
    pairs: Pairs,
    counts: Counts,
    start_tasks: Floats,
    start_share: float,
    weights: Floats | None,
    n_subtypes: int,
    strength: float,
) -> _Skews | None: ...
def blend_with_votes(
    shard: Shard, weights: Floats, model_power: float, vote_power: float, smoothing: float
) -> None: ...
def count_shared_tasks(shard: Shard, slots: Codes, size: int) -> Floats: ...
def check_groups(
    shard: Shard, groups: Codes, n_groups: int
) -> tuple[Floats, Floats, Floats, Floats]: ...
def compare_with_vote(shard: Shard) -> tuple[Floats, Floats, Floats, float]: ...
def dirichlet_table(
    pairs: Pairs, counts: Floats, n_subtypes: int, right: float, wrong: float
) -> tuple[float, float]: ...
def mace_parameters(
    pairs: Pairs, known: Floats, know_prior: float, guess_prior: float
) -> tuple[Floats, Floats, Floats]: ...
def glad_step(
    shard: Shard, easinesses: Floats, abilities: Floats, max_step: float, infer: bool
) -> tuple[Floats, Floats, float, float]: ...
def kos_step(
    shard: Shard, messages: Floats, totals: Floats, scale: float, write: bool
) -> tuple[Floats, float]: ...
def minimax_step(
    shard: Shard, effects: Floats, factors: Floats, log_priors: Floats, penalty: float, infer: bool
) -> tuple[Floats, float]: ...
def rating_step(
    shard: Shard, scales: Floats, raters: Floats, priors: Floats
) -> tuple[Floats, Floats]: ...
def write_rating_classes(shard: Shard, scales: Floats, raters: Floats, priors: Floats) -> None: ...
def correct_posteriors(shard: Shard, power: float, mixing: Floats, table: Floats) -> None: ...
def fit_correction(
    shard: Shard,
    truth: Codes,
    n_mixed: int,
    spread: float,
    power_spread: float,
    start: Floats | None = None,
) -> tuple[Floats, Floats]: ...
