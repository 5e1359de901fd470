"""How far workers err on the same tasks, and the error that this leaves however many there are.

Each task draws its own chances of the labels from a Dirichlet distribution, whose mean gives the
truth `accuracy`. Two labels of a task with a known truth then have the correlation `rho`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from .._core.distinct import distinct_cells
from .._utils.types import Floats

ASSUMED, MOST = 0.4, 0.6
"""Of the agreement beyond chance, the share that comes from the task and not from its truth."""
LEAST_LABELS = 4
"""With fewer on a task, a crowd that errs together gives the same votes as a better one."""
_PLAUSIBLE = 2.0
"""In nats from the likeliest: a 95% interval."""
_SHARES = np.arange(0, 20 * MOST + 1) / 20
_MOST_CELLS, _LEAST_TASKS = 200_000, 2000
SIZES = np.array([1, 3, 5, 9, 15, 31, 99, 9999])
_SIMULATED, _MOST_RIVALS = 4000, 9


class SharedErrors(NamedTuple):
    rho: float
    accuracy: float
    is_assumed: bool
    """Whether the labels would also allow independent workers."""

    def errors(self, n_classes: int) -> Floats:
        """Of a vote at each of the SIZES, by simulation. 0 where no errors are shared."""
        if not self.rho:
            return np.zeros(len(SIZES))
        rng, n_rivals = np.random.default_rng(0), min(n_classes - 1, _MOST_RIVALS)
        mean = np.append(self.accuracy, np.full(n_rivals, (1 - self.accuracy) / n_rivals))
        chances = rng.dirichlet((1 / self.rho - 1) * mean.clip(1e-9), _SIMULATED)
        votes = rng.multinomial(SIZES[:, None], chances)
        is_top = votes == votes.max(axis=2, keepdims=True)
        return np.minimum.accumulate(1 - (is_top[..., 0] / is_top.sum(axis=2)).mean(axis=1))


def find_shared_errors(tally: Floats) -> SharedErrors:
    """From the votes [task, class]: none if that is clear, else the likely share nearest 0.4."""
    n_classes, tally = tally.shape[1], tally[np.einsum("tk->t", tally) > 1]
    step = -(-len(tally) // max(_MOST_CELLS // n_classes, _LEAST_TASKS))
    _, cells, repeats = distinct_cells(tally[::step].copy().view(np.uint8))
    votes = cells.view(float)
    sizes, shares = votes.sum(axis=1), repeats @ votes / (repeats @ votes).sum()
    agreement = np.average((votes * (votes - 1)).sum(axis=1) / (sizes * (sizes - 1)), None, repeats)
    chance = shares @ shares
    rho = _SHARES * np.clip((agreement - chance) / max(1 - chance, 1e-9), 0, 1)
    # The accuracy at which each rho gives the agreement that was seen.
    excess = (n_classes * (agreement - rho) / (1 - rho) - 1).clip(0)
    accuracy = ((1 + np.sqrt((n_classes - 1) * excess)) / n_classes).clip(max=1 - 1e-9)
    telling = sizes >= LEAST_LABELS
    fits = np.array(
        [
            repeats[telling] @ _log_likelihoods(votes[telling].astype(int), *parameters)
            for parameters in zip(rho, accuracy, strict=True)
        ]
    )
    is_likely = fits > fits.max() - _PLAUSIBLE
    at = int(np.where(is_likely, np.abs(_SHARES - ASSUMED), np.inf).argmin())
    at = 0 if is_likely[0] and _SHARES[at] < ASSUMED else at
    return SharedErrors(float(rho[at]), float(accuracy[at]), bool(is_likely[0] and rho[at] > 0))


def _log_likelihoods(votes: Any, rho: float, accuracy: float) -> Floats:
    """[pattern]: of how its votes divide, whichever class is true, but for a constant."""
    strength, counts = 1 / max(rho, 1e-6) - 1, np.arange(votes.sum(axis=1).max(initial=0) + 1)
    means = accuracy, (1 - accuracy) / (votes.shape[1] - 1), 1.0
    true, other, whole = (gammaln(counts + strength * x) - gammaln(strength * x) for x in means)
    sums = other[votes].sum(axis=1) - whole[votes.sum(axis=1)]
    return sums + logsumexp((true - other)[votes], axis=1) if len(votes) else sums
