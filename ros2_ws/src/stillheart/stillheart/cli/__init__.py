"""The `stillheart` command. Each subcommand is the `run_command` function, or the `app`, of a module here."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from stillheart_core.errors import StillheartError

COMMANDS = {
    "demo": "Run the whole graph against a simulated arm, and write a bag and a report.",
    "run": "Run the graph for a real dVRK, or rehearse it against a simulated one.",
    "engage": "Ask a running graph to start compensating.",
    "release": "Stop compensating, and retract the tool.",
    "track": "Track a point of tissue in stereo video, and write its motion.",
    "console": "Serve the operator's console for a running graph or a bag.",
    "campaign": "Inject faults into simulated runs, and report whether the tool touches tissue.",
    "replay": "Feed a bag's target, video and operator input to the graph.",
    "report": "Analyse one bag, or compare several.",
    "export": "Write a run's aligned signals as a table.",
    "evaluate": "Score controllers on motions, offline.",
    "study": "Measure robustness to delay, noise, lost frames and irregular rhythms.",
    "tune": "Find the best PD gains for a motion.",
    "train": "Train a controller or a gesture model, or reproduce the paper's comparison.",
    "gestures": "Label files with gestures, or run the gesture benchmark.",
    "data": "Download the open recordings.",
    "doctor": "Check a live system and list the fix for each fault.",
    "calibrate": "Measure the arm's lags and the tracker's registration and latency in one motion.",
    "identify": "Measure each joint's lag, from a bag or a small excitation.",
    "register": "Find the tracker's frame in the arm's, from paired points.",
}
COMMAND_GROUPS = ("train", "gestures")


def build_app() -> App:
    app = App(
        name="stillheart",
        help="Keep a surgical tool still relative to a beating heart. "
        "Research software, not a medical device.",
        help_format="plaintext",
        default_parameter=Parameter(negative=(), consume_multiple=1),
        exit_on_error=False,
        print_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for index, (name, summary) in enumerate(COMMANDS.items()):
        # A command's module is imported only when that command is chosen.
        attribute = "app" if name in COMMAND_GROUPS else "run_command"
        app.command(f"{__name__}.{name}:{attribute}", name=name, help=summary, sort_key=index)
    return app


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 1 for a refused request, 2 for a usage error."""

    try:
        return build_app()(argv) or 0
    except (StillheartError, OSError, CycloptsError) as error:
        print(f"stillheart: {error}", file=sys.stderr)
        return 2 if isinstance(error, CycloptsError) else 1
    except KeyboardInterrupt:
        return 130
