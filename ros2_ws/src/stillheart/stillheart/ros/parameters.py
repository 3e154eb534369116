"""A node's `Settings` as read-only ROS parameters, with their descriptions and ranges."""

from __future__ import annotations

import dataclasses
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from stillheart.ros.parameter_format import EMPTY_LIST, VERSION_KEY, check_version
from stillheart_core.settings import Settings

_RCLPY_PARAMETERS = ("use_sim_time", "start_type_description_service")


def declare_settings[Group: Settings](node: Node, defaults: Group) -> Group:
    """Return `defaults` with the node's overrides, which rclpy must have declared automatically."""
    declared: dict[str, Any] = node.get_parameters_by_prefix("")
    list_names = {name for name, field in defaults.get_fields().items() if isinstance(field.default, tuple)}
    overrides = {
        name: () if parameter.value == EMPTY_LIST and name in list_names else parameter.value
        for name, parameter in declared.items()
        if name not in _RCLPY_PARAMETERS
    }
    for name in overrides:
        node.undeclare_parameter(name)
    check_version(overrides.pop(VERSION_KEY, None), node.get_name())
    settings = defaults.replace_values(overrides)
    declarations: list[Any] = [
        (name, settings.get_value(name), _build_descriptor(field))
        for name, field in settings.get_fields().items()
    ]
    node.declare_parameters("", declarations, ignore_override=True)
    return settings


def _build_descriptor(field: dataclasses.Field[Any]) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.metadata["help"], read_only=True)
    limits, choices = field.metadata["limits"], field.metadata["choices"]
    if choices:
        descriptor.additional_constraints = "one of " + ", ".join(choices)
    elif limits and type(field.default) is float:
        low, high = map(float, limits)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif limits and type(field.default) is int:
        descriptor.integer_range = [IntegerRange(from_value=int(limits[0]), to_value=int(limits[1]))]
    elif limits:
        descriptor.additional_constraints = f"each from {limits[0]} to {limits[1]}"
    return descriptor
