"""The colcon build. The wheel is described by pyproject.toml at the repository's root."""

from setuptools import find_packages, setup

NAME = "stillheart_core"

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={"": ["*.*", "*/*.*", "*/*/*.*"]},
    exclude_package_data={"": ["*.pyc"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
    ],
)
