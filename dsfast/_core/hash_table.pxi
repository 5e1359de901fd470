# The hash table that numbers distinct things, in order of first appearance.

cdef extern from "vector.h" nogil:
    void ds_prefetch(const void* address)

# Keys are hashed a block at a time, so that their slots are on the way before they are needed.
cdef enum:
    BLOCK = 32

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL


cdef struct Slot:
    uint64_t key
    int32_t number      # the code plus one; 0 in an empty slot
    int32_t row         # where the value first appeared


cdef inline uint64_t mixed(uint64_t key) noexcept nogil:
    key = (key ^ (key >> 32)) * GOLDEN
    return (key ^ (key >> 29)) * GOLDEN


@cython.final
cdef class HashTable:
    """An open-addressed hash table from keys to codes, at most half full."""

    cdef Slot* slots
    cdef int32_t* rows      # [code]: the row of its first appearance
    cdef uint64_t mask
    cdef int shift
    cdef int32_t size

    def __cinit__(self):
        self.resize(4)

    def __dealloc__(self):
        free(self.slots)
        free(self.rows)

    cdef int resize(self, int bits) except -1 nogil:
        cdef uint64_t i, at, capacity = (<uint64_t>1) << bits
        cdef Slot* slots = <Slot*>calloc(capacity, sizeof(Slot))
        cdef int32_t* rows = <int32_t*>realloc(self.rows, capacity // 2 * sizeof(int32_t))
        if rows != NULL:
            self.rows = rows
        if slots == NULL or rows == NULL:
            free(slots)
            with gil:
                raise TooLargeError("not enough memory to number the identifiers")
        for i in range(self.mask + 1 if self.slots != NULL else 0):
            if self.slots[i].number:
                at = mixed(self.slots[i].key) >> (64 - bits)
                while slots[at].number:
                    at = (at + 1) & (capacity - 1)
                slots[at] = self.slots[i]
        free(self.slots)
        self.slots, self.mask, self.shift = slots, capacity - 1, 64 - bits
        return 0

    cdef inline Slot* first_slot(self, uint64_t key) noexcept nogil:
        return self.slots + (mixed(key) >> self.shift)

    cdef inline Slot* seek(self, Slot* slot, uint64_t key) noexcept nogil:
        """From this slot on, the first that is empty or holds the key."""
        while slot.number and slot.key != key:
            slot = self.after(slot)
        return slot

    cdef inline Slot* after(self, Slot* slot) noexcept nogil:
        return self.slots + ((slot - self.slots + 1) & self.mask)

    cdef inline int32_t add(self, Slot* slot, uint64_t key, Py_ssize_t row) except -1 nogil:
        self.rows[self.size] = row
        self.size += 1
        slot.key, slot.number, slot.row = key, self.size, row
        if 2 * <uint64_t>self.size > self.mask:
            # Small tables grow fourfold, to rehash less; large ones double, to waste less.
            self.resize(64 - self.shift + (2 if self.size < 1 << 18 else 1))
        return self.size - 1

    cdef object first_rows(self):
        rows = empty(self.size, cnp.NPY_INT32)
        memcpy(int32s(rows, self.size), self.rows, self.size * sizeof(int32_t))
        return rows
