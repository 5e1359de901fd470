"""The kernels, compiled for any CPU (SSE2 on x86-64, NEON on Arm), and the C API."""

include "kernels/all.pxi"
include "steps/api.pxi"
