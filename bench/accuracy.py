"""Rewrite the tables of docs/accuracy.md, but for that of the standard sets."""

import argparse
from functools import partial

import datasets
import peers
from crowdkit.aggregation import DawidSkene, OneCoinDawidSkene
from pages import rewrite, table

import dsfast

OURS = [
    "auto",
    "shrunk",
    "ebcc",
    "wawa",
    "dawid_skene",
    "minimax_entropy",
    "mace",
    "glad",
    "projected_em",
]
CROWD_KIT = {f"crowd-kit {x.__name__}": x for x in (DawidSkene, OneCoinDawidSkene)}
USUAL = {"auto": "auto", "dawid_skene": "dawid_skene", "crowd-kit DawidSkene": DawidSkene}


def named(*methods):
    return {method: method for method in methods}


def summary(sets, methods, metric="accuracy", **options):
    """A row of cells for each method."""
    found = dsfast.benchmark(sets, methods, metric=metric, **{"n_seeds": 1} | options)
    rows = found.summary_frame().sort_values("gain", ascending=False)
    scale, digits = (100, 2) if metric == "accuracy" else (1, 3)

    def cells(x):
        gains = [f"{scale * y:+.{digits}f}" for y in (x.gain, x.gain_low, x.gain_high, x.worst)]
        paired = ["{} ({} to {})".format(*gains), f"{x.wins}, {x.losses}", gains[-1]]
        return [
            x.method + f" ({x.n_sets} sets)" * (x.n_sets < len(sets)),
            f"{scale * getattr(x, metric):.{digits}f}",
            *(paired if x.wins or x.losses else ["", "", ""]),
            *(f"{y:.3f}".replace("nan", "") for y in (x.log_loss, x.calibration_error)),
        ]

    families = found.summary_frame("family")["family"].nunique()
    return f"sets: {len(sets)}, families: {families}", list(map(cells, rows.itertuples()))


def write(marker, summaries, metric="Accuracy"):
    """One table, with each of these summaries under its title."""
    headings = ["Method", metric, "Gain (95%)", "Wins, losses", "Worst", "Log-loss", "Calibration"]
    rows = []
    for title, (sizes, own) in summaries.items():
        rows += [[f"**{title}** ({sizes})", *[""] * (len(headings) - 1)], *own]
    rewrite("accuracy.md", marker, table(headings, rows))


def by_family(sets, **options):
    """A column for each method, with its worst gain over the vote."""
    rows = dsfast.benchmark(sets, ["auto", "dawid_skene"], **options).summary_frame("family")
    worst = (100 * rows["worst"]).map(" ({:+.1f})".format).where(rows["method"] != "majority", "")
    rows["cell"] = (100 * rows["accuracy"]).map("{:.1f}".format) + worst
    return rows.pivot(index="family", columns="method", values="cell")


def listed(votes):
    """The default's answers for these classes, when it is told of 33."""
    codes = dsfast.LabelMatrix.from_csr(*votes.to_csr(), n_workers=votes.n_workers, n_classes=33)
    proba = dsfast.aggregate(codes).proba[:, : votes.n_classes]
    return proba / proba.sum(axis=1, keepdims=True)


def main(data, more):
    crowds = datasets.in_families(dsfast.read_sets(data))
    others = {name: x for name, x in dsfast.read_sets(more).items() if len(x[1]) >= 100}
    judges, rules = (
        {x: y for x, y in others.items() if x.startswith(k)} for k in ("judges", "rules")
    )
    people = {x.partition("/")[2]: y for x, y in others.items() if x not in judges | rules}

    write("crowds", {"Human crowds": summary(crowds, named(*OURS, "kos") | CROWD_KIT)})
    usual = USUAL | named("ebcc", "minimax_entropy")
    for_rules = named("auto", "dawid_skene") | {"Snorkel": peers.snorkel}
    kinds = {
        "Other people": summary(people, usual),
        "Model judges": summary(judges, usual),
        "Rules": summary(rules, for_rules, n_seeds=3),
        "With a classifier": summary(*peers.with_classifier(data), baseline="auto"),
    }
    write("kinds", kinds)

    ordered = datasets.ordered(data, more)
    methods = named("ratings", "auto") | {"mean": peers.mean}
    options = {"metric": "rank_correlation", "baseline": "mean"}
    spammed = {name: partial(datasets.with_spammers, *x) for name, x in ordered.items()}
    ratings = {
        "As they are": summary(ordered, methods, **options),
        "With 30% spammers": summary(spammed, methods, n_seeds=5, **options),
    }
    write("ratings", ratings, "Rank correlation")

    forms = {"one fit": "auto", "listed": listed}
    online = {"updated": partial(peers.in_batches, method="auto"), "stream": peers.streamed}
    found = {
        "Human crowds": summary(crowds, forms | online, baseline="one fit"),
        "32 classes": summary(datasets.with_32_classes(), forms, baseline="one fit", n_seeds=3),
    }
    write("forms", found)

    hard = {
        "Altered crowds": by_family(datasets.altered(crowds), n_seeds=1),
        "Projects": by_family(dsfast.simulate.projects(), n_seeds=5),
        "Special projects": by_family(dsfast.simulate.special_projects()),
    }
    rows = []
    for title, own in hard.items():
        rows += [[f"**{title}**", "", "", ""], *own.itertuples()]
    rewrite("accuracy.md", "hard", table(["Family", *own], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", help="human crowds, as dsfast.read_sets takes them")
    parser.add_argument("more", metavar="MORE", help="sets of other kinds, with a sets.csv")
    main(**vars(parser.parse_args()))
