"""Settings with a description and a range each. One declaration serves Python, YAML, flags and ROS."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, get_args, get_origin, get_type_hints

from stillheart_core.errors import StillheartError, build_unknown_name_error


def define_setting[Value](
    default: Value,
    description: str,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
) -> Value:
    """Return a field of a `Settings` dataclass. `description` states the unit; `limits` are inclusive."""
    return dataclasses.field(
        default=default, metadata={"help": description, "limits": limits, "choices": choices}
    )


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base of frozen dataclasses whose fields come from `define_setting` or are nested `Settings`."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            # Defaults are not validated, so a process that overrides nothing never imports pydantic.
            if field.metadata and (value := getattr(self, field.name)) is not field.default:
                object.__setattr__(self, field.name, _validate_value(type(self), field, value))

    @classmethod
    def get_fields(cls) -> dict[str, dataclasses.Field[Any]]:
        """Return every setting by its dotted name, such as `plant.mass`."""
        fields: dict[str, dataclasses.Field[Any]] = {}
        for field in dataclasses.fields(cls):
            if isinstance(field.default, Settings):
                fields |= {f"{field.name}.{name}": leaf for name, leaf in field.default.get_fields().items()}
            else:
                fields[field.name] = field
        return fields

    def get_value(self, dotted_name: str) -> Any:
        return functools.reduce(getattr, dotted_name.split("."), self)

    def get_overrides(self, prefix: str = "") -> dict[str, Any]:
        """Return the values that differ from their defaults, keyed by `prefix` and dotted name."""
        values = ((name, self.get_value(name), field.default) for name, field in self.get_fields().items())
        return {prefix + name: value for name, value, default in values if value != default}

    def replace_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with `values`, keyed by dotted name. Errors name the whole dotted name."""
        fields = self.get_fields()
        changes: dict[str, Any] = {}
        group_values: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            if name not in fields:
                raise build_unknown_name_error("parameter", name, fields)
            group, _, inner_name = name.partition(".")
            if inner_name:
                group_values.setdefault(group, {})[inner_name] = value
            else:
                default = fields[name].default
                changes[name] = default if repr(value) == repr(default) else value
        for group, inner_values in group_values.items():
            try:
                changes[group] = getattr(self, group).replace_values(inner_values)
            except InvalidSettingError as error:
                raise InvalidSettingError(f"{group}.{error}") from None
        return dataclasses.replace(self, **changes)


class InvalidSettingError(StillheartError):
    """A value of the wrong type or out of range. The message starts with the setting's name."""


def _validate_value(owner: type, field: dataclasses.Field[Any], value: Any) -> Any:
    choices = field.metadata["choices"]
    try:
        result = _build_validator(owner, field)(tuple(value) if isinstance(value, list) else value)
    except ValueError as error:
        cause = error.errors()[0]["msg"].replace("Input should", "it must")  # type: ignore[attr-defined]
        cause = cause.replace("a valid tuple", "a list").replace("Field required", "it has too few items")
        limits = field.metadata["limits"]
        allowed = f"; {limits[0]:g} to {limits[1]:g}" if limits else ""
        raise InvalidSettingError(
            f"{field.name} is {value!r}: {cause} ({field.metadata['help']}{allowed})"
        ) from None
    for item in result if isinstance(result, tuple) else (result,):
        if choices and item not in choices:
            raise InvalidSettingError(f"{field.name}: {build_unknown_name_error('value', item, choices)}")
    return result


@functools.cache
def _build_validator(owner: type, field: dataclasses.Field[Any]) -> Callable[[Any], Any]:
    from pydantic import ConfigDict, Field, TypeAdapter

    def constrain_type(hint: Any) -> Any:
        hint = getattr(hint, "__value__", hint)
        if get_origin(hint) is tuple:
            return tuple[*(item if item is ... else constrain_type(item) for item in get_args(hint))]  # type: ignore[misc]
        low, high = field.metadata["limits"] or (None, None)
        return Annotated[hint, Field(ge=low, le=high)]

    config = ConfigDict(strict=True, allow_inf_nan=False)
    return TypeAdapter(constrain_type(get_type_hints(owner)[field.name]), config=config).validate_python
