"""Both halves of .ci/avx512. The NumPy reference runs natively, and only dsfast is emulated."""

import os
import pickle
import sys

import numpy as np

import dsfast


def prepare(path):
    """Save the cases with the reference's answers."""
    sys.path += ["tests", "tests/reference"]
    from helpers import METHODS, random_votes, with_copies
    from test_reference import FEWER_RESTARTS, SHAPES

    shaped = [random_votes(seed, **shape) for seed, shape in enumerate(SHAPES)]
    fits = [(votes, method, {}) for votes in shaped for method in METHODS]
    fits += [(shaped[1], method, {"gold": {0: 1, 9: 2}}) for method in METHODS]
    fits += [(shaped[0], "kos", {}), (with_copies(random_votes(0, n_tasks=400), 0), "auto", {})]
    cases = []
    for votes, method, options in fits:
        options |= {"max_iter": 7, "tol": 0} | FEWER_RESTARTS.get(method, {})
        twin = dsfast.reference.aggregate(votes, method, **options)
        cases.append((votes, method, options, twin.proba, twin.accuracy))
    with open(path, "wb") as file:
        pickle.dump(cases, file)


def check(path):
    with open(path, "rb") as file:
        cases = pickle.load(file)
    gaps = []
    for votes, method, options, proba, accuracy in cases:
        ours = dsfast.aggregate(votes, method, **options)
        gaps.append(np.append(ours.proba - proba, ours.accuracy - accuracy))
    gap = np.abs(np.concatenate(gaps)).max()
    verdict = "agrees" if gap <= 1e-9 else "DIFFERS"
    return f"{dsfast.get_instruction_set()} {verdict} in {len(cases)} fits, to {gap:.0e}"


def files_in_use(path):
    check(path)
    modules = list(sys.modules.values())
    found = [vars(x).get(name) for x in modules for name in ("__file__", "__cached__")]
    with open("/proc/self/maps") as maps:
        found += [line.split()[-1] for line in maps]
    return "\n".join({os.path.abspath(x) for x in found if x and os.path.isfile(x)})


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sys.argv[2]) or "", flush=True)
