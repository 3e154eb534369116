"""The parameters of video_player."""

from dataclasses import dataclass

from stillheart_core.settings import InvalidSettingError, Settings, define_setting


@dataclass(frozen=True)
class VideoPlayerSettings(Settings):
    left: str = define_setting("", "a video or image directory: the left eye or both; or a bag")
    right: str = define_setting("", "the right eye's video or directory; empty if left has both")
    calibration: tuple[str, ...] = define_setting(
        (), "left.yaml and right.yaml; empty for a bag's CameraInfo"
    )
    rate: float = define_setting(0.0, "pairs a second; 0 for the video's own rate", (0.0, 1000.0))
    wait_for_tracker: bool = define_setting(False, "repeat the first pair until stereo_tracker has a target")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.calibration) not in (0, 2):
            raise InvalidSettingError(f"calibration takes 2 values, not {len(self.calibration)}")
