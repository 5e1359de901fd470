"""Measure audits, classifiers and adaptive overlap on real sets, and rewrite their tables."""

import argparse
import re
import warnings
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
from pages import rewrite, table
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from speed.timing import best_times, ms

import dsfast
from dsfast._utils.intervals import score_interval

SIZE, N_DRAWS, RARE = 100, 20, 0.1
MOST_LABELS = 5


def load(folder, more):
    """By (kind, family, name): the labels of the tasks that have a truth, and that truth."""
    kinds = {name: ("people", re.split(r"[_\d]", name)[0]) for name in datasets.load(folder)}
    for row in pd.read_csv(f"{more}/sets.csv").itertuples():
        kinds[row.name] = row.kind if row.kind in ("judges", "rules") else "people", row.family
    sets = {}
    for name, (labels, truth) in (datasets.load(folder) | datasets.load(more)).items():
        labels = labels[labels["task"].isin(truth.index)]
        if labels["task"].nunique() >= 2 * SIZE:
            sets[*kinds[name], name] = labels, truth[labels["task"].unique()]
    return sets


def matrix(labels, truth):
    return dsfast.LabelMatrix.from_frame(labels, classes=sorted({*labels["label"], *truth}))


def by_family(rows):
    """Means over draws, then the sets of a family, and then the families of each kind and all."""
    frame = pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows))
    families = frame.groupby(level=[0, 1, 2]).mean().groupby(level=[0, 1]).mean()
    kinds = {f"{kind} ({len(x)})": x.mean() for kind, x in families.groupby(level=0)}
    return kinds | {f"**all ({len(families)})**": families.mean()}


def logistic_accuracy(votes, truth, checked):
    """Of a cross-validated logistic regression on who said what."""
    indptr, workers, labels = votes.to_csr()
    said = sparse.csr_matrix((np.ones(len(labels)), workers * votes.n_classes + labels, indptr))
    is_checked = truth.index.isin(checked)
    said = said[:, np.unique(said[is_checked].indices)]
    if truth[is_checked].nunique() < 2:
        return np.mean(truth[~is_checked] == truth[is_checked].iloc[0])
    search = GridSearchCV(LogisticRegression(), {"C": np.logspace(-2, 2, 5)}, cv=KFold(5))
    search.fit(said[is_checked], truth[is_checked])
    return search.score(said[~is_checked], truth[~is_checked])


def one_audit(votes, truth, plain, seed, with_rival):
    checked = truth[dsfast.draw_audit(votes, SIZE, seed=seed)]
    result, others = dsfast.aggregate(votes, audit=checked), truth.drop(checked.index)
    before, after, audit = (
        dsfast.evaluate(plain, others),
        dsfast.evaluate(result, others),
        result.audit,
    )
    shares, seen = (
        np.mean(x.to_numpy()[:, None] == votes.classes, axis=0) for x in (truth, checked)
    )
    covered = (audit.shares_low <= shares + 1e-9) & (shares <= audit.shares_high + 1e-9)
    return {
        "before": before.accuracy,
        "after": after.accuracy,
        "logistic": logistic_accuracy(votes, truth, checked.index) if with_rival else np.nan,
        "calibration_before": before.calibration_error,
        "calibration": after.calibration_error,
        "covered": covered.mean(),
        "rare": covered[shares < RARE].mean() if (shares < RARE).any() else np.nan,
        "width": np.mean(audit.shares_high - audit.shares_low),
        "wilson": np.ptp(score_interval(seen, SIZE, 1.96), axis=0).mean(),
        "accuracy_covered": float(audit.accuracy_low <= after.accuracy <= audit.accuracy_high),
        "accuracy_width": audit.accuracy_high - audit.accuracy_low,
    }


def audits(sets):
    rows = {}
    for key, (labels, truth) in sets.items():
        votes = matrix(labels, truth)
        plain = dsfast.aggregate(votes)
        for seed in range(N_DRAWS):
            rows[*key, seed] = one_audit(votes, truth, plain, seed, with_rival=key[0] == "judges")
    means = by_family(rows)

    def rewrite_table(marker, columns):
        cells = [[kind, *(percent(x[name]) for name in columns)] for kind, x in means.items()]
        rewrite("audits.md", marker, table(["Families", *columns.values()], cells))

    for kind, x in means.items():
        x["narrower"] = 1 - x["width"] / x["wilson"]
        x["logistic"] = x["logistic"] if kind.startswith("judges") else np.nan
    answers = {"before": "Accuracy without", "after": "With", "logistic": "Logistic regression"}
    calibration = {"calibration_before": "Calibration error without", "calibration": "With"}
    rewrite_table("answers", answers | calibration)
    shares = {"covered": "Shares: covered", "rare": "Rare classes", "width": "Width"}
    accuracy = {"accuracy_covered": "Accuracy: covered", "accuracy_width": "Width"}
    others = {"narrower": "Narrower than Wilson's", **accuracy}
    rewrite_table("intervals", shares | others)


def times(sets):
    found = {}
    for (_, _, name), (labels, truth) in sets.items():
        votes = matrix(labels, truth)
        checked = truth[dsfast.draw_audit(votes, SIZE)].to_dict()
        fit, both = best_times(
            *(partial(dsfast.aggregate, votes, audit=x) for x in (None, checked))
        )
        found[name] = fit, both - fit
    order = sorted(found, key=lambda name: -found[name][1])
    shown = {name: found[name] for name in order[:3]}
    shown[f"median of {len(found)} sets"] = np.median(list(found.values()), axis=0)
    rows = [[name, *map(ms, seconds)] for name, seconds in shown.items()]
    rewrite("audits.md", "times", table(["Set", "The fit, ms", "The audit, ms"], rows))


def classifiers(folder):
    rows = []
    for path in sorted(Path(folder).glob("*/classifier.csv.gz")):
        (labels, truth), given = datasets.load(folder)[path.parent.name], pd.read_csv(path)
        shuffled = given.assign(task=np.random.default_rng(0).permutation(given["task"]))
        votes = dsfast.LabelMatrix.from_frame(labels)
        answers = {
            "the votes": dsfast.aggregate(votes),
            "the classifier": given,
            "both": dsfast.aggregate(votes, classifier=given),
            "both, with its rows shuffled": dsfast.aggregate(votes, classifier=shuffled),
        }
        for name, answer in answers.items():
            x = dsfast.evaluate(answer, truth, votes=votes)
            figures = percent(x.accuracy), f"{x.log_loss:.2f}", percent(x.calibration_error)
            rows.append([f"{path.parent.name}: {name}", *figures])
    headings = ["Answers from", "Accuracy", "Log-loss", "Calibration error"]
    rewrite("audits.md", "classifier", table(headings, rows))


def replay(model, offers, truth, confidence=None, fixed=None, choose=False):
    """The mean labels bought, and the accuracy. `offers` has each task's labels, shuffled."""
    n_bought = n_right = 0
    for task, offered in offers.items():
        workers, labels, waiting = [], [], list(offered)
        while len(workers) < (fixed or MOST_LABELS) and waiting:
            advice = model.advise(workers, labels, waiting, confidence=confidence or 1.0)
            if advice.settled and not fixed:
                break
            workers.append(advice.worker if choose and advice.worker is not None else waiting[0])
            labels.append(offered[workers[-1]])
            waiting.remove(workers[-1])
        n_bought += len(workers)
        n_right += model.predict_one(workers, labels).label == truth[task]
    return n_bought / len(offers), n_right / len(offers)


def adaptive(sets):
    policies = {f"{n} fixed": {"fixed": n} for n in (2, 3, 5)}
    policies |= {f"Until {x}": {"confidence": x} for x in (0.7, 0.8, 0.9)}
    policies |= {f"{name}, chosen workers": x | {"choose": True} for name, x in policies.items()}
    rows = {}
    for key, (labels, truth) in sets.items():
        labels = labels.drop_duplicates(["task", "worker"])
        sizes = labels["task"].value_counts()
        for seed in range(3 * (key[0] != "rules" and (sizes >= MOST_LABELS).sum() >= 2 * SIZE)):
            rng = np.random.default_rng(seed)
            later = rng.permutation(sizes.index[sizes >= MOST_LABELS].sort_values())[::2][:2000]
            is_later = labels["task"].isin(later)
            model = dsfast.aggregate(matrix(labels[~is_later], {*labels["label"], *truth})).model
            offers = {}
            for row in labels[is_later].sample(frac=1, random_state=rng).itertuples():
                offers.setdefault(row.task, {})[row.worker] = row.label
            found = {
                name: replay(model, offers, truth.to_dict(), **x) for name, x in policies.items()
            }
            rows[*key, seed] = {f"{name}{i}": x[i] for name, x in found.items() for i in (0, 1)}
    means = {kind: x for kind, x in by_family(rows).items() if not kind.startswith("*")}
    cells = [
        [
            name,
            *(y for x in means.values() for y in (f"{x[name + '0']:.2f}", percent(x[name + "1"]))),
        ]
        for name in policies
    ]
    headings = [heading for kind in means for heading in (f"{kind}: labels", "accuracy")]
    rewrite("serving.md", "replay", table(["Policy", *headings], cells))


def percent(share):
    return "-" if np.isnan(share) else f"{100 * share:.1f}"


def main():
    parts = ["audits", "times", "classifiers", "adaptive"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", help="as accuracy.py takes it")
    parser.add_argument("more", metavar="MORE", help="sets of other kinds, with sets.csv")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    sets = load(arguments.folder, arguments.more)
    warnings.simplefilter("ignore")  # the tables count those that matter
    for name in arguments.only:
        globals()[name](arguments.folder if name == "classifiers" else sets)


if __name__ == "__main__":
    main()
