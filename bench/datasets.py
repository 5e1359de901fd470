"""Real data sets, in either of two layouts.

FOLDER/NAME/labels.csv.gz (task, worker, label) with truth.csv.gz (task, label), or a clone of
github.com/yuan-li/truth-inference-at-scale: data/*/NAME/label.csv (item, worker, label) with
truth.csv (item, truth).
"""

from pathlib import Path

import numpy as np
import pandas as pd

LAYOUTS = {"*/labels.csv.gz": "truth.csv.gz", "data/*/*/label.csv": "truth.csv"}


def load(folder):
    """A dict from each set's name to its frame of labels and its Series of truth."""
    sets = {}
    for pattern, truth_name in LAYOUTS.items():
        for path in sorted(Path(folder).glob(pattern)):
            if (truth_path := path.with_name(truth_name)).exists():
                labels, truth = (
                    pd.read_csv(file).rename(columns={"item": "task", "truth": "label"})
                    for file in (path, truth_path)
                )
                name = path.parent.name
                name = f"{path.parent.parent.name}/{name}" if name in sets else name
                sets[name] = labels, truth.set_index("task")["label"]
    if not sets:
        raise SystemExit(f"{folder} holds no data set with a truth.\n\n{__doc__}")
    return sets


def altered(labels, truth, rng, most_labels=25_000):
    """Harder relatives of one set, as (kind, labels, truth)."""
    tasks = labels["task"].unique()
    if len(labels) > most_labels:  # tasks that have a truth go first
        tasks = tasks[np.argsort(rng.random(len(tasks)) - np.isin(tasks, truth.index))]
        labels = labels[labels["task"].isin(tasks[: len(tasks) * most_labels // len(labels)])]
    workers, common = labels["worker"].unique(), truth.value_counts().index
    if len(labels) > 6 * labels["task"].nunique():
        yield (
            "three labels a task",
            labels.sample(frac=1, random_state=rng).groupby("task").head(3),
            truth,
        )
    if len(workers) > 10:
        half = rng.choice(workers, len(workers) // 2, replace=False)
        yield "half the workers", labels[labels["worker"].isin(half)], truth
    for label in common[:2]:
        kept = truth[(truth == label) | (rng.random(len(truth)) < 0.5 / len(common))]
        yield "one class made common", labels[labels["task"].isin(kept.index)], kept
    if len(common) > 2:
        for group in (common[:1], common[1:2], rng.permutation(common)[: len(common) // 2]):
            yield (
                "classes merged into two",
                labels.assign(label=labels["label"].isin(group)),
                truth.isin(group),
            )


def continuous(folder):
    """A set's ratings before they were made classes, with their truth. None if it has none."""
    if not (path := Path(folder, "values.csv.gz")).exists():
        return None
    truth = pd.read_csv(path.with_name("truth_values.csv.gz"), index_col="task")["value"]
    return pd.read_csv(path).rename(columns={"value": "label"}), truth


def with_spammers(labels, share, seed):
    """This share of the workers pick any of the labels, evenly."""
    rng, workers = np.random.default_rng(seed), labels["worker"].unique()
    spammers = rng.choice(workers, round(share * len(workers)), replace=False)
    guesses = rng.choice(np.unique(labels["label"]), len(labels))
    return labels.assign(label=labels["label"].mask(labels["worker"].isin(spammers), guesses))
