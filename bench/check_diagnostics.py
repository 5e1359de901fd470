"""Compare the diagnostics with the truth, and rewrite the tables of docs/diagnostics.md.

DATA and MORE are the folders of real sets that accuracy.py takes. Without them, only the simulated
table is redone.
"""

import argparse
import warnings

import datasets
import numpy as np
import pandas as pd
from pages import rewrite, table
from scipy.stats import spearmanr

import dsfast
from dsfast import simulate

METHODS = ("auto", "projected_em")
LEAST_CHECKED = 20
AUDIT_SIZE = 150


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
    "5 labels per task": (one_coin, 5000, 50, 5),
    "3 labels per task": (one_coin, 5000, 50, 3),
    "3 labels per task, 20 per worker": (one_coin, 2000, 300, 3),
    "5 labels per task, confusion matrices of 4 classes": (biased, 5000, 50, 5),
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
    return [most, *(percent(x) for x in (errors[0], planned, errors[1]))]


def percent(share):
    return "-" if np.isnan(share) else f"{100 * share:.1f}"


def claims(votes, truth, audit):
    """What the report says of the workers, each with whether the truth bears it out."""
    report = dsfast.diagnose(votes, dsfast.aggregate(votes, audit=audit))
    labels = votes.to_frame().assign(truth=lambda x: x["task"].map(truth)).dropna()
    own = {x: y for x, y in labels.groupby("worker") if len(y) >= LEAST_CHECKED}
    at = np.flatnonzero([worker in own for worker in report.workers])
    right = np.array([(own[x]["label"] == own[x]["truth"]).mean() for x in report.workers[at]])
    flagged = report.workers[at][report.flags[at] != ""]
    pairs = (share_errors(own[a], own[b]) for a, b, *_ in report.pairs if a in own and b in own)
    found = {
        "flags": [skill(own[worker]) < 1 / 3 for worker in flagged],
        "pairs": [holds for holds in pairs if holds is not None],
        "order": [spearmanr(report.accuracy[at], right)[0]],
        "covered": [
            np.mean((report.accuracy_low[at] <= right) & (right <= report.accuracy_high[at]))
        ],
        "teams": [],
    }
    for team in report.best_teams:
        theirs = votes.to_frame().loc[lambda x, team=team: x["worker"].isin(team.workers)]
        fit = dsfast.aggregate(
            theirs, audit={x: audit[x] for x in audit.keys() & {*theirs["task"]}}
        )
        rest = {task: label for task, label in truth.items() if task not in audit}
        found["teams"].append(team.accuracy - dsfast.evaluate(fit, rest).accuracy)
    return found


def skill(labels):
    """0 for the same labels shuffled among the worker's own tasks, and 1 for the truth."""
    given, true = (labels[column].value_counts(normalize=True) for column in ("label", "truth"))
    gain = (labels["label"] == labels["truth"]).mean() - (given * true).sum()
    return gain / max(1 - (true**2).sum(), 1e-9)


def share_errors(first, second):
    """Whether they disagree a fifth less than independent workers would. None on few tasks."""
    both = first.merge(second, on=["task", "truth"])
    if len(both) < LEAST_CHECKED:
        return None
    expected = sum(
        (x["label_x"].value_counts() * x["label_y"].value_counts()).sum() / len(x)
        for _, x in both.groupby("truth")
    )
    return (both["label_x"] != both["label_y"]).sum() < 0.8 * (len(both) - expected)


def claim_rows(sets):
    """By the kind of labeller. An audit needs a set of 300 tasks, nearly all with a truth."""
    found = {}
    for name, (votes, truth) in sets.items():
        kind = {"judges": "Models", "rules": "Rules"}.get(name.partition("/")[0], "People")
        found.setdefault(f"{kind}, no audit", []).append(claims(votes, truth, None))
        if len(truth) >= 0.9 * votes.n_tasks >= 270:
            audit = {x: truth[x] for x in dsfast.draw_audit(votes, AUDIT_SIZE) if x in truth}
            found.setdefault(f"{kind}, audited", []).append(claims(votes, truth, audit))
    for kind, each in sorted(found.items()):
        flags, pairs, order, covered, teams = pd.DataFrame(each).sum()
        yield [
            kind,
            len(each),
            *(f"{sum(x)} of {len(x)}" for x in (flags, pairs)),
            f"{np.nanmedian(order):.2f} ({np.nanmin(order):.2f})",
            percent(np.mean(covered)),
            f"{100 * np.mean(teams):+.1f} ({100 * np.mean(np.abs(teams)):.1f})" if teams else "-",
        ]


def coverage(report, accuracy):
    covered = (report.accuracy_low <= accuracy) & (accuracy <= report.accuracy_high)
    n_known = np.isfinite(accuracy).sum()
    return covered.sum() / n_known if n_known else np.nan


def rewrite_table(marker, first_heading, rows, *more_headings):
    each = [heading for m in METHODS for heading in (f"`{m}`: error", "expected", "covered")]
    headings = [first_heading, *each, *more_headings]
    cells = [[name, *map(percent, row)] for name, row in rows.items()]
    rewrite("diagnostics.md", marker, table(headings, cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", nargs="?")
    parser.add_argument("more", metavar="MORE", nargs="?")
    args = parser.parse_args()
    warnings.simplefilter("ignore", dsfast.errors.InputWarning)  # of a set without a truth
    if args.more:
        rows = claim_rows(dsfast.read_sets(args.data) | dsfast.read_sets(args.more))
        headings = ["Sets", "Flags that hold", "Pairs that hold", "Order (worst)", "Covered"]
        rewrite("diagnostics.md", "claims", table(["Labellers", *headings, "Best few"], rows))
    if data := args.data:
        sets = datasets.load(data)
        plans = [[name, *row] for name, pair in sets.items() if (row := plan_row(*pair))]
        headings = ["Set", "Labels per task", "Error at 3", "Planned", "Reached"]
        rewrite("diagnostics.md", "plans", table(headings, plans))
        rows = {name: real_row(*pair) for name, pair in sets.items()}
        rows["**mean**"] = np.nanmean(list(rows.values()), axis=0)
        rewrite_table("real", "Set", rows, "Errors in first tenth")
    rows = {name: simulated_row(*design) for name, design in CROWDS.items()}
    rewrite_table("simulated", "Crowd", rows)


if __name__ == "__main__":
    main()
