"""Rescales the channels of a network of convolutions and ReLUs, so that it loses little in int8.

A tensor in int8 has one scale, on which a channel with small values gets few steps. A ReLU commutes with a positive
factor, so each channel can be stretched to the full range, and shrunk again in the next layer's weights. Biases then
take up the mean error of the rounded weights (both after Nagel et al. 2019, data-free quantization).
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from rspipe.detection.runtime import cpu_session

_BY_CHANNEL = ("Relu", "MaxPool", "Resize", "Add")
_WEIGHT_STEPS = 64  # on either side of 0, in 7 bits
_LEAST_SCALE = 0.05  # a channel that the samples hardly woke may give more on other images


def equalise(model: onnx.ModelProto, batches: Sequence[np.ndarray], headroom: float) -> list[str]:
    """Change a simplified `model` for the ranges that `batches` give, and name the nodes that are then fit for int8.

    Those are the convolutions between two others, and what works on their channels. A channel is stretched to
    the full range over `headroom`.
    """
    graph, family = model.graph, _families(model.graph)
    highest, means = _statistics(model, list(family), batches)
    for name in {node.input[0] for node in graph.node if node.op_type == "Relu"} & family.keys():
        highest[name] = 0 * highest[name]  # only what passes the ReLU counts
    ranges = {name: np.max([highest[each] for each in members], axis=0) + 1e-9 for name, members in family.items()}
    scales = {
        name: (headroom * values / values.max()).clip(_LEAST_SCALE, 1)[:, None, None] for name, values in ranges.items()
    }
    weights = {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in graph.initializer}
    convolved = {each for node in graph.node if node.op_type == "Conv" for each in family.get(node.input[0], ())}
    nodes, rounded, chosen = [], set[str](), []
    for node in graph.node:
        source, result = node.input[0], node.output[0]
        if node.op_type == "Conv":
            kernels, bias = weights[node.input[1]], weights[node.input[2]]
            kernels *= scales.get(source, 1) / scales[result][:, None]
            bias /= scales[result].ravel()
            if source in family and result in convolved:
                exact, kernels[:] = kernels.copy(), _rounded(kernels)
                bias += (exact - kernels).sum(axis=(2, 3)) @ (means[source] / scales[source].ravel())
                rounded.add(result)
        elif result not in family:
            for place, name in [(place, name) for place, name in enumerate(node.input) if name in family]:
                node.input[place] = restored = f"{node.name}_input_{place}"
                weights[f"{restored}_scale"] = scales[name]
                nodes.append(helper.make_node("Mul", [name, f"{restored}_scale"], [restored], restored))
        elif not rounded.isdisjoint(node.input):
            rounded.add(result)
        nodes.append(node)
        chosen += [node.name] * (result in rounded)
    tensors = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors))
    return chosen


def _families(graph: onnx.GraphProto) -> dict[str, set[str]]:
    """For each tensor that holds a convolution's channels, all those that must be scaled with it."""
    family: dict[str, set[str]] = {}
    for node in graph.node:
        sources = [] if node.op_type == "Conv" else node.input[: 2 if node.op_type == "Add" else 1]
        if node.op_type in ("Conv", *_BY_CHANNEL) and all(name in family for name in sources):
            members = {node.output[0]}.union(*(family[name] for name in sources))
            family |= dict.fromkeys(members, members)
    return family


def _statistics(
    model: onnx.ModelProto, names: list[str], batches: Sequence[np.ndarray]
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each channel's largest magnitude and its mean, by tensor."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = cpu_session(Path("calibration"), probe.SerializeToString())
    runs = [
        [(np.abs(each).max(axis=(0, 2, 3)), each.mean(axis=(0, 2, 3))) for each in session.run_all(batch)]
        for batch in batches
    ]
    by_name = {name: np.array(values) for name, values in zip(names, zip(*runs, strict=True), strict=True)}
    return (
        {name: values[:, 0].max(axis=0) for name, values in by_name.items()},
        {name: values[:, 1].mean(axis=0) for name, values in by_name.items()},
    )


def _rounded(kernels: np.ndarray) -> np.ndarray:
    """On the steps of int8, each kernel keeping its sum as nearly as it can: neighbouring pixels are much alike."""
    step = np.abs(kernels).max(axis=(1, 2, 3))[:, None, None] / _WEIGHT_STEPS + 1e-12
    exact = kernels.reshape(*kernels.shape[:2], -1) / step
    errors = np.rint(exact) - exact
    excess = np.rint(errors.sum(axis=-1, keepdims=True))
    rank = np.argsort(np.argsort(-errors * np.sign(excess)))
    steps = np.rint(exact) - np.sign(excess) * (rank < np.abs(excess))
    return (steps.clip(-_WEIGHT_STEPS, _WEIGHT_STEPS) * step).reshape(kernels.shape)
