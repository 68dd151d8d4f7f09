import gzip
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import polars as pl
import pytest

from tdar_tf.config import TextSettings
from tdar_tf.data.files import check_files, resolve_files
from tdar_tf.data.reading import read_domain
from tdar_tf.data.tables import content_digest
from tdar_tf.errors import InputError
from tdar_tf.text.vocabulary import build_vocabulary

REVIEWS = gzip.compress(b'{"reviewerID": "u", "asin": "i", "reviewText": "warm amp"}\n')


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder served on loopback, in place of both download sites."""
    (folder := tmp_path / "site").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        for name in "TDAR_AMAZON_URL", "TDAR_GENSIM_URL":
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TDAR_CACHE", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


def test_a_download_is_cached_and_fetched_again_when_damaged(site):
    (served := site / "reviews_Toys_5.json.gz").write_bytes(REVIEWS)
    resolve_files("amazon:Toys")[0].write_bytes(REVIEWS[:-1])
    assert resolve_files("amazon:Toys")[0].read_bytes() == REVIEWS
    served.unlink()
    assert read_domain("amazon:Toys")[1].words == 2


def test_a_categorys_name_gives_its_metadata_as_items(site):
    (site / "reviews_Toys_5.json.gz").write_bytes(REVIEWS)
    record = {
        "asin": "i",
        "title": "Bob's amp",
        "salesRank": {"Toys": 3},
        "price": 9.5,
        "categories": [["Toys", "Amps"]],
    }
    record["related"] = {"also_bought": ["j"]}
    (site / "meta_Toys.json.gz").write_bytes(gzip.compress(f"{record!r}\n".encode()))
    domain, _ = read_domain("amazon:Toys", items="amazon:Toys")
    assert (domain.titles[0], domain.attributes.to_dicts()) == ("Bob's amp", [{"categories": "Amps|Toys"}])
    assert content_digest("amazon:Toys", is_of_items=True) != content_digest("amazon:Toys")


@pytest.mark.parametrize("content", [None, b"", REVIEWS[:-4], b"<html>Please log in</html>"])
def test_a_broken_download_is_never_used(site, content):
    served = site / "reviews_Toys_5.json.gz"
    if content is not None:
        served.write_bytes(content)
    with pytest.raises(InputError, match="Could not download"):
        read_domain("amazon:Toys")
    served.write_bytes(REVIEWS)
    assert read_domain("amazon:Toys")[1].rows == 1


def test_vectors_by_their_gensim_name(site):
    (site / "glove-twitter-25").mkdir()
    (site / "glove-twitter-25/glove-twitter-25.gz").write_bytes(gzip.compress(b"1 2\nwarm 1 2\n"))
    domain, _ = read_domain(pl.DataFrame({"user": ["u"], "item": "i", "text": "warm amp"}))
    assert build_vocabulary([domain], TextSettings(vectors="glove-twitter-25")).vectors.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.csv", "no file a.csv"), ("*.csv", "No file matches"), (".", "is a folder"), ("amazon:../x", "no Amazon")],
)
def test_bad_names(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        check_files(name)


def test_checking_names_loads_no_heavy_library():
    code = "import sys, tdar_tf.text.pretrained; sys.exit(bool({'numpy', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_digest_follows_content_alone(tmp_path):
    for name, text in ("a", "one"), ("b", "one"), ("c", "two"):
        (tmp_path / name).write_text(text)
    assert content_digest(tmp_path / "a") == content_digest(tmp_path / "b") != content_digest(tmp_path / "c")
    frame = pl.DataFrame({"user": ["a", "b"], "item": ["x", "y"], "tags": [["p"], []]})
    assert content_digest(frame) == content_digest(frame.reverse())
    assert content_digest(frame) != content_digest(frame.with_columns(pl.col("item").reverse()))
    assert content_digest(frame) != content_digest(frame.rename({"user": "item", "item": "user"}))
