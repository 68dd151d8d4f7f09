"""Typed settings. The presets in configs/ fill them in."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ReadSettings(Section):
    """How one domain's files are read."""

    user_column: str | None = Field(None, description="The column of user ids, if its name is unusual.")
    item_column: str | None = Field(None, description="The column of item ids.")
    text_column: str | None = Field(None, description="The column of review text.")
    rating_column: str | None = Field(None, description="The column of ratings.")
    time_column: str | None = Field(None, description="The column of dates.")
    encoding: str = Field("utf-8", description="The encoding of text files.")
    date_order: Literal["day-first", "month-first"] | None = Field(None, description="How to read 01/02/2024.")
    min_rating: float | None = Field(None, description="A rating below this is seen but not liked.")
    k_core: int = Field(0, ge=0, description="Drop users and items with fewer pairs, repeatedly.")
    thin_to: int | None = Field(None, ge=1, description="Keep this many pairs, drawn by the seed, after k-core.")


class SplitSettings(Section):
    """Which of the target's rows are held out."""

    method: Literal["auto", "column", "time", "random"] = Field(
        "auto", description="`auto` follows a `split` column, else dates, else draws at random."
    )
    validation: float = Field(0.1, gt=0, lt=0.5, description="The share of pairs that selects the model.")
    test: float = Field(0.1, gt=0, lt=0.5, description="The share of pairs that the estimate is made on.")


class TextSettings(Section):
    """The vocabulary and its vectors."""

    vectors: str = Field("learned", description="`learned`, a word2vec, GloVe or .kv file, or a gensim name.")
    dimensions: int = Field(64, ge=2, le=1024, description="The size of learned vectors.")
    max_vocabulary: int = Field(50_000, ge=1, description="The most words that get a vector.")
    max_words: int = Field(200, ge=1, le=10_000, description="The word cap: words kept for each user and item.")
