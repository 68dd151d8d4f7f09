"""Whether a model is fit to follow the live version. Test figures do not show that an input file was cut short."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from tdar_tf.errors import InputError
from tdar_tf.export.versions import MANIFEST_FILE, list_versions

MOST_LOST = 0.2
_USER_IDS = "users/names/.ATTRIBUTES/VARIABLE_VALUE"


def check_succession(base: Path, data: Mapping[str, Any], user_ids: pl.Series) -> None:
    """`data` may hold `interactions`, and `last_time` in seconds or None. What either side lacks is not compared."""
    for number, version in reversed(list_versions(base).items()):
        try:
            live_data = json.loads((version / MANIFEST_FILE).read_bytes())["about"].get("data", {})
            live_users = exported_users(version)
        except OSError, ValueError, KeyError, tf.errors.OpError:
            continue  # It is not ours, or it is broken and so the servers are on an earlier one.
        if faults := [*_data_faults(live_data, data), *_user_faults(live_users, user_ids)]:
            raise InputError(
                f"Nothing was exported, because this run's data falls short of version {number}'s in {base}: "
                f"{'; '.join(faults)}. Check the input files. If the change is meant, export with --force "
                "(force=True in Python)."
            )
        return


def exported_users(version: Path) -> pl.Series:
    names = tf.train.load_checkpoint(str(version / "variables" / "variables")).get_tensor(_USER_IDS)
    return pl.Series(values=names[1:].tolist(), dtype=pl.Binary).cast(pl.String)  # The first stands for a stranger.


def _data_faults(live: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    shared = live.keys() & new.keys()
    if "interactions" in shared and new["interactions"] < (1 - MOST_LOST) * live["interactions"]:
        yield f"it has {new['interactions']:,} interactions, down from {live['interactions']:,}"
    if "last_time" in shared and (was := live["last_time"]) is not None:
        if new["last_time"] is None:
            yield f"it has no dates, and they ran to {_date(was)}"
        elif new["last_time"] < was:
            yield f"its latest date is {_date(new['last_time'])}, back from {_date(was)}"


def _user_faults(live: pl.Series, new: pl.Series) -> Iterator[str]:
    gone = live.filter(~live.is_in(new.implode()))
    if len(gone) > MOST_LOST * len(live):
        yield f"{len(gone):,} of {len(live):,} users are gone, and would get the fallback"


def _date(seconds: int) -> str:
    return str(np.datetime64(seconds, "s")).replace("T", " ")
