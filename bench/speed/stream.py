"""The time and the memory of a stream."""

import io
from time import perf_counter_ns

import numpy as np
from pages import table

import dsfast

from .timing import python

N_TASKS, N_ROUNDS = 20_000, 100
"""Ten million votes, in turns that are short enough to share the machine's moods."""
CROWDS = {
    "1,000 workers": (1000, 4, 1),
    "A million workers": (1_000_000, 4, 1),
    "10 workers": (10, 4, 10),
    "1,000 workers, 16 classes": (1000, 16, 10),
    "1,000 workers, 100 classes, in batches": (1000, 100, 10),
}
"""The workers, the classes, and in one of how many rounds it takes a turn."""

SIZES = """
import psutil
from speed.stream import Feed, N_ROUNDS
feed = Feed(1000, 4)
for number in range(1, N_ROUNDS + 1):
    feed.run()
    if number in (N_ROUNDS // 10, N_ROUNDS // 2, N_ROUNDS):
        print(psutil.Process().memory_info().rss)
"""


class Feed:
    """A stream from nothing, and tasks with five votes each. Every string is a new object."""

    def __init__(self, n_workers, n_classes):
        self.rng, self.n_classes, self.n_tasks = np.random.default_rng(0), n_classes, 0
        self.knowing = self.rng.uniform(0.5, 0.9, n_workers)
        self.stream = dsfast.Stream(classes=[f"label-{k}" for k in range(n_classes)])

    def tasks(self):
        rng, shape = self.rng, (N_TASKS, 5)
        workers = rng.integers(len(self.knowing), size=shape)
        truth, guess = (rng.integers(self.n_classes, size=x) for x in ((N_TASKS, 1), shape))
        labels = np.where(rng.random(shape) < self.knowing[workers], truth, guess)
        rows = enumerate(np.dstack([workers, labels]).tolist(), self.n_tasks)
        self.n_tasks += N_TASKS
        return [(f"task-{t}", [(f"worker-{w}", f"label-{k}") for w, k in x]) for t, x in rows]

    def run(self):
        """The nanoseconds per vote."""
        tasks, add, close = self.tasks(), self.stream.add, self.stream.close
        started = perf_counter_ns()
        for task, votes in tasks:
            for worker, label in votes:
                add(task, worker, label)
            close(task)
        return (perf_counter_ns() - started) / (5 * N_TASKS)

    def calls(self):
        """The nanoseconds of each call."""
        times = []
        for task, votes in self.tasks():
            times += [timed(self.stream.add, task, *vote) for vote in votes]
            times.append(timed(self.stream.close, task))
        return times


def timed(call, *arguments):
    started = perf_counter_ns()
    call(*arguments)
    return perf_counter_ns() - started


def measure():
    feeds = {name: Feed(*sizes) for name, (*sizes, _) in CROWDS.items()}
    means, calls, rows = {name: [] for name in feeds}, {name: [] for name in feeds}, []
    for number in range(N_ROUNDS):
        for name, feed in feeds.items():
            if (turn := divmod(number, CROWDS[name][-1]))[1] == 0:
                if turn[0] % 5 == 4:
                    calls[name] += feed.calls()
                else:
                    means[name].append(feed.run())
    for name, feed in feeds.items():
        stream, mean = feed.stream, np.mean(means[name])
        task = {"task": [0] * 5, "worker": list("abcde"), "label": ["label-0"] * 5}
        others = timed(lambda x: x.model, stream), timed(stream.save, io.BytesIO())
        update = timed(stream.model.update, task)
        rows.append(
            [
                name,
                f"{mean / 1e3:.1f}",
                f"{mean / np.mean(means['1,000 workers']):.1f}x",
                *(f"{x / 1e3:,.0f}" for x in np.percentile(calls[name], [99, 99.9, 100])),
                *(f"{x / 1e6:,.1f}" for x in (*others, update)),
            ]
        )
    headings = ["Per vote, µs", "Against the first", "A call, µs: 99th", "99.9th", "Longest"]
    return table(["", *headings, "`model`, ms", "`save`, ms", "`update`, ms"], rows)


def memory():
    sizes = [f"{float(x) / 1e6:.0f}" for x in python(SIZES).split()]
    votes = [f"{5 * N_TASKS * N_ROUNDS // x:,}" for x in (10, 2, 1)]
    return table(["Votes", *votes], [["Resident memory of the process, MB", *sizes]])
