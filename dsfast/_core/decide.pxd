"""Choosing a class from probabilities. csrc/decide.h has the code."""

cdef extern from "decide.h" nogil:
    const double DS_BLEND_FLOOR, DS_CORRECTION_FLOOR, DS_TIED
    double tie_level "ds_tie_level"(const double* q, Py_ssize_t n)
    Py_ssize_t winner "ds_winner"(const double* q, Py_ssize_t n, bint* tied)
    void normalise "ds_normalise"(double* q, Py_ssize_t n)
