import math

import cv2
import numpy as np
import pytest

from stillheart_core.arm.kinematics import compute_forward_kinematics
from stillheart_core.arm.tool_history import ToolHistory
from stillheart_core.arm.tool_shape import build_tool_segments, compute_tool_shafts
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import Pose, compose_poses
from stillheart_core.motion import load_motion
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer
from stillheart_core.simulation.endoscope.source import RenderedTracker
from stillheart_core.simulation.endoscope.texture import TEXEL_SIZE
from stillheart_core.simulation.heart import COUGH_HEIGHT, HeartSettings, InjectedFault, SimulatedHeart
from stillheart_core.simulation.scene import HEART_POSITION

CLEAN = {"highlight_count": 0, "noise": 0.0, "light_variation": 0.0}
DISPLACED = np.add(HEART_POSITION, (0.003, -0.002, -0.004))
HOME = compute_forward_kinematics([0, 0, 0.12, 0, 0, 0])


def find_centroid(image, pixel, radius=12):
    u, v = np.rint(pixel).astype(int) - radius
    moments = cv2.moments(image[v : v + 2 * radius + 1, u : u + 2 * radius + 1, 0])
    return np.array([u + moments["m10"] / moments["m00"], v + moments["m01"] / moments["m00"]])


@pytest.mark.parametrize(
    "optics",
    [
        {},
        {"tilt": 50.0, "azimuth": 70.0, "roll": -30.0, "seed": 1},
        {"width": 640, "height": 480, "focal_length": 500.0, "distance": 0.08, "seed": 7},
    ],
)
def test_marks_on_the_texture_appear_at_their_true_pixels(optics):
    coordinates = np.array([[0, 0], [0.006, 0.002], [-0.008, 0.004]])
    texture = np.zeros((401, 401, 3), np.uint8)
    for centre in np.rint(coordinates / TEXEL_SIZE).astype(int) + 200:
        cv2.circle(texture, centre.tolist(), 5, (200, 200, 200), -1)
    renderer = EndoscopeRenderer(
        EndoscopeModel(**CLEAN, **optics), texture=cv2.GaussianBlur(texture, (0, 0), 1.5)
    )
    points = renderer.surface.compute_points(coordinates, DISPLACED)
    assert points[0] == pytest.approx(DISPLACED, abs=1e-8)
    assert np.abs(points[1:, :2] - DISPLACED[:2] - coordinates[1:]).max() > 1e-4, "the tissue must deform"
    for eye, image in enumerate(renderer.render_pair(0.0, DISPLACED)):
        for pixel in renderer.project_points(points, eye):
            assert find_centroid(image, pixel) == pytest.approx(pixel, abs=0.1)
    assert renderer.find_material_coordinates(renderer.project_points(points), DISPLACED) == pytest.approx(
        coordinates, abs=1e-6
    )


def test_grazing_rays_do_not_distort_the_rest_of_a_wide_view():
    model = EndoscopeModel(**CLEAN, width=640, height=480, focal_length=500.0, distance=0.08)
    renderer, pixels = EndoscopeRenderer(model), np.array([(200, 250), (320, 300), (440, 350), (250, 400)])
    coordinates = np.rint(renderer.find_material_coordinates(pixels, DISPLACED) / TEXEL_SIZE).astype(int)
    texture = np.zeros((1001, 1001, 3), np.uint8)
    for centre in coordinates + 500:
        cv2.circle(texture, centre.tolist(), 8, (200, 200, 200), -1)
    image = EndoscopeRenderer(model, texture=cv2.blur(texture, (5, 5))).render_pair(0.0, DISPLACED)[0]
    for pixel in renderer.project_points(
        renderer.surface.compute_points(TEXEL_SIZE * coordinates, DISPLACED)
    ):
        assert find_centroid(image, pixel) == pytest.approx(pixel, abs=0.05)


def test_grazing_optics_are_refused():
    with pytest.raises(StillheartError, match="raise focal_length"):
        EndoscopeModel(focal_length=150.0)


def test_rendering_is_seeded_and_noise_differs_between_frames():
    first, second = EndoscopeRenderer(), EndoscopeRenderer()
    image = first.render_pair(0.0, DISPLACED)[0]
    assert np.array_equal(image, second.render_pair(0.0, DISPLACED)[0])
    assert np.std(image - first.render_pair(0.0, DISPLACED)[0].astype(float)) == pytest.approx(
        2 * math.sqrt(2), rel=0.1
    )


def test_smoke_blur_and_blackout_remove_detail():
    def measure_detail(model=EndoscopeModel(**CLEAN), **conditions):
        image = EndoscopeRenderer(model).render_pair(0.0, DISPLACED, **conditions)[0]
        return cv2.Sobel(image, cv2.CV_32F, 1, 0).std()

    clear = measure_detail()
    assert measure_detail(smoke=0.7) < 0.5 * clear
    assert measure_detail(EndoscopeModel(defocus=3.0, **CLEAN)) < 0.6 * clear
    assert measure_detail(EndoscopeModel(exposure=0.03, **CLEAN), velocity=(0.04, 0, 0)) < 0.6 * clear
    assert measure_detail(brightness=0.0) == 0


def test_tool_is_drawn_at_the_arm_pose_and_inside_its_mask():
    renderer, segments = EndoscopeRenderer(EndoscopeModel(**CLEAN)), build_tool_segments(HOME)
    is_tool = (renderer.render_pair(0, DISPLACED, segments)[0] != renderer.render_pair(0, DISPLACED)[0]).any(
        axis=2
    )
    rows, columns = np.nonzero(is_tool)
    tip = renderer.project_points(np.add(HOME.position, (0, 0, -0.0102)))
    assert (columns[rows == rows.max()].mean(), rows.max()) == pytest.approx(tuple(tip), abs=3)
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(renderer.camera.left.matrix).T
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    is_masked = np.full(len(rays), False)
    for base, direction, radius, length in compute_tool_shafts(segments, renderer.camera_pose):
        for centre in base + np.outer(np.linspace(0, length, 12), direction):
            is_masked |= np.linalg.norm(np.cross(rays, centre), axis=1) < radius
    assert is_masked.all()


def test_tool_history_interpolates_and_finds_the_remote_centre():
    base, history = Pose((0.05, 0.0, 0.02), (0.0, 0.6, 0.0, 0.8)), ToolHistory()
    for stamp, insertion in ((10.0, 0.12), (10.01, 0.13)):
        local = compute_forward_kinematics([0, 0, insertion, 0, 0, 0])
        history.handle_pose(stamp, "ECM", compose_poses(base, local))
        history.handle_pose(stamp, "PSM1_base", local, is_local=True)
    history.handle_pose(0.0, "ECM", HOME)
    shaft, wrist, _ = history.compute_segments(10.005)
    expected = compose_poses(base, compute_forward_kinematics([0, 0, 0.125, 0, 0, 0]))
    assert (*shaft.start, *wrist.end) == pytest.approx((*base.position, *expected.position), abs=1e-9)
    assert history.compute_segments(10.5) == []


@pytest.mark.slow
def test_rendered_tracker_reports_in_the_world_frame_and_nothing_when_covered():
    source, tools = RenderedTracker(EndoscopeModel(azimuth=40.0)), build_tool_segments(HOME)
    for index in range(6):
        position = np.add(HEART_POSITION, index * np.array([3e-4, 2e-4, -3e-4]))
        point = source.track_frame(index / 25, position, tools).point
        assert math.dist(point.position, position) < 2e-4
        assert point.normal[2] > 0.95
    assert source.track_frame(0.3, position, is_frozen=True).point is None
    assert source.track_frame(0.4, position, occluders=[source.renderer.build_lens_cover()]).point is None


def test_cough_is_smooth_and_returns_to_rest():
    heart = SimulatedHeart(load_motion("heart"), HeartSettings())
    heart.inject_fault(1.0, InjectedFault.COUGH)
    heart.inject_fault(1.2, InjectedFault.COUGH)
    heights = np.array([heart.add_cough(time, (0.0, 0.0, 0.0))[2] for time in np.arange(0, 3, 0.01)])
    assert (heights[100], heights[130], heights[221]) == pytest.approx((0, COUGH_HEIGHT, 0))
    assert np.abs(np.diff(heights)).max() < 0.0004
    assert heart.sensor_fault is InjectedFault.NONE


def test_beats_are_reported_late_and_only_on_request():
    motion = load_motion("heart")
    assert SimulatedHeart(motion, HeartSettings()).take_beats(10.0) == []
    heart = SimulatedHeart(motion, HeartSettings(publish_beats=True))
    assert heart.next_trigger_time > motion.beat_times[0]
    assert heart.take_beats(motion.beat_times[5]) == pytest.approx(motion.beat_times[:5], abs=0.02)
