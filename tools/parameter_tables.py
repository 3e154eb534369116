"""Rewrites the table under `## Parameters` in each node's page from the node's settings."""

import json
from pathlib import Path

from stillheart.graph.registry import NODE_TYPES, load_default_settings

PAGE_DIRECTORY = Path(__file__).parents[1] / "docs" / "nodes"
HEADING = "## Parameters"


def render_page(page: Path) -> str:
    rows = ["| Name | Default | Range | Meaning |", "|---|---|---|---|"]
    defaults = load_default_settings(page.stem)
    for name, field in defaults.get_fields().items():
        limits, choices = field.metadata["limits"], field.metadata["choices"]
        allowed = f"{limits[0]:g} to {limits[1]:g}" if limits else ", ".join(filter(None, choices or ()))
        rows.append(
            f"| `{name}` | `{json.dumps(defaults.get_value(name))}` | {allowed} | {field.metadata['help']} |"
        )
    return "\n".join([page.read_text().partition(HEADING)[0].rstrip(), "", HEADING, "", *rows, ""])


if __name__ == "__main__":
    for executable in NODE_TYPES:
        path = PAGE_DIRECTORY / f"{executable}.md"
        path.write_text(render_page(path))
