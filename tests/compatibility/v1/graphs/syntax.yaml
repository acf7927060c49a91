# Every form of input, constant, attribute and output. It states no opset, and so has 21.
gengine: 1
x-expected:
  - [-0.5, 1]
  - [[[0.5, 0.5], [0.5, 0.5]]]
  - [[[0.25, 0.25], [0.25, 0.25]]]
  - [[31, 15], [1000, 10]]
  - [7, 7]
  - [true, false]
  - [[1, 2]]
  - [3, 4, 5]
x-leaky: &leaky {op: LeakyRelu, alpha: 5e-1}

bind_dimensions: false
inputs:
  on: {type: float32, shape: [n], default: [-1, .inf]}
  stored: {type: uint8, shape: [n], scale: 0.5, zero_point: 3, default: {value: [3, 4, 5]}}
constants:
  39: 1.0
  zeros: {shape: [1, 2, 2], value: 0.0}
  spelt: {type: int16, shape: [2, 2], value: [0x1f, 0o17, 1_000, "010"]}
  size: [2]
  flags: [true, false]
  nested: [[1], [2.5]]
nodes:
  - {<<: *leaky, in: on, out: no}
  - {op: Clip, in: [no, ~, 39], out: y}
  - {op: Softmax, in: zeros, out: new}
  - {op: Softmax@11, in: zeros, out: old}
  - {op: ConstantOfShape, in: size, out: sevens, value: {type: int8, value: [7]}}
  - op: Cast
    in: nested
    out: [whole numbers]
    to: int32
  - {op: Transpose, in: whole numbers, out: row, perm: [1, 0]}
outputs:
  [y, new, old, spelt, sevens, flags, row, {name: q, value: stored, scale: 0.5, zero_point: 3}]
