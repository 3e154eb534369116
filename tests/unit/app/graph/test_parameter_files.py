import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillheart.graph.parameter_files import read_parameter_file, write_node_parameters
from stillheart.graph.routing import build_settings, resolve_parameters
from stillheart_core.errors import StillheartError

CLEAN = "dvrk_bridge:\n  ros__parameters:\n    stand_off: 0.004\n    limits:\n      speed: 0.2\n"


def load_bridge_settings(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return build_settings(resolve_parameters([path], {}), "dvrk_bridge")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "---\n# mine\n/" + CLEAN + "    format_version: 1\n\n",
        CLEAN.replace("0.004", "4e-3").replace("limits:\n      ", "limits."),
        "/**/" + CLEAN,
        CLEAN.replace("    limits:", "/dvrk_bridge:\n  ros__parameters:\n    limits:"),
        CLEAN + "    gestures: {set_scale: no}\n",
    ],
    ids=["crlf", "utf-16", "comments", "exponent", "wildcard", "two sections", "ROS boolean"],
)
def test_file_variant_equals_the_clean_file(tmp_path, content):
    settings = load_bridge_settings(tmp_path / "a.yaml", content)
    assert settings.get_overrides() == {"stand_off": 0.004, "limits.speed": 0.2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("dvrk_bridge", "dvrk_brige"), "did you mean 'dvrk_bridge'"),
        (CLEAN.replace("speed", "sped"), "did you mean 'limits.speed'"),
        (CLEAN.replace("ros__", "ros_"), "ros__parameters"),
        (CLEAN.replace("0.004", "4"), "stand_off is 4: it must be less than"),
        (CLEAN.replace("0.004", ".nan"), "stand_off is nan"),
        (CLEAN.replace("0.004", "0,004"), "stand_off is '0,004': it must be a valid number"),
        (CLEAN.replace("0.004", ""), "stand_off is None"),
        (CLEAN + "    stand_off: 0.02\n", "duplicate key"),
        (CLEAN + "    limits.speed: 0.1\n", "limits.speed is given twice"),
        (CLEAN + "/dvrk_bridge: {ros__parameters: {stand_off: 0.02}}", "stand_off is given twice"),
        (CLEAN + "    gestures.alarm: 1\n", r"dvrk_bridge: gestures\.alarm is 1"),
        (CLEAN + "    format_version: 2\n", "upgrade"),
        (CLEAN + "    tissue_normal: [0, 1]\n", "too few items"),
        (CLEAN + "    tissue_normal: [0, 0, 0]\n", "length 1"),
        (CLEAN + "    use_sim_time: 3\n", "true or false"),
        (CLEAN + "    a: &a {b: *a}\n", "contains itself"),
        (CLEAN + "\t- x", "not valid YAML"),
        ("", "must map node names"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=lambda value: value[-25:],
)
def test_invalid_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(StillheartError, match=message):
        load_bridge_settings(tmp_path / "a.yaml", content)


texts = st.text(st.characters(categories=("L", "N", "P", "S", "Zs")))
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers()


@given(
    st.dictionaries(
        st.sampled_from(["a", "b.c", "b.d"]), texts | numbers | st.lists(numbers, min_size=1, max_size=3)
    )
)
def test_written_parameters_read_back_unchanged(tmp_path_factory, values):
    path = write_node_parameters(values, tmp_path_factory.getbasetemp() / "round_trip.yaml")
    assert read_parameter_file(path) == {"/**": values}
