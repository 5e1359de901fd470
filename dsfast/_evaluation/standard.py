"""The field's standard crowd sets: downloading, checking and caching them.

standard.csv has each set's folder, its credit, and the SHA-256 of its two files. A credit with a *
was not confirmed at its source.
"""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._io.read import LabelFile, read
from .._model.aggregate import aggregate
from .._utils.checks import one_of
from .._utils.display import progress_bar
from .._utils.types import PathLike
from .._utils.values import by_count, counted
from ..errors import DownloadError
from .sets import read_truth

REPOSITORY = "yuan-li/truth-inference-at-scale"
_URL = f"https://raw.githubusercontent.com/{REPOSITORY}/621789b2d57324d3559dc973b2613d2296d73f55"
_TIMEOUT = 30

STANDARD_METHODS = {
    "ebcc (40 starts)": partial(aggregate, method="ebcc", n_restarts=40),  # as its authors ran it
    **{x: x for x in ("auto", "minimax_entropy", "dawid_skene", "mace", "glad", "projected_em")},
}
"""What the command runs on these sets, unless it is given methods."""


def standard_sets() -> dict[str, dict[str, str]]:
    lines = (files(__package__) / "standard.csv").read_text("utf-8").splitlines()
    return {row["name"]: row for row in csv.DictReader(lines)}


def fetch_sets(
    names: str | Iterable[str] | None = None,
    *,
    url: str | None = None,
    cache: PathLike | None = None,
    progress: bool = True,
) -> dict[str, tuple[LabelFile, dict[str, Any]]]:
    """Download the field's standard crowd sets, for `benchmark`. All 19 take 7 MB.

    They come from one commit of github.com/yuan-li/truth-inference-at-scale. Each file is checked
    against its SHA-256 and kept, so later calls need no connection. As in that repository's
    published tables, a row that exactly repeats another is left out.

    Parameters
    ----------
    names : str or list of str, optional
        By default all: CF, CF_amt, MS, SP, SP_amt, ZenCrowd_all, ZenCrowd_in, ZenCrowd_us, product,
        tweet, face, adult, bird, dog, rte, trec, web, relevance and fact_eval.
    url : str, optional
        The web address of a copy of the repository, which contains the folder `data`. The default
        is the environment's DSFAST_SETS_URL, or else the public one.
    cache : str or path, optional
        The folder in which the files are kept, laid out as in the repository. The default is the
        environment's DSFAST_CACHE, or else the system's usual place, such as ~/.cache/dsfast.
    progress : bool, default True
        Whether to show a bar on a terminal or in a notebook.

    Returns
    -------
    dict
        From name to `(votes, truth)`, as `read_sets` returns. `votes.summary` credits the people
        who collected the labels.

    Raises
    ------
    ValueError
        If a name is unknown.
    dsfast.errors.DownloadError
        If a file cannot be fetched, or is not the one that was published.

    Examples
    --------
    >>> import dsfast
    >>> votes, truth = dsfast.fetch_sets(["rte", "dog"])["rte"]  # doctest: +SKIP
    >>> votes.n_labels, len(truth)  # doctest: +SKIP
    (8000, 800)
    """
    import pooch

    known = standard_sets()
    wanted = known if names is None else [names] if isinstance(names, str) else names
    rows = [known[one_of(name, "a set's name", known)] for name in wanted]
    url = str(url or os.environ.get("DSFAST_SETS_URL") or _URL).rstrip("/")
    folder = Path(cache or os.environ.get("DSFAST_CACHE") or pooch.os_cache("dsfast")).expanduser()
    sets, logger = {}, pooch.get_logger()
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel("WARNING")  # or it prints a long line for each file
        bar = stack.enter_context(progress_bar(len(rows), "set", progress))
        for row in rows:
            bar.set_description(f"Fetching {row['name']}")
            labels, truth = (
                _fetched(url, folder, f"{row['folder']}/{part}.csv", row[part])
                for part in ("label", "truth")
            )
            votes = _read_labels(labels, row["credit"])
            sets[row["name"]] = votes, read_truth(truth, votes)
            bar.update()
    return sets


def _fetched(url: str, cache: Path, name: str, digest: str) -> Path:
    """A file that is damaged never enters the cache, and one that is damaged there is replaced."""
    import pooch
    from requests import RequestException

    source, target = f"{url}/{quote(name)}", cache / name
    downloader = pooch.HTTPDownloader(chunk_size=2**16, timeout=_TIMEOUT)
    try:
        pooch.retrieve(source, digest, target.name, target.parent, downloader=downloader)
        return target
    except RequestException as error:
        cause = f"the server did not send a complete response ({type(error).__name__})"
        if isinstance(error, ValueError):
            cause = "that is not a valid web address"
        if error.response is not None:
            cause = f"the server answered {error.response.status_code} {error.response.reason}"
    except ValueError:
        cause = "the download is not the published file, since its checksum differs"
    raise DownloadError(
        f"cannot fetch {source}: {cause}. Try again, or set DSFAST_SETS_URL to the address of a "
        f"copy of {REPOSITORY}, or set DSFAST_CACHE to a folder that holds a copy."
    )


def _read_labels(path: Path, credit: str) -> LabelFile:
    lines = path.read_bytes().splitlines()
    file = io.BytesIO(b"\n".join(distinct := dict.fromkeys(lines)))
    file.name = str(path)
    votes = read(file, duplicates="keep")
    if n_repeats := len(lines) - len(distinct):
        repeat = by_count(n_repeats, "repeats", "repeat")
        repeats = f"{counted(n_repeats, 'row')} that exactly {repeat} another"
        votes._summary = votes._summary.replace("Left out: nothing", f"Left out: {repeats}")
    votes._summary += f" The labels were collected by {credit}, and are kept in {REPOSITORY}."
    return votes
