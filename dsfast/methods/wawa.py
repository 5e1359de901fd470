"""Worker agreement with aggregate: a second vote, weighted by agreement with the first."""

from typing import Any, ClassVar

from .._core.score import Rule, VoteRule
from .._core.shard import Pairs
from .._crowd import Crowd
from .._method import Learnt, Method, Run, accuracy_with_newcomer, write_vote_shares
from .._types import Values
from .majority import vote


class Wawa(Method):
    """A worker's accuracy, and weight, is agreement with the plain vote."""

    name = "wawa"
    defaults: ClassVar[dict[str, Any]] = {"max_iter": 1, "tol": 0.0}
    takes_start = False

    def fit(self, crowd: Crowd) -> Run:
        learnt = {"hits": vote(crowd)}
        write_vote_shares(crowd, accuracy_with_newcomer(crowd.pairs, learnt))
        return Run("votes", converged=True, learnt=learnt)

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        return VoteRule(pairs, accuracy_with_newcomer(pairs, learnt))
