"""The parameters of stereo_tracker."""

import posixpath
from dataclasses import dataclass

from stillheart.ros import topics
from stillheart_core.control.registration import Registration
from stillheart_core.control.target_filter import LATENCY_UNSTATED
from stillheart_core.settings import InvalidSettingError, Settings, define_setting


@dataclass(frozen=True)
class TargetLatency(Settings):
    latency: float = define_setting(
        LATENCY_UNSTATED, "from an image's capture to its stamp, s; -1 is not stated", (LATENCY_UNSTATED, 0.3)
    )


@dataclass(frozen=True)
class StereoTrackerSettings(Settings):
    left_topic: str = define_setting(topics.LEFT_IMAGE, "Image or CompressedImage: the left eye, or both")
    right_topic: str = define_setting(
        topics.RIGHT_IMAGE, "the right eye; empty if left_topic is side by side"
    )
    calibration: tuple[str, ...] = define_setting(
        (), "left.yaml and right.yaml; empty for the camera_info beside each image topic"
    )
    rectified: bool = define_setting(
        False, "the images are already rectified; implied by an image_rect topic"
    )
    pixel: tuple[float, ...] = define_setting(
        (), "u, v of the first target in the left image; empty to wait for select_target", (0.0, 8192.0)
    )
    mask_tools: bool = define_setting(True, "ignore the pixels of each arm's tool; needs a registration")
    arm: str = define_setting(topics.ARM, "the namespace of the arm whose tool is masked")
    other_arms: tuple[str, ...] = define_setting((), "further arms whose tools are masked")
    target: TargetLatency = TargetLatency()
    registration: Registration = Registration()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("pixel", "calibration"):
            if (count := len(getattr(self, name))) not in (0, 2):
                raise InvalidSettingError(f"{name} takes 2 values, not {count}")
        for name, topic in (("left_topic", self.left_topic), ("right_topic", self.right_topic or "none")):
            if not topics.NAMESPACE_PATTERN.fullmatch(topic):
                raise InvalidSettingError(f"{name} is {topic!r}, which is not a valid ROS topic name")
        if self.left_topic == self.right_topic:
            raise InvalidSettingError('right_topic equals left_topic; for side-by-side images set it to ""')
        if not (self.right_topic or self.calibration):
            raise InvalidSettingError("calibration is empty, and side-by-side images need its two files")

    @property
    def image_topics(self) -> list[str]:
        return [topic for topic in (self.left_topic, self.right_topic) if topic]

    @property
    def info_topics(self) -> list[str]:
        """The CameraInfo topics that are needed."""
        return [] if self.calibration else [get_camera_info_topic(topic) for topic in self.image_topics]


def get_camera_info_topic(image_topic: str) -> str:
    return posixpath.join(posixpath.dirname(image_topic.removesuffix("/compressed")), "camera_info")
