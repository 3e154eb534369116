import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.errors import StillheartError
from stillheart_core.plant import Plant

FIELDS = BridgeSettings.get_fields()
# These scalars depend on no other setting, so every value within their limits is valid.
SCALAR_NAMES = [
    "plant.mass",
    "limits.speed",
    "teleoperation.scale",
    "gestures.alarm",
    "tip_offset",
    "ramp_time",
]


@given(st.sampled_from(SCALAR_NAMES), st.data())
def test_value_within_limits_is_accepted_and_value_outside_is_refused_by_name(name, data):
    low, high = FIELDS[name].metadata["limits"]
    value = data.draw(st.floats(low, high))
    assert BridgeSettings().replace_values({name: value}).get_value(name) == value
    for invalid_value in (
        math.nextafter(low, -math.inf),
        math.nextafter(high, math.inf),
        math.nan,
        True,
        str(value),
    ):
        with pytest.raises(StillheartError, match=f"^{name} is "):
            BridgeSettings().replace_values({name: invalid_value})


values = st.none() | st.booleans() | st.text() | st.floats() | st.integers() | st.lists(st.floats(-1, 1))


@given(st.sampled_from(sorted(FIELDS)), values)
def test_any_value_is_stored_unchanged_or_refused(name, value):
    try:
        stored_value = BridgeSettings().replace_values({name: value}).get_value(name)
    except StillheartError:
        return
    assert stored_value == (tuple(value) if isinstance(value, list) else value)


def test_integers_and_lists_are_converted_and_settings_survive_a_worker_process():
    settings = BridgeSettings(tissue_normal=[0, 1, 0], plant=Plant(2, 10))
    assert repr((settings.tissue_normal, settings.plant.mass)) == "((0.0, 1.0, 0.0), 2.0)"
    assert pickle.loads(pickle.dumps(settings)).get_overrides() == {
        "tissue_normal": (0, 1, 0),
        "plant.mass": 2,
    }
