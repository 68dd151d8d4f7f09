"""TF Serving's JSON: rows under `instances` and `predictions`, or columns under `inputs` and `outputs`."""

import base64
import json
import reprlib
from collections.abc import Iterable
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
_AS_TEXT = json.JSONEncoder(default=lambda cell: cell.decode(errors="replace"))
_AS_BASE64 = json.JSONEncoder(default=lambda cell: {"b64": base64.b64encode(cell).decode()})


class Body(NamedTuple):
    signature_name: str
    in_rows: bool
    content: Any

    @property
    def rows(self) -> int:
        columns = self.content.values() if isinstance(self.content, dict) else [self.content]
        return max((len(column) for column in columns if isinstance(column, list)), default=0)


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
    """A signature's only output goes without its name. It is encoded a row at a time, as `json` holds the GIL."""
    columns = {name: _encode_rows(name, array) for name, array in outputs.items()}
    if len(columns) == 1:
        content = _array(*columns.values())
    elif in_rows:
        content = _array(_object(columns, row) for row in zip(*columns.values(), strict=True))
    else:
        content = _object(columns, map(_array, columns.values()))
    return _object(["predictions" if in_rows else "outputs"], [content])


def _array(values: Iterable[str]) -> str:
    return f"[{', '.join(values)}]"


def _object(names: Iterable[str], values: Iterable[str]) -> str:
    return "{" + ", ".join(f"{json.dumps(name)}: {value}" for name, value in zip(names, values, strict=True)) + "}"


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


def _encode_rows(name: str, array: NDArray[Any]) -> list[str]:
    array = np.atleast_1d(array)
    encoder = _AS_BASE64 if name.endswith("_bytes") else _AS_TEXT
    return [encoder.encode(array[row, ...].tolist()) for row in range(len(array))]
