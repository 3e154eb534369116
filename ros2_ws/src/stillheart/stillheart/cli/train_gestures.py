"""`stillheart train gestures`: from labelled data to a directory of ONNX files."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from stillheart.cli.gesture_flags import RecipeFlags, RecipeOverrides, get_overrides
from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.gestures.settings import FIRST_TEST_OPERATOR
from stillheart_training.gestures.recipe import Recipe, build_recipe

if TYPE_CHECKING:
    from stillheart_training.gestures.trials import Dataset, ProgressCallback


def run_command(
    *,
    dataset: Annotated[Path | None, Parameter(name=("--dataset", "--jigsaws"))] = None,
    features: Path | None = None,
    operators: int | None = None,
    hold_out: tuple[str, ...] = (),
    out: Path | None = None,
    recipe_flags: RecipeFlags = RecipeOverrides(),
) -> None:
    """Train a gesture model, as a directory of ONNX files.

    Parameters
    ----------
    dataset
        DESK, one task of JIGSAWS, or a lab's labelled recordings (default: the simulated exercise)
    features
        Lea's features: Split_1 to Split_8
    operators
        simulated operators to train on; a quarter as many more are held out (default: 32)
    hold_out
        operators to score and not train on, such as S01 or B
    out
        a new directory for the model (default: in runs/)
    """
    from stillheart.cli.train import require_training_extra

    require_training_extra()
    from rich.progress import Progress

    from stillheart.gestures.dataset import get_default_inputs
    from stillheart_core.gestures.bundle import Bundle
    from stillheart_core.gestures.metrics import Scores
    from stillheart_core.outputs import create_output_directory

    if sum(source is not None for source in (dataset, features, operators)) > 1:
        raise StillheartError("give only one of --dataset, --features and --operators")
    recipe = build_recipe(
        ({"inputs": get_default_inputs(dataset)} if dataset else {}) | get_overrides(recipe_flags)
    )
    out = out or Path("runs", time.strftime("gestures_%Y-%m-%d_%H-%M-%S"))
    with create_output_directory(out) as directory, Progress(refresh_per_second=2, transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def report_progress(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total)

        data, held_out = _read_data(dataset, features, operators, hold_out, recipe, report_progress)
        # Torch loads only once the data is known to be valid.
        from stillheart_training.gestures.benchmark import DECODERS, evaluate_model, summarise_method
        from stillheart_training.gestures.pipeline import train_model

        parts = train_model(data, held_out, recipe, report_progress)
        for part, content in parts.items():
            (directory / f"{part}.onnx").write_bytes(content)
        if outcomes := evaluate_model(Bundle(str(out), parts), data, held_out, DECODERS):
            scores = {method: summarise_method(outcomes, method) for method in outcomes[0].labels}
            record = {"version": 2, "held_out": held_out, "scores": scores}
            (directory / "scores.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    inputs = [*["video"] * bool(data.frames), *(data.arms or ["table columns"] * bool(data.vectors))]
    print(f"Trained on {data.source} in {time.process_time():.0f} s of CPU time. Model: {out}")
    print(f"Inputs: {', '.join(inputs)}. Gestures: {', '.join(data.gestures)}")
    if not outcomes:
        print("Nothing was held out, so there are no scores; see --hold-out")
        return
    print(f"Held out: {' '.join(held_out)}\n{'':17} accuracy     edit    F1@10    F1@25    F1@50")
    for method, row in scores.items():
        print(f"{method:17}", *(f"{row[field]:8.2f}" for field in Scores._fields))


def _read_data(
    directory: Path | None,
    features: Path | None,
    operator_count: int | None,
    held_out: Sequence[str],
    recipe: Recipe,
    report_progress: "ProgressCallback",
) -> tuple["Dataset", list[str]]:
    """Return the data set and the operators to hold out."""
    from stillheart.gestures.dataset import read_dataset
    from stillheart_training.gestures.datasets import generate_simulated_dataset, read_lea_features

    if features:
        if len(held_out) != 1:
            raise StillheartError(
                "each split of Lea's features is for one surgeon: name that one with --hold-out"
            )
        dataset = read_lea_features(features, held_out[0], recipe)
    elif directory:
        dataset = read_dataset(directory, recipe, report_progress)
    else:
        count = 32 if operator_count is None else operator_count
        if not 1 <= count <= FIRST_TEST_OPERATOR:
            raise StillheartError(f"--operators is {count}, outside 1 to {FIRST_TEST_OPERATOR}")
        test_operators = range(FIRST_TEST_OPERATOR, FIRST_TEST_OPERATOR + max(1, count // 4))
        dataset = generate_simulated_dataset([*range(count), *test_operators], recipe, report_progress)
        held_out = [*held_out, *map(str, test_operators)]
    operators = {trial.operator for trial in dataset.trials}
    if unknown_operators := set(held_out) - operators:
        raise build_unknown_name_error("operator", min(unknown_operators), operators)
    return dataset, list(held_out)
