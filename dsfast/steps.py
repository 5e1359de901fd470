"""The steps of EM, for callers who run their own loop.

Each takes a LabelMatrix, or in its place the three arrays of `LabelMatrix.to_csr()`: task t has
the entries indptr[t]:indptr[t + 1] of workers and labels. Contiguous arrays of int64 (indptr),
int32 (workers, labels) and float64 are read in place; any other is converted at each call.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ._core import baseline
from ._em import single_steps
from ._labels.matrix import LabelMatrix
from ._methods import projected_em
from ._methods.projected_em import TINY, Moments
from ._utils.checks import MAX_COUNT, one_of, real_number, whole_number
from ._utils.memory import require_memory
from ._utils.types import ArrayLike, Floats, Values
from .errors import InputError, InputTypeError

__all__ = ["Posteriors", "e_step", "estimate_moments", "m_step"]

_C_API = baseline.capsule  # dsfast.h looks for it under this name


class Posteriors(NamedTuple):
    """What `e_step` returns. It is a named tuple.

    Attributes
    ----------
    proba : float64 array of shape (n_tasks, n_classes)
        Each task's posterior. That of a task without labels is its prior.
    log_likelihood : float
        The log of the probability of all the labels. It is -inf if some task's labels rule out
        every class.

    Examples
    --------
    >>> import dsfast
    >>> proba, log_likelihood = dsfast.steps.e_step([0, 1], [0], [1], accuracy=[0.8], n_classes=2)
    >>> proba.round(2).tolist(), round(log_likelihood, 3)
    ([[0.2, 0.8]], -0.693)
    """

    proba: Floats
    log_likelihood: float


def e_step(
    indptr: LabelMatrix | ArrayLike,
    workers: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    accuracy: ArrayLike | None = None,
    confusion: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    n_classes: int | None = None,
    out: Floats | None = None,
) -> Posteriors:
    """Compute each task's posterior from the workers' accuracies or confusion matrices.

    The posterior of class k is proportional to `prior[k]` times the product, over the task's
    labels, of `confusion[worker, k, label]`. A LabelMatrix's counts weight the log-likelihood.

    Parameters
    ----------
    indptr : LabelMatrix, or array_like of int, shape (n_tasks + 1,)
        A LabelMatrix alone, or the first of the three arrays of `LabelMatrix.to_csr`.
    workers, labels : array_like of int, shape (n_labels,), optional
        The other two arrays, which hold codes from 0.
    accuracy : array_like of shape (n_workers,), optional
        The chance of a right label. Errors are spread evenly over the other classes.
    confusion : array_like of shape (n_workers, n_classes, n_classes), optional
        In place of `accuracy`: `[worker, true, given]`, which sums to 1 over `given`, within
        0.001. In both, 0 and 1 are used exactly, and a worker without labels may have NaN.
    prior : array_like of shape (n_classes,) or (n_tasks, n_classes), optional
        Even by default. Zeros are allowed. A sum within 0.001 of 1 is rescaled.
    n_classes : int, optional
        It is needed with arrays, unless the shape of another argument gives it. It is never guessed
        from the codes, since a batch may lack the last class.
    out : float64 array of shape (n_tasks, n_classes), optional
        A writable, C-contiguous array for the posteriors. It may be `prior` itself, and may
        overlap no other input. After an error its contents are of no use.

    Returns
    -------
    Posteriors
        The named tuple `(proba, log_likelihood)`.

    Raises
    ------
    ValueError
        If a code or a probability is out of range, `indptr` does not rise from 0 to
        `len(labels)`, or the shapes disagree.
    TypeError
        Unless exactly one of `accuracy` and `confusion` is given.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.LabelMatrix.from_dense([[0, 1], [1, 1]])
    >>> dsfast.steps.e_step(votes, accuracy=[0.9, 0.6]).proba.round(2).tolist()
    [[0.86, 0.14], [0.07, 0.93]]
    """
    votes, csr, n_tasks = _votes(indptr, workers, labels)
    if (accuracy is None) == (confusion is None):
        raise InputTypeError("e_step needs either accuracy or confusion, and not both")
    skill = _floats(accuracy, "accuracy", 1) if confusion is None else _confusion(confusion)
    in_place = out is prior
    prior = None if prior is None else _floats(prior, "prior", 1, 2)
    if votes is not None:
        _match(votes.n_workers, len(skill), "workers")
        n_classes = _match(votes.n_classes, n_classes, "classes")
    n_classes = _size(n_classes, "n_classes", None if confusion is None else skill, prior, out)
    if confusion is not None and skill.shape[2] != n_classes:
        raise InputError(f"confusion has {skill.shape[2]} classes, but n_classes is {n_classes}")
    if prior is not None and prior.shape not in ((n_classes,), (n_tasks, n_classes)):
        raise InputError(
            f"prior must have the shape {(n_classes,)} or {(n_tasks, n_classes)}, not {prior.shape}"
        )
    if n_tasks and not n_classes:
        raise InputError("n_classes must be at least 1 when there are tasks")
    require_memory(24 * n_classes, f"{n_classes:,} classes")
    proba = _output(out, (n_tasks, n_classes), *csr, skill, None if in_place else prior)
    priors = None if prior is None else np.atleast_2d(prior)
    if votes is not None:
        return Posteriors(proba, single_steps.write_posteriors(votes, skill, priors, proba))
    return Posteriors(proba, baseline.write_posteriors(csr, skill, priors, proba))


def m_step(
    indptr: LabelMatrix | ArrayLike,
    workers: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    proba: ArrayLike | None = None,
    *,
    n_workers: int | None = None,
    projection: float = 0.01,
    out: Floats | None = None,
    form: Literal["accuracy", "confusion"] = "accuracy",
    smoothing: float = 0.5,
) -> Floats:
    """Compute each worker's accuracy or confusion matrix from the tasks' posteriors.

    An accuracy is the mean of `proba[task, label]` over the worker's labels. A LabelMatrix's counts
    weight its rows. With a LabelMatrix, call it as `m_step(votes, proba)`.

    Parameters
    ----------
    indptr : LabelMatrix, or array_like of int, shape (n_tasks + 1,)
        A LabelMatrix alone, or the first of the three arrays of `LabelMatrix.to_csr`.
    workers, labels : array_like of int, shape (n_labels,), optional
        The other two arrays, which hold codes from 0.
    proba : array_like of shape (n_tasks, n_classes)
        The posteriors. The row of a task without labels is not read.
    n_workers : int, optional
        Needed with arrays, unless `out` is given. It is never guessed from the codes.
    projection : float, default 0.01
        Accuracies stay this far from 0 and 1, and at least 1e-12.
    out : float64 array, optional
        A writable, C-contiguous array for the result, which overlaps no input.
    form : {"accuracy", "confusion"}
        What to return.
    smoothing : float, default 0.5
        Pseudo-labels, spread evenly over each confusion row.

    Returns
    -------
    float64 array of shape (n_workers,) or (n_workers, n_classes, n_classes)
        The accuracies, or `confusion[worker, true, given]`. A worker without labels gets 0.5, or
        even rows.

    Raises
    ------
    ValueError
        If a code or a probability is out of range, or the shapes disagree.
    TypeError
        If `n_workers` is needed and not given.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.LabelMatrix.from_dense([[0, 1], [1, 1]])
    >>> dsfast.steps.m_step(votes, [[0.8, 0.2], [0.0, 1.0]]).round(2).tolist()
    [0.9, 0.6]
    """
    if isinstance(indptr, LabelMatrix) and proba is None:
        workers, proba = None, workers
    votes, csr, n_tasks = _votes(indptr, workers, labels)
    proba = _floats(proba, "proba", 2)
    if len(proba) != n_tasks:
        raise InputError(f"proba has {len(proba):,} rows for {n_tasks:,} tasks")
    projection = max(real_number(projection, "projection", 0, 0.5), TINY)
    smoothing = real_number(smoothing, "smoothing", 0, 1e12)
    one_coin = one_of(form, "form", ["accuracy", "confusion"]) == "accuracy"
    if votes is not None:
        _match(votes.n_classes, proba.shape[1], "classes")
        n_workers = _match(votes.n_workers, n_workers, "workers")
    shape = (_worker_count(n_workers, out), *(() if one_coin else 2 * proba.shape[1:]))
    skill, option = _output(out, shape, *csr, proba), projection if one_coin else smoothing
    if votes is not None:
        single_steps.write_skill(votes, proba, option, skill)
    else:
        baseline.write_skill(csr, proba, option, skill)
    return skill


def estimate_moments(
    indptr: LabelMatrix | ArrayLike,
    workers: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    n_workers: int | None = None,
    form: Literal["u_statistic", "plug_in"] = "u_statistic",
) -> Moments:
    """Estimate the class share and the accuracies, as `dsfast.estimate_moments` does.

    With arrays, the labels are 0 and 1. A LabelMatrix's counts weight its rows.

    Parameters
    ----------
    indptr : LabelMatrix, or array_like of int, shape (n_tasks + 1,)
        A LabelMatrix alone, or the first of the three arrays of `LabelMatrix.to_csr`.
    workers, labels : array_like of int, shape (n_labels,), optional
        The other two arrays, which hold codes from 0.
    n_workers : int, optional
        Needed with arrays.
    form : {"u_statistic", "plug_in"}
        "plug_in" is the estimator in Gao and Zhou's paper. "u_statistic" stays unbiased when tasks
        have few labels.

    Returns
    -------
    class_share : float
        The share of the tasks in the second class. This pair is a named tuple.
    accuracy : float64 array of shape (n_workers,)
        Each worker's accuracy, clipped to `[1/6, 5/6]`, or 0.5 without labels.

    Raises
    ------
    ValueError
        If there are not two classes, or the moments give no estimate.

    Warns
    -----
    ResultWarning
        If the classes are nearly balanced, where the estimate is unreliable.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.simulate.one_coin(5000, 7, 0.75, class_prior=[0.3, 0.7]).votes
    >>> round(dsfast.steps.estimate_moments(*votes.to_csr(), n_workers=7).class_share, 1)
    0.7
    """
    votes, csr, _ = _votes(indptr, workers, labels)
    if votes is not None:
        _match(votes.n_workers, n_workers, "workers")
        return projected_em.estimate_moments(votes, form=form)
    accuracy = np.empty(_worker_count(n_workers, None))
    share = baseline.write_moments(csr, projected_em.is_unbiased(form), accuracy)
    return projected_em.checked_moments(share, accuracy)


def get_include() -> str:
    """Return the folder that holds dsfast.h, for a compiler's include path.

    Returns
    -------
    str
        An absolute path.

    Examples
    --------
    >>> import dsfast
    >>> from pathlib import Path
    >>> Path(dsfast.get_include(), "dsfast.h").is_file()
    True
    """
    return str(Path(__file__).resolve().with_name("include"))


def _votes(
    indptr: Any, workers: Any, labels: Any
) -> tuple[LabelMatrix | None, tuple[Values, ...], int]:
    """The matrix or else the arrays, and the number of tasks."""
    is_matrix = isinstance(indptr, LabelMatrix)
    if (workers is None, labels is None) != (is_matrix, is_matrix):
        raise InputTypeError(
            "give either a LabelMatrix, or the three arrays indptr, workers and labels"
        )
    if is_matrix:
        return indptr, (), indptr.n_tasks
    indptr = _integers(indptr, "indptr", np.int64)
    workers, labels = _integers(workers, "workers", np.int32), _integers(labels, "labels", np.int32)
    if not len(indptr):
        raise InputError("indptr must have one entry more than there are tasks, but it is empty")
    if len(workers) != len(labels):
        raise InputError(f"workers has {len(workers):,} entries and labels has {len(labels):,}")
    return None, (indptr, workers, labels), len(indptr) - 1


def _match(size: int, given: Any, what: str) -> int:
    if given is not None and given != size:
        raise InputError(f"the LabelMatrix has {size:,} {what}, but an argument has {given}")
    return size


def _array(values: Any, name: str, kinds: str, what: str, ndims: tuple[int, ...]) -> Values:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries")
    array = np.asarray(values)
    if array.size and array.dtype.kind not in kinds:
        raise InputTypeError(f"{name} must be an array of {what}, not of {array.dtype}")
    if array.ndim not in ndims:
        wanted = " or ".join(f"{ndim}-D" for ndim in ndims)
        raise InputError(f"{name} must be {wanted}, not of the shape {array.shape}")
    return array


def _contiguous(array: Values, name: str, dtype: type) -> Values:
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    require_memory(array.size * np.dtype(dtype).itemsize, f"a converted copy of {name}")
    return np.array(array, dtype, order="C")


def _integers(values: Any, name: str, dtype: type) -> Values:
    array = _array(values, name, "biu", "integers", (1,))
    converted = _contiguous(array, name, dtype)
    if not np.can_cast(array.dtype, dtype) and (wrapped := converted != array).any():
        raise InputError(f"{name} holds {array[wrapped][0]}, which is out of range")
    return converted


def _floats(values: Any, name: str, *ndims: int) -> Floats:
    return _contiguous(_array(values, name, "biuf", "numbers", ndims), name, np.float64)


def _confusion(values: Any) -> Floats:
    confusion = _floats(values, "confusion", 3)
    if confusion.shape[1] != confusion.shape[2]:
        raise InputError(
            f"confusion must have the shape [worker, true, given], not {confusion.shape}"
        )
    # NaN passes here, and is refused only if a label needs it: a worker may have no labels.
    if (np.abs(np.einsum("wtg->wt", confusion) - 1) > 1e-3).any():
        raise InputError("confusion[worker, true, given] must sum to 1 over its last axis")
    return confusion


def _size(given: Any, name: str, *arrays: Any) -> int:
    """The size as given, or else the last axis of the first array that there is."""
    if given is None:
        given = next((shape[-1] for a in arrays if (shape := np.shape(a))), None)
    if given is None:
        raise InputTypeError(
            f"{name} must be given, since it cannot be inferred from the other arguments"
        )
    return whole_number(given, name, 0, MAX_COUNT)


def _worker_count(given: Any, out: Any) -> int:
    n_workers = _size(np.shape(out)[0] if given is None and np.ndim(out) else given, "n_workers")
    require_memory(24 * n_workers, f"{n_workers:,} workers")
    return n_workers


def _output(out: Any, shape: tuple[int, ...], *inputs: Values | None) -> Floats:
    if out is None:
        require_memory(8 * math.prod(shape), f"a result of the shape {shape}")
        return np.empty(shape)
    if not isinstance(out, np.ndarray) or out.dtype != np.float64:
        raise InputTypeError("out must be a NumPy array of float64")
    if out.shape != shape:
        raise InputError(f"out must have the shape {shape}, not {out.shape}")
    if not out.flags.carray:
        raise InputError("out must be writable, aligned and C-contiguous")
    if any(array is not None and np.may_share_memory(out, array) for array in inputs):
        raise InputError("out shares memory with an input")
    return out
