import cv2
import numpy as np
import pytest
from support import stereo_scenes as scenes

from stillheart_core.errors import StillheartError
from stillheart_core.vision.camera import StereoCamera
from stillheart_core.vision.tracker import StereoTracker
from stillheart_core.vision.types import ToolShaft, TrackingStatus

pytestmark = pytest.mark.slow
FRAME_COUNT = 30
FAULT_FRAMES = slice(8, 18)


@pytest.fixture(scope="module")
def path():
    return scenes.generate_heart_path(1, FRAME_COUNT)


@pytest.fixture(scope="module")
def sequence(path):
    return scenes.render_sequence(path, seed=1)


@pytest.fixture(scope="module")
def clear_results(sequence):
    return scenes.track_sequence(sequence)


def add_noise(image, seed):
    return cv2.add(image, np.random.default_rng(seed).integers(0, 5, image.shape, np.uint8))


def remove_illumination(image):
    return cv2.addWeighted(image[..., 1], 4, cv2.blur(image[..., 1], (9, 9)), -4, 128)


def inject_fault(sequence, build_pair):
    pairs = list(sequence.pairs)
    pairs[FAULT_FRAMES] = map(build_pair, range(FRAME_COUNT)[FAULT_FRAMES])
    return sequence._replace(pairs=pairs)


def test_clear_view_gives_position_and_conservative_covariance(sequence, clear_results):
    errors = scenes.compute_errors_mm(clear_results, sequence.truth)
    deviations = np.array([1e3 * result.point.covariance.trace() ** 0.5 for result in clear_results])
    assert np.sqrt(np.mean(errors**2)) < 0.04
    assert (errors < 3 * deviations).all() and deviations.max() < 0.15
    assert {result.status for result in clear_results} == {TrackingStatus.TRACKING}
    assert clear_results[0].point.pixel == pytest.approx(sequence.pixel, abs=0.01)


def test_normal_and_neighbours_lie_on_the_tissue(path):
    results = scenes.track_sequence(scenes.render_sequence(path[:3], seed=1, strain=0.0, tilt=30.0))
    point, expected_normal = results[-1].point, (0, -np.sin(np.radians(30)), -np.cos(np.radians(30)))
    assert np.degrees(np.arccos(point.normal @ expected_normal)) < 3
    offsets = point.neighbours - point.position
    assert np.linalg.norm(offsets, axis=1) == pytest.approx(0.0045, abs=0.001)
    assert np.abs(offsets @ expected_normal).max() < 0.0004


@pytest.mark.parametrize(
    ("mode", "first_frame", "use_tool_poses"),
    [("hover", 1, False), ("hover", 0, False), ("hover", 0, True), ("sweep", 1, False)],
)
def test_occluded_target_is_inferred(sequence, mode, first_frame, use_tool_poses):
    occluded = scenes.paste_shaft(sequence, mode, 2.8, first_frame=first_frame)
    results = scenes.track_sequence(occluded, use_tool_poses)
    assert scenes.compute_errors_mm(results, sequence.truth).max() < 0.25
    inferred_count = sum(result.status == TrackingStatus.INFERRED for result in results)
    assert inferred_count >= (FRAME_COUNT - 1 if mode == "hover" else 2)


def test_needle_driver_that_moves_with_the_tissue_is_ignored(path):
    sequence = scenes.render_sequence(path, seed=2, tool_height=0.001)
    assert scenes.compute_errors_mm(scenes.track_sequence(sequence), sequence.truth).max() < 0.2


def test_tool_pose_masks_pixels_even_if_they_look_like_tissue(sequence):
    tracker = StereoTracker(sequence.camera)
    tracker.select_target(*sequence.pairs[0], sequence.pixel)
    tool = ToolShaft(sequence.truth[1] * 0.98, (0, -1, 0), 0.0015)
    assert tracker.track_pair(*sequence.pairs[1], [tool]).status == TrackingStatus.INFERRED
    invalid_tools = [tool._replace(tip=(0, 0, -0.01)), tool._replace(tip=(np.nan, 0, 0.05))]
    assert tracker.track_pair(*sequence.pairs[2], invalid_tools).status == TrackingStatus.TRACKING


@pytest.mark.parametrize("fault", ["frozen", "frozen right", "black", "dark noise", "other tissue"])
def test_fault_gives_no_point_and_target_is_found_again(sequence, fault):
    pairs, black = sequence.pairs, np.zeros_like(sequence.pairs[0][0])
    build_pair = {
        "frozen": lambda _: pairs[FAULT_FRAMES.start - 1],
        "frozen right": lambda index: (pairs[index][0], pairs[FAULT_FRAMES.start - 1][1]),
        "black": lambda _: (black, black),
        "dark noise": lambda index: (add_noise(black, index), add_noise(black, 100 + index)),
        "other tissue": lambda index: [image[::-1] for image in pairs[index]],
    }[fault]
    results = scenes.track_sequence(inject_fault(sequence, build_pair))
    assert all(result.point is None and result.reason for result in results[FAULT_FRAMES])
    assert scenes.compute_errors_mm(results, sequence.truth)[FAULT_FRAMES.stop :].max() < 0.1


def test_eye_frozen_with_fresh_noise_gives_no_false_depth():
    # Motion along the rows: the frozen eye still matches, at a false disparity.
    sequence = scenes.render_sequence(np.outer(np.arange(FRAME_COUNT), (0.0001, 0, 0)), seed=1, strain=0.0)
    frozen_image = sequence.pairs[FAULT_FRAMES.start - 1][1]
    faulty = inject_fault(sequence, lambda index: (sequence.pairs[index][0], add_noise(frozen_image, index)))
    results = scenes.track_sequence(faulty)
    assert results[FAULT_FRAMES.start].reason == "the right image is frozen"
    assert all(result.point is None for result in results[FAULT_FRAMES]) and results[-1].point


def test_lagging_eye_is_reported():
    sequence = scenes.render_sequence(np.outer(np.arange(FRAME_COUNT), (0.0001, 0.00015, 0)), seed=1)
    faulty = inject_fault(
        sequence, lambda index: (sequence.pairs[index][0], add_noise(sequence.pairs[index - 1][1], index))
    )
    results = scenes.track_sequence(faulty)
    assert all(result.point is None for result in results[FAULT_FRAMES]) and results[-1].point


def test_target_is_found_after_a_large_jump():
    sequence = scenes.render_sequence(
        np.array([(-0.004, 0, -0.002), (0.004, 0.002, 0.002)]), seed=1, strain=0.005
    )
    assert scenes.compute_errors_mm(scenes.track_sequence(sequence), sequence.truth).max() < 0.15


def test_blur_noise_highlights_light_and_smoke(path):
    smoke = np.linspace(0, 0.6, FRAME_COUNT)
    values = {"exposure": 0.02, "defocus": 1.5, "noise": 3.0, "light_variation": 0.5, "highlight_count": 80}
    sequence = scenes.render_sequence(path, seed=5, smoke=smoke, **values)
    assert scenes.compute_errors_mm(scenes.track_sequence(sequence), sequence.truth).max() < 0.4


def test_repeated_video_does_not_drift(sequence):
    indices = [0] + [*range(1, FRAME_COUNT), *range(FRAME_COUNT - 2, -1, -1)] * 5
    looped = sequence._replace(pairs=[sequence.pairs[index] for index in indices], tools=[()] * len(indices))
    assert (
        scenes.compute_errors_mm(scenes.track_sequence(looped), sequence.truth[indices])[-58:].mean() < 0.04
    )


@pytest.mark.parametrize("size", [(360, 288, 650.0), (1920, 1080, 2437.0)])
def test_distorted_images_give_the_left_camera_frame(path, size):
    width, height, focal_length = size
    rendered = scenes.render_sequence(path[:3], seed=1, width=width, height=height, focal_length=focal_length)
    sequence = scenes.distort_sequence(rendered)
    results = scenes.track_sequence(sequence)
    assert scenes.compute_errors_mm(results, sequence.truth).max() < 0.1
    assert results[0].point.pixel == pytest.approx(sequence.pixel, abs=0.02)


def test_grey_images_match_colour_ones(sequence, clear_results):
    grey = sequence._replace(pairs=[[image[..., 1] for image in pair] for pair in sequence.pairs])
    assert (
        scenes.compute_errors_mm(scenes.track_sequence(grey), scenes.get_positions(clear_results)).max()
        < 1e-6
    )


@pytest.mark.parametrize("is_distorted", [False, True])
def test_stabilised_view_stands_still(sequence, is_distorted):
    sequence = scenes.distort_sequence(sequence) if is_distorted else sequence
    tracker = StereoTracker(sequence.camera)
    tracker.select_target(*sequence.pairs[0], sequence.pixel)
    first_view = tracker.stabilise_image(sequence.pairs[0][0])
    corners = np.float32([(u, v) for u in (130, 180, 230) for v in (94, 144, 194)])
    for pair in sequence.pairs[1:12]:
        tracker.track_pair(*pair)
        textures = map(remove_illumination, (first_view, tracker.stabilise_image(pair[0])))
        moved, _, _ = cv2.calcOpticalFlowPyrLK(*textures, corners, None, maxLevel=0)
        assert np.median(np.linalg.norm(moved - corners, axis=1)) < 0.3
    expected_patch = cv2.getRectSubPix(sequence.pairs[0][0], (8, 8), sequence.pixel)
    assert np.abs(first_view[140:148, 176:184] - expected_patch.astype(float)).mean() < 3
    half_view = cv2.resize(tracker.stabilise_image(pair[0]), (180, 144), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(tracker.stabilise_image(pair[0], 2), half_view).mean() < 2


def test_selection_errors_name_the_cause_and_keep_the_target(sequence):
    tracker, (left, right), pixel = StereoTracker(sequence.camera), sequence.pairs[0], sequence.pixel
    assert tracker.track_pair(left, right).status == TrackingStatus.IDLE
    tracker.select_target(left, right, pixel)
    grey = np.full_like(left, 120)
    disparity = sequence.camera.project_points(sequence.truth[0])[2]
    spots = [
        cv2.circle(image.copy(), (round(pixel[0] - shift), round(pixel[1])), 35, (90, 90, 200), cv2.FILLED)
        for image, shift in ((left, 0), (right, disparity))
    ]
    for arguments, message in [
        ((right, left, pixel), "swapped"),
        ((left, left, pixel), "same image"),
        ((left, right, (400, 10)), "outside the 360 x 288"),
        ((left, right, (np.nan, 10)), "outside"),
        ((add_noise(grey, 0), add_noise(grey, 1), pixel), "no texture"),
        ((grey + 135, grey + 135, pixel), "no texture"),
        ((spots[0], right, pixel), "no texture"),
        ((*spots, pixel), "no texture"),
        ((left, right[::-1], pixel), "cannot be tracked"),
        ((left, right, (5, 144)), "cannot be tracked"),
        ((left[:200], right, pixel), "360 x 200, but its calibration is for 360 x 288"),
        ((left / 255, right, pixel), "8-bit"),
    ]:
        with pytest.raises(StillheartError, match=message):
            tracker.select_target(*arguments)
    assert scenes.compute_errors_mm([tracker.track_pair(*sequence.pairs[1])], sequence.truth[1]) < 0.1


def test_target_that_leaves_the_image_is_lost():
    path = np.outer(np.r_[0:13, 11:-1:-1], (0.002, 0, 0))
    sequence = scenes.render_sequence(np.vstack([path, -path]), seed=1, strain=0.0, noise=1.0)
    results = scenes.track_sequence(sequence._replace(pairs=sequence.pairs[:25], tools=[()] * 25))
    assert np.nanmax(scenes.compute_errors_mm(results, sequence.truth[:25])) < 1
    assert results[12].point is None and results[-1].point


def test_small_images_are_handled():
    rng, tracker = np.random.default_rng(0), StereoTracker(StereoCamera.create_ideal(16, 12, 30.0, 0.005))
    with pytest.raises(StillheartError):
        tracker.select_target(*rng.integers(0, 180, (2, 12, 16), np.uint8), (8, 6))


def test_real_video_agrees_with_the_published_trace(get_dataset):
    get_dataset("hamlyn")
    sequence = scenes.load_hamlyn_sequence(get_dataset("hamlyn-stereo").parent, 3, frame_count=50)
    path = scenes.get_positions(scenes.track_sequence(sequence))
    assert np.linalg.norm((path - sequence.truth).std(axis=0)) < 0.00025
    results = scenes.track_sequence(scenes.paste_shaft(sequence, "hover", 2.6, path))
    assert np.sqrt(np.mean(scenes.compute_errors_mm(results, path) ** 2)) < 0.25
