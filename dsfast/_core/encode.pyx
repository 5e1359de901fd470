"""Numbering the distinct values of a column, in order of first appearance."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_EQ, PyObject_Hash, PyObject_RichCompareBool
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy

from .arrays cimport empty, int32s, zeros

from ..errors import InputError, TooLargeError

cnp.import_array()

ctypedef fused Integer:
    int8_t
    int16_t
    int32_t
    int64_t

include "hash_table.pxi"


def encode_integers(const Integer[::1] values):
    """Returns each row's code, and the row where each code first appears."""
    cdef Py_ssize_t row, size = values.shape[0]
    cdef Integer low = values[0] if size else 0, high = low
    with nogil:
        for row in range((size + 1) // 2):  # from both ends, which halves the chain of comparisons
            low = min(low, min(values[row], values[size - 1 - row]))
            high = max(high, max(values[row], values[size - 1 - row]))
    codes = empty(size, cnp.NPY_INT32)
    cdef uint64_t span = <uint64_t><int64_t>high - <uint64_t><int64_t>low
    if span < <uint64_t>size + 1024:
        return codes, by_position(&values[0], size, low, span + 1, int32s(codes, size))
    return codes, by_hash(&values[0], size, int32s(codes, size))


cdef object by_position(
    const Integer* values, Py_ssize_t size, int64_t low, uint64_t span, int32_t* codes
):
    """Where the values lie close together, they index an array directly."""
    numbers, first_rows = zeros(span, cnp.NPY_INT32), empty(span, cnp.NPY_INT32)
    cdef int32_t* number = int32s(numbers, span)
    cdef int32_t* first = int32s(first_rows, span)
    cdef int32_t count = 0
    cdef Py_ssize_t row
    cdef uint64_t at
    with nogil:
        for row in range(size):
            # Another thread could change the values after their range was taken.
            at = min(<uint64_t><int64_t>values[row] - <uint64_t>low, span - 1)
            if not number[at]:
                first[count] = row
                count += 1
                number[at] = count
            codes[row] = number[at] - 1
    return first_rows[:count]


cdef object by_hash(const Integer* values, Py_ssize_t size, int32_t* codes):
    cdef HashTable table = HashTable()
    cdef Py_ssize_t row
    cdef uint64_t key
    cdef Slot* slot
    with nogil:
        for row in range(size):
            ds_prefetch(table.first_slot(values[min(row + BLOCK // 2, size - 1)]))
            key = values[row]
            slot = table.seek(table.first_slot(key), key)
            codes[row] = slot.number - 1 if slot.number else table.add(slot, key, row)
    return table.first_rows()


cdef inline uint64_t text_key(const uint8_t* text, int64_t length) noexcept nogil:
    """Up to seven bytes are their own key. Longer text gets a hash with the top bit set."""
    cdef uint64_t word = 0, key = length
    cdef int64_t at = 0
    cdef unsigned int head = 0, tail = 0
    if length < 4:
        for at in range(length):
            key = key << 8 | text[at]
        return key
    if length < 8:
        memcpy(&head, text, 4)
        for at in range(4, length):
            tail = tail << 8 | text[at]
        return key << 56 | <uint64_t>tail << 32 | head
    while at < length - 8:
        memcpy(&word, text + at, 8)
        key = mixed(key ^ word)
        at += 8
    memcpy(&word, text + length - 8, 8)
    return mixed(key ^ word) | (<uint64_t>1) << 63


cdef inline bint is_same(const uint8_t* a, const uint8_t* b, int64_t length) noexcept nogil:
    """For eight bytes or more. A comparison of constant length needs no call."""
    if length <= 16:
        return memcmp(a, b, 8) == 0 and memcmp(a + length - 8, b + length - 8, 8) == 0
    return memcmp(a, b, length) == 0


def encode_text(const uint8_t[::1] data, const int64_t[::1] offsets):
    """As encode_integers, for the byte strings data[offsets[row]:offsets[row + 1]]."""
    cdef Py_ssize_t i, row, n, first = 0, size = offsets.shape[0] - 1
    cdef int64_t begin, length, limit = data.shape[0]
    cdef uint64_t[BLOCK] keys
    cdef int64_t[BLOCK] begins, lengths
    cdef const uint8_t* text = &data[0]
    cdef HashTable table = HashTable()
    cdef Slot* slot
    codes = empty(size, cnp.NPY_INT32)
    cdef int32_t* code = int32s(codes, size)
    with nogil:
        while first < size:
            n = min(<Py_ssize_t>BLOCK, size - first)
            for i in range(n):
                begin, length = offsets[first + i], offsets[first + i + 1]
                if not 0 <= begin <= length <= limit:
                    with gil:
                        raise InputError(f"the text in row {first + i} lies outside its buffer")
                begins[i], lengths[i] = begin, length - begin
                keys[i] = text_key(text + begin, lengths[i])
                ds_prefetch(table.first_slot(keys[i]))
            for i in range(n):
                row, length = first + i, lengths[i]
                slot = table.seek(table.first_slot(keys[i]), keys[i])
                while slot.number and length >= 8:
                    begin = offsets[slot.row]
                    if (
                        0 <= begin <= limit - length
                        and offsets[slot.row + 1] == begin + length
                        and is_same(text + begin, text + begins[i], length)
                    ):
                        break
                    slot = table.seek(table.after(slot), keys[i])
                code[row] = slot.number - 1 if slot.number else table.add(slot, keys[i], row)
            first += n
    return codes, table.first_rows()


def encode_objects(list values):
    """Returns each row's code and the distinct values. Every float NaN counts as None.

    Raises TypeError with the row as its second argument for a value that cannot be hashed.
    """
    cdef Py_ssize_t row, size = len(values)
    cdef HashTable table = HashTable()
    cdef list distinct = []
    cdef uint64_t key
    cdef Slot* slot
    codes = empty(size, cnp.NPY_INT32)
    cdef int32_t* code = int32s(codes, size)
    for row in range(size):
        if row & 0xFFFF == 0xFFFF:
            PyErr_CheckSignals()
        with cython.boundscheck(True):  # a value's __hash__ or __eq__ may shorten the list
            value = values[row]
        if type(value) is not str and isinstance(value, float) and value != value:
            value = None
        try:
            key = PyObject_Hash(value)
        except TypeError as error:
            raise TypeError(str(error), row) from None
        slot = table.seek(table.first_slot(key), key)
        while slot.number and not PyObject_RichCompareBool(distinct[slot.number - 1], value, Py_EQ):
            slot = table.seek(table.after(slot), key)
        if slot.number:
            code[row] = slot.number - 1
        else:
            code[row] = table.add(slot, key, row)
            distinct.append(value)
    return codes, distinct


def plain_array(list values):
    """An array of the values if they are all strings or all 64-bit integers, or else None."""
    cdef Py_ssize_t i, size = len(values)
    cdef bint is_text = size == 0 or type(values[0]) is str
    cdef int overflow = 0
    cdef cnp.ndarray array = empty(size, cnp.NPY_OBJECT if is_text else cnp.NPY_INT64)
    for i in range(size):
        value = values[i]
        if is_text and type(value) is str:
            cnp.PyArray_SETITEM(array, cnp.PyArray_GETPTR1(array, i), value)
        elif not is_text and type(value) is int:
            (<int64_t*>cnp.PyArray_DATA(array))[i] = PyLong_AsLongLongAndOverflow(value, &overflow)
            if overflow:
                return None
        else:
            return None
    return array


def doubtful_names(values):
    """The texts in an array of objects that may be no name: a short mark, or 1.2E+17.

    Looking each of a million identifiers up in a set would take a tenth of the encoding's time.
    """
    cdef str text
    cdef Py_ssize_t size
    cdef list found = []
    for value in values.tolist():
        if type(value) is str:
            text, size = value, len(<str>value)
            if size == 0 or (size <= 4 and text[0] in "Nn#<\\"):
                found.append(text)
            elif size > 4 and text[size - 3] == "+" and text[size - 4] in "Ee":
                found.append(text)
    return found
