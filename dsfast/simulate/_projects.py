"""Labelling projects as teams run them: who labels what, and how they err."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from .._utils.checks import MAX_COUNT, one_of, probabilities, whole_number
from .._utils.memory import require_memory
from .._utils.types import ArrayLike, Codes, Flags, Floats
from ._draw import Draw, Simulation, distinct_workers, for_each_worker

_ROUTINGS = {  # the most workers on a task, or None for all, and the reviewers beside them
    "three_each": (3, 0),
    "uneven": (7, 0),
    "panel": (None, 0),
    "adjudicated": (2, 1),
    "tie_break": (3, 0),
    "escalated": (1, 2),
    "spot_checked": (3, 0),
    "sorted_teams": (3, 0),
    "five_each": (5, 0),
    "long_tail": (4, 0),
    "retired_early": (8, 0),
    "review_by_many": (3, 0),
    "cascade": (3, 0),
    "specialists": (1, 2),
    "shifts": (3, 0),
    "honeypots": (None, 0),
    "user_reports": (3, 1),
}
_ERRORS = (
    *("independent", "lenient", "spammers", "hard_tasks", "copies"),
    *("swapped_keys", "neighbours", "ambiguous", "leaning", "ring", "pasted", "pre_labelled"),
)
_GRID_ROUTINGS, _GRID_ERRORS = list(_ROUTINGS)[:8], _ERRORS[:5]
_MIXES = ((50, 50), (80, 20), (95, 5), (25, 25, 25, 25), (60, 25, 10, 5))
_SPECIAL: dict[str, tuple[str, str, Any]] = {  # the routing, the errors, and the workers
    "long_tail": ("long_tail", "independent", 1500),
    "retired_early": ("retired_early", "independent", 1500),
    "few_labels_each": ("three_each", "independent", 1500),
    "review_by_many": ("review_by_many", "independent", 600),
    "cascade": ("cascade", "independent", [0.8, 0.9] + [0.95] * 12),
    "specialists": ("specialists", "independent", 20),
    "shifts": ("shifts", "independent", 40),
    "honeypots": ("honeypots", "independent", 60),
    "tiny": ("panel", "independent", 3),
    "one_expert": ("panel", "independent", [0.97, 0.65, 0.65, 0.7, 0.7]),
    "lenient_panel": ("panel", "lenient", 5),
    "swapped_keys": ("three_each", "swapped_keys", 20),
    "neighbours": ("three_each", "neighbours", 20),
    "ambiguous": ("five_each", "ambiguous", 40),
    "leaning": ("three_each", "leaning", 300),
    "ring": ("five_each", "ring", 200),
    "pasted": ("five_each", "pasted", 200),
    "user_reports": ("user_reports", "independent", 400),
    "pre_labelled": ("three_each", "pre_labelled", 20),
}
_SPECIAL_MIXES = ((50, 50), (85, 15), (97, 3), (40, 30, 20, 10), (32, 16, 12, 8, 8, 6, 6, 4, 4, 4))
_REVIEWER_ACCURACY, _COPIED_ACCURACY, _MODEL_ACCURACY = 0.95, 0.65, 0.75
_ON_SHIFT, _TINY_TASKS = 8, 60


def project(
    n_tasks: int,
    n_workers: int,
    accuracy: ArrayLike,
    *,
    routing: str = "three_each",
    errors: str = "independent",
    n_classes: int = 2,
    class_prior: ArrayLike | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw a project as teams run one, in which earlier labels may decide who labels next.

    Parameters
    ----------
    n_tasks, n_workers : int
        The size of the crowd. Reviewers come after these workers, and are right 95% of the time.
    accuracy : float or array_like of shape (n_workers,)
        One for all the workers, or one for each.
    routing : str, default "three_each"
        Who labels a task:

        - "three_each", "uneven", "panel": three workers; one to seven; all.
        - "adjudicated", "tie_break": two, and if they differ a reviewer; or a third worker.
        - "escalated": one, and two reviewers unless that one says the first class.
        - "spot_checked": one, or on 5% of the tasks three.
        - "sorted_teams": tasks are roughly sorted by class, and dealt in blocks to teams of three.
        - "five_each", "long_tail": five; four, with chances that fall as 1 / the worker's rank.
        - "retired_early": eight, unless the first two say the first class.
        - "review_by_many": one, and two more workers unless that one says the first class.
        - "cascade": worker 0; worker 1 on what that flags and a tenth more; another if they differ.
        - "specialists": one, and the two reviewers who look after the class that it gave.
        - "shifts": tasks are roughly sorted by class, while a staff of eight turns over.
        - "honeypots": two, and all on the first 2% of the tasks.
        - "user_reports": three, who speak only if it is not the first class. A reviewer sees what
          they report, and a fifth of the rest. The other tasks have no labels.
    errors : str, default "independent"
        How the workers err:

        - "independent": as in `one_coin`.
        - "lenient": each also says the last class on 10% to 25% of their tasks.
        - "spammers": the first 30% guess or always say the first class, by turns.
        - "hard_tasks": each task multiplies all their odds of being right by a log-normal factor.
        - "copies": on 97% of their tasks, the first 30% repeat one labeller of accuracy 0.65.
        - "swapped_keys": the first 20% have the classes in reverse order.
        - "neighbours": errors go to a neighbouring class.
        - "ambiguous": each task has a second reading, which some share of the workers take.
        - "leaning": each has a normal bias towards every class, in log-odds.
        - "ring": the first 30% share one random answer sheet.
        - "pasted": on 95% of their tasks, the first 30% paste a model of accuracy 0.75.
        - "pre_labelled": each keeps the answer of such a model on up to 70% of their tasks.
    n_classes : int, default 2
        The number of classes.
    class_prior : array_like of shape (n_classes,), optional
        The probability of each class. It is even by default.
    seed : int, default 0
        The same arguments and seed give the same crowd, under one version of NumPy.

    Returns
    -------
    Simulation
        The votes and the truth.

    Raises
    ------
    ValueError
        If a size or a probability is out of range, or an array has the wrong shape.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.project(100, 10, 0.8, routing="adjudicated").votes.n_workers
    11
    """
    depth, n_reviewers = _ROUTINGS[one_of(routing, "routing", _ROUTINGS)]
    one_of(errors, "errors", _ERRORS)
    whole_number(n_workers, f"n_workers for {routing}", depth or 1, MAX_COUNT)
    draw = Draw(n_tasks, n_workers, n_classes, class_prior, depth, seed)
    accuracy = for_each_worker(probabilities(accuracy, "accuracy"), "accuracy", n_workers, ())
    workers = _deal(draw, routing)
    labels = _annotate(draw, workers, accuracy, errors)
    is_asked = _ask(draw.rng, routing, labels, workers.shape[1] + n_reviewers)
    reviewers = np.tile(np.arange(n_workers, n_workers + n_reviewers), (n_tasks, 1))
    if routing == "specialists":
        reviewers, n_reviewers = reviewers + n_reviewers * labels[:, :1], n_reviewers * n_classes
    reviews = draw.coin_labels(np.full(reviewers.shape, _REVIEWER_ACCURACY))
    workers, labels = np.hstack([workers, reviewers]), np.hstack([labels, reviews])
    return draw.of_some(is_asked, workers, labels, n_workers + n_reviewers)


def projects(n_tasks: int = 3000) -> dict[str, Callable[..., Simulation]]:
    """List 200 designs of `project`, for `dsfast.benchmark`.

    Each of the first eight routings meets the first five kinds of error and five mixes of classes.
    Workers are right from 75% to 95% of the time.

    Parameters
    ----------
    n_tasks : int, default 3000
        The tasks in each.

    Returns
    -------
    dict
        From a name, whose family is the routing, to a function from `seed` to a `Simulation`.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.projects(100)["panel/copies 80:20"](seed=1).votes
    <LabelMatrix: 700 labels, 100 tasks, 7 workers, 2 classes>
    """
    whole_number(n_tasks, "n_tasks", 1, MAX_COUNT)
    return {
        f"{routing}/{errors} {':'.join(map(str, mix))}": partial(
            _project, n_tasks, routing, errors, mix
        )
        for routing, errors, mix in product(_GRID_ROUTINGS, _GRID_ERRORS, _MIXES)
    }


def _project(
    n_tasks: int, routing: str, errors: str, mix: tuple[int, ...], seed: int = 0
) -> Simulation:
    design = [list(_ROUTINGS).index(routing), _ERRORS.index(errors), _MIXES.index(mix)]
    rng = np.random.default_rng([whole_number(seed, "seed", 0), *design])
    accuracy = rng.uniform(0.75, 0.95, {"panel": 7, "sorted_teams": 30}.get(routing, 20))
    return _of_design(n_tasks, accuracy, routing, errors, mix, rng)


def special_projects(n_tasks: int = 2000) -> dict[str, Callable[..., Simulation]]:
    """List 95 more designs of `project`, on each of which some method goes wrong.

    Each of 19 kinds, such as "ring", "user_reports" or "tiny", meets five mixes of classes. Unless
    the kind says otherwise, workers are right from 70% to 96% of the time.

    Parameters
    ----------
    n_tasks : int, default 2000
        The tasks in each, though "tiny" has at most 60.

    Returns
    -------
    dict
        From a name, whose family is the kind, to a function from `seed` to a `Simulation`.

    Examples
    --------
    >>> import dsfast
    >>> dsfast.simulate.special_projects(100)["ring/85:15"](seed=1).votes
    <LabelMatrix: 500 labels, 100 tasks, 200 workers, 2 classes>
    """
    whole_number(n_tasks, "n_tasks", 1, MAX_COUNT)
    return {
        f"{kind}/{':'.join(map(str, mix))}": partial(_special_project, n_tasks, kind, mix)
        for kind, mix in product(_SPECIAL, _SPECIAL_MIXES)
    }


def _special_project(n_tasks: int, kind: str, mix: tuple[int, ...], seed: int = 0) -> Simulation:
    design = [list(_SPECIAL).index(kind), _SPECIAL_MIXES.index(mix)]
    rng = np.random.default_rng([whole_number(seed, "seed", 0), *design])
    routing, errors, workers = _SPECIAL[kind]
    accuracy = workers if isinstance(workers, list) else rng.uniform(0.7, 0.96, workers)
    n_tasks = min(n_tasks, _TINY_TASKS) if kind == "tiny" else n_tasks
    return _of_design(n_tasks, accuracy, routing, errors, mix, rng)


def _of_design(
    n_tasks: int, accuracy: Any, routing: str, errors: str, mix: Any, rng: np.random.Generator
) -> Simulation:
    design: Any = {"routing": routing, "errors": errors, "seed": int(rng.integers(2**62))}
    prior = np.divide(mix, 100)
    return project(
        n_tasks, len(accuracy), accuracy, n_classes=len(mix), class_prior=prior, **design
    )


def _deal(draw: Draw, routing: str) -> Any:
    """[task, slot]: the workers who may be asked, in their turn."""
    rng, n_workers, (n_tasks, depth) = draw.rng, draw.n_workers, draw.workers.shape
    workers = rng.permuted(draw.workers, axis=1)
    if routing in ("sorted_teams", "shifts"):
        place = (draw.truth + rng.normal(0, 0.4, n_tasks)).argsort().argsort()
        if routing == "shifts":
            n_working = min(_ON_SHIFT, n_workers)
            first = place * (n_workers - n_working + 1) // max(n_tasks, 1)
            return distinct_workers(rng, n_tasks, n_working, depth) + first[:, None]
        teams = rng.permutation(n_workers)[: n_workers // 3 * 3].reshape(-1, 3)
        return teams[place * len(teams) // max(n_tasks, 1)]
    if routing == "cascade":
        workers[:] = 0, 1, 2
        workers[:, 2] += rng.integers(n_workers - 2, size=n_tasks, dtype=np.int32)
    elif routing == "long_tail":
        shares = 1 / np.arange(1, n_workers + 1)
        for slot in range(depth):
            todo = np.arange(n_tasks)
            while len(todo):  # until nobody is on a task twice
                workers[todo, slot] = rng.choice(n_workers, len(todo), p=shares / shares.sum())
                todo = todo[(workers[todo, :slot] == workers[todo, slot, None]).any(axis=1)]
    return workers


def _annotate(draw: Draw, workers: Codes, accuracy: Floats, errors: str) -> Any:
    """[task, slot]: what these workers say. Those who differ are the first three in ten."""
    rng, chances, n_tasks, k = draw.rng, accuracy[workers], len(workers), draw.n_classes
    is_special, truth = workers < max(round(0.3 * draw.n_workers), 1), draw.truth[:, None]
    if errors == "hard_tasks":
        ease = rng.lognormal(0.3, 1.2, (n_tasks, 1))  # which multiplies the odds of being right
        chances = ease * chances / (ease * chances + 1 - chances)
    labels = draw.coin_labels(chances)

    def copied(share: Any, right: float) -> Any:
        """This share of the labels repeat one labeller, who is right so often."""
        original = draw.coin_labels(np.full((n_tasks, 1), right))
        return np.where(rng.random(labels.shape) < share, original, labels)

    if errors == "lenient":
        leans = rng.uniform(0.1, 0.25, draw.n_workers)
        labels[rng.random(labels.shape) < leans[workers]] = k - 1
    elif errors == "spammers":
        guesses = np.where(workers % 2, 0, rng.integers(k, size=labels.shape))
        labels = np.where(is_special, guesses, labels)
    elif errors == "copies":
        labels = copied(0.97 * is_special, _COPIED_ACCURACY)
    elif errors == "ring":
        labels = copied(is_special, 1 / k)
    elif errors == "pasted":
        labels = copied(0.95 * is_special, _MODEL_ACCURACY)
    elif errors == "pre_labelled":
        labels = copied(rng.uniform(0, 0.7, draw.n_workers)[workers], _MODEL_ACCURACY)
    elif errors == "swapped_keys":
        labels = np.where(workers < max(round(0.2 * draw.n_workers), 1), k - 1 - labels, labels)
    elif errors == "neighbours":
        step = rng.choice([-1, 1], labels.shape)
        step = np.where((truth + step < 0) | (truth + step == k), -step, step)
        labels = np.where(labels == truth, labels, truth + step)
    elif errors == "ambiguous":
        is_misread = rng.random(labels.shape) < rng.beta(0.5, 2.5, (n_tasks, 1))
        labels = (labels + is_misread * rng.integers(1, k, (n_tasks, 1))) % k
    elif errors == "leaning":
        require_memory(8 * k * (3 * labels.size + draw.n_workers), "the simulated crowd")
        scores = rng.normal(size=(draw.n_workers, k))[workers] + rng.gumbel(size=(*labels.shape, k))
        odds = np.log((chances * (k - 1) + 1e-9) / (1 - chances + 1e-9))
        labels = (scores + odds[..., None] * (truth[..., None] == np.arange(k))).argmax(axis=2)
    return labels


def _ask(rng: np.random.Generator, routing: str, labels: Any, n_slots: int) -> Flags:
    """[task, slot]: who is asked, given what the workers would say. Reviewers come last."""
    n_tasks, is_flagged = len(labels), labels[:, 0] > 0
    is_disputed = (labels[:, :2] != labels[:, :1]).any(axis=1)
    n_asked: Any = np.full(n_tasks, n_slots)
    if routing == "uneven":
        n_asked = rng.integers(1, 8, n_tasks)
    elif routing == "spot_checked":
        n_asked[rng.random(n_tasks) >= 0.05] = 1
    elif routing in ("tie_break", "adjudicated"):
        n_asked = 2 + is_disputed
    elif routing in ("escalated", "review_by_many"):
        n_asked[~is_flagged] = 1
    elif routing == "retired_early":
        n_asked[~is_flagged & ~is_disputed] = 2
    elif routing == "cascade":
        n_asked = np.where(is_flagged | (rng.random(n_tasks) < 0.1), 2 + is_disputed, 1)
    elif routing == "honeypots":
        n_asked[n_tasks // 50 :] = 2
    elif routing == "user_reports":
        is_seen = (labels > 0).any(axis=1) | (rng.random(n_tasks) < 0.2)
        return np.column_stack([labels > 0, is_seen])
    return np.arange(n_slots) < n_asked[:, None]
