"""The embedded server: a base folder's newest version behind TF Serving's gRPC and REST protocols."""

import asyncio
import gc
import ipaddress
import logging
import os
import re
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf
from aiohttp import web

from tdar_tf.errors import InputError
from tdar_tf.serving.grpc_api import PREDICT_THREADS, grpc_server
from tdar_tf.serving.lanes import Lanes
from tdar_tf.serving.rest_api import rest_application
from tdar_tf.serving.watcher import Watcher

DRAIN_SECONDS = 25

logger = logging.getLogger(__name__)


class Addresses(NamedTuple):
    """HOST:PORT for gRPC, and for REST if it is on."""

    address: str
    rest_address: str | None


@contextmanager
def serve(
    base: str | Path,
    *,
    model_name: str = "tdar",
    host: str = "127.0.0.1",
    port: int | None = None,
    rest_api_port: int | None = None,
    poll_seconds: float = 1.0,
    warm_up: bool = True,
) -> Iterator[Addresses]:
    """Serves from background threads until the block ends, and then lets the requests in flight finish.

    A port that is not given is a free one. As in TF Serving, `rest_api_port=0` turns REST off, and
    `poll_seconds=0` keeps the version that was there at the start. Without `warm_up` a version is served sooner, and
    the first request to each of its signatures waits a few seconds.

        with serve("models/shop") as server, Client(server.address) as client:
            client.predict("serving_default", {"user_id": ["A2X9"]})
    """
    if not re.fullmatch(r"[^/:]+", model_name):
        raise InputError(f"The model name {model_name!r} must not be empty or hold '/' or ':', as it is part of a URL.")
    if not poll_seconds >= 0:
        raise InputError(f"The time between polls must be 0 or more seconds, but is {poll_seconds}.")
    with ExitStack() as stack:
        # The ports come first, so that a busy one is reported before the wait for the model.
        grpc_socket = stack.enter_context(_listen(host, port, "--port"))
        rest_socket = (
            stack.enter_context(_listen(host, rest_api_port, "--rest-api-port")) if rest_api_port != 0 else None
        )
        addresses = Addresses(_address(grpc_socket), _address(rest_socket) if rest_socket else None)
        local_only = ipaddress.ip_address(grpc_socket.getsockname()[0]).is_loopback
        if not local_only:
            logger.warning("The server has no authentication: whoever reaches %s can ask about any user.", host)

        watcher = Watcher(Path(base).absolute(), model_name, warm_up)
        stack.callback(watcher.close)
        if poll_seconds:
            stop_polling = threading.Event()
            stack.enter_context(_thread(lambda: watcher.watch(poll_seconds, stop_polling), stop_polling.set))
        lanes = stack.enter_context(closing(Lanes()))
        predicting = stack.enter_context(ThreadPoolExecutor(PREDICT_THREADS, "tdar-grpc"))
        reporting = stack.enter_context(ThreadPoolExecutor(2, "tdar-status"))

        server = grpc_server(watcher, lanes, predicting, reporting)
        grpc_socket.close()  # gRPC takes no socket that is already open.
        server.add_insecure_port(addresses.address)
        server.start()
        stack.callback(lambda: server.stop(DRAIN_SECONDS).wait())
        if rest_socket:
            stack.enter_context(_serve_rest(rest_application(watcher, lanes, local_only), rest_socket))
            stack.callback(server.stop, DRAIN_SECONDS)  # It returns at once, so both sides drain together.
        yield addresses


def serve_forever(base: str | Path, *, on_ready: Callable[[Addresses], None], **options: Any) -> None:
    """`serve`, with its options, until SIGTERM or SIGINT."""
    # oneDNN's own allocator never gives an old version's memory back. TensorFlow reads this at its first tensor.
    os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")
    # The collector holds every request up while it walks TensorFlow's modules, which never become garbage.
    gc.freeze()
    # A request takes the GIL a dozen times, and by default waits 5 ms each time that a busy thread has it.
    sys.setswitchinterval(0.0005)
    # A GPU would otherwise round products to about 1e-3, and answer otherwise than the export recorded.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    stop = threading.Event()
    with serve(base, **options) as addresses:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stop.set())
        on_ready(addresses)
        # Not `wait`: the handler runs on this thread, and would block on the lock that `wait` holds.
        while not stop.is_set():
            time.sleep(0.1)
        logger.info("Finishing the requests in flight")


def _listen(host: str, port: int | None, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another {flag} or --host.") from error


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextmanager
def _thread(work: Callable[[], object], stop: Callable[[], object]) -> Iterator[None]:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join()


@contextmanager
def _serve_rest(application: web.Application, listener: socket.socket) -> Iterator[None]:
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=DRAIN_SECONDS)

    async def start() -> None:
        await runner.setup()
        await web.SockSite(runner, listener).start()

    with (
        closing(asyncio.new_event_loop()) as loop,
        _thread(loop.run_forever, lambda: loop.call_soon_threadsafe(loop.stop)),
    ):
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
