"""ONNX files that carry a versioned description of themselves and a checksum."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime

from stillheart_core.errors import StillheartError

DESCRIPTION_KEY = "stillheart"
CHECKSUM_KEY = "stillheart_sha256"
BLANK_CHECKSUM = "0" * 64
MAX_BYTES = 256 * 2**20


class Model(NamedTuple):
    session: onnxruntime.InferenceSession
    description: dict[str, Any]


def seal_model(proto: Any, kind: str, version: int, description: Mapping[str, Any]) -> bytes:
    """Return the file for an `onnx.ModelProto`, replacing its metadata. `description` is stored as JSON."""
    del proto.metadata_props[:]
    text = json.dumps({**description, "kind": kind, "version": version})
    proto.metadata_props.add(key=DESCRIPTION_KEY, value=text)
    checksum = proto.metadata_props.add(key=CHECKSUM_KEY, value=BLANK_CHECKSUM)
    checksum.value = hashlib.sha256(proto.SerializeToString()).hexdigest()
    return proto.SerializeToString()


def open_model(
    source: Path | str | bytes,
    model_type: str,
    version: int,
    name: str = "the model",
    oldest_version: int | None = None,
) -> Model:
    """Return a one-thread session for a file from `seal_model`. Errors call a `source` of bytes `name`."""
    if not isinstance(source, bytes):
        name, source = str(source), _read_model_file(Path(source))
    session = _create_session(source, name)
    metadata = _get_metadata(session, name)
    if DESCRIPTION_KEY not in metadata:
        raise StillheartError(
            f"{name} is an ONNX model, but has no stillheart description; `stillheart train` makes a "
            f"{model_type}"
        )
    # ONNX Runtime does not detect a changed weight.
    checksum = metadata.get(CHECKSUM_KEY, BLANK_CHECKSUM)
    if hashlib.sha256(source.replace(checksum.encode(), BLANK_CHECKSUM.encode())).hexdigest() != checksum:
        raise StillheartError(f"{name} is damaged or was edited: its checksum does not match")
    description = json.loads(metadata[DESCRIPTION_KEY])
    if description["kind"] != model_type:
        raise StillheartError(f"{name} is a {description['kind']}, not a {model_type}")
    if not (oldest_version or version) <= description["version"] <= version:
        fix = "upgrade stillheart" if description["version"] > version else "train it again"
        raise StillheartError(
            f"{name} has format version {description['version']}, but {version} is needed: {fix}"
        )
    return Model(session, description)


def _read_model_file(path: Path) -> bytes:
    if not path.is_file():
        raise StillheartError(f"there is no model file at {path}")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise StillheartError(f"{path} is {size >> 20} MiB; a model may be at most {MAX_BYTES >> 20} MiB")
    return path.read_bytes()


def _create_session(content: bytes, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        reason = str(error).rpartition(" : ")[2].strip()[:200]
        raise StillheartError(f"{name} is damaged, or is not an ONNX model ({reason})") from error


def _get_metadata(session: onnxruntime.InferenceSession, name: str) -> dict[str, str]:
    try:
        return session.get_modelmeta().custom_metadata_map
    except UnicodeDecodeError as error:
        raise StillheartError(f"{name} is damaged: its description is not text") from error
