"""Training on generated files laid out like the JIGSAWS release and like Lea's features."""

import json
import shutil

import cv2
import numpy as np
import pytest
from scipy.io import savemat
from support.synthetic_gestures import (
    HEADER,
    LABELS,
    generate_trial,
    train_arm_model,
    write_dataset,
    write_table,
)
from support.unrelated_inputs import generate_unrelated_motions

from stillheart.cli import main
from stillheart.gestures.dataset import read_dataset
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.agent import Agent, WindowLayout
from stillheart_core.gestures.annotations import read_annotations
from stillheart_core.gestures.bundle import Bundle, load_bundle
from stillheart_core.gestures.labeller import Labeller
from stillheart_core.gestures.process import Process, State
from stillheart_core.gestures.recognizer import Recognizer
from stillheart_core.gestures.settings import SearchSettings
from stillheart_core.gestures.temporal import OFFLINE_CHUNK, Temporal
from stillheart_core.paths import MODEL_DIRECTORY

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")
pytest.importorskip("sb3_contrib")

from stillheart_training.gestures import benchmark, export, pipeline, scores  # noqa: E402
from stillheart_training.gestures.environment import LabellingEnv, plan_labels  # noqa: E402
from stillheart_training.gestures.recipe import PRESETS, Recipe  # noqa: E402
from stillheart_training.gestures.trials import Trial, ignore_progress  # noqa: E402

NAMES = ["G1", "G2", "G10"]
ORDER = np.array([0, 1, 2, 1, 0, 2])
SHORT_RECIPE = {
    "cnn_updates": 20,
    "tcn_updates": 30,
    "ensemble_size": 1,
    "imitation_updates": 60,
    "policy_steps": 1,
    "value_updates": 40,
}


def format_options(values):
    return [word for name, number in values.items() for word in (f"--{name.replace('_', '-')}", str(number))]


def generate_noisy_rows(labels, width, rng):
    return np.eye(3)[labels][:, np.arange(width) % 3] + rng.normal(0, 0.1, (len(labels), width))


@pytest.fixture(scope="module")
def jigsaws(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("Suturing"), np.random.default_rng(0)
    for inner in ("transcriptions", "kinematics/AllGestures", "video"):
        (directory / inner).mkdir(parents=True)
    for name in ("Suturing_B001", "Suturing_C001"):
        lines = [f"{31 + 60 * k} {90 + 60 * k} {NAMES[label]} \r\n" for k, label in enumerate(ORDER)]
        (directory / "transcriptions" / f"{name}.txt").write_text("".join(lines))
        labels = np.pad(np.repeat(ORDER, 60), 30, mode="edge")
        np.savetxt(
            directory / "kinematics/AllGestures" / f"{name}.txt",
            generate_noisy_rows(labels, 76, rng),
            "%14.6f",
        )
        path = str(directory / "video" / f"{name}_capture1.avi")
        writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 30, (32, 24))
        for label in [*labels, 0, 0, 0]:
            writer.write(np.tile(np.eye(3, dtype=np.uint8)[label] * 200, (24, 32, 1)))
        writer.release()
    return directory


@pytest.fixture(scope="module")
def lea(tmp_path_factory):
    directory, rng, labels = (
        tmp_path_factory.mktemp("features"),
        np.random.default_rng(0),
        np.repeat(ORDER, 15),
    )
    for split in ("Split_1", "Split_2"):
        (directory / split).mkdir()
        for surgeon in "BC":
            content = {
                "A": generate_noisy_rows(labels, 128, rng),
                "S": generate_noisy_rows(labels, 14, rng).T,
                "Y": labels[:, None],
            }
            savemat(
                directory / split / f"Suturing_{surgeon}001_capture1.avi.mat",
                content | {"X": content["A"][:, :10]},
            )
    return directory


def test_the_release_is_read_with_video_kinematics_and_labels_aligned(jigsaws):
    dataset = read_dataset(jigsaws, Recipe(inputs="both", width=16), ignore_progress)
    assert dataset.gestures == NAMES
    assert [trial.operator for trial in dataset.trials] == ["B", "C"]
    for frames, vectors in zip(dataset.frames, dataset.vectors, strict=True):
        assert frames.labels.tolist() == [-1] * 10 + np.repeat(ORDER, 20).tolist() + [-1] * 11
        assert (frames.inputs[10:-11, 0, 0, :3].argmax(axis=1) == frames.labels[10:-11]).all()
        assert (vectors.inputs[10:-11, :3].argmax(axis=1) == frames.labels[10:-11]).all()


def test_one_command_learns_from_video_and_kinematics_and_the_model_labels_them(jigsaws, tmp_path, capsys):
    model = tmp_path / "model"
    train = ["train", "gestures", "--jigsaws", str(jigsaws), "--inputs", "both", "--out", str(model)]
    assert main([*train, "--hold-out", "C", "--width", "16", *format_options(SHORT_RECIPE)]) == 0
    assert json.loads((model / "scores.json").read_text())["scores"]["search"]["accuracy"] > 85
    assert main(train) == 1
    assert "never overwritten" in capsys.readouterr().err

    label = ["gestures", "label", str(jigsaws / "video/Suturing_C001_capture1.avi"), "--model", str(model)]
    assert main([*label, "--out", str(tmp_path)]) == 1
    assert "needs --kinematics" in capsys.readouterr().err
    kinematics = jigsaws / "kinematics/AllGestures/Suturing_C001.txt"
    assert main([*label, "--out", str(tmp_path), "--kinematics", str(kinematics)]) == 0
    found = read_annotations([tmp_path / "Suturing_C001_capture1_gestures.txt"])[0].segments
    assert [segment.label for segment in found if segment.end - segment.start > 20] == [
        NAMES[k] for k in ORDER
    ]

    shutil.copy(MODEL_DIRECTORY / "suturing/tcn.onnx", model)
    with pytest.raises(StillheartError, match="different trainings"):
        Temporal(load_bundle(model))


def test_the_papers_offline_model_trains_on_leas_features_and_keeps_to_its_fold(lea, tmp_path, capsys):
    train = ["train", "gestures", "--preset", "paper", "--out", str(tmp_path / "model"), "--hold-out", "C"]
    assert main([*train, "--features", str(lea / "Split_1")]) == 1
    assert "must read Split_2" in capsys.readouterr().err
    assert (
        main(
            [
                *train,
                "--features",
                str(lea),
                *format_options(SHORT_RECIPE | {"tcn_updates": 2, "value_updates": 2}),
            ]
        )
        == 0
    )

    label = ["gestures", "label", "--model", str(tmp_path / "model"), "--out", str(tmp_path)]
    assert main([*label, str(lea / "Split_1/Suturing_C001_capture1.avi.mat")]) == 1
    assert "takes features from Split_2" in capsys.readouterr().err
    assert main([*label, str(lea / "Split_2/Suturing_C001_capture1.avi.mat")]) == 0

    temporal = Temporal(load_bundle(tmp_path / "model"))
    inputs = np.random.default_rng(0).normal(size=(2 * OFFLINE_CHUNK + 501, 128)).astype(np.float32)
    streamed = [
        part for part in (*map(temporal.push, np.array_split(inputs, 50)), temporal.finish()) if len(part)
    ]
    assert np.allclose(np.concatenate(streamed), temporal.encode_sequence(inputs), atol=1e-5)


def test_the_benchmark_writes_predictions_tables_and_plots(jigsaws, tmp_path):
    words = ["--jigsaws", str(jigsaws), "--inputs", "kinematics", "--preset", "live", "--jobs", "1"]
    words += format_options(SHORT_RECIPE)
    assert main(["gestures", "benchmark", *words, "--out", str(tmp_path)]) == 0
    predicted = np.loadtxt(tmp_path / "predictions/kinematics-search/Suturing_B001.txt")
    assert (predicted == np.repeat(ORDER, 20)).mean() > 0.8
    assert "88.53" in (tmp_path / "tables.txt").read_text(encoding="utf-8")
    assert len(list(tmp_path.glob("plots/*.png"))) == 2


@pytest.fixture(scope="module")
def arm_model(tmp_path_factory):
    return train_arm_model(tmp_path_factory.getbasetemp())


def test_a_labs_data_set_trains_a_model_that_labels_and_scores_a_new_subject(arm_model, tmp_path, capsys):
    dataset = arm_model.parent / "arm_dataset"
    live = json.loads((arm_model / "scores.json").read_text())["scores"]["live"]
    assert live["accuracy"] > 90
    assert live["unknown"] < 0.03
    words = ["gestures", "label", "--model", str(arm_model), "--out", str(tmp_path)]
    assert main([*words, str(dataset / "kinematics/Task_S05_T01.csv")]) == 0
    assert main(["gestures", "score", str(tmp_path), str(dataset / "labels")]) == 0
    assert f"Task_S05_T01  {live['accuracy']:.2f}" in capsys.readouterr().out
    assert (
        main([*words, str(write_table(tmp_path / "one.csv", generate_trial(0)[0][:, :8], HEADER[:8]))]) == 1
    )
    assert "has PSM1, but the gesture model takes PSM1 and PSM2" in capsys.readouterr().err


def test_arms_streamed_frame_by_frame_give_the_decisions_of_the_whole_file(arm_model):
    bundle, rows = load_bundle(arm_model), generate_trial(6, 5)[0][::3].astype(np.float32)
    recognizer = Recognizer(bundle)
    decisions = [
        d for index, row in enumerate(rows) for d in recognizer.push(index / 10, row)
    ] + recognizer.finish()
    labels = [*recognizer.gestures, "unknown"]
    steps = Labeller(bundle, SearchSettings()).label_sequence(rows)
    assert [(d.stamp, d.label) for d in decisions] == [
        (step.start / 10, labels[step.label]) for step in steps
    ]


def test_unrelated_motion_is_unknown(arm_model):
    labeller = Labeller(load_bundle(arm_model), SearchSettings())
    for name, rows in generate_unrelated_motions(generate_trial(5)[0], 100).items():
        assert {step.label for step in labeller.label_sequence(rows) if step.start > 20} == {-1}, name


def test_the_data_set_benchmark_writes_a_label_for_each_row(tmp_path):
    dataset = write_dataset(tmp_path / "data", 2)
    words = [
        "gestures",
        "benchmark",
        "--dataset",
        str(dataset),
        "--jobs",
        "1",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main([*words, *format_options(SHORT_RECIPE)]) == 0
    predicted = (tmp_path / "out/predictions/kinematics-live/Task_S02_T01.txt").read_text().splitlines()
    assert (np.array(predicted) == np.array(LABELS)[generate_trial(2)[1]]).mean() > 0.8


def test_a_fold_learns_nothing_from_the_held_out_labels_and_repeats_exactly(data):
    trials = [
        trial for trial in scores.read_inputs(data / "jigsaws-tcn-scores")["video"] if trial.name[-1] == "2"
    ]
    corrupted = [
        trial._replace(labels=trial.labels[::-1]) if trial.operator == "C" else trial for trial in trials
    ]
    recipe = PRESETS["paper"].replace_values(SHORT_RECIPE)
    first, second = (
        benchmark.run_score_fold(each, "C", recipe, benchmark.DECODERS) for each in (trials, corrupted)
    )
    assert first[0].steps == second[0].steps
    assert benchmark.summarise_method(first, "search")["accuracy"] > 60


def test_the_reward_is_equation_2_less_the_transition_cost():
    labels, costs = np.array([0, 0, 1, 1, 1]), np.array([[0, 2], [3, 0], [5, 7]], np.float32)
    frame_numbers = np.broadcast_to(np.arange(5, dtype=np.float32)[:, None, None], (5, 4, 2))
    env = LabellingEnv(
        Process(2, 1, 3), WindowLayout(0, 3), costs, [Trial("", "", frame_numbers, labels)], 200, seed=0
    )
    observations, actions = env.reset(), np.arange(200) % 4
    _, rewards, done, _ = env.step(actions)
    for observation, action, reward, has_ended in zip(observations, actions, rewards, done, strict=True):
        start, previous = int(observation[0]), np.argmax([*observation[-2:], 0.5])
        covered = labels[start : start + (1, 3)[action // 2]]
        assert reward == pytest.approx(
            0.1 * len(covered) - (covered != action % 2).sum() - costs[previous, action % 2]
        )
        assert has_ended == (start + len(covered) == 5)


def test_the_plan_changes_label_only_if_the_gain_exceeds_the_cost():
    windows = np.eye(2, dtype=np.float32)[[[1, 0, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1]]]
    costs = np.array([[0, 1.5], [1.5, 0], [0, 0]], np.float32)
    assert plan_labels(windows, costs, 1)[:, 0].tolist() == [0, 1, 0]


def test_the_policy_observes_the_same_in_training_and_in_decoding(monkeypatch):
    recorded = {}
    monkeypatch.setattr(
        pipeline, "train_policy", lambda network, env, *_: recorded.update(network=network, env=env)
    )
    labels = np.repeat(ORDER, 12)
    scores = torch.randn(len(labels), 11, 3).log_softmax(dim=2).numpy()
    trained = pipeline.train_agent(
        [Trial("", "", scores, labels)], 3, 10.0, Recipe(value_updates=3), ignore_progress
    )
    agent, env = Agent(Bundle("", export.seal_parts(*trained))), recorded["env"]
    expected = recorded["network"](torch.from_numpy(env.reset())).softmax(dim=1).detach().numpy()
    for position, label, priors in zip(*env._state[:2], expected, strict=True):
        problem = agent.build_problem(scores[: position + 11], position, [])
        assert np.allclose(problem.compute_priors(State(0, label, 0)), priors, atol=1e-4)
