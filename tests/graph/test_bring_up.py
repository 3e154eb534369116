"""Runs the commands of docs/bring-up.md, in order, in rehearsal."""

import json
import os
import re
import shlex
import signal
import time
from pathlib import Path

import cv2
import pytest
from support.calibration_scene import measure_registration_errors
from support.commands import finish_command, read_until, start_command

from stillheart.graph.routing import build_settings, resolve_parameters
from stillheart.graph.stereo_scenes import REHEARSAL_PARAMETERS
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer

PAGE = (Path(__file__).parents[2] / "docs" / "bring-up.md").read_text()


def list_failed_checks(report):
    return {line.split()[1] for line in report.splitlines() if line.startswith("FAIL")}


@pytest.mark.timeout(300)
def test_page_leads_from_its_first_command_to_the_report(tmp_path):
    (tmp_path / "lab.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    commands = [shlex.split(block)[1:] for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)]
    names = [command[0] for command in commands]
    assert names == ["run", "doctor", "calibrate", "run", "doctor", "engage", "release", "report"]
    run_lab, first_doctor, calibrate, run, second_doctor, engage, release, report = commands

    def rehearse_command(command):
        return finish_command(os.environ, *command, "--rehearse", cwd=tmp_path)

    with start_command(os.environ, *run_lab, "--rehearse", cwd=tmp_path) as process:
        read_until(process, "Console:")
        status, output = rehearse_command(first_doctor)
        assert (status, list_failed_checks(output)) == (1, {"/stillheart/target", "latency"}), output
        assert cv2.imread(str(tmp_path / "view.png")).shape == (288, 360, 3)
        status, output = rehearse_command(calibrate)
        assert status == 0, output
    parameters = resolve_parameters([REHEARSAL_PARAMETERS, tmp_path / "calibration.yaml"], {})
    bridge, endoscope = (build_settings(parameters, node) for node in ("dvrk_bridge", "simulated_endoscope"))
    assert bridge.target.latency == pytest.approx(endoscope.stamp_delay, abs=0.003)
    assert measure_registration_errors(bridge.registration, EndoscopeRenderer(endoscope.camera)).max() < 3e-4

    with start_command(os.environ, *run, "--rehearse", cwd=tmp_path) as process:
        read_until(process, "Console:")
        status, output = rehearse_command(second_doctor)
        assert status == 0, output
        deadline = time.monotonic() + 30
        while (result := rehearse_command(engage))[0]:
            assert time.monotonic() < deadline, result
        for _ in range(4):
            read_until(process, " engaged ")
        status, output = rehearse_command(release)
        assert status == 0, output
        read_until(process, "stopped")
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    status, output = finish_command(os.environ, *report, cwd=tmp_path)
    assert status == 0, output
    metrics = json.loads((tmp_path / "first_run" / "metrics.json").read_text())
    assert [stop["reason"] for stop in metrics["stops"]] == ["released"]
    assert metrics["amplitude_cap_mm"] == 2
    assert metrics["least_clearance_mm"] > 2
    assert (tmp_path / "first_run" / "report.html").stat().st_size > 10_000
