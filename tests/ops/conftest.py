"""Fixtures of the tests of ops."""

import ml_dtypes
import numpy as np
import pytest
from batch import Batch

WORDS = np.array(["", "a", "ab", "a\0b", "b", "é", "日本語", "long " * 20], object)


class OpsBatch(Batch):
    def values(self, shape, dtype=np.float32):
        """Also strings, and the types of ml_dtypes."""
        if dtype is np.object_:
            return np.asarray(WORDS[self.random.integers(len(WORDS), size=shape)], object)
        if dtype.__module__ == ml_dtypes.__name__:
            return np.asarray(super().values(shape).astype(np.int8), dtype)
        return super().values(shape, dtype)

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def several(self, count, *choices):
        return [int(self.pick(choices)) for _ in range(count)]


@pytest.fixture
def batch(tmp_path):
    """NumPy's warnings are off, since overflow and NaN are among the cases."""
    with np.errstate(all="ignore"):
        yield OpsBatch(tmp_path)
