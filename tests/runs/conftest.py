import pytest

import tdar_tf as tdar

SMALL_PAPER = {
    "text": {"vectors": "learned", "dimensions": 8, "max_words": 20},
    "training": {"batch_size": 128, "epochs": 2, "source_steps": 16},
    "tmn.factors": 4,
    "tcf.factors": 8,
}


@pytest.fixture
def train_paper(tmp_path):
    def train(target, source=None, out="run", settings=None, **options):
        changes = SMALL_PAPER | (settings or {})
        return tdar.train(target, source, out=tmp_path / out, config="paper", settings=changes, **options)

    return train
