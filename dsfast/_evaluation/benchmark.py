"""Running the cells of a benchmark: each method on each set, seed and point of a curve."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from itertools import product
from typing import Any

import numpy as np

from .._core import get_instruction_set, set_instruction_set
from .._labels.cells import numbers_of
from .._labels.matrix import LabelMatrix, coded, matrix_of
from .._methods.registry import METHODS
from .._utils.checks import one_of, real_number, whole_number
from .._utils.display import name, progress_bar
from .._utils.values import sort_order, to_array, to_list
from ..errors import InputError, InputTypeError, Note, warn
from .compare import Entrant, Methods, as_entrants
from .scores import Truth
from .sets import Sets, as_sets, groups_of, with_truth
from .summary import ALL, METRICS, Benchmark, Cell, Outcome

USUAL_METHODS = ("auto", "dawid_skene", "projected_em")
_CAN_FORK = hasattr(os, "fork")

TrueLabels = dict[Any, Any]


def benchmark(
    sets: Sets | Iterable[Sets],
    methods: Methods = USUAL_METHODS,
    *,
    baseline: str = "majority",
    metric: str = "accuracy",
    n_seeds: int = 3,
    labels_per_task: Iterable[int] = (),
    audit_sizes: Iterable[int] = (),
    timeout: float | None = None,
    progress: bool | Callable[[int, int], object] = True,
) -> Benchmark:
    """Run methods over many data sets, and compare each with a baseline.

    A run is one method on one set, at one seed and one point of a curve. A method that raises an
    error loses only that run.

    Parameters
    ----------
    sets : path, dict or list
        A folder as for `read_sets`. Or a dict from name to `(votes, truth)`, to a `Simulation`, or
        to a function that takes `seed` and returns one of those, as `simulate.projects` gives. Or a
        list of those. A name "family/set" or "kind/family/set" groups the sets.
    methods : list or dict, default ("auto", "dawid_skene", "projected_em")
        As for `compare`. A function also gets `seed` and `audit` if it has such parameters, and a
        crowd-kit class the audit if it takes `true_labels`. On ordered numbers, a function may
        return scores.
    baseline : str, default "majority"
        The name of one of `methods`, or of one of dsfast's methods, which is then added.
    metric : str, default "accuracy"
        The field of `Scores`, other than coverage, on which gains, wins and curves are measured.
    n_seeds : int, default 3
        The number of repeats. Each seed determines the simulated sets, the curves' samples and the
        random starts. All methods get the same seeds.
    labels_per_task : list of int, optional
        The points of a curve. At each, every task keeps at most that many labels, chosen at random.
    audit_sizes : list of int, optional
        The points of a curve that starts at 0. At each, that many tasks of the truth are used as
        the audit. Every size is scored on the tasks outside the largest audit. Tasks without a true
        label are left out of the curve, and so is a set with fewer true labels than twice the
        largest size.
    timeout : float, optional
        The time limit for one run, in seconds. With it, runs happen in another process, so a hang
        or a crash also loses only that run. Later seeds do not try such a run again.
    progress : bool or callable, default True
        Whether to show a bar on a terminal or in a notebook. Or a function of `(done, total)`.

    Returns
    -------
    Benchmark
        Print it for a summary.

    Raises
    ------
    ValueError
        If there is no set, two sets have one name, or a method or the metric is unknown.

    Examples
    --------
    >>> import dsfast
    >>> sets = {"three": dsfast.simulate.one_coin(500, 3, [0.95, 0.7, 0.6])}
    >>> found = dsfast.benchmark(sets, ["dawid_skene"], n_seeds=1, progress=False)
    >>> found.summary_frame()[["method", "wins", "losses"]]
            method  wins  losses
    0  dawid_skene     1       0
    1     majority     0       0
    """
    entrants = as_entrants(methods)
    if baseline not in entrants:
        entrants |= as_entrants({baseline: one_of(baseline, "baseline", entrants | METHODS)})
    found = Benchmark(one_of(metric, "metric", METRICS), baseline)
    seeds = range(whole_number(n_seeds, "n_seeds", 1))
    depths = _sizes(labels_per_task, "labels_per_task", 1)
    audits = _sizes(audit_sizes, "audit_sizes", 0)
    points = [("", 0), *(("labels_per_task", size) for size in depths)]
    points += [("audit_size", size) for size in sorted({0, *audits}) if audits]
    if timeout is not None:
        timeout = real_number(timeout, "timeout", 1e-3, 1e6)
    if not (sets := as_sets(sets)):
        raise InputError("there are no data sets to run the methods on")
    if any(groups_of(each)[0] == ALL for each in sets):
        raise InputError(f"no kind of set may be named {ALL!r}, which stands for all of them")
    runner = _Runner(sets, entrants, max(audits, default=0))
    run, n_done, n_cells = runner.run, 0, len(sets) * len(seeds) * len(points) * len(entrants)
    with ExitStack() as stack:
        if timeout is not None:
            run = stack.enter_context(closing(_Supervised(runner, timeout))).run
        has_bar = bool(progress) and not callable(progress)
        bar = stack.enter_context(progress_bar(n_cells, "cell", has_bar))
        for each in sets:
            outcomes: dict[Cell, Outcome] = {}
            for seed, (curve, size), method in product(seeds, points, entrants):
                cell = Cell(each, seed, curve, size, method)
                bar.set_postfix_str(name(f"{method} on {each}", 60))
                before = outcomes.get(cell._replace(seed=seed - 1))
                if outcome := before if before and before.is_lost else run(cell):
                    outcomes[cell] = outcome
                n_done += 1
                bar.update()
                if callable(progress):
                    progress(n_done, n_cells)
            found._add_set(outcomes)
    if audits and not any(row["curve"] == "audit_size" for row in found._runs):
        text = (
            f"no data set has at least {2 * audits[-1]:,} tasks with a true label (twice the "
            "largest audit size), so the curve of audit sizes was left out"
        )
        warn(Note("no_audit_curve", text))
    return found


def _sizes(sizes: Any, keyword: str, least: int) -> list[int]:
    listed = sizes if isinstance(sizes, Iterable) else [sizes]
    return sorted({whole_number(size, keyword, least) for size in listed})


class _Runner:
    """It keeps the latest set and the latest point, since the cells come in order."""

    def __init__(
        self, sets: dict[str, Any], entrants: dict[str, Entrant], most_audited: int
    ) -> None:
        self._sets, self._entrants, self._most_audited = sets, entrants, most_audited
        self._drawn: tuple[Any, ...] = (None,)
        self._point: tuple[Any, ...] = (None,)

    def run(self, cell: Cell) -> Outcome | None:
        """None where the set is too small for the curve."""
        try:
            with warnings.catch_warnings(
                record=True, action="always", category=UserWarning
            ) as caught:
                outcome = self._run(cell)
        except (Exception, SystemExit) as error:
            return Outcome({}, error=f"{type(error).__name__}: {error}"[:300])
        notes = [str(x.message) for x in caught or () if issubclass(x.category, UserWarning)]
        return outcome and outcome._replace(note=" ".join(notes)[:400])

    def _run(self, cell: Cell) -> Outcome | None:
        if self._point[0] != cell[:4]:
            votes, known, audit = self._at_point(cell)
            self._point = cell[:4], votes, Truth(known, votes) if known else None, audit
        _, votes, truth, audit = self._point
        if truth is None:
            return None
        entrant = self._entrants[cell.method]
        # Its own warnings would bury the progress bar, and say the same a thousand times.
        answers, figures = entrant.run(
            votes, truth, quiet=True, seed=cell.seed, audit=dict(audit) or None
        )
        if figures["coverage"] < 1:  # or a method could win by answering only the easy tasks
            figures = {key: value for key, value in figures.items() if key not in METRICS}
        right, counts = truth.credit(answers), truth.counts
        figures["accuracy"] = float(np.average(right, weights=counts))
        figures["n_scored"] = int(counts.sum())
        if votes.options is not None:  # a task's options are one unit of the intervals
            task = np.unique(truth.known // len(votes.options), return_inverse=True)[1]
            right, counts = np.bincount(task, right) / np.bincount(task), np.ones(task.max() + 1)
        return Outcome(figures, right, counts)

    def _at_point(self, cell: Cell) -> tuple[LabelMatrix, TrueLabels, TrueLabels]:
        """The votes, the truth to score by, and the audit."""
        source = self._sets[cell.set]
        if self._drawn[0] != (key := (cell.set, callable(source) and cell.seed)):
            votes, truth = with_truth(source(seed=cell.seed)) if callable(source) else source
            labelled = set(to_list(votes.tasks[np.diff(votes.to_csr()[0]) > 0]))
            if not (scored := {task: x for task, x in truth.items() if task in labelled}):
                raise InputError(
                    "none of the tasks in the truth has a label. Use the same task identifiers in "
                    "the labels and the truth."
                )
            self._drawn = key, votes, scored
        _, votes, truth = self._drawn
        if not cell.curve:
            return votes, truth, {}
        votes, truth = _without_counts(votes, truth)
        if cell.curve == "labels_per_task":
            return votes.subset(labels_per_task=cell.size, seed=cell.seed), truth, {}
        if len(truth) < votes.n_tasks:  # an audit must be a sample of all the tasks
            votes = votes.subset([x if votes.options is None else x[0] for x in truth])
        return votes, *self._split(votes, truth, cell)

    def _split(
        self, votes: LabelMatrix, truth: TrueLabels, cell: Cell
    ) -> tuple[TrueLabels, TrueLabels]:
        """The tasks that the largest audit leaves, on which all are scored, and this audit."""
        keys: dict[Any, list[Any]] = {}
        for key in truth:  # an audit checks all the options of a task
            keys.setdefault(key if votes.options is None else key[0], []).append(key)
        if len(keys) < 2 * self._most_audited:
            return {}, {}
        tasks = to_array(list(keys))
        drawn = to_list(np.random.default_rng(cell.seed).permutation(tasks[sort_order(tasks)]))
        scored = {key: truth[key] for task in drawn[self._most_audited :] for key in keys[task]}
        audit = {key: truth[key] for task in drawn[: cell.size] for key in keys[task]}
        classes, labels = coded(votes).classes, to_array(list(audit.values()))
        # A rating may lie between the classes, even if nobody said that they are ordered.
        has_fractions = (numbers_of(labels) % 1 > 0).any()
        if classes.are_numbers or (has_fractions and np.isfinite(numbers_of(votes.classes)).all()):
            nearest = classes.values[classes.place(labels)[0]]
            return scored, dict(zip(audit, to_list(nearest), strict=True))
        return scored, {key: label for key, label in audit.items() if label in classes.index}


def _without_counts(votes: LabelMatrix, truth: TrueLabels) -> tuple[LabelMatrix, TrueLabels]:
    """With a row for each task, so that a curve samples the tasks of a counted row one by one."""
    if (votes.counts == 1).all():
        return votes, truth
    each, rows = coded(votes).without_counts()
    names = enumerate(to_list(votes.tasks[rows]))
    return matrix_of(each), {task: truth[row] for task, row in names if row in truth}


class _Supervised:
    """Runs the cells in another process, which serves until one of them hangs or crashes.

    That is a bare loky process. loky's executor would restart a worker that grows by 300 MB, at the
    cost of the next cell's time, and would leave it running if this process were killed.
    """

    def __init__(self, runner: _Runner, timeout: float) -> None:
        self._runner, self._timeout = runner, timeout
        self._process: Any = None
        self._ends: tuple[Any, ...] = ()

    def run(self, cell: Cell) -> Outcome | None:
        if self._process is None:
            self._start()
        error, pipe = "its process died", self._ends[0]
        with suppress(EOFError, ConnectionError):
            pipe.send(cell)
            if pipe.poll(self._timeout):
                return pipe.recv()
            error = f"it took over {self._timeout:g} seconds"
        self.close()
        return Outcome({}, error=error, is_lost=True)

    def _start(self) -> None:
        from loky.backend import get_context, reduction

        try:
            self._launch(get_context("loky"), bytes(reduction.dumps(self._runner)))
        except Exception as error:  # pickling a caller's objects may raise anything
            self.close()
            if not _CAN_FORK:
                raise InputTypeError(
                    "with a timeout, the methods and the sets are sent to another process, so they "
                    f"must be picklable: {error}"
                ) from None
            # Only a fork hands over a function that holds a lock or a connection.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._launch(multiprocessing.get_context("fork"), self._runner)

    def _launch(self, context: Any, runner: _Runner | bytes) -> None:
        """Returns once the process is ready, so that its imports take none of a cell's time."""
        (pipe, its_pipe), (its_lifeline, lifeline) = context.Pipe(), context.Pipe(duplex=False)
        self._ends = pipe, lifeline
        arguments = runner, get_instruction_set(), its_pipe, its_lifeline, self._ends
        process = context.Process(target=_serve, args=arguments)
        with its_pipe, its_lifeline:
            process.start()
        self._process = process
        if error := pipe.recv():
            raise InputError(error)

    def close(self) -> None:
        if self._process is not None:
            with suppress(AttributeError, OSError):  # and whatever a method has started
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.terminate()
            self._process.join()
        for end in self._ends:
            end.close()
        self._process = None


def _serve(runner: Any, instruction_set: str, pipe: Any, lifeline: Any, parents_ends: Any) -> None:
    for end in parents_ends:
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _end_with_parent(lifeline)
    set_instruction_set(instruction_set)
    try:
        runner = pickle.loads(runner) if isinstance(runner, bytes) else runner
    except Exception as error:  # such as a module that only the parent could import
        pipe.send(repr(error))
        return
    with suppress(EOFError, ConnectionError):
        pipe.send(None)
        while True:
            pipe.send(runner.run(pipe.recv()))


def _end_with_parent(lifeline: Any) -> None:
    """Nothing is written to the lifeline, so it becomes readable only when the parent ends."""

    def watch() -> None:
        with suppress(OSError):
            lifeline.poll(None)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    if sys.platform != "win32":
        os.setsid()  # so that its group holds only what a method starts
    if sys.platform == "linux":  # where SIGIO ends even a method that never releases the GIL
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=watch, daemon=True).start()
