"""Flags for nested settings, where a command must know which were given or takes several values for each."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any

from cyclopts import Parameter

from stillheart.cli.flags import get_flag_name
from stillheart_core.settings import Settings
from stillheart_core.simulation.sensing import TrackerModel

TRACKER_FLAG_NAMES = {f"tracker.{name}": get_flag_name(name) for name in TrackerModel.get_fields()}


def build_flags_type(
    settings_type: type[Settings], flag_names: Mapping[str, str], group: str, is_multiple: bool = False
) -> Any:
    """Return a parameter type with one flag for each dotted name in `flag_names`. Each defaults to None."""
    fields, definitions = settings_type.get_fields(), []
    for name, flag in flag_names.items():
        default, metadata = fields[name].default, fields[name].metadata
        value_type: Any = type(default)
        choices = f": {', '.join(metadata['choices'])}" if metadata["choices"] else ""
        parameter = Parameter(
            name=f"--{flag}", help=f"{metadata['help']}{choices} [default: {default}]", group=group
        )
        hint = Annotated[(tuple[value_type, ...] if is_multiple else value_type) | None, parameter]  # type: ignore[valid-type]
        definitions.append(
            (flag.replace("-", "_"), hint, dataclasses.field(default=None, metadata={"setting": name}))
        )
    return Annotated[dataclasses.make_dataclass("Flags", definitions) | None, Parameter(name="*")]


def get_given_values(*flag_sets: Any) -> dict[str, Any]:
    """Return the values of the flags that were given, by dotted name."""
    values = {
        field.metadata["setting"]: getattr(flags, field.name)
        for flags in flag_sets
        if flags
        for field in dataclasses.fields(flags)
    }
    return {name: value for name, value in values.items() if value is not None}
