"""The recipe flags of `train gestures` and `gestures benchmark`."""

import dataclasses
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from stillheart_training.gestures.recipe import Recipe


def _build_override_field(name: str, field: dataclasses.Field[Any]) -> tuple[str, Any, None]:
    choices = field.metadata["choices"]
    value_type: Any = Literal[choices] if choices else type(field.default)
    help_text = f"{field.metadata['help']} (live preset: {field.default or 'none'})"
    return name, Annotated[value_type | None, Parameter(help=help_text)], None


# Every default is None, because the value of an omitted flag depends on the preset.
RecipeOverrides: Any = dataclasses.make_dataclass(
    "RecipeOverrides", [_build_override_field(*item) for item in Recipe.get_fields().items()], frozen=True
)
RecipeFlags = Annotated[RecipeOverrides, Parameter(name="*", group="Recipe options")]


def get_overrides(flags: Any) -> dict[str, Any]:
    """Return the recipe values that the command line gave."""
    return {name: value for name, value in vars(flags).items() if value is not None}
