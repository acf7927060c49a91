"""Fixtures of the tests of ops."""

import numpy as np
import pytest
from batch import Batch


class OpsBatch(Batch):
    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def several(self, count, *choices):
        return [int(self.pick(choices)) for _ in range(count)]


@pytest.fixture
def batch(tmp_path):
    """NumPy's warnings are off, since overflow and NaN are among the cases."""
    with np.errstate(all="ignore"):
        yield OpsBatch(tmp_path)
