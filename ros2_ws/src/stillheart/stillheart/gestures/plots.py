"""Ribbon and confidence plots of gestures."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from stillheart_core.gestures.metrics import Segment
from stillheart_core.gestures.settings import UNKNOWN_LABEL

UNKNOWN_COLOUR = (0.92, 0.92, 0.92, 1.0)
MAX_NAME_LENGTH = 42
NAMED_LEGEND_COLUMNS = 3
PALETTE = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]


def assign_gesture_colours(labels: Iterable[str]) -> dict[str, tuple[float, float, float, float]]:
    """A colour for each label. G1 to G20 keep theirs from plot to plot."""
    free = dict(enumerate(PALETTE))
    colours = {}
    for label in sorted(set(labels), key=lambda name: (len(name), name)):
        from_number = re.fullmatch(r"G(\d{1,2})", label)
        preferred = (int(from_number[1]) - 1 if from_number else zlib.crc32(label.encode())) % len(PALETTE)
        free = free or dict(enumerate(PALETTE))
        colours[label] = (
            UNKNOWN_COLOUR
            if label == UNKNOWN_LABEL
            else free.pop(preferred if preferred in free else min(free))
        )
    return colours


def draw_ribbon(
    axes: Axes, rows: Mapping[str, Sequence[Segment]], names: Mapping[str, str] | None = None
) -> None:
    """One named ribbon per row, from the top. A segment is (start in s, end in s, label)."""
    names = names or {}
    colours = assign_gesture_colours(label for row in rows.values() for _, _, label in row)
    for height, row in enumerate(rows.values()):
        spans = [(start, end - start) for start, end, _ in row]
        axes.broken_barh(spans, (height - 0.4, 0.8), facecolors=[colours[label] for _, _, label in row])
    axes.set_yticks(range(len(rows)), [_escape_mathtext(name) for name in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0)
    axes.legend(
        [Patch(color=colour) for colour in colours.values()],
        [_escape_mathtext(f"{label} {names.get(label, '')[:MAX_NAME_LENGTH]}".strip()) for label in colours],
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=NAMED_LEGEND_COLUMNS if names else 10,
        frameon=False,
        fontsize="small",
        handlelength=1,
        columnspacing=1,
    )


def save_ribbon(
    path: Path,
    rows: Mapping[str, Sequence[Segment]],
    names: Mapping[str, str],
    decisions: Sequence[tuple[float, float, bool]] = (),
) -> None:
    """Write the ribbons and, under them, any `decisions`: (time in s, confidence, whether searched)."""
    heights = [0.5 + 0.35 * len(rows), *([1.3] if decisions else [])]
    figure = Figure(
        figsize=(9, sum(heights) + 0.7 + 0.2 * len(names) / NAMED_LEGEND_COLUMNS), layout="constrained"
    )
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    draw_ribbon(panels[0], rows, names)
    if decisions:
        times, confidences, _ = zip(*decisions, strict=True)
        panels[1].step(times, confidences, where="post", color="0.3", linewidth=0.8)
        searched = [(time, confidence) for time, confidence, was in decisions if was]
        panels[1].plot(*zip(*searched, strict=True), ".", color="tab:red", markersize=3)
        panels[1].set(ylim=(0, 1.05), ylabel="confidence\n(red: searched)")
    panels[-1].set_xlabel("time (s)")
    figure.savefig(path, dpi=100)


def _escape_mathtext(text: str) -> str:
    """Users' names are not mathtext."""
    return text.replace("$", r"\$")
