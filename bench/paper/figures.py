"""Each figure runs its experiments at full size, and draws them on two axes."""

from statistics import NormalDist

import numpy as np

from . import experiments

STYLES = {
    "projected EM": "o-C0",
    "majority vote": "s-C1",
    "one step": "^-C2",
    "oracle": "x--k",
    "Bhattacharyya bound": ":k",
    "EBCC": "d-C2",
    "default method": "v-C4",
}


def draw(axes, points, curves, **settings):
    for name, values in curves.items():
        axes.plot(points, values, STYLES.get(name, "o-"), label=name)
    axes.set(**settings)
    axes.legend()


def rates(left, right):
    # Odd numbers of experts never tie, so no rule gains by how it breaks ties.
    for axes, crowd, sizes, title in [
        (left, experiments.weak_crowd, range(15, 76, 10), "Weak: a fifth at 0.9, the rest at 0.5"),
        (right, experiments.strong_crowd, range(5, 42, 6), "Strong: all at 0.75"),
    ]:
        curves = experiments.rates(crowd, sizes, n_tasks=200_000)
        draw(axes, sizes, curves, yscale="log", xlabel="workers", ylabel="error", title=title)
        axes.legend(loc="lower left")


def phase_transition(left, right):
    deltas = np.linspace(0.2, 0.8, 13)
    for n_workers in (64, 512, 4096):
        curves = experiments.phase_transition(n_workers, deltas, n_tasks=2000)
        for axes, name in ((left, "majority vote"), (right, "projected EM")):
            labelled = {f"n = {n_workers}": curves[name]}
            settings = {"xlabel": r"$\delta$, for $n^\delta$ experts", "ylim": (-0.02, 0.52)}
            draw(axes, deltas, labelled, ylabel="error", title=name.capitalize(), **settings)
    right.set_title("Projected EM")
    left.axhline(NormalDist().cdf(-1), color="k", linestyle=":", label=r"$\Phi(-1)$")
    left.legend()


def two_types(left, right):
    counts = [400, 1000, 2500, 6400]
    curves = experiments.two_types(counts, n_draws=3)
    flagged = {name: curves.pop(name) for name in list(curves) if name.endswith("flagged")}
    settings = {"xscale": "log", "xlabel": "tasks, m"}
    left.plot(counts, 0.5 / np.sqrt(counts), ":k", label=r"$1 / (2 \sqrt{m})$")
    draw(left, counts, curves, ylabel="error", title="100 workers, two types of task", **settings)
    draw(right, counts, flagged, ylabel="share of tasks", title="Misfit below -3", **settings)
    for axes in (left, right):
        axes.set_xticks(counts, map(str, counts))
        axes.minorticks_off()


def intervals(left, right):
    designs = {
        "30 workers,\nfull": (1000, 30, None, 60),
        "5 workers,\nfull": (1000, 5, None, 300),
        "5 labels\na task": (5000, 50, 5, 40),
        "3 labels\na task": (5000, 50, 3, 40),
    }
    found = [experiments.intervals(*design) for design in designs.values()]
    grid = np.linspace(-4, 4, 41)
    left.hist(found[0]["z"], grid, density=True, label="estimates")
    left.plot(grid, [NormalDist().pdf(z) for z in grid], "k", label="N(0, 1)")
    left.set(xlabel="standardised error of a worker's accuracy", title="30 workers, full")
    left.legend(loc="upper left")
    right.axhspan(0.92, 0.98, color="0.92")
    for name, marker in (("observed information", "o"), ("paper's variance", "x")):
        right.plot(list(designs), [design[name] for design in found], marker, ms=7, label=name)
    right.set(ylabel="coverage", title="95% intervals", ylim=(0.7, 1), xlim=(-0.5, 3.5))
    right.legend(loc="lower left")


def initializer(left, right):
    counts = [2, 3, 5, 10, 20, 50, 200]
    left.axhline(0.7, color="k", linestyle=":", label="truth")
    bias = experiments.initializer_bias(counts, n_tasks=20_000, n_draws=8)
    settings = {"xscale": "log", "xlabel": "labels per task", "ylabel": "estimated class share"}
    draw(left, counts, bias, title="Bias of the moment estimator", **settings)
    shares = [0.5, 0.52, 0.54, 0.57, 0.6, 0.65, 0.7, 0.8]
    errors = experiments.initializer_at_balance(shares, n_tasks=2000, n_draws=30)
    settings = {"xlabel": "share of the commoner class", "ylabel": "error after one step"}
    draw(right, shares, errors, title="Starts near balance", **settings)


def projection(axes):
    projections = np.linspace(0.01, 0.35, 18)
    axes.axvline(0.2, color="k", linestyle=":", label="1 - the best accuracy")
    gaps = {"projected - classical": experiments.projection_gap(projections, n_tasks=5000)}
    settings = {"xlabel": r"projection, $\lambda$", "ylabel": "largest gap in a posterior"}
    draw(axes, projections, gaps, title="Accuracies from 0.6 to 0.8", **settings)


PANELS = {rates: 2, phase_transition: 2, two_types: 2, intervals: 2, initializer: 2, projection: 1}
