"""PyTorch modules as the ONNX parts of a gesture model."""

from __future__ import annotations

import hashlib
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from stillheart_core.gestures.bundle import VERSION, get_part_kind
from stillheart_core.onnx_model import seal_model


def export_onnx(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str], dynamic_names: Sequence[str] = ()
) -> onnx.ModelProto:
    """The inputs and outputs named in `any_length` may vary along their first axis."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about LSTM batch sizes, which are fixed here
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {0: f"{name}_length"} for name in dynamic_names},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def seal_parts(graphs: Mapping[str, onnx.ModelProto], description: Mapping[str, Any]) -> dict[str, bytes]:
    """The files of one model. The policy carries the description, and all carry a common stamp."""
    stamp = hashlib.sha256(b"".join(graph.SerializeToString() for graph in graphs.values())).hexdigest()[:16]
    return {
        part: seal_model(
            graph, get_part_kind(part), VERSION, {**(description if part == "policy" else {}), "stamp": stamp}
        )
        for part, graph in graphs.items()
    }
