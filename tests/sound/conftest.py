import sys
from unittest import mock

import pytest
from sound_nodes import Nodes


@pytest.fixture
def nodes(tmp_path):
    return Nodes(tmp_path)


@pytest.fixture(scope="module")
def librosa():
    """As plain Python, since Numba takes half a minute to compile it in each new environment."""

    def unchanged(function=None, **options):
        return function or unchanged

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "numba", mock.Mock(jit=unchanged, njit=unchanged))
        import librosa

        yield librosa
