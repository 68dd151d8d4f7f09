"""Requests made with the standard library and the stock stubs, as a client with no tdar_tf would make them."""

import http.client
import json
import socket
import time
from contextlib import closing

import grpc
import pytest


def rest(address, path, body=None, headers=()):
    """The status and the JSON of a GET, or of a POST if there is a body. Infinity and NaN are not JSON."""
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request("GET" if body is None else "POST", path, data, dict(headers))
        response = connection.getresponse()
        assert response.headers.get_content_type() == "application/json"
        return response.status, json.loads(response.read(), parse_constant=pytest.fail)


def open_channel(address):
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)])


def refused(method, request):
    with pytest.raises(grpc.RpcError) as caught:
        method(request, timeout=60)
    return caught.value


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("It never happened.")


def is_closed(address):
    host, _, port = address.rpartition(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) != 0
