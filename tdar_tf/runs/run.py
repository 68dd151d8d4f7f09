"""A finished run, opened for use. TensorFlow loads only once a model is asked for something."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from tdar_tf.config import Settings
from tdar_tf.data.files import Data
from tdar_tf.errors import InputError
from tdar_tf.export.versions import check_base
from tdar_tf.presets import load_settings
from tdar_tf.retrieval import frames
from tdar_tf.retrieval.contract import DEFAULT_AUDIENCE, DEFAULT_K, check_k
from tdar_tf.retrieval.frames import Filters, Ids, Lists
from tdar_tf.runs.run_folder import RunFolder

if TYPE_CHECKING:
    from tdar_tf.retrieval.recommender import Recommender


def load(folder: str | Path, custom_objects: Mapping[str, type] | None = None) -> Run:
    """Opens a run. `custom_objects` names the class of your own interaction layer, if Keras has not registered it."""
    return Run(RunFolder.open(Path(folder)), custom_objects or {})


class Run:
    """What `train` and `load` return. Answers are polars frames.

        run = tdar.load("runs/shop")
        run.recommend(["A2X9"], k=10)
        run.recommend(history=["B0002E1G5C"], text="warm tube amp for blues")
        run.export("models/shop")

    Attributes:
        metrics: the figures and facts that `train` recorded, as in metrics.json.
        summary: the lines that `train` ended with.
    """

    def __init__(self, stored: RunFolder, custom_objects: Mapping[str, type]) -> None:
        self._stored, self._custom_objects = stored, custom_objects
        self.folder = stored.path
        self.metrics = stored.figures()
        self.summary: list[str] = self.metrics.pop("summary")

    def __reduce__(self) -> tuple[Any, ...]:
        """A run pickles as its folder, so another process opens the models for itself."""
        return Run, (self._stored, dict(self._custom_objects))

    @cached_property
    def settings(self) -> Settings:
        """The resolved settings. Serving reads none of them, so a run outlives a change to the recipe's."""
        with self._stored.reading("config.yaml") as config:
            return load_settings(config)

    @cached_property
    def evaluated(self) -> Recommender:
        """The model that never saw a held-out row."""
        return self._model("models/evaluated")

    @cached_property
    def served(self) -> Recommender:
        """The model refitted on all rows, or else the evaluated one, told to hide its users' held-out items too."""
        if self.metrics["refit"]:
            return self._model("models/served")
        from tdar_tf.retrieval.recommender import Recommender
        from tdar_tf.runs.evaluating import Records

        model = self.evaluated
        catalogue = model.catalogue.hiding(*Records(self, self._stored).held_out)
        return Recommender(model.scorer, catalogue, repeats=model.repeats)

    def recommend(
        self,
        users: Ids | None = None,
        k: int = DEFAULT_K,
        *,
        history: Lists | None = None,
        text: str = "",
        include_seen: bool = False,
        reasons: bool = False,
        **filters: Unpack[Filters],
    ) -> pl.DataFrame:
        """`user_id, rank, item_id, score, fallback`, any `title`, and with `reasons` the `words, because, bestseller`.

        With no `users`, `history` and `text` describe one visitor. With them, `history` is their fresh items.
        `history`, `allow` and `deny` take one list for all users, or a dict with a list for each.
        """
        check_k(k)
        return frames.recommend(
            self.served, users, k=k, history=history, text=text, include_seen=include_seen, reasons=reasons, **filters
        )

    def similar(self, items: Ids, k: int = DEFAULT_K, *, user: str = "", **filters: Unpack[Filters]) -> pl.DataFrame:
        """`query_id, rank, item_id, score, fallback`: the items most like each of `items`, less what `user` has."""
        check_k(k)
        return frames.similar(self.served, items, k, user=user, **filters)

    def bought_with(
        self, basket: Ids | Mapping[str, Ids], k: int = DEFAULT_K, *, user: str = "", **filters: Unpack[Filters]
    ) -> pl.DataFrame:
        """The columns of `similar`: what goes with one basket, or with each of a dict of baskets."""
        check_k(k)
        return frames.bought_with(self.served, basket, k, user=user, **filters)

    def audience(self, items: Ids, k: int = DEFAULT_AUDIENCE) -> pl.DataFrame:
        """`item_id, rank, user_id, score`: the `k` users most likely to want each of `items`."""
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number from 1 up, but is {k!r}.")
        return frames.audience(self.served, items, k)

    def score(self, users: Ids, items: Ids) -> pl.DataFrame:
        """`user_id, item_id, score, fallback` for each pair."""
        return frames.score(self.served, users, items)

    def user_vectors(self, users: Ids | None = None) -> pl.DataFrame:
        """`user_id, vector`, for all users by default."""
        return frames.user_vectors(self.served, users)

    def item_vectors(self, items: Ids | None = None) -> pl.DataFrame:
        """`item_id, vector`, for all items by default."""
        return frames.item_vectors(self.served, items)

    def evaluate(
        self, on: Data | None = None, *, against: Run | None = None, reading: Mapping[str, object] | None = None
    ) -> dict[str, Any]:
        """The evaluated model's figures for every test user, beside the simple rules', with sentences in `summary`.

        Args:
            on: files or a frame. The served model is measured instead, on those of their rows that came after it.
            against: another run, whose served model gets a paired test against this one's on the same rows.
            reading: how `on` is read, where it differs from the run's target, such as `{"date_order": "day-first"}`.
        """
        from tdar_tf.runs.evaluating import Records, on_later_rows, on_test_rows

        runs = [Records(run, run._stored) for run in (self, against) if run is not None]
        if on is not None:
            return on_later_rows(runs, on, reading or {})
        if against or reading:
            raise InputError("Another run and the reading options need a file of later rows. Give one with --on.")
        return on_test_rows(runs[0])

    def export(
        self,
        base: str | Path,
        *,
        k: int = DEFAULT_K,
        available: Sequence[str] | None = None,
        keep: int | None = None,
        at_least: Mapping[str, float] | None = None,
        force: bool = False,
    ) -> Path:
        """Writes the served model to `base/<next version>/`, and returns that folder.

        Args:
            k: the length of `serving_default`'s lists.
            available: the only items that may be in any answer.
            keep: how many versions stay in `base`, this one included.
            at_least: test figures under which the run is refused, such as `{"ndcg@10": 0.05}`.
            force: follow the live version even if the data has shrunk, gone back in time or lost many users.
        """
        check_k(k)
        check_base(base)
        self._require(at_least or {})
        from tdar_tf.export.saved_model import export_model

        about = {name: self.metrics[name] for name in ("metrics", "vectors", "max_words")}
        data = self.metrics["data"]["target"]  # A run of the first release has no `last_time`.
        about["data"] = {name: data[name] for name in ("interactions", "last_time") if name in data}
        return export_model(self.served, base, k=k, available=available, keep=keep, about=about, force=force)

    def _require(self, floors: Mapping[str, float]) -> None:
        measured = self.metrics["metrics"]
        if floors.keys() - measured.keys():  # `train` measures no list longer than 10.
            measured = self.evaluate()["metrics"] | measured
        for name, floor in floors.items():
            if name not in measured:
                raise InputError(f"There is no figure {name!r}. The figures are {', '.join(measured)}.")
            if not measured[name] >= floor:
                raise InputError(f"Nothing was exported: the run's {name} is {measured[name]:.4f}, under {floor:g}.")

    def _model(self, name: str) -> Recommender:
        from tdar_tf.runs.models import load_model

        with self._stored.reading(name) as folder:
            return load_model(folder, self.metrics["repeats"], self._custom_objects)
