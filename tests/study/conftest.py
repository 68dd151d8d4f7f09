import pytest

SMALL = """text.dimensions=8 text.max_words=20 training.batch_size=256 training.epochs=2 training.source_steps=8
signals.steps=8 signals.folds=2 signals.examples=500 signals.units=4"""


@pytest.fixture(scope="session")
def small():
    """Options that make every model train in moments."""
    return ["--set", *SMALL.split()]
