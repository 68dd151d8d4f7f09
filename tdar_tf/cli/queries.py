"""Which signature a query's options ask for, and its answer as rows to print."""

from collections.abc import Collection

import numpy as np
import polars as pl

from tdar_tf.errors import InputError
from tdar_tf.retrieval.contract import SIGNATURES, Arrays


def choose_signature(given: Collection[str], name: str | None) -> str:
    if not {"user_id", "item_id", "history", "text", "like", "basket", "where"} & set(given):
        raise InputError("Say what to ask about: --user, --item, --history, --text, --like, --basket or --where.")
    fitting = [each for each, signature in SIGNATURES.items() if set(given) <= set(signature.inputs)]
    if name is not None and name not in SIGNATURES:
        raise InputError(f"There is no signature {name!r}. The signatures are {', '.join(SIGNATURES)}.")
    if name is not None and name not in fitting:
        raise InputError(
            f"The signature {name} takes {', '.join(SIGNATURES[name].inputs)}, and got {', '.join(given)}."
        )
    if not fitting and "include_seen" in given and set(given) - {"include_seen"} <= set(SIGNATURES["slot"].inputs):
        raise InputError("With these options, give --seen include in place of --include-seen.")
    if not fitting:
        raise InputError(
            f"No signature takes {', '.join(given)} together. For a filtered list of similar items, use --like."
        )
    return name or fitting[0]


def as_frame(signature: str, inputs: Arrays, outputs: Arrays) -> pl.DataFrame:
    """One row for each row of the request, or for each item of a ranked list."""
    asked = {name: inputs[name].tolist() for name in ("user_id", "item_id") if name in inputs}
    answered = {
        name: np.char.decode(outputs[name].astype(bytes)) if outputs[name].dtype == object else outputs[name]
        for name in SIGNATURES[signature].outputs
    }
    answer = pl.DataFrame({name: values.tolist() for name, values in answered.items()})
    if "item_id" not in answered:
        return pl.DataFrame(asked).hstack(answer)
    names = pl.DataFrame(asked).rename({"item_id": "query_id"}, strict=False)
    ranks = names.with_columns(rank=pl.int_ranges(1, outputs["item_id"].shape[1] + 1))
    return ranks.hstack(answer).explode("rank", "item_id", "score").filter(pl.col("item_id") != "")
