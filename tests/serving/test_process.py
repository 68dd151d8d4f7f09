"""What only a server in its own process shows: its memory, and its answer to SIGTERM."""

import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tdar_tf.serving.client import Client
from tests.serving.calls import is_closed, wait_until
from tests.serving.toy import save_toy

WEIGHT_BYTES = 100 << 20

# Each request waits inside the model for a line on standard input.
SERVER = """
import json, sys
from tdar_tf.export.servable import Servable
from tdar_tf.serving.server import serve_forever
run = Servable.run
Servable.run = lambda *arguments: (print("entered", flush=True), sys.stdin.readline(), run(*arguments))[-1]
serve_forever(sys.argv[1], poll_seconds=0.02, on_ready=lambda addresses: print(json.dumps(addresses), flush=True))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_old_versions_give_their_memory_back_and_sigterm_drains(tmp_path):
    def resident_bytes():
        return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096

    version = save_toy(tmp_path, 1, factor=2, ballast=WEIGHT_BYTES)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVER, tmp_path], **pipes) as process, ThreadPoolExecutor(1) as pool:
        try:
            address, rest_address = json.loads(process.stdout.readline())
            with Client(address, timeout=120) as client:
                before = resident_bytes()
                for number in (2, 3, 4):
                    version = version.rename(tmp_path / str(number))
                    wait_until(lambda number=number: client.versions().get(number) == "AVAILABLE")
                wait_until(lambda: resident_bytes() < before + WEIGHT_BYTES / 2)

                answer = pool.submit(client.predict, "serving_default", {"x": [1.0]})
                assert process.stdout.readline() == "entered\n"
                process.send_signal(signal.SIGTERM)
                wait_until(lambda: is_closed(rest_address))
                process.stdin.close()
                assert (answer.result()["y"].tolist(), process.wait(60)) == ([2], 0)
        finally:
            process.kill()
            shutil.rmtree(version)
