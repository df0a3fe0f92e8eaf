"""The network as one function of padded tensors, which ONNX can hold."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from plait.errors import PlaitError, extra
from plait.model.network import Network
from plait.model.session import output_name


class Graph(nn.Module):
    def __init__(self, network: Network, tasks: list[str]) -> None:
        super().__init__()
        self.network, self.tasks = network, tasks

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        network: Any = self.network
        blueprint, pooled = network.blueprint, {}
        if "text" in blueprint.modalities:
            encoder, mask = network.encoder["text"], inputs["attention_mask"]
            types = {"token_type_ids": inputs["token_type_ids"]} if encoder.has_types else {}
            # Torch writes its fused attention as twice the nodes, which ONNX Runtime does not fuse again.
            states = encoder.run("eager", input_ids=inputs["input_ids"], attention_mask=mask, **types)
            pooled["text"] = _pooled(states, mask, encoder.pooling)
            if "has_text" in inputs:
                pooled["text"] = pooled["text"] * inputs["has_text"][:, None]
        if "table" in blueprint.modalities:
            pooled["table"] = network.encoder["table"].features(inputs.get("ids"), inputs["numbers"])

        whole = torch.cat([pooled[name] for name in blueprint.modalities], dim=1)
        sharing = [task for task in self.tasks if blueprint.has_body(task)]
        shared, outputs = network.body(whole, sharing) if sharing else {}, []
        for task in self.tasks:
            if task in shared:
                features = network.body.tower(task, shared[task])
            elif blueprint.tasks[task].modality():
                features = states
            else:
                features = torch.cat([pooled[name] for name in blueprint.reads(task)], dim=1)
            outputs.append(network.outputs(task, features, inputs.get("wide_ids")))
        return *outputs, whole


def write_graph(network: Network, tasks: list[str], example: Mapping[str, np.ndarray], path: Path) -> None:
    """`example` has several rows and tokens, or their numbers would be taken for fixed."""
    extra("onnxscript", "onnx", "Export to ONNX")
    blueprint, rows, tokens = network.blueprint, torch.export.Dim.DYNAMIC, torch.export.Dim.DYNAMIC
    unused = {name for name, own in example.items() if name == "ids" and not own.size}
    if "text" in blueprint.modalities:
        if not network.encoder["text"].has_types:
            unused.add("token_type_ids")
        if all("text" in own.modalities() for own in blueprint.datasets.values()):
            unused.add("has_text")
    inputs = {name: torch.from_numpy(own) for name, own in example.items() if name not in unused}
    by_token = ("input_ids", "token_type_ids", "attention_mask")
    shapes = {name: {0: rows, 1: tokens} if name in by_token else {0: rows} for name in inputs}
    names = [output_name(task) for task in [*tasks, None]]
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)  # the exporter lists every optional package that it did not find
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            graph = Graph(network, tasks).eval()
            program = torch.onnx.export(
                graph,
                (),
                kwargs={"inputs": inputs},
                dynamic_shapes={"inputs": shapes},
                input_names=list(inputs),
                output_names=names,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise PlaitError(f"torch cannot export this encoder to ONNX: {cause}") from None
    finally:
        logging.disable(disabled)
    assert program is not None
    _part_transpositions(program.model.graph)
    program.save(
        path, external_data=True
    )  # ONNX Runtime maps a file of weights, and starts five times sooner


def _part_transpositions(graph: Any) -> None:
    """Attention's keys are turned in two steps: a quick copy, and one that their product absorbs."""
    from onnxscript import ir

    for node in list(graph):
        if node.op_type == "Transpose" and list(node.attributes.get_ints("perm", ())) == [0, 2, 3, 1]:
            graph.insert_before(node, first := ir.node("Transpose", node.inputs, {"perm": [0, 2, 1, 3]}))
            node.replace_input_with(0, first.outputs[0])
            node.attributes["perm"] = ir.AttrInt64s("perm", [0, 1, 3, 2])


def _pooled(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    if pooling == "first":
        return states[:, 0]
    if pooling == "max":
        return states.masked_fill(mask[..., None] == 0, -1e30).amax(1)
    counts = mask.sum(1, keepdim=True)
    shares = mask / counts if pooling == "mean" else (mask.cumsum(1) == counts) * mask
    return (states * shares[..., None]).sum(1)
