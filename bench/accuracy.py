"""Run every method and crowd-kit over real data sets, and rewrite docs/accuracy.md."""

import argparse
from itertools import product

import datasets
import numpy as np
import pandas as pd
from crowdkit import aggregation
from pages import rewrite, table

import dsfast
from dsfast import simulate

PAGE = "accuracy.md"
METHODS = [
    "auto",
    "shrunk",
    "ebcc",
    "wawa",
    "dawid_skene",
    "mace",
    "glad",
    "projected_em",
    "majority",
]
BESIDE_THE_VOTE = ["auto", "dawid_skene", "majority"]
N_BATCHES = 20


def crowd_kit(aggregator, labels):
    def run(votes):
        proba = aggregator().fit_predict_proba(labels)
        return proba.loc[votes.tasks, votes.classes].to_numpy()

    return run


def scores(labels, truth, methods):
    """A frame of each method's scores."""
    return dsfast.compare(labels, truth, methods).to_frame()


def in_batches(labels, truth, method):
    """The accuracy of a model that was fitted on one batch and updated with the others."""
    votes = dsfast.LabelMatrix.from_frame(labels)
    batch = np.random.default_rng(0).permutation(votes.n_tasks) % N_BATCHES
    first, *rest = (
        dsfast.LabelMatrix.from_frame(part, classes=votes.classes)
        for _, part in labels.groupby(batch[pd.factorize(labels["task"])[0]])
    )
    model = dsfast.aggregate(first, method).model
    for later in rest:
        model = model.update(later)
    return dsfast.evaluate(model.predict(votes), truth).accuracy


def real(sets):
    found = {}
    for name, (labels, truth) in sets.items():
        rivals = {
            f"crowd-kit {kind.__name__}": crowd_kit(kind, labels)
            for kind in (aggregation.DawidSkene, aggregation.MajorityVote)
        }
        found[name] = scores(labels, truth, {**{m: m for m in METHODS}, **rivals})
        found[name]["online"] = pd.Series({m: in_batches(labels, truth, m) for m in METHODS})
    every = pd.concat(found)
    accuracy = 100 * every["accuracy"].unstack(sort=False)
    gain, means = accuracy.sub(accuracy["majority"], axis=0), every.groupby(level=1).mean()
    rows = [
        [
            f"`{method}`" if method in METHODS else method,
            f"{accuracy[method].mean():.2f}",
            f"{gain[method].min():+.2f}",
            f"{means.log_loss[method]:.3f}",
            f"{means.calibration_error[method]:.3f}",
            f"{100 * means.online[method]:.2f}" if method in METHODS else "-",
        ]
        for method in accuracy.mean().sort_values(ascending=False).index
    ]
    headings = ["Accuracy %", "Worst against majority", "Log-loss", "Calibration error"]
    rewrite(PAGE, "means", table([f"Mean of {len(sets)} sets", *headings, "In 20 batches %"], rows))
    shown = accuracy.drop(columns="crowd-kit MajorityVote").round(1)
    rows = [
        [name, *(f"**{x:.1f}**" if x == row.max() else f"{x:.1f}" for x in row)]
        for name, row in shown.iterrows()
    ]
    rewrite(PAGE, "sets", table(["Set", *shown.columns], rows))


def by_kind(sets, index):
    """Means within a family of sets, and then over the families of a kind."""
    index = index[index["with_truth"] >= 100].set_index("name")
    found = pd.concat({name: scores(*sets[name], BESIDE_THE_VOTE) for name in index.index})
    found = found.rename_axis(["name", "method"]).join(index[["kind", "family"]])
    found["kind"] = found["kind"].where(found["kind"].isin(["judges", "rules"]), "people")
    rows = []
    for kind, of_kind in found.groupby("kind"):
        families = of_kind.groupby(["method", "family"])[["accuracy", "log_loss"]].mean()
        means = families.groupby("method").mean().loc[BESIDE_THE_VOTE].itertuples()
        accuracy = 100 * of_kind["accuracy"].unstack()
        gain = accuracy["auto"] - accuracy["majority"]
        sizes = f"{len(accuracy)} in {of_kind['family'].nunique()}"
        cells = [f"{100 * x.accuracy:.1f} ({x.log_loss:.2f})" for x in means]
        rows.append([kind, sizes, *cells, f"{gain.min():+.1f}, {gain.idxmin()}"])
    headings = [
        "Labelled by",
        "Sets in families",
        *BESIDE_THE_VOTE,
        "auto's worst against majority",
    ]
    rewrite(PAGE, "kinds", table(headings, rows))


def projects(n_seeds=5):
    routings = "three_each uneven panel adjudicated tie_break escalated spot_checked sorted_teams"
    errors = ["independent", "lenient", "spammers", "hard_tasks", "copies"]
    priors = [(0.5, 0.5), (0.8, 0.2), (0.95, 0.05), (0.25,) * 4, (0.6, 0.25, 0.1, 0.05)]
    found = {}
    designs = product(routings.split(), errors, priors, range(n_seeds))
    for seed, (routing, kind, prior, _) in enumerate(designs):
        n_workers = {"panel": 7, "sorted_teams": 30}.get(routing, 20)
        skill = np.random.default_rng(seed).uniform(0.75, 0.95, n_workers)
        design = {"routing": routing, "errors": kind, "class_prior": prior, "seed": seed}
        crowd = simulate.project(3000, n_workers, skill, n_classes=len(prior), **design)
        accuracy = 100 * scores(crowd.votes, dict(enumerate(crowd.truth)), BESIDE_THE_VOTE).accuracy
        for row in (f"`{routing}`", "all routings"):
            found.setdefault(row, []).append(accuracy)
    rows = []
    for name, draws in sorted(found.items(), key=lambda item: len(item[1])):
        frame = pd.DataFrame(draws)
        worst = frame.sub(frame["majority"], axis=0).min()
        rows.append([name, *(f"{frame[m].mean():.1f} ({worst[m]:+.1f})" for m in BESIDE_THE_VOTE)])
    rewrite(PAGE, "projects", table(["Routing", *BESIDE_THE_VOTE], rows))


def altered(sets):
    rng, methods, gains = np.random.default_rng(2024), ["auto", "shrunk", "ebcc", "dawid_skene"], {}
    for labels, truth in sets.values():
        for kind, *data in datasets.altered(labels, truth, rng):
            if data[1].index.isin(data[0]["task"]).sum() >= 150:
                accuracy = 100 * scores(*data, [*methods, "majority"])["accuracy"]
                for row in (kind, "**all**"):
                    gains.setdefault(row, []).append(accuracy[methods] - accuracy["majority"])
    rows = [
        [kind, len(found), *(f"{np.mean(x):+.2f} ({min(x):+.1f})" for x in np.transpose(found))]
        for kind, found in sorted(gains.items(), reverse=True)
    ]
    rewrite(PAGE, "altered", table(["Alteration", "Sets", *methods], rows))


def simulated():
    rng, methods = np.random.default_rng(7), ["auto", "projected_em", "dawid_skene", "majority"]

    def one_coin(n_workers, **options):
        return simulate.one_coin(5000, n_workers, rng.uniform(0.55, 0.9, n_workers), **options)

    knows = rng.uniform(0.3, 0.9, (50, 4, 1))
    matrices = knows * np.eye(4) + (1 - knows) * rng.dirichlet(np.ones(4), (50, 4))
    crowds = {
        "one coin, 2 classes, 5 labels a task": one_coin(100, labels_per_task=5),
        "the same, classes 9 to 1": one_coin(100, labels_per_task=5, class_prior=[0.9, 0.1]),
        "one coin, 5 classes, 3 a task, 6 a worker": one_coin(2500, labels_per_task=3, n_classes=5),
        "one coin, 10 classes, 5 a task": one_coin(100, labels_per_task=5, n_classes=10),
        "one coin, 50 classes, 3 a task": one_coin(100, labels_per_task=3, n_classes=50),
        "confusion matrices, 4 classes, 5 a task": simulate.confusion(
            5000, 50, matrices, labels_per_task=5
        ),
        "13 experts among 4,096 workers": simulate.experts_among_spammers(2000, 4096, 13),
        "two types of task": simulate.two_types(2500, 100),
    }
    rows = []
    for name, crowd in crowds.items():
        found = scores(crowd.votes, dict(enumerate(crowd.truth)), methods).itertuples()
        rows.append([name, *(f"{100 * x.accuracy:.1f} ({x.calibration_error:.3f})" for x in found)])
    rewrite(PAGE, "simulated", table(["Crowd", *methods], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=datasets.__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument(
        "more", metavar="MORE", nargs="?", help="sets of other kinds, with sets.csv"
    )
    arguments = parser.parse_args()
    found_sets = datasets.load(arguments.folder)
    if arguments.more:
        by_kind(datasets.load(arguments.more), pd.read_csv(f"{arguments.more}/sets.csv"))
    projects()
    real(found_sets)
    altered(found_sets)
    simulated()
