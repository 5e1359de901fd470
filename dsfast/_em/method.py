"""What every aggregation method provides, and the loop that they share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from .. import _core
from .._core.score import decide
from .._core.shard import Counts, Pairs, Shard
from .._labels.classes import Classes
from .._labels.rows import Rows
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Offsets, Values
from .._utils.values import as_array, counted, sort_order
from ..errors import InputError, InputTypeError, Note
from . import options
from .options import Option
from .predictors import Predictor
from .shards import Shards
from .stats import Shapes, Stats, accuracy_with_newcomer, counts_shapes, enlarged, from_arrays


class Fit(NamedTuple):
    """What a method returns. The posteriors are left in the shards."""

    stats: Stats
    init: str = "votes"
    n_iter: int = 0
    converged: bool = True
    history: Sequence[float] = ()
    notes: Sequence[Note] = ()


class Run:
    """One course of iterations from one start. A method that needs more adds it in a subclass."""

    def __init__(self, init: str, counts: Any, parameters: Any = None) -> None:
        self.init = init
        self.counts = counts  # from the latest E-step
        self.parameters = parameters  # which that step used
        self.history: list[float] = []
        self.n_iter, self.converged = 0, False

    def record(self, objective: float, n_labels: int) -> float:
        """Add to the history. Returns the change for each label."""
        self.history.append(objective)
        return abs(objective - self.history[-2]) / n_labels if self.history[1:] else np.inf

    def finish(self, **stats: Any) -> Fit:
        return Fit(stats, self.init, self.n_iter, self.converged, self.history)


_Run = TypeVar("_Run", bound=Run)


class Method(ABC):
    """A method with the values of the options that its class declares."""

    name: ClassVar[str]
    declared: ClassVar[dict[str, Option[Any]]]
    takes_start: ClassVar[bool] = True
    counts_silence: ClassVar[bool] = False
    """Whether a task without labels is evidence."""
    can_overrule: ClassVar[bool] = True
    """False for a vote, whose answers need no comparison with the plain one."""
    gives_probabilities: ClassVar[bool] = True
    """False where they are only shares of a vote, or scores."""
    lists_classes: ClassVar[bool] = False
    """Whether it can store its answers as `Listed`."""
    most_classes: ClassVar[float] = np.inf
    """In a first fit."""
    is_rating: ClassVar[bool] = False
    """Whether it reads the labels as numbers on the scale, which may lie between the classes."""
    identifiers: ClassVar[tuple[str, ...]] = ()
    """Those of its statistics by worker that name something, and so do not fade like sums."""
    max_iter = options.max_iter(1)
    tol = options.tol(0.0)

    def __init_subclass__(cls) -> None:
        members = {name: x for base in reversed(cls.__mro__) for name, x in vars(base).items()}
        cls.declared = {name: x for name, x in members.items() if isinstance(x, Option)}

    def __init__(self, classes: Classes, given: dict[str, Any]) -> None:
        """None stands for an option's default."""
        self.classes = classes
        for name, value in given.items():
            if value is not None and name not in self.declared:
                raise InputTypeError(
                    f"the method {self.name!r} has no option {name!r}; "
                    f"its options are {', '.join(self.declared)}"
                )
        for name, option in self.declared.items():
            value = given.get(name)
            vars(self)[name] = (
                option.default if value is None else option.check(value, name, classes.values)
            )

    def require_few_classes(self) -> None:
        if len(self.classes) > self.most_classes:
            raise InputError(
                f"the method {self.name!r} supports at most {self.most_classes} classes, but there "
                f"are {len(self.classes):,}. The default method takes any number."
            )

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        """The names and shapes of its statistics."""
        return {"correct": counts_shapes(pairs, 1, pairs.n_classes)}

    def blank_stats(self, pairs: Pairs) -> dict[str, Any]:
        layout = self.layout(pairs)
        return {name: from_arrays(*map(np.zeros, shapes)) for name, shapes in layout.items()}

    def table_width(self, pairs: Pairs) -> int:
        """The columns of its widest table of pairs."""
        return max(shapes[0][1] for shapes in self.layout(pairs).values() if len(shapes) == 2)

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        """Roughly the bytes that a fit needs."""
        return 8.0 * (n_tasks * pairs.n_classes + 3 * pairs.size * self.table_width(pairs))

    def require_room(self, pairs: Pairs, n_tasks: int) -> None:
        what = f"{counted(n_tasks, 'task')} and {counted(pairs.n_classes, 'class')}"
        require_memory(
            self.working_memory(pairs, n_tasks),
            f"{self.name} on {what}",
            "Check that the label column holds classes. With many classes, the default method "
            "needs the least memory.",
        )

    def arranged(self, rows: Rows, gold: Codes | None) -> Rows:
        """With equal rows merged, unless this is a vote, which takes less time than the search."""
        return (rows.merged() if self.can_overrule else rows).split(gold)

    def for_labels(self, shards: Shards) -> "Method":
        """The method that makes a first fit of these labels in this one's name."""
        return self

    def for_update(self, pairs: Pairs, stats: Stats) -> tuple["Method", Stats]:
        """The method and statistics from which an update goes on."""
        return self, stats

    def widened(self, old: Pairs, stats: Stats, pairs: Pairs) -> dict[str, Any]:
        """The statistics of a model with fewer classes, as if it had never met the further ones."""
        shapes = self.layout(pairs)
        return {name: enlarged(stats[name], shapes[name]) for name in shapes}

    @abstractmethod
    def fit(self, shards: Shards) -> Fit:
        """Needs labels, and two classes."""

    def iterate(self, shards: Shards, run: Any) -> float:
        """Do one iteration of a Run. Returns how much it changed, to compare with `tol`."""
        raise NotImplementedError

    @abstractmethod
    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        """How to score new tasks."""

    def silent_proba(self, pairs: Pairs, stats: Stats) -> Floats | None:
        """[class]: the probabilities of a task without labels, if silence is evidence."""
        return None

    def worker_figures(self, pairs: Pairs, stats: Stats) -> dict[str, Floats]:
        """What it says of each worker beside their accuracy, by name."""
        return {}

    def class_shares(self, stats: Stats) -> Floats:
        """The probability of each class before any label is seen."""
        n_classes = len(stats["correct"].by_state)
        return np.full(n_classes, 1 / max(n_classes, 1))

    def confusion(self, pairs: Pairs, stats: Stats) -> Floats:
        """[worker, true, given]. Unless a method knows better, errors are spread evenly."""
        right = accuracy_with_newcomer(pairs, stats)[:-1, None, None]
        return np.where(np.eye(pairs.n_classes), right, (1 - right) / (pairs.n_classes - 1))

    def advance(self, shards: Shards, run: _Run, limit: int | None = None) -> _Run:
        """The shared loop: iterate until the run converges, or has had `limit` iterations."""
        limit = self.max_iter if limit is None else min(limit, self.max_iter)
        while run.n_iter < limit and not run.converged:
            run.converged = self.iterate(shards, run) < self.tol
            run.n_iter += 1
            if shards.progress:
                shards.progress(run.n_iter, self.max_iter)
        return run


class RestartedMethod(Method):
    """Keeps the best of `n_restarts` runs, whose starts follow from `seed`."""

    seed = options.whole(0, "the seed for the random starts", 0)
    n_restarts = options.n_restarts(1)

    @abstractmethod
    def random_start(self, shards: Shards, rng: "np.random.Generator", ranks: Offsets) -> Run:
        """Draw in the order of `ranks`, so that the order of the rows does not matter."""

    def is_symmetric(self, shards: Shards) -> bool:
        """Whether every stored vote is tied. A random start would then decide the labels."""
        return not shards.sum(_count_untied)

    def best_run(self, shards: Shards, identifiers: Values | range) -> Any:
        ranks = np.argsort(sort_order(as_array(identifiers)))
        rng = np.random.default_rng(self.seed)
        best = self.advance(shards, self.random_start(shards, rng, ranks))
        for _ in range(self.n_restarts - 1):
            run = self.advance(shards, self.random_start(shards, rng, ranks))
            if run.history[-1] > best.history[-1] + 1e-9 * shards.n_labels:  # beyond rounding
                best = run
        return best


def _count_untied(shard: Shard) -> int:
    return int(np.count_nonzero(~decide(shard.proba)[2]))


def run_method(method: Method, shards: Shards) -> Fit:
    """Fit, unless there is nothing to infer."""
    is_silent_batch = method.counts_silence and shards.n_blank and shards.pairs.size
    if (shards.n_labels or is_silent_batch) and shards.pairs.n_classes > 1:
        return method.fit(shards)
    stats = method.blank_stats(shards.pairs)
    if shards.n_labels:
        write_vote_shares(shards)
        stats["correct"] = shards.sum(_core.kernels.count_correct)
    return Fit({name: shards.with_previous(name, value) for name, value in stats.items()})


def write_vote_shares(shards: Shards, weights: Floats | None = None) -> None:
    """Store each task's shares of the vote, given each worker's weight."""
    by_pair = np.ones(shards.pairs.size) if weights is None else weights[shards.pairs.worker]
    shards.sum(_core.kernels.write_vote_shares, by_pair)


def start_from_votes(shards: Shards, weights: Floats | None = None) -> str:
    """Store vote shares unless the caller has given a start. Returns the start's name."""
    if shards.given_start is None:
        if shards.start_weights is not None:
            weights = shards.start_weights if weights is None else shards.start_weights * weights
        write_vote_shares(shards, weights)
    return shards.given_start or "votes"


def only_tasks(pairs: Pairs, by_class: Floats) -> Counts:
    """Counts of tasks, without any of labels."""
    return Counts(np.empty((pairs.size, 0)), by_class)


def count_correct(shards: Shards, name: str = "correct") -> Counts:
    """The expected right labels of each pair, by the stored posteriors and in previous batches."""
    return shards.with_previous(name, shards.sum(_core.kernels.count_correct))
