"""`stillheart tune`: the best PD gains for a motion."""

from stillheart.cli.flags import MotionFlag, MotionOptionFlags, PlantFlags, TrackerFlags
from stillheart.motions import find_default_motion, open_motion
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import run_unseen
from stillheart_core.evaluation.tuning import describe_baseline, tune_pd
from stillheart_core.motion import MotionOptions
from stillheart_core.plant import Plant
from stillheart_core.simulation.closed_loop import Conditions
from stillheart_core.simulation.sensing import TrackerModel


def run_command(
    *,
    motion: MotionFlag = None,
    motion_options: MotionOptionFlags = MotionOptions(),
    plant: PlantFlags = Plant(),
    tracker: TrackerFlags = TrackerModel(),
) -> None:
    target_motion, conditions = (
        open_motion(motion or find_default_motion(), motion_options),
        Conditions(plant, tracker),
    )
    controller = tune_pd(target_motion, conditions)
    scores = compute_scores(run_unseen(controller, target_motion, conditions=conditions))
    print(target_motion.format_summary(), conditions.format_summary(), sep="\n")
    print(f"Result: {describe_baseline(controller)}")
    for axis, kp, kd in zip("xyz", controller.kp, controller.kd, strict=True):
        print(f"{axis}: kp {kp:g} N/m, kd {kd:g} N/m")
    print(f"Simulated RMSE on the last fifth, which tuning did not use: {scores.rmse_mm:.3f} mm")
    print(f"To use these gains: --controller {controller.name}")
