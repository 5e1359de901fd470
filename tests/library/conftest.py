import ctypes
import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from binding import run
from helpers import ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the library is installed, after a build by the documented commands."""
    if installed := os.environ.get("DSFAST_C_PREFIX"):
        return Path(installed)
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or shutil.which("cmake")
    if os.name != "posix" or not cmake:
        pytest.skip("needs CMake and a POSIX system's compiler, or DSFAST_C_PREFIX")
    build, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("prefix")
    strict = "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON", "-DCMAKE_INSTALL_LIBDIR=lib"
    run(cmake, "-S", ROOT / "csrc", "-B", build, *strict)
    run(cmake, "--build", build, "--parallel", "2")
    assert (build / "dsfast-score").exists()
    run(cmake, "--install", build, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="session")
def library(prefix):
    names = "lib/libdsfast.so", "lib/libdsfast.dylib", "bin/*dsfast.dll"
    [path] = [path for name in names for path in prefix.glob(name)]
    library = ctypes.CDLL(str(path))
    library.dsfast_scratch_size.restype = ctypes.c_size_t
    library.dsfast_status_message.restype = ctypes.c_char_p
    library.dsfast_worker_name.restype = library.dsfast_class_name.restype = ctypes.c_void_p
    return library
