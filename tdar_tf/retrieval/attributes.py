"""Items by the values of their attributes, for filters and caps that need no list of ids."""

import polars as pl
import tensorflow as tf

from tdar_tf.data.attributes import SEPARATOR as VALUE_SEPARATOR
from tdar_tf.retrieval.contract import SEPARATOR
from tdar_tf.retrieval.ids import IdTable
from tdar_tf.retrieval.tables import RaggedTable, marked, row_ids

# An item's further values, as in a long list of tags, count against no cap.
MOST_CAPPED_VALUES = 16


class Attributes(tf.Module):
    """A label is `name=value` in lower case. Each table's first rows are empty, and answer for what is unknown."""

    def __init__(self, attributes: pl.DataFrame) -> None:
        super().__init__()
        self.item_count = len(attributes)
        cells = pl.concat(
            pl.DataFrame({"value": column.str.split(VALUE_SEPARATOR)})
            .with_row_index("item")
            .explode("value")
            .filter(pl.col("value") != "")
            .select("item", attribute=pl.lit(place), label=(pl.lit(f"{column.name}=") + pl.col("value")))
            for place, column in enumerate(attributes)
        )
        labels, places = cells["label"].str.to_lowercase(), cells.select(pl.col("item", "attribute").cast(pl.Int64))
        self.names = IdTable(pl.Series(attributes.columns).str.to_lowercase())
        self.labels = IdTable(labels.unique().sort())
        label, (item, attribute) = labels.rank("dense").to_numpy(), places.to_numpy().T
        self.items = RaggedTable.of_pairs(label, item, labels.n_unique() + 1)
        self.values = RaggedTable.of_pairs(
            attribute * self.item_count + item + 1, label, attributes.width * self.item_count + 1
        )

    def find(self, names: tf.Tensor) -> tf.Tensor:
        """The place of each of these attributes, or `UNKNOWN`."""
        return self.names.find(_tidy(names))

    def matching(self, where: tf.Tensor) -> tf.Tensor:
        """`[items]`, true for each item that has, for every name in the lines of `where`, one of that name's values."""
        lines = tf.raw_ops.StringSplit(input=where[None], delimiter=SEPARATOR).values
        lines = _tidy(tf.strings.regex_replace(lines, r"\s*=\s*", "=", replace_global=False))
        lines, _ = tf.unique(tf.gather(lines, marked(lines != "")))
        names, name_of_line = tf.unique(self.find(tf.strings.regex_replace(lines, "=.*", "")))
        items = self.items.rows(self.labels.find(lines) + 1)
        places = tf.gather(name_of_line, row_ids(items)) * self.item_count + items.values
        hits = tf.math.bincount(places, minlength=tf.size(names) * self.item_count)
        return tf.reduce_all(tf.reshape(hits, [-1, self.item_count]) > 0, axis=0)

    def of(self, attribute: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """Numbers `[B, C, None]`, padded with -1, for the values that `items` `[B, C]` have of each row's attribute."""
        known = (attribute[:, None] >= 0) & (items >= 0)
        rows = tf.where(known, attribute[:, None] * self.item_count + items + 1, 0)
        values = self.values.rows(tf.reshape(rows, [-1]), MOST_CAPPED_VALUES).to_tensor(-1)
        return tf.reshape(values, tf.concat([tf.shape(items), tf.shape(values)[1:]], 0))


def _tidy(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(tf.strings.strip(text), encoding="utf-8")
