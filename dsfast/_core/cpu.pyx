"""The instruction sets that this CPU can run."""

cdef extern from "cpu.h":
    bint ds_has_avx2()


def supported():
    """Their names, slowest first."""
    return ["baseline"] + ["avx2"] * ds_has_avx2()
