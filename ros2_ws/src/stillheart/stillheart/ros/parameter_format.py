"""The version of the parameter format, checked by the launchers and again by each node."""

from stillheart_core.errors import StillheartError

FORMAT_VERSION = 1
VERSION_KEY = "format_version"
EMPTY_LIST = ""
"""How the launchers pass an empty list to a node: ROS gives `[]` no type, and rclpy then refuses it."""


def check_version(version: object, source: object) -> None:
    """Raise `StillheartError` for an unsupported version. A file that states none is version 1."""
    if version not in (None, FORMAT_VERSION):
        raise StillheartError(
            f"{source}: {VERSION_KEY} is {version!r}, and this stillheart reads {FORMAT_VERSION}; upgrade it"
        )
