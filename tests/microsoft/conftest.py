"""Collects single com.microsoft nodes, with the results of ONNX Runtime, into models to check."""

import pytest
from contrib_nodes import Nodes


@pytest.fixture
def nodes(tmp_path):
    return Nodes(tmp_path)
