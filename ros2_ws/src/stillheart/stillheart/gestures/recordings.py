"""Samples a video, a table or a bag at a model's rate. Training and labelling both use this."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillheart.bags import Bag, is_bag
from stillheart.bags.recorded_topics import IMAGES
from stillheart.gestures.bag_arms import read_bag_arms
from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.arms import ARM_WIDTH, find_nearest
from stillheart_core.gestures.clock import MAX_GAP, FrameClock
from stillheart_core.gestures.files import read_video_frames, require_file
from stillheart_core.gestures.kinematics_files import Kinematics, read_kinematics
from stillheart_core.gestures.language import Features, Labels
from stillheart_core.images import Pixels, decode_image
from stillheart_core.tables import TABLE_SUFFIXES

FEATURES_TYPE = "stillheart_msgs/msg/Features"
LENGTH_TOLERANCE = 1.0  # s by which streams and labels of one recording may differ in length


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    rate: float  # of the samples, Hz
    table_rate: float  # of a table with no time column, Hz
    encode_image: Callable[[Pixels, int], NDArray[Any]] | None = None  # takes `FrameClock.advance`'s periods
    has_kinematics: bool = True
    arms: Sequence[str] = ()  # by default, all that the file has
    topic: str | None = None


class Recording(NamedTuple):
    """Evenly spaced samples of a file. A frame is one of the file's own pictures, rows or messages."""

    frame_times: Floats  # s from the first frame; the last entry is the end of the last frame
    frame_indices: Labels  # the frame of each sample
    sequence_starts: list[int]  # the samples that follow a gap or a jump of time, and the first
    stamps: Floats  # of the samples, on the file's clock
    images: NDArray[Any] | None = None  # what `encode_image` returned
    rows: Features | None = None
    arms: tuple[str, ...] = ()
    column_names: tuple[str, ...] = ()
    dropped_row_count: int = 0

    def format_summary(self) -> str:
        frame_count, duration = len(self.frame_times) - 1, self.frame_times[-1]
        summary = f"{frame_count:,} frames at {frame_count / duration:.4g} Hz, {duration:.1f} s"
        if self.rows is not None and self.arms:
            extents = np.ptp(self.rows, axis=0).reshape(-1, ARM_WIDTH)[:, :3]
            for arm, extent in zip(self.arms, extents, strict=True):
                summary += f", {arm} range {' x '.join(f'{1000 * value:.1f}' for value in extent)} mm"
        return f"{summary}, {self.dropped_row_count:,} rows dropped"

    def get_sample_indices(self) -> Labels:
        """Return the latest sample at or before each frame."""
        return np.searchsorted(self.frame_indices, np.arange(len(self.frame_times) - 1), side="right") - 1


def get_file_type(path: Path) -> str:
    return "bag" if is_bag(path) else "table" if path.suffix.lower() in TABLE_SUFFIXES else "video"


def read_recording(path: Path, options: ReadOptions, kinematics_path: Path | None = None) -> Recording:
    """`kinematics_path` is the table that goes with a video."""
    file_type = get_file_type(path)
    if file_type == "bag":
        return _read_bag(Bag(path), options)
    if file_type == "table":
        return sample_kinematics(path, read_kinematics(require_file(path), options.table_rate), options)
    if not options.encode_image:
        raise StillheartError(f"{path} is not a table or a bag, and the gesture model takes no video")
    recording = _sample_stream(path, read_video_frames(path), options.rate, options.encode_image)
    if not kinematics_path:
        return recording
    kinematics = read_kinematics(require_file(kinematics_path), options.table_rate)
    frame_count, row_count, duration = (
        len(recording.frame_times) - 1,
        len(kinematics.times),
        recording.frame_times[-1],
    )
    times = recording.frame_times[recording.frame_indices]
    if not kinematics.has_own_times and abs(row_count / frame_count - 1) * duration <= LENGTH_TOLERANCE:
        times = kinematics.times[np.minimum(recording.frame_indices, row_count - 1)]  # one row per frame
    elif abs(kinematics.times[-1] - duration) > LENGTH_TOLERANCE:
        raise StillheartError(
            f"{path} has {frame_count} frames in {duration:.1f} s, but {kinematics_path} has "
            f"{row_count} rows in {kinematics.times[-1]:.1f} s; check the rate of the kinematics"
        )
    return _add_kinematics(kinematics_path, recording, kinematics, times, options.arms)


def sample_kinematics(path: Path, kinematics: Kinematics, options: ReadOptions) -> Recording:
    times = kinematics.times
    pieces = np.split(times, np.flatnonzero(np.diff(times) > MAX_GAP + 1 / options.rate) + 1)
    grids = [
        own[0] + np.arange(int((own[-1] - own[0]) * options.rate + 1e-4) + 1) / options.rate for own in pieces
    ]
    stamps, starts = np.concatenate(grids), np.cumsum([0, *map(len, grids[:-1])]).tolist()
    recording = Recording(
        _compute_frame_times(times, options.rate), find_nearest(times, stamps), starts, stamps
    )
    return _add_kinematics(path, recording, kinematics, stamps, options.arms)


def _add_kinematics(
    path: Path, recording: Recording, kinematics: Kinematics, times: Floats, arms: Sequence[str]
) -> Recording:
    recording = recording._replace(dropped_row_count=kinematics.dropped_row_count)
    if not kinematics.arms:
        rows = kinematics.values[find_nearest(kinematics.times, times)].astype(np.float32)
        return recording._replace(rows=rows, column_names=kinematics.column_names)
    if not arms or (len(arms) == len(kinematics.arms) and not set(arms) <= set(kinematics.arms)):
        arms = list(kinematics.arms)
    if not set(arms) <= set(kinematics.arms):
        raise StillheartError(
            f"{path} has {' and '.join(kinematics.arms)}, but the gesture model takes {' and '.join(arms)}"
        )
    rows = np.hstack([kinematics.arms[name].sample(times) for name in arms], dtype=np.float32)
    return recording._replace(rows=rows, arms=tuple(arms))


def _compute_frame_times(stamps: Floats, rate: float) -> Floats:
    """A jump back in time counts as one median interval, and so does the last frame."""
    intervals = np.diff(stamps)
    median = np.median(intervals[intervals > 0]) if (intervals > 0).any() else 1 / rate
    return np.cumsum([0, *np.where(intervals < 0, median, intervals), median])


def _sample_stream(
    path: Path,
    frames: Iterable[tuple[float, Callable[[], Any]]],
    rate: float,
    encode: Callable[[Any, int], Any],
) -> Recording:
    """Decode and encode only the frames that fall on `rate`. A lost frame repeats the one before it."""
    clock, frame_stamps, starts = FrameClock(rate), [], []
    samples: list[tuple[int, float, Any]] = []
    for index, (stamp, decode) in enumerate(frames):
        frame_stamps.append(stamp)
        if (periods := clock.advance(stamp)) is None:
            continue
        if not periods:
            starts.append(len(samples))
        samples += samples[-1:] * (periods - 1)
        try:
            samples.append((index, stamp, encode(decode(), periods)))
        except StillheartError as error:
            raise StillheartError(f"{path}, frame {index + 1}: {error}") from error
    if len({np.shape(value) for _, _, value in samples}) != 1:
        raise StillheartError(f"{path} has no frame that can be read, or features of several lengths")
    indices, stamps, values = map(np.array, zip(*samples, strict=True))
    return Recording(_compute_frame_times(np.array(frame_stamps), rate), indices, starts, stamps, values)


def _read_bag(bag: Bag, options: ReadOptions) -> Recording:
    """Images and arms take precedence over recorded features, which may be another model's."""
    kinematics = read_bag_arms(bag) if options.has_kinematics else None
    if kinematics and not (options.encode_image or options.topic):
        return sample_kinematics(bag.path, kinematics, options)
    topic = options.topic or _select_topic(bag, bool(options.encode_image))
    message_type = bag.get_topic(topic).type

    def read_frames(decode: Callable[[Any], Any]) -> Iterator[tuple[float, Callable[[], Any]]]:
        for _, received, message in bag.messages([topic]):
            stamp = message.header.stamp
            yield stamp.sec + stamp.nanosec * 1e-9 or received, functools.partial(decode, message)

    if message_type == FEATURES_TYPE:
        recording = _sample_stream(
            bag.path, read_frames(lambda message: message.values), options.rate, lambda row, _: row
        )
        return recording._replace(images=None, rows=recording.images)
    if message_type not in IMAGES.values() or not options.encode_image:
        raise StillheartError(f"{topic} carries {message_type}, which the gesture model does not take")
    if options.has_kinematics and not kinematics:
        raise StillheartError(f"{bag.path} has no arm with measured_cp and jaw/measured_js")
    recording = _sample_stream(bag.path, read_frames(decode_image), options.rate, options.encode_image)
    if not kinematics:
        return recording
    if (difference := abs(kinematics.times[[0, -1]] - recording.stamps[[0, -1]]).max()) > MAX_GAP:
        raise StillheartError(
            f"in {bag.path}, the video and the kinematics start or end {difference:.1f} s apart"
        )
    return _add_kinematics(bag.path, recording, kinematics, recording.stamps, options.arms)


def _select_topic(bag: Bag, takes_video: bool) -> str:
    for message_types in (IMAGES.values() if takes_video else (), (FEATURES_TYPE,)):
        names = {name for name, topic in bag.topics.items() if topic.type in message_types and topic.messages}
        if len(names := names & set(IMAGES) or names) > 1:
            raise StillheartError(f"{bag.path} has {' and '.join(sorted(names))}; choose one with --topic")
        if names:
            return names.pop()
    expected = "images" if takes_video else "arm with measured_cp and jaw/measured_js"
    raise StillheartError(f"{bag.path} has no {expected}, and no features")
