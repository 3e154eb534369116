import av
import pytest
from support import console_run as run

from stillheart.console.video import write_video
from stillheart.ros import topics
from stillheart_core.errors import StillheartError

pytestmark = pytest.mark.slow


def test_video_plays_the_run_in_real_time(tmp_path):
    bag = run.write_console_bag(tmp_path / "bag", run.build_console_run(arm_count=2), {"motion": "心\n$x$"})
    write_video(bag, tmp_path / "run.mp4")
    with av.open(tmp_path / "run.mp4") as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.average_rate, stream.frames) == ("h264", 25, 150)
        frames = {
            index: frame.to_ndarray(format="rgb24").astype(int)
            for index, frame in enumerate(container.decode(stream))
            if index in (51, 111)
        }
    # The endoscope's grey level encodes the time, and the state's text changes from green to red.
    assert [frame[350, 300, 0] for frame in frames.values()] == pytest.approx([80, 176], abs=4)
    redness = [(frame[15:60, 20:300, 0] - frame[15:60, 20:300, 1]).mean() for frame in frames.values()]
    assert redness[0] < -10 and redness[1] > 10
    with pytest.raises(StillheartError, match="never overwritten"):
        write_video(bag, tmp_path / "run.mp4")


def test_bag_with_only_a_target_gives_a_video(tmp_path):
    targets = run.build_console_run()[topics.TARGET]
    columns = {name: column if isinstance(column, str) else column[:10] for name, column in targets.items()}
    write_video(run.write_console_bag(tmp_path / "bag", {topics.TARGET: columns}), tmp_path / "run.mp4")
    with av.open(tmp_path / "run.mp4") as container:
        assert container.streams.video[0].frames in (9, 10)
