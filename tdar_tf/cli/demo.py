"""The whole flow on generated reviews."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from tdar_tf.cli import options
from tdar_tf.cli.output import say, show_frame


def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the run in DIR/run and its export in DIR/model.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Train on generated reviews, evaluate, export, serve and query.

    With --config paper it runs TMN, TCF and TDAR. Word vectors are always learned, so nothing is downloaded.
    """
    with tempfile.TemporaryDirectory() as scratch:
        _demo(out or Path(scratch), config)
    say(
        "",
        f"The report is {out / 'run' / 'report.html'}" if out else "With --out DIR, the run and its report are kept.",
    )


def _demo(folder: Path, config: str | None) -> None:
    from tdar_tf.data.generated import generate_shops
    from tdar_tf.presets import load_settings
    from tdar_tf.runs.train import train
    from tdar_tf.text.encoder import NO_ENCODER
    from tdar_tf.text.pretrained import LEARNED

    target, items, source, source_items = generate_shops()
    say(
        "Training for a young music shop. The source is a large one, which sells most of the same things under other",
        "ids and titles. All the data is generated, so the figures show the flow and not what a real shop would get.",
        "",
    )
    offline = {"text.vectors": LEARNED}
    if load_settings(config).recipe == "ranker":
        offline["ranker.encoder"] = NO_ENCODER
    run = train(
        target, source, out=folder / "run", items=items, source_items=source_items, config=config, settings=offline
    )
    say(*run.summary, "")

    from tdar_tf.cli.queries import as_frame
    from tdar_tf.retrieval.contract import request
    from tdar_tf.serving.client import Client
    from tdar_tf.serving.server import serve

    version = run.export(folder / "model", k=5)
    user, *_ = target["user_id"].head(1)
    wish = "warm tube amp for blues"
    with serve(version.parent, warm_up=False) as server, Client(server.address) as client:
        say(f"Version {version.name} is exported, and served over gRPC on {server.address}.")
        liked = target.filter(user_id=user)["item_id"].head(4)
        for title, signature, inputs in (
            (f"For {user}, who has {', '.join(liked)}:", "serving_default", request("serving_default", user_id=user)),
            (f'For a new visitor who asks for "{wish}":', "recommend", request("recommend", text=wish)),
        ):
            say("", title)
            show_frame(
                as_frame(signature, inputs, client.predict(signature, inputs)).select("rank", "item_id", "score")
            )
