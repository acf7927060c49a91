"""Einsum against NumPy."""

import itertools

import numpy as np


def test_einsum(batch):
    sizes = dict(zip("abcdeB", [2, 3, 4, 5, 1, 6], strict=True))
    equations = (
        "ab,bc->ac ab,cb abc,abd->dca abc,dc->dab abcd,Bd->aBbc ab,cdb->cad abc,bcd->ad aa->a abb "
        "ab,bc,cd->ad a,b c,c Ba ab,ab->ab ae,ec->ac ...ab,...bc->...ca a...,a...->... ab,bc->"
    )
    for equation, dtype in itertools.product(equations.split(), [np.float32, np.int64]):
        terms = equation.split("->")[0].replace("...", "dB").split(",")
        operands = [
            batch.random.integers(-5, 6, [sizes[c] for c in t]).astype(dtype) for t in terms
        ]
        batch.add("Einsum", operands, np.einsum(equation, *operands), equation=equation)
    batch.check(21)
