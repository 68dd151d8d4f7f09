"""The REST side of the embedded server: TF Serving's predict, metadata and status routes."""

import asyncio
import json
import re
from functools import partial

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_pb2 import ModelSpec

from tdar_tf.serving import service
from tdar_tf.serving.json_tensors import Body, parse_body, read_inputs, write_outputs
from tdar_tf.serving.lanes import SMALL_ROWS, Lanes, weigh
from tdar_tf.serving.refusal import MAX_REQUEST_BYTES, Refusal
from tdar_tf.serving.watcher import Watcher

_PATH = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?(?P<action>.*)"
)
_ACTIONS = {("POST", ":predict"), ("GET", "/metadata"), ("GET", "")}
_LOCAL_HOST = re.compile(r"(localhost|127(\.[0-9]+){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_HTTP_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
}

_to_dict = partial(MessageToDict, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)


def rest_application(watcher: Watcher, lanes: Lanes, local_only: bool) -> web.Application:
    """Status and metadata are answered on the event loop, so they wait for no prediction."""

    async def handle(request: web.Request) -> web.Response:
        try:
            # A web page can point its own name at 127.0.0.1, and would then read the users' recommendations.
            if local_only and not _LOCAL_HOST.fullmatch(request.host):
                raise Refusal("The Host header must be localhost or 127.0.0.1.", StatusCode.PERMISSION_DENIED)
            action, spec = _route(request)
            if action == ":predict":
                answer = await _predict_in_lane(watcher, lanes, spec, await request.read())
            else:
                answer = _metadata(watcher, spec) if action else _status(watcher, spec)
        except Refusal as refusal:
            return web.json_response({"error": str(refusal)}, status=_HTTP_STATUSES.get(refusal.code, 500))
        except web.HTTPRequestEntityTooLarge as error:
            message = f"The request is over the limit of {MAX_REQUEST_BYTES} bytes."
            return web.json_response({"error": message}, status=error.status)
        return web.json_response(text=answer)

    application = web.Application(client_max_size=MAX_REQUEST_BYTES)
    application.router.add_route("*", "/{path:.*}", handle)
    return application


def _route(request: web.Request) -> tuple[str, ModelSpec]:
    match = _PATH.fullmatch(request.path)
    if match is None or (request.method, match["action"]) not in _ACTIONS:
        code = StatusCode.INVALID_ARGUMENT if request.path.startswith("/v1/") else StatusCode.NOT_FOUND
        raise Refusal(f"Malformed request: {request.method} {request.path}", code)
    version = {"value": int(match["version"])} if match["version"] else None
    return match["action"], ModelSpec(name=match["name"], version=version, version_label=match["label"])


async def _predict_in_lane(watcher: Watcher, lanes: Lanes, spec: ModelSpec, text: bytes) -> str:
    """aiohttp cancels this when the client goes. A long body is parsed in a lane too, to keep the event loop free."""
    weight = weigh(len(text))
    if weight <= SMALL_ROWS:
        body = parse_body(text)
    else:
        body = await asyncio.wrap_future(lanes.submit(weight, lambda: parse_body(text)))
    return await asyncio.wrap_future(lanes.submit(max(weight, body.rows), lambda: _predict(watcher, spec, body)))


def _predict(watcher: Watcher, spec: ModelSpec, body: Body) -> str:
    with watcher.use(spec) as version:
        inputs = read_inputs(body, service.find_signature(version, body.signature_name))
        outputs = service.run(version, body.signature_name, inputs)
    return write_outputs(outputs, body.in_rows)


def _metadata(watcher: Watcher, spec: ModelSpec) -> str:
    request = GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
    response = service.model_metadata(watcher, request)
    signatures = SignatureDefMap.FromString(response.metadata["signature_def"].value)
    metadata = {"signature_def": _to_dict(signatures)}
    return json.dumps({"model_spec": _to_dict(response.model_spec), "metadata": metadata})


def _status(watcher: Watcher, spec: ModelSpec) -> str:
    return json.dumps(_to_dict(service.model_status(watcher, GetModelStatusRequest(model_spec=spec))))
