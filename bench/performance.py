"""Measure speed and memory, and rewrite docs/performance.md and the README's chart."""

import argparse
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import datasets
from pages import DOCS, rewrite
from speed import (
    agreement,
    chart,
    classes,
    compat,
    dense,
    files,
    fits,
    iterations,
    paths,
    scale,
    serving,
    stream,
)

import dsfast


def machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "crowd-kit", "SimpleITK")
    )
    cpu = f"{named[1] if named else platform.machine()}, {dsfast.available_instruction_sets()[-1]}"
    return f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}, {libraries}"


def main():
    against_scipy, against_crowd_kit, against_itk = {}, {}, {}
    parts = {
        "classes-memory": classes.memory,  # these two first, while this process is small
        "memory": scale.memory,
        "iterations": lambda: iterations.measure(against_scipy),
        "encoding": fits.encoding,
        "fits": lambda: fits.against_crowd_kit(sets, against_crowd_kit),
        "dense": lambda: dense.measure(against_itk),
        "paths": paths.measure,
        "classes": classes.growth,
        "agreement": agreement.measure,
        "compat": lambda: compat.measure(sets),
        "files": files.measure,
        "reading": files.reading,
        "reading-growth": files.growth,
        "serving": serving.measure,
        "library": serving.in_c,
        "stream": stream.measure,
        "stream-memory": stream.memory,
        "threads": scale.threads_and_growth,
        "import": scale.import_time,
        "dask": scale.on_dask,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="real data sets, as accuracy.py takes them")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    sets = datasets.load(arguments.folder) if arguments.folder else {}
    rewrite("performance.md", "machine", f"Measured on: {machine()}.\n")
    for name in arguments.only:
        rewrite("performance.md", name, parts[name]())
    if against_scipy and against_crowd_kit and against_itk:
        groups = {
            "crowd-kit's Dawid-Skene": against_crowd_kit,
            "SimpleITK, on 8 raters x 4 million voxels": against_itk,
            "hand-written SciPy": against_scipy,
        }
        chart.draw(groups, f"One thread. {machine()}", DOCS / "figures" / "speed.png")


if __name__ == "__main__":
    main()
