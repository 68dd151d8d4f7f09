"""The sentence encoder. Only the `real` fixture may use the network."""

import huggingface_hub
import numpy as np
import polars as pl
import pytest
from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

import tdar_tf as tdar
from tdar_tf.data.generated import generate_items, generate_reviews
from tdar_tf.presets import load_settings
from tdar_tf.text.encoder import Encoder, find_encoder

DEFAULT = load_settings().ranker.encoder
TEXTS = pl.Series(["red alarm clock", "", "blue wristwatch", "garden hose", "red alarm clock", "word " * 2000])


@pytest.fixture(scope="module")
def real():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(huggingface_hub, "try_to_load_from_cache", try_to_load_from_cache)
        patch.setattr(huggingface_hub, "hf_hub_download", hf_hub_download)
        return find_encoder(DEFAULT) or pytest.skip(f"{DEFAULT} is not cached and cannot be downloaded")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TDAR_CACHE", str(tmp_path / "cache"))


def test_like_things_lie_together_and_an_empty_text_is_zero(real):
    clock, empty, watch, hose, again, long = real.encode(TEXTS)
    assert clock @ watch > clock @ hose + 0.1
    assert (clock == again).all()
    assert not empty.any()
    assert np.linalg.norm([clock, long], axis=1) == pytest.approx(1)


def test_only_changed_texts_are_encoded_again_and_a_damaged_cache_is_made_good(real, tmp_path, monkeypatch):
    first, asked, run = real.encode(TEXTS), [], Encoder._run
    monkeypatch.setattr(Encoder, "_run", lambda self, texts: asked.extend(texts) or run(self, texts))
    second = real.encode(TEXTS.replace("garden hose", "garden rake").reverse())
    assert asked == ["garden rake"]
    np.testing.assert_array_equal(second[-3:], first[2::-1])
    for file in (tmp_path / "cache").rglob("*.parquet"):
        file.write_bytes(b"torn")
    # Alone it has no padding, which must change nothing.
    np.testing.assert_allclose(real.encode(TEXTS[:1]), first[:1], atol=1e-5)


def test_a_folder_serves_as_a_name_does(real, tmp_path):
    (tmp_path / "model.onnx").symlink_to(real.model)
    with pytest.raises(tdar.InputError, match=r"needs model\.onnx .* and tokenizer\.json"):
        find_encoder(str(tmp_path))
    (tmp_path / "tokenizer.json").symlink_to(real.tokenizer)
    assert find_encoder(str(tmp_path)).fingerprint() == real.fingerprint()


def test_the_ranker_reads_meaning_that_no_word_shares(real):
    from tdar_tf.retrieval import frames
    from tests.ranker.shops import Shop, frame, titled

    titles = ["sofa", "spade", "violin", "trainers", "couch", "shovel", "fiddle", "sneakers"]
    rows = np.arange(40)
    shop = Shop.fit(frame(rows, rows % 4), titled(titles), ranker__encoder=real.tokenizer.parent)
    assert frames.similar(shop.recommender(), ["i000", "i001", "i002"], 1)["title"].to_list() == titles[4:7]


def test_a_folder_that_holds_no_model_is_explained(tmp_path):
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("not a model")
    with pytest.raises(tdar.InputError, match="cannot be loaded"):
        find_encoder(str(tmp_path)).encode(TEXTS)


def test_a_wrong_name_is_a_clear_error(monkeypatch):
    def not_there(*_):
        raise errors.EntryNotFoundError("404")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", not_there)
    with pytest.raises(tdar.InputError, match="'someone/no-onnx' is neither"):
        find_encoder("someone/no-onnx")
    # This one refuses such a name before it looks anywhere.
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", try_to_load_from_cache)
    with pytest.raises(tdar.InputError, match=r"'\./no/such/folder' is neither a folder nor a Hugging Face model"):
        find_encoder("./no/such/folder")


def test_without_the_hub_training_goes_on_and_the_summary_says_so(no_hub, tiny_config, tmp_path):
    rows, items = generate_reviews(200, 30, 20, words=5), generate_items(20)
    run = tdar.train(
        rows, items=items, config=tiny_config, settings={"refit": False}, encoder=DEFAULT, out=tmp_path / "run"
    )
    assert f"The encoder {DEFAULT} could not be downloaded" in " ".join(run.summary)
