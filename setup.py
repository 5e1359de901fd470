"""Builds the compiled core. Everything else about the package is in pyproject.toml."""

import os
import sysconfig
from glob import glob

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# Never -march=native, which ties a wheel to one CPU, nor -ffast-math, which changes the
# arithmetic of the whole process. The loops are vectorised by hand, and their trip counts
# are too short for the compiler's own vectoriser to pay.
FLAGS = ["-O3", "-g0", "-fno-strict-aliasing", "-fno-math-errno", "-fno-tree-vectorize"]
AVX2 = ["-mavx2", "-mfma"]
X86_VARIANTS = {"avx2": AVX2, "avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl"]}
MODULES = [
    "cpu",
    "shard",
    "encode",
    "records",
    "distinct",
    "csr",
    "links",
    "overlap",
    "agreement",
    "score",
    "capi",
    "tally",
    "baseline",
]


def extension(name: str, flags: list[str]) -> Extension:
    return Extension(
        f"dsfast._core.{name}",
        [f"dsfast/_core/{name}.pyx"],
        include_dirs=["csrc", "dsfast/include", numpy.get_include()],
        depends=sorted(glob("csrc/*.h") + glob("dsfast/include/*.h")),
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_compile_args=FLAGS + flags,
    )


variants = X86_VARIANTS if sysconfig.get_platform().endswith("x86_64") else {}
setup(
    ext_modules=cythonize(
        [extension(name, []) for name in MODULES]
        + [extension(name, flags) for name, flags in variants.items()],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
