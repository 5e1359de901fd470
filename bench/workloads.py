"""The simulated labels that the speed benchmarks run on."""

import numpy as np


def workload(n_classes, n_tasks=200_000, n_workers=1000, shape="even", seed=0):
    """W(K): integer arrays (tasks, workers, labels), with 2 to 8 labels per task in mixed order.

    In a "skewed" crowd, a worker's share of the labels falls as 1 / rank.
    In a "full" one, every worker labels every task.
    """
    rng = np.random.default_rng(seed)
    sizes = np.full(n_tasks, n_workers) if shape == "full" else rng.integers(2, 9, n_tasks)
    tasks = np.repeat(np.arange(n_tasks, dtype=np.int32), sizes)
    if shape == "full":
        workers = np.tile(np.arange(n_workers, dtype=np.int32), n_tasks)
    elif shape == "skewed":
        share = 1 / np.arange(1, n_workers + 1)
        workers = rng.choice(n_workers, len(tasks), p=share / share.sum()).astype(np.int32)
    else:
        workers = rng.integers(n_workers, size=len(tasks), dtype=np.int32)
    accuracy = rng.uniform(0.55, 0.95, n_workers).astype(np.float32)
    labels = rng.integers(n_classes, size=n_tasks, dtype=np.int32)[tasks]
    wrong = rng.random(len(tasks), np.float32) > accuracy[workers]
    labels += wrong * rng.integers(1, n_classes, len(tasks), dtype=np.int32)
    labels %= n_classes
    return tasks, workers, labels


def as_frame(triples, text=False):
    """A pandas frame, with integer or string identifiers and labels."""
    import pandas as pd

    frame = pd.DataFrame(
        dict(zip(("task", "worker", "label"), triples, strict=True)), dtype="int64"
    )
    if text:
        for column in frame:
            frame[column] = f"{column}-" + frame[column].astype(str)
    return frame


def segmentations(n_raters=8, n_voxels=4_000_000, seed=0):
    """uint8[rater, voxel]: a fifth of the voxels are foreground, and each rater flips some."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n_voxels) < 0.2
    errors = rng.uniform(0.02, 0.2, n_raters)
    return np.array([truth ^ (rng.random(n_voxels) < error) for error in errors], np.uint8)
