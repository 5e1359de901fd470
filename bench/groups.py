"""Measure the intervals of audits by group beside ppi-python's, and rewrite their tables."""

import argparse
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from pages import rewrite, table
from ppi_py import ppi_mean_ci
from tqdm import tqdm

import dsfast
from dsfast._utils.intervals import critical_value, score_interval
from dsfast.errors import InputError

SIZE, N_DRAWS, N_TASKS = 200, 500, 1000
Z = critical_value(0.95)


def real(folder, name, by):
    """The votes on the tasks that have a truth, and a frame of each one's label and group."""
    labels, tasks, truth = (
        pd.read_csv(f"{folder}/{name}/{part}.csv.gz") for part in ("labels", "tasks", "truth")
    )
    tasks = tasks.merge(truth).set_index("task")
    votes = dsfast.LabelMatrix.from_frame(labels[labels["task"].isin(tasks.index)])
    return votes, tasks.assign(group=tasks.groupby(by).ngroup()).loc[votes.tasks]


def judges(rates, leniency, slips, favour=0.0):
    """Three judges all pass a share of each system's bad answers, and each slips by itself.

    Judge i also passes the share `favour` of the answers of system i.
    """
    rng, group = np.random.default_rng(0), np.arange(len(rates)).repeat(N_TASKS)
    is_good = rng.random(len(group)) < np.take(rates, group)
    looks_good = is_good | (rng.random(len(group)) < np.take(leniency, group))
    passed = looks_good[:, None] ^ (rng.random((len(group), 3)) < slips)
    passed |= (group[:, None] == np.arange(3)) & (rng.random(passed.shape) < favour)
    tasks = pd.DataFrame({"label": is_good.astype(int), "group": group})
    return dsfast.LabelMatrix.from_dense(passed.astype(int)), tasks


def graders(means, offsets):
    """Three judges grade from 1 to 5, and share an offset for each system."""
    rng, group = np.random.default_rng(0), np.arange(len(means)).repeat(N_TASKS)
    grade = rng.normal(np.take(means, group)).round().clip(1, 5).astype(int)
    seen = rng.normal(grade + np.take(offsets, group), 0.4)
    given = rng.normal(seen[:, None], 0.6, (len(group), 3)).round().clip(1, 5).astype(int)
    votes = dsfast.LabelMatrix.from_dense(given, ordered=True)
    return votes, pd.DataFrame({"label": grade, "group": group})


def ours(of):
    if of.score is None:
        return np.array([of.shares, of.shares_low, of.shares_high])
    return np.array([[of.score], [of.score_low], [of.score_high]])


def alone(truth, is_score):
    """Wilson's interval for shares, and the normal one for a mean score."""
    mean = truth.mean(axis=0)
    if is_score:
        half = Z * truth.std(axis=0, ddof=1) / np.sqrt(len(truth))
        return np.array([mean, mean - half, mean + half])
    return np.array([mean, *score_interval(mean, len(truth), Z)])


def with_ppi(truth, said, is_checked):
    """Its default, which tunes the weight of the judges' mean vote, for each column by itself."""
    ends = np.hstack(
        [
            ppi_mean_ci(y[is_checked], x[is_checked], x[~is_checked], alpha=0.05)
            for y, x in zip(truth.T, said.T, strict=True)
        ]
    )
    return np.array([ends.mean(axis=0), *ends])


def less(one, other):
    """Newcombe's interval for a difference, which is the usual one if both are symmetric."""
    centre, (below, above) = one[0] - other[0], np.hypot(one[1:] - one[0], other[:0:-1] - other[0])
    return np.array([centre, centre - below, centre + above])


def measure(votes, tasks):
    """By groups and by differences: each method's coverage and widths. Then the refusals."""
    values = votes.classes[:, None] if votes.ordered else np.eye(votes.n_classes)
    indptr, _, labels = votes.to_csr()
    said = np.add.reduceat(1.0 * values[labels], indptr[:-1]) / np.diff(indptr)[:, None]
    truth = values[votes.classes.searchsorted(tasks["label"])]
    groups = [(tasks["group"] == group).to_numpy() for group in range(tasks["group"].nunique())]
    pairs = list(combinations(range(len(groups)), 2))
    means = np.array([truth[at].mean(axis=0) for at in groups])
    draws, n_refused = {"groups": [], "differences": []}, 0
    for seed in tqdm(range(N_DRAWS), leave=False, disable=None):
        checked = tasks["label"][dsfast.draw_audit(votes, SIZE, groups=tasks["group"], seed=seed)]
        try:
            audit = dsfast.aggregate(votes, audit=checked, groups=tasks["group"]).audit
        except InputError:
            n_refused += 1
            continue
        is_checked = tasks.index.isin(checked.index)
        rivals = (
            [alone(truth[at & is_checked], votes.ordered) for at in groups],
            [with_ppi(truth[at], said[at], is_checked[at]) for at in groups],
        )
        draws["groups"].append([list(map(ours, audit.groups.values())), *rivals])
        others = ([less(x[a], x[b]) for a, b in pairs] for x in rivals)
        draws["differences"].append([[ours(audit.difference(*pair)) for pair in pairs], *others])
    found = {}
    for kind, true in ("groups", means), ("differences", [means[a] - means[b] for a, b in pairs]):
        _, low, high = np.transpose(draws[kind], (3, 1, 0, 2, 4))  # by method, draw, group, column
        covered = (low <= np.add(true, 1e-9)) & (np.subtract(true, 1e-9) <= high)
        found[kind] = covered.mean(axis=(1, 2, 3)), np.nan_to_num(high - low)
    return found, n_refused


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("more", metavar="MORE", help="the sets of other kinds, with tasks.csv.gz")
    folder = parser.parse_args().more
    warnings.simplefilter("ignore")  # ppi-python's, where a sample has one class
    projects = {
        "code_feedback, by system": real(folder, "code_feedback", "system"),
        "vicuna80_pairs, by pair": real(folder, "vicuna80_pairs", ["left", "right"]),
        "Lenient to one system": judges([0.6, 0.5], [0.05, 0.6], 0.05),
        "Each favours its own": judges([0.6, 0.5, 0.7], [0.1] * 3, 0.15, favour=0.8),
        "Five systems, treated alike": judges([0.4, 0.5, 0.6, 0.7, 0.8], [0.1] * 5, 0.1),
        "Near chance": judges([0.6, 0.5], [0.3, 0.5], 0.45),
        "Grades, raised for one system": graders([3.4, 3.1], [0, 0.8]),
    }
    rows, n_refused = {"groups": [], "differences": []}, 0
    for name, (votes, tasks) in projects.items():
        found, n = measure(votes, tasks)
        n_refused += n
        for kind, (covered, widths) in found.items():
            form = "{:.2f}".format if votes.ordered else lambda x: f"{100 * x:.1f}"
            wider = np.mean(widths[0] > widths[1] + 1e-9)
            cells = [y for c, w in zip(covered, widths, strict=True) for y in (c, w.mean())]
            cells = [f"{100 * x:.1f}" if at % 2 == 0 else form(x) for at, x in enumerate(cells)]
            rows[kind].append([name, *cells, f"{100 * wider:.1f}"])
    methods = "dsfast", "Audit alone", "ppi-python"
    headings = [heading for x in methods for heading in (f"{x}: covered", "Width")]
    for kind, cells in rows.items():
        rewrite("audits.md", kind, table(["Set", *headings, "Wider than alone"], cells))
    n_audits = N_DRAWS * len(projects)
    rewrite(
        "audits.md",
        "refused",
        f"Of these {n_audits:,} audits, {n_refused} were refused as not random.\n",
    )


if __name__ == "__main__":
    main()
