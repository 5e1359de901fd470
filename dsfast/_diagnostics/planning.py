"""How the error falls with more labels: the paper's measures and bound, and a curve to plan by."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from .._core.distinct import distinct_cells
from .._utils.types import Flags, Floats
from .labels import Checked, FlatLabels, ratio
from .workers import skill

_MOST_SIMULATED = 64
_RESOLUTION = 0.002
_MOST_NEEDED = 10_000
_ASSUMED, _MOST = 0.4, 0.6
"""Of the agreement beyond chance, the share that comes from the task and not from its truth."""
_LEAST_LABELS = 4
"""With fewer on a task, a crowd that errs together gives the same votes as a better one."""
_PLAUSIBLE = 2.0
"""In nats from the likeliest: a 95% interval."""
_SHARES = np.arange(0, 20 * _MOST + 1) / 20
_MOST_CELLS, _LEAST_TASKS = 200_000, 2000
_SIZES = np.array([1, 3, 5, 9, 15, 31, 99, 9999])
_SIMULATED, _MOST_RIVALS = 4000, 9


class Wisdom(NamedTuple):
    """Gao and Zhou's measures. All but nu are defined for two classes only."""

    nu: float = math.nan
    mu: float = math.nan
    mu_lambda: float = math.nan
    kl: float = math.nan
    exponent: float = math.nan
    ruling_term: str | None = None


def collective_wisdom(labels: FlatLabels, accuracy: Floats, projection: float) -> Wisdom:
    """Each worker counts once for each label, which on a full matrix is the paper's mean."""
    if labels.n_classes < 2 or not len(labels):
        return Wisdom()
    active = labels.per_worker > 0
    p, weights = accuracy[active], labels.per_worker[active] / labels.total
    nu = float(weights @ skill(p, labels.n_classes) ** 2)
    if labels.n_classes > 2:
        return Wisdom(nu)
    ability = np.maximum(p, 1 - p)
    capped = float(weights @ np.minimum(ability, 1 - projection))
    kl = (2 * capped - 1) * math.log(capped / (1 - capped)) if capped < 1 else math.inf
    exponent = labels.total / labels.count(labels.per_task > 0) * max(nu, kl)
    return Wisdom(nu, float(weights @ ability), capped, kl, exponent, "nu" if nu >= kl else "kl")


def _affinity(accuracy: Floats, n_classes: int) -> Floats:
    """The Bhattacharyya coefficient between a worker's answers to two different true classes."""
    wrong = (1 - accuracy) / (n_classes - 1)
    return 2 * np.sqrt(accuracy * wrong) + (n_classes - 2) * wrong


def bhattacharyya_bound(labels: FlatLabels, accuracy: Floats, is_known: Flags) -> float:
    """The mean over tasks of the bound on the error, summed over each pair of classes."""
    n_classes = labels.n_classes
    if n_classes < 2 or not len(labels):
        return 0.0 if len(labels) else math.nan
    products = np.exp(labels.sum_by_task(np.log(_affinity(accuracy, n_classes)), labels.worker))
    bounds = np.minimum((n_classes - 1) / 2 * products, 1 - 1 / n_classes) * ~is_known
    return labels.mean(bounds, labels.per_task > 0)


class ErrorCurve:
    """The error against the labels per task, which is the larger of two curves.

    The first is for independent one-coin workers, drawn as these labels' were. Simulated tasks give
    it while they can resolve it. From there it falls at the Bhattacharyya rate, which the true
    curve approaches from below. The second is for the errors that the workers may share unseen.
    """

    def __init__(
        self,
        labels: FlatLabels,
        accuracy: Floats,
        prior: Floats,
        now: float,
        shared: "SharedErrors",
    ) -> None:
        """`now` is the error with the labels as they are."""
        shares = labels.per_worker / labels.total
        self._log_errors = np.log(_simulated_errors(accuracy, shares, prior).clip(1e-300))
        self._log_rate = min(math.log(shares @ _affinity(accuracy, len(prior))), 0)
        # Real labels are worth less than ideal ones. Discount them until the curve, at the tasks'
        # present numbers of labels, gives the present error.
        by_size = np.bincount(labels.per_task, labels.counts)
        sizes = np.flatnonzero(by_size[1:]) + 1
        counts = by_size[sizes]
        worths = np.linspace(1, 0.01, 199)
        errors = self._ideal(worths[:, None] * sizes) @ counts / counts.sum()
        self._worth = worths[np.count_nonzero(errors[1:] <= now)]
        self._by_vote = shared.errors(len(prior)).clip(max=1 - prior.max())
        self.floor = float(self(_MOST_NEEDED))

    def __call__(self, n_labels: Any) -> Floats:
        by_vote = np.interp(-1 / np.maximum(n_labels, 1), -1 / _SIZES, self._by_vote)
        return np.maximum(self._ideal(self._worth * np.asarray(n_labels)), by_vote)

    def labels_needed(self, target: float) -> int | None:
        enough = self(np.arange(1, _MOST_NEEDED + 1)) <= target
        return int(enough.argmax()) + 1 if enough.any() else None

    def _ideal(self, n_labels: Floats) -> Floats:
        last = len(self._log_errors) - 1
        simulated = np.interp(n_labels, np.arange(last + 1), self._log_errors)
        return np.exp(simulated + (n_labels - last).clip(0) * self._log_rate)


def _simulated_errors(accuracy: Floats, shares: Floats, prior: Floats) -> Floats:
    """The error of Bayes' rule after 0, 1, 2, ... labels."""
    n_classes = len(prior)
    n_tasks = min(max(2**18 // n_classes, 16), 20_000)
    rng, tasks = np.random.default_rng(0), np.arange(n_tasks)
    truth = rng.choice(n_classes, n_tasks, p=prior)
    proba = np.repeat(prior[:, None], n_tasks, axis=1)
    errors = [1 - prior.max()]
    # Sorted, so that the draws do not depend on the order of the workers.
    order = np.argsort(accuracy)
    for _ in range(_MOST_SIMULATED):
        p = rng.permutation(accuracy[order].repeat(rng.multinomial(n_tasks, shares[order])))
        offset = (rng.random(n_tasks) >= p) * rng.integers(1, n_classes, n_tasks)
        proba[(truth + offset) % n_classes, tasks] *= p * (n_classes - 1) / (1 - p)
        proba /= proba.sum(axis=0)
        errors.append(1 - proba.max(axis=0).mean())
        if errors[-1] < _RESOLUTION:
            break
    return np.minimum.accumulate(errors)


class SharedErrors(NamedTuple):
    """How far workers err on the same tasks, which leaves an error however many there are.

    Each task draws its own chances of the labels from a Dirichlet distribution, whose mean gives
    the truth `accuracy`. Two labels of a task with a known truth then have the correlation `rho`.
    """

    rho: float
    accuracy: float
    is_clear: bool
    """Whether the labels rule out independent workers. If not, a `rho` above 0 is assumed."""

    def errors(self, n_classes: int) -> Floats:
        """Of a vote at each of the sizes, by simulation. 0 where no errors are shared."""
        if not self.rho:
            return np.zeros(len(_SIZES))
        rng, n_rivals = np.random.default_rng(0), min(n_classes - 1, _MOST_RIVALS)
        mean = np.append(self.accuracy, np.full(n_rivals, (1 - self.accuracy) / n_rivals))
        chances = rng.dirichlet((1 / self.rho - 1) * mean.clip(1e-9), _SIMULATED)
        votes = rng.multinomial(_SIZES[:, None], chances)
        is_top = votes == votes.max(axis=2, keepdims=True)
        return np.minimum.accumulate(1 - (is_top[..., 0] / is_top.sum(axis=2)).mean(axis=1))


def find_shared_errors(labels: FlatLabels, proba: Floats, audited: Checked | None) -> SharedErrors:
    """None if that is clear, or else the likely share nearest 0.4. Some task has two labels."""
    n_classes, ends = labels.n_classes, (labels.counts * (labels.per_task > 1)).cumsum()
    step = -(-ends[-1] // max(_MOST_CELLS // n_classes, _LEAST_TASKS))
    sample = ends.searchsorted(np.arange(0, ends[-1], step), "right")
    _, cells, repeats = distinct_cells(labels.tally()[sample].view(np.uint8))
    votes = cells.view(float)
    sizes, shares = votes.sum(axis=1), repeats @ votes / (repeats @ votes).sum()
    agreement = np.average((votes * (votes - 1)).sum(axis=1) / (sizes * (sizes - 1)), None, repeats)
    chance = shares @ shares
    rho = _SHARES * np.clip((agreement - chance) / max(1 - chance, 1e-9), 0, 1)
    # The accuracy at which each rho gives the agreement that was seen.
    excess = (n_classes * (agreement - rho) / (1 - rho) - 1).clip(0)
    accuracy = ((1 + np.sqrt((n_classes - 1) * excess)) / n_classes).clip(max=1 - 1e-9)
    telling, fits = sizes >= _LEAST_LABELS, np.zeros(len(rho))
    models = list(zip(rho, accuracy, strict=True))
    if len(votes := votes[telling]):  # whichever class is true
        fits += [repeats[telling] @ logsumexp(_log_likelihoods(votes, *x), 1) for x in models]
    if audited:
        tally, at_truth = audited.labels.tally(), (np.arange(len(audited.truth)), audited.truth)
        fits += [_log_likelihoods(tally, *x)[at_truth].sum() for x in models]
    is_likely = fits > fits.max() - _PLAUSIBLE
    at = int(np.where(is_likely, np.abs(_SHARES - _ASSUMED), np.inf).argmin())
    at = 0 if is_likely[0] and _SHARES[at] < _ASSUMED else at
    # Independent workers who are all worse on one class fit the Dirichlet model better too.
    is_clear = not is_likely[0] and (
        _errors_coincide(labels, proba)
        or bool(audited and _errors_coincide(audited.labels, audited.proba))
    )
    return SharedErrors(float(rho[at]), float(accuracy[at]), is_clear)


def _errors_coincide(labels: FlatLabels, proba: Floats) -> bool:
    """Whether two labels of a task are right together more often than its class explains."""
    right, n = labels.tally(), labels.per_task[:, None]
    usual = np.nan_to_num(ratio(labels.counts @ (proba * right), labels.counts @ (proba * n)))
    products = right * (right - 1) / (n - 1).clip(1) + (n > 1) * usual * (n * usual - 2 * right)
    by_task = (proba * products).sum(axis=1)
    return bool(labels.counts @ by_task > 2 * np.sqrt(labels.counts @ by_task**2))


def _log_likelihoods(votes: Any, rho: float, accuracy: float) -> Floats:
    """[task, true class]: of how the task's votes divide, but for a constant."""
    votes = votes.astype(int)
    strength, counts = 1 / max(rho, 1e-6) - 1, np.arange(votes.sum(axis=1).max(initial=0) + 1)
    means = accuracy, (1 - accuracy) / (votes.shape[1] - 1), 1.0
    true, other, whole = (gammaln(counts + strength * x) - gammaln(strength * x) for x in means)
    sums = other[votes].sum(axis=1) - whole[votes.sum(axis=1)]
    return sums[:, None] + (true - other)[votes]
