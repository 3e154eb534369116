"""Stereo video from a bag: two image topics, or one side-by-side topic."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stillheart.bags import Bag
from stillheart.ros.topics import PREVIEW, STABILISED
from stillheart.stereo.video import StereoFrame, StereoVideo
from stillheart_core.errors import StillheartError
from stillheart_core.images import decode_image, split_side_by_side
from stillheart_core.vision.camera import Camera, StereoCamera
from stillheart_core.vision.pairing import StereoPairer

RATE_SAMPLE_COUNT = 31


class BagVideo(StereoVideo):
    """Frames are timed and paired by their header stamps, or by their receipt times if those are zero."""

    def __init__(self, path: Path, topics: Sequence[str] = ()) -> None:
        self._bag = Bag(path)
        self._topics = list(topics) or self._find_topics()
        for name in self._topics:
            if not (topic := self._bag.get_topic(name)).type.endswith("Image"):
                raise StillheartError(f"{path}: {name} is a {topic.type}, not an image topic")
        self.frame_count = min(self._bag.get_topic(name).messages for name in self._topics)
        self.is_rectified = "image_rect" in self._topics[0]
        stamps = [stamp for _, (stamp, *_) in zip(range(RATE_SAMPLE_COUNT), self._read_pairs(), strict=False)]
        if len(stamps) < 2:
            raise StillheartError(
                f"{path} has fewer than two stereo pairs with matching stamps on {' and '.join(self._topics)}"
            )
        self.rate = (len(stamps) - 1) / (stamps[-1] - stamps[0])

    @functools.cached_property
    def camera(self) -> StereoCamera | None:
        names = [
            f"{name.removesuffix('/compressed').rpartition('/')[0]}/camera_info" for name in self._topics
        ]
        if len(set(names)) < 2 or not all(map(self._bag.has_messages, names)):
            return None
        try:
            messages = (next(self._bag.messages([name])).message for name in names)
            return StereoCamera(*map(Camera.from_camera_info, messages))
        except StillheartError as error:
            raise StillheartError(f"{self._bag.path}, {' and '.join(names)}: {error}") from None

    def __iter__(self) -> Iterator[StereoFrame]:
        start = None
        for stamp, left, right in self._read_pairs():
            start = stamp if start is None else start
            try:
                image = decode_image(left)
                images = split_side_by_side(image) if right is None else (image, decode_image(right))
            except StillheartError as error:
                raise StillheartError(f"{self._bag.path}, at {stamp - start:.3f} s: {error}") from None
            yield StereoFrame(stamp - start, *images)

    def _read_pairs(self) -> Iterator[tuple[float, Any, Any]]:
        pairer: StereoPairer[Any] = StereoPairer()
        last_stamp = -1.0
        for name, received, message in self._bag.messages(self._topics):
            stamp = message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec or received
            pair: tuple[float, Any, Any] | None = (stamp, message, None)
            if len(self._topics) == 2:
                pair = pairer.add_frame(self._topics.index(name), stamp, message)
            if pair and pair[0] > last_stamp:
                last_stamp = pair[0]
                yield pair

    def _find_topics(self) -> list[str]:
        names = sorted(
            name
            for name, topic in self._bag.topics.items()
            if topic.type.endswith("Image") and topic.messages and name not in (PREVIEW, STABILISED)
        )
        names = [name for name in names if not any(name == f"{other}/compressed" for other in names)]
        pairs = [[name, name.replace("left", "right")] for name in names if "left" in name]
        pairs = [pair for pair in pairs if pair[1] in names]
        if len(pairs) == 1 or len(names) == 1:
            return pairs[0] if pairs else names
        if not names:
            raise StillheartError(f"{self._bag.path} has no stereo image topic")
        raise StillheartError(
            f"{self._bag.path} has several image topics ({', '.join(names)}): select the left and the right "
            "one, or a side-by-side one, with --topics"
        )
