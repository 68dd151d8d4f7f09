"""From a run to a SavedModel, a server on it, and calls to that server or to TF Serving."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tdar_tf.cli import answers, options
from tdar_tf.cli.output import say, show_frame, show_json
from tdar_tf.errors import InputError

if TYPE_CHECKING:
    from tdar_tf.serving.server import Addresses

ModelName = Annotated[str, Option("--model-name", "--model_name", metavar="NAME", help="The name it is served under.")]


def export(
    run: options.RunArgument,
    to: Annotated[Path, Option(metavar="BASE", help="The folder of versions. The next one is written into it.")],
    k: Annotated[int, Option("-k", metavar="N", help="The length of the lists of `serving_default`.")] = 10,
    available: Annotated[
        Path | None, Option(metavar="FILE", help="The only items that may be in an answer, one id a line.")
    ] = None,
    at_least: Annotated[
        list[str] | None, Option(metavar="FIGURE=N...", help="Refuse a run under this test figure: ndcg@10=0.05.")
    ] = None,
    keep: Annotated[int | None, Option(metavar="N", min=1, help="Delete all but the last N versions.")] = None,
    force: Annotated[
        bool, Option("--force", help="Export even if the data has shrunk, gone back in time or lost many users.")
    ] = False,
) -> None:
    """Write the served model as the next version of a SavedModel."""
    floors = dict(map(_floor, at_least or []))
    item_ids = None if available is None else options.ids_in(available)
    say(str(options.open_run(run).export(to, k=k, available=item_ids, keep=keep, at_least=floors, force=force)))


def serve(
    base: Annotated[Path | None, Argument(metavar="BASE", help="The folder that `tdar export` wrote to.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="The gRPC port. 0 takes a free one.")] = 8500,
    rest_api_port: Annotated[
        int, Option("--rest-api-port", "--rest_api_port", metavar="N", help="The REST port. 0 turns REST off.")
    ] = 8501,
    model_name: ModelName = "tdar",
    model_base_path: Annotated[
        Path | None,
        Option("--model-base-path", "--model_base_path", metavar="BASE", help="TF Serving's way to give BASE."),
    ] = None,
    poll_seconds: Annotated[
        float,
        Option(
            "--file-system-poll-wait-seconds",
            "--file_system_poll_wait_seconds",
            metavar="N",
            help="How often to look for a new version. 0 never looks.",
        ),
    ] = 1.0,
) -> None:
    """Serve the newest export, with TF Serving's gRPC and REST."""
    from tdar_tf.export.versions import require_versions

    folder = base or model_base_path
    if folder is None or (base and model_base_path):
        raise InputError("Name the folder of exported versions once: tdar serve BASE.")
    require_versions(folder)
    # oneDNN prepares a kernel for each new shape, which costs a small request more than it saves.
    # TensorFlow reads this as it is imported.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    from tdar_tf.serving.server import serve_forever

    def announce(at: Addresses) -> None:
        say(f"Serving {model_name}: gRPC on {at.address}" + (f", REST on {at.rest_address}" if at.rest_address else ""))

    ports = {"port": port, "rest_api_port": rest_api_port}
    serve_forever(folder, on_ready=announce, model_name=model_name, host=host, poll_seconds=poll_seconds, **ports)


def query(
    server: Annotated[str, Option(metavar="HOST:PORT", help="The server's gRPC address.")] = "127.0.0.1:8500",
    user: Annotated[list[str] | None, Option(metavar="ID...", help="Users, one a row.")] = None,
    item: Annotated[list[str] | None, Option(metavar="ID...", help="Items, one a row.")] = None,
    history: options.History = None,
    text: options.Text = "",
    k: Annotated[int | None, Option("-k", metavar="N", help="The length of each list, if not the export's.")] = None,
    allow: options.Allow = None,
    deny: options.Deny = None,
    include_seen: options.IncludeSeen = False,
    like: Annotated[list[str] | None, Option(metavar="ID...", help="The items that the list should be like.")] = None,
    basket: answers.Basket = None,
    where: answers.Where = None,
    seen: answers.Seen = None,
    cap: answers.Cap = None,
    variety: answers.Variety = None,
    signature: Annotated[
        str | None, Option(metavar="NAME", help="The signature to call. By default, the first that takes the options.")
    ] = None,
    model_name: ModelName = "tdar",
    version: Annotated[int | None, Option(metavar="N", min=0, help="A version other than the newest.")] = None,
    as_json: options.Json = False,
) -> None:
    """Call a running server, the embedded one or TF Serving, over gRPC."""
    from tdar_tf.cli.queries import as_frame, choose_signature
    from tdar_tf.retrieval import contract

    if k is not None:
        contract.check_k(k)
    listed = {"history": history, "like": like, "basket": basket, "allow": allow, "deny": deny}
    lists = {name: contract.join_ids(ids) for name, ids in listed.items()}
    named = {"user_id": user, "item_id": item, "text": text, "k": k, "include_seen": include_seen, **lists}
    given = {name: value for name, value in named.items() if value}
    given |= contract.slot_inputs(**answers.slot_rules(where, seen, cap, variety))
    signature = choose_signature(given, signature)
    if user and item and len(user) != len(item) and 1 not in (len(user), len(item)):
        raise InputError(f"Got {len(user)} users and {len(item)} items. Give as many of each, or one of either.")
    inputs = contract.request(signature, **given)
    from tdar_tf.serving.client import Client

    with Client(server, model_name, version) as client:
        frame = as_frame(signature, inputs, client.predict(signature, inputs))
    if as_json:
        show_json(frame.to_dicts())
    else:
        show_frame(frame)


def _floor(assignment: str) -> tuple[str, float]:
    name, _, value = assignment.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise InputError(f"--at-least expects FIGURE=N, such as ndcg@10=0.05, and got {assignment!r}.") from None
