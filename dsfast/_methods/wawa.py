"""Worker agreement with aggregate: a second vote, weighted by agreement with the first."""

from .._core.shard import Pairs
from .._em import predictors
from .._em.method import Fit, Method, write_vote_shares
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import Stats, accuracy_with_newcomer
from .._utils.types import Values
from .majority import vote


class Wawa(Method):
    """A worker's accuracy, and weight, is agreement with the plain vote."""

    name = "wawa"
    takes_start = False
    can_overrule = False
    gives_probabilities = False

    def fit(self, shards: Shards) -> Fit:
        stats = {"correct": vote(shards)}
        write_vote_shares(shards, accuracy_with_newcomer(shards.pairs, stats))
        return Fit(stats)

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        return predictors.vote(accuracy_with_newcomer(pairs, stats))
