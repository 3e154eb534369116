"""What the stereo tracker reports beside each pose. The bridge works without it."""

from typing import NamedTuple

from stillheart_core.geometry import Vector


class TrackerStatus(NamedTuple):
    """The fields of stillheart_msgs/TrackerStatus that the bridge uses."""

    status: str
    selection: int
    confidence: float
    normal: Vector
