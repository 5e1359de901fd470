"""Finding equal rows, so that each is fitted once."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy

from .arrays cimport doubles, empty, int32s, int64s, zeros

from ..errors import TooLargeError

cnp.import_array()

include "hash_table.pxi"

# Dense rows are read in blocks of about this many bytes.
cdef enum:
    BLOCK_BYTES = 8192


@cython.final
cdef class Store:
    """Room for the distinct rows, each as its count and then its words."""

    cdef uint64_t* words
    cdef Py_ssize_t capacity

    def __dealloc__(self):
        free(self.words)

    cdef int reserve(self, Py_ssize_t n_words) except -1 nogil:
        cdef void* grown
        if n_words > self.capacity:
            grown = realloc(self.words, 2 * n_words * sizeof(uint64_t))
            if grown == NULL:
                with gil:
                    raise TooLargeError("not enough memory for the distinct rows")
            self.words, self.capacity = <uint64_t*>grown, 2 * n_words
        return 0


cdef void interleave(
    const uint8_t* cells, Py_ssize_t across, Py_ssize_t n_rows, Py_ssize_t width, uint8_t* into
) noexcept nogil:
    """Up to eight columns, as a word for each row. A fixed eight lets the compiler use vectors."""
    cdef Py_ssize_t i, j
    cdef const uint8_t* columns[8]
    for j in range(8):
        columns[j] = cells + min(j, width - 1) * across
    for i in range(n_rows):
        for j in range(8):
            into[8 * i + j] = columns[j][i]


cdef void read_block(
    const uint8_t* cells, Py_ssize_t down, Py_ssize_t across, Py_ssize_t n_rows, Py_ssize_t width,
    uint64_t* block, Py_ssize_t n_words,
) noexcept nogil:
    """Copy rows that have these strides into whole words, whose padding equal rows share."""
    cdef Py_ssize_t i, j = 0
    cdef uint8_t* into = <uint8_t*>block
    if across == 1 and down == width == 8 * n_words:
        memcpy(block, cells, n_rows * width)
        return
    if down == 1 and 0 < width <= 8:
        interleave(cells, across, n_rows, width, into)
        return
    while across == 1 and j + 8 <= width:
        for i in range(n_rows):
            memcpy(into + 8 * i * n_words + j, cells + i * down + j, 8)
        j += 8
    while j < width:
        for i in range(n_rows):
            into[8 * i * n_words + j] = cells[i * down + j * across]
        j += 1


cdef inline bint is_same(const uint64_t* a, const uint64_t* b, Py_ssize_t n_words) noexcept nogil:
    cdef Py_ssize_t j
    cdef uint64_t differ = 0
    for j in range(n_words):
        differ |= a[j] ^ b[j]
    return differ == 0


def distinct_cells(const uint8_t[:, :] cells):
    """For bytes in any layout: each row's number, the distinct rows, and how often each occurs."""
    cdef Py_ssize_t i, j, n, number, first = 0, size = cells.shape[0], width = cells.shape[1]
    cdef Py_ssize_t n_words = max((width + 7) // 8, 1), step = max(BLOCK_BYTES // 8 // n_words, 64)
    step = min(step, size)
    numbers, scratch = empty(size, cnp.NPY_INT32), zeros(step * (n_words + 1), cnp.NPY_INT64)
    cdef int32_t* out = int32s(numbers, size)
    cdef uint64_t* keys = <uint64_t*>int64s(scratch, step * (n_words + 1))
    cdef uint64_t* block = keys + step
    cdef uint64_t* row
    cdef uint64_t key
    cdef HashTable table = HashTable()
    cdef Store store = Store()
    cdef Slot* slot
    with nogil:
        while first < size:
            n = min(step, size - first)
            read_block(
                &cells[first, 0], cells.strides[0], cells.strides[1], n, width, block, n_words
            )
            for i in range(n):
                key = block[i * n_words]  # one word is its own key
                for j in range(1, n_words):
                    key = mixed(key) ^ block[i * n_words + j]
                keys[i] = key
            for i in range(n):
                if table.size > 4096:
                    ds_prefetch(table.first_slot(keys[min(i + BLOCK // 2, n - 1)]))
                row, slot = block + i * n_words, table.seek(table.first_slot(keys[i]), keys[i])
                while n_words > 1 and slot.number and not is_same(
                    row, store.words + (slot.number - 1) * (n_words + 1) + 1, n_words
                ):
                    slot = table.seek(table.after(slot), keys[i])
                number = slot.number - 1
                if number < 0:
                    number = table.add(slot, keys[i], first + i)
                    store.reserve((number + 1) * (n_words + 1))
                    store.words[number * (n_words + 1)] = 0
                    memcpy(store.words + number * (n_words + 1) + 1, row, 8 * n_words)
                store.words[number * (n_words + 1)] += 1
                out[first + i] = number
            first += n
    n, table = table.size, None
    cdef cnp.ndarray rows = empty(n * width, cnp.NPY_UINT8)
    counts = empty(n, cnp.NPY_FLOAT64)
    cdef double* count = doubles(counts, n)
    for i in range(n):
        row = store.words + i * (n_words + 1)
        count[i] = row[0]
        memcpy(<uint8_t*>cnp.PyArray_DATA(rows) + i * width, row + 1, width)
    return numbers, rows.reshape(n, width), counts


def bytes_used(const uint8_t[:, ::1] cells):
    """bool[256]"""
    cdef cnp.ndarray found = zeros(256, cnp.NPY_BOOL)
    cdef uint8_t* used = <uint8_t*>cnp.PyArray_DATA(found)
    cdef const uint8_t* cell = &cells[0, 0]
    cdef Py_ssize_t i
    with nogil:
        for i in range(cells.shape[0] * cells.shape[1]):
            used[cell[i]] = 1
    return found


cdef inline uint64_t row_key(const int32_t* codes, int64_t n) noexcept nogil:
    """A hash that does not depend on the order of the codes."""
    cdef uint64_t key = 0, spread
    cdef int64_t e
    for e in range(n):
        spread = (codes[e] + <uint64_t>1) * GOLDEN
        key += spread * (spread >> 32)
    return key


cdef inline bint is_permutation(
    const int32_t* a, const int32_t* b, int64_t n, int32_t* tally
) noexcept nogil:
    """`tally` has a zero for each code, and is left so."""
    cdef int64_t e
    cdef int32_t differ = 0
    for e in range(n):
        differ |= a[e] ^ b[e]
    if not differ:
        return True
    differ = 0
    for e in range(n):
        tally[a[e]] += 1
        tally[b[e]] -= 1
    for e in range(n):
        differ |= tally[a[e]] | tally[b[e]]
        tally[a[e]] = tally[b[e]] = 0
    return not differ


def distinct_rows(indptr, codes, Py_ssize_t n_pairs, Py_ssize_t one_in=1):
    """For CSR rows, equal in any order of labels: each one's number, and each number's first row.

    Only one row of every `one_in` is read, from a place that a hash chooses.
    """
    cdef Py_ssize_t i, n, first = 0, n_rows = len(indptr) - 1, size = n_rows // one_in
    cdef const int64_t* start = int64s(indptr, n_rows + 1)
    cdef const int32_t* code = int32s(codes, start[n_rows])
    numbers, tallies = empty(size, cnp.NPY_INT32), zeros(n_pairs, cnp.NPY_INT32)
    cdef int32_t* out = int32s(numbers, size)
    cdef int32_t* tally = int32s(tallies, n_pairs)
    cdef uint64_t[BLOCK] keys
    cdef int64_t[BLOCK] rows
    cdef int64_t row, length
    cdef HashTable table = HashTable()
    cdef Slot* slot
    with nogil:
        while first < size:
            n = min(<Py_ssize_t>BLOCK, size - first)
            for i in range(n):
                row = rows[i] = (first + i) * one_in + ((mixed(first + i) >> 32) * one_in >> 32)
                keys[i] = row_key(code + start[row], start[row + 1] - start[row])
                ds_prefetch(table.first_slot(keys[i]))
            for i in range(n):
                row, length = rows[i], start[rows[i] + 1] - start[rows[i]]
                slot = table.seek(table.first_slot(keys[i]), keys[i])
                while slot.number and not (
                    start[slot.row + 1] - start[slot.row] == length
                    and is_permutation(code + start[row], code + start[slot.row], length, tally)
                ):
                    slot = table.seek(table.after(slot), keys[i])
                out[first + i] = slot.number - 1 if slot.number else table.add(slot, keys[i], row)
            first += n
    return numbers, table.first_rows()
