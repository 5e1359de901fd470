"""Timing side by side."""

from time import perf_counter

import numpy as np


def best_times(*functions, rounds=5):
    """The least seconds of each function. They take turns, so that noise falls on all alike."""
    seconds = np.empty((rounds, len(functions)))
    for turn in seconds:
        for at, function in enumerate(functions):
            started = perf_counter()
            function()
            turn[at] = perf_counter() - started
    return seconds.min(axis=0)


def ms(seconds):
    return f"{1e3 * seconds:,.0f}" if seconds >= 0.1 else f"{1e3 * seconds:.3g}"
