"""Fitting any method to labels in this process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Unpack, cast, overload

import numpy as np

from .. import _core
from .._em.method import Method
from .._em.posteriors import blank_lists, blank_posteriors
from .._em.shards import LocalShards, Progress
from .._labels.classes import Classes
from .._labels.coded import Coded
from .._labels.known import Known, audited_labels, impose_gold
from .._labels.matrix import LabelMatrix, coded
from .._labels.scores import votes_are_scores
from .._methods.projected_em import TINY
from .._utils.checks import aligned, distributions, probabilities
from .._utils.types import ArrayLike, Floats, FrameLike, MappingLike
from .._utils.values import as_array, preview, read_only, to_list
from ..errors import InputError, InputTypeError, Note
from .fitting import Labels, fit_labels
from .model import Model
from .result import Result

if TYPE_CHECKING:
    from .keywords import (
        CommonOptions,
        DawidSkeneOptions,
        EBCCOptions,
        MajorityOptions,
        MethodName,
        MinimaxOptions,
        PriorOptions,
        ProjectedOptions,
        RestartOptions,
        RulesOptions,
        ShrunkOptions,
    )


@overload
def aggregate(
    votes: LabelMatrix | FrameLike,
    method: Literal["auto"] = "auto",
    **options: Unpack[PriorOptions],
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike,
    method: Literal["projected_em"],
    **options: Unpack[ProjectedOptions],
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike,
    method: Literal["dawid_skene"],
    **options: Unpack[DawidSkeneOptions],
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike, method: Literal["majority"], **options: Unpack[MajorityOptions]
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike, method: Literal["shrunk"], **options: Unpack[ShrunkOptions]
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike, method: Literal["mace"], **options: Unpack[RestartOptions]
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike, method: Literal["ebcc"], **options: Unpack[EBCCOptions]
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike, method: Literal["rules"], **options: Unpack[RulesOptions]
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike,
    method: Literal["minimax_entropy"],
    **options: Unpack[MinimaxOptions],
) -> Result: ...
@overload
def aggregate(
    votes: LabelMatrix | FrameLike,
    method: MethodName,
    **options: Unpack[CommonOptions],
) -> Result: ...
def aggregate(
    votes: LabelMatrix | FrameLike,
    method: str = "auto",
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    gold: MappingLike | None = None,
    audit: MappingLike | None = None,
    groups: MappingLike | None = None,
    classifier: ArrayLike | FrameLike | None = None,
    init: Model | ArrayLike | str | None = None,
    n_threads: int = 1,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Infer each task's true label, and how far to trust each worker.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels. A frame needs the columns task, worker and label.
    method : str, default "auto"
        One of the methods under Notes. "auto" may improve between releases, and the others
        keep their meaning.
    max_iter : int, optional
        The maximum number of iterations. Each method has its own default.
    tol : float, optional
        Stop once an iteration changes less than this. With 0, it runs `max_iter` iterations.
    gold : dict or pandas Series, optional
        A mapping from task to known label. Those tasks keep that label, and teach the method whom
        to trust.
    audit : dict or pandas Series, optional
        Known labels like `gold`, but for tasks that you promise are a random sample, such as one
        from `draw_audit`. The audit corrects the other answers, and `result.audit` then has figures
        with intervals. A task that is also in `gold` counts as gold. If the rows of `votes` have
        counts, give an entry for each checked task.
    groups : dict or pandas Series, optional
        A mapping from each task to its group, such as a system, batch or language. It needs an
        audit. The audit then need only be random within each group, and `result.audit` has each
        group's figures.
    classifier : array_like or frame of shape (n_tasks, n_classes), optional
        A classifier's out-of-fold probabilities, to combine with the votes. An array is in the
        order of `votes.tasks` and `votes.classes`. A frame has a column named after each class, or
        `proba_<class>`. The frame's tasks come from its column "task", or else from a pandas index,
        or else its rows are matched by position. Tasks that only the frame has are added at the end
        of the result.
    init : Model or array_like or str, optional
        Where to start: a model, probabilities of shape (n_tasks, n_classes), accuracies of
        shape (n_workers,), "auto" or "votes". A pandas frame or Series is matched by its index and
        columns. projected_em also takes "moments" and "moments_plug_in", for two classes. majority,
        wawa and kos take only a name.
    n_threads : int, default 1
        The number of threads. The result is bit-for-bit the same with any number. Threads help from
        about half a million labels, and end with the call.
    progress : callable, optional
        Called with `(iteration, max_iter)` after each iteration, counting from the beginning again
        for each start.
    **options
        The method's own options, which are listed under Other Parameters. None stands for the
        default.

    Returns
    -------
    Result
        The answers in `labels`, `confidence` and `proba`, the workers' `accuracy`, the `model`
        for new tasks, and `notes` on what the votes cannot settle.

    Other Parameters
    ----------------
    class_prior : array_like of shape (n_classes,) or dict
        Fixed class shares, in the order of the classes or by class.
    projection : float
        Accuracies are clipped to `[projection, 1 - projection]`. 0 gives classical EM.
    smoothing : float
        Pseudo-labels, spread evenly over each confusion row and over the class prior.
    weights : dict or pandas Series
        A mapping from each worker to the weight of their vote.
    blend : bool
        Whether to blend the model's probabilities with the votes.
    n_restarts : int
        The number of random starts.
    seed : int
        The seed of those starts, which never depend on the order of the rows.
    n_subtypes : int
        The number of subtypes of each class, from 1 to 30. With 1, EBCC is IBCC.
    label_silent : bool
        With `class_prior`, whether to label the tasks on which no rule fired.
    penalty : float
        How strongly each worker's parameters are regularised, as the precision of their prior. By
        default it is set from the labels.

    Raises
    ------
    ValueError
        If an argument is out of range, or does not match the labels, or the audit is plainly not a
        random sample.
    TypeError
        If an argument has the wrong type, or the method has no such option.
    MemoryError
        Before it starts, if the fit cannot fit in memory. This error is a ValueError too.

    Notes
    -----
    The methods, each with its options and their defaults:

    - `"auto"`: confusion matrices as detailed as the labels call for, with copies counted once.
      `class_prior=None, max_iter=20, tol=1e-3`
    - `"projected_em"`: one accuracy for each worker (Gao and Zhou).
      `projection=0.01, init="auto", class_prior=None, max_iter=100, tol=1e-7`
    - `"dawid_skene"`: a confusion matrix for each worker (Dawid and Skene).
      `smoothing=0.5, class_prior=None, max_iter=100, tol=1e-7`
    - `"majority"`: shares of the vote.
      `weights=None, max_iter=1, tol=0`
    - `"wawa"`: a vote, weighted by each worker's agreement with the plain vote.
      `max_iter=1, tol=0`
    - `"shrunk"`: smoothed confusion matrices that leave each task out, blended with votes.
      `blend=True, max_iter=30, tol=1e-4`
    - `"mace"`: a worker knows the class, or guesses by habit (Hovy and others).
      `n_restarts=10, seed=0, max_iter=50, tol=1e-7`
    - `"glad"`: an ability for each worker, and an ease for each task (Whitehill and others).
      `max_iter=100, tol=1e-5`
    - `"ebcc"`: classes with subtypes, on which workers err together (Li and others).
      `n_subtypes=10, n_restarts=3, seed=0, max_iter=500, tol=1e-7`
    - `"rules"`: for rules that fire or abstain, a chance of firing on each class.
      `class_prior=None, label_silent=True, max_iter=1, tol=0`
    - `"ratings"`: for grades or numbers, an offset, a slope and a noise for each worker.
      `max_iter=30, tol=1e-3`
    - `"kos"`: message passing, for two classes (Karger and others).
      `max_iter=100, tol=1e-5`
    - `"minimax_entropy"`: a matrix for each worker and for each task (Zhou and others).
      `penalty=None, class_prior=None, max_iter=100, tol=1e-4`

    "auto" switches to "rules" if the labels clearly come from rules, and to "ratings" if they are
    clearly scores.

    `tol` bounds the objective's gain per label in projected_em, dawid_skene, mace and ebcc, and
    the change in the workers' parameters in ratings and kos. In the others that iterate, it
    bounds how far a task's probabilities move, on average.

    References
    ----------
    Dawid and Skene. Maximum Likelihood Estimation of Observer Error-Rates Using the EM
    Algorithm. Applied Statistics 28(1), 1979.

    Gao and Zhou. Minimax Optimal Convergence Rates for Estimating Ground Truth from
    Crowdsourced Labels. arXiv:1310.5764.

    Hovy, Berg-Kirkpatrick, Vaswani and Hovy. Learning Whom to Trust with MACE. NAACL-HLT, 2013.

    Karger, Oh and Shah. Budget-Optimal Task Allocation for Reliable Crowdsourcing Systems.
    Operations Research 62(1), 2014.

    Li, Rubinstein and Cohn. Exploiting Worker Correlation for Label Aggregation in
    Crowdsourcing. ICML, 2019.

    Whitehill, Ruvolo, Wu, Bergsma and Movellan. Whose Vote Should Count More: Optimal
    Integration of Labels from Labelers of Unknown Expertise. NIPS, 2009.

    Zhou, Liu, Platt, Meek and Shah. Regularized Minimax Conditional Entropy for Crowdsourcing.
    arXiv:1503.07240.

    Examples
    --------
    >>> import dsfast
    >>> votes = {
    ...     "task": [1, 1, 1, 2, 2, 2],
    ...     "worker": ["ana", "ben", "cy", "ana", "ben", "cy"],
    ...     "label": ["cat", "cat", "dog", "dog", "dog", "dog"],
    ... }
    >>> dsfast.aggregate(votes).labels.tolist()
    ['cat', 'dog']
    >>> dsfast.aggregate(votes, "majority", weights={"ana": 1, "ben": 1, "cy": 3}).proba.tolist()
    [[0.4, 0.6], [0.0, 1.0]]
    """
    if progress is not None and not callable(progress):
        raise InputTypeError(
            f"progress must be a function of (iteration, max_iter), not {progress!r}"
        )
    name, start = (init, None) if isinstance(init, str) else (None, init)
    options.update(max_iter=max_iter, tol=tol, init=name)
    labels = _LocalLabels(votes, start, progress)
    fitted, shards = fit_labels(labels, method, options, gold, audit, groups, classifier, n_threads)
    return Result(fitted, cast(LocalShards, shards).part)


class _LocalLabels(Labels):
    """Those of one label matrix, with any model or array that the caller gives as a start."""

    def __init__(self, votes: Any, start: Any, progress: Progress | None) -> None:
        self._votes = own = coded(votes)
        self.classes, self.sizes, self.selectable = own.classes, own.sizes, own.selectable
        self.width, self._start, self._progress = own.width, start, progress

    def are_scores(self) -> bool:
        """A start that is by class says that they are classes."""
        is_rating = isinstance(self._start, Model) and self._start._parts.method.is_rating
        return (self._start is None or is_rating) and votes_are_scores(self._votes)

    def audited(self, audit: Any, classes: Classes) -> Known:
        return audited_labels(audit, classes, self._votes)

    def notes(self) -> list[Note]:
        return [] if self._votes.is_from_file else super().notes()

    def shards(self, method: Method, gold: Known) -> LocalShards:
        votes, start = self._votes.on_scale(method.classes), self._start
        codes = gold.by_task(votes.tasks)
        if start is not None and not method.takes_start:
            raise InputTypeError(
                f"the method {method.name!r} chooses its own starting point, so it does not accept "
                "init"
            )
        if start is not None and not isinstance(start, Model):
            start = _checked_start(start, votes)
        if isinstance(start, np.ndarray) and start.ndim == 2:  # equal tasks may then start apart
            rows = votes.rows.split(np.arange(len(votes.tasks)))
        else:
            rows = method.arranged(votes.rows, codes)
        method.require_room(rows.pairs, rows.size)
        room = blank_lists if method.lists_classes and start is None else blank_posteriors
        proba = room(rows, len(votes.classes))
        shards = LocalShards(
            rows, codes, proba, tasks=votes.tasks, workers=read_only(votes.workers)
        )
        shards.progress, shards.may_repeat = self._progress, votes.n_repeats > 0
        if start is not None:
            shards.given_start = "model" if isinstance(start, Model) else "given"
            _write_start(start, votes._replace(rows=rows), shards)
            impose_gold(shards.part.proba, None if codes is None else rows.by_row(codes))
        return shards


def _checked_start(init: Any, votes: Coded) -> Floats:
    init = aligned(init, "init", votes.workers)
    init = aligned(init, "init", as_array(votes.tasks), votes.classes.values)
    start, shape = probabilities(init, "init"), (len(votes.tasks), len(votes.classes))
    if start.ndim == 2:
        return distributions(start, "init", shape)
    if start.shape != votes.workers.shape:
        raise InputError(
            f"init must have the shape {shape} of tasks x classes, or hold {len(votes.workers)} "
            f"workers' accuracies, but it has the shape {start.shape}"
        )
    return start


def _write_start(start: Model | Floats, votes: Coded, shards: LocalShards) -> None:
    proba, values = shards.part.proba, votes.classes.values
    if isinstance(start, Model):
        theirs = start._parts.classes
        columns = theirs.encode(list(theirs.read_task(tuple(to_list(values)))[0]))
        if -1 in columns:
            lacking = preview(values[np.array(columns) < 0])
            raise InputError(f"the model given as init lacks the class {lacking}")
        votes = votes.on_scale(theirs)
        # All of a task's probability may lie on classes that these labels lack.
        scored, _ = start._score(to_list(votes.workers), votes.classes, votes.rows)
        scored = scored[:-1, columns] + TINY
        proba[:-1] = scored / scored.sum(axis=1, keepdims=True)
    elif start.ndim == 2:
        proba[:-1] = votes.rows.by_row(start)
    elif len(values) > 1:
        even = np.full(len(values), 1 / len(values))
        shards.sum(_core.kernels.one_coin_step, start.clip(TINY, 1 - TINY), even, True)
