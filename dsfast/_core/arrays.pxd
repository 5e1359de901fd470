"""Making NumPy arrays and reaching their data, at the cost of a few instructions.

A typed memoryview costs about as much as scoring a small task, so the kernels use these.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t


cdef inline void* _data(object array, int kind, Py_ssize_t size) except NULL:
    if not (
        cnp.PyArray_Check(array)
        and cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(<cnp.ndarray>array), kind)
        and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>array)
        and cnp.PyArray_SIZE(<cnp.ndarray>array) == size
    ):
        raise TypeError(f"a kernel needs {size} contiguous values of NumPy type number {kind}")
    return cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline double* doubles(object array, Py_ssize_t size) except NULL:
    return <double*>_data(array, cnp.NPY_FLOAT64, size)


cdef inline int32_t* int32s(object array, Py_ssize_t size) except NULL:
    return <int32_t*>_data(array, cnp.NPY_INT32, size)


cdef inline int64_t* int64s(object array, Py_ssize_t size) except NULL:
    return <int64_t*>_data(array, cnp.NPY_INT64, size)


cdef inline uint8_t* flags(object array, Py_ssize_t size) except NULL:
    return <uint8_t*>_data(array, cnp.NPY_BOOL, size)


cdef inline double* data_of(object array) except NULL:
    """For a table of doubles that the caller has just made, whose size needs no check."""
    return <double*>cnp.PyArray_DATA(<cnp.ndarray?>array)


cdef inline cnp.ndarray empty(cnp.npy_intp size, int kind):
    return cnp.PyArray_EMPTY(1, &size, kind, 0)


cdef inline cnp.ndarray zeros(cnp.npy_intp size, int kind):
    return cnp.PyArray_ZEROS(1, &size, kind, 0)


cdef inline object frozen(object array):
    cnp.PyArray_CLEARFLAGS(<cnp.ndarray?>array, cnp.NPY_ARRAY_WRITEABLE)
    return array


cdef inline cnp.ndarray new_table(Py_ssize_t n_rows, Py_ssize_t width, bint zeroed):
    """A table of doubles that starts on a cache line, so that no vector straddles two."""
    cdef cnp.npy_intp[2] shape = [n_rows, width]
    cdef Py_ssize_t size = n_rows * width + 7
    cdef cnp.ndarray memory = (
        zeros(size, cnp.NPY_FLOAT64) if zeroed else empty(size, cnp.NPY_FLOAT64)
    )
    cdef uintptr_t start = (<uintptr_t>cnp.PyArray_DATA(memory) + 63) // 64 * 64
    cdef cnp.ndarray table = cnp.PyArray_SimpleNewFromData(2, shape, cnp.NPY_FLOAT64, <void*>start)
    cnp.set_array_base(table, memory)
    return table
