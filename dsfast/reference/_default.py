"""The default, on dense tables [source, given, true], and its searches for copies.

docs/methods/default.md has the equations.
"""

from typing import Any, NamedTuple

import numpy as np

from ._default_lists import Ending, Trust, caution_of, fit_lists
from ._labels import Array, Fit, Labels, meetings, normalised, softmax, sums
from ._own_methods import ratings, rules


class Sources(NamedTuple):
    """By worker: the first worker of their group, and the most votes that it has on a task."""

    first: Array
    worth: Array

    def votes(self, data: Labels) -> tuple[Array, Array, Array, Array]:
        """The task, source, label and weight of each class that a source gave on a task."""
        given = np.array([data.task, self.first[data.worker], data.label])
        (task, source, label), n = np.unique(given, axis=1, return_counts=True)
        meeting = np.unique(task * data.n_workers + source, return_inverse=True)[1]
        total = np.bincount(meeting, n)[meeting]
        return task, source, label, n * np.minimum(total, self.worth[source]) / total

    def joined(self, members: Array, size: float, ratio: float) -> "Sources":
        inside = np.isin(self.first, self.first[members])
        worth = round(1 + (size - 1) * (ratio / 0.35) ** 6, 1)
        return Sources(
            np.where(inside, inside.argmax(), self.first), np.where(inside, worth, self.worth)
        )


def auto(data: Labels, max_iter: int = 20, tol: float = 1e-3, class_prior: Any = None) -> Fit:
    if class_prior is None and data.is_ordered and data.n_classes > 11:
        return ratings(data, max_iter, tol)
    prior = None if class_prior is None else normalised(np.array(class_prior))
    if _are_rules(data):
        return rules(data, class_prior=class_prior, label_silent=False)
    sources = _find_copies(data)
    ending = fit_sources(data, sources, max_iter, tol, prior)
    if with_bloc := _find_bloc(data, sources, ending.skill):
        ending = fit_sources(data, with_bloc, max_iter, tol, prior)
    return Fit(ending.q, ending.n_iter)


def fit_sources(
    data: Labels, sources: Sources, max_iter: int, tol: float, prior: Array | None
) -> Ending:
    k, (task, source, label, d) = data.n_classes, sources.votes(data)
    said = d[:, None] * np.eye(k)[label]
    given, met = sums(source, said, data.n_workers), np.unique(task * data.n_workers + source)
    is_checked = (np.bincount(met // data.n_workers) > 1) | data.has_gold
    checked = sums(source, d * is_checked[task], data.n_workers)
    start = sums(task, said * _variety(given)[source, None], data.n_tasks)
    trust = Trust(task, source, label, d, *trust_of(given, checked, sources.worth), given, start)
    return (_fit_tables if k <= 32 else fit_lists)(data, trust, max_iter, tol, prior)


def trust_of(given: Array, checked: Array, worth: Array) -> tuple[Array, float, float, Array]:
    """The fields of a `Trust` from `by_source` to `in_use`."""
    checks = (checked - 1).clip(0) @ np.isfinite(worth) / 100
    in_use = (5 * given.shape[1] * normalised(given.sum(axis=0) + 1e-9)).clip(1e-6, 1)
    by_source = (checked / (checked + (given.sum(axis=1) - checked) / 10 + 1e-100)).clip(1e-6)
    own_share = max(checks**2 / (checks**2 + max(in_use.sum() - 1, 1) ** 1.5), 1e-3)
    return by_source, own_share, 1 / (1 + checks**2), in_use


def tempered(logs: Array, votes: Array, guess: Array, caution: float, doubt: float) -> Array:
    """[task, class], as are the log-weights and the votes."""
    size = votes.sum(axis=1, keepdims=True)
    vote = (votes + guess) / (size + 1)
    q = softmax(logs / (1 + 0.7 * caution * (size - 1)) + 0.4 * caution * np.log(vote))
    q = (1 - 0.05 * caution - 1e-4) * q + 0.025 * caution * (vote + guess) + 1e-4 * guess
    return q + doubt**2 * (vote - q)


def _fit_tables(data: Labels, it: Trust, max_iter: int, tol: float, prior: Array | None) -> Ending:
    k, (task, source, label, d, trust, own_share, doubt, in_use, given, _) = data.n_classes, it

    said, start = np.eye(k)[label], data.with_gold(normalised(it.start))
    r = normalised(
        start * _prevalence_tilt(it.counted(start), start.sum(axis=0), normalised(in_use))
    )
    tilts = Tilts(given > 0, in_use)

    def log_weights(n_steps: int, fixed: Array | None = None) -> tuple[Array, Array]:
        """An M-step, and then each task's log r. Also returns each source's accuracy by class."""
        z = own_share * r + (1 - own_share) * start
        counts = trust[:, None, None] * it.counted(z)
        shares, own = normalised(z.sum(axis=0) + in_use), own_share * trust
        sizes = given.any(axis=1).sum(), tilts.n_in_use
        skew, unevenness = _skew(task, source, counts.sum(axis=1), shares, own, r, *sizes)
        table = tilts.table(counts, own, n_steps, unevenness)
        totals, left_out = table.sum(axis=1), own[source, None] * r[task]
        above = table[source, label] - d[:, None] * left_out + 1e-9 * own[source, None]
        evidence = it.by_task(np.log(above / (totals[source] - left_out)))
        logs = evidence + np.log((shares if fixed is None else fixed) * skew)
        return logs, np.einsum("wkk->wk", table) / totals

    n_iter, change = 0, np.inf
    while n_iter < max_iter and change >= tol:
        new = data.posterior(log_weights(1 if n_iter else 3)[0])[0]
        change, n_iter = data.change(new, r), n_iter + 1
        stride = 1 if n_iter % 2 else 1.4 if n_iter == 2 else 2.5
        r = new if stride == 1 else normalised((r + stride * (new - r)).clip(0))
    skill = tilts.skill.copy()
    logs, accuracy = log_weights(1, prior)
    dependence = it.dependence(r, said, accuracy[source])
    guess, caution = (
        normalised(in_use) if prior is None else prior,
        caution_of(dependence, len(r), tilts.spread),
    )
    q = data.with_gold(tempered(logs, it.by_task(said), guess, caution, doubt))
    return Ending(q, n_iter, skill, (own_share * r + (1 - own_share) * start, dependence))


class Tilts:
    """Each source's expected confusion: the crowd's, tilted by a habit, a skill and some leans."""

    def __init__(self, is_given: Array, in_use: Array) -> None:
        self.is_given, self.in_use, self.spread, self.strength = is_given, in_use, 0.0, 1000.0
        self.skill, self.lean = np.zeros(len(is_given)), np.zeros(is_given.shape)
        self.habit, self.n_in_use = np.zeros(len(in_use)), max(in_use.sum(), 2)
        self.skill_variance = self.lean_variance = 0.3

    def table(self, counts: Array, own: Array, n_steps: int, unevenness: float) -> Array:
        """The counts with their pseudo-labels. `own` is what one task adds to a source's counts."""
        mean = (np.einsum("wkk->", counts) + 1) / (counts.sum() + 2)
        crowd = self.crowd = self._crowd(counts.sum(axis=0), mean)
        for _ in range(n_steps):
            self.limit_leans(unevenness)
            self._improve(crowd, counts)
        expected, rows = self.expected(crowd), counts.sum(axis=1)
        variety, noise = 1 - (expected**2).sum(axis=1), rows * own[:, None] * mean
        distance = ((counts - rows[:, None] * expected) ** 2).sum(axis=1)
        excess = ((distance - variety * noise) / (rows + 10)).sum()
        room = (variety * (rows**2 - noise).clip(0) / (rows + 10)).sum()
        self.spread = max(excess, 0) / (room + 1e-9)
        self.strength = float(np.clip(1 / (self.spread + 1e-9), 3, 1000))
        return counts + self.strength * expected

    def limit_leans(self, unevenness: float) -> None:
        self.lean_variance = min(self.lean_variance, 1 / (30 * unevenness + 1e-100))

    def _crowd(self, pooled: Array, mean: float) -> Array:
        k, wrong = self.n_in_use, 1 - np.eye(len(pooled))
        right = ((pooled.diagonal() + k * mean) / (pooled.sum(axis=0) + k) + mean) / 2
        errors, even = wrong * pooled, normalised(wrong * self.in_use[:, None], axis=0)
        n, variety = errors.sum(axis=0), 1 - (even**2).sum(axis=0)
        excess = ((errors - n * even) ** 2).sum() - n @ variety
        spread = np.clip(excess / ((n * (n - 1).clip(0)) @ variety + 1e-9), 0, 1)
        learnt = normalised(spread * errors + even, axis=0)
        return np.diag(right) + (1 - right) * (k * learnt + 4 * even) / (k + 4)

    def expected(self, crowd: Array) -> Array:
        logs = self.skill[:, None, None] * np.eye(len(crowd)) + (self.habit + self.lean)[:, :, None]
        return normalised(crowd * np.exp(logs), axis=1)

    def step(self, crowd: Array, counts: Array) -> tuple[Any, Array, Array, Array]:
        """In the skills and the leans. Returns how far those are known, and the habit's terms."""
        rows, free = counts.sum(axis=1), 1 - 1 / self.n_in_use
        right = np.einsum("wkk->wk", self.expected(crowd))
        information, precision = (rows * right * (1 - right)).sum(axis=1), 1 / self.skill_variance
        gradient = np.einsum("wkk->w", counts) - (rows * right).sum(axis=1)
        self.skill += ((gradient - precision * self.skill) / (information + precision)).clip(-1, 1)
        n_known = (information / (information + precision)).sum()

        g, precision = self.expected(crowd), 1 / self.lean_variance
        expected = np.einsum("wjk,wk->wj", g, rows)
        information = np.einsum("wjk,wk->wj", g * (1 - g), rows) / free * self.is_given
        gradient, known = counts.sum(axis=2) - expected, information / (information + precision)
        step = ((gradient - precision * self.lean) / (information + precision)).clip(-1, 1)
        step *= self.is_given
        pull = (gradient - information * step).sum(axis=0) - self.habit / 0.3
        curvature = np.where(self.is_given, known * precision, expected / free).sum(axis=0)
        self.lean += step
        return n_known, known, pull, curvature

    def _improve(self, crowd: Array, counts: Array) -> None:
        (n_known, known, pull, curvature), free = self.step(crowd, counts), 1 - 1 / self.n_in_use
        self.skill_variance = (self.skill @ self.skill + 0.3) / (n_known + 1)
        shift = (pull / (curvature + 1 / 0.3)).clip(-1, 1)
        self.habit += shift
        self.lean -= known * shift
        self.lean_variance = ((self.lean**2).sum() + 0.3) / (free * known.sum() + 1)


def _variety(given: Array) -> Array:
    n, usual = given.sum(axis=1), 1 - (normalised(given.sum(axis=0) + 1e-9) ** 2).sum() + 1e-9
    differing, others = n - (given**2).sum(axis=1) / n.clip(1e-100), (n - 1).clip(0)
    typical = np.append(differing[n > 1.5] / others[n > 1.5], usual).mean()
    return ((differing + 2 * typical) / (others + 2) / (0.25 * usual)).clip(1e-3, 1)


def _prevalence_tilt(counts: Array, voted: Array, even: Array) -> Array:
    n_tasks = voted.sum()
    agreement = (np.einsum("wkk->", counts) - n_tasks + 1) / (counts.sum() - n_tasks + 1)
    knowing = np.sqrt(np.clip((agreement - even @ even) / (1 - even @ even), 0.01, 1))
    shares = voted / n_tasks + 1e-9
    return ((shares - (1 - knowing) * even) / knowing / shares).clip(0.4)


def _skew(
    task: Array,
    source: Array,
    met: Array,
    shares: Array,
    own: Array,
    r: Array,
    n_sources: int,
    n_in_use: float,
) -> tuple[Array, float]:
    """[task, class]: how far all of a task's sources lean to the class, on their other tasks."""
    excess, weight, unevenness = skew_evidence(met, shares, n_sources, n_in_use)
    n, own = met.sum(axis=1, keepdims=True), own[source, None]
    ratio = 1 + weight * ((excess[source] - own * r[task]) / shares + own) / (n[source] - own + 2)
    first = np.flatnonzero(np.diff(task, prepend=-1))
    low, high = np.minimum.reduceat(ratio, first), np.maximum.reduceat(ratio, first)
    return np.clip(1, low, high.clip(1e-6)), unevenness


def skew_evidence(
    met: Array, shares: Array, n_sources: int, n_in_use: float
) -> tuple[Array, float, float]:
    """What each source met of a class beyond the usual, the weight of that, and the unevenness."""
    n = met.sum(axis=1, keepdims=True)
    usual = np.sort([shares, normalised(met.sum(axis=0))], axis=0)
    excess = met - np.clip(met, n * usual[0], n * usual[1])
    chi_squared, k = (excess**2 / shares / (n + 2)).sum(axis=1), n_in_use - 1
    largest = chi_squared.max() / (2 * (k + np.log(100 * n_sources)))
    total = (chi_squared.sum() - k * n_sources) / (4 * np.sqrt(k * n_sources))
    weight = np.clip(max(largest, total) - 1, 0, 1)
    return excess, weight, max(chi_squared.sum() - k * n_sources, 0) / n.sum()


def _are_rules(data: Labels) -> bool:
    given = data.by_worker(data.said)
    varied = (given > 0).sum(axis=1) > 1
    share_of_answer = normalised(given.sum(axis=0))[given.argmax(axis=1)].clip(1e-300)
    habitual = -(data.worker_size - 1).clip(0) * np.log(share_of_answer) > 5
    like_rules = ~varied & habitual & (data.worker_size < data.n_tasks)
    if data.worker_size[varied].sum() >= data.n_labels / 4:
        like_rules &= _is_borne_out(data, 1.0 * varied)
        if (like_rules @ given > 0).sum() == 1:  # users' reports look like such rules
            like_rules &= data.worker_size[like_rules].mean() >= 0.02 * data.n_tasks
            like_rules &= data.worker_size.max() >= len(data.labelled)
    enough = like_rules.sum() > varied.sum() or like_rules @ data.worker_size >= data.n_labels / 4
    return bool(data.n_labels > data.n_tasks and enough)


def _is_borne_out(data: Labels, voters: Array) -> Array:
    others = data.vote_shares(voters)
    chance = others.mean(axis=0)[data.label]
    excess = data.right(others) - data.by_worker(chance)
    return excess > 3 * np.sqrt(data.by_worker(chance * (1 - chance)) + 1)


def _find_copies(data: Labels) -> Sources:
    is_nameless = [worker == "(unknown)" for worker in data.worker_ids.tolist()]
    found = Sources(np.arange(data.n_workers), np.where(is_nameless, np.inf, 1))
    compared, shared, agreed = meetings(data, 20, np.logical_not(is_nameless))
    habits, n_own = normalised(data.by_worker(data.said)[compared]), len(compared)
    is_rest = ~np.isin(np.arange(data.n_workers), compared)
    if 1 < n_own < 256 and data.worker_size @ is_rest >= data.n_labels / 4:  # they stand as two
        theirs, is_theirs = data.tally(1.0 * is_rest)[data.task], is_rest[data.worker]
        by_label = theirs.sum(axis=1), (theirs * data.said).sum(axis=1)
        shared, agreed = np.pad(shared, (0, 2)), np.pad(agreed, (0, 2))
        for table, values in zip((shared, agreed), by_label, strict=True):
            halves = data.by_worker(values - is_theirs) / 2
            table[-2:, :-2], table[-1, -2] = halves[compared], halves @ is_rest
            table[:] = np.maximum(table, table.T)
            table[-1, -1] = table[-2, -2] = is_theirs.sum() / 2
        habits = np.vstack([habits, *[normalised(is_theirs @ data.said)] * 2])
        compared = np.append(compared, [-1, -1])
    own, same = shared.diagonal(), np.eye(len(compared), dtype=bool)
    n, d = shared * ~same, (shared - agreed) * ~same

    def weights(together: Array) -> Array:
        return own / (shared * together).sum(axis=1)

    def rate(counts: Array, among: Array) -> Any:
        return (counts * among).sum() / max((n * among).sum(), 1e-6)

    far = _evidence(n, d / n.clip(1), (d.sum(axis=1) / n.sum(axis=1).clip(1))[:, None]) < 3
    usual = (d * far).sum(axis=1) / (n * far).sum(axis=1).clip(1)
    usual = np.minimum.outer(usual, usual)
    clear = _evidence(n, d / n.clip(1), usual) > max(np.log((n > 0).sum() / 2 + 1), 3)
    varies = (habits > 0).sum(axis=1) > 1
    clear &= varies[:, None] | varies | (shared >= 0.9 * np.maximum.outer(own, own))
    clear[n_own:] = clear[:, n_own:] = False
    for level in (0.05, 0.35):
        joined = same | (clear & (d + 1 < level * n * usual))
        for _ in range(10):  # each round doubles the length of the chains
            joined = (1.0 * joined) @ joined > 0
        scale, accepted = np.outer(weights(same), weights(same)) * ~same, same.copy()
        for group in np.unique(joined[(joined != same).any(axis=1)], axis=0):
            within = rate(d, scale * np.outer(group, group))
            between = rate(d, scale * np.outer(group, ~group))
            others = scale * np.outer(~group, ~group) * ~joined
            among, n_among = rate(d, others), (n * others).sum() / 2
            n_repeated = (own * (1 - weights(joined)))[group].sum()
            if n_among <= 1 or within >= level * between or n_repeated * between <= 20:
                continue
            chance = rate(n * (1 - habits @ habits.T), others)
            others_agree = chance - among > max(
                2 * np.sqrt(abs(chance * (1 - chance)) / n_among), 0.02 * chance
            )
            mostly_alone, between_here, among_here = _on_own_tasks(data, compared[group])
            if mostly_alone:
                are_copies = _evidence(n_repeated, among, between) > 3
            else:
                are_copies = others_agree and among_here > 3.1
                are_copies &= level == 0.05 or between_here >= among_here
            if are_copies and (level == 0.05 or between >= among):
                accepted |= np.outer(group, group)
                size = (own @ (weights(same) * group)) / (own @ (weights(joined) * group))
                found = found.joined(compared[group], size, within / between)
        same = accepted
    return found


def _find_bloc(data: Labels, sources: Sources, skill: Array) -> Sources | None:
    task, source, label, d = sources.votes(data)
    n_votes, said = sums(source, d, data.n_workers), np.eye(data.n_classes)[label]
    is_named = (n_votes > 0) & np.isfinite(sources.worth)
    if is_named.sum() <= 10:
        return None

    def meet(others: Array) -> tuple[Array, Array, Array]:
        """[source]: the votes of these others that it met and that agreed. Then theirs by task."""
        own = d * others[source]
        tally = sums(task, own[:, None] * said, data.n_tasks)
        met, agreed = tally.sum(axis=1)[task] - own, tally[task, label] - own
        return (
            sums(source, d * met, len(others)),
            sums(source, d * agreed, len(others)),
            tally.sum(axis=1),
        )

    proposed = is_named & (skill >= np.sort(skill[is_named])[int(0.8 * is_named.sum())] - 1e-9)
    for n_rounds in range(8):
        inside = proposed
        (met, agreed, ours), (met_rest, agreed_rest, theirs) = meet(inside), meet(~inside)
        n = np.array([met @ inside, met @ ~inside, met_rest @ ~inside])
        if n.min() < 1 or 2 * n_votes @ inside >= n_votes.sum():
            return None
        same = np.array([agreed @ inside, agreed @ ~inside, agreed_rest @ ~inside])
        within, between, among = (n - same + 1) / (n + 2)
        if n_rounds and within > 0.55 * between:
            return None
        share = inside.sum() / is_named.sum()
        odds = agreed * np.log((1 - within) / (1 - between)) + (met - agreed) * np.log(
            within / between
        )
        proposed = is_named & (odds + np.log(share / (1 - share + 1e-9)) > 0)
        if (proposed == inside).all():
            break
    given = sums(sources.first[data.worker], data.said, data.n_workers)
    habits = given / given.sum(axis=1, keepdims=True).clip(1e-100)
    rest, members, partners = (
        normalised(x @ habits) for x in (met_rest * ~inside, met_rest * inside, met * ~inside)
    )
    chance, chance_between = 1 - rest @ rest, 1 - members @ partners
    margin = 3 * np.sqrt(between * (1 - between) / n[1] + among * (1 - among) / (n[2] / 2))
    rest_agree = chance - among > max(
        2 * np.sqrt(abs(chance * (1 - chance)) / (n[2] / 2)), 0.02 * chance
    )
    near = 0.35 if chance - among > chance_between - between + margin else 0.15
    own = d * inside[source]
    meets_rest = 2 * (own * (ours[task] - own)) @ (theirs[task] > 0) > n[0]
    is_close = within < near * between and among < between - margin
    if is_close and rest_agree and meets_rest and inside.sum() >= 10:
        return sources.joined(np.flatnonzero(inside), 1 + n[0] / ours.sum(), within / between)
    return None


def _evidence(n: Any, rate: Any, usual: Any) -> Any:
    """n times the Kullback-Leibler divergence, where the rate is under the usual one."""
    q = np.clip(usual, 1e-9, 1 - 1e-9)
    p = np.clip(rate, 1e-300, q)
    return n * (p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))


def _on_own_tasks(data: Labels, members: Array) -> tuple[bool, float, float]:
    """Whether they mostly meet alone, and how far two others differ from them and each other."""
    inside = np.isin(np.arange(data.n_workers), members)
    ours, theirs = data.tally(1.0 * inside), data.tally(1.0 * ~inside)
    m, n = ours.sum(axis=1), theirs.sum(axis=1)
    mostly_alone = ((m > 1) & (n == 0)).sum() > ((m > 1) & (n > 0)).sum()
    ours, theirs, m, n = (x[(m > 0) & (n > 1)] for x in (ours, theirs, m, n))
    between = 1 - (ours * theirs).sum(axis=1) / (m * n)
    among = 1 - (theirs * (theirs - 1)).sum(axis=1) / (n * (n - 1))
    return bool(mostly_alone), between.sum(), among.sum()
