"""TF Serving's JSON: rows under `instances` and `predictions`, or columns under `inputs` and `outputs`."""

import base64
import json
import reprlib
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from tdar_tf.retrieval.contract import Arrays
from tdar_tf.serving.refusal import Refusal
from tdar_tf.serving.service import DEFAULT_SIGNATURE, check_names

# By NumPy's kind of dtype. Exact types, since a bool is an int in Python and not in JSON.
_JSON_TYPES: dict[str, set[type]] = {"O": {str, bytes}, "b": {bool}, "f": {int, float}, "i": {int}, "u": {int}}


class Body(NamedTuple):
    signature_name: str
    in_rows: bool
    content: Any


def parse_body(text: bytes) -> Body:
    try:
        body = json.loads(text, object_hook=_decode_base64)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"JSON Parse error: {error}") from error
    if not isinstance(body, dict) or ("instances" in body) == ("inputs" in body):
        raise Refusal("The body must be a JSON object with either an 'instances' or an 'inputs' key.")
    signature_name = body.get("signature_name", "")
    if not isinstance(signature_name, str):
        raise Refusal("'signature_name' must be a string.")
    return Body(signature_name or DEFAULT_SIGNATURE, "instances" in body, body.get("instances", body.get("inputs")))


def read_inputs(body: Body, signature: SignatureDef) -> Arrays:
    """Over REST every input must be given, even one that has a default."""
    columns = body.content
    if body.in_rows:
        if not isinstance(columns, list) or not columns:
            raise Refusal("'instances' must be a list that is not empty.")
        if all(isinstance(row, dict) for row in columns):
            for names in {frozenset(row) for row in columns}:
                check_names(names, signature)
            columns = {name: [row[name] for row in columns] for name in signature.inputs}
    if not isinstance(columns, dict):
        if len(signature.inputs) > 1:
            raise Refusal(f"This signature has several inputs, so name each of {sorted(signature.inputs)}.")
        columns = dict.fromkeys(signature.inputs, columns)
    # TF Serving ignores a column that the signature lacks.
    check_names(columns.keys() & set(signature.inputs), signature)
    return {name: _to_array(name, columns[name], tf.as_dtype(info.dtype)) for name, info in signature.inputs.items()}


def write_outputs(outputs: Arrays, in_rows: bool) -> str:
    """A signature's only output goes without its name."""
    columns = {name: _to_lists(name, array) for name, array in outputs.items()}
    content: Any = columns
    if len(columns) == 1:
        (content,) = columns.values()
    elif in_rows:
        content = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return json.dumps({"predictions" if in_rows else "outputs": content})


def _decode_base64(value: dict[str, Any]) -> Any:
    if value.keys() == {"b64"} and isinstance(value["b64"], str):
        return base64.b64decode(value["b64"], validate=True)
    return value


def _to_array(name: str, value: Any, dtype: tf.DType) -> NDArray[Any]:
    try:
        cells = np.array(value, dtype=object)
        values = cells.ravel().tolist()
        allowed = _JSON_TYPES[np.dtype(dtype.as_numpy_dtype).kind]
        for cell in values:
            if isinstance(cell, list):
                raise Refusal(f"The lists of input {name} must all have the same length.")
            if type(cell) not in allowed:
                raise Refusal(f"Input {name}: JSON Value: {reprlib.repr(cell)} is not of expected type: {dtype.name}")
        values = [cell.encode() if isinstance(cell, str) else cell for cell in values]
        return np.array(values, dtype.as_numpy_dtype).reshape(cells.shape)
    except (ValueError, OverflowError) as error:
        raise Refusal(f"Input {name} cannot be read as {dtype.name}: {error}") from error


def _to_lists(name: str, array: NDArray[Any]) -> Any:
    if array.dtype != object:
        return array.tolist()
    if name.endswith("_bytes"):
        values: list[Any] = [{"b64": base64.b64encode(cell).decode()} for cell in array.flat]
    else:
        values = [cell.decode(errors="replace") for cell in array.flat]
    return np.array(values, dtype=object).reshape(array.shape).tolist()
