import numpy as np
import pytest
from support.synthetic_run import START, compute_heart_positions

from stillheart.bags import Bag, BagWriter, read_poses
from stillheart.bags.recorded_topics import TRACKER_STATUS
from stillheart.cli import main
from stillheart.ros import topics
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer

pytestmark = pytest.mark.slow
TIMES = np.arange(20) / 25
POSITIONS = compute_heart_positions(TIMES)


def write_stereo_bag(directory, renderer, selection_row=None):
    stamps = {"received": START + TIMES + 0.03, "header.stamp": START + TIMES, "header.frame_id": "camera"}
    pairs = [renderer.render_pair(time, position) for time, position in zip(TIMES, POSITIONS, strict=True)]
    with BagWriter(directory) as bag:
        columns = {}
        for index, (name, camera) in enumerate(
            [("left", renderer.camera.left), ("right", renderer.camera.right)]
        ):
            image_topic, info_topic = f"/stillheart/{name}/image_raw", f"/stillheart/{name}/camera_info"
            bag.add_topic(image_topic, "sensor_msgs/msg/Image")
            bag.add_topic(info_topic, "sensor_msgs/msg/CameraInfo")
            size = {"width": camera.width, "height": camera.height}
            pixels = np.array([pair[index].ravel() for pair in pairs])
            columns[image_topic] = (
                stamps | size | {"encoding": "bgr8", "step": 3 * camera.width, "data": pixels}
            )
            matrices = {
                "k": camera.matrix,
                "d": camera.distortion,
                "r": camera.rectification,
                "p": camera.projection,
            }
            columns[info_topic] = {
                "received": START,
                **size,
                **{key: np.ravel(m) for key, m in matrices.items()},
            }
        if selection_row is not None:
            bag.add_topic(topics.TRACKER_STATUS, TRACKER_STATUS)
            is_selected = np.arange(len(TIMES)) >= selection_row
            columns[topics.TRACKER_STATUS] = stamps | {
                "status": np.where(is_selected, "tracking", "idle"),
                "selection": is_selected.astype(int),
                "pixel": renderer.project_points(POSITIONS),
            }
        bag.write_columns(columns)
    return directory


@pytest.mark.parametrize("selection_row", [None, 5], ids=["given pixel", "recorded selection"])
def test_replay_tracks_recorded_images(selection_row, tmp_path, capsys):
    renderer = EndoscopeRenderer(look_at=tuple(POSITIONS[0]))
    bag = write_stereo_bag(tmp_path / "stereo", renderer, selection_row)
    command = ["replay", str(bag), "--deterministic", "--track", "--out", str(tmp_path / "out")]
    if selection_row is None:
        assert main(command) == 1 and "--pixel" in capsys.readouterr().err
        command += ["--pixel", *map(str, renderer.project_points(POSITIONS)[0])]
    assert main(command) == 0
    expected = renderer.transform_to_camera(POSITIONS[selection_row:])
    np.testing.assert_allclose(
        read_poses(Bag(tmp_path / "out"), topics.TARGET).positions, expected, atol=3e-4
    )
