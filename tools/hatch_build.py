"""The build hook that compiles the ROS message packages into the wheel."""

from __future__ import annotations

import importlib.metadata
import os
import runpy
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("crtk_msgs", "stillheart_msgs", "tf2_msgs")
# Files of a CMake install that the wheel keeps: the first go to site-packages, the second to the prefix.
MODULES = ("*_msgs/**/*.py", "*_msgs/*.so")
DATA = (
    "lib/*.so",
    "share/*/msg/*",
    "share/*/srv/*",
    "share/*/package.xml",
    "share/ament_index/resource_index/packages/*",
    "share/ament_index/resource_index/rosidl_interfaces/*",
)


class MessagesHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        """Listed here, not in pyproject.toml, so that the preflight check runs before pip resolves them."""
        runpy.run_path(str(ROOT / "tools/preflight.py"), run_name="__main__")
        lines = (ROOT / "requirements/build.in").read_text().splitlines()
        return [line for line in lines if line and not line.startswith("#")]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="stillheart-")
        scratch = Path(self._scratch.name)
        prefix = scratch / "install"
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda package: compile_package(package, scratch / package, prefix), PACKAGES))
        build_data["force_include"].update(list_files(next(prefix.glob("lib/python*/*-packages")), MODULES))
        build_data["shared_data"].update(list_files(prefix, DATA))
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def compile_package(package: str, build: Path, prefix: Path) -> None:
    import cmake
    import ninja

    # Under pip's build isolation the ROS wheels are not in sys.prefix.
    ros = Path(str(importlib.metadata.distribution("ros-ament-package").locate_file(""))).parents[2]
    environment = {**os.environ, "AMENT_PREFIX_PATH": str(ros), "CMAKE_PREFIX_PATH": str(ros)}
    configure = [
        f"-S{ROOT / 'ros2_ws/src' / package}",
        f"-B{build}",
        "-GNinja",
        "-DBUILD_TESTING=OFF",
        "-DCMAKE_BUILD_TYPE=MinSizeRel",
        f"-DCMAKE_INSTALL_PREFIX={prefix}",
        f"-DCMAKE_MAKE_PROGRAM={Path(ninja.BIN_DIR) / 'ninja'}",
        f"-DCMAKE_PROJECT_INCLUDE={ROOT / 'tools/patch_ros_wheels.cmake'}",
        f"-DPython3_EXECUTABLE={sys.executable}",
    ]
    for arguments in (configure, ["--build", str(build), "--target", "install"]):
        command = [str(Path(cmake.CMAKE_BIN_DIR) / "cmake"), *arguments]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{result.stdout}{result.stderr}\nstillheart: {package} did not compile; see above.")


def list_files(directory: Path, patterns: tuple[str, ...]) -> dict[str, str]:
    return {
        str(path): str(path.relative_to(directory))
        for pattern in patterns
        for path in directory.glob(pattern)
    }
