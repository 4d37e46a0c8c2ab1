import shutil

import pytest
from PIL import Image

from tests.node.review.reading import ReviewedNode


@pytest.fixture
def node(tmp_path, monkeypatch, empty_data_folder):
    shutil.copytree(empty_data_folder, tmp_path / "data")
    monkeypatch.setattr("sr_templates.results.render_all", lambda *_: {"": Image.new("RGB", (16, 16))})
    return ReviewedNode(tmp_path)
