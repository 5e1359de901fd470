"""From a task's ratings to its score, and from that to its classes. csrc/ratings.h has the code."""

cdef extern from "ratings.h" nogil:
    ctypedef struct Rater "ds_rater":
        pass

    ctypedef struct Prior "ds_score_prior":
        double origin, unit

    ctypedef struct Evidence "ds_evidence":
        double precision, weighted

    Evidence before_ratings "ds_before_ratings"(const Prior* prior)
    void add_rating "ds_add_rating"(Evidence* sums, const Rater* rater, double x)
    void report_score "ds_report_score"(
        const Evidence* sums, const Prior* prior, const double* scale, Py_ssize_t n, double* q,
        double* figures,
    )
