import pytest

from tests.docs.reference import DOCS, PAGES


@pytest.mark.parametrize("file", PAGES)
def test_the_reference_matches_the_code(file):
    assert (DOCS / file).read_text(encoding="utf-8") == PAGES[file](), "run: python -m tests.docs.reference"
