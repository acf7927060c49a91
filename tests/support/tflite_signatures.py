"""A TFLite model with two signatures."""

import numpy as np
from tflite_builder import Model, given, result, schema


def with_signatures():
    """A TFLite model whose signatures, "negate" and "square", each make y of x."""
    model = Model()
    model.root.signatureDefs = []
    for name, op, graph in (("negate", "NEG", model), ("square", "SQUARE", model.subgraph())):
        graph.returns(graph.op(op, [given(np.ones(1, np.float32))], out=result(shape=[1])))
        x, y = ([schema.TensorMapT(name=key, tensorIndex=i)] for i, key in enumerate("xy"))
        model.root.signatureDefs.append(
            schema.SignatureDefT(inputs=x, outputs=y, signatureKey=name, subgraphIndex=graph.index)
        )
    return model.serialize()
