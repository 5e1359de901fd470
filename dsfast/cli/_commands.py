"""What each subcommand does. A tool is imported only by the subcommand that needs it."""

import os
import sys
from argparse import Namespace
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

import dsfast

from .._io.formats import Names, name_key
from .._io.options import comma_joined, flag
from .._io.write import Columns
from .._labels.cells import identifier_key, matcher
from .._labels.classes import declared_classes
from .._labels.matrix import coded, matrix_of
from .._methods.registry import COMMON_STARTS, METHODS, all_options
from .._model.questions import Results, stacked
from .._utils.checks import MAX_COUNT, one_of, probabilities, whole_number
from .._utils.memory import require_memory
from .._utils.types import Values
from .._utils.values import counted, preview, to_array, to_list
from ..errors import InputError
from ._inputs import (
    Questions,
    classifier_table,
    gold_choices,
    known_labels,
    lead,
    read_labels,
    task_cells,
    task_groups,
    worker_weights,
)
from ._outputs import STANDARD, check_files, fit_progress, put_report, put_table, put_text, tell

LABELS_PER_TASK = 5


def aggregate(args: Namespace) -> None:
    if args.save_model == STANDARD:
        raise InputError("--save-model needs the name of a file")
    questions, results = _read_and_fit(args)
    # The answers go last, so that a pipe which closes early costs none of the files.
    if args.save_model:
        results._fits()[None].model.save(args.save_model)
    if args.worker_table:
        put_table(args, args.worker_table, results._worker_columns())
    columns = results._task_columns(args.proba, True, questions if args.votes else None)
    put_table(args, args.output, _with_task_columns(columns, questions))


def _with_task_columns(columns: Columns, questions: Questions, avoid: Any = ()) -> Columns:
    """A table by task, with the columns that name the tasks and then those that were kept.

    A column is renamed if the table has its name already, or that is among the choices to `avoid`.
    """
    from .._io.companions import RENAMED

    first, others = next(iter(questions.values())), columns.copy()
    if not (first._task_columns or first._kept):
        return columns
    tasks = to_list(others.pop("task"))
    files = [questions[x] for x in others["question"]] if "question" in others else repeat(first)
    cells, found = task_cells(first, tasks), dict[str, Values]()
    for name in first._kept:
        own = [votes._kept[name].get(task) for votes, task in zip(files, tasks, strict=False)]
        if own not in [cells[x] for x in cells if name_key(x) == name_key(name)]:
            cells[RENAMED * (name in cells) + name] = own
    for name, own in cells.items():
        while name in found or Names([name]).among(*map(name_key, others), *avoid):
            name = RENAMED + name
        found[name] = np.fromiter(own, object, len(own))
    return found | others


def report(args: Namespace) -> None:
    questions, results = _read_and_fit(args)
    names = [os.path.basename(os.path.normpath(path)) for path in args.labels]
    title = ", ".join([*names[:3], "..."] if names[3:] else names)
    diagnosis = (
        dsfast.diagnose(questions[None], results._fits()[None])
        if None in questions
        else dsfast.diagnose_questions(questions, results)
    )
    put_report(args, diagnosis, title="Standard input" if title == STANDARD else title)


def _read_and_fit(args: Namespace) -> tuple[Questions, Results]:
    options = _method_options(args)
    questions = read_labels(args)
    if (votes := questions.get(None)) is not None:
        options |= _options_for_one(args, votes)
    options |= {kind: known_labels(args, kind, questions) for kind in ("gold", "audit")}
    if args.group_by and not args.audit:
        tell(
            "The groups get no figures of their own without --audit. Use dsfast draw-audit to "
            "draw a sample to check."
        )
    options["groups"] = task_groups(args, questions) if args.audit else None
    try:
        with fit_progress(args.method) as progress:
            results = dsfast.aggregate_questions(
                questions, args.method, n_threads=args.threads, progress=progress, **options
            )
    except InputError as error:
        raise InputError(str(error).replace("the option groups", "--group-by")) from None
    for name, result in results._fits().items():
        lines = [
            f"{note} See --max-iter." if note.code == "not_converged" else note
            for note in result.notes * (args.command != "report")  # which leads with them
            if note.code != "not_converged" or args.tol != 0  # which asks for every iteration
        ]
        if args.method == "ratings" and result.method != args.method:
            lines.insert(
                0,
                f"The classes do not form a rating scale, so the method {result.method!r} was "
                "used.",
            )
        is_reported = args.command == "report" and name is None
        if result.audit and not is_reported:
            lines += str(result.audit).splitlines()
        tell(*(lead(name) + line for line in lines))
    return questions, results


def _method_options(args: Namespace) -> dict[str, Any]:
    """Those that were given. One that does not apply is refused, before any reading."""
    known = all_options()
    options = {name: value for name in known if (value := getattr(args, name)) is not None}
    for name, value in options.items():
        is_common = name == "init" and value in COMMON_STARTS
        if not is_common and name not in METHODS[args.method].declared:
            given = f"--init {value}" if name == "init" else flag(name)
            raise InputError(
                f"{given} is not an option of the method {args.method}. It applies only to "
                f"--method {', '.join(known[name][1])}."
            )
    for name in ("classifier", "class_prior", "weights", "save_model"):
        if args.questions is not None and getattr(args, name, None) is not None:
            raise InputError(
                f"{flag(name)} works with only one question. Choose the question with --label "
                "instead of --questions."
            )
    return options


def _options_for_one(args: Namespace, votes: dsfast.LabelFile) -> dict[str, Any]:
    """Those that name a question's classes or workers, as `aggregate_questions` takes them."""
    shares, to_class = args.class_prior, matcher(to_list(votes.classes))
    if isinstance(shares, dict):
        shares = {to_class(name): share for name, share in shares.items()}
    weights = {"weights": worker_weights(args, votes)} if args.weights else {}
    prior = {"class_prior": {None: shares}} if shares else {}
    return weights | prior | {"classifier": {None: classifier_table(args, votes)}}


def agreement(args: Namespace) -> None:
    min_shared = whole_number(args.min_shared, "--min-shared", 1)
    is_nominal = args.level in (None, "nominal")
    found = {
        name: dsfast.agreement(votes, args.level if votes.ordered or is_nominal else None)
        for name, votes in read_labels(args, ordered=args.ordered or not is_nominal).items()
    }

    def put(path: str | None, columns_of: Any) -> None:
        if path:
            parts = {name: columns_of(each) for name, each in found.items()}
            put_table(args, path, stacked(parts, together=False))

    put(args.class_table, lambda each: each._class_columns)
    put(args.pair_table, lambda each: each._pair_columns(min_shared))
    if args.output == STANDARD and not args.output_format:
        texts = (str(each) if x is None else f"{x}\n{each}" for x, each in found.items())
        put_text(STANDARD, "\n\n".join(texts))
    else:
        tell(*(lead(name) + note for name, each in found.items() for note in each.notes))
        put(args.output, lambda each: each._columns())


def draw_audit(args: Namespace) -> None:
    from .._io.companions import GROUP_BY

    if args.output != STANDARD and os.path.isfile(args.output) and os.path.getsize(args.output):
        raise InputError(
            f"{args.output} already exists, and may hold checked labels. Name a new file."
        )
    size, seed = whole_number(args.size, "--size", 1), whole_number(args.seed, "--seed", 0)
    if len(questions := read_labels(args)) > 1:
        raise InputError(
            "an audit is drawn for one question at a time. Name one of "
            f"{preview(list(questions), 20)} with --questions."
        )
    [votes], groups = questions.values(), task_groups(args, questions)
    tasks = dsfast.draw_audit(votes, size, groups=groups, seed=seed)
    # Without the crowd's answers, which would sway the person who checks.
    sheet = {"task": tasks, "label": np.full(size, None)}
    if args.group_by:
        sheet[GROUP_BY] = np.full(size, comma_joined(args.group_by), object)
    # No other column may pass for the checked labels when the sheet is read back.
    avoid = GROUP_BY, *gold_choices(args), *["question"] * bool(args.questions)
    put_table(args, args.output, _with_task_columns(sheet, questions, avoid))


def compare(args: Namespace) -> None:
    from .._evaluation.compare import default_methods

    def fit(method: Any, votes: dsfast.LabelMatrix) -> dsfast.Result:
        with fit_progress(method) as progress:
            return dsfast.aggregate(votes, method, n_threads=args.threads, progress=progress)

    names = [one_of(name, "--methods", METHODS) for name in args.methods or ()]
    [votes] = (questions := read_labels(args)).values()
    truth = known_labels(args, "truth", questions).get(None)
    methods = {name: partial(fit, name) for name in names or default_methods(votes)}
    put_text(STANDARD, str(dsfast.compare(votes, truth, methods)))


def benchmark(args: Namespace) -> None:
    from .._evaluation.benchmark import USUAL_METHODS
    from .._evaluation.sets import as_sets, find_files
    from .._evaluation.standard import REPOSITORY, STANDARD_METHODS, standard_sets

    if not (args.folders or args.standard or args.projects):
        raise InputError("give a folder of data sets, --standard or --projects")
    listed = args.methods or USUAL_METHODS
    short = [method.rpartition(":")[2] for method in listed]
    names = {
        x: name if short.count(name) == 1 else x for x, name in zip(listed, short, strict=True)
    }
    methods = {name: _imported(x) if ":" in x else x for x, name in names.items()}
    n_seeds = 3
    if args.standard and not args.methods:  # as in the published tables
        methods, n_seeds = STANDARD_METHODS, 1
    # A method's module is an input, and so is whatever that module has imported.
    read = [getattr(x, "__dict__", {}).get("__file__") for x in list(sys.modules.values())]
    for folder in map(Path, args.folders):
        read += [folder / "sets.csv", *(x for _, *files in find_files(folder) for x in files)]
    check_files(args, also_read=map(str, filter(None, read)))
    sets = as_sets([*args.folders, dsfast.simulate.projects()] if args.projects else args.folders)
    standard = standard_sets() if args.standard else {}
    offered = [*standard, *sets]
    for pattern in args.sets or ():
        if not any(_fits(name, pattern) for name in offered):
            raise InputError(
                f"no data set has a name that matches {pattern!r}. The sets are "
                f"{preview(offered, 20)}."
            )
    chosen = {name for name in offered if any(_fits(name, x) for x in args.sets or "*")}
    sets = {name: each for name, each in sets.items() if name in chosen}
    if fetched := [name for name in standard if name in chosen]:
        sets = as_sets([dsfast.fetch_sets(fetched), sets])
        tell(
            f"The standard sets come from github.com/{REPOSITORY}, with exact duplicate rows "
            "removed.",
            "Their labels were collected by these people (* marks a credit that is not confirmed "
            "at its source):",
            *(f"  {name}: {standard[name]['credit']}" for name in fetched),
            "auto and minimax_entropy were tuned on most of them, so this is not an independent "
            "test.",
        )
    keywords = "metric", "labels_per_task", "audit_sizes", "timeout"
    options = {name: getattr(args, name) for name in keywords}
    options["n_seeds"] = n_seeds if args.n_seeds is None else args.n_seeds
    baseline = names.get(args.baseline, args.baseline)
    found = dsfast.benchmark(sets, methods, baseline=baseline, **options)
    if args.run_table:
        put_table(args, args.run_table, found._run_columns())
    if args.summary_table:
        put_table(args, args.summary_table, found._summary_columns("family", ("",)))
    put_report(args, found)


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name.rpartition("/")[2], pattern)


def _imported(method: str) -> Any:
    folder, (module, _, name) = "", method.rpartition(":")
    if module.endswith(".py"):
        folder, module = os.path.split(module.removesuffix(".py"))
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return getattr(import_module(module), name)
    except Exception as error:  # the caller's own code may raise anything
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"cannot load the method {method!r}: {cause}") from None


def predict(args: Namespace) -> None:
    model = dsfast.load(args.model)
    is_numeric = model._parts.classes.takes_numbers
    reading: Any = {"ordered": True} if is_numeric else {"classes": model.classes}
    [file] = (questions := read_labels(args, **reading)).values()
    # A model that was fitted in Python may know the file's worker "7" as the number 7.
    known = to_list(model.workers)
    workers = list(map(matcher(known, identifier_key), to_list(file.workers)))
    votes = matrix_of(coded(file)._replace(workers=to_array(workers)))
    if new := set(workers).difference(known):
        tell(
            f"The model has not seen {counted(len(new), 'worker')} before, and treats a new "
            "worker as typical."
        )
    if (groups := task_groups(args, questions)) and (own := model._parts.group_correction):
        match = matcher(to_list(own.names), identifier_key)
        groups = {task: match(x) if isinstance(x, str) else x for task, x in groups.items()}
    answers = model.predict(votes, classifier=classifier_table(args, file), groups=groups)
    tell(*answers.notes)
    columns = answers._task_columns(args.proba)
    columns |= answers._vote_columns(votes) if args.votes else {}
    put_table(args, args.output, _with_task_columns(columns, questions))


def simulate(args: Namespace) -> None:
    if len(args.accuracy) > 2:
        raise InputError(
            "--accuracy takes one number, or two for the lowest and the highest accuracy"
        )
    low, high = probabilities(args.accuracy, "--accuracy")[[0, -1]]
    n_tasks = whole_number(args.tasks, "--tasks", 0, MAX_COUNT)
    n_workers = whole_number(args.workers, "--workers", 1, MAX_COUNT)
    per_task = args.labels_per_task
    per_task = min(LABELS_PER_TASK, n_workers) if per_task is None else per_task
    per_task = whole_number(per_task, "--labels-per-task", 1, n_workers)
    require_memory(100 * (n_tasks + n_workers), "the simulated crowd")
    classes = _classes(args.classes)
    crowd = dsfast.simulate.one_coin(
        n_tasks,
        n_workers,
        np.linspace(low, high, n_workers),
        n_classes=len(classes),
        class_prior=args.class_prior,
        labels_per_task=per_task,
        seed=args.seed,
    )
    tasks, workers = _numbered("t", n_tasks), _numbered("w", n_workers)
    if args.truth:
        put_table(args, args.truth, {"task": tasks, "truth": classes[crowd.truth]})
    if args.worker_table:
        put_table(args, args.worker_table, {"worker": workers, "accuracy": crowd.accuracy})
    _, givers, labels = crowd.votes.to_csr()
    columns = {"task": tasks.repeat(per_task), "worker": workers[givers], "label": classes[labels]}
    put_table(args, args.output, columns)


def _classes(given: list[str]) -> Values:
    if len(given) == 1 and given[0].isdecimal():
        n_classes = whole_number(int(given[0]), "--classes", 2, MAX_COUNT)
        require_memory(64 * n_classes, "the classes")
        return np.arange(n_classes)
    if len(given) < 2 or "" in given:
        raise InputError("--classes takes a number, or at least two names")
    return declared_classes(given)


def _numbered(prefix: str, count: int) -> Values:
    return np.array([f"{prefix}{number + 1}" for number in range(count)], object)
