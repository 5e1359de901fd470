"""Sums over the links between workers who share tasks, from which copies are found."""

cimport cython
cimport numpy as cnp
from libc.math cimport fabs, log
from libc.stdint cimport int64_t, uint8_t

from .arrays cimport doubles, empty, flags, int64s, new_table, zeros
from .shard cimport Pairs

cnp.import_array()


cdef inline double evidence(double n, double rate, double usual) noexcept nogil:
    """The log-likelihood ratio of a rate in n trials against the usual one, or 0 if not lower."""
    usual = min(max(usual, 1e-9), 1 - 1e-9)
    rate = min(max(rate, 1e-300), usual)
    return n * (rate * log(rate / usual) + (1 - rate) * log((1 - rate) / (1 - usual)))


def are_lower(n, rate, usual, double nats):
    """For arrays: whether each rate in n trials is lower than the usual one by so many nats."""
    return [evidence(x[0], x[1], x[2]) > nats for x in zip(n.tolist(), rate, usual)]


def bloc_rates(table, members):
    """From the table of meet_bloc: the meetings, and by Laplace's rule the rates of differing.

    Each is a list: within the bloc, between it and the others, and among those.
    """
    cdef Py_ssize_t w, i, size = len(members)
    cdef const double* row = doubles(table, 4 * size)
    cdef const uint8_t* is_member = flags(members, size)
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]  # those of the others, and then the members'
    for w in range(size):
        for i in range(4):
            sums[4 * (is_member[w] != 0) + i] += row[4 * w + i]
    meetings = [sums[i] for i in (5, 1, 0)]
    return meetings, [(sums[i] - sums[i + 2] + 1) / (sums[i] + 2) for i in (5, 1, 0)]


@cython.final
cdef class Links:
    """From the table of count_shared_tasks: an entry for each two of `size` workers who met.

    own: float64[worker], their tasks
    first, second, shared, differing: [link]
    Groups are int64[worker], each given as the number of one of its workers.
    """

    cdef readonly object own, first, second, shared, differing
    cdef Py_ssize_t size, n_links
    cdef int64_t* a
    cdef int64_t* b
    cdef double* n_shared
    cdef double* n_differing

    def __init__(self, table, Py_ssize_t size):
        cdef Py_ssize_t i, j, n = 0, most = size * (size - 1) // 2 + 1
        cdef const double* cell = doubles(table, size * (size + 1))
        ends, counts = empty(2 * most, cnp.NPY_INT64), empty(2 * most, cnp.NPY_FLOAT64)
        self.own = empty(size, cnp.NPY_FLOAT64)
        cdef double* own = doubles(self.own, size)
        cdef int64_t* a = int64s(ends, 2 * most)
        cdef double* shared = doubles(counts, 2 * most)
        for i in range(size):
            for j in range(i):
                a[n], a[most + n], shared[n], shared[most + n] = i, j, cell[0], cell[0] - cell[1]
                n, cell = n + (cell[0] > 0), cell + 2
            own[i], cell = cell[0], cell + 2
        self.size, self.n_links, self.a, self.b = size, n, a, a + most
        self.n_shared, self.n_differing = shared, shared + most
        self.first, self.second = ends[:n], ends[most:most + n]
        self.shared, self.differing = counts[:n], counts[most:most + n]

    cdef inline bint is_nearer(self, Py_ssize_t link, double usual, double nats) noexcept:
        """Whether it differs less than usual by so many nats. Chi-squared bounds that."""
        cdef double n = self.n_shared[link], k = self.n_differing[link]
        cdef double gap = n * usual - k
        return gap * fabs(gap) > 0.99 * nats * n * usual * (1 - usual) and (
            evidence(n, k / n, usual) >= nats
        )

    def close(self, double near, double significant, double least_nats):
        """The links that differ clearly less than either end usually does, and by what ratio.

        A worker's copies would lower their usual rate, so it leaves out all who are clearly nearer.
        """
        cdef Py_ssize_t i, w, other, is_second, n = 0, size = self.size
        scratch = zeros(3 * size, cnp.NPY_FLOAT64)
        cdef double* usual = doubles(scratch, 3 * size)
        cdef double* shared = usual + size
        cdef double* differing = shared + size
        cdef double least, nats = max(log(self.n_links + 1), least_nats)  # about one by chance
        cdef double met, apart
        cdef bint counts
        for is_second in range(2):  # at first, no usual rate leaves anyone out
            i = 0
            while i < self.n_links:
                w, met, apart = self.a[i], 0, 0
                while i < self.n_links and self.a[i] == w:
                    other = self.b[i]
                    counts = not (is_second and self.is_nearer(i, usual[w], significant))
                    met += counts * self.n_shared[i]
                    apart += counts * self.n_differing[i]
                    counts = not (is_second and self.is_nearer(i, usual[other], significant))
                    shared[other] += counts * self.n_shared[i]
                    differing[other] += counts * self.n_differing[i]
                    i += 1
                shared[w] += met
                differing[w] += apart
            for w in range(size):
                usual[w] = differing[w] / max(shared[w], 1.0)
                shared[w] = differing[w] = 0
        found, ratios = empty(self.n_links, cnp.NPY_INT64), empty(self.n_links, cnp.NPY_FLOAT64)
        cdef int64_t* link = int64s(found, self.n_links)
        cdef double* ratio = doubles(ratios, self.n_links)
        for i in range(self.n_links):
            least = min(usual[self.a[i]], usual[self.b[i]])
            if self.is_nearer(i, least, nats) and (
                self.n_differing[i] + 1 < near * self.n_shared[i] * least
            ):
                link[n], ratio[n] = i, (self.n_differing[i] + 1) / (self.n_shared[i] * least)
                n += 1
        return found[:n], ratios[:n]

    def weights(self, groups):
        """One over the mean number of a worker's group on their tasks."""
        cdef const int64_t* group = int64s(groups, self.size)
        cdef const double* own = doubles(self.own, self.size)
        weights = self.own.copy()
        cdef double* together = doubles(weights, self.size)
        cdef Py_ssize_t i
        for i in range(self.n_links):
            if group[self.a[i]] == group[self.b[i]]:
                together[self.a[i]] += self.n_shared[i]
                together[self.b[i]] += self.n_shared[i]
        for i in range(self.size):
            together[i] = max(own[i], 1.0) / max(together[i], 1.0)
        return weights

    def by_chance(self, Pairs pairs not None):
        """[link]: how often its two would differ by their habits alone, which are in `pairs`."""
        if pairs.n_workers < self.size:
            raise ValueError("the pairs must have all who are compared")
        differences = empty(self.n_links, cnp.NPY_FLOAT64)
        scratch = zeros(pairs.n_classes, cnp.NPY_FLOAT64)
        cdef double* differing = doubles(differences, self.n_links)
        cdef double* given = doubles(scratch, pairs.n_classes)
        cdef Py_ssize_t pair, a, b, i = 0
        cdef double same
        for a in range(self.size):
            for pair in range(pairs.starts[a], pairs.starts[a + 1]):
                given[pairs.labels[pair]] = pairs.counts[pair] / pairs.worker_counts[a]
            while i < self.n_links and self.a[i] == a:
                b, same = self.b[i], 0
                for pair in range(pairs.starts[b], pairs.starts[b + 1]):
                    same += given[pairs.labels[pair]] * pairs.counts[pair]
                differing[i] = self.n_shared[i] * (1 - same / pairs.worker_counts[b])
                i += 1
            for pair in range(pairs.starts[a], pairs.starts[a + 1]):
                given[pairs.labels[pair]] = 0
        return differences

    def rates(self, known, groups, differences=None):
        """By group: the rates of differing within it, between it and the others, and among those.

        Then the meetings among the others. The `known` groups count once. With
        differences[link], those stand in for the tasks on which the two differ.
        """
        cdef Py_ssize_t i, g, h, size = self.size
        cdef const double* n_differing = (
            self.n_differing if differences is None else doubles(differences, self.n_links)
        )
        cdef const int64_t* root = int64s(known, size)
        cdef const int64_t* group = int64s(groups, size)
        weights, table = self.weights(known), new_table(4, size, True)
        cdef const double* weight = doubles(weights, size)
        cdef double* within = doubles(table, 4 * size)
        cdef double* between = within + size
        cdef double* n_within = between + size
        cdef double* n_between = n_within + size
        cdef double n, differing, scale, n_across = 0, across = 0
        for i in range(self.n_links):
            if root[self.a[i]] == root[self.b[i]]:
                continue
            scale = weight[self.a[i]] * weight[self.b[i]]
            n = scale * self.n_shared[i]
            differing = scale * n_differing[i]
            g, h = group[self.a[i]], group[self.b[i]]
            if g == h:
                n_within[g] += n
                within[g] += differing
                continue
            n_between[g] += n
            n_between[h] += n
            between[g] += differing
            between[h] += differing
            n_across += n
            across += differing
        for g in range(size):  # the last two rows become the rate and the meetings among the others
            n, differing = max(n_across - n_between[g], 1e-6), across - between[g]
            within[g] /= max(n_within[g], 1e-6)
            between[g] /= max(n_between[g], 1e-6)
            n_within[g], n_between[g] = differing / n, n
        return table
