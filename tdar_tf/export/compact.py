"""A written graph without its repetition. Loading copies each node many times, so this nearly halves that wait."""

from pathlib import Path

from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.saved_model.fingerprinting_utils import write_fingerprint


def compact(version: Path) -> None:
    file = version / "saved_model.pb"
    model = SavedModel.FromString(file.read_bytes())
    for function in model.meta_graphs[0].graph_def.library.function:
        _share_constants(function)
        for node in function.node_def:
            # A loader infers the other ops' shapes again.
            if not node.op.endswith("PartitionedCall") and "_output_shapes" in node.attr:
                del node.attr["_output_shapes"]
    file.write_bytes(model.SerializeToString(deterministic=True))
    write_fingerprint(str(version))


def _share_constants(function: FunctionDef) -> None:
    """Tracing makes a node for every axis, index and 1 that the code names: two nodes in five."""
    by_value: dict[tuple[object, ...], str] = {}
    renamed: dict[str, str] = {}
    for place, node in reversed(list(enumerate(function.node_def))):
        if node.op == "Const" and node.name not in function.control_ret.values():
            key = node.attr["value"].SerializeToString(), node.device, *node.input
            if (kept := by_value.setdefault(key, node.name)) != node.name:
                renamed |= {f"{node.name}:output:0": f"{kept}:output:0", f"^{node.name}": f"^{kept}"}
                del function.node_def[place]
    for node in function.node_def:
        node.input[:] = [renamed.get(each, each) for each in node.input]
    function.ret.update({name: renamed.get(each, each) for name, each in function.ret.items()})
