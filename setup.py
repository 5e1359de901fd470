"""Builds the compiled core. Everything else about the package is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
import sysconfig
from glob import glob
from importlib.util import find_spec
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, PlatformError
from setuptools.modified import newer_group

PLATFORM = sysconfig.get_platform()  # a cross build sets _PYTHON_HOST_PLATFORM

# Never -march=native, which ties a wheel to one CPU, nor -ffast-math, which changes the
# arithmetic of the whole process. The loops are vectorised by hand, and their trip counts
# are too short for the compiler's own vectoriser to pay.
FLAGS = ["-O3", "-g0", "-fno-strict-aliasing", "-fno-math-errno", "-fno-tree-vectorize"]
AVX2 = ["-mavx2", "-mfma"]
MODULES = [
    "baseline",  # the slowest to compile go first
    "cpu",
    "shard",
    "encode",
    "distinct",
    "csr",
    "links",
    "overlap",
    "agreement",
    "score",
    "tally",
    "tasks",
]


class BuildWithZig(build_ext):
    """Builds for Windows with the clang and the MinGW-w64 headers of the package ziglang.

    Microsoft's compiler lacks the vector extension that the kernels use, and MinGW's gcc does not
    align the stack for AVX. The same command works on Windows and as a cross build.
    """

    def build_extension(self, ext: Extension) -> None:
        if PLATFORM != "win-amd64":
            raise PlatformError(f"on Windows dsfast needs a Python for x86-64, not {PLATFORM}")
        if find_spec("ziglang") is None:
            raise PlatformError(
                "Microsoft's compiler cannot build dsfast's kernels. Install the ziglang that "
                "pyproject.toml names, or build with pip, which fetches it."
            )
        target = Path(self.get_ext_fullpath(ext.name))
        if not (self.force or newer_group(ext.sources + ext.depends, target, "newer")):
            return
        is_free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
        # Python's headers for Windows leave these two to the build.
        macros = [*ext.define_macros, ("MS_WIN64", "")]
        if is_free_threaded:
            macros.append(("Py_GIL_DISABLED", 1))
        draft = Path(self.build_temp, target.name)  # the linker leaves other files beside it
        for path in (draft, target):
            path.parent.mkdir(parents=True, exist_ok=True)
        command = [
            *(sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu"),
            *("-shared", "-s", *shlex.split(os.environ.get("CFLAGS", "")), *ext.extra_compile_args),
            *(f"-D{name}={value}" for name, value in macros),
            *(f"-I{folder}" for folder in ext.include_dirs + self.include_dirs),
            *ext.sources,
            *shlex.split(os.environ.get("LDFLAGS", "")),
            *(f"-L{folder}" for folder in self.library_dirs if os.path.isdir(folder)),
            f"-lpython3{sys.version_info.minor}{'t' * is_free_threaded}",
            *("-o", str(draft)),
        ]
        if subprocess.run(command).returncode:
            raise CompileError(f"this command failed: {shlex.join(command)}")
        self.copy_file(str(draft), str(target))


def extension(name: str, flags: list[str]) -> Extension:
    """A module may name more C sources, in a first line `# distutils: sources = csrc/name.c`."""
    if PLATFORM.startswith("macosx"):  # where one command may compile for Intel and for Arm
        flags = [word for flag in flags for word in ("-Xarch_x86_64", flag)]
    return Extension(
        f"dsfast._core.{name}",
        [f"dsfast/_core/{name}.pyx"],
        include_dirs=["csrc", "dsfast/include", numpy.get_include()],
        depends=sorted(glob("csrc/**/*.h", recursive=True) + glob("dsfast/include/*.h")),
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_compile_args=FLAGS + flags,
    )


is_x86 = PLATFORM.endswith(("x86_64", "amd64", "universal2"))
setup(
    ext_modules=cythonize(
        [extension("avx2", AVX2)] * is_x86 + [extension(name, []) for name in MODULES],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildWithZig if PLATFORM.startswith("win") else build_ext},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
