"""The default recipe on a large catalogue: top-10 through its export, one user over the network, and other requests."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from scipy import sparse

import tdar_tf as tdar
from benchmarks import shops
from benchmarks.retrieval import exact_searches
from benchmarks.serving import measure
from benchmarks.table import Row, best_time, timed
from tdar_tf.data.storage import load_domain
from tdar_tf.evaluation.evaluate import Question
from tdar_tf.retrieval.contract import MAX_BATCH, MAX_K, MAX_LIST, join_ids, request
from tdar_tf.runs.run import Run

USERS, ITEMS, ROWS, LATER_ROWS = 40_000, 100_000, 500_000, 5000
REQUESTS, CHECKED = 8000, 1000


def rows(data: Path | None) -> Iterator[Row]:
    reviews = shops.reviews(USERS, ITEMS, ROWS)
    settings = {"refit": False, "test_users": 2000, "ranker.encoder": "none"}
    with tempfile.TemporaryDirectory() as scratch:
        run = tdar.train(reviews[LATER_ROWS:], items=shops.products(ITEMS), out=Path(scratch, "run"), settings=settings)
        version = run.export(Path(scratch, "model"))
        label = f"{ITEMS:,} items, recall@10 {run.metrics['index_recall']:.3f}"
        yield from many_users(run, version, label)
        yield lost_to_the_shortlist(run, "generated reviews", CHECKED)
        yield from measure(version, label, REQUESTS, (2, 5))
        yield from other_requests(run)
        work = f"`evaluate --on` {LATER_ROWS:,} rows"
        yield Row(work, timed(lambda: run.evaluate(reviews[:LATER_ROWS])), None, None, "s", None)
        if data is not None:  # The one real catalogue that is large enough for an index.
            rows, items = data / "articles.csv.gz", data / "articles.items.csv.gz"
            run = tdar.train(rows, items=items, out=Path(scratch, "articles"), settings=settings)
            yield lost_to_the_shortlist(run, "articles", 3 * CHECKED)


def many_users(run: Run, version: Path, label: str) -> Iterator[Row]:
    """The baselines search the vectors that find a part of our shortlist, and re-score nothing."""
    users = run.user_vectors(run.served.catalogue.user_ids.sample(2 * MAX_BATCH, seed=0)).drop_nulls().head(MAX_BATCH)
    catalogue, model = run.served.catalogue, tf.saved_model.load(str(version))
    # Other users each time, whose rows of the tables no cache holds yet.
    batches = iter([tf.constant(catalogue.user_ids.sample(MAX_BATCH, seed=seed).to_list()) for seed in range(6)])
    ours = best_time(lambda: model.signatures["serving_default"](user_id=next(batches)), 5)
    seen = sparse.csr_matrix(catalogue.liked()[catalogue.user_ids.search_sorted(users["user_id"]).to_numpy()])
    for name, seconds in exact_searches(users["vector"].to_numpy(), run.item_vectors()["vector"].to_numpy(), seen):
        yield Row(f"top-10 for {len(users):,} users; {label}", ours, name, seconds, "s", 2)


def lost_to_the_shortlist(run: Run, name: str, users: int) -> Row:
    """On the test rows, against the ranker's own scoring of every item."""
    model = run.evaluated
    question = Question.of(model.catalogue.liked(), load_domain(run.folder / "held_out" / "test"), None, [10], users, 0)
    everything = np.arange(model.scorer.item_count, dtype=np.int32)
    lists = (model.top_items(question.users, 10, only=only)[0] for only in (None, everything))
    ours, whole = (question.mark(each).metrics["ndcg@10"] for each in lists)
    work = f"NDCG@10 lost to the shortlist, for {users:,} users of {name} ({ours:.4f} against {whole:.4f})"
    return Row(work, 100 * (1 - ours / whole), None, None, "%", 2)


def other_requests(run: Run) -> Iterator[Row]:
    """From Python. A full batch goes through its graph, which is built before the clock starts."""
    catalogue = run.served.catalogue
    users, items = (each.sample(MAX_BATCH, seed=0) for each in (catalogue.user_ids, catalogue.item_ids))
    batch = f"{MAX_BATCH:,}"
    for work, ask in {
        f"similar items for {batch} items": lambda: run.similar(items),
        f"bought-with for {batch} items": lambda: run.bought_with({item: [item] for item in items}),
        f"top-10 of one brand in 50, for {batch} users": lambda: run.recommend(users, where={"brand": "b7"}),
        f"top-10 with a cap and variety, for {batch} users": lambda: run.recommend(
            users, cap={"brand": 2}, variety=0.5
        ),
        f"top-10 with free text, for {batch} users": lambda: run.recommend(users, text=catalogue.titles[0]),
        f"top-10 with reasons, for {batch} users": lambda: run.recommend(users, reasons=True),
    }.items():
        yield Row(work, best_time(ask, 1), None, None, "s", None)
    work = f"the audience of 10 items, among {len(catalogue.user_ids):,} users"
    yield Row(work, timed(lambda: run.audience(items[:10])), None, None, "s", None)

    # A sixteenth of the batch shows the pace, since a batch's rows are answered in turn.
    history, deny = (join_ids(catalogue.item_ids.sample(MAX_LIST, seed=seed)) for seed in range(2))
    largest = request("recommend", history=history, deny=deny, k=np.full(MAX_BATCH // 16, MAX_K))
    work = f"top-{MAX_K:,} for {MAX_BATCH // 16} visitors, with {MAX_LIST:,} items each in `history` and `deny`"
    yield Row(work, timed(lambda: run.served.call("recommend", largest)), None, None, "s", None)
