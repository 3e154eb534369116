"""`stillheart gestures`: label files, score labels, measure skill, or run the gesture benchmark."""

import time
from pathlib import Path

from cyclopts import App

from stillheart.cli.gesture_flags import RecipeFlags, RecipeOverrides, get_overrides
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.settings import DEFAULT_MODEL

app = App(name="gestures")


@app.command(name="label", sort_key=0)
def label_files(
    *files: Path,
    model: str = DEFAULT_MODEL,
    out: Path = Path(),
    topic: str | None = None,
    kinematics: tuple[Path, ...] = (),
    rate: float | None = None,
) -> None:
    """Label videos, tables or bags. Each gives a transcription, a CSV of seconds and confidence, and a plot.

    Parameters
    ----------
    files
        videos, bags, or tables of kinematics or features
    model
        a trained model's directory; the default knows simulated video only
    out
        the directory for the results, which overwrite nothing
    topic
        the bag's images or features, if it has several such topics
    kinematics
        one table for each video, if the model takes both
    rate
        rows per second of a table with no time column (default: as in the model's training)
    """
    from stillheart.gestures.label_output import write_labels

    if not files:
        raise StillheartError("give at least one file to label")
    if kinematics and len(kinematics) != len(files):
        raise StillheartError(f"--kinematics has {len(kinematics)} tables for {len(files)} videos")
    write_labels(files, kinematics, model, out, topic, rate)


@app.command(name="score", sort_key=1)
def score_files(
    labels: Path, annotation: Path, /, *, rate: float | None = None, out: Path | None = None
) -> None:
    """Compare labels with an annotation: accuracy, edit score and F1.

    Parameters
    ----------
    labels
        a file of labels, or a directory of them
    annotation
        the true labels: a file, or a directory with files of the same names
    rate
        frames per second, if one side is in seconds and the other in frames
    out
        a new CSV file for the table
    """
    from stillheart.gestures.tables import print_scores

    print_scores(labels, annotation, rate, out)


@app.command(name="skill", sort_key=2)
def compare_skill(*files: Path, labels: Path, rate: float = 30.0, out: Path | None = None) -> None:
    """Give each gesture's time, path length, smoothness and idle time, and compare trials.

    Parameters
    ----------
    files
        tables of kinematics, or bags
    labels
        the directory of their annotations or of `gestures label`'s results; for one trial, a file
    rate
        rows per second of a table with no time column
    out
        a new CSV file for the table
    """
    from stillheart.gestures.tables import print_skill

    print_skill(files, labels, rate, out)


@app.command(name="benchmark", sort_key=3)
def benchmark_decoders(
    *,
    dataset: Path | None = None,
    scores: Path | None = None,
    jigsaws: Path | None = None,
    features: Path | None = None,
    out: Path | None = None,
    jobs: int | None = None,
    recipe_flags: RecipeFlags = RecipeOverrides(),
) -> None:
    """Leave one operator out, and compare every decoder.

    Parameters
    ----------
    dataset
        DESK or a lab's labelled recordings: trains every network, by default with the live preset
    scores
        Lea's class scores: trains only the decoders (default: $STILLHEART_DATA/jigsaws-tcn-scores)
    jigsaws
        one task of JIGSAWS: trains every network, by default with the paper preset
    features
        Lea's features: trains from the TCN on, by default with the paper preset
    out
        a new directory (default: in runs/)
    jobs
        folds at once (default: one for each core)
    """
    from stillheart.cli.train import require_training_extra

    require_training_extra()
    from stillheart.gestures import benchmark
    from stillheart.gestures.dataset import get_default_inputs
    from stillheart_core.outputs import create_output_directory
    from stillheart_core.paths import get_data_directory
    from stillheart_training.gestures.recipe import PRESETS, build_recipe

    given = {"dataset": dataset, "scores": scores, "jigsaws": jigsaws, "features": features}
    sources = [(name, path) for name, path in given.items() if path]
    if len(sources) > 1:
        raise StillheartError("give only one of --dataset, --scores, --jigsaws and --features")
    if jobs is not None and jobs < 1:
        raise StillheartError(f"--jobs is {jobs}, and must be at least 1")
    source, directory = sources[0] if sources else ("scores", get_data_directory() / "jigsaws-tcn-scores")
    defaults = {"inputs": get_default_inputs(directory)} if dataset or jigsaws else {}
    recipe = build_recipe(defaults | get_overrides(recipe_flags), PRESETS["live" if dataset else "paper"])
    out = out or Path("runs", time.strftime("%Y-%m-%d_%H-%M-%S"))
    with create_output_directory(out) as output_directory:
        if source == "scores":
            plan = benchmark.plan_score_benchmark(directory, recipe)
        else:
            plan = benchmark.plan_pipeline_benchmark(directory, source, recipe)
        benchmark.run_benchmark(plan, jobs or -1, output_directory)
    print(f"Predictions, plots and tables: {out}")
