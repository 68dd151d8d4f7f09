"""Titles and descriptions to vectors, by a pretrained sentence encoder that runs on this machine."""

import hashlib
import logging
import uuid
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tdar_tf.data.files import cache_folder, file_digest
from tdar_tf.errors import InputError

logger = logging.getLogger(__name__)

NO_ENCODER = "none"
MAX_TOKENS = 64
_FILES = ("onnx/model.onnx", "tokenizer.json")
_TEXTS_AT_ONCE, _TEXTS_A_FILE = 32, 8192


class Encoder:
    """An ONNX model and its tokenizer. A text that it has encoded before comes from the cache."""

    def __init__(self, model: Path, tokenizer: Path) -> None:
        self.model, self.tokenizer = model, tokenizer
        self._digest = file_digest(model)[:16] + file_digest(tokenizer)[:8]

    def fingerprint(self) -> str:
        return self._digest

    def encode(self, texts: pl.Series) -> NDArray[np.float32]:
        """`[texts, D]` unit vectors, and zeros for an empty text. At least one text must not be empty."""
        folder = cache_folder() / "encodings" / f"{self._digest}-{MAX_TOKENS}"
        keys = pl.Series("key", [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts])
        asked = pl.DataFrame([keys, texts.alias("text")])
        wanted = asked.filter(pl.col("text") != "").unique("key")
        parts = [part for file in sorted(folder.glob("*.parquet")) if (part := _cached(file, wanted)) is not None]
        if parts:
            wanted = wanted.join(pl.concat(parts), on="key", how="anti")
        if len(wanted):
            logger.info("Encoding %s titles and descriptions", f"{len(wanted):,}")
            folder.mkdir(parents=True, exist_ok=True)
        # A batch is padded to its longest text, so texts of one length go together.
        for some in wanted.sort(pl.col("text").str.len_bytes(), "key").iter_slices(_TEXTS_A_FILE):
            parts.append(some.select("key", vector=pl.Series(self._run(some["text"].to_list()))))
            partial = folder / f"{uuid.uuid4().hex}.partial"
            parts[-1].write_parquet(partial)
            partial.replace(partial.with_suffix(".parquet"))
        known = pl.concat(parts).unique("key").with_row_index()
        places = asked.join(known.drop("vector"), on="key", how="left", maintain_order="left")["index"]
        vectors = known["vector"].to_numpy()
        return np.vstack([vectors, np.zeros_like(vectors[:1])])[places.fill_null(len(known)).to_numpy()]

    def _run(self, texts: list[str]) -> NDArray[np.float32]:
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        try:
            session = onnxruntime.InferenceSession(self.model, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(str(self.tokenizer)).compile()
        except Exception as error:  # Neither library has a base class of its own.
            raise InputError(f"The encoder in {self.tokenizer.parent} cannot be loaded: {error}") from error
        sums = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = texts[start : start + _TEXTS_AT_ONCE]
            batch = tokenizer.encode_batch(some, padding=Padding(), truncation=Truncation(max_length=MAX_TOKENS))
            ids, mask = np.array([each.ids for each in batch]), np.array([each.attention_mask for each in batch])
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            tokens = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0]
            sums.append(np.einsum("btd,bt->bd", tokens, mask.astype(np.float32)))
        vectors = np.concatenate(sums)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def find_encoder(name: str) -> Encoder | None:
    """From a folder, else the hub's local cache, else the hub. None if the hub cannot be reached."""
    if Path(name).is_dir():
        model = next((path for each in (_FILES[0], "model.onnx") if (path := Path(name, each)).is_file()), None)
        if model is None or not Path(name, _FILES[1]).is_file():
            raise InputError(f"The encoder's folder {name} needs model.onnx (or onnx/model.onnx) and tokenizer.json.")
        return Encoder(model, Path(name, _FILES[1]))
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(name, file) for file in _FILES]
        paths = [
            path if isinstance(path, str) else hf_hub_download(name, f) for path, f in zip(cached, _FILES, strict=True)
        ]
    except errors.LocalEntryNotFoundError:
        return None
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.EntryNotFoundError) as error:
        raise InputError(
            f"The encoder {name!r} is neither a folder nor a Hugging Face model with {' and '.join(_FILES)}. "
            f"Name one of those, or `{NO_ENCODER}`."
        ) from error
    return Encoder(*map(Path, paths))


def _cached(file: Path, wanted: pl.DataFrame) -> pl.DataFrame | None:
    try:
        return pl.scan_parquet(file, glob=False).join(wanted.lazy(), on="key", how="semi").collect()
    except OSError, pl.exceptions.PolarsError:  # Its texts are encoded again.
        return None
