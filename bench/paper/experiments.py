"""Each experiment is seeded, and returns its measurements by name."""

import math
import warnings
from collections import defaultdict

import numpy as np

import dsfast
from dsfast import simulate

SKEWED = [0.3, 0.7]
"""The paper assumes that the classes are not balanced."""


def weak_crowd(n_workers):
    """A fifth are experts and the rest guess, so that nu rules the exponent."""
    return np.where(np.arange(n_workers) < n_workers / 5, 0.9, 0.5)


def strong_crowd(n_workers):
    """All alike, so that the KL term rules."""
    return np.full(n_workers, 0.75)


def error(crowd, method="projected_em", among=slice(None), **options):
    labels = dsfast.aggregate(crowd.votes, method, **options).labels
    return np.mean((labels != crowd.truth)[among])


def oracle_error(crowd):
    """The error of the best rule for one who knows the accuracies, and assumes even classes."""
    model = dsfast.one_coin_model(dict(enumerate(crowd.accuracy)), [0, 1])
    return np.mean(model.predict(crowd.votes).labels != crowd.truth)


def sweep(measure, points, n_draws=1):
    """An array over the points for each figure of measure(point, seed), averaged over the draws."""
    curves = defaultdict(list)
    for point in points:
        draws = [measure(point, seed) for seed in range(n_draws)]
        for name in draws[0]:
            curves[name].append(np.mean([draw[name] for draw in draws]))
    return {name: np.array(values) for name, values in curves.items()}


def rates(accuracies, sizes, n_tasks):
    """Theorem 3.1: the error against the number of workers, also after a single step."""

    def measure(n_workers, seed):
        p = accuracies(n_workers)
        crowd = simulate.one_coin(n_tasks, n_workers, p, class_prior=SKEWED, seed=seed)
        return {
            "majority vote": error(crowd, "majority"),
            "one step": error(crowd, init="moments_plug_in", max_iter=1),
            "projected EM": error(crowd, init="moments_plug_in"),
            "oracle": oracle_error(crowd),
            "Bhattacharyya bound": np.prod(2 * np.sqrt(p * (1 - p))) / 2,
        }

    return sweep(measure, sizes)


def phase_transition(n_workers, deltas, n_tasks):
    """Theorem 4.1: n^delta experts among spammers."""

    def measure(delta, seed):
        n_experts = math.ceil(round(n_workers**delta, 9))
        crowd = simulate.experts_among_spammers(
            n_tasks, n_workers, n_experts, class_prior=SKEWED, seed=seed
        )
        return {"majority vote": error(crowd, "majority"), "projected EM": error(crowd)}

    return sweep(measure, deltas)


def two_types(task_counts, n_workers=100, n_draws=1):
    """Theorems 4.2 and 4.3, and what the misfit score and EBCC make of the rare tasks."""

    def measure(n_tasks, seed):
        crowd = simulate.two_types(n_tasks, n_workers, seed=seed)
        result, rare = dsfast.aggregate(crowd.votes, "projected_em"), crowd.task_type == 1
        misfits = dsfast.diagnose(crowd.votes, result).misfit < -3
        return {
            "projected EM": np.mean(result.labels != crowd.truth),
            "majority vote": error(crowd, "majority"),
            "EBCC": error(crowd, "ebcc"),
            "default method": error(crowd, "auto"),
            "rare tasks flagged": misfits[rare].mean(),
            "common tasks flagged": misfits[~rare].mean(),
        }

    return sweep(measure, task_counts, n_draws)


def intervals(n_tasks, n_workers, labels_per_task, n_draws, method="projected_em"):
    """Theorem 3.2: the workers' standardised errors, and how often their intervals cover."""
    found = defaultdict(list)
    for seed in range(n_draws):
        p = np.random.default_rng([1, seed]).uniform(0.6, 0.9, n_workers)
        crowd = simulate.one_coin(n_tasks, n_workers, p, labels_per_task=labels_per_task, seed=seed)
        report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes, method))
        counts = np.bincount(crowd.votes.to_csr()[1])
        found["z"].append((report.accuracy - p) / np.sqrt(p * (1 - p) / counts))
        for name, (low, high) in {
            "paper's variance": report.intervals(variance="paper"),
            "observed information": report.intervals(),
            "band": report.intervals(simultaneous=True),
        }.items():
            covers = (low <= p) & (p <= high)
            found[name].append(covers.all() if name == "band" else covers.mean())
    return {name: np.ravel(v) if name == "z" else np.mean(v) for name, v in found.items()}


def projection_gap(projections, n_tasks):
    """Theorem 5.1: how far the posteriors of ten iterations get from those of classical EM."""
    votes = simulate.one_coin(n_tasks, 20, np.linspace(0.6, 0.8, 20), class_prior=SKEWED).votes

    def iterates(projection):
        options = {"projection": projection, "init": "votes", "tol": 0}
        fits = (
            dsfast.aggregate(votes, "projected_em", max_iter=i + 1, **options) for i in range(10)
        )
        return np.array([fit.proba for fit in fits])

    classical = iterates(0)
    return np.array([np.abs(iterates(projection) - classical).max() for projection in projections])


def initializer_bias(label_counts, n_tasks, n_draws=1):
    """Proposition 3.1: the estimated share of the commoner class, which is 0.7."""

    def measure(labels_per_task, seed):
        p = np.linspace(0.55, 0.85, 200)
        crowd = simulate.one_coin(
            n_tasks, 200, p, class_prior=SKEWED, labels_per_task=labels_per_task, seed=seed
        )
        return {
            name: dsfast.estimate_moments(crowd.votes, form=form).class_share
            for name, form in {"plug-in": "plug_in", "U-statistic": "u_statistic"}.items()
        }

    return sweep(measure, label_counts, n_draws)


def initializer_at_balance(shares, n_tasks, n_draws):
    """The error of one step from each start. A start that is refused counts as a coin toss."""

    def start_error(crowd, init):
        with warnings.catch_warnings(action="ignore"):
            try:
                return error(crowd, init=init, max_iter=1)
            except ValueError:
                return 0.5

    def measure(share, seed):
        p, prior = np.linspace(0.55, 0.85, 50), [1 - share, share]
        crowd = simulate.one_coin(n_tasks, 50, p, class_prior=prior, labels_per_task=9, seed=seed)
        starts = {"plug-in": "moments_plug_in", "U-statistic": "moments", "votes": "votes"}
        return {name: start_error(crowd, init) for name, init in starts.items()}

    return sweep(measure, shares, n_draws)
