import contextlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import console_run as run

from stillheart.console.playback import BagSource
from stillheart.ros import topics
from stillheart_core.errors import StillheartError


@pytest.fixture
def open_source(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda columns, **options: stack.enter_context(
            contextlib.closing(BagSource(run.write_console_bag(tmp_path / "bag", columns), **options))
        )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    bag = run.write_console_bag(tmp_path_factory.mktemp("console") / "bag", run.build_console_run())
    with contextlib.closing(BagSource(bag)) as source:
        yield source


@pytest.mark.parametrize(("arm_count", "stamp_delay"), [(1, 0.0), (2, 0.09)])
def test_error_compares_each_tool_with_the_registered_target_at_its_capture_time(
    open_source, arm_count, stamp_delay
):
    samples = open_source(run.build_console_run(arm_count, stamp_delay)).get_samples(1.5, 3.5)
    assert len(samples) == 50
    for field, expected in (("error", run.ERROR), ("clearance", run.STAND_OFF)):
        values = np.array([sample[field] for sample in samples], float)
        assert values == pytest.approx(np.full((50, arm_count), expected), abs=2e-6)
    assert samples[0]["target_latency"] == pytest.approx(run.TARGET_DELAY + stamp_delay, abs=1e-5)


def test_error_is_absent_unless_engaged(source):
    samples = source.get_samples(0.5, 0.9) + source.get_samples(4.2, 5.0)
    assert {sample["error"][0] for sample in samples} == {None}
    assert None not in [sample["clearance"][0] for sample in samples]


def test_unregistered_target_is_not_compared_with_the_tool(open_source):
    columns = run.build_console_run()
    del columns[topics.SAFETY]
    source = open_source(columns)
    assert source.build_frame(2.0).content["tissue"] is None
    assert source.get_samples(1.99, 2.01)[0]["error"] == [None]


def test_timeline_lists_stops_and_gestures(source):
    description = source.description
    assert description["stops"] == [{"time": run.STOP_TIME, "arm": "PSM1", "reason": "target_lost"}]
    assert description["engagements"] == [{"start": run.ENGAGE_TIME, "end": run.STOP_TIME}]
    assert description["gestures"][0] == {"start": 0, "end": 3, "label": "G2", "name": "position the needle"}


def test_video_is_stale_within_half_a_second_of_its_last_image(source):
    last_time = run.VIDEO_END - 0.1
    assert not source.build_frame(last_time + 0.2).content["views"]["raw"]["is_stale"]
    assert source.build_frame(last_time + 0.45).content["views"]["raw"]["is_stale"]


def test_silent_bridge_is_not_displayed_as_engaged(open_source):
    columns = run.build_console_run()
    states = columns[topics.STATE]
    columns[topics.STATE] = {k: v[:150] if isinstance(v, np.ndarray) else v for k, v in states.items()}
    source = open_source(columns)
    arm = source.build_frame(3.45).content["arms"][0]
    assert (arm["state"], arm["alarm"]) == ("silent", True)
    assert [stop["reason"] for stop in source.description["stops"]] == ["bridge_silent"]


def test_non_finite_poses_are_omitted(open_source):
    columns = run.build_console_run()
    for topic in (topics.TARGET, "/PSM1/measured_cp"):
        columns[topic]["pose.position"][:] = math.inf
    content = open_source(columns).build_frame(2.0).content
    assert (content["tissue"], content["arms"][0]["tool"]) == (None, None)


def test_bag_without_known_topics_is_refused_unless_its_topics_are_named(open_source, tmp_path):
    with pytest.raises(StillheartError, match="no messages on /stillheart/target"):
        open_source({"/lab/heart": run.build_console_run()[topics.TARGET]})
    with contextlib.closing(BagSource(tmp_path / "bag", target_topic="/lab/heart")) as source:
        assert source.build_frame(2.0).content["tissue"]


@given(time=st.floats(allow_nan=False))
def test_any_time_gives_a_frame_within_the_recording(source, time):
    assert 0 <= source.build_frame(time).time <= source.duration
