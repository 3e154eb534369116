import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillheart_core.errors import StillheartError
from stillheart_core.onnx_model import MAX_BYTES, open_model, seal_model


def build_model():
    return onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]>'
        "double (float[1] x) => (float[1] y) <float[1] two = {2}> { y = Mul(x, two) }"
    )


SEALED = seal_model(build_model(), "doubler", 2, {"note": "µ"})


def test_sealed_model_runs_and_has_description(tmp_path):
    path = tmp_path / "cœur model.onnx"
    path.write_bytes(SEALED)
    session, description = open_model(path, "doubler", 2)
    assert session.run(None, {"x": np.float32([4])})[0] == 8
    assert open_model(path, "doubler", 3, oldest_version=2).description["version"] == 2
    assert description == {"note": "µ", "kind": "doubler", "version": 2}


@pytest.mark.parametrize(
    ("content", "kind", "version", "message"),
    [
        (b"", "doubler", 2, "not an ONNX model"),
        (b"version https://git-lfs\noid sha256:0\n", "doubler", 2, "not an ONNX model"),
        (build_model().SerializeToString(), "doubler", 2, "no stillheart description"),
        (SEALED, "policy", 2, "is a doubler, not a policy"),
        (SEALED, "doubler", 1, "upgrade stillheart"),
        (SEALED, "doubler", 3, "train it again"),
    ],
    ids=["empty", "text", "foreign", "other kind", "newer", "older"],
)
def test_invalid_file_is_refused_with_cause(content, kind, version, message):
    with pytest.raises(StillheartError, match=f"^mine.onnx .*{message}"):
        open_model(content, kind, version, "mine.onnx")


@given(st.integers(0, len(SEALED) - 1), st.integers(0, 7))
def test_any_flipped_bit_or_truncation_is_refused(index, bit):
    flipped = bytearray(SEALED)
    flipped[index] ^= 1 << bit
    for content in (bytes(flipped), SEALED[:index]):
        with pytest.raises(StillheartError):
            open_model(content, "doubler", 2)


def test_missing_and_huge_files_are_refused_unread(tmp_path):
    with pytest.raises(StillheartError, match="no model file"):
        open_model(tmp_path, "doubler", 2)
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(2 * MAX_BYTES)
    with pytest.raises(StillheartError, match="at most 256 MiB"):
        open_model(tmp_path / "huge.onnx", "doubler", 2)
