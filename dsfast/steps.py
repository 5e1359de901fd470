"""The steps of EM, for callers who run their own loop.

Each takes a LabelMatrix, or in its place the three arrays of `LabelMatrix.to_csr()`: task t has
the entries indptr[t]:indptr[t + 1] of workers and labels. Contiguous arrays of int64 (indptr),
int32 (workers, labels) and float64 are read in place; any other is converted at each call.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._core import capi
from ._utils.checks import MAX_COUNT, one_of, real_number, whole_number
from ._utils.memory import require_memory
from ._utils.types import Floats, Values
from .em import single_steps
from .em.shards import LocalShards
from .labels.matrix import LabelMatrix
from .methods.projected_em import TINY, check_moments, moment_start
from .models.moments import Moments

__all__ = ["Posteriors", "e_step", "estimate_moments", "m_step"]

_C_API = capi.capsule  # dsfast.h looks for it under this name


class Posteriors(NamedTuple):
    """proba[task, class], and the log of the probability of all the labels."""

    proba: Floats
    log_likelihood: float


def e_step(
    indptr: Any,
    workers: Any = None,
    labels: Any = None,
    *,
    accuracy: Any = None,
    confusion: Any = None,
    prior: Any = None,
    n_classes: int | None = None,
    out: Floats | None = None,
) -> Posteriors:
    """Each task's posterior, given the workers' accuracies or their confusion matrices.

    Parameters
    ----------
    indptr, workers, labels : the three arrays, or a LabelMatrix alone
    accuracy : float[worker]; errors are spread evenly over the other classes
    confusion : float[worker, true, given], in place of accuracy
    prior : float[class] for all tasks, or float[task, class]; even by default
    n_classes : needed only where nothing else shows it
    out : float64[task, class] to write the posteriors into. It may be `prior` itself.
    """
    votes, csr, n_tasks = _votes(indptr, workers, labels)
    if (accuracy is None) == (confusion is None):
        raise TypeError("e_step needs either accuracy or confusion, and not both")
    skill = _floats(accuracy, "accuracy", 1) if confusion is None else _confusion(confusion)
    in_place = out is prior
    prior = None if prior is None else _floats(prior, "prior", 1, 2)
    if votes is not None:
        _match(votes.n_workers, len(skill), "workers")
        n_classes = _match(votes.n_classes, n_classes, "classes")
    n_classes = _size(n_classes, "n_classes", None if confusion is None else skill, prior, out)
    if confusion is not None and skill.shape[2] != n_classes:
        raise ValueError(f"confusion has {skill.shape[2]} classes, but n_classes is {n_classes}")
    if prior is not None and prior.shape not in ((n_classes,), (n_tasks, n_classes)):
        raise ValueError(
            f"prior must have the shape {(n_classes,)} or {(n_tasks, n_classes)}, not {prior.shape}"
        )
    if n_tasks and not n_classes:
        raise ValueError("n_classes must be at least 1 where there are tasks")
    require_memory(24 * n_classes, f"{n_classes:,} classes")
    proba = _output(out, (n_tasks, n_classes), *csr, skill, None if in_place else prior)
    priors = None if prior is None else np.atleast_2d(prior)
    if votes is not None:
        return Posteriors(proba, single_steps.write_posteriors(votes, skill, priors, proba))
    return Posteriors(proba, capi.write_posteriors(csr, skill, priors, proba))


def m_step(
    indptr: Any,
    workers: Any = None,
    labels: Any = None,
    proba: Any = None,
    *,
    n_workers: int | None = None,
    projection: float = 0.01,
    out: Floats | None = None,
    form: str = "accuracy",
    smoothing: float = 0.5,
) -> Floats:
    """Each worker's expected share of right labels, or their confusion matrix.

    A worker without labels gets 0.5, or even rows.

    Parameters
    ----------
    indptr, workers, labels : the three arrays, or a LabelMatrix alone: `m_step(votes, proba)`
    proba : float[task, class], the posteriors
    n_workers : needed with arrays, unless out is given
    projection : how far the accuracies stay from 0 and 1
    out : float64[worker] or float64[worker, true, given] to write the result into
    form : "accuracy" or "confusion"
    smoothing : the pseudo-labels in each row of a confusion matrix
    """
    if isinstance(indptr, LabelMatrix) and proba is None:
        workers, proba = None, workers
    votes, csr, n_tasks = _votes(indptr, workers, labels)
    proba = _floats(proba, "proba", 2)
    if len(proba) != n_tasks:
        raise ValueError(f"proba has {len(proba):,} rows for {n_tasks:,} tasks")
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
        capi.write_skill(csr, proba, option, skill)
    return skill


def estimate_moments(
    indptr: Any,
    workers: Any = None,
    labels: Any = None,
    *,
    n_workers: int | None = None,
    form: str = "u_statistic",
) -> Moments:
    """As `dsfast.estimate_moments`: the share of class 1 and the workers' accuracies.

    With arrays, the labels are 0 and 1, and n_workers is needed. `form` is "u_statistic" or
    "plug_in". It warns where the classes are nearly balanced, and raises ValueError where there
    is no estimate.
    """
    unbiased = one_of(form, "form", ["u_statistic", "plug_in"]) == "u_statistic"
    votes, csr, _ = _votes(indptr, workers, labels)
    if votes is not None:
        _match(votes.n_workers, n_workers, "workers")
        share, accuracy = moment_start(LocalShards(votes._rows), unbiased)
    else:
        accuracy = np.empty(_worker_count(n_workers, None))
        share = capi.write_moments(csr, unbiased, accuracy)
    check_moments(share, stacklevel=3)
    return Moments(share, accuracy)


def get_include() -> str:
    """The folder that holds dsfast.h, for a compiler's include path."""
    return str(Path(__file__).resolve().with_name("include"))


def _votes(
    indptr: Any, workers: Any, labels: Any
) -> tuple[LabelMatrix | None, tuple[Values, ...], int]:
    """The matrix or else the arrays, and the number of tasks."""
    is_matrix = isinstance(indptr, LabelMatrix)
    if (workers is None, labels is None) != (is_matrix, is_matrix):
        raise TypeError("give either a LabelMatrix, or the three arrays indptr, workers and labels")
    if is_matrix:
        return indptr, (), indptr.n_tasks
    indptr = _integers(indptr, "indptr", np.int64)
    workers, labels = _integers(workers, "workers", np.int32), _integers(labels, "labels", np.int32)
    if not len(indptr):
        raise ValueError("indptr must have one entry more than there are tasks, and is empty")
    if len(workers) != len(labels):
        raise ValueError(f"workers has {len(workers):,} entries and labels has {len(labels):,}")
    return None, (indptr, workers, labels), len(indptr) - 1


def _match(size: int, given: Any, what: str) -> int:
    if given is not None and given != size:
        raise ValueError(f"the LabelMatrix has {size:,} {what}, but an argument has {given}")
    return size


def _array(values: Any, name: str, kinds: str, what: str, ndims: tuple[int, ...]) -> Values:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries")
    array = np.asarray(values)
    if array.size and array.dtype.kind not in kinds:
        raise TypeError(f"{name} must be an array of {what}, not of {array.dtype}")
    if array.ndim not in ndims:
        wanted = " or ".join(f"{ndim}-D" for ndim in ndims)
        raise ValueError(f"{name} must be {wanted}, not of the shape {array.shape}")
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
        raise ValueError(f"{name} holds {array[wrapped][0]}, which is out of range")
    return converted


def _floats(values: Any, name: str, *ndims: int) -> Floats:
    return _contiguous(_array(values, name, "biuf", "numbers", ndims), name, np.float64)


def _confusion(values: Any) -> Floats:
    confusion = _floats(values, "confusion", 3)
    if confusion.shape[1] != confusion.shape[2]:
        raise ValueError(f"confusion must be [worker, true, given], not {confusion.shape}")
    # NaN passes here, and is refused only if a label needs it: a worker may have no labels.
    if (np.abs(np.einsum("wtg->wt", confusion) - 1) > 1e-3).any():
        raise ValueError("confusion[worker, true, given] must sum to 1 over its last axis")
    return confusion


def _size(given: Any, name: str, *arrays: Any) -> int:
    """The size as given, or else the last axis of the first array that there is."""
    if given is None:
        given = next((shape[-1] for a in arrays if (shape := np.shape(a))), None)
    if given is None:
        raise TypeError(f"{name} is needed, since no other argument shows it")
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
        raise TypeError("out must be a NumPy array of float64")
    if out.shape != shape:
        raise ValueError(f"out must have the shape {shape}, not {out.shape}")
    if not out.flags.carray:
        raise ValueError("out must be writable, aligned and C-contiguous")
    if any(array is not None and np.may_share_memory(out, array) for array in inputs):
        raise ValueError("out shares memory with an input")
    return out
