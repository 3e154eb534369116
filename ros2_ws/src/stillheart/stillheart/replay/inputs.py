"""A bag's inputs, under the graph's topic names. Its commands are never among them."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillheart.bags import Bag, BagWriter, Columns
from stillheart.bags import recorded_topics as recorded
from stillheart.bags.message_types import convert_to_cdr
from stillheart.bags.poses import FRAME, POSITION, STAMP, convert_to_metres, read_tables
from stillheart.bags.storage import Record
from stillheart.replay.sources import find_sources
from stillheart.ros import topics
from stillheart_core.control.registration import MIN_SPREAD, Registration
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import IDENTITY, rotate_vector
from stillheart_core.motion.signal import Motion
from stillheart_core.plant import PERIOD
from stillheart_core.simulation.scene import position_motion

STATUS_FIELDS = [
    "status",
    "selection",
    "confidence",
    "position",
    "covariance",
    "normal",
    "neighbours",
    "pixel",
]
FIELDS = {
    recorded.JOINTS: [STAMP, "position"],
    recorded.JOY: [STAMP, "buttons"],
    recorded.GESTURE: [STAMP, "label", "confidence"],
    recorded.HEADER: ["stamp"],
    recorded.TRACKER_STATUS: [STAMP, FRAME, *STATUS_FIELDS],
}
SLICE_DURATION = 5.0
LEAD_IN_TOPIC = "/stillheart/lead_in"
RENAMED_FRAME = "tracker"


class Selection(NamedTuple):
    """Which part of which bag. `start` counts from its first target pose."""

    bag: Path
    start: float = 0.0
    duration: float = math.inf
    remap: Sequence[str] = ()
    """Each is BAG_TOPIC:=GRAPH_TOPIC."""
    units: str = ""
    """Of the target's positions."""
    track: bool = False
    """Whether to track the bag's stereo images in place of using its target."""


class Slice(NamedTuple):
    """What was received from `start` until `end`."""

    start: float
    end: float
    columns: dict[str, Columns]
    images: list[Record]


class Inputs:
    def __init__(
        self,
        bag: Bag,
        selection: Selection,
        masters: Sequence[str],
        tracked: dict[str, Columns] | None = None,
    ) -> None:
        """`tracked` replaces the recorded target and tracker status."""
        if not (selection.start >= 0 and selection.duration > 0):
            raise StillheartError("the start must not be negative, and the duration must be above zero")
        self.bag, self._types = bag, recorded.get_input_types(masters)
        sources = find_sources(bag, selection.remap, masters, requires_target=not tracked)
        self._image_sources = {
            name: source for name, source in sources.items() if "Image" in self._types[name]
        }
        self.columns = self._read_columns(
            {name: sources[name] for name in sources if name not in self._image_sources}
        )
        self.columns |= tracked or {}
        target = self.columns[topics.TARGET]
        target[POSITION] = convert_to_metres(target[POSITION], selection.units, f"{bag.path}: the target")
        first = min(
            self.columns[name]["received"][0] for name in self.columns.keys() & {topics.TARGET, topics.TRUTH}
        )
        self.start = float(first + selection.start)
        self.end = min(
            self.start + selection.duration, max(table["received"][-1] for table in self.columns.values())
        )
        is_selected = (target["received"] >= self.start) & (target["received"] <= self.end)
        if not is_selected.any():
            last = target["received"][-1] - first
            raise StillheartError(f"{bag.path} has no target pose in that part; its last is at {last:.1f} s")
        self._is_valid = (
            (target["received"] >= self.start) & (target[STAMP] > 0) & ~np.isnan(target[POSITION][:, 0])
        )
        if not self._is_valid.any():
            raise StillheartError(f"{bag.path}: no target pose has a stamp and a valid position")
        for pedal in filter(None, map(self.columns.get, (topics.CLUTCH, recorded.CAMERA_PEDAL))):
            # A press before the start still holds.
            pedal["received"][np.flatnonzero(pedal["received"] < self.start)[-1:]] = self.start

    @property
    def has_video(self) -> bool:
        return any(name in recorded.IMAGES for name in self._image_sources)

    def register_target(self, arm_frame: str, registration: Registration) -> Registration:
        """Return a registration that puts the target under the simulated arm, with the given rotation."""
        target = self.columns[topics.TARGET]
        frame = target[FRAME][self._is_valid][0]
        is_registered = bool(frame) and frame == registration.tracker_frame
        if (
            self.bag.run.get("simulated")
            and (registration.arm_frame if is_registered else frame) == arm_frame
        ):
            return registration
        rotation = registration.rotation if is_registered else IDENTITY
        times, positions = target["received"][self._is_valid], target[POSITION][self._is_valid]
        positions = np.stack(rotate_vector(rotation, tuple(positions.T)), axis=1)
        # A running median, so that an outlier is not taken for the heart's highest point.
        smoothed = np.median(
            sliding_window_view(np.pad(positions, [(1, 1), (0, 0)], "reflect"), 3, axis=0), axis=2
        )
        motion = Motion("target", len(times) / max(times[-1] - times[0], PERIOD), smoothed)
        translation = position_motion(motion).positions[0] - smoothed[0]
        if topics.TRUTH in self.columns and self.columns[topics.TRUTH][FRAME][0] != frame:
            del self.columns[topics.TRUTH]
        tracker_frame = RENAMED_FRAME if frame in ("", arm_frame) else frame
        for name in self.columns.keys() & {topics.TARGET, topics.TRUTH, topics.TRACKER_STATUS}:
            self.columns[name][FRAME] = np.where(self.columns[name][FRAME] == frame, tracker_frame, "other")
        placement = Registration(tracker_frame, arm_frame, rotation=rotation, spread=MIN_SPREAD)
        return dataclasses.replace(placement, translation=tuple(translation.tolist()))

    def iterate_slices(self) -> Iterator[Slice]:
        images = self._read_images()
        image = next(images, None)
        edges = [*np.arange(self.start, self.end, SLICE_DURATION).tolist(), self.end + 1e-6]
        for start, end in itertools.pairwise(edges):
            columns, frames = {}, []
            for name, table in self.columns.items():
                rows = slice(*np.searchsorted(table["received"], [start, end]))
                columns[name] = {field: column[rows] for field, column in table.items()}
            while image and image[1] / 1e9 < end:
                if image[1] / 1e9 >= self.start:
                    frames.append(image)
                image = next(images, None)
            yield Slice(start, end, columns, frames)

    def add_topics(self, writer: BagWriter) -> None:
        for name, message_type in self._types.items():
            if name in self.columns or name in self._image_sources:
                writer.add_topic(name, message_type, latched=message_type == recorded.JOY)

    def write_bag(self, directory: Path, lead_in: float = 0.0) -> Path:
        """Write a bag for a player. One empty message can start it `lead_in` s early, for DDS's discovery."""
        with BagWriter(directory) as writer:
            if lead_in:
                writer.add_topic(LEAD_IN_TOPIC, "std_msgs/msg/Empty")
                writer.write_columns({LEAD_IN_TOPIC: {"received": max(self.start - lead_in, 0.0)}})
            self.add_topics(writer)
            for part in self.iterate_slices():
                writer.write_columns(part.columns, part.images)
        return directory

    def _read_columns(self, sources: dict[str, str]) -> dict[str, Columns]:
        fields = {
            source: FIELDS[self._types[name]]
            for name, source in sources.items()
            if self._types[name] in FIELDS
        }
        tables = read_tables(self.bag, set(sources.values()) - fields.keys(), fields)
        return {name: restore_receipt_times(tables[source]) for name, source in sources.items()}

    def _read_images(self) -> Iterator[Record]:
        names = {source: name for name, source in self._image_sources.items()}
        for source, received, sent, raw in self.bag.read_records(names) if names else ():
            yield names[source], received, sent, convert_to_cdr(self.bag.topics[source], raw)


def restore_receipt_times(table: Columns) -> Columns:
    """If a recorder gave whole batches one receipt time, derive each from its stamp and the typical age."""
    received, stamps = table["received"], table.get(STAMP, np.empty(0))
    if len(stamps) < 10 or not np.median(np.diff(received)) < 0.1 * np.median(np.diff(stamps)):
        return dict(table)
    # The last message of each batch waited least.
    is_last = np.diff(received, append=np.inf) > 0.5 * np.median(np.diff(stamps))
    age = np.percentile((received - stamps)[is_last & (stamps > 0)], 10)
    estimates = np.where(stamps > 0, np.minimum(stamps + age, received), received)
    return table | {"received": np.minimum.accumulate(estimates[::-1])[::-1]}
