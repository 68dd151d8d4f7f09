import pytest

from tdar_tf.retrieval import contract


@pytest.fixture
def one_signature(monkeypatch):
    """Tracing and checking the others would take most of a test's time."""
    for name in set(contract.SIGNATURES) - {"item_vector"}:
        monkeypatch.delitem(contract.SIGNATURES, name)
