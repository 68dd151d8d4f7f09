"""Typed settings. The presets in configs/ fill them in."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ReadSettings(Section):
    """How one domain's files are read."""

    user_column: str | None = Field(None, description="The column of user ids: its name, or its position from 1.")
    item_column: str | None = Field(None, description="The column of item ids.")
    text_column: str | None = Field(None, description="The column of review text.")
    rating_column: str | None = Field(None, description="The column of ratings.")
    time_column: str | None = Field(None, description="The column of dates.")
    quantity_column: str | None = Field(None, description="The column of quantities, where a return is negative.")
    event_column: str | None = Field(None, description="The column that tells purchases from views and refunds.")
    events: str | None = Field(None, description="What unusual kinds of event mean, such as `1=view,4=like`.")
    encoding: str = Field("utf-8", description="The encoding of text files.")
    date_order: Literal["day-first", "month-first", "year-first"] | None = Field(
        None, description="How to read 01/02/24."
    )
    min_rating: float | None = Field(None, description="A rating below this is seen but not liked.")
    low_ratings: Literal["seen", "liked"] = Field(
        "seen", description="What the bottom two fifths of the scale count as, unless `min_rating` is set."
    )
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
    documents: Literal["bags", "reviews"] = Field(
        "bags", description="Learn vectors from each user's and item's pooled words, or from single reviews."
    )
    max_vocabulary: int = Field(50_000, ge=1, description="The most words that get a vector.")
    max_words: int = Field(
        200, ge=1, le=10_000, description="The word cap: words kept for each item, and in `paper` each user."
    )


# The recipes' sections have no defaults here: the presets in configs/ hold them.


class TrainingSettings(Section):
    """What all stages of training share."""

    batch_size: int = Field(
        ge=1, le=2**20, description="Liked pairs, or the ranker's lists, in one step, over all devices together."
    )
    epochs: int = Field(ge=1, description="The ranker's epochs, or the most passes in one of the paper's stages.")
    patience: int = Field(ge=1, description="A stage stops after this many epochs with no gain on validation rows.")
    monitor: Literal["ndcg@10", "f1@2"] = Field(description="The validation figure that selects the epoch.")
    negatives: int = Field(ge=1, le=1000, description="Unseen items drawn for each liked pair.")
    source_steps: int | None = Field(ge=1, description="The step budget of each of the source's stages, if any.")
    validation_users: int | None = Field(ge=1, description="Past this many users, if set, validation uses a sample.")
    mixed_precision: bool = Field(description="Compute in 16 bits, which is faster on recent GPUs.")


class TMNSettings(Section):
    """The text memory network, which gives each user and item its text features."""

    factors: int = Field(ge=1, le=1024, description="The size of the attention factors (K2).")
    rate: float = Field(gt=0, description="The learning rate.")
    penalty: float = Field(ge=0, description="The L2 coefficient.")


class TCFSettings(Section):
    """Latent factors beside the text features. Without a source, training ends here."""

    factors: int = Field(ge=1, le=1024, description="The size of the embeddings (K3), in TDAR too.")
    interaction: Literal["inner", "mlp"] = Field(description="The interaction function, in TDAR too.")
    rate: float = Field(gt=0, description="The learning rate on the target.")
    penalty: float = Field(ge=0, description="The L2 coefficient on the target.")


class TDARSettings(Section):
    """Two TCFs and the adversary that aligns them."""

    source_rate: float = Field(ge=0, description="The source's learning rate (ηs), in its own TCF too.")
    source_penalty: float = Field(ge=0, description="The source's L2 coefficient (λs), in its own TCF too.")
    target_rate: float = Field(ge=0, description="The target's learning rate (ηt).")
    target_penalty: float = Field(ge=0, description="The target's L2 coefficient (λt).")
    classifier_rate: float = Field(ge=0, description="The domain classifiers' learning rate (η+).")
    adversarial_rate: float = Field(ge=0, description="The rate at which embeddings move to fool them (η-).")
    joint_text: bool = Field(description="Go on training the text features together with TDAR.")


# Lets `--set` give a list as `a,b`.
_COMMAS = BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value)


class RankerSettings(Section):
    """The default recipe: a shortlist, re-scored by a small model over named signals."""

    encoder: str = Field(description="The sentence encoder of titles: a Hugging Face name, a folder, or `none`.")
    without: Annotated[tuple[str, ...], _COMMAS] = Field(description="Groups of signals that are not built.")
    folds: int = Field(ge=2, le=100, description="Training hides one of this many parts of the rows at a time.")
    examples: int = Field(ge=1, description="Past this many hidden likes, no further part is hidden.")
    units: int = Field(ge=0, le=1024, description="The hidden layer's size; 0 leaves the linear term.")
    penalty: float = Field(ge=0, description="How strongly the weights are drawn to their priors, over all lists.")
    focus: float = Field(ge=0, le=1, description="How much less the loss heeds likes that are far from the top.")
    rate: float = Field(gt=0, description="The first epoch's learning rate. Later epochs lower it.")
    steps: int = Field(ge=1, description="The steps of one epoch.")


Recipe = Literal["ranker", "paper"]
# The sections and settings that only one recipe reads.
OWN_SETTINGS: dict[Recipe, tuple[str, ...]] = {
    "ranker": ("ranker",),
    "paper": (
        *("tmn", "tcf", "tdar", "text.dimensions", "text.documents"),
        *("training.patience", "training.monitor", "training.negatives", "training.source_steps"),
    ),
}


def reads(recipe: Recipe, setting: str) -> bool:
    """Whether the recipe reads the setting of this dotted name."""
    others = [name for other, names in OWN_SETTINGS.items() if other != recipe for name in names]
    return setting not in others and setting.partition(".")[0] not in others


class Settings(Section):
    """Everything that decides a run, apart from its data."""

    recipe: Recipe = Field(description="`ranker` measures best. `paper` is TMN, TCF and TDAR.")
    seed: int = Field(0, ge=0, lt=2**31, description="Decides the target's split and all draws in its training.")
    repeats: bool = Field(False, description="Items that a user has had are eligible again, in tests and in serving.")
    refit: bool = Field(description="Serve a model refitted on all rows, with the choices that validation made.")
    control: bool = Field(description="Also fit without the source, to measure what the source adds.")
    test_users: int = Field(20_000, ge=1, description="Past this many users, `train` estimates on a seeded sample.")
    target: ReadSettings = ReadSettings()
    source: ReadSettings = ReadSettings()
    split: SplitSettings = SplitSettings()
    text: TextSettings = TextSettings()
    training: TrainingSettings
    tmn: TMNSettings
    tcf: TCFSettings
    tdar: TDARSettings
    ranker: RankerSettings
