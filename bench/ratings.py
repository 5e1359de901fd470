"""Rewrite the tables of docs/ratings.md, docs/questions.md and docs/agreement.md."""

import argparse
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
from pages import rewrite, table
from scipy.stats import spearmanr

import dsfast


def coverage(n_draws=1000):
    rng, found = np.random.default_rng(1), {}

    def figures(n_tasks, n_workers, shares, knows, blank):
        size = n_tasks, n_workers
        truth, guesses = (rng.choice(len(shares), x, p=shares) for x in ((n_tasks, 1), size))
        cells = np.where(rng.random(size) < knows, truth, guesses)
        cells[rng.random(size) < blank] = -1
        votes = dsfast.LabelMatrix.from_dense(cells, ordered=True, classes=range(len(shares)))
        return dsfast.agreement(votes).to_frame().set_index("figure")

    for crowd in [
        (2, [0.5, 0.5], 0.8, 0),
        (2, [0.95, 0.05], 0.7, 0),
        (3, [0.5, 0.5], 0.98, 0),
        (3, [0.5, 0.5], 0, 0),
        (4, [0.9, 0.07, 0.03], 0.8, 0),
        (5, [0.1, 0.2, 0.4, 0.2, 0.1], 0.6, 0.3),
        (10, [0.7, 0.2, 0.1], 0.8, 0.1),
    ]:
        true = figures(1_000_000, *crowd)["value"]
        for n_tasks in (20, 100, 1000):
            draws = pd.concat(figures(n_tasks, *crowd).assign(true=true) for _ in range(n_draws))
            holds = draws.dropna().eval("low <= true <= high").groupby("figure", sort=False).mean()
            found.setdefault(n_tasks, []).append(100 * holds)
    rows = [
        [
            f"{n_tasks:,}",
            *(f"{x.min():.0f} to {x.max():.0f}%" for _, x in pd.DataFrame(each).items()),
        ]
        for n_tasks, each in found.items()
    ]
    rewrite("agreement.md", "coverage", table(["Tasks", *true.index], rows))


def biased_raters(n_workers, seed=0, n_tasks=2000):
    """Three ratings a task, from 1 to 5."""
    rng = np.random.default_rng(seed)
    score, task = rng.normal(0, 0.9, n_tasks), np.arange(n_tasks).repeat(3)
    worker = rng.integers(n_workers, size=len(task))
    offset, slope, noise = rng.uniform([-0.8, 0.5, 0.3], [0.8, 1.4, 1.2], (n_workers, 3))[worker].T
    label = 3 + offset + slope * score[task] + noise * rng.normal(size=len(task))
    labels = pd.DataFrame({"task": task, "worker": worker, "label": label.round().clip(1, 5)})
    return labels, pd.Series(3 + score)


def ratings(families):
    def measure(labels, truth):
        ours = dsfast.aggregate(labels, "ratings").task_frame().set_index("task").loc[truth.index]
        mean = labels.groupby("task")["label"].mean()[truth.index]
        covered = ((ours["score"] - truth).abs() <= 1.96 * ours["score_error"]).mean()
        return spearmanr(mean, truth)[0], spearmanr(ours["score"], truth)[0], covered

    families["Simulated: 50 biased workers, 3 per task"] = [biased_raters(50)]
    found = {name: np.mean([measure(*x) for x in sets], axis=0) for name, sets in families.items()}
    rows = [[name, f"{x[0]:.3f}", f"{x[1]:.3f}", f"{x[2]:.0%}"] for name, x in found.items()]
    rewrite("ratings.md", "ratings", table(["Family", "Mean", "`ratings`", "Covered"], rows))


def continuous(folder):
    """A set's ratings before they were made classes, with their truth. None if it has none."""
    if not (path := Path(folder, "values.csv.gz")).exists():
        return None
    truth = pd.read_csv(path.with_name("truth_values.csv.gz"), index_col="task")["value"]
    return pd.read_csv(path).rename(columns={"value": "label"}), truth


def options(folder, names, sets):
    def chances(labels, method):
        result = dsfast.aggregate(dsfast.LabelMatrix.from_frame(labels, classes=[0, 1]), method)
        return pd.Series(result.proba[:, 1], result.tasks)

    def accuracies(labels, truth):
        apart = pd.concat(chances(part, "auto") for _, part in labels.groupby("class"))
        for p in (chances(labels, "majority"), apart, chances(labels, "auto")):
            p = p[truth.index]
            yield 100 * np.where(np.isclose(p, 0.5), 0.5, (p > 0.5) == truth).mean()

    rng, rows = np.random.default_rng(0), []
    for name in names:
        labels, truth = sets[name]
        labels = labels.merge(pd.read_csv(f"{folder}/{name}/tasks.csv.gz"))
        workers, crowds = labels["worker"].unique(), {"all": [labels]}
        if len(labels) == len(workers) * len(truth):
            drawn = (rng.choice(workers, 5, replace=False) for _ in range(30))
            crowds["5, in 30 draws"] = [labels[labels["worker"].isin(x)] for x in drawn]
        for kind, crowd in crowds.items():
            means = np.mean([list(accuracies(x, truth)) for x in crowd], axis=0)
            rows.append([name, f"{len(truth):,}", kind, *(f"{x:.1f}" for x in means)])
    headings = ["Set", "Options judged", "Workers", "Majority", "A fit for each", "One fit"]
    rewrite("questions.md", "options", table(headings, rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", metavar="DATA MORE", help="as accuracy.py takes them")
    if folders := parser.parse_args().folders:
        data, more = folders
        index, sets = pd.read_csv(f"{more}/sets.csv"), datasets.load(more)
        families = {"adult": [datasets.load(data)["adult"]]}
        for name, family in index.loc[index["ordered"], ["name", "family"]].to_numpy():
            families.setdefault(family, []).append(sets[name])
            if exact := continuous(f"{more}/{name}"):
                families.setdefault(f"{family}, continuous", []).append(exact)
        ratings(families)
        options(more, index.loc[index["kind"] == "multilabel", "name"], sets)
    coverage()


if __name__ == "__main__":
    main()
