"""Numbering the cells of a file's rows as they are parsed, so that no row outlives its turn."""

cimport cython
from cpython cimport array
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport Py_SIZE

import array


cdef inline int append(array.array values, int value) except -1:
    cdef Py_ssize_t size = Py_SIZE(values)
    array.resize_smart(values, size + 1)
    values.data.as_ints[size] = value
    return 0


@cython.final
cdef class Numbering:
    cdef readonly array.array codes
    cdef readonly dict index
    cdef Py_ssize_t column
    cdef str last
    cdef int last_code

    def __cinit__(self, Py_ssize_t column):
        self.codes, self.index, self.column = array.array("i"), {}, column

    cdef inline int add(self, str cell) except -1:
        if self.last is None or cell != self.last:  # a run of one task needs no hash
            code = self.index.get(cell)
            if code is None:
                code = self.index[cell] = len(self.index)
            self.last, self.last_code = cell, code
        return append(self.codes, self.last_code)


@cython.final
cdef class RowEncoder:
    """A Numbering for each column, and one more for the cells of a group that are not empty.

    `rows` and `slots` say where each of those was.
    """

    cdef readonly list columns
    cdef readonly Numbering filled
    cdef readonly array.array lines, rows, slots
    cdef array.array group

    def __cinit__(self, list columns, list group):
        self.columns, self.filled = [Numbering(at) for at in columns], Numbering(0)
        self.lines, self.rows, self.slots, self.group = [
            array.array("i", values) for values in ([], [], [], group)
        ]

    @cython.boundscheck(True)
    cpdef int add(self, list row, int line) except -1:
        cdef Numbering numbering
        cdef Py_ssize_t slot
        for numbering in self.columns:
            numbering.add(row[numbering.column])
        for slot in range(Py_SIZE(self.group)):
            if cell := row[self.group.data.as_ints[slot]]:
                self.filled.add(cell)
                append(self.rows, Py_SIZE(self.lines))
                append(self.slots, slot)
        return append(self.lines, line)

    def add_plain(self, reader, Py_ssize_t width, int done):
        """Add a csv reader's rows while each is one line of this width. `done` lines precede them.

        Returns the first other row, or None at the end, and its line.
        """
        cdef list row
        for row in reader:
            done += 1
            if len(row) != width or width < 2 or <Py_ssize_t>reader.line_num != done:
                return row, done
            self.add(row, done)
            if done & 0xFFFF == 0:
                PyErr_CheckSignals()
        return None, done
