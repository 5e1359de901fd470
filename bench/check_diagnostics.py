"""Compare the diagnostics with the truth, and rewrite the tables of docs/diagnostics.md.

DATA is a folder of real sets, as accuracy.py takes. Without it, only the simulated table is redone.
"""

import argparse

import datasets
import numpy as np
from pages import rewrite, table

import dsfast
from dsfast import simulate

METHODS = ("auto", "projected_em")
LEAST_CHECKED = 20


def one_coin(n_tasks, n_workers, seed, **options):
    accuracy = np.random.default_rng([1, seed]).uniform(0.6, 0.9, n_workers)
    return simulate.one_coin(n_tasks, n_workers, accuracy, seed=seed, **options)


def biased(n_tasks, n_workers, seed, **options):
    rng = np.random.default_rng([1, seed])
    knows = rng.uniform(0.3, 0.9, (n_workers, 4, 1))
    matrices = knows * np.eye(4) + (1 - knows) * rng.dirichlet(np.ones(4), (n_workers, 4))
    return simulate.confusion(n_tasks, n_workers, matrices, seed=seed, **options)


CROWDS = {
    "30 workers, full": (one_coin, 1000, 30, None),
    "5 workers, full": (one_coin, 1000, 5, None),
    "3 workers, full": (one_coin, 1000, 3, None),
    "5 labels a task": (one_coin, 5000, 50, 5),
    "3 labels a task": (one_coin, 5000, 50, 3),
    "3 labels a task, 20 a worker": (one_coin, 2000, 300, 3),
    "5 labels a task, confusion matrices of 4 classes": (biased, 5000, 50, 5),
}


def simulated_row(draw, n_tasks, n_workers, labels_per_task):
    found = []
    for seed in range(1500 // n_workers):
        crowd = draw(n_tasks, n_workers, seed, labels_per_task=labels_per_task)
        found.append([])
        for method in METHODS:
            result = dsfast.aggregate(crowd.votes, method)
            report = dsfast.diagnose(crowd.votes, result)
            error = np.mean(result.labels != crowd.truth)
            found[-1] += [error, report.expected_error, coverage(report, crowd.accuracy)]
    return np.mean(found, axis=0)


def real_row(frame, known):
    votes = dsfast.LabelMatrix.from_frame(frame)
    truth = known.reindex(votes.tasks, fill_value=-1).to_numpy()
    indptr, workers, labels = votes.to_csr()
    label_truth = np.repeat(truth, np.diff(indptr))
    checked = np.bincount(workers, label_truth >= 0)
    right = np.bincount(workers, votes.classes[labels] == label_truth)
    # A share of right labels is the worker's own only if nearly all their labels have a truth.
    judged = checked >= np.maximum(LEAST_CHECKED, 0.9 * np.bincount(workers))
    accuracy = right / np.where(judged, checked, np.nan)
    row = []
    for method in METHODS:
        result = dsfast.aggregate(votes, method)
        report = dsfast.diagnose(votes, result)
        wrong = (result.labels != truth)[truth >= 0]
        row += [wrong.mean(), 1 - report.confidence[truth >= 0].mean(), coverage(report, accuracy)]
        if method == "auto":
            in_order = wrong[np.argsort(np.argsort(report.relabel_order)[truth >= 0])]
            caught = in_order[: len(wrong) // 10].sum() / wrong.sum() if wrong.any() else np.nan
    return [*row, caught]


def plan_row(frame, known):
    """The errors planned and reached at the set's usual number of labels, or None if few."""
    frame = frame[frame["task"].isin(known.index)]
    sizes = frame["task"].value_counts()
    if (most := int(sizes.median())) < 6:
        return None
    frame = frame[frame["task"].isin(sizes.index[sizes >= most])].sample(frac=1, random_state=0)
    few, many = (frame.groupby("task").head(n) for n in (3, most))
    first, last = dsfast.aggregate(few), dsfast.aggregate(many)
    errors = [1 - dsfast.evaluate(result, known).accuracy for result in (first, last)]
    planned = float(dsfast.diagnose(few, first).error_with(most))
    return [most, *(f"{100 * x:.1f}" for x in (errors[0], planned, errors[1]))]


def coverage(report, accuracy):
    covered = (report.accuracy_low <= accuracy) & (accuracy <= report.accuracy_high)
    n_known = np.isfinite(accuracy).sum()
    return covered.sum() / n_known if n_known else np.nan


def rewrite_table(marker, first_heading, rows, *more_headings):
    each = [heading for m in METHODS for heading in (f"`{m}`: error", "expected", "covered")]
    headings = [first_heading, *each, *more_headings]
    cells = [
        [name, *("-" if np.isnan(share) else f"{100 * share:.1f}" for share in row)]
        for name, row in rows.items()
    ]
    rewrite("diagnostics.md", marker, table(headings, cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", nargs="?")
    if data := parser.parse_args().data:
        sets = datasets.load(data)
        plans = [[name, *row] for name, pair in sets.items() if (row := plan_row(*pair))]
        headings = ["Set", "Labels a task", "Error at 3", "Planned", "Reached"]
        rewrite("diagnostics.md", "plans", table(headings, plans))
        rows = {name: real_row(*pair) for name, pair in sets.items()}
        rows["**mean**"] = np.nanmean(list(rows.values()), axis=0)
        rewrite_table("real", "Set", rows, "Errors in first tenth")
    rows = {name: simulated_row(*design) for name, design in CROWDS.items()}
    rewrite_table("simulated", "Crowd", rows)


if __name__ == "__main__":
    main()
