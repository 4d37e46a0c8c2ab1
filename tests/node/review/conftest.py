import pytest

from tests.node.review.reading import ReviewedNode


@pytest.fixture
def node(tmp_path):
    return ReviewedNode(tmp_path)
