# The M-step of Dawid and Skene: confusion matrices from expected counts.

cdef void worker_totals(
    Pairs pairs, Py_ssize_t w, const double* counts, double* totals, double base, Py_ssize_t width
) noexcept nogil:
    """totals[s] = base + the worker's expected labels on tasks in state s."""
    cdef Py_ssize_t pair
    row_fill(totals, base, width)
    for pair in range(pairs.starts[w], pairs.starts[w + 1]):
        row_add(totals, counts + pair * width, width)


def confusion_table(Pairs pairs, counts, double pseudo_count):
    """Overwrite counts[pair, true] with P(given | true), adding pseudo_count to every cell.

    Returns the table's smallest possible entry, and the sum of the logs of all cells,
    those of pairs that never occur included.
    """
    cdef Py_ssize_t w, k, pair, n_classes = pairs.n_classes, width = row_width(n_classes)
    cdef Py_ssize_t first, stop
    cdef double* table = doubles(counts, pairs.size * width)
    scratch = new_table(2, width, False)
    cdef double* total = doubles(scratch, 2 * width)
    cdef double* scale = total + width
    cdef double smallest = 1, log_cells = 0, log_pseudo = log(pseudo_count)
    with nogil:
        for w in range(pairs.n_workers):
            first, stop = pairs.starts[w], pairs.starts[w + 1]
            worker_totals(pairs, w, table, total, n_classes * pseudo_count, width)
            for k in range(n_classes, width):
                total[k] = pseudo_count  # so that the padding comes out as 1
            row_fill(scale, 1, width)
            row_divide(scale, total, width)
            for pair in range(first, stop):
                row_shifted_product(
                    table + pair * width, table + pair * width, pseudo_count, scale, width
                )
            smallest = min(smallest, pseudo_count / (
                pairs.worker_counts[w] + n_classes * pseudo_count
            ))
            if stop - first < n_classes:
                log_cells += (n_classes - (stop - first)) * (
                    n_classes * log_pseudo - ds_sum_log(total, n_classes)
                )
        log_cells += ds_sum_log(table, pairs.size * width)
    return smallest, log_cells
