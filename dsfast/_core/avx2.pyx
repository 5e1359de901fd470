"""The kernels, compiled for AVX2 with FMA."""

include "kernels/all.pxi"
