"""How far the workers agree, which needs no fit. docs/agreement.md has the equations."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._core import csr
from .._core.agreement import effect_moments, row_terms, sum_by_class
from .._core.overlap import are_first, cohen_kappas
from .._em.shards import shard_of
from .._labels.classes import no_order
from .._labels.coded import Coded, find_nameless
from .._labels.columns import build_frame
from .._labels.matrix import LabelMatrix, as_label_matrix, coded
from .._labels.multi_select import notes_on_classes
from .._labels.rows import Rows
from .._labels.scores import refuse_missing_codes, votes_are_scores
from .._report.sections import Report, Section, Table
from .._utils.checks import one_of, whole_number
from .._utils.intervals import critical_value
from .._utils.memory import require_memory
from .._utils.types import Backend, Floats, Frame, FrameLike, Values
from .._utils.values import counted, expanded, preview
from ..errors import InputError, Note

LEVELS = ("nominal", "ordinal", "interval")
FIGURES = ("observed", "alpha", "fleiss_kappa", "ac1")
_DOMINANT = 0.9
_MOST_MEETINGS = 2e10


def agreement(votes: LabelMatrix | FrameLike, level: str | None = None) -> Agreement:
    """Measure how far the workers agree. It needs no fit, and any label may be missing.

    If a worker labels a task again, only the first label counts. A multi-select question's
    agreement is on the yes or no for each option.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels. A frame needs the columns task, worker and label.
    level : str, optional
        Alpha's distance between two classes: 1 for "nominal", the squared difference of their
        mean ranks for "ordinal", or that of their numbers for "interval". By default it is
        "ordinal" for ordered classes, "interval" for numbers that are plainly scores, and
        otherwise "nominal".

    Returns
    -------
    Agreement
        Four coefficients with their intervals, and frames by class and by pair of workers.

    Raises
    ------
    ValueError
        If the level needs an order, and three or more classes are neither numbers nor declared.

    References
    ----------
    Fleiss. Measuring Nominal Scale Agreement among Many Raters. Psychological Bulletin 76(5),
    1971.

    Krippendorff. Computing Krippendorff's Alpha-Reliability. 2011.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.LabelMatrix.from_dense([[0, 0], [0, 1], [1, 1], [1, 1]])
    >>> round(dsfast.agreement(votes).alpha, 3)
    0.533
    """
    votes = as_label_matrix(votes)
    if level is None:
        level = "ordinal" if votes.ordered else "nominal"
        if not votes.ordered and votes_are_scores(coded(votes)):
            refuse_missing_codes(votes.classes)
            level = "interval"
    found = Agreement(votes, one_of(level, "level", LEVELS))
    if not coded(votes).is_from_file:
        found.notes += tuple(notes_on_classes(coded(votes).classes))
    return found


class Agreement:
    """How far the workers agree, from `agreement`. A figure that is undefined is NaN.

    Attributes
    ----------
    observed, observed_low, observed_high : float
        The chance that two labels of a task are the same, and its 95% interval.
    alpha, alpha_low, alpha_high : float
        Krippendorff's alpha at `level`, for which 0 is chance and 1 is perfect.
    fleiss_kappa, fleiss_kappa_low, fleiss_kappa_high : float
        Fleiss' kappa, which counts only exact matches.
    ac1, ac1_low, ac1_high : float
        Gwet's AC1, which also counts only exact matches, and stays steady when one class is common.
    level : str
        "nominal", "ordinal" or "interval".
    n_tasks, n_labels : int
        The tasks that have two labels or more, and their labels. Each option counts as a task.
    notes : tuple of Note
        Why a figure is NaN, and anything else that affects how to read the figures.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.LabelMatrix.from_dense([[0, 0], [0, 1], [1, 1], [1, 1]])
    >>> dsfast.agreement(votes).observed
    0.75
    """

    def __init__(self, votes: LabelMatrix, level: str) -> None:
        own = coded(votes)
        self.level, self._votes, self._width = level, votes, own.width
        self._scale = None if level == "nominal" else own.classes.implied_scale()
        if level != "nominal" and self._scale is None:
            raise no_order(votes.classes, f"the level {level!r}")
        rows = self._rows = _without_repeats(own)
        require_memory(80 * (rows.size + votes.n_classes), "the agreement")
        shard = shard_of(rows, None, None, 0, rows.size)
        shares, self._sizes, self._matches = sum_by_class(shard).T.copy()
        self.n_labels = round(self._sizes.sum())
        shares /= max(shares.sum(), 1)
        values, distances = _distances(self._sizes, self._scale, level)
        terms = row_terms(shard, shares, distances, values)
        counts = np.ones(rows.size) if rows.counts is None else rows.counts
        self.n_tasks = round(np.einsum("r,r->", counts, terms[:, 2]))
        if self._width > 1:  # a task's options are no independent sample, so they are one unit
            by_option = np.vstack([terms, np.zeros(7)])[rows.of_task]
            terms = by_option.reshape(-1, self._width, 7).sum(axis=1)
            counts = np.ones(len(terms))
        self._found = np.full((3, len(FIGURES)), np.nan)
        if self.n_tasks:
            extremes = self._width * _extreme_terms(self._sizes, shares, distances, values)
            self._found = _coefficients(terms, counts, extremes, votes.n_classes)
        middle, low, high = self._found.tolist()
        self.observed, self.alpha, self.fleiss_kappa, self.ac1 = middle
        self.observed_low, self.alpha_low, self.fleiss_kappa_low, self.ac1_low = low
        self.observed_high, self.alpha_high, self.fleiss_kappa_high, self.ac1_high = high
        self.notes = tuple(self._notes(shares, len(own.rows.codes) - len(rows.codes)))

    def _notes(self, shares: Floats, n_repeats: int) -> Iterator[Note]:
        if not self.n_tasks:
            text = "No task has two labels, so agreement cannot be measured."
            yield Note("no_shared_task", text)
            return
        common = preview(self._votes.classes[[self._sizes.argmax()]])
        if undefined := [name for name in FIGURES if np.isnan(getattr(self, name))]:
            yield Note(
                "agreement_undefined",
                f"These figures are undefined: {', '.join(undefined)}. Every label on the tasks "
                f"with two labels or more is {common}, so chance alone would give the same "
                "agreement.",
            )
        elif shares.max() >= _DOMINANT:
            yield Note(
                "dominant_class",
                f"{shares.max():.0%} of the labels are {common}, so chance alone would give "
                f"{shares @ shares:.0%} agreement. alpha and kappa then depend on the few other "
                "labels, and can be low even when the observed agreement and AC1 are high.",
            )
        if self.n_tasks == self._width:
            text = "The intervals are undefined, since only one task has two labels."
            yield Note("one_shared_task", text)
        if n_repeats:
            yield Note(
                "repeats_left_out",
                f"In {counted(n_repeats // self._width, 'case')}, a worker labelled the same task "
                "again. Only their first label counts, because agreeing with oneself is not "
                "agreement between workers.",
            )

    def to_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return the four coefficients with their intervals.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are figure, value, low and high.
        """
        return build_frame(self._columns(), backend)

    def class_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return the agreement on each class, over the tasks with two labels or more.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are class, n_labels, observed and alpha. `observed` is the chance that
            another label of the task is this class, given that one is. `alpha` compares this class
            with all the others. Both are NaN without labels of the class.
        """
        return build_frame(self._class_columns, backend)

    def pair_frame(self, *, min_shared: int = 1, backend: Backend = "pandas") -> Frame:
        """Return Cohen's kappa for each pair of workers who share tasks.

        Parameters
        ----------
        min_shared : int, default 1
            The fewest tasks that a pair must share.
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are first, second, n_shared, observed and kappa; unless the level is
            nominal, linear_kappa and quadratic_kappa; and note, which says why a kappa is NaN.

        Raises
        ------
        ValueError
            If pairs of workers share a task more than 2e10 times in all, or the pairs would not fit
            in memory.
        """
        return build_frame(self._pair_columns(whole_number(min_shared, "min_shared", 1)), backend)

    def _columns(self) -> dict[str, Values]:
        figures = dict(zip(("value", "low", "high"), self._found, strict=True))
        return {"figure": np.array(FIGURES, object), **figures}

    @cached_property
    def _class_columns(self) -> dict[str, Values]:
        sizes, total = self._sizes, self._sizes.sum()
        with np.errstate(all="ignore"):
            observed = self._matches / sizes
            alpha = np.where(
                sizes < total, 1 - (1 - observed) * (total - 1) / (total - sizes), np.nan
            )
        figures = {"n_labels": sizes.round().astype(np.int64), "observed": observed, "alpha": alpha}
        return {"class": self._votes.classes, **figures}

    def _pair_columns(self, min_shared: int) -> dict[str, Values]:
        votes, rows = self._votes, coded(self._votes).rows
        require_memory(80 * len(rows.codes), "the pairs of workers")
        scale = np.arange(votes.n_classes, dtype=float) if self._scale is None else self._scale
        row, worker, is_first = _by_label(rows)
        kept = is_first & (rows.pairs.worker_count >= min_shared)[worker]
        row, worker, rank = row[kept], worker[kept], scale.argsort().argsort().astype(np.int32)
        counts = np.ones(len(row)) if rows.counts is None else rows.counts[row]
        sizes, by_worker = np.bincount(row), np.bincount(worker, minlength=votes.n_workers)
        meetings, n_active = sizes @ (sizes - 1.0) / 2, np.count_nonzero(by_worker)
        most = min(
            int(meetings) // (min_shared if rows.counts is None else 1), int(n_active) ** 2 // 2
        )
        advice = "Raise min_shared, or use fewer workers."
        require_memory(160 * most, f"up to {most:,} pairs of workers", advice)
        if meetings > _MOST_MEETINGS:
            raise InputError(
                f"pairs of workers share a task {meetings:.1e} times in all, which is over the "
                f"limit of {_MOST_MEETINGS:.0e}. {advice}"
            )
        labels = rank[rows.pairs.label[rows.codes[kept]]]
        arrays = np.append(0, sizes.cumsum()), worker, labels, counts, by_worker
        found = cohen_kappas(*arrays, _standardised(np.sort(scale)), min_shared, most).T
        first, second, n_shared = found[:3].astype(np.int64)
        pairs = {"first": votes.workers[first], "second": votes.workers[second]}
        weighted = [] if self._scale is None else ["linear_kappa", "quadratic_kappa"]
        figures = dict(zip(["observed", "kappa", *weighted], found[3:], strict=False))
        notes = np.array(["", "both workers always gave the same class"], object)
        return pairs | {"n_shared": n_shared} | figures | {"note": notes[np.isnan(found[4]) * 1]}

    def _report(self) -> Report:
        same = "two labels of a task are the same"
        meanings, rows = (same, f"Krippendorff's, {self.level}", "Fleiss'", "Gwet's"), []
        for name, meaning, (value, low, high) in zip(FIGURES, meanings, self._found.T, strict=True):
            ends = "" if np.isnan(low) else f"{low:.3f} to {high:.3f}"
            rows.append([name, "undefined" if np.isnan(value) else f"{value:.3f}", ends, meaning])
        table = Table(["figure", "value", "95% interval", "meaning"], rows, left=(0, 3))
        tasks = counted(self.n_tasks // self._width, "task")
        subject = f"Agreement on {tasks} with two labels or more."
        return Report(subject, [Section("", [table])], notes=self.notes)

    def _repr_html_(self) -> str:
        return self._report().notebook("Agreement")

    def __repr__(self) -> str:
        return self._report().text()


def _by_label(rows: Rows) -> tuple[Values, Values, Values]:
    """Each label's row and worker, and whether it is that worker's first on the row."""
    row = np.arange(rows.size, dtype=np.int32).repeat(np.diff(rows.indptr))
    worker = expanded(rows.pairs.worker, rows.codes)
    return row, worker, are_first(row, worker, rows.pairs.n_workers)


def _without_repeats(votes: Coded) -> Rows:
    """A worker's agreement with themself is none. Nameless votes come from different people."""
    rows = votes.rows
    if not votes.n_repeats:
        return rows
    require_memory(8 * len(rows.codes), "the agreement")
    indptr, codes = csr.first_labels(*rows[1:3], rows.pairs, find_nameless(votes.workers))
    return rows._replace(indptr=indptr, codes=codes)


def ordinal_alpha(nominal: Agreement) -> float:
    """The alpha of the same votes at the ordinal level, without the cost of any interval."""
    rows, sizes, classes = nominal._rows, nominal._sizes, coded(nominal._votes).classes
    values, distances = _distances(sizes, classes.implied_scale(), "ordinal")
    shard = shard_of(rows, None, None, 0, rows.size)
    n, within, between = row_terms(shard, sizes, distances, values, True)[0, 4:].tolist()
    return 1 - within / between * (n - 1) / n if between > 0 else np.nan


def _standardised(values: Floats) -> Floats:
    return (values - values.min()) / (np.ptp(values) or 1) if len(values) else values


def _distances(sizes: Floats, scale: Floats | None, level: str) -> tuple[Floats | None, Floats]:
    """By class: values whose squared differences are the distances, and the mean distance."""
    shares = sizes / max(sizes.sum(), 1)
    if scale is None:
        return None, 1 - shares
    if level == "ordinal":  # Krippendorff's distance is the difference of the mean ranks
        _, place = np.unique(scale, return_inverse=True)
        at_place = np.bincount(place, shares)
        scale = (at_place.cumsum() - at_place / 2)[place]
    values = _standardised(scale)
    values = values - values[sizes.argsort()[-1:]]  # exactly 0, where all the labels agree
    squares = (values - shares @ values) ** 2
    return values, squares + shares @ squares


def _extreme_terms(
    sizes: Floats, shares: Floats, distances: Floats, values: Floats | None
) -> Floats:
    """The `row_terms` of two more tasks: a rare label with a common one, and two rare ones."""
    given = np.flatnonzero(sizes)
    rare, common = given[distances[given].argmax()], given[distances[given].argmin()]
    if rare == common and len(given) > 1:
        common = given[-1]
    gap = 1 if values is None else (values[rare] - values[common]) ** 2
    split = [1, shares[[rare, common]].mean(), 1, 1, 2, 2 * gap, distances[[rare, common]].sum()]
    return np.array([split, [1, shares[rare], 1, 0, 2, 0, 2 * distances[rare]]])


def _coefficients(terms: Floats, counts: Floats, extremes: Floats, n_classes: int) -> Floats:
    """[value or low or high, figure]. Each figure is 1 - R, for a ratio R of sums over tasks."""
    n_all, chance, n_tasks, differing, n, within, between = np.einsum("r,rj->j", counts, terms)
    chance, differing = chance / n_all, differing / n_tasks
    within, between = within / n, between / n
    # What one task adds to R, to first order, is its terms times these.
    on_chance = np.array([-chance, 1, 0, 0, 0, 0, 0]) * 2 / n_all
    on_differing = np.array([0, 0, -differing, 1, 0, 0, 0]) / n_tasks
    with np.errstate(all="ignore"):
        by_fleiss = 1 - chance if chance < 1 - 1e-15 else np.nan
        by_gwet = 1 - (1 - chance) / (n_classes - 1) if n_classes > 1 else np.nan
        between = between if between > 0 else np.nan
        ratios = np.array(
            [differing, within / between * (n - 1) / n, differing / by_fleiss, differing / by_gwet]
        )
        slopes = [
            on_differing,
            np.array([0, 0, 0, 0, within, 1, -2 * within / between]) / (n * between),
            (on_differing + ratios[2] * on_chance) / by_fleiss,
            (on_differing - ratios[3] * on_chance / (n_classes - 1)) / by_gwet,
        ]
    (second, third), z = effect_moments(terms, counts, np.array(slopes)), critical_value(0.95)
    n_units = counts[terms[:, 2] > 0].sum()
    variance = second * n_units / (n_units - 1) if n_units > 1 else np.nan
    ends = []
    for side, extreme in zip((1, -1), extremes, strict=True):
        # A score interval: the variance grows with R by the skewness, which counts one more task.
        jump = (side * (slopes @ extreme)).clip(0)
        jump = jump if side > 0 else jump * ratios / (ratios + z**2 * jump + 1e-300)
        lean = z**2 / 2 * (side * third + jump**3) / (second + jump**2 + 1e-300)
        ends.append(1 - ratios - side * (lean + np.sqrt(z**2 * variance + lean**2)))
    least = np.minimum([0, -1, -1, -1], 1 - ratios)
    return np.array([1 - ratios, *ends]).clip(least, 1)
