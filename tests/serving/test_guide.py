"""docs/serving.md's examples in order, and the files in serving/."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path

import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tdar_tf.cli import app
from tdar_tf.export.succession import MOST_LOST
from tdar_tf.retrieval import contract
from tdar_tf.serving import lanes
from tdar_tf.serving.client import Client
from tdar_tf.serving.refusal import MAX_REQUEST_BYTES
from tdar_tf.serving.server import DRAIN_SECONDS, serve
from tests.serving.calls import wait_until
from tests.serving.toy import only_signatures

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/serving.md").read_text()


def examples():
    """Each command and Python block before the section that needs Docker."""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", GUIDE.partition("\n## TF Serving\n")[0], re.DOTALL):
        for example in [block] if language == "python" else block.replace("\\\n", "").splitlines():
            yield language, example


@only_signatures("serving_default", "recommend", "similar")
def test_the_guide_exports_serves_asks_and_rolls_back(plain_run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    Path("runs/shop").symlink_to(plain_run.folder)
    user = plain_run.served.catalogue.user_ids[0]
    best, second = plain_run.recommend([user], k=2)["item_id"]
    ours = {"A2X9": user, "B0007": second}

    def serving():
        return [number for number, state in client.versions().items() if state == "AVAILABLE"]

    with ExitStack() as stack:
        for language, example in examples():
            asks_for_the_user = "A2X9" in example
            for placeholder, value in ours.items():
                example = example.replace(placeholder, value)
            match ["exec"] if language == "python" else shlex.split(example):
                case ["tdar", "serve", base]:
                    server = stack.enter_context(serve(base, poll_seconds=0.05))
                    client = stack.enter_context(Client(server.address))
                    ours |= {"127.0.0.1:8500": server.address, "127.0.0.1:8501": server.rest_address}
                case ["tdar", "query", *options]:
                    assert not app(["query", "--server", server.address, *options], standalone_mode=False)
                case ["tdar", *arguments]:
                    # The examples ask nothing of a later version.
                    with only_signatures("serving_default") if Path("models").exists() else nullcontext():
                        assert not app(arguments, standalone_mode=False)
                case ["exec"]:
                    exec(example, {})
                case ["python", script, *arguments]:
                    monkeypatch.setattr(sys, "argv", [script, *arguments])
                    runpy.run_path(str(ROOT / script))
                case ["curl", *arguments]:
                    print(json.loads(subprocess.check_output(["curl", "--fail", "--noproxy", "*", *arguments])))
                case command:
                    wait_until(lambda: serving() == [2])
                    subprocess.run(command, check=True)
            assert best in capsys.readouterr().out or not asks_for_the_user, example
        wait_until(lambda: serving() == [1])
        assert client.versions() == {2: "END", 1: "AVAILABLE"}


def test_the_guide_states_the_limits_that_the_code_has():
    for phrase in (
        f"| rows in a request | {contract.MAX_BATCH:,} |",
        f"| `k` | {contract.MAX_K:,} |",
        f"| {contract.MAX_LIST:,} ids and {contract.MAX_LIST_BYTES:,} bytes |",
        f"| `text` | {contract.MAX_TEXT_BYTES:,} bytes |",
        f"| a request | {MAX_REQUEST_BYTES >> 20} MiB |",
        f"{DRAIN_SECONDS} seconds",
        f"| {lanes.SMALL_ROWS + 1} to {lanes.MEDIUM_ROWS} | one for every two cores | {lanes.MAX_WAITING} |",
        f"divided by {lanes.ROW_BYTES:,}",
        f"over {MOST_LOST:.0%} fewer interactions",
    ):
        assert phrase in GUIDE


def test_the_compose_file_mounts_what_its_flags_name_and_publishes_on_loopback():
    service = yaml.safe_load((ROOT / "serving/compose.yaml").read_text())["services"]["serving"]
    assert service["ports"] == ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]
    assert "./:/config:ro" in service["volumes"]
    named = re.findall(r"=/config/(\S+)", " ".join(service["command"]))
    assert sorted(named) == sorted(path.name for path in ROOT.glob("serving/*.config"))

    (model,) = text_format.Parse(
        (ROOT / "serving/models.config").read_text(), ModelServerConfig()
    ).model_config_list.config
    assert (model.name, model.base_path) == ("tdar", service["volumes"][0]["target"])


def parse_config(name, message):
    """The Python stubs lack these two messages, so the fields that we set are declared as TF Serving declares them."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(text_format.Parse(CONFIG_MESSAGES, descriptor_pb2.FileDescriptorProto()))
    empty = message_factory.GetMessageClass(pool.FindMessageTypeByName(message))()
    return text_format.Parse((ROOT / "serving" / name).read_text(), empty)


CONFIG_MESSAGES = """
name: "configs.proto" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
message_type {
  name: "BatchingParameters"
  field { name: "max_batch_size" number: 1 type_name: ".google.protobuf.Int64Value" }
  field { name: "batch_timeout_micros" number: 2 type_name: ".google.protobuf.Int64Value" }
  field { name: "max_enqueued_batches" number: 3 type_name: ".google.protobuf.Int64Value" }
  field { name: "num_batch_threads" number: 4 type_name: ".google.protobuf.Int64Value" }
}
message_type {
  name: "PrometheusConfig"
  field { name: "enable" number: 1 type: TYPE_BOOL }
  field { name: "path" number: 2 type: TYPE_STRING }
}
message_type { name: "MonitoringConfig" field { name: "prometheus_config" number: 1 type_name: ".PrometheusConfig" } }
"""


def test_batches_stop_at_the_graphs_limit_and_metrics_are_where_the_guide_says():
    assert parse_config("batching.config", "BatchingParameters").max_batch_size.value == contract.MAX_BATCH
    prometheus = parse_config("monitoring.config", "MonitoringConfig").prometheus_config
    assert prometheus.enable
    assert f":8501{prometheus.path}`" in GUIDE
