"""From a dense array to labels, against SimpleITK."""

import tracemalloc
from functools import partial

import SimpleITK
from pages import table
from workloads import segmentations

import dsfast

from .timing import best_times, ms


def fit(array, method, **options):
    result = dsfast.aggregate(dsfast.LabelMatrix.from_dense(array), method, **options)
    return result.labels, result.n_iter


def measure(ratios):
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    masks, rows = segmentations(), []
    images = [SimpleITK.GetImageFromArray(mask.reshape(100, 200, 200)) for mask in masks]
    staple = SimpleITK.STAPLEImageFilter()
    staple.Execute(images)
    n_iter = staple.GetElapsedIterations()
    rivals = {
        "STAPLE": lambda: staple.Execute(images) > 0.5,
        "LabelVoting": partial(SimpleITK.LabelVoting, images),
    }
    for method, rival, options in [
        ("dawid_skene", "STAPLE", {"max_iter": n_iter, "tol": 0}),
        ("auto", "STAPLE", {}),
        ("majority", "LabelVoting", {}),
    ]:
        our_fit = partial(fit, masks.T, method, **options)
        theirs, ours = best_times(rivals[rival], our_fit)
        tracemalloc.start()
        iterations = f"{n_iter * (rival == 'STAPLE')} and {our_fit()[1]}"
        peak = tracemalloc.get_traced_memory()[1] / masks.size
        tracemalloc.stop()
        ratios[f"{method} against {rival}"] = ratio = theirs / ours
        figures = ms(theirs), ms(ours), f"**{ratio:.1f}x**", f"{peak:.1f}"
        rows.append([f"{rival} and `{method}`", iterations, *figures])
    headings = ["Iterations", "SimpleITK, ms", "dsfast, ms", "Ratio", "Peak bytes per cell"]
    return table(["Methods", *headings], rows)
