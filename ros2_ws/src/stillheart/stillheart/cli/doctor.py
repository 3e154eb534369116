"""`stillheart doctor`: check a live system and list the fix for each fault."""

from pathlib import Path

from stillheart.cli.client_flags import RehearseFlag
from stillheart_core.errors import StillheartError
from stillheart_core.outputs import create_output_file, require_new_output

MIN_DURATION, MAX_DURATION = 1.0, 60.0
STYLES = {"ok": "green", "warn": "yellow", "FAIL": "bold red"}


def run_command(
    *,
    arm: str | None = None,
    parameters: tuple[Path, ...] = (),
    duration: float = 3.0,
    snapshot: Path | None = None,
    rehearse: RehearseFlag = False,
) -> int:
    """
    Parameters
    ----------
    arm
        the arm's namespace (default: that of --parameters, or PSM1)
    parameters
        the files that `stillheart run` gets
    duration
        seconds to listen
    snapshot
        save the left image to this new PNG file, to read pixel coordinates from
    """
    import cv2
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from stillheart.commissioning.doctor.checks import run_checks
    from stillheart.commissioning.doctor.survey import Survey
    from stillheart.commissioning.doctor.surveyor import Surveyor
    from stillheart.commissioning.lab_settings import load_lab_settings
    from stillheart.commissioning.live import run_node
    from stillheart.stereo.stream import StereoStream

    if not MIN_DURATION <= duration <= MAX_DURATION:
        raise StillheartError(
            f"--duration must be from {MIN_DURATION:g} to {MAX_DURATION:g} s, not {duration:g}"
        )
    if snapshot:
        require_new_output(snapshot)
    bridge_settings, tracker_settings, arm_names = load_lab_settings(parameters, arm, rehearse)
    survey = Survey(bridge_settings, StereoStream(tracker_settings), arm_names)
    run_node(lambda: Surveyor(survey, duration), rehearse)
    if not survey.end_time:
        raise KeyboardInterrupt
    findings = run_checks(survey)

    table = Table.grid(padding=(0, 2))
    for is_wrapped in (False, False, True):
        table.add_column(no_wrap=not is_wrapped, overflow="fold")
    for level, check, observation, fix in findings:
        fix_text = (f"\n-> {fix}", "bold") if fix else ""
        table.add_row(Text(level, STYLES[level]), Text(check), Text.assemble(observation, fix_text))
    Console().print(table)
    if snapshot:
        if survey.stream.latest_pair is None:
            raise StillheartError(f"no snapshot: {survey.stream.describe_missing_input()}")
        with create_output_file(snapshot) as path:
            path.write_bytes(cv2.imencode(".png", survey.stream.latest_pair.decode_images()[0])[1].tobytes())
        print(f"Wrote {snapshot}")
    return int(any(finding.level == "FAIL" for finding in findings))
