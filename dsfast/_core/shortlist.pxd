"""Scoring a task on a shortlist of classes. csrc/shortlist.h has the code, and explains it."""

cdef extern from "shortlist.h" nogil:
    enum: DS_MOST_HINTED, DS_MOST_LISTED

    ctypedef struct ds_product:
        double value, log, zeros

    ctypedef struct ds_class:
        double prior, guess, habit, ease, learnt, even, usual

    ctypedef struct ds_source:
        double odds, miss, errors, met, lean

    ctypedef struct ds_cell:
        double count, met, confused, errors

    ctypedef struct ds_strengths:
        double strength, skew, n_in_use, top_prior

    ctypedef struct ds_crowd:
        const ds_strengths* strengths
        const ds_class* classes
        const ds_source* sources
        Py_ssize_t n_classes

    ctypedef struct ds_tempering:
        double saturation, vote_power, vote_share, guess_share

    ctypedef struct ds_voted:
        Py_ssize_t label
        double votes, q

    ctypedef struct ds_named:
        double label, q

    ctypedef struct ds_summary:
        double rest, tied
        ds_named[3] named

    ctypedef struct ds_sparse:
        const double* starts
        const double* columns
        const double* values

    ctypedef struct ds_tally:
        ds_voted* voted
        double* slots
        Py_ssize_t size

    double ds_positive(double x)
    double ds_log_of(ds_product x)
    ds_product ds_from_logs(double* q, Py_ssize_t n)
    void ds_multiply_power(ds_product* product, double factor, double power)
    ds_voted ds_new_voted(Py_ssize_t label, double votes)
    ds_summary ds_new_summary(double rest, Py_ssize_t winner, double q, bint tied)
    ds_voted* ds_entry(ds_tally* tally, Py_ssize_t label)
    void ds_add_hints(ds_tally* tally, const ds_sparse* hints, Py_ssize_t row, double weight)
    Py_ssize_t ds_shortlist(ds_tally* tally, Py_ssize_t* n_kept)
    double ds_habit(
        const ds_crowd* crowd, const ds_source* source, Py_ssize_t label, double errors, double own
    )
    double ds_accuracy(const ds_source* source, const ds_class* truth, double habit)
    double ds_expected(
        const ds_crowd* crowd, const ds_source* source, Py_ssize_t label, Py_ssize_t truth,
        const ds_cell* cell, double said, double own,
    )
    double ds_chance(const ds_crowd* crowd, const ds_cell* cell, double expected)
    void ds_weigh(
        const ds_crowd* crowd, const ds_source* source, const ds_cell* cell, double chance,
        double weight, double own, ds_voted* it,
    )
    double ds_log_weight(const ds_crowd* crowd, const ds_voted* it)
    double ds_rest_prior(const ds_crowd* crowd, const ds_voted* voted, Py_ssize_t n_listed)
    void ds_spread_out(
        const ds_crowd* crowd, const ds_voted* voted, Py_ssize_t n_voted, double rest, double* q
    )
    ds_summary ds_answer_listed(
        const ds_crowd* crowd, ds_tempering by, ds_voted* voted, Py_ssize_t n_voted,
        Py_ssize_t n_listed, ds_product others, double* spare,
    )
