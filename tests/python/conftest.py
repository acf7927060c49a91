"""Imports the package as pip installed it."""

import sys

import pytest


@pytest.fixture(scope="session")
def gengine(python_package):
    sys.path.insert(0, str(python_package))
    import gengine

    assert gengine.__file__.startswith(str(python_package))
    return gengine
