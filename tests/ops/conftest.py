"""Fixtures of the tests of ops."""

import numpy as np
import pytest
from batch import Batch


@pytest.fixture
def batch(tmp_path):
    """NumPy's warnings are off, since overflow and NaN are among the cases."""
    with np.errstate(all="ignore"):
        yield Batch(tmp_path)
