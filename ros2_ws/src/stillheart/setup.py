"""The colcon build. The wheel is described by pyproject.toml at the repository's root."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "stillheart"
NODES = sorted(path.stem for path in Path(NAME, "nodes").glob("[!_]*.py"))
LAUNCH = sorted(str(path) for path in Path(NAME, "launch").glob("*.*"))
VIEWERS = sorted(str(path) for path in Path(NAME, "launch", "viewers").glob("*.*"))

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={"": ["*.*", "*/*.*", "*/*/*.*"]},
    exclude_package_data={"": ["*.pyc"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", LAUNCH),
        (f"share/{NAME}/launch/viewers", VIEWERS),
        ("bin", [f"scripts/{NAME}"]),
    ],
    entry_points={
        "console_scripts": [
            f"{NAME} = {NAME}.cli:main",
            *(f"{node} = {NAME}.nodes.{node}:main" for node in NODES),
        ]
    },
)
