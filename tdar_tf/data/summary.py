"""What was read."""

from pydantic import BaseModel


class Summary(BaseModel):
    """Every row is accounted for: `rows` is `interactions` plus all of `merged` and `dropped`.

    Attributes:
        interactions: distinct (user, item) pairs.
        words: distinct words.
        not_liked: interactions rated below `min_rating`.
        merged, dropped: rows by cause.
        columns: the names found for each role.
    """

    rows: int
    interactions: int
    users: int
    items: int
    words: int
    rows_with_text: int
    rows_with_date: int
    not_liked: int
    unreviewed_items: int
    merged: dict[str, int]
    dropped: dict[str, int]
    columns: dict[str, list[str]]

    def lines(self) -> list[str]:
        lines = [
            f"{self.rows:,} rows: {self.interactions:,} interactions of {self.users:,} users with "
            f"{self.items:,} items, and {self.words:,} distinct words",
            f"{self.rows_with_text:,} rows have text and {self.rows_with_date:,} have a date",
            "columns: " + ", ".join(f"{role} = {' / '.join(names)}" for role, names in self.columns.items()),
            *(f"{count:,} rows merged: {cause}" for cause, count in self.merged.items()),
            *(f"{count:,} rows dropped: {cause}" for cause, count in self.dropped.items()),
        ]
        if self.not_liked:
            lines.append(f"{self.not_liked:,} interactions are rated below min_rating: seen, but not liked")
        if self.unreviewed_items:
            lines.append(f"items with no review yet: {self.unreviewed_items:,}")
        return lines
