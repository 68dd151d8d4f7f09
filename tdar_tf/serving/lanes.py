"""Requests wait only behind others of about their own size."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from grpc import StatusCode

from tdar_tf.serving.refusal import Refusal

SMALL_ROWS = 8
MEDIUM_ROWS = 128
# Long lists and texts are work too, so this many bytes count as a row.
ROW_BYTES = 4096
MAX_WAITING = 64

_CORES = os.cpu_count() or 1
SMALL_THREADS = 2 * _CORES


def weigh(size: int, rows: int = 0) -> int:
    """The work in a request of `size` bytes, in rows."""
    return max(rows, size // ROW_BYTES)


class Lanes:
    """Threads for small, medium and large requests. Cancelling a request's future drops it if it has not begun."""

    def __init__(self) -> None:
        self._small = ThreadPoolExecutor(SMALL_THREADS, "tdar-small")
        self._medium, self._large = _BoundedLane("tdar-medium"), _BoundedLane("tdar-large")

    def submit(self, weight: int, work: Callable[[], Any]) -> Future[Any]:
        lane = self._small if weight <= SMALL_ROWS else self._medium if weight <= MEDIUM_ROWS else self._large
        return lane.submit(work)

    def close(self) -> None:
        for lane in (self._small, self._medium, self._large):
            lane.shutdown(cancel_futures=True)


class _BoundedLane(ThreadPoolExecutor):
    """It works on few requests at once, which leaves cores for the small ones, and holds a limited number."""

    def __init__(self, name: str) -> None:
        super().__init__(max(_CORES // 2, 1), name)
        self._places = threading.Semaphore(MAX_WAITING)

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        if not self._places.acquire(blocking=False):
            message = f"The server already holds {MAX_WAITING} requests of this size. Try again later."
            raise Refusal(message, StatusCode.UNAVAILABLE)
        future = super().submit(work, *arguments, **options)
        future.add_done_callback(lambda _: self._places.release())
        return future
