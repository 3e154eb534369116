"""`stillheart calibrate`: the arm's lags, the tracker's registration and its latency from one motion."""

from dataclasses import asdict
from pathlib import Path

from stillheart.cli.client_flags import RehearseFlag
from stillheart.commissioning.results import (
    create_parameter_file,
    describe_registration,
    report_identification,
)


def run_command(
    *,
    pixel: tuple[float, float] | None = None,
    arm: str | None = None,
    parameters: tuple[Path, ...] = (),
    out: Path = Path("calibration.yaml"),
    rehearse: RehearseFlag = False,
) -> None:
    """MOVE the arm within 8 mm for 21 s, in free air with its jaws closed, and write one parameter file.

    Parameters
    ----------
    pixel
        U V near the tool's tip in the left image, to track it in the endoscope's images
        (default: your tracker publishes the tip on /stillheart/target)
    arm
        the arm's namespace (default: that of --parameters, or PSM1)
    parameters
        the files that `stillheart run` gets, for the image topics, tip_offset and limits
    out
        a new parameter file
    """
    from stillheart.commissioning.calibrator import Calibrator, ExternalCalibrator, StereoCalibrator
    from stillheart.commissioning.exciter import run_excitation
    from stillheart.commissioning.lab_settings import load_lab_settings
    from stillheart_core.calibration.excitation import CALIBRATION_FIT_DURATION
    from stillheart_core.calibration.identification import identify_arm
    from stillheart_core.calibration.tracker_fit import fit_tracker

    settings, stereo, arm_names = load_lab_settings(parameters, arm, rehearse)

    def create_calibrator() -> Calibrator:
        return StereoCalibrator(settings, stereo, pixel) if pixel else ExternalCalibrator(settings)

    with create_parameter_file(out, "calibrate") as sections:
        node = run_excitation(create_calibrator, rehearse)
        fit_end = node.setpoints[0][0] + CALIBRATION_FIT_DURATION
        # A window that starts in the last second before `fit_end` lies mostly after it.
        identification = identify_arm(*node.get_tracks(), fit_end=fit_end - 1.0)
        fit = fit_tracker(*node.get_tip_tracks(), node.tracker_frame, node.monitor.frame, fit_end)
        values = {"target": {"latency": fit.latency}, "registration": asdict(fit.registration)}
        # These names reach every node from any section; from a second arm's section, only that arm's nodes.
        sections[arm_names.get_node_name("dvrk_bridge")] = values | report_identification(
            identification, arm_names.short_name
        )
        print(f"Latency {1e3 * fit.latency:.1f} ms.")
        if fit.registration.tracker_frame:
            print(describe_registration(fit.registration))
        print(f"{fit.pose_count} poses, {fit.outlier_count} outliers, scale {fit.scale:.3f}.")
        print(
            f"On the motion that was not fitted, they are {1e3 * fit.held_out_error:.3f} mm RMS from the tip."
        )
