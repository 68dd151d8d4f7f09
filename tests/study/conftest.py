import pytest
from typer.testing import CliRunner

from tdar_tf.cli import app

SMALL = """text.dimensions=8 text.max_words=20 training.batch_size=256 training.epochs=2 training.source_steps=8
signals.steps=8 signals.folds=2 signals.examples=500 signals.units=4"""


@pytest.fixture(scope="session")
def small():
    """Options that make every model train in moments."""
    return ["--set", *SMALL.split()]


@pytest.fixture(scope="session")
def tdar():
    def run(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
