"""This process's place among the workers of TF_CONFIG. It needs no TensorFlow."""

import json
import os

from tdar_tf.errors import InputError

EXAMPLE = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'


def _place() -> tuple[int, int]:
    """This worker's rank, from 0 for the chief, and the number of workers."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not config:
            return 0, 1
        cluster, task = config["cluster"], config["task"]
        tasks = [(job, index) for job in ("chief", "worker") for index in range(len(cluster.get(job, [])))]
        return tasks.index((task["type"], int(task["index"]))), len(tasks)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG must list the workers and name this one among them, as in {EXAMPLE}") from error


def worker_count() -> int:
    return _place()[1]


def is_chief() -> bool:
    """Whether this process is the one that writes."""
    return _place()[0] == 0
