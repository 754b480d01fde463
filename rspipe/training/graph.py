"""A checkpoint as an ONNX model that holds all that is needed to use it, and to train it further."""

import copy
import io
import logging
import warnings
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError

from rspipe.core.errors import InputError
from rspipe.detection import graphs
from rspipe.detection.runtime import cpu_session
from rspipe.detection.spec import METADATA_KEY, STAGED, ModelSpec
from rspipe.io.output import writing
from rspipe.training.checkpoint import Checkpoint, read_checkpoint
from rspipe.training.network.yolo import Yolo
from rspipe.training.recipe import Recipe, to_recipe
from rspipe.training.turbines.int8 import add_int8
from rspipe.training.turbines.networks import TurbineModel
from rspipe.turbines import screen, strips

RECIPE_KEY = "rspipe_recipe"
_OPSET = 18
_AGREEMENT = 0.01  # pixels, radians and confidence alike

log = logging.getLogger(__name__)


def write_graph(checkpoint: Path, output: Path) -> None:
    """Write the averaged weights of a checkpoint as ONNX, once ONNX Runtime has given PyTorch's results with it."""
    stored = read_checkpoint(checkpoint)
    network, inputs = stored.network(), msgspec.structs.asdict(stored.recipe.inputs)
    if isinstance(network, TurbineModel):
        model, difference = _turbine_graph(network)
        spec = ModelSpec(**inputs, stride=screen.STRIDE, layout=STAGED, has_foot=True)
    else:
        model, difference = _yolo_graph(network, stored.recipe)
        spec = ModelSpec(**inputs, stride=network.stride, has_foot=stored.recipe.network.foot)
    if difference > _AGREEMENT:
        raise InputError(checkpoint, f"its ONNX graph differs from PyTorch by {difference:.3g}; nothing was written")
    log.debug("ONNX Runtime agrees with PyTorch to %.1g", difference)
    recipe_json = msgspec.json.encode(stored.recipe).decode()
    onnx.helper.set_model_props(model, {METADATA_KEY: spec.to_json(), RECIPE_KEY: recipe_json})
    if spec.layout == STAGED:
        add_int8(model, spec.screen_resolution_m or 1)
    with writing(output) as draft:
        draft.write_bytes(model.SerializeToString())


def read_exported(path: Path) -> Checkpoint:
    """The recipe and the weights of a model that `write_graph` wrote."""
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except (OSError, DecodeError) as error:
        raise InputError(path, "is missing, or not an ONNX model") from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    weights = {t.name: torch.from_numpy(onnx.numpy_helper.to_array(t).copy()) for t in model.graph.initializer}
    if RECIPE_KEY not in metadata or any(values.dtype == torch.int8 for values in weights.values()):
        raise InputError(path, "cannot be trained further; give a checkpoint, or a model exported without --int8")
    # Equal tensors are stored once.
    copies = [node for node in model.graph.node if node.op_type == "Identity" and node.input[0] in weights]
    weights |= {node.output[0]: weights[node.input[0]] for node in copies}
    return Checkpoint(to_recipe(msgspec.json.decode(metadata[RECIPE_KEY]), path), 0, weights)


def _turbine_graph(network: TurbineModel) -> tuple[onnx.ModelProto, float]:
    """The graph, and how far the two runtimes differ on a tile of another shape."""
    inputs = {"contrast": torch.zeros((1, 1, 64, 96)), "strip": torch.zeros((1, 3, *strips.SHAPE))}
    sides = {"contrast": {2: "height", 3: "width"}, "peaks": {2: "rows", 3: "columns"}}
    model = _to_onnx(network, inputs, ["peaks", "logit", "key_points"], sides)
    noise = [torch.randn((1, 1, 160, 48)), torch.randn_like(inputs["strip"])]
    sessions = (cpu_session(Path("export"), stage) for stage in graphs.stages(model.SerializeToString()))
    found = [output for session, each in zip(sessions, noise, strict=True) for output in session.run_all(each.numpy())]
    with torch.no_grad():
        errors = [np.abs(one - other.numpy()).max() for one, other in zip(found, network(*noise), strict=True)]
    return model, float(np.nan_to_num(np.max(errors), nan=np.inf))


def _yolo_graph(network: Yolo, recipe: Recipe) -> tuple[onnx.ModelProto, float]:
    """The graph, and how far the two runtimes differ over all cells, but for the few where two angles tie."""
    bands, stride = len(recipe.inputs.bands), network.stride
    inputs = {"images": torch.zeros((2, bands, 4 * stride, 5 * stride), dtype=torch.uint8)}
    model = _to_onnx(
        network, inputs, ["boxes"], {"images": {0: "batch", 2: "height", 3: "width"}, "boxes": {0: "count"}}
    )
    unfiltered = copy.deepcopy(model)
    network.lowest_confidence.fill_(-1)
    floor = next(tensor for tensor in unfiltered.graph.initializer if tensor.name == "lowest_confidence")
    floor.CopyFrom(onnx.numpy_helper.from_array(np.array(-1, np.float32), floor.name))
    rows, cols = (3, 1) if recipe.network.inspector else (8, 3)  # an inspector runs once for each cell
    images = np.random.default_rng(0).integers(0, 256, (3, bands, rows * stride, cols * stride), np.uint8)
    with torch.no_grad():
        expected = network(torch.from_numpy(images)).numpy()
    found = cpu_session(Path("export"), unfiltered.SerializeToString()).run(images)
    if found.shape != expected.shape:
        return model, np.inf
    return model, float(np.quantile(np.nan_to_num(np.abs(found - expected), nan=np.inf), 0.98, axis=0).max())


def _to_onnx(network: torch.nn.Module, inputs: dict, outputs: list[str], free_sides: dict) -> onnx.ModelProto:
    """The graph keeps PyTorch's weights under their names; ONNX Runtime folds the batch norms when it loads it."""
    # The TorchScript exporter takes 1 s where the newer one takes 20. It warns of what tracing could get wrong,
    # which the comparison on another shape tests.
    with warnings.catch_warnings(action="ignore"), io.BytesIO() as buffer:
        torch.onnx.export(
            network, tuple(inputs.values()), buffer, input_names=list(inputs), output_names=outputs,  # type: ignore[arg-type]
            opset_version=_OPSET, dynamic_axes=free_sides, dynamo=False, do_constant_folding=False,
        )  # fmt: skip
        return onnx.load_model_from_string(buffer.getvalue())
