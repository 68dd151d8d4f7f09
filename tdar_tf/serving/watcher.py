"""Keeps the newest working version of a base folder loaded."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus
from tensorflow_serving.apis.model_pb2 import ModelSpec

from tdar_tf.errors import InputError
from tdar_tf.export.servable import Servable, reading
from tdar_tf.export.versions import MANIFEST_FILE, check_format, list_versions, require_versions
from tdar_tf.export.warmup import WARMUP_FILE, read_warmup
from tdar_tf.memory import release_memory
from tdar_tf.serving.refusal import Refusal

logger = logging.getLogger(__name__)

Stamp = frozenset[tuple[Path, int, int]]


@dataclass
class Version:
    number: int
    stamp: Stamp
    servable: Servable
    requests_in_flight: int = 0


class Watcher:
    """One model's versions. A request keeps the version that it started on; the old one goes when its last ends."""

    def __init__(self, base: Path, model_name: str, warm_up: bool = True) -> None:
        require_versions(base)
        self._base = base
        self._model_name = model_name
        self._warm_up = warm_up
        self._changed = threading.Condition()
        self._current: Version | None = None
        self._statuses: dict[int, ModelVersionStatus] = {}
        self._broken: dict[int, Stamp] = {}
        self.poll()
        if self._current is None:
            newest = max(self._statuses)
            cause = self._statuses[newest].status.error_message
            raise InputError(f"No version in {base} can be loaded, so export again. Version {newest}: {cause}")

    def poll(self) -> None:
        """Moves to the highest version that loads, which is a lower one after a rollback."""
        for number, folder in reversed(list_versions(self._base).items()):
            stamp = _stamp(folder)
            if self._current and (self._current.number, self._current.stamp) == (number, stamp):
                return
            # A broken version is tried again once its files change: it may have been half copied.
            if self._broken.get(number) != stamp and self._load(number, folder, stamp):
                release_memory()
                return
            # Damage to the files of the loaded version is no reason to go back to an older one.
            if self._current and self._current.number == number:
                return

    def watch(self, seconds: float, stop: threading.Event) -> None:
        last_failure = None
        while not stop.wait(seconds):
            try:
                self.poll()
                last_failure = None
            except OSError as error:
                if str(error) != last_failure:
                    logger.warning("Cannot read %s, so the loaded version stays: %s", self._base, error)
                last_failure = str(error)

    @contextmanager
    def use(self, spec: ModelSpec) -> Iterator[Version]:
        if not spec.name:
            raise Refusal("Missing ModelSpec")
        if spec.version_label:
            raise Refusal(f"Unrecognized servable version label: {spec.version_label}")
        number = spec.version.value if spec.HasField("version") else None
        with self._changed:
            version = self._current
            if version is None or spec.name != self._model_name or number not in (None, version.number):
                wanted = f"Latest({spec.name})" if number is None else f"Specific({spec.name}, {number})"
                raise Refusal(f"Servable not found for request: {wanted}", StatusCode.NOT_FOUND)
            version.requests_in_flight += 1
        try:
            yield version
        finally:
            with self._changed:
                version.requests_in_flight -= 1
                self._changed.notify_all()

    def statuses(self, spec: ModelSpec) -> list[ModelVersionStatus]:
        """Newest first."""
        if not spec.name:
            raise Refusal("Missing ModelSpec")
        if spec.name != self._model_name:
            raise Refusal(f"Could not find any versions of model {spec.name}", StatusCode.NOT_FOUND)
        with self._changed:
            if not spec.HasField("version"):
                return [self._statuses[number] for number in sorted(self._statuses, reverse=True)]
            if spec.version.value in self._statuses:
                return [self._statuses[spec.version.value]]
        raise Refusal(f"Could not find version {spec.version.value} of model {spec.name}", StatusCode.NOT_FOUND)

    def close(self) -> None:
        self._switch_to(None)

    def _load(self, number: int, folder: Path, stamp: Stamp) -> bool:
        try:
            servable = _open(folder, self._warm_up)
        except Exception as error:  # A damaged SavedModel can fail in any way, and must not end the server.
            cause = str(error).strip().partition("\n")[0]
            self._broken[number] = stamp
            if self._current is None or self._current.number != number:
                self._report(number, ModelVersionStatus.END, cause or repr(error))
            logger.error("Version %d cannot be loaded: %s", number, cause)
            return False
        self._switch_to(Version(number, stamp, servable))
        logger.info("Serving version %d", number)
        return True

    def _switch_to(self, new: Version | None) -> None:
        with self._changed:
            old, self._current = self._current, new
            if old:
                self._report(old.number, ModelVersionStatus.END)
            if new:
                self._report(new.number, ModelVersionStatus.AVAILABLE)
            self._changed.wait_for(lambda: old is None or old.requests_in_flight == 0)
        if old:
            old.servable.close()

    def _report(self, number: int, state: int, failure: str = "") -> None:
        status = {"error_code": "UNKNOWN" if failure else "OK", "error_message": failure}
        with self._changed:
            self._statuses[number] = ModelVersionStatus(version=number, state=state, status=status)


def _stamp(folder: Path) -> Stamp:
    """Tells two exports apart even if they had the same number."""
    files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    return frozenset((path, facts.st_size, facts.st_mtime_ns) for path, facts in files.items())


def _open(folder: Path, warm_up: bool) -> Servable:
    with reading(MANIFEST_FILE):
        check_format(folder)
    with reading(WARMUP_FILE):
        calls = read_warmup(folder) if warm_up else []
    servable = Servable(folder, inline=True)
    try:
        for call in calls:
            servable.run(call.signature, call.inputs)
    except BaseException:
        servable.close()
        raise
    return servable
