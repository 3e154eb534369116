import signal

from support.commands import read_until
from support.processes import wait_for_exit

from stillheart.bags import Bag

LAB_PARAMETERS = (
    "/**:\n  ros__parameters: {target.latency: 0.0, watch_time: 1.0, ramp_time: 0.3, gestures.delicate: []}"
)


def test_rehearsal_engages_one_arm_on_request_and_releases_it(start_stillheart, tmp_path):
    (tmp_path / "lab.yaml").write_text(LAB_PARAMETERS)
    words = [
        "--tracker",
        "external",
        "--no-console",
        "--parameters",
        tmp_path / "lab.yaml",
        "--arm",
        "PSM1",
        "PSM2",
    ]
    process = start_stillheart("run", "--rehearse", *words, "--out", tmp_path / "run")
    read_until(process, "PSM2  shadow   ready to engage")
    assert "PSM2: " in wait_for_exit(start_stillheart("engage", "--rehearse", "--arm", "PSM2"))
    read_until(process, "PSM2  engaged ")
    assert "still_moving" in wait_for_exit(start_stillheart("engage", "--rehearse", "--arm", "PSM2"), 1)
    output = wait_for_exit(start_stillheart("release", "--rehearse"))
    assert "PSM1: " in output and "PSM2: " in output
    read_until(process, "PSM2  stopped  released")
    process.send_signal(signal.SIGINT)
    wait_for_exit(process)
    first_arm_states = {
        entry.message.state for entry in Bag(tmp_path / "run/bag").messages(["/stillheart/state"])
    }
    assert first_arm_states <= {"waiting", "shadow"}


def test_rehearsal_refuses_to_engage_until_the_latency_is_stated(start_stillheart, tmp_path):
    process = start_stillheart(
        "run", "--rehearse", "--tracker", "external", "--no-console", "--out", tmp_path
    )
    read_until(process, "latency_unstated")
    assert "latency_unstated" in wait_for_exit(start_stillheart("engage", "--rehearse"), 1)


def test_engage_with_no_rehearsal_names_the_cause(start_stillheart):
    assert "no rehearsal is running" in wait_for_exit(start_stillheart("engage", "--rehearse"), 1)
