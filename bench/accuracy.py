"""Rewrite the tables of docs/accuracy.md, each of which is one call of dsfast.benchmark."""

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


def summary(marker, sets, methods, metric="accuracy", **options):
    """A row for each method."""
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
    headings = [f"Sets: {len(sets)}, families: {families}", metric.replace("_", " ").capitalize()]
    headings += ["Gain (95%)", "Wins, losses", "Worst", "Log-loss", "Calibration"]
    rewrite("accuracy.md", marker, table(headings, map(cells, rows.itertuples())))
    return found


def breakdown(marker, found, by, worst=False):
    """A row for each set or family, and a column for each method."""
    rows = found.summary_frame(by)
    rows["cell"] = (100 * rows["accuracy"]).map("{:.1f}".format)
    rows["cell"] += (100 * rows["worst"]).map(" ({:+.1f})".format) if worst else ""
    rows[by] = rows[by].str.rpartition("/")[2]
    wide = rows.pivot(index=by, columns="method", values="cell")[rows["method"].unique()]
    rewrite("accuracy.md", marker, table([by.capitalize(), *wide], wide.fillna("").itertuples()))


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

    methods = named(*OURS, "kos") | CROWD_KIT
    breakdown("sets", summary("crowds", crowds, methods), "set")
    summary("online", crowds, {x: partial(peers.in_batches, method=x) for x in OURS[:5]})
    summary("stream", crowds, {"auto": "auto", "stream": peers.streamed}, baseline="auto")
    summary("people", people, USUAL | named("minimax_entropy"))
    summary("judges", judges, USUAL | named("minimax_entropy"))
    summary("rules", rules, named("auto", "dawid_skene") | {"Snorkel": peers.snorkel}, n_seeds=3)
    summary("classifier", *peers.with_classifier(data), baseline="auto")

    ordered = datasets.ordered(data, more)
    methods = named("ratings", "auto") | {"mean": peers.mean}
    options = {"metric": "rank_correlation", "baseline": "mean"}
    summary("ratings", ordered, methods, **options)
    spammed = {name: partial(datasets.with_spammers, *x) for name, x in ordered.items()}
    summary("spammers", spammed, methods, n_seeds=5, **options)

    found = summary("projects", dsfast.simulate.projects(), ["auto", "dawid_skene"], n_seeds=5)
    breakdown("routings", found, "family", worst=True)
    found = dsfast.benchmark(dsfast.simulate.special_projects(), ["auto", "dawid_skene"])
    breakdown("special", found, "family", worst=True)
    found = dsfast.benchmark(datasets.altered(crowds), [*OURS[:3], "dawid_skene"], n_seeds=1)
    breakdown("altered", found, "family", worst=True)
    found = dsfast.benchmark(datasets.simulated(), ["auto", "projected_em", "dawid_skene"])
    breakdown("simulated", found, "set")

    forms = {"tables": "auto", "listed": listed}
    summary("listed-crowds", crowds, forms, baseline="tables")
    summary("listed-projects", datasets.with_32_classes(), forms, baseline="tables", n_seeds=3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", help="human crowds, as dsfast.read_sets takes them")
    parser.add_argument("more", metavar="MORE", help="sets of other kinds, with a sets.csv")
    main(**vars(parser.parse_args()))
