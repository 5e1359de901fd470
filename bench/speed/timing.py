"""Timing side by side."""

import subprocess
import sys
from pathlib import Path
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


def python(code, *arguments):
    """What a fresh interpreter prints. It can import the modules of bench/."""
    command = [sys.executable, "-c", code, *arguments]
    folder = Path(__file__).parents[1]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout


def ms(seconds):
    return f"{1e3 * seconds:,.0f}" if seconds >= 0.1 else f"{1e3 * seconds:.3g}"
