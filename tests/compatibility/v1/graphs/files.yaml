# Weights, a constant from a file, and an import with another opset.
gengine: 1
opset: 17
x-expected: [[[[12], [21]]], [0.5, 1.5], [0.5, 1.5]]

weights: weights.safetensors
inputs:
  x: {type: float32, shape: [batch, 2], default: [[1, 2]]}
constants:
  offset: {type: float32, file: offset.npy}
  narrow: {weight: half, type: float16}
nodes:
  - {op: MatMul, in: [x, layer.weight], out: swapped}
  - {op: Call, graph: shift, in: [swapped, offset], out: y}
outputs: [y, half, narrow]
subgraphs:
  shift: {import: imported.json}
