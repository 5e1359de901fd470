"""Declarations of the C in csrc/, and the row types that specialise loops by width."""

cdef extern from "vector.h" nogil:
    # Cython takes a vector for one number, and the C compiler does its arithmetic in every lane.
    ctypedef double ds_vec
    enum: DS_LANES
    ds_vec ds_splat(double x)
    ds_vec ds_min(ds_vec a, ds_vec b)
    ds_vec ds_max(ds_vec a, ds_vec b)
    ds_vec ds_clip(ds_vec x, double low, double high)
    ds_vec ds_inverse(ds_vec x)
    double ds_total(ds_vec x)
    double ds_greatest(ds_vec x)
    ds_vec ds_read_column(const double* x, Py_ssize_t width)
    ds_vec ds_gather(const double** rows, Py_ssize_t at)
    void ds_write_column(double* x, Py_ssize_t width, ds_vec column)
    void ds_prefetch(const void* address)
    int ds_count_bits(unsigned long long bits)

cdef extern from "vecmath.h" nogil:
    ds_vec ds_vec_exp(ds_vec x)
    void ds_exp(double* x, Py_ssize_t n)
    void ds_log(double* x, Py_ssize_t n)
    void ds_digamma(double* x, Py_ssize_t n)
    void ds_lgamma(double* x, Py_ssize_t n)
    double ds_sum_log(const double* x, Py_ssize_t n)
    double ds_softmax(double* x, Py_ssize_t n)

cdef extern from "rows.h" nogil:
    void row_fill(double* x, double value, Py_ssize_t width)
    void row_copy(double* x, const double* y, Py_ssize_t width)
    void row_add(double* x, const double* y, Py_ssize_t width)
    void row_multiply(double* x, const double* y, Py_ssize_t width)
    void row_divide(double* x, const double* y, Py_ssize_t width)
    void row_scale(double* x, double factor, Py_ssize_t width)
    void row_scaled(double* x, const double* y, double factor, Py_ssize_t width)
    void row_shifted_product(
        double* x, const double* y, double shift, const double* z, Py_ssize_t width
    )
    void row_add_scaled(double* x, const double* y, double factor, Py_ssize_t width)
    void row_difference(double* x, const double* y, const double* z, Py_ssize_t width)
    void row_add_moments(
        double* sum, double* squares, const double* x, double factor, Py_ssize_t width
    )
    void row_add_product(
        double* x, const double* y, const double* z, const double* w, Py_ssize_t width
    )
    void row_update(
        double* z, double* sum, double* change, const double* r, double scale,
        const double* start, double start_share, double count, Py_ssize_t width,
    )
    void row_overshoot(
        double* z, double* change, const double* r, double scale, double stride, double count,
        Py_ssize_t width,
    )
    void row_widen(
        double* low, double* high, const double* x, const double* y, double factor,
        Py_ssize_t width,
    )
    void row_nearest_one(double* x, const double* low, const double* high, Py_ssize_t width)
    void row_shift(double* x, double shift, Py_ssize_t width)
    void pair_add(double* x, double first, double second)
    void pairs_add_differences(
        double* x, const double* a, const double* b, const double* c, double factor
    )
    double row_dot(const double* x, const double* y, Py_ssize_t width)
    double row_max(const double* x, Py_ssize_t width)
    double row_sum(const double* x, Py_ssize_t width)
    void row_multiply_fetching(double* x, const double* y, const double* later, Py_ssize_t width)
    void row_add_fetching(double* x, const double* y, const double* later, Py_ssize_t width)

cdef struct Row2:
    double x[2]

cdef struct Row4:
    double x[4]

cdef struct Row6:
    double x[6]

cdef struct Row8:
    double x[8]

cdef struct Row12:
    double x[12]

cdef struct Row16:
    double x[16]

cdef struct AnyRow:
    double x[1]

# A loop over Row is compiled once for each width. AnyRow stands for a width known at run time.
ctypedef fused Row:
    Row2
    Row4
    Row6
    Row8
    Row12
    Row16
    AnyRow

# For loops that gain from a fixed width only where a row is a single vector.
ctypedef fused Narrow:
    Row2
    Row4
    AnyRow

# The part of a row that is held in registers while a task's labels go by.
ctypedef fused Tile:
    Row2
    Row4
    Row6
    Row8
    Row12


cdef inline Py_ssize_t row_width(Py_ssize_t n_states) noexcept nogil:
    """The padded width of a row that holds n_states values. Saved models have it too."""
    return (n_states + 1) // 2 * 2 if n_states <= 6 else (n_states + 3) // 4 * 4


cdef inline Py_ssize_t fixed_width(Row* _kind, Py_ssize_t width) noexcept nogil:
    """The width, as a constant where the row type fixes it."""
    if Row is AnyRow:
        return width
    else:
        return sizeof(Row) // sizeof(double)


cdef inline double* local_rows(Row* local, double* scratch) noexcept nogil:
    """A local array, which can live in registers, or scratch memory for wide rows."""
    if Row is AnyRow:
        return scratch
    else:
        return <double*>local


cdef struct One:
    char tasks[1]

cdef struct Four:
    char tasks[4]

# A loop over Group takes sizeof(Group) tasks of equal length in step. That shares the loop's
# own cost among them, and gives the CPU independent work while it waits for a table's row.
ctypedef fused Group:
    One
    Four
