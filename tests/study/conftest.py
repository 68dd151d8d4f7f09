import pytest

SMALL = """text.dimensions=8 text.max_words=20 training.batch_size=256 training.epochs=2 training.source_steps=8
ranker.steps=8 ranker.folds=2 ranker.examples=100 ranker.units=4 ranker.encoder=none"""


@pytest.fixture(scope="session")
def small():
    """Options that make every model train in moments."""
    return ["--set", *SMALL.split()]
