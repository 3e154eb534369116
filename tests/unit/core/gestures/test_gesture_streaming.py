import itertools
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.unrelated_inputs import generate_unrelated_videos

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.bundle import load_bundle
from stillheart_core.gestures.camera import suturing_video
from stillheart_core.gestures.clock import FrameClock
from stillheart_core.gestures.decoder import SearchSettings
from stillheart_core.gestures.exercise import Exercise, Operator
from stillheart_core.gestures.extractor import FeatureExtractor
from stillheart_core.gestures.labeller import Labeller
from stillheart_core.gestures.metrics import score_labels
from stillheart_core.gestures.names import SUTURING
from stillheart_core.gestures.recognizer import Recognizer
from stillheart_core.gestures.settings import FIRST_TEST_OPERATOR
from stillheart_core.images import decode_image
from stillheart_core.paths import MODEL_DIRECTORY

EPOCH = 1.8e9


VERSION_1_MODEL = Path(__file__).parents[3] / "fixtures/version_1/gesture_model"


@pytest.fixture(scope="module")
def bundle():
    return load_bundle()


@pytest.fixture(scope="module")
def video():
    """Stamps, JPEGs and true labels of an operator that no training or scoring has used."""
    jpegs, labels = zip(*suturing_video(FIRST_TEST_OPERATOR + 500, 1), strict=True)
    return EPOCH + np.arange(len(jpegs)) / 10, jpegs, np.array(labels)


@pytest.fixture(scope="module")
def features(bundle, video):
    extractor = FeatureExtractor(bundle)
    return np.array([extractor.push(stamp, jpeg) for stamp, jpeg, _ in zip(*video, strict=True)])


def recognise_frames(bundle, stamps, features):
    recognizer = Recognizer(bundle)
    pushed = [recognizer.push(*frame) for frame in zip(stamps, features, strict=True)]
    return [*itertools.chain(*pushed), *recognizer.finish()]


def score_decisions(decisions, video):
    stamps, _, true = video
    latest = np.searchsorted([decision.stamp for decision in decisions], stamps + 0.03) - 1
    return score_labels(np.array([decision.label for decision in decisions])[latest], true)


def test_the_exercise_repeats_exactly_and_uses_all_ten_gestures():
    runs = [Exercise(Operator.from_number(number), 0) for number in range(6)]
    assert {label for run in runs for label in run.labels} == set(SUTURING)
    assert Exercise(Operator.from_number(0), 0).scenes == runs[0].scenes != runs[1].scenes


@pytest.mark.slow
def test_the_shipped_model_recognises_an_unseen_operator(bundle, video, features):
    result = score_decisions(recognise_frames(bundle, video[0], features), video)
    assert result.accuracy > 90
    assert result.edit >= 90


@pytest.mark.slow
def test_streaming_gives_the_labels_of_the_batch_run(bundle, video, features):
    steps = Labeller(bundle, SearchSettings()).label_sequence(features)
    expected = [(video[0][step.start], list(SUTURING)[step.label], step.searched) for step in steps]
    assert [(d.stamp, d.label, d.searched) for d in recognise_frames(bundle, video[0], features)] == expected


@pytest.mark.slow
def test_each_decision_comes_exactly_the_stated_delay_after_its_frame(bundle, video, features):
    recognizer = Recognizer(bundle)
    ages = [
        stamp - d.stamp
        for stamp, row in zip(video[0], features, strict=True)
        for d in recognizer.push(stamp, row)
    ]
    assert ages == pytest.approx([recognizer.delay] * len(ages), abs=1e-4)
    assert len(ages) > 100
    assert recognizer.delay <= 1


@pytest.mark.slow
def test_lost_frames_jitter_and_a_changed_resolution_keep_the_accuracy(bundle, video):
    rng, extractor = np.random.default_rng(0), FeatureExtractor(bundle)
    stamps, rows = [], []
    for index, (stamp, jpeg, _) in enumerate(zip(*video, strict=True)):
        if index and (rng.random() < 0.1 or 300 < index < 310):
            continue
        stamps.append(stamp + rng.uniform(-0.005, 0.005))
        rows.append(
            extractor.push(stamps[-1], cv2.resize(decode_image(jpeg), (320, 240)) if index > 400 else jpeg)
        )
    result = score_decisions(recognise_frames(bundle, stamps, rows), video)
    assert result.accuracy > 88
    assert result.edit >= 85


@pytest.mark.parametrize("jump", [-60.0, 60.0])
def test_a_jump_of_time_resets_the_recogniser(bundle, video, features, jump):
    stamps = np.concatenate([video[0][:100], video[0][100:200] + jump])
    fresh = recognise_frames(bundle, stamps[100:], features[100:200])
    assert recognise_frames(bundle, stamps, features[:200])[-len(fresh) :] == fresh


def test_bad_repeated_and_late_frames_change_nothing(bundle, video, features):
    recognizer, decisions = Recognizer(bundle), []
    for stamp, row in zip(video[0][:100], features, strict=False):
        for bad in (row * np.nan, row[1:]):
            with pytest.raises(StillheartError, match="features"):
                recognizer.push(stamp, bad)
        decisions += (
            recognizer.push(stamp, row) + recognizer.push(stamp, -row) + recognizer.push(stamp - 0.2, -row)
        )
    assert decisions + recognizer.finish() == recognise_frames(bundle, video[0][:100], features[:100])


@pytest.mark.parametrize("camera_hz", [5, 10, 15, 25, 29.97, 60])
def test_any_camera_rate_fills_the_models_grid(camera_hz):
    clock = FrameClock(10)
    periods = [clock.advance(EPOCH + frame / camera_hz) for frame in range(round(100 * camera_hz) + 1)]
    assert sum(filter(None, periods)) == 1000
    assert max(filter(None, periods)) == (2 if camera_hz == 5 else 1)


@pytest.mark.parametrize("data", [b"", b"not a picture"])
def test_a_damaged_frame_is_refused_and_the_next_is_encoded(bundle, video, features, data):
    extractor = FeatureExtractor(bundle)
    with pytest.raises(StillheartError, match="damaged"):
        extractor.push(EPOCH - 0.1, data)
    assert (extractor.push(EPOCH, video[1][0]) == features[0]).all()


def test_a_mistyped_or_incomplete_model_is_refused(tmp_path):
    with pytest.raises(StillheartError, match="did you mean 'suturing'"):
        load_bundle("suturng")
    with pytest.raises(StillheartError, match="not a gesture model"):
        load_bundle(tmp_path)
    shutil.copy(MODEL_DIRECTORY / "suturing" / "policy.onnx", tmp_path)
    with pytest.raises(StillheartError, match=r"lacks value\.onnx"):
        Recognizer(load_bundle(tmp_path))


@pytest.mark.slow
def test_a_version_1_model_labels_video_and_rejects_black_and_frozen_video(video):
    bundle, unrelated = load_bundle(VERSION_1_MODEL), generate_unrelated_videos(60)
    result = score_decisions(recognise_video(bundle, video[1]), video)
    assert result.accuracy > 90
    assert result.edit >= 90
    assert Recognizer(bundle).names["G3"] == "push the needle through the tissue"
    for name in ("black", "frozen"):
        assert {decision.label for decision in recognise_video(bundle, unrelated[name])[1:]} == {"unknown"}


def recognise_video(bundle, frames):
    extractor, stamps = FeatureExtractor(bundle), EPOCH + np.arange(len(frames)) / 10
    return recognise_frames(
        bundle, stamps, [extractor.push(*frame) for frame in zip(stamps, frames, strict=True)]
    )


@pytest.mark.parametrize("name", generate_unrelated_videos(8))
def test_unrelated_video_is_unknown_with_no_confidence(bundle, name):
    decisions = recognise_video(bundle, generate_unrelated_videos(30)[name])
    assert {(decision.label, decision.confidence) for decision in decisions} == {("unknown", 0.0)}


def test_labels_resume_after_a_blocked_view(bundle, video):
    frames = [*video[1][:60], *[np.zeros((96, 128, 3), np.uint8)] * 30, *video[1][90:180]]
    unknown_times = [d.stamp - EPOCH for d in recognise_video(bundle, frames) if d.label == "unknown"]
    assert 4.9 < min(unknown_times) < 6.1
    assert 8.5 < max(unknown_times) < 13
