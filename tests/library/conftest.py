import ctypes
import os
import shutil
import sysconfig

import pytest
from binding import run
from helpers import ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the library is installed, after a build by the documented commands."""
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or shutil.which("cmake")
    if os.name != "posix" or not cmake:
        pytest.skip("needs CMake, and a POSIX system's compiler")
    build, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("prefix")
    strict = "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON", "-DCMAKE_INSTALL_LIBDIR=lib"
    run(cmake, "-S", ROOT / "csrc", "-B", build, *strict)
    run(cmake, "--build", build, "--parallel", "2")
    assert (build / "dsfast-score").exists()
    run(cmake, "--install", build, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="session")
def library(prefix):
    [path] = [*prefix.glob("lib/libdsfast.so"), *prefix.glob("lib/libdsfast.dylib")]
    library = ctypes.CDLL(str(path))
    library.dsfast_scratch_size.restype = ctypes.c_size_t
    library.dsfast_status_message.restype = ctypes.c_char_p
    library.dsfast_worker_name.restype = library.dsfast_class_name.restype = ctypes.c_void_p
    return library
