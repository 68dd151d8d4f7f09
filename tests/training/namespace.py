"""Workers listen on every interface, so tests start them in a network namespace that has only loopback."""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest


def isolated():
    """The prefix that runs a command in such a namespace. Skips the test where there is none to be had."""
    prefix = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("workers listen on every interface, and this machine gives no network namespace to keep them in")
    return prefix


def bring_up_loopback():
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, "run this in a network namespace of its own"
    with socket.socket() as handle:
        fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP


def worker_environment(rank):
    config = {"cluster": {"worker": ["127.0.0.1:2222", "127.0.0.1:2223"]}, "task": {"type": "worker", "index": rank}}
    return os.environ | {"TF_CONFIG": json.dumps(config), "RANK": str(rank), "no_grpc_proxy": "127.0.0.1"}
