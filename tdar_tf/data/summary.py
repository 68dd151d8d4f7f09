"""What was read."""

import numpy as np
from pydantic import BaseModel


class Summary(BaseModel):
    """Every row is accounted for: `rows` is `interactions` and `views`, plus all of `merged` and `dropped`.

    Attributes:
        interactions: distinct (user, item) pairs.
        words: distinct words.
        first_time, last_time: the range of the dates, in seconds since 1970.
        not_liked: interactions that are rated low, disliked or returned.
        views, only_viewed: rows that are views or carts, and the pairs that have no other row.
        merged, dropped: rows by cause.
        rules: the rows that each rule of reading applied to.
        columns: the names found for each role.
    """

    rows: int
    interactions: int
    users: int
    items: int
    words: int
    rows_with_text: int
    rows_with_date: int
    first_time: int | None
    last_time: int | None
    not_liked: int
    views: int
    only_viewed: int
    unreviewed_items: int
    merged: dict[str, int]
    dropped: dict[str, int]
    rules: dict[str, int]
    columns: dict[str, list[str]]
    attributes: list[str]

    def lines(self) -> list[str]:
        days = [str(np.datetime64(time, "s"))[:-9] for time in (self.first_time, self.last_time) if time is not None]
        lines = [
            f"{self.rows:,} rows: {self.interactions:,} interactions of {self.users:,} users with "
            f"{self.items:,} items, and {self.words:,} distinct words",
            f"{self.rows_with_text:,} rows have text and {self.rows_with_date:,} have a date"
            + (f", from {' to '.join(days)}" if days else ""),
            "columns: " + ", ".join(f"{role} = {' / '.join(names)}" for role, names in self.columns.items()),
            *(f"{count:,} rows merged: {cause}" for cause, count in self.merged.items()),
            *(f"{count:,} rows dropped: {cause}" for cause, count in self.dropped.items()),
            *(f"{count:,} rows {rule}" for rule, count in self.rules.items()),
        ]
        if self.views:
            lines.append(
                f"{self.views:,} rows are views or carts, not likes; {self.only_viewed:,} pairs have only those"
            )
        if self.not_liked:
            lines.append(
                f"{self.interactions - self.not_liked:,} interactions are liked, and {self.not_liked:,} are not"
            )
        if self.unreviewed_items:
            lines.append(f"items with no review yet: {self.unreviewed_items:,}")
        if self.attributes:
            lines.append(f"attributes of the items: {', '.join(self.attributes)}")
        return lines
