import re
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

import polars as pl

import tdar_tf as tdar
from tdar_tf.presets import load_settings
from tdar_tf.serving import server
from tests.docs.reference import DOCS
from tests.serving.calls import wait_until
from tests.serving.toy import only_signatures

FIRST_NIGHT, SECOND_NIGHT, PYTHON = re.split("## The nightly job|## From Python", (DOCS / "guide.md").read_text())


def blocks(text, language):
    return "".join(re.findall(f"```{language}\n(.*?)```", text, re.DOTALL))


def test_the_guide_serves_a_model_and_replaces_it_the_next_night(
    command, small_default, review_files, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("reviews").mkdir()
    reviews = pl.read_csv(review_files.target)
    names = {reviews["user_id"][0]: "A2X9", reviews["item_id"][0]: "B0007"}
    reviews = reviews.with_columns(pl.col("user_id", "item_id").replace(names))
    reviews.write_csv("reviews/monday.csv")
    pl.read_csv(review_files.items).with_columns(pl.col("item_id").replace(names)).write_csv("products.csv")
    shutil.copy(review_files.source, "films.csv")
    addresses = []

    def serve_on_free_ports(base, on_ready, **options):
        options |= {"port": 0, "rest_api_port": 0, "warm_up": False}
        addresses.extend(stack.enter_context(server.serve(base, **options)))

    def follow(section):
        for line in blocks(section, "bash").splitlines():
            if not line.startswith(("#!", "set -e")):
                program, *arguments = shlex.split(line.replace("127.0.0.1:8500", addresses[0]) if addresses else line)
                assert program == "tdar"
                yield command(*arguments).stdout

    def is_known(user):
        return '"fallback": false' in command("query", "--server", addresses[0], "--user", user, "--json").stdout

    monkeypatch.setattr(server, "serve_forever", serve_on_free_ports)
    with ExitStack() as stack, only_signatures("serving_default", "recommend", "similar", "explain"):
        *_, served = follow(FIRST_NIGHT)
        assert pl.read_csv("top.csv").filter(user_id="A2X9", rank=1)["item_id"].item() in served.splitlines()[1]
        assert not is_known("newcomer")

        reviews.unique("item_id", maintain_order=True).head(6).with_columns(user_id=pl.lit("newcomer")).write_csv(
            "reviews/tuesday.csv"
        )
        *_, version = follow(SECOND_NIGHT)
        assert version.strip() == "models/shop/2"
        wait_until(lambda: is_known("newcomer"))

    exec(blocks(PYTHON, "python"), {})
    assert list(Path("checkpoints").glob("selection-*-best.keras"))
    assert tdar.load("runs/python").metrics["metrics"]["ndcg@10"] > 0


@only_signatures("serving_default", "recommend")
def test_the_demo_ends_with_lists_from_its_server(command, small_default, tmp_path):
    shown = command("demo", "--out", tmp_path).stdout
    for words in ("All the data is generated", "the best simple rule", "found a twin"):
        assert words in shown
    user = re.search(r"^For (\S+), who has", shown, re.MULTILINE)[1]
    for item in tdar.load(tmp_path / "run").recommend([user], 5)["item_id"]:
        assert item in shown.partition("served over gRPC")[2]


@only_signatures("serving_default", "recommend")
def test_the_papers_demo_needs_no_download(command, monkeypatch):
    small = {"training.epochs": 1, "text.dimensions": 8, "text.max_words": 20}
    monkeypatch.setattr("tdar_tf.runs.train.load_settings", lambda config, given: load_settings(config, small | given))
    shown = command("demo", "--config", "paper").stdout
    for words in ("The paper recipe trained TDAR", "adversary", "Word vectors: learned", "served over gRPC", "item_id"):
        assert words in shown
