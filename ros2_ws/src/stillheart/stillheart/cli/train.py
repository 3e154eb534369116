"""`stillheart train`: train a controller or a gesture model, or reproduce the paper's comparison."""

import importlib.util
import zlib
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter, validators

from stillheart.cli.flags import MOTION_HELP, MotionOptionFlags
from stillheart.cli.progress import show_progress
from stillheart.cli.settings_flags import TRACKER_FLAG_NAMES, build_flags_type, get_given_values
from stillheart.motions import open_motion
from stillheart_core.errors import StillheartError
from stillheart_core.motion import Motion, MotionOptions
from stillheart_core.paths import find_hamlyn_files
from stillheart_core.tables import write_csv
from stillheart_training.controller.recipe import PRESETS, Recipe

TRAINING_PACKAGES = ("torch", "onnx")
RECIPE_GROUP = "Recipe (the defaults shown are the default preset's)"
RECIPE_FLAG_NAMES = {
    name: name.replace("_", "-").replace(".", "-")
    for name in Recipe.get_fields()
    if name not in TRACKER_FLAG_NAMES
}
SINGLE_RUN_SETTINGS = ("learner", "hold_out", "hearts")

RecipeFlags: Any = build_flags_type(Recipe, RECIPE_FLAG_NAMES, RECIPE_GROUP)
ComparisonRecipeFlags: Any = build_flags_type(
    Recipe,
    {name: flag for name, flag in RECIPE_FLAG_NAMES.items() if name not in SINGLE_RUN_SETTINGS},
    RECIPE_GROUP,
)
TrackerFlags: Any = build_flags_type(Recipe, TRACKER_FLAG_NAMES, "Tracker options")
OutputFlag = Annotated[
    Path | None, Parameter(help="the run's directory; the same command resumes it (default: in runs/)")
]
DeviceFlag = Annotated[str, Parameter(help="torch's device")]
POSITIVE = validators.Number(gte=1)

app = App(name="train")
app.command(
    "stillheart.cli.train_gestures:run_command",
    name="gestures",
    help="Train a gesture model, as an ONNX bundle.",
)


def require_training_extra() -> None:
    if missing := [name for name in TRAINING_PACKAGES if not importlib.util.find_spec(name)]:
        raise StillheartError(
            f"training needs {', '.join(missing)}. Install the `training` extra: "
            "`make setup-dev` in a checkout, or repeat your `pip install` with `[training]` after the name"
        )


@app.command(name="controller")
def train_controller(
    *,
    motion: Annotated[
        tuple[str, ...],
        Parameter(
            help=f"one or more of: {MOTION_HELP} (default: generated hearts, for a general policy)",
            show_default=False,
        ),
    ] = (),
    out: OutputFlag = None,
    device: DeviceFlag = "cpu",
    recipe_flags: RecipeFlags = None,
    tracker_flags: TrackerFlags = None,
    motion_options: MotionOptionFlags = MotionOptions(),
) -> None:
    """Train a policy on recordings or on generated hearts, as ONNX."""
    recipe, motions = _prepare_run(get_given_values(recipe_flags, tracker_flags), motion, motion_options)

    from stillheart_training.controller.comparison import make_slug
    from stillheart_training.controller.curves import plot_curves
    from stillheart_training.controller.run import POLICY_FILE, replace_file, train_policy

    subject = " ".join(motion.name for motion in motions)[:100] or "general"
    out = out or Path("runs", make_slug(f"{recipe.learner} {recipe.preset} {subject} seed {recipe.seed}"))
    with show_progress() as report_progress:
        record = train_policy(motions, recipe, out, device, report_progress)
    with replace_file(out / "curves.png") as path:
        plot_curves(record, path)
    last = record["curve"][-1]
    caveat = " (on frames that were trained on)" if motions and not recipe.hold_out else ""
    print(f"Trained for {last['updates']} updates, {last['cpu_seconds']:.0f} s of CPU time")
    print(f"Validation RMSE: {last['validation_rmse_mm']:.3f} mm{caveat}")
    if scores := record.get("scores"):
        print(
            f"Paper protocol, simulated: {scores['rmse_mm']:.3f} mm at frames, "
            f"{scores['rmse_continuous_mm']:.3f} mm continuous"
        )
    print(f"Learning curves: {out / 'curves.png'}\nPolicy: {out / POLICY_FILE}")


@app.command(name="comparison")
def train_comparison(
    *,
    motion: Annotated[
        tuple[str, ...], Parameter(help="(default: sinusoids and both Hamlyn recordings)", show_default=False)
    ] = (),
    seeds: Annotated[int, Parameter(help="runs of each learner", validator=POSITIVE)] = 3,
    jobs: Annotated[
        int | None, Parameter(help="runs at once (default: one for each core)", validator=POSITIVE)
    ] = None,
    out: OutputFlag = None,
    device: DeviceFlag = "cpu",
    recipe_flags: ComparisonRecipeFlags = None,
    tracker_flags: TrackerFlags = None,
    motion_options: MotionOptionFlags = MotionOptions(),
) -> None:
    """Reproduce the paper's table: four learners and PD, over several seeds."""
    if not motion and not find_hamlyn_files():
        raise StillheartError("the Hamlyn recordings are missing: run `stillheart data`, or give --motion")
    specs = motion or ("sinusoids", *map(str, find_hamlyn_files()))
    recipe, motions = _prepare_run(get_given_values(recipe_flags, tracker_flags), specs, motion_options)

    from rich.console import Console
    from rich.table import Table

    from stillheart_training.controller.comparison import Row, compare

    out = out or Path("runs", f"comparison-{recipe.preset}")
    with show_progress() as report_progress:
        rows = compare(motions, recipe, seeds, out, jobs or -1, device, report_progress)
    title = f"RMSE in mm, simulated: {recipe.preset} preset, {seeds} seeds of {recipe.updates} updates"
    table = Table(
        "motion", "controller", "at frames", "over seeds", "continuous", "published", "CPU s", title=title
    )
    for row in rows:
        spread = "" if row.controller == "pd" else f"{row.min_rmse_mm:.3f}-{row.max_rmse_mm:.3f}"
        errors = f"{row.rmse_mm:.3f}", spread, f"{row.rmse_continuous_mm:.3f}", f"{row.published_mm or ''}"
        table.add_row(row.motion, row.controller, *errors, f"{row.cpu_seconds:.0f}")
    Console(width=110, markup=False).print(table)
    # Named by its contents, so that a call with other seeds or motions writes another file.
    path = out / f"table-{zlib.crc32(repr(rows).encode()):08x}.csv"
    if not path.exists():
        write_csv(path, [Row._fields, *rows])
    print(
        "pd is tuned for each motion. The paper's plant is not known, so its figures are a guide.\n"
        f"Table: {path}"
    )


def _prepare_run(
    values: dict[str, Any], specs: tuple[str, ...], options: MotionOptions
) -> tuple[Recipe, list[Motion]]:
    require_training_extra()
    recipe = PRESETS[Recipe().replace_values(values).preset].replace_values(values)
    motions = [open_motion(spec, options) for spec in specs]
    print(
        *(motion.format_summary() for motion in motions),
        recipe.conditions.format_summary(),
        sep="\n",
        flush=True,
    )
    return recipe, motions
