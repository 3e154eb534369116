"""Say what this machine lacks for building stillheart, before anything large is downloaded."""

import os
import platform
import shutil
import sys
import sysconfig
from pathlib import Path


def problem() -> str:
    libc, libc_version = platform.libc_ver()
    modern_glibc = libc == "glibc" and tuple(map(int, libc_version.split(".")[:2])) >= (2, 28)
    if (platform.system(), platform.machine()) != ("Linux", "x86_64") or not modern_glibc:
        return (
            "the ROS 2 wheels exist only for Linux on x86-64 with glibc 2.28 or later, and this is "
            f"{platform.system()} on {platform.machine()}. Use such a machine (WSL 2 or a container "
            "will do), or install ROS 2 and build with colcon: see docs/install.md."
        )
    if platform.python_implementation() != "CPython" or not (3, 12) <= sys.version_info[:2] <= (3, 14):
        return (
            f"it needs CPython 3.12 to 3.14, and this is {platform.python_version()}. "
            "In a checkout, `make demo` selects Python 3.14 itself; for pip, use `python3.14 -m venv`."
        )
    for variable, default in (("CXX", "c++"), ("CC", "cc")):
        compiler = os.environ.get(variable, "").strip() or default
        if not shutil.which(compiler.split()[0]):
            return (
                f"its ROS messages need a C and C++ compiler, and `{compiler}` was not found. Install one "
                f"(`sudo apt install g++` or `sudo dnf install gcc-c++`), or name it in {variable}."
            )
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        python = f"python3.{sys.version_info.minor}"
        return (
            "its ROS messages need Python's C headers. Install them "
            f"(`sudo apt install {python}-dev {python}-venv` or `sudo dnf install {python}-devel`)."
        )
    return ""


if __name__ == "__main__" and problem():
    sys.exit(f"stillheart cannot be built here: {problem()}")
