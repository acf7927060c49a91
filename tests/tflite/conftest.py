"""The TFLite tests build their models with LiteRT's schema, and take their answers from it."""

import pytest

pytest.importorskip("ai_edge_litert")
