"""`stillheart identify`: measure each joint's lag, from a bag or a small excitation."""

from pathlib import Path

from stillheart.cli.client_flags import RehearseFlag
from stillheart.commissioning.results import create_parameter_file, report_identification
from stillheart_core.calibration.excitation import Excitation
from stillheart_core.errors import StillheartError

MIN_REACH_MM, MAX_REACH_MM = 2.0, 10.0


def run_command(
    bag: Path | None = None,
    /,
    *,
    excite: bool = False,
    arm: str | None = None,
    parameters: tuple[Path, ...] = (),
    reach_mm: float = 5.0,
    out: Path = Path("arm_model.yaml"),
    rehearse: RehearseFlag = False,
) -> None:
    """
    Parameters
    ----------
    bag
        a bag of the arm following set-points
    excite
        MOVE the live arm for 15 s; it must be in free air
    arm
        the arm's namespace (default: that of --parameters, or PSM1)
    parameters
        the files that `stillheart run` gets, for the limits and a second arm's name
    reach_mm
        furthest that --excite moves the tool
    out
        a new parameter file
    """
    from stillheart.commissioning.lab_settings import load_lab_settings
    from stillheart_core.calibration.identification import identify_arm

    if excite == bool(bag):
        raise StillheartError("give either a bag or --excite")
    if not MIN_REACH_MM <= reach_mm <= MAX_REACH_MM:
        raise StillheartError(
            f"--reach-mm must be from {MIN_REACH_MM:g} to {MAX_REACH_MM:g}, not {reach_mm:g}"
        )
    settings, _, arm_names = load_lab_settings(parameters, arm, rehearse)
    namespace = arm_names.arm.strip("/")
    with create_parameter_file(out, "identify") as sections:
        if bag:
            from stillheart.bags import Bag
            from stillheart.commissioning.recorded import read_tracks

            result = identify_arm(*read_tracks(Bag(bag), namespace))
        else:
            from stillheart.commissioning.exciter import Exciter, run_excitation

            excitation = Excitation(reach_mm / 1000)
            exciter = run_excitation(lambda: Exciter(namespace, excitation, settings.limits), rehearse)
            result = identify_arm(*exciter.get_tracks())
        sections[arm_names.get_node_name("dvrk_bridge")] = report_identification(result, arm_names.short_name)
