"""The signals, each a named input of the interaction function that means the same in every domain."""

from typing import NamedTuple


class Signal(NamedTuple):
    """`group` is what `signals.without` names. A `skewed` signal is mostly near 0, and is read on a log scale."""

    group: str
    skewed: bool
    meaning: str


SIGNALS = {
    "popularity": Signal("facts", False, "log of the item's likes"),
    "fan_activity": Signal("facts", False, "mean log history length of those who liked it"),
    "review_length": Signal("facts", False, "mean log length of its reviews"),
    "typical_wording": Signal("facts", False, "its words' overlap with the average history's"),
    "history_length": Signal("facts", False, "log of the history's length"),
    "has_text": Signal("facts", False, "whether the user wrote any review"),
    "had": Signal("facts", False, "whether the history holds the item, where repeats are allowed"),
    "popularity_leaning": Signal("leanings", False, "how unusual the history's popularity is, times the item's"),
    "fan_activity_leaning": Signal("leanings", False, "the same for `fan_activity`"),
    "review_length_leaning": Signal("leanings", False, "the same for `review_length`"),
    "typical_wording_leaning": Signal("leanings", False, "the same for `typical_wording`"),
    "one_step": Signal("steps", True, "co-occurrence with the history"),
    "strong_step": Signal("steps", True, "the same cubed, which tells one strong link from many weak ones"),
    "together": Signal("steps", True, "the share of the history items' fans who liked it too"),
    "factors": Signal("factors", False, "the history's spectral factors times the item's"),
    "broad_factors": Signal("factors", False, "the cosine of the leading ones"),
    "history_words": Signal("words", True, "words shared with the history's reviews, weighted by attention"),
    "own_words": Signal("words", True, "the same, with the user's own reviews"),
    "topics": Signal("topics", False, "cosine of its topics with the history's"),
    "near_topics": Signal("topics", False, "the same, with each item's topics blended with its neighbours'"),
    "broad_topics": Signal("topics", False, "the same, for the leading topics"),
    "closest_topics": Signal("topics", False, "the highest cosine with one item of the history"),
    "own_text": Signal("text", False, "cosine of the user's text features (E) with the item's (F)"),
    "item_text": Signal("text", False, "cosine of the history's text features with the item's"),
    "source_topics": Signal("source", False, "as `topics`, with the topics that the source gives the words"),
    "broad_source_topics": Signal("source", False, "as `broad_topics`, likewise"),
    "source_appeal": Signal("source", False, "the popularity that its reviews' words would mean in the source"),
    "source_appeal_leaning": Signal("source", False, "as `popularity_leaning`, for `source_appeal`"),
    "trend": Signal("time", False, "as `popularity`, with likes that fade as they age"),
    "short_trend": Signal("time", False, "the same, fading sooner"),
    "age": Signal("time", False, "the mean age of its likes"),
    "trend_leaning": Signal("time", False, "as `popularity_leaning`, for `trend`"),
    "short_trend_leaning": Signal("time", False, "the same for `short_trend`"),
    "age_leaning": Signal("time", False, "the same for `age`"),
    "latest_step": Signal("time", True, "as `one_step`, for the history's newest items"),
    "latest_topics": Signal("time", False, "as `near_topics`, for the history's newest items"),
}
