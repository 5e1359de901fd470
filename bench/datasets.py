"""The data sets of the benchmarks: real ones as frames, their harder relatives, and crowds."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import dsfast
from dsfast import simulate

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
        raise SystemExit(f"{folder} holds no data set with a truth. See docs/accuracy.md.")
    return sets


def in_families(sets):
    """Sets whose names begin alike, as cf and cf_amt do, share their tasks or their workers."""
    return {"/".join([re.split(r"[_\d]", name)[0], name]): x for name, x in sets.items()}


def altered(sets):
    """Harder relatives of these sets, with the kind of change as the family."""
    rng, found = np.random.default_rng(2024), {}
    for name, (votes, truth) in sets.items():
        for number, (kind, *pair) in enumerate(_relatives(votes.to_frame(), pd.Series(truth), rng)):
            if pair[1].index.isin(pair[0]["task"]).sum() >= 150:
                found[f"{kind}/{name.rpartition('/')[2]} {number}"] = pair
    return found


def _relatives(labels, truth, rng, most_labels=25_000):
    tasks = labels["task"].drop_duplicates().to_numpy()
    if len(labels) > most_labels:  # tasks that have a truth go first
        tasks = tasks[np.argsort(rng.random(len(tasks)) - pd.Index(tasks).isin(truth.index))]
        labels = labels[labels["task"].isin(tasks[: len(tasks) * most_labels // len(labels)])]
    workers, common = np.array(labels["worker"].unique()), truth.value_counts().index
    if len(labels) > 6 * labels["task"].nunique():
        yield (
            "three labels per task",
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


def ordered(data, more):
    """The sets of graded labels."""
    sets = {x.partition("/")[2]: y for x, y in dsfast.read_sets(more).items() if y[0].ordered}
    [(votes, truth)] = dsfast.read_sets(Path(data, "adult")).values()
    return sets | {"adult": (dsfast.LabelMatrix.from_frame(votes.to_frame(), ordered=True), truth)}


def with_spammers(votes, truth, seed, share=0.3):
    """This share of the workers pick any class, evenly."""
    rng, labels = np.random.default_rng(seed), votes.to_frame()
    spammers = rng.choice(votes.workers, round(share * votes.n_workers), replace=False)
    guesses = rng.choice(votes.classes, len(labels))
    labels["label"] = labels["label"].mask(labels["worker"].isin(spammers), guesses)
    return dsfast.LabelMatrix.from_frame(labels, classes=votes.classes, ordered=True), truth


def with_32_classes():
    errors = "independent lenient spammers hard_tasks copies swapped_keys neighbours leaning ring"
    routings = "uneven panel adjudicated tie_break sorted_teams specialists shifts honeypots"
    designs = [{"errors": x} for x in errors.split()] + [{"routing": x} for x in routings.split()]
    falling, found = 1 / np.arange(1, 33), {}
    for design in designs:
        [kind] = design.values()
        accuracy = np.linspace(0.55, 0.95, 7 if kind == "panel" else 30)
        for mix, prior in (("even", None), ("falling", falling / falling.sum())):
            options = design | {"n_classes": 32, "class_prior": prior}
            found[f"{kind}/{mix}"] = partial(
                simulate.project, 4000, len(accuracy), accuracy, **options
            )
    return found
